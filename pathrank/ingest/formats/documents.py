"""GeoJSON, as a table of text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from pathrank.errors import InputError
from pathrank.ingest.formats.files import format_suffix, open_text
from pathrank.ingest.formats.tables import Table, table_of_rows
from pathrank.limits import MOST_DOCUMENT_BYTES

JSON_LINES_SUFFIXES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")
JSON_SUFFIXES = (".geojson", ".json", *JSON_LINES_SUFFIXES)
MOST_NESTING = 200  # levels; the JSON parser's own limit, which XML shares
TOO_DEEP = f"is nested deeper than the limit of {MOST_NESTING} levels"
TOO_LARGE = (
    f"is larger than the limit of {MOST_DOCUMENT_BYTES >> 20} MB. Split it, or save it as CSV or Parquet."
)


def read_json(file: Path, encoding: str = "utf-8", unfinished_lines: set[int] | None = None) -> Any:
    """A file with a value on each line gives a list of them. A last one that is cut short may be left out and noted."""
    with open_text(file, encoding) as stream:
        text = stream.read(MOST_DOCUMENT_BYTES + 1).removeprefix("\ufeff")
    if len(text) > MOST_DOCUMENT_BYTES:
        raise InputError.at(file, TOO_LARGE)
    line, documents = 1, []
    try:
        if format_suffix(file) not in JSON_LINES_SUFFIXES:
            return from_json(text)
        for line, record in enumerate(text.replace("\x1e", "").split("\n"), 1):  # noqa: B007 (for the error)
            documents += [from_json(record)] if record.strip() else []
        return documents
    except ValueError as error:
        if documents and unfinished_lines is not None and line > text.count("\n"):
            unfinished_lines.add(line)
            return documents
        reason, _, place = str(error).rpartition(" at line ")
        problem = TOO_DEEP if reason.startswith("recursion") else f"is not valid JSON ({reason})"
        raise InputError.at(file, f"{problem}.", line=line + int(place.split()[0]) - 1) from error


def json_table(file: Path, document: Any) -> Table:
    """GeoJSON, or a plain list of objects. A feature's geometry is the column `geometry`."""
    records = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(records, list) or not all(isinstance(record, dict) for record in records):
        raise InputError.at(file, "is not GeoJSON: it holds no list of features.")
    rows = [{name: _as_text(value) for name, value in _cells_of(record)} for record in records]
    try:
        crs = str(document["crs"]["properties"]["name"])
    except (KeyError, TypeError):
        crs = None
    return table_of_rows(str(file), "GeoJSON", rows, range(1, len(rows) + 1), "feature", crs)


def _cells_of(record: dict[str, Any]) -> Iterator[tuple[str, Any]]:
    if "coordinates" in record and "type" in record:
        yield "geometry", record
    elif record.get("type") == "Feature" or "properties" in record:
        properties = record.get("properties")
        properties = properties if isinstance(properties, dict) else {}
        if "id" in record and "id" not in map(str.lower, properties):
            yield "id", record["id"]
        yield from properties.items()
        if isinstance(per_point := properties.get("coordinateProperties"), dict):
            yield "times", per_point.get("times")
        yield "geometry", record.get("geometry")
    else:
        yield from record.items()


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
