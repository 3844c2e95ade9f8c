"""Detours, preferences, exports and frames, in the simulated town."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import pathrank
from pathrank.analysis.choices import TERMS
from pathrank.analysis.detours import _compare_batch
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import scalar
from tests.analysis.planted_detours import found, plant
from tests.manual.examples import examples
from tests.networks import grid, lon_lat, road, store_roads


def test_planted_detours_and_a_driver_who_always_takes_one_come_first(town_conn):
    planted, driver = plant(town_conn)
    sets = scalar(town_conn, "SELECT count(*) FROM cost_set")
    assert f"  {driver}: " in str(pathrank.find_detours(town_conn, workers=1))
    assert found(town_conn, planted, driver)[1] == driver
    assert (
        scalar(town_conn, "SELECT min(unusualness) FROM trip_detour WHERE trip_id = ANY (%s)", [planted])
        > 0.85
    )
    assert scalar(town_conn, "SELECT count(*) FROM trip_detour") == 300
    assert scalar(town_conn, "SELECT count(*) FROM cost_set") == sets
    assert town_conn.execute(examples("analysts.md", "Detours")[1][1]).rowcount > 10


def test_a_stop_excuses_the_way_to_it_and_three_trips_condemn_nobody(conn):
    store_roads(conn, grid(5, 5, 200))
    places = [
        (20, 0),
        (200, 0),
        (200, 200),
        (200, 400),
        (300, 400),
        (300, 400),
        (400, 400),
        (600, 400),
        (600, 200),
        (600, 0),
        (780, 0),
    ]
    fixes = [
        (
            f"{wait_s}-{day}",
            str(wait_s),
            1.7e9 + day * 86400 + 20 * step + wait_s * (step > 4),
            *lon_lat(*place),
        )
        for wait_s in (0, 200)
        for day in range(3)
        for step, place in enumerate(places)
    ]
    pathrank.ingest_trips(conn, pd.DataFrame(fixes, columns=["trip_id", "driver_id", "time", "lon", "lat"]))
    pathrank.match_trips(conn, workers=1)
    _compare_batch(ingest_cost_set(conn), conn, scalar(conn, "SELECT array_agg(id) FROM trip"))
    trips = conn.execute(
        "SELECT DISTINCT driver_id, legs, round(extra_length_m / 100) FROM trip_detour ORDER BY 1"
    )
    assert trips.fetchall() == [("0", 1, 8), ("200", 2, 0)]
    assert conn.execute("SELECT DISTINCT trips, is_above_fleet FROM driver_detour").fetchall() == [(3, False)]


def test_the_coefficients_are_the_likeliest_for_the_exported_choices(town_conn, tmp_path):
    pathrank.export_choices(town_conn, file := tmp_path / "choices.csv", workers=1)
    rows = pd.read_csv(file).assign(log_path_size=lambda rows: np.log(rows.path_size))
    assert file.stat().st_mode & 0o777 == 0o600
    assert (rows.groupby("choice_id").chosen.sum() == 1).all()
    assert 0 < rows.added.sum() == rows[rows.added == 1].chosen.sum()
    np.testing.assert_allclose(rows.filter(regex="(way|ary|ial)_m$").sum(axis=1), rows.length_m)
    assert (
        scalar(
            town_conn,
            "SELECT count(*) FROM candidate_path WHERE candidate_set_id = (SELECT max(id) FROM candidate_set)",
        )
        == (rows.added == 0).sum()
    )

    assert "a left turn counts as" in str(pathrank.estimate_preferences(town_conn, workers=1))
    fitted = {
        term: rest
        for term, *rest in town_conn.execute(
            "SELECT term, coefficient, standard_error, equivalent FROM route_preference"
        )
    }
    ours, errors, _ = np.array([fitted[term] for term in TERMS], float).T
    sets = [
        (one[list(TERMS)].to_numpy(), one.chosen.argmax())
        for _, one in rows.groupby("choice_id")
        if not one.added.any()
    ]

    def negative_log_likelihood(in_errors):
        values = ours + errors * in_errors
        return sum(logsumexp(terms @ values) - terms[chosen] @ values for terms, chosen in sets)

    # Held one standard error away, a coefficient lowers the best log-likelihood by about a half.
    held = minimize(
        lambda others: negative_log_likelihood(np.r_[1, others]), np.zeros(len(TERMS) - 1), tol=1e-2
    ).fun
    assert held - negative_log_likelihood(0) == pytest.approx(0.5, abs=0.08)
    assert fitted["left_turns"][2] > fitted["right_turns"][2] > 0  # as the simulated drivers feel


@pytest.mark.parametrize("suffix", [".csv", ".parquet", ".gpkg"])
def test_exported_trips_are_read_back(town_conn, tmp_path, suffix):
    town_conn.execute("DELETE FROM trip WHERE id > 30")
    pathrank.export_trips(town_conn, file := tmp_path / f"trips{suffix}")
    assert file.stat().st_mode & 0o777 == 0o600
    before = pathrank.trips_frame(town_conn)
    seconds = (before.arrive_at - before.depart_at).dt.total_seconds()
    np.testing.assert_allclose(before.road_times_s.map(sum), seconds, atol=1)
    town_conn.execute("DELETE FROM trip_source")
    pathrank.ingest_trips(town_conn, file)
    pathrank.match_trips(town_conn, workers=1)
    after = pathrank.trips_frame(town_conn)
    assert after[["trip_id", "driver_id"]].equals(before[["trip_id", "driver_id"]])
    assert after.road_ids.map(list).tolist() == before.road_ids.map(list).tolist()
    assert (after.depart_at - before.depart_at).abs().max().total_seconds() < 0.01


def test_frames_of_routes_and_pairs(conn):
    import geopandas

    store_roads(conn, grid(3, 3))
    ends = [("near", *lon_lat(10, 0), *lon_lat(200, 90)), ("lost", *lon_lat(10, 0), *lon_lat(9000, 0))]
    queries = pd.DataFrame(ends, columns=["query_id", "from_lon", "from_lat", "to_lon", "to_lat"])
    routes = pathrank.rank_frame(conn, queries, k=1)
    assert (routes.query_id.tolist(), routes.road_ids[0], routes.crs) == (["near"], ["h0", "v2"], 4326)
    assert "over 500 m" in routes.attrs["reasons"]["lost"]
    assert pathrank.rank_frame(conn, queries[1:]).columns.tolist() == routes.columns.tolist()
    with pytest.raises(pathrank.InputError, match="row 1"):
        pathrank.rank_frame(conn, queries.assign(to_lat=95))
    points = geopandas.points_from_xy(*np.transpose([lon_lat(10, 0), lon_lat(200, 90)]))
    pairs = pathrank.matrix_frame(conn, geopandas.GeoSeries(points, ["a", "b"], crs=4326).to_crs(3857))
    assert pairs.set_index(["origin", "destination"]).length_m["a", "b"] == pytest.approx(
        routes.length_m[0], abs=1
    )


@pytest.mark.parametrize(("on_trunk", "verdicts"), [(40, ["neutral", None]), (10, ["avoided", "favoured"])])
def test_a_road_is_avoided_only_if_drivers_pass_it_by(conn, on_trunk, verdicts):
    ends = [road("in", [(-300, 0), (0, 0)]), road("out", [(600, 0), (900, 0)])]
    ways = [road("trunk", [(0, 0), (600, 0)], highway="trunk"), road("lane", [(0, 0), (300, 100), (600, 0)])]
    store_roads(conn, ends + ways)
    paths = [f"in {'trunk' if number < on_trunk else 'lane'} out" for number in range(40)]
    pathrank.ingest_trips(conn, pd.DataFrame({"trip_id": range(40), "edge_ids": paths}))
    pathrank.match_trips(conn, workers=1)
    pathrank.learn_costs(conn, workers=1)
    assert [
        scalar(conn, "SELECT max(verdict) FROM road_preference WHERE road_id = %s", [way])
        for way in ("trunk", "lane")
    ] == verdicts
