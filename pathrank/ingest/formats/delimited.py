"""CSV and its kin. Every cell stays text, and no row is dropped unless it is empty or repeats the header.

Arrow's parser is faster than `csv`, but cannot fill a short row or give a line number after a quoted line break.
"""

import csv
import io
from collections.abc import Collection, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa

from pathrank.errors import InputError
from pathrank.ingest.formats.files import format_suffix, is_fresh, open_text
from pathrank.ingest.formats.parquet import PARQUET_SUFFIXES, open_parquet
from pathrank.ingest.formats.tables import Batch, Table, Vocabulary, known_roles
from pathrank.limits import MOST_COLUMNS, MOST_LINE_CHARACTERS, MOST_LINES_ABOVE_HEADER

SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars", " ": "spaces"}
BATCH_CHARACTERS, BLOCK_CHARACTERS = 2**20, 2**13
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
            lines = _Lines(file, text, unfinished if may_be_unfinished else None)
            for starts, cells in _rows(lines, header_line, separator, names, fewest_cells):
                yield np.array(starts), [pa.array(cells[at :: len(names)], pa.string()) for at in positions]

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
        return chain.from_iterable(self._blocks())

    def _blocks(self) -> Iterator[list[str]]:
        count = 0
        while block := self.text.read(BLOCK_CHARACTERS) + self.text.readline(MOST_LINE_CHARACTERS + 1):
            lines = io.StringIO(block if count else block.removeprefix("\ufeff")).readlines() or [""]
            if len(lines[-1]) > MOST_LINE_CHARACTERS:
                problem = f"is longer than the limit of {MOST_LINE_CHARACTERS:,} characters."
                raise InputError.at(self.file, problem, line=count + len(lines))
            if (at := block.find("\0")) >= 0:
                problem = "holds a NUL character. Save the file as UTF-8 text, or give --encoding (utf-16)."
                raise InputError.at(self.file, problem, line=count + 1 + block.count("\n", 0, at))
            count, self.characters = count + len(lines), self.characters + len(block)
            self.open_line = 0 if block.endswith("\n") else count
            yield lines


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


def _rows(
    text: _Lines, header_line: int, separator: str, header: list[str], fewest_cells: int
) -> Iterator[tuple[list[int], list[str]]]:
    """Batches of rows as wide as the header: the line on which each starts, and their cells in one list."""
    reader = csv.reader(
        islice(text, header_line, None), delimiter=separator, skipinitialspace=True, strict=True
    )
    width, first_name, line, batch_end = len(header), header[0], header_line + 1, BATCH_CHARACTERS
    starts: list[int] = []
    cells: list[str] = []
    try:
        for row in reader:
            if (
                line == text.open_line
                and _is_cut_short(text.file, row, width, cells)
                and text.leaves_out(line)
            ):
                break
            is_usual = len(row) == width and row[0].strip() and first_name not in row[0]
            if is_usual or (row := _completed(row, header, fewest_cells, text.file, line)):
                if text.characters > batch_end:
                    yield starts, cells
                    starts, cells, batch_end = [], [], text.characters + BATCH_CHARACTERS
                starts.append(line)
                cells += row
            line = header_line + reader.line_num + 1
    except csv.Error as error:
        if not text.leaves_out(line):
            problem = f"a quotation mark is unpaired or misplaced ({error})."
            raise InputError.at(text.file, problem, line=line) from error
    yield starts, cells


def _completed(row: list[str], header: list[str], fewest_cells: int, file: Path, line: int) -> list[str]:
    """A row as wide as the header, or no cell if it is empty or repeats the header."""
    filled, width = _trimmed(row), len(header)
    if not filled or filled == header:
        return []
    if len(filled) > width or len(row) < fewest_cells:
        problem = (
            f"has {len(row)} cells where the header has {width}. Complete or remove the row, "
            "and put quotes around any value that holds the separator."
        )
        raise InputError.at(file, problem, line=line)
    return row[:width] + [""] * (width - len(row))


def _is_cut_short(file: Path, row: list[str], width: int, cells_before: list[str]) -> bool:
    """Many whole files end with no line break, so that alone says nothing."""
    lengths = [len(cell) for cell in cells_before[::-width][:CELLS_COMPARED]]
    if len(row) != width or not lengths:
        return len(row) < width
    has_usual_length = max(lengths) - min(lengths) <= USUAL_LENGTH_SLACK
    return has_usual_length and len(row[-1]) < min(lengths) and is_fresh(file)
