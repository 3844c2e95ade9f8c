"""A table from any source, read a batch at a time as the columns that a reader asks for."""

import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pathrank.arrays import Bools, Ints
from pathrank.errors import InputError

BATCH_BYTES = 2**22
BATCH_ROWS = 2**16
NO_ID = ["", "NULL", "null", "\\N", "#N/A", "N/A", "NaN", "nan", "<NA>"]  # "NA" may be initials
# For each role that a column can play, the names that it goes by, the most telling first.
Vocabulary = Mapping[str, Sequence[str]]
# The line of each row, and the values of the columns asked for.
Batch = tuple[Ints, list[pa.Array]]


class RowError(InputError):
    """Some rows of a batch are at fault. The message names the first."""

    lines: Ints


@dataclass(frozen=True)
class Table:
    source: str
    form: str  # as the user is told: "Parquet"
    header: list[str]
    read: Callable[[list[int]], Iterator[Batch]]  # takes column positions; each call starts at the top
    row_word: str = "row"
    crs: str | None = None  # of its geometries, where the source states one
    geometries: Sequence[str] = ()  # the columns that can be nothing else, the main one first
    key: str | None = None  # the column by which the source numbers its rows
    utc_columns: Collection[str] = ()  # whose times are in UTC by their format, though they may not say so
    unfinished_lines: set[int] = field(default_factory=set)  # that reading left out, as they were cut short

    def batches(self, columns: Mapping[str, int]) -> Iterator[dict[str, "Cells"]]:
        for lines, arrays in self.read(list(columns.values())):
            if len(lines):
                yield {
                    role: Cells(self, self.header[position], _decoded(values), lines)
                    for (role, position), values in zip(columns.items(), arrays, strict=True)
                }

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f"{self.source}, {self.row_word} {line}: {problem}")

    def lacks(self, what: str, advice: str) -> InputError:
        found = shortened(", ".join(self.header), 300) or "none"
        return InputError.at(
            self.source, f"found no column for {what}. Its columns are: {found}. {advice}".strip()
        )


@dataclass(frozen=True)
class Cells:
    """One column of a batch, which knows where each value came from."""

    table: Table
    name: str
    values: pa.Array
    lines: Ints

    def error(self, row: int, problem: str, kind: type[RowError] = RowError) -> RowError:
        value = self.values[row].as_py()
        shown = "empty" if value in (None, "") else repr(shortened(str(value), 60))
        error = kind(*self.table.error(self.lines[row], f"{self.name} is {shown}, {problem}").args)
        error.lines = self.lines[[row]]
        return error

    def refuse(self, is_bad: Bools, problem: str, kind: type[RowError] = RowError) -> None:
        if is_bad.any():
            error = self.error(int(is_bad.argmax()), problem, kind)
            error.lines = self.lines[is_bad]
            raise error

    def rows(self, is_wanted: Bools) -> "Cells":
        return replace(self, values=self.values.filter(is_wanted), lines=self.lines[is_wanted])


def shortened(text: str, most_characters: int) -> str:
    return text if len(text) <= most_characters else text[:most_characters] + "..."


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    """`Latitude (deg)` and `latitude` are one name, as are `Trip ID`, `tripId` and `trip_id`."""
    return re.sub(r"\([^()]*\)|\[[^][]*\]|[\W_]", "", name[:200].casefold())


def known_roles(header: Sequence[str], vocabulary: Vocabulary) -> dict[str, list[int]]:
    """For each role, the positions of the columns that bear its most telling name."""
    plain = [plain_name(name) for name in header]
    roles: dict[str, list[int]] = {}
    for role, names in vocabulary.items():
        free = set(plain) - {plain[positions[0]] for positions in roles.values()}
        if name := next((name for name in names if plain_name(name) in free), None):
            alike = [position for position, other in enumerate(plain) if other == plain_name(name)]
            roles[role] = [position for position in alike if header[position] == name] or alike
    return roles


def is_empty(values: pa.Array) -> bool:
    if pa.types.is_string(values.type):
        return set(pc.utf8_trim_whitespace(values).unique()[: len(NO_ID) + 2].to_pylist()) <= {None, *NO_ID}
    return not len(values) or pc.all(values.is_null(nan_is_null=True)).as_py()


def empty_columns(table: Table, positions: Collection[int]) -> set[int]:
    """Those of the columns that hold no value. It reads only until each has shown one."""
    empty = set(positions)
    for batch in table.batches({str(at): at for at in positions}) if positions else ():
        if not (empty := {at for at in empty if is_empty(batch[str(at)].values)}):
            break
    return empty


def find_columns(table: Table, vocabulary: Vocabulary) -> dict[str, int]:
    """The column for each role. An empty one gives way to another that bears a name of that role."""
    header = list(table.header)
    while True:
        roles = known_roles(header, vocabulary)
        taken = {at for positions in roles.values() for at in positions}
        rivals = known_roles(["" if at in taken else name for at, name in enumerate(header)], vocabulary)
        if not (empty := empty_columns(table, [roles[role][0] for role in roles if role in rivals])):
            break
        header = ["" if at in empty else name for at, name in enumerate(header)]
    for first, *others in roles.values():
        if others:
            names = f"{table.header[first]!r} and {table.header[others[0]]!r}"
            raise InputError.at(table.source, f"the columns {names} have the same name. Rename one.")
    return {role: positions[0] for role, positions in roles.items()}


def table_of_rows(
    source: str,
    form: str,
    rows: Sequence[Mapping[str, str | None]],
    lines: Sequence[int],
    row_word: str,
    crs: str | None = None,
) -> Table:
    """A table of text that is already in memory."""
    header = list(dict.fromkeys(name for row in rows for name in row))

    def read(positions: list[int]) -> Iterator[Batch]:
        for start in range(0, len(rows), BATCH_ROWS):
            part = slice(start, start + BATCH_ROWS)
            columns = [pa.array([row.get(header[at]) for row in rows[part]], pa.string()) for at in positions]
            yield np.array(lines[part]), columns

    geometries = ["geometry"] if form == "GeoJSON" and "geometry" in header else []
    return Table(source, form, header, read, row_word, crs, geometries)


def with_constants(table: Table, constants: Mapping[str, str | None]) -> Table:
    """The table with more columns, each of one value throughout."""
    width, added = len(table.header), list(constants.values())

    def read(positions: list[int]) -> Iterator[Batch]:
        own = [at for at in positions if at < width] or [0]
        for lines, arrays in table.read(own):
            yield (
                lines,
                [
                    arrays[own.index(at)]
                    if at < width
                    else pa.repeat(pa.scalar(added[at - width], pa.string()), len(lines))
                    for at in positions
                ],
            )

    return replace(table, header=[*table.header, *constants], read=read)


def _decoded(values: pa.Array) -> pa.Array:
    if isinstance(values, pa.ExtensionArray):
        return (
            pa.array(map(_text_or_none, values.to_pylist())) if "uuid" in str(values.type) else values.storage
        )
    values = values.dictionary_decode() if pa.types.is_dictionary(values.type) else values
    return values.cast(pa.string()) if pa.types.is_large_string(values.type) else values


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(value)
