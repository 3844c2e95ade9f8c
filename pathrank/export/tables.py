"""Batches of rows as a CSV, Parquet or GeoPackage file, which appears whole or not at all."""

import json
import shutil
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import shapely

from pathrank.errors import InputError
from pathrank.score.output import DECIMALS, FORMULA

GEOMETRY = "geometry"  # lines as WKB, in WGS 84
GEOPARQUET = {
    "version": "1.0.0",
    "primary_column": GEOMETRY,
    "columns": {GEOMETRY: {"encoding": "WKB", "geometry_types": ["LineString"]}},
}


def check_file(file: Path, suffixes: Sequence[str]) -> None:
    """Fail before the work rather than after it."""
    if file.suffix.lower() not in suffixes:
        raise InputError.at(file, f"its name must end in {' or '.join(suffixes)}.")
    if not file.parent.is_dir():
        raise InputError.at(file, "its folder does not exist.")
    if file.exists() and not file.is_file():
        raise InputError.at(file, "is not a file.")


def write_table(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Path, *, layer: str, is_private: bool
) -> None:
    """A private file is readable by its owner alone. Another keeps the permissions of the one that it replaces."""
    suffix, file = file.suffix.lower(), file.resolve()
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".pathrank-") as folder:
        draft = Path(folder) / f"{layer}{suffix}"
        if suffix == ".parquet":
            schema = schema.with_metadata({"geo": json.dumps(GEOPARQUET)} if GEOMETRY in schema.names else {})
            with pyarrow.parquet.ParquetWriter(draft, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
        else:
            if suffix == ".gpkg" and file.exists():
                shutil.copy(file, draft)  # for its other layers
            flat = (_flattened(batch, is_csv=suffix == ".csv") for batch in batches)
            schema = _flattened(pa.RecordBatch.from_pylist([], schema), is_csv=suffix == ".csv").schema
            (_write_csv if suffix == ".csv" else _write_geopackage)(
                pa.RecordBatchReader.from_batches(schema, flat), draft
            )
        if is_private or file.exists():
            draft.chmod(0o600 if is_private else file.stat().st_mode)
        draft.replace(file)


def _flattened(batch: pa.RecordBatch, *, is_csv: bool) -> pa.RecordBatch:
    """Lists as JSON; and for CSV, lines as WKT and no text that a spreadsheet would run."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for name, column in columns.items():
        if pa.types.is_list(column.type):
            texts = [cell and json.dumps(cell, ensure_ascii=False) for cell in column.to_pylist()]
        elif is_csv and name == GEOMETRY:
            texts = list(shapely.to_wkt(shapely.from_wkb(column.to_numpy(False)), DECIMALS))
        elif is_csv and pa.types.is_string(column.type):
            texts = [f"'{cell}" if cell and FORMULA.match(cell) else cell for cell in column.to_pylist()]
        else:
            continue
        columns[name] = pa.array(texts, pa.string())
    return pa.record_batch(columns)


def _write_csv(rows: pa.RecordBatchReader, file: Path) -> None:
    with file.open("wb") as stream, pyarrow.csv.CSVWriter(stream, rows.schema) as writer:
        for batch in rows:
            writer.write_batch(batch)
    # Excel needs the byte-order mark to read UTF-8, and many scripts trip over it.
    with file.open("rb") as plain:
        if all(line.isascii() for line in plain):
            return
        plain.seek(0)
        with file.with_suffix(".marked").open("wb") as marked:
            marked.write("\ufeff".encode())
            shutil.copyfileobj(plain, marked)
    file.with_suffix(".marked").replace(file)


def _write_geopackage(rows: pa.RecordBatchReader, file: Path) -> None:
    from pyogrio import write_arrow

    write_arrow(
        rows,
        file,
        layer=file.stem,
        geometry_name=GEOMETRY,
        geometry_type="LineString",
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},
    )
