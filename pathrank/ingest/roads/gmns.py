"""Links in the General Modeling Network Specification, with what the files beside link.csv add to them."""

from pathlib import Path

import numpy as np
import shapely

from pathrank.errors import InputError
from pathrank.ingest.formats.delimited import open_table
from pathrank.ingest.formats.tables import Table
from pathrank.ingest.roads.columns import texts
from pathrank.ingest.roads.features import VectorFeatures, read_columns
from pathrank.ingest.roads.lines import Objects

NAMES = {"link_id", "from_node_id", "to_node_id"}
EXTRA_COLUMNS = ("geometry_id", "dir_flag", "allowed_uses")
MOTOR_USES = {"auto", "car", "sov", "truck"}


def is_gmns(table: Table) -> bool:
    return NAMES.issubset(table.header)


def beside(table: Table, name: str, *columns: str) -> dict[str, Objects]:
    """Those of the columns that the file of that name has, if it lies in the table's folder."""
    file = Path(table.source).with_name(name)
    if not file.is_file():
        return {}
    other = open_table(file, {column: [column] for column in columns})
    names = [column for column in columns if column in other.header]
    return read_columns(other, names, geometry="geometry")[1] if names else {}


def setting(table: Table, name: str) -> str | None:
    return next(iter(beside(table, "config.csv", name).get(name, [])), None)


def complete(table: Table, features: VectorFeatures) -> None:
    """Give each link its line from its first node to its last, its speed's unit, and its uses."""
    extra, values = features.extra, features.values
    shapes = beside(table, "geometry.csv", "geometry_id", "geometry")
    if "geometry_id" in extra and len(shapes) == 2:
        shared = dict(zip(texts(shapes["geometry_id"]), shapes["geometry"], strict=True))
        features.wkb[:] = [
            own or shared.get(key) for own, key in zip(features.wkb, texts(extra["geometry_id"]), strict=True)
        ]
    if "dir_flag" in extra:
        against = np.array(texts(extra["dir_flag"])) == "-1"
        features.wkb[against] = shapely.to_wkb(
            shapely.reverse(shapely.from_wkb(features.wkb[against], on_invalid="ignore"))
        )
    nodes = beside(table, "node.csv", "node_id", "x_coord", "y_coord") if not all(features.wkb) else {}
    if len(nodes) == 3 and "source" in values:
        _draw_between_nodes(features, nodes)
    elif len(features.wkb) and not any(features.wkb):
        raise InputError.at(table.source, "its links have no geometry, and no node.csv lies beside it.")
    if "allowed_uses" in extra:
        uses = (
            set(cell.lower().replace(",", ";").replace(" ", "").split(";"))
            for cell in texts(extra["allowed_uses"])
        )
        values["motor_vehicle"] = np.array(
            ["yes" if own & MOTOR_USES else None if own & {"", "all"} else "no" for own in uses], object
        )
        features.columns["motor_vehicle"] = "allowed_uses"
    if features.columns.get("speed") == "free_speed":
        features.columns["speed"] += (
            " (mph)" if "mph" in (setting(table, "speed") or "").lower() else " (km/h)"
        )
    if Path(table.source).with_name("movement.csv").is_file():
        features.notes.append("The turns in movement.csv are not read: every turn is allowed.")


def _draw_between_nodes(features: VectorFeatures, nodes: dict[str, Objects]) -> None:
    """A link with no line of its own is straight."""
    try:
        xy = np.column_stack([nodes["x_coord"], nodes["y_coord"]]).astype(np.float64)
    except ValueError as error:
        raise InputError.at(
            features.source, f"node.csv has a coordinate that is no number: {error}"
        ) from error
    row_of = {node: row for row, node in enumerate(texts(nodes["node_id"]))}
    ends = np.column_stack(
        [[row_of.get(node, -1) for node in texts(features.values[end])] for end in ("source", "target")]
    )
    is_drawn = ~features.wkb.astype(bool) & (ends >= 0).all(axis=1)
    features.wkb[is_drawn] = shapely.to_wkb(shapely.linestrings(xy[ends[is_drawn]]))
