"""Batches of rows as a CSV, Parquet or GeoPackage file, which appears whole or not at all."""

import json
import re
import shutil
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet
import shapely

from pathrank.errors import InputError

DECIMALS = 7  # of a degree: about a centimetre
# What a spreadsheet would run, which a plain negative number is not.
FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)\s*[=+\-@]")
GEOMETRY = "geometry"  # lines as WKB, in WGS 84
GEOPARQUET = {
    "version": "1.0.0",
    "primary_column": GEOMETRY,
    "columns": {GEOMETRY: {"encoding": "WKB", "geometry_types": ["LineString"]}},
}


def check_file(file: Path, suffixes: Collection[str]) -> None:
    """Fail before the work rather than after it."""
    if file.suffix.lower() not in suffixes:
        raise InputError.at(file, f"its name must end in {' or '.join(suffixes)}.")
    if not file.parent.is_dir():
        raise InputError.at(file, "its folder does not exist.")
    if file.exists() and not file.is_file():
        raise InputError.at(file, "is not a file.")
    if Path(f"{file.resolve()}-wal").exists():
        raise InputError.at(file, "is open in another program. Close it there, or choose another name.")


@contextmanager
def draft_of(file: Path, *, is_private: bool = False) -> Iterator[Path]:
    """A private file is readable by its owner alone. Another keeps the permissions of the one that it replaces."""
    suffix, file = file.suffix.lower(), file.resolve()
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".pathrank-") as folder:
        draft = Path(folder) / f"draft{suffix}"
        if suffix == ".gpkg" and file.exists():
            shutil.copy(file, draft)  # for its other layers
        yield draft
        if is_private or file.exists():
            draft.chmod(0o600 if is_private else file.stat().st_mode)
        draft.replace(file)


def write_table(
    batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Path, *, layer: str, is_private: bool = False
) -> None:
    """A column of bytes holds lines."""
    with draft_of(file, is_private=is_private) as draft:
        if draft.suffix == ".parquet":
            schema = schema.with_metadata({"geo": json.dumps(GEOPARQUET)} if GEOMETRY in schema.names else {})
            with pyarrow.parquet.ParquetWriter(draft, schema) as writer:
                for batch in batches:
                    writer.write_batch(batch)
            return
        is_csv = draft.suffix == ".csv"
        schema = _flattened(pa.RecordBatch.from_pylist([], schema), is_csv=is_csv).schema
        rows = pa.RecordBatchReader.from_batches(schema, (_flattened(one, is_csv=is_csv) for one in batches))
        _write_csv(rows, draft) if is_csv else _write_geopackage(rows, draft, layer)


def _flattened(batch: pa.RecordBatch, *, is_csv: bool) -> pa.RecordBatch:
    """Lists as JSON; and for CSV, lines as WKT and no text that a spreadsheet would run."""
    columns = dict(zip(batch.schema.names, batch.columns, strict=True))
    for name, column in columns.items():
        if pa.types.is_list(column.type):
            texts = [cell and json.dumps(cell, ensure_ascii=False) for cell in column.to_pylist()]
        elif is_csv and column.type == pa.binary():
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


def _write_geopackage(rows: pa.RecordBatchReader, file: Path, layer: str) -> None:
    from pyogrio import write_arrow

    write_arrow(
        rows,
        file,
        layer=layer,
        geometry_name=rows.schema.names[rows.schema.types.index(pa.binary())],
        geometry_type="LineString",
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},  # older QGIS and GDAL warn of later ones
    )
