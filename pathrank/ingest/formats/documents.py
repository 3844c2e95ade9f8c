"""GeoJSON and GPX, as tables of text."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

from pathrank.errors import InputError
from pathrank.ingest.formats.files import format_suffix, open_bytes, open_text
from pathrank.ingest.formats.nesting import TOO_DEEP, parse_json
from pathrank.ingest.formats.tables import Table, table_of_rows
from pathrank.limits import MOST_DOCUMENT_BYTES, MOST_NESTING

JSON_LINES_SUFFIXES = (".geojsonl", ".geojsons", ".ndjson", ".jsonl")
JSON_SUFFIXES = (".geojson", ".json", *JSON_LINES_SUFFIXES)
TOO_LARGE = (
    f"is larger than the limit of {MOST_DOCUMENT_BYTES >> 20} MB. Split it, or save it as CSV or Parquet."
)


def read_json(file: Path, encoding: str = "utf-8") -> Any:
    """A file with a value on each line gives a list of them."""
    with open_text(file, encoding) as stream:
        text = stream.read(MOST_DOCUMENT_BYTES + 1).removeprefix("\ufeff")
    if len(text) > MOST_DOCUMENT_BYTES:
        raise InputError.at(file, TOO_LARGE)
    line = 1
    try:
        if format_suffix(file) not in JSON_LINES_SUFFIXES:
            return parse_json(text)
        documents = []
        for line, record in enumerate(text.replace("\x1e", "").split("\n"), 1):  # noqa: B007 (for the error)
            documents += [parse_json(record)] if record.strip() else []
        return documents
    except json.JSONDecodeError as error:
        raise InputError.at(
            file, f"is not valid JSON ({error.msg}).", line=line + error.lineno - 1
        ) from error
    except ValueError as error:
        raise InputError.at(file, f"cannot be read: {error}.") from error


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
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # JSON can spell half a character
    return None if value is None else json.dumps(value)


def gpx_table(file: Path) -> Table:
    """A row for each point of a track or route, with the `track`'s number and its `name`."""
    reader = _GpxReader(file)
    with open_bytes(file) as stream:
        data = stream.read(MOST_DOCUMENT_BYTES + 1)
    if len(data) > MOST_DOCUMENT_BYTES:
        raise InputError.at(file, TOO_LARGE)
    try:
        reader.parser.Parse(data, True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        raise InputError.at(file, f"is not valid GPX: {error}.") from error
    if not reader.rows:
        raise InputError.at(file, "holds no GPX track or route.")
    return table_of_rows(str(file), "GPX", reader.rows, reader.lines, "line")


class _GpxReader:
    def __init__(self, file: Path) -> None:
        self.file = file
        self.rows: list[dict[str, str | None]] = []
        self.lines: list[int] = []
        self.path: list[str] = []
        self.text: list[str] = []
        self.track_count, self.first_row = 0, 0
        self.name: str | None = None
        self.parser = expat.ParserCreate()
        self.parser.buffer_text = True
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.CharacterDataHandler = self.text.append
        self.parser.EntityDeclHandler = self.refuse_entity

    def refuse_entity(self, *_: object) -> None:
        raise ValueError("it declares an XML entity")

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        self.path.append(tag.rpartition(":")[2].lower())
        self.text.clear()
        if len(self.path) > MOST_NESTING:
            raise ValueError(TOO_DEEP)
        match self.path:
            case [_, "trk", *_, "trkpt"] | [_, "rte", "rtept"]:
                self.rows.append({"lon": attributes.get("lon"), "lat": attributes.get("lat")})
                self.lines.append(self.parser.CurrentLineNumber)
            case [_, "trk" | "rte"]:
                self.track_count, self.first_row, self.name = self.track_count + 1, len(self.rows), None

    def end(self, _: str) -> None:
        match self.path:
            case [_, "trk", *_, "trkpt", "time"] | [_, "rte", "rtept", "time"]:
                self.rows[-1]["time"] = "".join(self.text)
            case [_, "trk" | "rte", "name"]:
                self.name = " ".join("".join(self.text).split()) or None
            case [_, "trk" | "rte"]:
                track = {"track": str(self.track_count), "name": self.name}
                for row in self.rows[self.first_row :]:
                    row.update(track)
        self.path.pop()
