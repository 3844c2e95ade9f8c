"""Write answers to a file, in the format that its suffix names."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement

import pyarrow as pa
import shapely

from pathrank.score.asked import Answer, Route
from pathrank.table_files import DECIMALS, check_file, draft_of, write_table

SUFFIXES = ".geojson", ".json", ".gpkg", ".gpx", ".csv"
LINE = "geom"
ROUTE_SCHEMA = pa.schema(
    [
        ("query_id", pa.string()),
        ("rank", pa.int32()),
        ("name", pa.string()),  # only where the routes are another router's
        *((name, pa.float64()) for name in ("score", "probability", "length_m", "travel_time_s", "fuel_ml")),
        ("ranker", pa.string()),
        (LINE, pa.binary()),
        *(
            (name, pa.float64())
            for name in (
                "chance",
                "known_share",
                "travel_time_p10_s",
                "travel_time_p90_s",
                "travel_time_mean_s",
            )
        ),
        ("note", pa.string()),
        ("depart_at", pa.string()),
    ]
)
DECIMALS_BY_UNIT = {"s": 1, "m": 1, "ml": 1, "share": 3}
NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")

Rows = list[tuple[dict[str, Any], shapely.LineString]]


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
    check_file(file := Path(file), SUFFIXES)
    if file.suffix.lower() == ".gpx":
        _write_tracks(_rows(answers), file)
    else:
        write_rows(_rows(answers), _schema(answers), file, layer="routes")


def write_rows(rows: Rows, schema: pa.Schema, file: Path, *, layer: str) -> None:
    if (suffix := file.suffix.lower()) in (".csv", ".gpkg"):
        table = _table(rows, schema).rename_columns({LINE: "WKT" if suffix == ".csv" else LINE})
        write_table(table.to_batches(), table.schema, file, layer=layer)
    else:
        collection = {"type": "FeatureCollection", "features": [line_feature(*row) for row in rows]}
        with draft_of(file) as draft:
            draft.write_text(json.dumps(collection), encoding="utf-8")


def routes_table(answers: Sequence[Answer]) -> pa.Table:
    return _table(_rows(answers), _schema(answers))


def _table(rows: Rows, schema: pa.Schema) -> pa.Table:
    return pa.Table.from_pylist([fields | {LINE: line.wkb} for fields, line in rows], schema)


def _schema(answers: Sequence[Answer]) -> pa.Schema:
    has_names = any(route.name is not None for answer in answers for route in answer.routes)
    return pa.schema([field for field in ROUTE_SCHEMA if has_names or field.name != "name"])


def route_properties(route: Route) -> dict[str, Any]:
    properties = {name: getattr(route, name) for name in ROUTE_SCHEMA.names if hasattr(route, name)}
    if route.name is None:
        del properties["name"]
    return properties | rounded(properties)


def rounded(figures: Mapping[str, Any]) -> dict[str, Any]:
    """Those whose name ends in a unit."""
    decimals = {name: DECIMALS_BY_UNIT.get(name.rpartition("_")[2]) for name in figures}
    return {name: value and round(value, decimals[name]) for name, value in figures.items() if decimals[name]}


def range_properties(low_s: float | None, high_s: float | None) -> dict[str, float | None]:
    return rounded({"travel_time_p10_s": low_s, "travel_time_p90_s": high_s})


def line_feature(properties: dict[str, Any], line: shapely.LineString) -> dict[str, Any]:
    geometry = {"type": "LineString", "coordinates": _coordinates(line)}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def _rows(answers: Sequence[Answer]) -> Rows:
    return [
        ({"query_id": answer.query.name, **route_properties(route), **_of_answer(answer, route)}, route.line)
        for answer in answers
        for route in answer.routes
    ]


def _of_answer(answer: Answer, route: Route) -> dict[str, str | None]:
    depart_at = answer.query.depart_at
    return {
        "note": answer.note if route.rank == 1 else route.note,
        "depart_at": depart_at.isoformat() if depart_at else None,
    }


def _coordinates(line: shapely.LineString) -> list[list[float]]:
    return shapely.get_coordinates(line).round(DECIMALS).tolist()


@contextmanager
def writing_gpx(file: Path) -> Iterator[Element]:
    gpx = Element("gpx", version="1.1", creator="PathRank", xmlns="http://www.topografix.com/GPX/1/1")
    yield gpx
    with draft_of(file) as draft:
        ElementTree(gpx).write(draft, encoding="utf-8", xml_declaration=True)


def gpx_child(parent: Element, tag: str, text: str | None) -> None:
    if text:
        SubElement(parent, tag).text = NOT_IN_XML.sub("\ufffd", text)


def gpx_point(parent: Element, tag: str, lon_lat: Sequence[float], **children: str | None) -> None:
    point = SubElement(parent, tag, lat=f"{lon_lat[1]:.{DECIMALS}f}", lon=f"{lon_lat[0]:.{DECIMALS}f}")
    for child, text in children.items():
        gpx_child(point, child, text)


def _write_tracks(rows: Rows, file: Path) -> None:
    """A device follows a track as it is. It would plan its own way through a GPX route."""
    with writing_gpx(file) as gpx:
        for properties, line in rows:
            track = SubElement(gpx, "trk")
            details = ", ".join(
                f"{field}={value}" for field, value in properties.items() if value is not None
            )
            name = f"{properties['query_id']} #{properties['rank']}"
            for tag, text in ("name", name), ("desc", details), ("number", str(properties["rank"])):
                gpx_child(track, tag, text)
            segment = SubElement(track, "trkseg")
            for place in _coordinates(line):
                gpx_point(segment, "trkpt", place)
