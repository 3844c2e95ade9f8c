"""Lines from a GraphML file as OSMnx saves it: junctions with `x` and `y`, and edges between them."""

from pathlib import Path
from xml.etree import ElementTree

from pathrank.errors import InputError
from pathrank.ingest.formats.files import open_bytes
from pathrank.ingest.formats.tables import Table, table_of_rows
from pathrank.ingest.roads.lines import check_size

Attributes = dict[str, str]


def graphml_table(path: Path) -> Table:
    try:
        graph, places, edges = _parse(path)
        for edge in edges:
            ends = (f"{places[edge[end]][0]!r} {places[edge[end]][1]!r}" for end in "uv")
            edge.setdefault("geometry", f"LINESTRING ({', '.join(ends)})")
            if graph.get("edgedefault") == "directed":  # a two-way street is listed in both directions
                edge["oneway"] = "yes"
    except KeyError as error:
        raise InputError.at(path, f"lacks {error}. Every junction needs x and y, as OSMnx saves.") from error
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError.at(path, f"cannot be read as GraphML: {error}") from error
    if not edges:
        raise InputError.at(path, "holds no roads.")
    return table_of_rows(str(path), "GraphML", edges, range(1, len(edges) + 1), "edge", graph.get("crs"))


def _parse(path: Path) -> tuple[Attributes, dict[str, tuple[float, float]], list[Attributes]]:
    names, graph, places = {}, {}, {}
    edges: list[Attributes] = []
    with open_bytes(path) as file:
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
