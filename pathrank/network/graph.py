"""The turn graph in arrays, for the compiled searches of matching and cost fitting."""

import threading
from collections import deque
from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

import numpy as np
import pyproj

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError

Work = TypeVar("Work", bound=Callable[..., object])

STORED_EDGE = np.dtype(
    [
        ("id", ">i4"),
        *((name, ">i8") for name in ("source", "target")),
        *((name, ">i4") for name in ("reverse_id", "original_id", "component", "road_class")),
        *((name, ">f8") for name in ("length_m", "travel_time_s", "fuel_ml", "least_time_s")),
        ("is_ferry", "?"),
        ("point_count", ">i4"),
    ]
)
STORED_TURN = np.dtype(
    [("from", ">i4"), ("to", ">i4"), ("is_u_turn", "?"), ("angle_deg", ">f4"), ("penalty_s", ">f4")]
)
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
    least_time_s: Floats  # at the highest speed that a heavy vehicle may drive; 0 for others
    is_ferry: Bools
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
    blocks = conn.execute(query("graph.edges"), [list(ROAD_CLASSES)], binary=True).fetchall()
    rows = np.concatenate([np.frombuffer(numbers, STORED_EDGE) for numbers, _ in blocks])
    lon_lat = np.concatenate([np.frombuffer(points, "<f8") for _, points in blocks]).reshape(-1, 2)
    blocks = conn.execute(query("graph.turns"), binary=True).fetchall()
    turns = np.frombuffer(b"".join(block for (block,) in blocks), STORED_TURN)

    def by_id(name: str, padding: int = 0) -> Any:
        values = np.full(rows["id"][-1] + 1, padding, STORED_EDGE[name].newbyteorder("="))
        values[0], values[rows["id"]] = 0, rows[name]
        return values

    turn_from = turns["from"].astype(np.int32)
    return RoadGraph(
        source=by_id("source", NO_JUNCTION),
        target=by_id("target", NO_JUNCTION),
        **{name: by_id(name) for name in RoadGraph._fields[2:11]},
        point_starts=starts_of(by_id("point_count")),
        point_lon_lat=lon_lat,
        point_xy_m=to_metres(centre_lon, centre_lat, lon_lat),
        turn_starts=starts_of(np.bincount(turn_from, minlength=rows["id"][-1] + 1)),
        turn_from=turn_from,
        turn_to=turns["to"].astype(np.int32),
        turn_angle_deg=turns["angle_deg"].astype(np.float64),
        turn_is_u_turn=turns["is_u_turn"].copy(),
        turn_penalty_s=turns["penalty_s"].astype(np.float64),
        centre_lon=centre_lon,
        centre_lat=centre_lat,
        forbidden_moves=np.zeros(0, np.int64),
    )


def cached_per_graph(work: Work) -> Work:
    """Remember the last two results of a function of a graph and further arguments. No caller may change them."""
    known: deque[tuple[RoadGraph, object, object]] = deque(maxlen=2)
    lock = threading.Lock()

    @wraps(work)
    def remembered(graph: RoadGraph, *arguments: object) -> object:
        with lock:
            for its_graph, its_arguments, result in known:
                if its_graph is graph and its_arguments == arguments:
                    return result
            known.append((graph, arguments, result := work(graph, *arguments)))
            return result

    return cast(Work, remembered)
