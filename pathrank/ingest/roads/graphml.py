"""Lines from a GraphML file as OSMnx saves it: junctions with `x` and `y`, and edges between them."""

from collections.abc import Mapping
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import shapely

from pathrank.errors import InputError
from pathrank.ingest.roads.columns import choose_columns
from pathrank.ingest.roads.features import VectorFeatures, bounds_in
from pathrank.ingest.roads.lines import BoundingBox, Objects, check_size

Attributes = dict[str, str]


def read_graphml(
    path: Path, *, bbox: BoundingBox | None, crs: str | None, columns: Mapping[str, str]
) -> VectorFeatures:
    source = str(path)
    try:
        graph, places, edges = _parse(path)
        lines = _lines(edges, places)
    except KeyError as error:
        raise InputError.at(path, f"lacks {error}. Every junction needs x and y, as OSMnx saves.") from error
    except (ElementTree.ParseError, ValueError, shapely.errors.GEOSException) as error:
        raise InputError.at(path, f"cannot be read as GraphML: {error}") from error
    crs = crs or graph.get("crs")
    if bbox:
        is_inside = shapely.intersects(lines, shapely.box(*bounds_in(source, crs, bbox)))
        lines, edges = lines[is_inside], [edges[row] for row in np.flatnonzero(is_inside)]
    chosen = choose_columns(source, sorted(set[str]().union(*edges)), columns)
    values = {role: np.array([edge.get(name) for edge in edges], object) for role, name in chosen.items()}
    if graph.get("edgedefault") == "directed":  # a two-way street is listed in both directions
        values["oneway"] = np.full(len(edges), "yes", object)
    return VectorFeatures(source, "GraphML", crs, shapely.to_wkb(lines), chosen, values)


def _parse(path: Path) -> tuple[Attributes, dict[str, tuple[float, float]], list[Attributes]]:
    names, graph, places = {}, {}, {}
    edges: list[Attributes] = []
    with path.open("rb") as file:
        for _, element in ElementTree.iterparse(file):
            kind = element.tag.rpartition("}")[2]
            if kind == "key":
                names[element.attrib["id"]] = element.get("attr.name", "")
            if kind not in ("graph", "node", "edge"):
                continue
            data = {names[item.attrib["key"]]: item.text or "" for item in element.iterfind("{*}data")}
            if kind == "node":
                places[element.attrib["id"]] = float(data["x"]), float(data["y"])
            elif kind == "edge":
                edges.append(data | {"u": element.attrib["source"], "v": element.attrib["target"]})
                check_size(str(path), 2 * len(edges))
            else:
                graph = data | element.attrib
            element.clear()
    return graph, places, edges


def _lines(edges: list[Attributes], places: Mapping[str, tuple[float, float]]) -> Objects:
    """An edge with no geometry of its own is straight."""
    lines = shapely.from_wkt(np.array([edge.pop("geometry", None) for edge in edges], object))
    straight = np.flatnonzero(shapely.is_missing(lines))
    ends = [[places[edges[row][end]] for end in "uv"] for row in straight]
    lines[straight] = shapely.linestrings(np.reshape(ends, (-1, 2, 2)))
    return lines
