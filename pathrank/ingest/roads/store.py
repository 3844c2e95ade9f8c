"""Write a turn graph to the database, in place of any roads that are there."""

import hashlib
import unicodedata
from collections.abc import Iterator
from dataclasses import astuple
from typing import Any

import numpy as np
import shapely
import tzfpy
from psycopg import sql

from pathrank.arrays import Bools, Floats
from pathrank.db import Connection, copy_rows, query
from pathrank.ingest.roads.car import RoadAccess
from pathrank.ingest.roads.edges import MIN_LENGTH_M, Edges, edge_access, side_rule
from pathrank.ingest.roads.lines import STEPS_PER_DEGREE, Objects, RoadLines, place_keys, runs
from pathrank.ingest.roads.rules import NO_ROAD, Rules
from pathrank.ingest.roads.schedules import Calendar
from pathrank.ingest.roads.signs import NO_SIGNS
from pathrank.ingest.roads.turns import TurnGraph
from pathrank.network.fuel import fuel_ml
from pathrank.network.graph import ROAD_CLASSES
from pathrank.network.vehicle import CAR, Ban, Vehicle
from pathrank.progress import progress

BATCH_ROWS = 50_000
FERRY_FUEL_ML = 1  # the engine is off, but routes are compared by ratios
EDGE_COLUMNS = {
    "id": "int4",
    "road_id": "text",
    "source": "int8",
    "target": "int8",
    "reverse_id": "int4",
    "original_id": "int4",
    "component": "int4",
    "name": "text",
    "road_class": "text",
    "is_local_access": "bool",
    "length_m": "float8",
    "travel_time_s": "float8",
    "fuel_ml": "float8",
    "geom": "bytea",
    "is_grade_separated": "bool",
    "forbidden_by": "text",
    "is_toll": "bool",
    "is_ferry": "bool",
    "least_time_s": "float8",
    "ref": "text",
    "destinations": "text",
    "is_roundabout": "bool",
}
TURN_COLUMNS = {
    "id": "int4",
    "from_edge": "int4",
    "to_edge": "int4",
    "angle_deg": "float8",
    "is_u_turn": "bool",
    "penalty_s": "float8",
}
FORBIDDEN_TURN_COLUMNS = {name: kind for name, kind in TURN_COLUMNS.items() if name != "id"} | {
    "forbidden_by": "text"
}
SPAN_COLUMNS = {
    "schedule_id": "int4",
    "from_minute": "int4",
    "to_minute": "int4",
    "first_day": "date",
    "days": "bytea",
}
TIMED_BAN_COLUMNS = {"edge_id": "int4", "from_edge": "int4", "schedule_id": "int4", "penalty_s": "float8"}
NAME_OF_BAN = np.array([str(ban) if ban else None for ban in Ban], object)
READER_VERSION = 3  # raise it when the same source may give another network


def stored_vehicle(conn: Connection) -> Vehicle:
    return Vehicle(*conn.execute(query("roads.vehicle")).fetchone() or ())


def digest_of(roads: RoadLines, graph: TurnGraph) -> str:
    """Equal for the same roads, whatever their file is called or how it is compressed.

    What a map lacks adds nothing, so that it keeps the digest that an earlier release stored.
    """
    plain = Rules._fields.index("is_ferry")
    rules: Floats = np.array([each[:plain] for each in roads.book.rules], np.float64)[roads.rule_numbers]
    edges = graph.edges
    digest = hashlib.sha256(repr([roads.road_ids.tolist(), roads.names.tolist()]).encode())
    for values in (place_keys(roads.lon_lat), rules[:, :4].round(3), edges.source, edges.target):
        digest.update(values.tobytes())
    for values in (graph.from_edge, graph.to_edge, graph.penalty_s):
        digest.update(values.tobytes())
    if roads.vehicle != CAR or rules[:, 4:].any():
        sizes = np.array(astuple(roads.vehicle), np.float64)
        for values in (sizes, rules[:, 4:], graph.forbidden.barrier_ban):
            digest.update(values.tobytes())
    further = [each[plain:] for each in roads.book.rules]
    if graph.timed_bans or set(further) != {NO_ROAD[plain:]}:
        digest.update(repr([further, graph.timed_bans]).encode() + roads.rule_numbers.tobytes())
    if roads.signs is not None and any(roads.signs):
        digest.update(repr(roads.signs.tolist()).encode())
    return digest.hexdigest()


