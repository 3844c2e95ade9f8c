"""Routes from other routers are searched and judged in batches."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest

from pathrank import Query, rank_proposals, rank_queries
from pathrank.db import scalar
from pathrank.ingest.proposals import Proposal
from pathrank.score import proposals as ranking

DEPARTURES = None, datetime(2026, 3, 2, 8), datetime(2026, 3, 7, 23)
AT_SEA = np.array([[0.0, 0.0], [0.01, 0.0]])


@pytest.fixture
def proposals(town_conn):
    """Our own routes for nine queries in three time slots, with each query's far apart in the list."""
    ends = town_conn.execute(
        """SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination)
           FROM driven_route ORDER BY trip_id LIMIT 9"""
    )
    queries = [Query(f"q{number}", *row, DEPARTURES[number % 3]) for number, row in enumerate(ends)]
    found = [
        Proposal(
            answer.query.name, f"ours {route.rank}", np.array(route.line.coords), answer.query.depart_at, None
        )
        for answer in rank_queries(town_conn, queries)
        for route in answer.routes
    ]
    return sorted(found, key=lambda one: one.name)


@pytest.mark.parametrize("by", ["default", "costs", "fastest"])
def test_a_query_gets_the_answer_that_it_would_get_alone(town_conn, proposals, monkeypatch, by):
    monkeypatch.setattr(ranking, "QUERIES_PER_COMMIT", 2)
    monkeypatch.setattr(ranking, "LINES_PER_BATCH", 4)
    answers = rank_proposals(town_conn, proposals, by=by, workers=2)
    assert [answer.query.name for answer in answers] == [f"q{number}" for number in range(9)]
    assert sum(len(answer.routes) for answer in answers) == len(proposals) > 18
    for answer in answers:
        its_own = [one for one in proposals if one.query_id == answer.query.name]
        (alone,) = rank_proposals(town_conn, its_own, by=by)
        assert answer.query == alone.query
        exact = [
            {one.name: (one.line, one.road_ids, one.travel_time_s, one.length_m) for one in routes}
            for routes in (answer.routes, alone.routes)
        ]
        assert exact[0] == exact[1]
        # A shared search loads more roads, and so may find another alternative.
        assert answer.routes[0].name == alone.routes[0].name
        assert {one.name: one.score for one in answer.routes} == pytest.approx(
            {one.name: one.score for one in alone.routes}, abs=0.05
        )


def test_what_is_left_out_harms_no_other_query(town_conn, proposals):
    (first,) = rank_proposals(town_conn, proposals[:1])
    closed = first.routes[0].road_ids[len(first.routes[0].road_ids) // 2]
    boat = Proposal("sea", "boat", AT_SEA, None, None)
    answers = rank_proposals(
        town_conn, [boat, *proposals, replace(boat, query_id="q1")], closed_roads=[closed]
    )
    by_name = {answer.query.name: answer for answer in answers}
    assert (by_name["sea"].routes, by_name["sea"].reason) == ([], "boat is left out (off the map)")
    assert f"ours 1 is left out (road {closed} is closed)" in by_name["q0"].reason
    assert "boat is left out" in by_name["q1"].reason
    routes = [route for answer in answers for route in answer.routes]
    assert len(routes) + sum((one.reason or "").count("left out") for one in answers) == len(proposals) + 2
    assert len(routes) > 9
    assert not any(closed in route.road_ids[1:-1] for route in routes)


def test_only_the_query_of_an_unknown_driver_says_so(town_conn, proposals):
    answers = rank_proposals(town_conn, [replace(proposals[0], driver_id="stranger"), proposals[1]])
    assert ["stranger" in (answer.note or "") for answer in answers] == [True, False]


def test_nothing_to_rank(town_conn):
    assert rank_proposals(town_conn, []) == []
    assert not rank_proposals(town_conn, [Proposal("sea", "boat", AT_SEA, None, None)])[0].routes


def test_workers_need_no_right_to_write(town_conn, proposals):
    name = town_conn.info.dbname
    town_conn.execute(f"ALTER DATABASE {name} SET default_transaction_read_only = on")
    before = scalar(town_conn, "SELECT count(*) FROM candidate_path")
    assert all(answer.routes for answer in rank_proposals(town_conn, proposals, workers=3))
    assert scalar(town_conn, "SELECT count(*) FROM candidate_path") == before
