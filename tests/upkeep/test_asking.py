"""What a role that may only ask can learn, and what it can break."""

import re
import uuid
from datetime import datetime

import psycopg
import pytest

from pathrank.db import scalar
from pathrank.queries import Query
from pathrank.score import follow
from pathrank.score.asked import rank_queries
from pathrank.score.stored import score_queries
from pathrank.upkeep.update import update
from pathrank.upkeep.versions import rollback
from tests.manual.examples import examples
from tests.networks import grid, lon_lat, store_roads
from tests.trip_files import column
from tests.upkeep import test_update

days = test_update.days
ENDS = "ST_Point({}, {}, 4326), ST_Point({}, {}, 4326)".format(*lon_lat(10, 0), *lon_lat(190, 200))


def new_reader(conn):
    role = f"reader_{uuid.uuid4().hex}"
    conn.execute(examples("analysts.md", "Rankings without the trips")[0][1].replace("route_reader", role))
    return role


@pytest.fixture
def streets(conn):
    store_roads(conn, grid(3, 3))
    return conn


def test_no_plan_tells_a_hidden_trip_from_none(town_conn):
    town_conn.execute(
        "INSERT INTO route_query (origin, destination) SELECT origin, destination FROM route_query"
    )
    town_conn.execute("ANALYZE route_query")
    ((query_id, name, driver),) = town_conn.execute(
        "SELECT id, name, driver_id FROM route_query ORDER BY id LIMIT 1"
    )
    town_conn.execute(f"SET ROLE {new_reader(town_conn)}; SET enable_seqscan = off")

    def counts(statement):
        told = (
            "Actual (Rows|Loops)|Removed" if "length_m" in statement else "Rows|Loops"
        )  # of one trip, or of any

        def of(node):
            return [
                {key: node[key] for key in node if re.search(told, key)},
                *map(of, node.get("Plans", [])),
            ]

        return of(scalar(town_conn, f"EXPLAIN (ANALYZE, FORMAT JSON) SELECT FROM {statement}")[0]["Plan"])

    for statement, true, false in (
        ("asked_query WHERE name = '{}'", name, "trip-9999"),
        ("asked_query WHERE driver_id = '{}'", driver, "driver-99"),
        ("asked_ranking WHERE query_name = '{}'", name, "trip-9999"),
        (f"asked_ranking WHERE query_id = {query_id} AND length_m > {{}}", 1, 1e9),
    ):
        assert counts(statement.format(true)) == counts(statement.format(false)), statement


@pytest.mark.parametrize(("name", "value"), [("trip_count", "1.7e308"), ("name", "repeat('x', 100000)")])
def test_absurd_values_are_refused(streets, name, value):
    streets.execute(f"SET ROLE {new_reader(streets)}")
    with pytest.raises(psycopg.errors.CheckViolation, match="limit"):
        streets.execute(f"INSERT INTO asked_query (origin, destination, {name}) VALUES ({ENDS}, {value})")


def test_a_flood_is_bounded_and_holds_up_no_one_else(streets, monkeypatch):
    flood = f"INSERT INTO asked_query (origin, destination) SELECT {ENDS} FROM generate_series(1, %s)"
    streets.execute(f"SET ROLE {new_reader(streets)}")
    streets.execute(flood, [500])
    with pytest.raises(psycopg.errors.CheckViolation, match="100,000"):
        streets.execute(flood, [100_000])
    streets.execute(
        f"RESET ROLE; INSERT INTO route_query (name, origin, destination) VALUES ('urgent', {ENDS})"
    )
    monkeypatch.setattr(follow, "QUERIES_PER_BATCH", 4)
    follow.Follower().step(streets)
    assert scalar(streets, "SELECT status FROM route_query WHERE name = 'urgent'") == "ranked"


def test_a_corrected_query_replaces_the_first(streets):
    for end in (190, 200), (200, 110):
        rank_queries(streets, [Query("order", *lon_lat(10, 0), *lon_lat(*end), trip_count=5)])
    assert scalar(streets, "SELECT count(*) FROM route_query") == 1
    assert scalar(streets, "SELECT max(predicted_trips) FROM road_flow") == 5


def test_a_query_for_a_driver_is_hidden_from_other_roles(streets):
    ends = *lon_lat(10, 0), *lon_lat(190, 200)
    rank_queries(streets, [Query("fleet", *ends), Query("personal", *ends, driver_id="ann")])
    seen = "SELECT name FROM asked_query UNION SELECT query_name FROM asked_ranking ORDER BY 1"
    assert column(streets, seen) == ["fleet", "personal"]
    streets.execute(f"SET ROLE {new_reader(streets)}")
    assert column(streets, seen) == ["fleet"]


@pytest.mark.parametrize("rank", [score_queries, lambda conn: update(conn, afresh=True, workers=1)])
def test_one_bad_query_fails_alone(town_conn, rank):
    town_conn.execute("UPDATE network SET time_zone = 'America/Chicago'")
    town_conn.execute(f"SET ROLE {new_reader(town_conn)}")
    for depart_at in "2024-04-02", "4714-11-24 BC", "294276-12-31 23:59", None:
        town_conn.execute(
            "INSERT INTO asked_query (origin, destination, depart_at) VALUES (ST_Point(-5.006, 45.496, 4326), "
            "ST_Point(-4.994, 45.504, 4326), %s)",
            [depart_at],
        )
    town_conn.execute("RESET ROLE")
    rank(town_conn)
    first, bad, far, last = column(town_conn, "SELECT status FROM asked_query ORDER BY id")
    assert (first, bad, last) == ("ranked", "failed", "ranked")
    assert far != "new"


def test_a_query_that_has_departed_keeps_its_ranking(town_conn, days):
    ends = -5.006, 45.496, -4.994, 45.504
    rank_queries(town_conn, [Query(str(year), *ends, datetime(year, 4, 2, 8)) for year in (2024, 2099)])
    routes = "SELECT (ogc_fid, travel_time_s)::text FROM asked_ranking WHERE rank = 1 ORDER BY query_name"
    past = column(town_conn, routes)[0]
    for change in (
        lambda: update(town_conn, days[0], workers=1),
        lambda: rollback(town_conn),
        lambda: score_queries(town_conn),
    ):
        change()
        assert column(town_conn, routes)[0] == past
    searches = (
        "SELECT count(*) FROM candidate_search JOIN asked_query ON id = query_id GROUP BY name ORDER BY name"
    )
    assert column(town_conn, searches) == [1, 2]