def store_network(conn: Connection, roads: RoadLines, graph: TurnGraph, *, source: str, digest: str) -> None:
    """Edges whose line is stored keep their ids. What went away is in temporary tables until the transaction ends."""
    centre_lon, centre_lat = _centre(roads.lon_lat[graph.edges.first_point])
    with conn.transaction():
        conn.execute(query("maps.stage"))
        copy_rows(conn, "new_edge", EDGE_COLUMNS, _edge_rows(roads, graph))
        copy_rows(conn, "new_turn", TURN_COLUMNS, _turn_rows(graph))
        changeable = sql.SQL(", ").join(map(sql.Identifier, list(EDGE_COLUMNS)[1:]))
        conn.execute(sql.SQL(query("maps.merge")).format(columns=changeable))
        conn.execute(query("roads.stage_forbidden_turns"))
        copy_rows(conn, "new_forbidden_turn", FORBIDDEN_TURN_COLUMNS, _forbidden_turn_rows(graph))
        conn.execute(query("roads.merge_forbidden_turns"))
        time_zone = tzfpy.get_tz(centre_lon, centre_lat) or "UTC"
        conn.execute(query("maps.describe"), [source, digest, time_zone, centre_lon, centre_lat])
        conn.execute(query("roads.set_vehicle"), [*astuple(roads.vehicle), READER_VERSION])
        _store_timed_bans(conn, graph)
        conn.execute("ANALYZE network, edge, turn, forbidden_turn, schedule, schedule_span, timed_ban")


def _store_timed_bans(conn: Connection, graph: TurnGraph) -> None:
    ((time_zone, lon, lat),) = conn.execute("SELECT time_zone, centre_lon, centre_lat FROM network")
    calendar = Calendar(time_zone, lon, lat)
    ids = {schedule: at for at, schedule in enumerate(sorted({ban.schedule for ban in graph.timed_bans}), 1)}
    spans = (
        (at, start, end, calendar.first_day, days)
        for schedule, at in ids.items()
        for start, end, days in calendar.spans(schedule)
    )
    bans = (
        (edge + 1, None if from_edge is None else from_edge + 1, ids[schedule], penalty_s)
        for edge, from_edge, schedule, penalty_s in graph.timed_bans
    )
    conn.execute(query("roads.stage_timed_bans"))
    copy_rows(
        conn, "schedule", {"id": "int4", "hours": "text"}, ((at, str(each)) for each, at in ids.items())
    )
    copy_rows(conn, "schedule_span", SPAN_COLUMNS, spans)
    copy_rows(conn, "new_timed_ban", TIMED_BAN_COLUMNS, bans)
    conn.execute(query("roads.merge_timed_bans"))


def _centre(lon_lat: Floats) -> tuple[float, float]:
    """The median point, which a stray line cannot move, also across the date line."""
    reference = lon_lat[0, 0]
    lon = reference + np.median((lon_lat[:, 0] - reference + 180) % 360 - 180)
    return float((lon + 180) % 360 - 180), float(np.median(lon_lat[:, 1]))


def _batches(label: str, count: int) -> Iterator[Any]:
    with progress(label, count) as advance:
        for start in range(0, count, BATCH_ROWS):
            rows = np.arange(start, min(start + BATCH_ROWS, count))
            yield rows
            advance(len(rows))


