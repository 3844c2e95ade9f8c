"""Write answers to a file, in the format that its suffix names."""

import csv
import io
import json
import re
import shutil
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import numpy as np
import shapely

from pathrank.errors import InputError
from pathrank.score.asked import Answer, Route

DECIMALS = 7  # of a degree: about a centimetre
FIELD_TYPES = {
    "query_id": object,
    "rank": np.int32,
    "name": object,  # only where the routes are another router's
    "score": float,
    "probability": float,
    "length_m": float,
    "travel_time_s": float,
    "fuel_ml": float,
    "ranker": object,
    "chance": float,
    "known_share": float,
    "travel_time_p10_s": float,
    "travel_time_p90_s": float,
}
LAST_FIELD_BEFORE_WKT = "ranker"  # where the line has always stood in a CSV file
# What a spreadsheet would run, which a plain negative number is not.
FORMULA = re.compile(r"(?!-\d+(\.\d+)?\Z)\s*[=+\-@]")
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Rows = list[tuple[dict[str, Any], shapely.LineString]]


def check_output(file: Path) -> None:
    """Fail before the work rather than after it."""
    if file.suffix.lower() not in WRITERS:
        raise InputError.at(file, f"its name must end in one of {', '.join(WRITERS)}.")
    if not file.parent.is_dir():
        raise InputError.at(file, "its folder does not exist.")
    if file.exists() and not file.is_file():
        raise InputError.at(file, "is not a file.")
    if Path(f"{file.resolve()}-wal").exists():
        raise InputError.at(file, "is open in another program. Close it there, or choose another name.")


def write_answers(answers: Sequence[Answer], file: Path | str) -> None:
    """Write routes to a file, which appears whole or not at all.

    Parameters
    ----------
    answers
        From `rank_queries` or `rank_proposals`.
    file
        Its name ends in `.geojson`, `.json`, `.gpkg`, `.gpx` or `.csv`. A GeoPackage keeps its layers other than
        `routes`.
    """
    file = Path(file)
    check_output(file)
    suffix, file = file.suffix.lower(), file.resolve()
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=".pathrank-") as folder:
        draft = Path(folder) / f"routes{suffix}"
        if file.exists():
            shutil.copy(file, draft)  # for its permissions, and for those layers
        WRITERS[suffix](_rows(answers), draft)
        draft.replace(file)


def route_properties(route: Route) -> dict[str, Any]:
    return {
        "rank": route.rank,
        **({} if route.name is None else {"name": route.name}),
        "score": route.score,
        "probability": route.probability,
        "length_m": round(route.length_m, 1),
        "travel_time_s": round(route.travel_time_s, 1),
        "fuel_ml": round(route.fuel_ml, 1),
        "ranker": route.ranker,
        "chance": route.chance,
        "known_share": None if route.known_share is None else round(route.known_share, 3),
        **range_properties(route.travel_time_p10_s, route.travel_time_p90_s),
    }


def range_properties(low_s: float | None, high_s: float | None) -> dict[str, float | None]:
    return {"travel_time_p10_s": low_s and round(low_s, 1), "travel_time_p90_s": high_s and round(high_s, 1)}


def line_feature(properties: dict[str, Any], line: shapely.LineString) -> dict[str, Any]:
    geometry = {"type": "LineString", "coordinates": _coordinates(line)}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _rows(answers: Sequence[Answer]) -> Rows:
    return [
        ({"query_id": answer.query.name, **route_properties(route)}, route.line)
        for answer in answers
        for route in answer.routes
    ]


def _fields(rows: Rows) -> list[str]:
    has_names = any("name" in properties for properties, _ in rows)
    return [field for field in FIELD_TYPES if has_names or field != "name"]


def _coordinates(line: shapely.LineString) -> list[list[float]]:
    return shapely.get_coordinates(line).round(DECIMALS).tolist()


def _write_geojson(rows: Rows, file: Path) -> None:
    collection = {"type": "FeatureCollection", "features": [line_feature(*row) for row in rows]}
    file.write_text(json.dumps(collection), encoding="utf-8")


def _write_geopackage(rows: Rows, file: Path) -> None:
    from pyogrio.raw import write

    fields = _fields(rows)
    write(
        str(file),
        shapely.to_wkb(np.array([line for _, line in rows], object)),
        [np.array([properties.get(field) for properties, _ in rows], FIELD_TYPES[field]) for field in fields],
        fields,
        layer="routes",
        driver="GPKG",
        geometry_type="LineString",
        crs="EPSG:4326",
        dataset_options={"VERSION": "1.2"},  # older QGIS and GDAL warn of later ones
    )


def _write_gpx(rows: Rows, file: Path) -> None:
    """Tracks, which a device follows as they are. It would plan its own way through a GPX route."""
    gpx = Element("gpx", version="1.1", creator="PathRank", xmlns="http://www.topografix.com/GPX/1/1")
    for properties, line in rows:
        track = SubElement(gpx, "trk")
        details = ", ".join(f"{field}={value}" for field, value in properties.items() if value is not None)
        name = f"{properties['query_id']} #{properties['rank']}"
        for tag, text in ("name", name), ("desc", details), ("number", str(properties["rank"])):
            SubElement(track, tag).text = NOT_IN_XML.sub("\ufffd", text)
        segment = SubElement(track, "trkseg")
        for lon, lat in _coordinates(line):
            SubElement(segment, "trkpt", lat=f"{lat:.{DECIMALS}f}", lon=f"{lon:.{DECIMALS}f}")
    ElementTree(gpx).write(file, encoding="utf-8", xml_declaration=True)


def _write_csv(rows: Rows, file: Path) -> None:
    def as_cell(value: Any) -> Any:
        return f"'{value}" if isinstance(value, str) and FORMULA.match(value) else value

    table, fields = io.StringIO(), _fields(rows)
    # Text is quoted, so that a spreadsheet that splits at semicolons or tabs finds no cell inside it.
    writer = csv.writer(table, quoting=csv.QUOTE_NONNUMERIC)
    fields.insert(fields.index(LAST_FIELD_BEFORE_WKT) + 1, "WKT")
    writer.writerow(fields)
    for properties, line in rows:
        cells = properties | {"WKT": shapely.to_wkt(line, DECIMALS)}
        writer.writerow([as_cell(cells.get(field)) for field in fields])
    text = table.getvalue()
    # Excel needs the byte-order mark to read UTF-8, and many scripts trip over it.
    file.write_text(text, encoding="utf-8" if text.isascii() else "utf-8-sig", newline="")


WRITERS: dict[str, Callable[[Rows, Path], None]] = {
    ".geojson": _write_geojson,
    ".json": _write_geojson,
    ".gpkg": _write_geopackage,
    ".gpx": _write_gpx,
    ".csv": _write_csv,
}
