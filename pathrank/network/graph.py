"""The turn graph in arrays, for the compiled searches of matching and cost fitting."""

from functools import lru_cache
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pyproj
import shapely

from pathrank.arrays import Bools, Floats, Ints, starts_of, unpack
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError

NO_JUNCTION = -(2**63)
ROAD_CLASSES = (
    "road",
    "motorway",
    "motorway_link",
    "trunk",
    "trunk_link",
    "primary",
    "primary_link",
    "secondary",
    "secondary_link",
    "tertiary",
    "tertiary_link",
    "unclassified",
    "residential",
    "living_street",
    "service",
    "track",
)


class RoadGraph(NamedTuple):
    """Edge arrays are indexed by `edge.id`; row 0 and the ids of removed edges are padding, with no points.

    Turn i has `turn.id` i + 1. A named tuple of arrays, so that numba takes it as one argument.
    """

    source: Ints
    target: Ints
    reverse_id: Ints  # 0 on a one-way
    original_id: Ints
    component: Ints  # 0 where queries do not snap
    road_class: Ints  # position in ROAD_CLASSES
    length_m: Floats
    travel_time_s: Floats
    fuel_ml: Floats
    point_starts: Ints  # edge e has the points point_starts[e]:point_starts[e + 1]
    point_lon_lat: Floats
    point_xy_m: Floats
    turn_starts: Ints  # edge e has the turns turn_starts[e]:turn_starts[e + 1]
    turn_from: Ints
    turn_to: Ints
    turn_angle_deg: Floats
    turn_is_u_turn: Bools
    turn_penalty_s: Floats
    centre_lon: float
    centre_lat: float
    # Sorted: from << 32 | to for each forbidden turn, and with itself for each such edge. Only for matching.
    forbidden_moves: Ints


def stored_edges(graph: RoadGraph) -> Ints:
    """The ids that are no padding."""
    return np.flatnonzero(graph.original_id)


class Junctions(NamedTuple):
    """By edge, numbered from 0."""

    source: Ints
    target: Ints


def number_junctions(graph: RoadGraph) -> Junctions:
    _, numbers = np.unique(np.r_[graph.source[1:], graph.target[1:]], return_inverse=True)
    return Junctions(*(np.r_[0, side] for side in np.split(numbers, 2)))


def to_metres(centre_lon: float, centre_lat: float, lon_lat: Floats) -> Floats:
    """Project (n, 2) degrees onto the plane that touches the earth at the network's centre."""
    return np.column_stack(_plane(centre_lon, centre_lat)(lon_lat[:, 0], lon_lat[:, 1]))


@lru_cache(maxsize=4)
def _plane(centre_lon: float, centre_lat: float) -> pyproj.Proj:
    return pyproj.Proj(proj="sterea", lon_0=centre_lon, lat_0=centre_lat, ellps="WGS84")


_loaded: dict[UUID, RoadGraph] = {}


def load_graph(conn: Connection) -> RoadGraph:
    """The stored network. A process reads it once, and again only when the roads are replaced."""
    version = scalar(conn, "SELECT version FROM network")
    if version is None:
        raise PathRankError("No roads are loaded. Run `pathrank ingest roads FILE` first.")
    if (graph := _loaded.get(version)) is None:
        _loaded.clear()
        graph = _loaded[version] = _read_graph(conn)
    return graph


def _read_graph(conn: Connection) -> RoadGraph:
    ((centre_lon, centre_lat),) = conn.execute("SELECT centre_lon, centre_lat FROM network")
    edges = conn.execute(query("graph.edges"), [list(ROAD_CLASSES)], binary=True).fetchall()
    ids, *edge_columns, lines = zip(*edges, strict=True)
    row_of_id = np.zeros(ids[-1] + 1, np.int64)
    row_of_id[list(ids)] = np.arange(1, len(ids) + 1)
    source, target, reverse_id, original_id, component, road_class, length_m, travel_time_s, fuel_ml = (
        np.array([0, *values])[row_of_id] for values in edge_columns
    )
    source[1:][row_of_id[1:] == 0] = target[1:][row_of_id[1:] == 0] = NO_JUNCTION
    lon_lat, line_of_point = shapely.get_coordinates(shapely.from_wkb(lines), return_index=True)
    blocks = conn.execute(query("graph.turns"), binary=True).fetchall()
    turn_from, turn_to, is_u_turn, angle_deg, penalty_s = (
        unpack([block[column] for block in blocks], dtype).values
        for column, dtype in enumerate([np.int32] * 3 + [np.float32] * 2)
    )
    return RoadGraph(
        source=source,
        target=target,
        reverse_id=reverse_id.astype(np.int32),
        original_id=original_id.astype(np.int32),
        component=component.astype(np.int32),
        road_class=road_class.astype(np.int32),
        length_m=length_m,
        travel_time_s=travel_time_s,
        fuel_ml=fuel_ml,
        point_starts=starts_of(np.bincount(np.array(ids)[line_of_point])),
        point_lon_lat=lon_lat,
        point_xy_m=to_metres(centre_lon, centre_lat, lon_lat),
        turn_starts=starts_of(np.bincount(turn_from, minlength=len(source))),
        turn_from=turn_from,
        turn_to=turn_to,
        turn_angle_deg=angle_deg.astype(np.float64),
        turn_is_u_turn=is_u_turn.astype(bool),
        turn_penalty_s=penalty_s.astype(np.float64),
        centre_lon=centre_lon,
        centre_lat=centre_lat,
        forbidden_moves=np.zeros(0, np.int64),
    )
