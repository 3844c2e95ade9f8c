"""A table from any source, read a batch at a time as the columns that a reader asks for."""

import json
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pathrank.arrays import Bools, Ints
from pathrank.errors import InputError
from pathrank.ingest.formats.nesting import parse_json

BATCH_BYTES = 2**22
BATCH_ROWS = 2**16
# For each role that a column can play, the names that it goes by, the most telling first.
Vocabulary = Mapping[str, Sequence[str]]
# The line of each row, and the values of the columns asked for.
Batch = tuple[Ints, list[pa.Array]]


@dataclass(frozen=True)
class Table:
    source: str
    form: str  # as the user is told: "Parquet"
    header: list[str]
    read: Callable[[list[int]], Iterator[Batch]]  # takes column positions; each call starts at the top
    row_word: str = "row"
    crs: str | None = None  # of its geometries, where the source states one
    has_geometry_type: bool = False  # so that its geometry column cannot be anything else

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

    def error(self, row: int, problem: str) -> InputError:
        value = self.values[row].as_py()
        shown = "empty" if value in (None, "") else repr(shortened(str(value), 60))
        return self.table.error(self.lines[row], f"{self.name} is {shown}, {problem}")

    def refuse(self, is_bad: Bools, problem: str) -> None:
        if is_bad.any():
            raise self.error(int(is_bad.argmax()), problem)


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


def find_columns(table: Table, vocabulary: Vocabulary) -> dict[str, int]:
    roles = known_roles(table.header, vocabulary)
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

    return Table(source, form, header, read, row_word, crs, has_geometry_type=form == "GeoJSON")


def open_parquet(file: Path) -> Table:
    def unreadable(error: Exception) -> InputError:
        return InputError.at(file, f"cannot be read as Parquet: {error}")

    try:
        schema = pq.read_schema(file)
        header, crs = schema.names, _geoparquet_crs(schema)
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise unreadable(error) from error

    def read(positions: list[int]) -> Iterator[Batch]:
        names, line = [header[position] for position in positions], 1
        try:
            with pq.ParquetFile(file, buffer_size=BATCH_BYTES, pre_buffer=False) as parquet:
                about = parquet.metadata
                size = sum(about.row_group(group).total_byte_size for group in range(about.num_row_groups))
                batch_rows = min(BATCH_ROWS, 1 + BATCH_BYTES * about.num_rows // max(size, 1))
                for batch in parquet.iter_batches(batch_rows, columns=names, use_threads=False):
                    yield np.arange(line, line + len(batch)), [batch[name] for name in names]
                    line += len(batch)
        except (pa.ArrowException, OSError) as error:
            raise unreadable(error) from error

    return Table(str(file), "Parquet", header, read, crs=crs, has_geometry_type=crs is not None)


def _geoparquet_crs(schema: pa.Schema) -> str | None:
    if b"geo" not in (schema.metadata or {}):
        return None
    about = parse_json(schema.metadata[b"geo"].decode())
    crs = dict(about["columns"][about["primary_column"]]).get("crs")
    return json.dumps(crs) if isinstance(crs, dict) else crs


def _decoded(values: pa.Array) -> pa.Array:
    if isinstance(values, pa.ExtensionArray):
        return (
            pa.array(map(_text_or_none, values.to_pylist())) if "uuid" in str(values.type) else values.storage
        )
    return values.dictionary_decode() if pa.types.is_dictionary(values.type) else values


def _text_or_none(value: object) -> str | None:
    return None if value is None else str(value)
