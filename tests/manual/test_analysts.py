"""The views for QGIS, the flows, the grant, and the page that describes them."""

import re
import uuid
from collections import Counter

import psycopg
import pyogrio
import pytest

from pathrank.analysis.detours import _compare_batch
from pathrank.db import database_url, scalar
from pathrank.network.fuel import fuel_ml
from pathrank.rankers.models import get_model
from pathrank.score.stored import score_queries
from pathrank.upkeep.versions import activate
from tests.manual.examples import DOCS, examples, shell
from tests.networks import grid, store_roads

LAYERS = {
    "best_route": ["Line String"],
    "asked_ranking": ["Line String"],
    "asked_query": ["Point", "Point"],
    "trip_comparison": ["Line String"],
    "driver_comparison": ["None"],
    "trip_detour": ["Multi Line String"],
    "driver_detour": ["None"],
    "road_preference": ["Line String"],
    "road_flow": ["Line String"],
}


@pytest.fixture
def asked(town_conn):
    """The town, with the manual's two counted queries ranked."""
    town_conn.execute(examples("analysts.md", "Flows")[0][1])
    score_queries(town_conn)
    return town_conn


def test_everything_for_users_in_the_schema_has_a_comment(conn):
    uncommented = """
        WITH relation AS (SELECT * FROM pg_class WHERE relnamespace = 'pathrank'::regnamespace
                          AND relkind IN ('r', 'v', 'm', 'p') AND relname <> 'alembic_version' AND relname !~ '^_')
        SELECT relname FROM relation WHERE obj_description(oid, 'pg_class') IS NULL
        UNION ALL
        SELECT relname || '.' || attname FROM relation JOIN pg_attribute ON attrelid = relation.oid
        WHERE attnum > 0 AND NOT attisdropped AND col_description(attrelid, attnum) IS NULL
        UNION ALL
        SELECT proname FROM pg_proc
        WHERE pronamespace = 'pathrank'::regnamespace AND obj_description(oid, 'pg_proc') IS NULL AND proname !~ '^_'
    """
    assert conn.execute(uncommented).fetchall() == []
    conn.execute("CREATE VIEW bare AS SELECT 1 AS one")
    assert conn.execute(uncommented).fetchall() == [("bare",), ("bare.one",)]


def test_gdal_opens_each_view_with_its_geometry_type_and_key(asked, tmp_path):
    _compare_batch(get_model(asked).cost_set_id, asked, [1, 2, 3])
    assert re.findall(r"^\| `(\w+)` \|", (DOCS / "analysts.md").read_text(), re.MULTILINE) == list(LAYERS)
    source = f"PG:{database_url(asked.info.dbname)}"
    for view, geometry_types in LAYERS.items():
        count, keys, last = asked.execute(
            f"SELECT count(*), count(DISTINCT ogc_fid), max(ogc_fid) FROM {view}"
        ).fetchone()
        assert count == keys > 0
        report = shell(f'ogrinfo -ro -fid {last} "$SOURCE" pathrank.{view}', tmp_path, SOURCE=source)
        assert re.findall(r"^Geometry(?: \(\w+\))?: (.*)", report, re.MULTILINE) == geometry_types
        assert ('ID["EPSG",4326]' in report) == (geometry_types != ["None"])
        assert "FID Column = ogc_fid" in report
        assert f"Feature Count: {count}\n" in report
        assert re.search(rf"OGRFeature\((pathrank\.)?{view}\):{last}\n", report)


def test_keys_outlast_a_change_of_model(asked):
    keys = "SELECT ogc_fid, query_name, ranker FROM best_route WHERE trip_id IS NULL ORDER BY 1"
    before = asked.execute(keys).fetchall()
    activate(asked, get_model(asked, "shortest"))
    score_queries(asked, trip_names=[scalar(asked, "SELECT min(name) FROM trip WHERE status = 'usable'")])
    assert asked.execute(keys).fetchall() == [(key, name, "shortest") for key, name, _ in before]


@pytest.mark.parametrize("model", ["costs", "fastest"])
def test_flow_spreads_each_count_over_its_routes(asked, model):
    activate(asked, get_model(asked, model))
    score_queries(asked, trip_names=[scalar(asked, "SELECT min(name) FROM trip WHERE status = 'usable'")])
    predicted, observed = Counter(), Counter()
    routes = "SELECT query_name, rank, probability, edge_ids FROM asked_ranking"
    for name, rank, probability, edge_ids in asked.execute(routes):
        share = rank == 1 if model == "fastest" else probability
        predicted.update(dict.fromkeys(edge_ids, {"south to north": 400, "west to east": 250}[name] * share))
    for (edge_ids,) in asked.execute("SELECT edge_ids FROM driven_route"):
        observed.update(edge_ids)
    flows = asked.execute("SELECT edge_id, predicted_trips, observed_trips FROM road_flow").fetchall()
    assert max(predicted.values()) > 200
    assert {edge: trips for edge, trips, _ in flows if trips} == pytest.approx(dict(+predicted))
    assert {edge: trips for edge, _, trips in flows if trips} == observed


