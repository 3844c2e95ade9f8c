"""A matrix as a file with a row for each pair."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa

from pathrank.score.matrix import Matrix
from pathrank.table_files import check_file, write_table


def check_matrix_output(file: Path) -> None:
    check_file(file, (".csv", ".parquet"))


def write_matrix(
    matrix: Matrix, origins: Sequence[str], destinations: Sequence[str], file: Path | str
) -> None:
    """Write a row for each pair: `origin`, `destination` and the matrix's fields. The file appears whole or not at all.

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
    table = matrix_table(matrix, origins, destinations)
    write_table(table.to_batches(100_000), table.schema, file, layer="matrix")


def matrix_table(matrix: Matrix, origins: Sequence[object], destinations: Sequence[object]) -> pa.Table:
    rows = np.indices(matrix.length_m.shape, np.int32)
    places = (
        pa.array(names).take(at.ravel()) for names, at in zip((origins, destinations), rows, strict=True)
    )
    figures = (pa.array(values.ravel().round(1), from_pandas=True) for values in matrix[:-1])
    return pa.table(
        [*places, *figures, pa.array(matrix.note.ravel(), pa.string())],
        ["origin", "destination", *Matrix._fields],
    )
