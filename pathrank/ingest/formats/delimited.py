"""CSV and its kin. Every cell stays text, and no row is dropped unless it is empty or repeats the header.

Arrow is faster than `csv`, but cannot fill a short row or give a line number after a quoted line break.
"""

import csv
from collections.abc import Collection, Generator, Iterator
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from pathrank.errors import InputError
from pathrank.ingest.formats import values
from pathrank.ingest.formats.files import format_suffix, is_fresh, open_text
from pathrank.ingest.formats.parquet import PARQUET_SUFFIXES, open_parquet
from pathrank.ingest.formats.tables import Batch, Table, Vocabulary, known_roles
from pathrank.limits import MOST_COLUMNS, MOST_LINE_CHARACTERS, MOST_LINES_ABOVE_HEADER

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
BATCH_CHARACTERS = 2**20
# A column's cells have a usual length if this many, one after another, differ by no more than this.
CELLS_COMPARED, USUAL_LENGTH_SLACK = 5, 2


def open_table(
    file: Path,
    vocabulary: Vocabulary,
    *,
    encoding: str = "utf-8",
    header: str | None = None,
    optional: Collection[str] = (),
    may_be_unfinished: bool = False,
) -> Table:
    """Open Parquet or delimited text.

    `header` names the columns, between commas, of a file that does not. A row may end early only where
    the cells that it lacks are unused or have an `optional` role. In a file that `may_be_unfinished`, a last line
    that looks cut short is left out.
    """
    if format_suffix(file) in PARQUET_SUFFIXES:
        return open_parquet(file)
    if format_suffix(file) in (".xlsx", ".xls", ".ods"):
        raise InputError.at(file, "is a spreadsheet. Save it as CSV.")
    csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_CHARACTERS))
    with open_text(file, encoding) as text:
        if header is None:
            header_line, separator, names = _find_header(file, _Lines(file, text), vocabulary)
        else:
            header_line, names = 0, [name.strip() for name in header.split(",")]
            separator = _find_separator(_Lines(file, text), len(names))
    roles = known_roles(names, vocabulary)
    may_lack = {roles[role][0] for role in optional if role in roles}
    unfinished: set[int] = set()

    def read(positions: list[int]) -> Iterator[Batch]:
        fewest_cells = max(set(positions) - may_lack, default=0) + 1
        with open_text(file, encoding) as text:
            lines_read = yield from _plain_batches(text, header_line, separator, names, positions)
        if lines_read is None:
            return
        with open_text(file, encoding) as text:
            rest = _Lines(file, text, unfinished if may_be_unfinished else None)
            for lines, rows in _rows(file, rest, lines_read, separator, names, fewest_cells):
                yield np.array(lines), [pa.array([row[at] for row in rows], pa.string()) for at in positions]

    form = f"text separated by {SEPARATORS[separator]}"
    return Table(str(file), form, names, read, "line", unfinished_lines=unfinished)


class _Lines:
    """A file's lines, none too long, and a count of the characters read."""

    def __init__(self, file: Path, text: IO[str], unfinished: set[int] | None = None) -> None:
        self.file, self.text, self.characters = file, text, 0
        self.unfinished = unfinished  # where to note a last line that is cut short; None to take it as it is
        self.open_line = 0  # the number of the last line, once that is read and has no line break

    def leaves_out(self, line: int) -> bool:
        if self.unfinished is None or line != self.open_line:
            return False
        self.unfinished.add(line)
        return True

    def __iter__(self) -> Iterator[str]:
        lines = iter(partial(self.text.readline, MOST_LINE_CHARACTERS + 1), "")
        first = [line.removeprefix("\ufeff") for line in islice(lines, 1)]
        for number, line in enumerate(chain(first, lines), 1):
            if len(line) > MOST_LINE_CHARACTERS:
                problem = f"is longer than the limit of {MOST_LINE_CHARACTERS:,} characters."
                raise InputError.at(self.file, problem, line=number)
            if "\0" in line:
                problem = "holds a NUL character. Save the file as UTF-8 text, or give --encoding (utf-16)."
                raise InputError.at(self.file, problem, line=number)
            self.characters += len(line)
            self.open_line = 0 if line.endswith("\n") else number
            yield line


