"""Learned times, as the database applies and reports them."""

from dataclasses import astuple
from datetime import UTC, datetime

import numpy as np
import pytest
import shapely

from pathrank import (
    Query,
    activate,
    get_model,
    ingest_trips,
    learn_costs,
    match_trips,
    rank_proposals,
    rank_queries,
    travel_time_matrix,
)
from pathrank.costs.sets import load_costs
from pathrank.costs.times.timings import cut_into_sections, load_pieces
from pathrank.costs.travel_times import TravelTimes, section_times
from pathrank.db import scalar
from pathrank.ingest.proposals import Proposal
from pathrank.network.graph import load_graph
from pathrank.upkeep.status import describe
from tests.networks import grid, store_roads


def test_sql_has_the_times_that_were_fitted(town_conn):
    costs = load_costs(town_conn, scalar(town_conn, "SELECT _time_set()"))
    expected = "SELECT id, travel_time_s FROM trip, _trip_times(id, NULL) ORDER BY id"
    trip_ids, in_sql_s = map(np.array, zip(*town_conn.execute(expected), strict=True))
    pieces = load_pieces(town_conn, trip_ids)
    timings = cut_into_sections(load_graph(town_conn), pieces)
    times = TravelTimes(costs.travel_time_s, costs.turn_delay_s, costs.time_profile)
    in_python_s = np.bincount(timings.piece, section_times(times, timings))
    assert len(pieces.trip_id) > 200
    assert in_python_s == pytest.approx(in_sql_s[np.isin(trip_ids, pieces.trip_id)], rel=1e-4)
    assert "The range from p10 to p90 covers" in describe(town_conn)


@pytest.mark.parametrize("is_timed", [True, False])
def test_paths_with_a_start_and_an_end_time_teach_times(conn, tmp_path, is_timed):
    store_roads(conn, grid(3, 3, 300))
    hours = [f"2024-03-{1 + n // 2:02}T1{n % 2}" for n in range(60)]
    lines = [
        f"{n},h{n % 3}" + is_timed * f",{at}:00:00Z,{at}:05:{n * 7 % 50:02}Z" for n, at in enumerate(hours)
    ]
    header = "trip_id,edge_ids" + is_timed * ",depart_at,end_time"
    (tmp_path / "paths.csv").write_text("\n".join([header, *lines]))
    ingest_trips(conn, [tmp_path / "paths.csv"])
    match_trips(conn, workers=1)
    report = str(learn_costs(conn, workers=1))
    times = """SELECT times.* FROM (SELECT * FROM matched_path LIMIT 1) AS path,
               _path_times(edge_ids, 0, 1, _timing_at('2024-04-01T10:00Z', true)) AS times"""
    ((time_s, low_s, high_s, mean_s),) = conn.execute(times)
    if is_timed:
        assert 285 < low_s < time_s < high_s < 375
        assert mean_s == pytest.approx(325, rel=0.02)
        assert "Travel times are off by" in report
    else:
        assert (low_s, high_s) == (None, None)
        assert mean_s == time_s
        assert "No travel times were learned" in report
        assert "No travel times were learned" in describe(conn)


def test_a_route_has_one_time_whoever_ranked_it(town_conn):
    trip = "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM driven_route LIMIT 1"
    asked = Query("q", *town_conn.execute(trip).fetchone(), datetime(2024, 3, 5, 17, tzinfo=UTC))
    stored = """
        SELECT bool_and((travel_time_s, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s) = (
            SELECT * FROM _path_times(edge_ids, start_fraction, end_fraction, _timing_at(depart_at)) AS now
        ))
        FROM ranked_path JOIN asked_query ON asked_query.id = query_id
    """
    (fastest,) = rank_queries(town_conn, [asked], by="fastest", k=1)[0].routes
    assert fastest.travel_time_p10_s < fastest.travel_time_s < fastest.travel_time_p90_s

    proposal = Proposal("q", "same", shapely.get_coordinates(fastest.line), asked.depart_at, None)
    (known,) = rank_proposals(town_conn, [proposal])[0].routes
    assert known.travel_time_s == pytest.approx(fastest.travel_time_s, abs=0.1)
    assert (
        known.travel_time_p90_s - known.travel_time_p10_s
        < fastest.travel_time_p90_s - fastest.travel_time_p10_s
    )

    activate(town_conn, get_model(town_conn, "fastest"))
    in_sql = "SELECT travel_time_s FROM rank_routes(ST_Point(%s, %s), ST_Point(%s, %s), %s)"
    assert scalar(town_conn, in_sql, astuple(asked)[1:6]) == pytest.approx(fastest.travel_time_s)
    matrix = travel_time_matrix(
        town_conn, [astuple(asked)[1:3]], [astuple(asked)[3:5]], depart_at=asked.depart_at
    )
    assert matrix.travel_time_s[0, 0] == pytest.approx(fastest.travel_time_s, abs=0.6)
    activate(town_conn, get_model(town_conn, "costs-held-out"))  # which has other times
    assert scalar(town_conn, in_sql, astuple(asked)[1:6]) != pytest.approx(fastest.travel_time_s)
    assert scalar(town_conn, stored)
