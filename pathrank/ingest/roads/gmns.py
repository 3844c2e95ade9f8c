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
MOTOR_USES = {"", "all", "auto", "car", "sov", "truck"}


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
    if len(straight := np.flatnonzero(~features.wkb.astype(bool))) and "source" in values:
        features.wkb[straight] = _between_nodes(
            table, [texts(values[end][straight]) for end in ("source", "target")]
        )
    if "allowed_uses" in extra:
        uses = (
            set(cell.lower().replace(",", ";").replace(" ", "").split(";"))
            for cell in texts(extra["allowed_uses"])
        )
        values["motor_vehicle"] = np.array([None if own & MOTOR_USES else "no" for own in uses], object)
        features.columns["motor_vehicle"] = "allowed_uses"
    if features.columns.get("speed") == "free_speed":
        features.columns["speed"] += (
            " (mph)" if "mph" in (setting(table, "speed") or "").lower() else " (km/h)"
        )
    if Path(table.source).with_name("movement.csv").is_file():
        features.notes.append("The turns in movement.csv are not read: every turn is allowed.")


def _between_nodes(table: Table, ends: list[list[str]]) -> Objects:
    nodes = beside(table, "node.csv", "node_id", "x_coord", "y_coord")
    if len(nodes) < 3:
        raise InputError.at(table.source, "has links with no geometry, and no node.csv lies beside it.")
    try:
        xy = np.column_stack([nodes["x_coord"], nodes["y_coord"]]).astype(np.float64)
        row_of = {node: row for row, node in enumerate(texts(nodes["node_id"]))}
        rows = np.array([[row_of[node] for node in end] for end in ends])
    except (KeyError, ValueError) as error:
        raise InputError.at(table.source, f"node.csv gives no place for a link's end: {error}") from error
    return shapely.to_wkb(shapely.linestrings(xy[rows.T]))
