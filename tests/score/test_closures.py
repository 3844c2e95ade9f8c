"""A closed road is closed for every interface."""

import time
from datetime import UTC, datetime

import numpy as np
import psycopg
import pytest

from pathrank import Query, rank_proposals, rank_queries, score_queries, travel_time_matrix
from pathrank.db import scalar
from pathrank.ingest.proposals import Proposal
from pathrank.score.follow import Follower
from tests.networks import lon_lat, road, store_roads
from tests.serve.conftest import start_server  # noqa: F401 (a fixture)

WEST, EAST, NORTH = lon_lat(-100, 0), lon_lat(900, 0), lon_lat(-100, 800)
BY_BRIDGE_M, ROUND_M = 1000, 2600
NOON, NIGHT = (datetime(2031, 5, 5, hour, tzinfo=UTC) for hour in (12, 23))


@pytest.fixture
def river(conn):
    ring = [(0, 0), (0, 800), (800, 800), (800, 0)]
    roads = [road("bridge", [(0, 0), (800, 0)]), road("round", ring)]
    spurs = {"w": [(-200, 0), (0, 0)], "e": [(800, 0), (1000, 0)], "n": [(-200, 800), (0, 800)]}
    store_roads(conn, roads + [road(name, points) for name, points in spurs.items()])
    return conn


def stored_lengths_m(conn):
    return dict(conn.execute("SELECT query_name, round(length_m) FROM best_route").fetchall())


def test_every_interface_keeps_to_the_period(river, start_server):  # noqa: F811
    http, ends = start_server(river), "{},{};{},{}".format(*WEST, *EAST)
    river.execute(
        "INSERT INTO closure (road_id, starts_at, ends_at) VALUES ('bridge', %s, %s)", [NOON, NIGHT]
    )
    for at, length_m in (NOON, ROUND_M), (NIGHT, BY_BRIDGE_M), (None, BY_BRIDGE_M):
        when, points = {"depart_at": at.isoformat()} if at else {}, "ST_Point(%s, %s), ST_Point(%s, %s)"
        api = http.get(
            "/api/routes", params=dict(zip(("from", "to"), ends.split(";"), strict=True), why=True) | when
        ).json()
        lengths_m = [
            scalar(river, f"SELECT length_m FROM rank_routes({points}, %s)", [*WEST, *EAST, at]),
            scalar(
                river, f"SELECT length_m FROM diverse_paths({points}, depart_at => %s)", [*WEST, *EAST, at]
            ),
            travel_time_matrix(river, [WEST], [EAST], depart_at=at).length_m[0, 0],
            api["features"][0]["properties"]["length_m"],
            api["fastest"]["properties"]["length_m"],
            http.get(f"/route/v1/driving/{ends}", params=when).json()["routes"][0]["distance"],
        ]
        assert lengths_m == pytest.approx([length_m] * 6, abs=2)
    answers = rank_queries(river, [Query(str(n), *WEST, *EAST, at) for n, at in enumerate([NOON, NIGHT] * 3)])
    assert [round(answer.routes[0].length_m) for answer in answers] == [ROUND_M, BY_BRIDGE_M] * 3
    (answer,) = rank_proposals(river, [Proposal("q", "theirs", np.array([WEST, EAST]), NOON, None)])
    assert (answer.routes, answer.reason) == ([], "theirs is left out (road bridge is closed)")


def test_only_the_rankings_that_it_affects_are_made_again(river):
    rank_queries(river, [Query("across", *WEST, *EAST), Query("north", *WEST, *NORTH)], k=1)
    river.execute("INSERT INTO closure (road_id) VALUES ('e')")
    assert list(stored_lengths_m(river)) == ["north"]
    river.execute("UPDATE closure SET road_id = 'bridge'")
    score_queries(river, workers=1)
    assert stored_lengths_m(river)["across"] == ROUND_M
    river.execute("DELETE FROM closure")
    score_queries(river, workers=1)
    assert stored_lengths_m(river)["across"] == BY_BRIDGE_M


def test_a_follower_notices_that_a_closure_has_ended(river):
    follower = Follower()
    river.execute("INSERT INTO closure (road_id, ends_at) VALUES ('bridge', now() + interval '1 h')")
    rank_queries(river, [Query("across", *WEST, *EAST)])
    river.execute("UPDATE closure SET ends_at = clock_timestamp() + interval '1 s'")
    follower.step(river)
    time.sleep(1)
    follower.step(river)
    assert stored_lengths_m(river) == {"across": BY_BRIDGE_M}


def test_an_unknown_road_or_an_empty_period_is_an_error(river):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no road has the id 'brdge'"):
        river.execute("INSERT INTO closure (road_id) VALUES ('brdge')")
    with pytest.raises(psycopg.errors.CheckViolation):
        river.execute("INSERT INTO closure (road_id, starts_at, ends_at) VALUES ('e', %s, %s)", [NIGHT, NOON])


def test_past_trips_ignore_closures(town_conn):
    def rankings():
        return town_conn.execute(
            "SELECT query_id, edge_ids FROM current_ranking ORDER BY query_id, rank"
        ).fetchall()

    def searched_again():
        query_id = rankings()[0][0]
        for table in "ranked_path", "candidate_search":
            town_conn.execute(f"DELETE FROM {table} WHERE query_id = %s", [query_id])
        score_queries(town_conn, workers=1)
        return rankings()

    before = searched_again()  # by the final costs now, as the next search will be
    town_conn.execute(
        "INSERT INTO closure (road_id) SELECT road_id FROM edge WHERE id = ANY (%s)", [before[0][1]]
    )
    assert rankings() == before
    assert searched_again() == before
