"""The command line, as a user types it."""

import inspect
import json

import pytest

import pathrank
from pathrank.db import scalar


@pytest.fixture
def ends(town_conn):
    """Two points with three ranked routes between them."""
    return town_conn.execute(
        """SELECT concat(ST_X(origin), ',', ST_Y(origin)), concat(ST_X(destination), ',', ST_Y(destination))
           FROM route_query JOIN ranked_path ON query_id = route_query.id WHERE rank = 3 ORDER BY length_m DESC"""
    ).fetchone()


def features(file):
    return json.loads(file.read_text())["features"]


def test_run_again_changes_nothing_and_ends_with_a_summary(town_conn, town_files, command):
    def state():
        tables = "trip", "matched_path", "cost_set", "model", "route_query", "ranked_path"
        return [town_conn.execute(f"SELECT count(*), max(id) FROM {table}").fetchone() for table in tables]

    before, output = state(), command("run", *town_files)
    assert state() == before
    for part in "are usable", "shortest route", "fastest route", "  costs ", "'default' is active":
        assert part in output
    statement = output.split(" -c '")[1].split("'\n")[0]
    assert town_conn.execute(statement).rowcount > 1
    assert "Next:" not in command("status")


def test_status_names_the_next_step(conn, town_files, command):
    assert "No roads" in command("status")
    assert "No roads" in command("rank", "--from", "1,1", "--to", "2,2", status=1)
    command("ingest", "roads", town_files[0])
    assert "Next: pathrank ingest trips" in command("status")
    command("ingest", "trips", town_files[1])
    assert "Next: pathrank match" in command("status")
    assert "pathrank match" in command("costs", status=1)
    command("match", "--workers", 1)
    assert "Next: pathrank update" in command("status")
    assert "Run `pathrank costs` first" in command("train", status=1)


def test_rank_one_pair(ends, command):
    output = command(
        "rank", "--from", ends[0], "--to", ends[1], "--at", "2026-03-02 08:00", "--driver", "new", "-k", 2
    )
    assert [line.split()[0] for line in output.splitlines()[1:]] == ["rank", "1", "2", "Unknown"]
    assert "Unknown driver 'new'" in output
    assert "same place" in command("rank", "--from", ends[0], "--to", ends[0], status=1)
    assert "LON,LAT" in command("rank", "--from", ends[0], status=2)
    assert "fastest" in command("rank", "--from", ends[0], "--to", ends[1], "--by", "best", status=1)


def test_rank_a_file_twice(town_conn, ends, command, tmp_path):
    queries, output = tmp_path / "queries.csv", tmp_path / "routes.geojson"
    queries.write_text(
        f"query_id,from_lon,from_lat,to_lon,to_lat\n007,{ends[0]},{ends[1]}\nlost,{ends[0]},-5.2,45.5\n"
    )
    assert "lost: the destination is over 500 m" in command("rank", "--queries", queries, "--output", output)
    first = features(output)
    assert [(f["properties"]["query_id"], f["properties"]["rank"]) for f in first] == [
        ("007", n) for n in (1, 2, 3)
    ]
    assert {"score", "probability", "length_m", "travel_time_s"} <= first[0]["properties"].keys()
    command("rank", "--queries", queries, "--output", output)
    assert features(output) == first
    assert scalar(town_conn, "SELECT count(*) FROM current_ranking WHERE query_name = '007'") == 3

    command("rank", "--queries", queries, "--output", output, "--by", "shortest", "-k", 1)
    (shortest,) = (feature["properties"] for feature in features(output))
    assert shortest["score"] is None
    assert shortest["length_m"] <= first[0]["properties"]["length_m"] + 30
    assert "overwrite" in command("rank", "--queries", queries, "--output", queries, status=2)


def test_proposed_routes_are_ranked(ends, command, tmp_path):
    ours, proposed, output = (tmp_path / f"{name}.geojson" for name in ("ours", "proposed", "output"))
    command("rank", "--from", ends[0], "--to", ends[1], "--output", ours)
    lines = [
        {**f, "properties": {"query_id": "q", "name": str(f["properties"]["rank"])}} for f in features(ours)
    ]
    at_sea = {"type": "LineString", "coordinates": [[-5.3, 45.5], [-5.2, 45.5]]}
    lines.append({"type": "Feature", "properties": {"query_id": "q", "name": "boat"}, "geometry": at_sea})
    there = features(ours)[0]["geometry"]["coordinates"]
    command("rank", "--from", ends[1], "--to", ends[0], "--output", output)
    errand = {
        "type": "LineString",
        "coordinates": there + features(output)[0]["geometry"]["coordinates"] + there,
    }
    lines.append({"type": "Feature", "properties": {"query_id": "q", "name": "errand"}, "geometry": errand})
    proposed.write_text(json.dumps({"type": "FeatureCollection", "features": lines[::-1]}))
    assert "boat is left out (off the map)" in command("rank", "--paths", proposed, "--output", output)
    ranked = [feature["properties"] for feature in features(output)]
    assert sorted(route["name"] for route in ranked) == ["1", "2", "3", "errand"]
    assert sum(route["probability"] for route in ranked) == pytest.approx(1)
    scores = {route["name"]: route["score"] for route in ranked}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    assert 1 > scores["1"] > scores["errand"] + 0.1
    lengths_m = {route["name"]: route["length_m"] for route in ranked}
    for own in features(ours):
        assert lengths_m[str(own["properties"]["rank"])] == pytest.approx(
            own["properties"]["length_m"], abs=10
        )


def test_the_package_offers_its_api():
    assert all(callable(getattr(pathrank, name)) for name in pathrank.__all__)
    assert not hasattr(pathrank, "no_such_name")


def test_every_parameter_of_the_api_is_documented():
    for function in filter(inspect.isfunction, (getattr(pathrank, name) for name in pathrank.__all__)):
        described = function.__doc__.partition("Parameters")[2]
        assert all(name in described for name in inspect.signature(function).parameters), function
