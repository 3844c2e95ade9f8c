"""A matrix as a file with a row for each pair."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from pathrank.errors import InputError
from pathrank.score.matrix import Matrix
from pathrank.score.output import FORMULA

SUFFIXES = ".csv", ".parquet"


def check_matrix_output(file: Path) -> None:
    """Fail before the work rather than after it."""
    if file.suffix.lower() not in SUFFIXES:
        raise InputError.at(file, f"its name must end in {' or '.join(SUFFIXES)}.")
    if not file.parent.is_dir():
        raise InputError.at(file, "its folder does not exist.")
    if file.exists() and not file.is_file():
        raise InputError.at(file, "is not a file.")


def write_matrix(
    matrix: Matrix, origins: Sequence[str], destinations: Sequence[str], file: Path | str
) -> None:
    """Write `origin, destination, travel_time_s, length_m`. The file appears whole or not at all.

    Parameters
    ----------
    matrix
        From `travel_time_matrix`.
    origins, destinations
        The ids of its rows and of its columns.
    file
        Its name ends in `.csv` or `.parquet`.
    """
    file = Path(file)
    check_matrix_output(file)
    is_csv, file = file.suffix.lower() == ".csv", file.resolve()
    places = (
        pa.array(
            [f"'{name}" if is_csv and FORMULA.match(name) else name for name in names], pa.string()
        ).take(rows.ravel())
        for names, rows in zip(
            (origins, destinations), np.indices(matrix.length_m.shape, np.int32), strict=True
        )
    )
    figures = (pa.array(values.ravel().round(1), from_pandas=True) for values in matrix)
    table = pa.table([*places, *figures], ["origin", "destination", *Matrix._fields])
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".pathrank-") as folder:
        draft = Path(folder) / "matrix"
        with draft.open("wb") as stream:
            if is_csv and not all(name.isascii() for name in (*origins, *destinations)):
                stream.write("\ufeff".encode())  # which Excel needs to read UTF-8
            (pyarrow.csv.write_csv if is_csv else pyarrow.parquet.write_table)(table, stream)
        if file.exists():
            draft.chmod(file.stat().st_mode)
        draft.replace(file)