def _edge_rows(roads: RoadLines, graph: TurnGraph) -> Iterator[tuple[Any, ...]]:
    road_class = roads.rule("road_class").astype(np.int8)
    is_ferry, is_grade_separated = (roads.rule(name) > 0 for name in ("is_ferry", "is_grade_separated"))
    is_local = edge_access(roads, graph.edges) == RoadAccess.LOCAL
    is_toll, top_kmh = (
        side_rule(roads, graph.edges, "is_toll", bool),
        side_rule(roads, graph.edges, "top_kmh"),
    )
    top_kmh[top_kmh == 0] = np.inf
    for rows in _batches("Storing edges", len(graph.original)):
        edges = graph.edges.take(rows)
        travel_time_s = edges.length_m / (edges.speed_kmh / 3.6)
        driving_ml = fuel_ml(edges.length_m, travel_time_s, roads.vehicle.weight_t)
        columns = (
            rows + 1,
            roads.road_ids[edges.line],
            edges.source,
            edges.target,
            _null_for_zero(edges.reverse + 1),
            graph.original[rows] + 1,
            _null_for_zero(graph.component[rows]),
            np.array(
                [name and unicodedata.normalize("NFC", name) for name in roads.names[edges.line]], object
            ),
            np.array(ROAD_CLASSES, object)[road_class[edges.line]],
            is_local[rows],
            edges.length_m,
            travel_time_s,
            np.where(is_ferry[edges.line], FERRY_FUEL_ML, driving_ml),
            _geometries(roads, edges),
            is_grade_separated[edges.line],
            NAME_OF_BAN[edges.ban],
            is_toll[rows],
            is_ferry[edges.line],
            edges.length_m / (top_kmh[rows] / 3.6),
            *_signs(roads, edges),
        )
        yield from zip(*(column.tolist() for column in columns), strict=True)


def _signs(roads: RoadLines, edges: Edges) -> tuple[Objects, Objects, Objects]:
    table = np.full((len(edges.line), len(NO_SIGNS)), np.array(NO_SIGNS, object))
    if roads.signs is not None and len(signed := np.flatnonzero(roads.signs[edges.line])):
        table[signed] = np.array(roads.signs[edges.line[signed]].tolist(), object)
    ref, forward, backward, is_roundabout = table.T
    is_backward: Bools = edges.first_point > edges.last_point
    destinations = forward.copy()
    destinations[is_backward] = backward[is_backward]
    return ref, destinations, is_roundabout


def _turn_rows(graph: TurnGraph) -> Iterator[tuple[Any, ...]]:
    for rows in _batches("Storing turns", len(graph.from_edge)):
        columns = (
            rows + 1,
            graph.from_edge[rows] + 1,
            graph.to_edge[rows] + 1,
            graph.angle_deg[rows],
            graph.is_u_turn[rows],
            graph.penalty_s[rows],
        )
        yield from zip(*(column.tolist() for column in columns), strict=True)


def _forbidden_turn_rows(graph: TurnGraph) -> Iterator[tuple[Any, ...]]:
    turns = graph.forbidden
    columns = turns.from_edge + 1, turns.to_edge + 1, turns.angle_deg, turns.is_u_turn, turns.penalty_s
    return zip(*(column.tolist() for column in (*columns, NAME_OF_BAN[turns.barrier_ban])), strict=True)


def _null_for_zero(values: Objects) -> Objects:
    return np.where(values > 0, values.astype(object), np.array(None))


def _geometries(roads: RoadLines, edges: Edges) -> Objects:
    span = edges.last_point - edges.first_point
    counts = np.abs(span) + 1
    lon_lat = roads.lon_lat[runs(edges.first_point, counts, np.sign(span))]
    # PostGIS cannot place a point along a line of no length.
    lon_lat[np.cumsum(counts)[edges.length_m <= MIN_LENGTH_M] - 1, 1] += 1 / STEPS_PER_DEGREE
    lines = shapely.linestrings(lon_lat, indices=np.arange(len(counts)).repeat(counts))
    return shapely.to_wkb(shapely.set_srid(shapely.remove_repeated_points(lines), 4326), include_srid=True)