def test_trips_are_compared_with_their_first_route(town_conn):
    rows = town_conn.execute(
        """SELECT driven_length_m, driven_time_s, driven_fuel_ml, expected_length_m, expected_fuel_ml,
                  similarity, ST_Length(compared.geom::geography),
                  date_part('epoch', arrive_at - trip.depart_at), best.length_m
           FROM trip_comparison AS compared
           JOIN trip ON trip.id = trip_id
           JOIN best_route AS best USING (trip_id)"""
    ).fetchall()
    for driven_m, driven_s, driven_ml, expected_m, expected_ml, similarity, line_m, trip_s, first_m in rows:
        assert (driven_m, expected_m) == pytest.approx((line_m, first_m), rel=0.01)
        assert 0.5 * trip_s < driven_s <= trip_s + 0.01
        assert fuel_ml(driven_m, driven_m / 14) * 0.99 < driven_ml < fuel_ml(driven_m, driven_m / 4)
        assert similarity < 0.999 or driven_ml == pytest.approx(expected_ml, rel=0.01)
    assert sum(row[5] >= 0.999 for row in rows) > 10
    totals = town_conn.execute(
        "SELECT sum(trips), sum(driven_length_m), sum(expected_length_m) FROM driver_comparison"
    )
    assert totals.fetchone() == pytest.approx(
        (len(rows), sum(row[0] for row in rows), sum(row[3] for row in rows))
    )


def test_roads_are_judged_against_the_median_road(conn):
    store_roads(conn, grid(4, 4))
    verdicts = "SELECT DISTINCT road_id, round(100 * felt_ratio) FROM road_preference WHERE abs(felt_ratio - 1) > 0.1"
    assert conn.execute(verdicts).fetchall() == []
    conn.execute(
        """UPDATE edge_cost
           SET cost_s[1] = cost_s[1] * CASE WHEN road_id IN ('h0', 'h1') THEN 1
                                        WHEN road_id = 'v2' THEN 3 ELSE 2 END,
               trip_count = CASE road_id WHEN 'h0' THEN 3 ELSE 0 END
           FROM edge WHERE edge.id = edge_id"""
    )
    assert sorted(conn.execute(verdicts)) == [("h0", 50), ("h1", 50), ("v2", 150)]


def test_the_grant_gives_rankings_and_no_trips(asked):
    role = f"reader_{uuid.uuid4().hex}"
    rankings, routing = (
        text.replace("route_reader", role)
        for _, text in examples("analysts.md", "Rankings without the trips")
    )
    rank_routes = """SELECT score FROM rank_routes(
        ST_Point(-5.006, 45.496), ST_Point(-4.994, 45.504), '2024-03-05 08:15Z', closed_roads => '{1}')"""
    owners_routes = asked.execute(rank_routes).fetchall()
    asked.execute(f"{rankings} {routing} SET ROLE {role}")

    assert asked.execute(rank_routes).fetchall() == owners_routes != []
    names = {"south to north", "west to east"}
    assert {name for (name,) in asked.execute("SELECT query_name FROM asked_ranking")} == names
    asked.execute(
        "INSERT INTO asked_query (name, origin, destination) VALUES ('back', 'POINT(0 0)', 'POINT(1 1)')"
    )
    assert {name for (name,) in asked.execute("SELECT name FROM asked_query")} == names | {"back"}

    readable = """
        SELECT relname FROM pg_class WHERE relnamespace = 'pathrank'::regnamespace AND relkind IN ('r', 'v')
        AND has_any_column_privilege(oid, 'SELECT')
    """
    roads_and_costs = {"network", "edge", "turn", "cost_set", "edge_cost", "turn_cost", "sql_ranker"}
    assert {name for (name,) in asked.execute(readable)} == roads_and_costs | {
        "_search_settings",
        "asked_query",
        "asked_ranking",
    }
    with_owners_rights = """
        SELECT proname FROM pg_proc
        WHERE pronamespace = 'pathrank'::regnamespace AND prosecdef AND has_function_privilege(oid, 'EXECUTE')
    """
    # These tell only which roads are closed or banned, which three trips drove, and how times vary.
    for_routing = {"_road_state", "_known_edges", "_time_set", "_timed_bans", "_timing_at", "_traffic_at"}
    assert {name for (name,) in asked.execute(with_owners_rights)} == for_routing
    for statement in (
        "SELECT trip_count FROM edge_cost",
        "SELECT trip_ids FROM cost_set",
        "SELECT _road_tile(0, 0, 0)",
        "INSERT INTO asked_query (origin, destination, driver_id) VALUES ('POINT(0 0)', 'POINT(1 1)', 'a')",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            asked.execute(statement)

    # A cheap condition of the role's own would see hidden rows, were the views no barrier.
    seen = set()
    asked.add_notice_handler(lambda notice: seen.add(notice.message_primary))
    asked.execute(
        "CREATE FUNCTION pg_temp.tell(text) RETURNS boolean LANGUAGE plpgsql COST 0.0001"
        " AS $$BEGIN RAISE NOTICE '%', $1; RETURN true; END$$;"
        "SET enable_indexscan = off; SET enable_bitmapscan = off;"
        "SELECT FROM asked_query WHERE pg_temp.tell(name);"
        "SELECT FROM asked_ranking WHERE pg_temp.tell(query_name)"
    )
    assert seen == names | {"back"}


def test_the_manuals_examples_run(town_conn, tmp_path):
    activate(town_conn, get_model(town_conn, "costs"))
    sections = "Layers for QGIS", "Roads that drivers favour and avoid", "Files"
    for section in "Flows", *sections:
        for language, text in examples("analysts.md", section):
            if language == "sh":
                shell(text, tmp_path)
            else:
                assert town_conn.execute(text).rowcount > 0, text
    assert pyogrio.read_info(tmp_path / "roads.gpkg", layer=1)["features"] > 100
    assert pyogrio.read_info(tmp_path / "routes.gpkg")["features"] > 1