def _find_header(file: Path, lines: _Lines, vocabulary: Vocabulary) -> tuple[int, str, list[str]]:
    """The line, separator and names of the first row that names the most columns that we know."""
    best: tuple[int, str, list[str]] = 0, ",", []
    best_score = 0, 0
    for number, line in enumerate(islice(lines, MOST_LINES_ABOVE_HEADER + 1), 1):
        for separator in SEPARATORS:
            names = _cells(line, separator)
            if separator == " " and len(known_roles(names[:MOST_COLUMNS], vocabulary)) < max(
                3, len(names) - 1
            ):
                continue  # a title's words are not names
            score = len(known_roles(names[:MOST_COLUMNS], vocabulary)), min(len(names), 3)
            if score > best_score:
                best, best_score = (number, separator, names), score
        if lines.characters > BATCH_CHARACTERS:
            break
    if not best[2]:
        raise InputError.at(file, "is empty.")
    if len(best[2]) > MOST_COLUMNS:
        raise InputError.at(file, f"has more than the limit of {MOST_COLUMNS:,} columns.", line=best[0])
    return best


def _find_separator(lines: _Lines, width: int) -> str:
    first = next((line for line in lines if line.strip()), "")
    return min(SEPARATORS, key=lambda separator: abs(len(_cells(first, separator)) - width))


def _cells(line: str, separator: str) -> list[str]:
    return _trimmed(next(csv.reader([line], delimiter=separator, skipinitialspace=True), []))


def _trimmed(cells: list[str]) -> list[str]:
    cells = [cell.replace("\ufeff", "").strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _plain_batches(
    text: IO[str], lines_read: int, separator: str, header: list[str], positions: list[int]
) -> Generator[Batch, None, int | None]:
    """Let Arrow parse, which is much faster, for as long as each line is simply a whole row.

    Returns how many lines that covered, or None if all.
    """
    if separator == " ":
        return lines_read  # a run of spaces is one separator
    cell = rf'(?:"(?:[^"\n\x00]|"")*"|[^"\n\x00{separator}]*)'
    names = [str(position) for position in range(len(header))]
    options = (
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=8 * BATCH_CHARACTERS),
        pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    for _ in range(lines_read):
        text.readline()
    while block := text.read(BATCH_CHARACTERS):
        block += text.readline(BATCH_CHARACTERS)
        if not values.matches(pa.array([block]), rf"(?:{cell}(?:[{separator}]{cell})*\n)*").all():
            return lines_read
        try:
            rows = pyarrow.csv.read_csv(pa.BufferReader(block.encode()), *options)
        except pa.ArrowInvalid:
            return lines_read
        first = pc.utf8_trim(rows["0"].unique(), " \t\ufeff")
        if not values.matches(first, r".*[\pL\pN].*").all() or pc.index(first, header[0]).as_py() >= 0:
            return lines_read  # a row may be empty, or the header again
        yield lines_read + 1 + np.arange(len(rows)), [rows[at].combine_chunks() for at in positions]
        lines_read += len(rows)
    return None


def _rows(
    file: Path, text: _Lines, lines_read: int, separator: str, header: list[str], fewest_cells: int
) -> Iterator[tuple[list[int], list[tuple[str, ...]]]]:
    """Batches of rows as wide as the header, with the line on which each starts."""
    reader = csv.reader(
        islice(text, lines_read, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    width, line, batch_end = len(header), lines_read + 1, BATCH_CHARACTERS
    lines: list[int] = []
    rows: list[tuple[str, ...]] = []
    try:
        for cells in reader:
            if text.open_line and _is_cut_short(file, cells, width, rows) and text.leaves_out(line):
                break
            if (
                len(cells) != width or not cells[0].strip() or header[0] in cells[0]
            ):  # rare, so checked slowly
                filled = _trimmed(cells)
                if not filled or filled == header:
                    cells = []
                elif len(filled) > width or len(cells) < fewest_cells:
                    raise InputError.at(
                        file,
                        f"has {len(cells)} cells where the header has {width}. Complete or remove the row, "
                        "and put quotes around any value that holds the separator.",
                        line=line,
                    )
                else:
                    cells += [""] * (width - len(cells))
            if cells:
                lines.append(line)
                rows.append(tuple(cells))  # the garbage collector soon stops visiting tuples of text
                if text.characters > batch_end:
                    yield lines, rows
                    lines, rows, batch_end = [], [], text.characters + BATCH_CHARACTERS
            line = lines_read + reader.line_num + 1
    except csv.Error as error:
        if not text.leaves_out(line):
            problem = f"a quotation mark is unpaired or misplaced ({error})."
            raise InputError.at(file, problem, line=line) from error
    yield lines, rows


def _is_cut_short(file: Path, cells: list[str], width: int, rows_before: list[tuple[str, ...]]) -> bool:
    """Many whole files end with no line break, so that alone says nothing."""
    lengths = [len(row[-1]) for row in rows_before[-CELLS_COMPARED:]]
    if len(cells) != width or not lengths:
        return len(cells) < width
    has_usual_length = max(lengths) - min(lengths) <= USUAL_LENGTH_SLACK
    return has_usual_length and len(cells[-1]) < min(lengths) and is_fresh(file)
