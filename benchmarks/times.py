"""Do mean times add up, and how good are the times of hours that the history lacks? Parts of benchmarks.dispatch."""

import json
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

import pathrank
from pathrank import Query
from pathrank.arrays import ragged
from pathrank.costs.times.timings import Pieces, cut_into_sections, load_pieces
from pathrank.costs.travel_times import learn_travel_times, section_times
from pathrank.db import Connection, scalar
from pathrank.match.line import match_line
from pathrank.network.graph import load_graph

TEST_TRIPS = """
    SELECT name, ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination), depart_at, driver_id, taken_s
    FROM (SELECT * FROM trip WHERE split = 'test' ORDER BY _sample_key(name) LIMIT 2000) AS trip
    JOIN driven_route ON trip_id = id AND leg = 0, _trip_times(id, NULL)
"""
WEEKDAY_TRIPS = """
    SELECT array_agg(trip.id) FROM trip, network
    WHERE split IS NOT NULL AND date_part('isodow', depart_at AT TIME ZONE time_zone) <= 5
"""


def later_trips(city: Path) -> list[dict]:
    """Those that have a duration."""
    features = json.loads((city / "truth.geojson").read_text(encoding="utf-8"))["features"]
    return [one["properties"] | one["geometry"] for one in features if "duration_s" in one["properties"]]


def sums(conn: Connection, city: Path, queries: list[Query]) -> None:
    """Where the later trips have no durations, the history's last days serve, under the model that did not see them."""
    with conn.transaction(force_rollback=True):
        if not (taken_s := {trip["query_id"]: trip["duration_s"] for trip in later_trips(city)}):
            rows = conn.execute(TEST_TRIPS).fetchall()
            queries, taken_s = [Query(*row[:-1]) for row in rows], {row[0]: row[-1] for row in rows}
            pathrank.activate(conn, pathrank.get_model(conn, "default-held-out"))
        answers = [one for one in pathrank.rank_queries(conn, queries) if one.routes]
        total_s = sum(taken_s[one.query.name] for one in answers)
        medians = sum(one.routes[0].travel_time_s for one in answers) / total_s
        means = sum(one.routes[0].travel_time_mean_s for one in answers) / total_s
    print(
        f"Of the time that {len(answers)} trips took, medians add up to {medians:.3f}, and means to {means:.3f}"
    )


def weekend(conn: Connection, city: Path, queries: list[Query]) -> None:
    graph, zone = load_graph(conn), ZoneInfo(scalar(conn, "SELECT time_zone FROM network"))
    times = learn_travel_times(graph, load_pieces(conn, np.array(scalar(conn, WEEKDAY_TRIPS))))
    rows = []
    for trip in later_trips(city):
        at = datetime.fromisoformat(trip["depart_at"]).astimezone(zone)
        if at.weekday() >= 5 and not isinstance(path := match_line(graph, trip["coordinates"]), str):
            hour = 24 * at.weekday() + at.hour + at.minute / 60
            rows.append(
                (hour, path.start_fraction, path.end_fraction, path.edge_ids, [0, trip["duration_s"]])
            )
    hour, start, end, edges, times_s = zip(*rows, strict=True)
    unused = np.zeros(len(rows))
    asked = Pieces(
        *[unused] * 3, *map(np.array, (hour, start, end)), unused, ragged(edges), ragged(times_s, np.float32)
    )
    timings = cut_into_sections(graph, asked)
    expected_s, taken_s = (
        np.bincount(timings.piece, s) for s in (section_times(times, timings), timings.taken_s)
    )
    error = np.mean(abs(expected_s / taken_s - 1))
    print(f"Learned from weekdays, {len(rows)} weekend trips are off by {error:.1%} along their routes")
