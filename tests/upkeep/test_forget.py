"""Forgetting leaves no row of a trip behind, and tells which models learned from it."""

import time
from datetime import UTC, datetime

import pytest
from psycopg import sql
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.db import scalar
from pathrank.errors import PathRankError
from pathrank.ingest.trips import ingest_trips
from pathrank.upkeep.forget import forget
from tests import trip_files
from tests.networks import grid, store_roads
from tests.trip_files import START, column, drive, fixes_of, stored, write_csv

town, town_connection = trip_files.town, trip_files.town_connection

DAY_S = 86_400
ANN = [drive(0, driver="ann-4711"), drive(DAY_S, driver="ann-4711")]
BOB = [drive(0, driver="bob", y_m=200), drive(2 * DAY_S, driver="bob", y_m=200)]
DERIVED = "matched_path", "driven_route", "route_query", "candidate_search", "candidate_path", "ranked_path"
LINE, POINT = "'SRID=4326;LINESTRING(10 50, 10.1 50)'", "ST_Point(10, 50, 4326)"


def at(seconds):
    return datetime.fromtimestamp(START + seconds, UTC)


def add_model(conn, name, trip_ids):
    """A model and its cost set, which learned from these trips. It becomes the active one."""
    conn.execute("UPDATE model SET is_active = false")
    conn.execute(
        """WITH costs AS (
               INSERT INTO cost_set (purpose, fingerprint, trip_ids, cost_per_m)
               VALUES ('final', gen_random_uuid(), %(trips)s, 1) RETURNING id
           ), candidates AS (
               INSERT INTO candidate_set (cost_set_id, strategy) SELECT id, '{}' FROM costs RETURNING id
           )
           INSERT INTO model (name, kind, is_active, candidate_set_id, trip_ids)
           SELECT %(name)s, 'costs', true, id, %(trips)s FROM candidates""",
        {"name": name, "trips": trip_ids},
    )


@pytest.fixture
def fleet(town, tmp_path):
    """Four trips, each with a row in every table that later stages fill."""
    write_csv(tmp_path / "ann-4711.csv", ANN[0] + ANN[1])
    write_csv(tmp_path / "bob.csv", BOB[0] + BOB[1])
    ingest_trips(town, tmp_path)
    town.execute(
        f"""INSERT INTO matched_piece (trip_id, piece, edge_ids, start_fraction, end_fraction, length_m,
                                       confidence, own_line)
            SELECT id, 1, '{{1}}', 0, 1, 1, 1, {LINE} FROM trip;
            INSERT INTO driven_route (trip_id, edge_ids, start_fraction, end_fraction, origin, destination)
            SELECT id, '{{1}}', 0, 1, {POINT}, {POINT} FROM trip;
            INSERT INTO route_query (name, driver_id, trip_id, origin, destination)
            SELECT name, driver_id, id, {POINT}, {POINT} FROM trip;
            INSERT INTO candidate_search (candidate_set_id, query_id, found_count)
            SELECT candidate_set_id, route_query.id, 1 FROM route_query, model WHERE is_active;
            INSERT INTO candidate_path (candidate_set_id, query_id, position, votes, cost, start_fraction,
                                        end_fraction, start_gap_m, end_gap_m, edge_ids)
            SELECT candidate_set_id, query_id, 1, 1, 1, 0, 1, 0, 0, '{{1}}' FROM candidate_search;
            INSERT INTO ranked_path (query_id, model_id, ranker, rank, in_sample, length_m, travel_time_s,
                                     fuel_ml, start_fraction, end_fraction, edge_ids, geom)
            SELECT route_query.id, model.id, '', 1, false, 1, 1, 1, 0, 1, '{{1}}', {LINE}
            FROM route_query, model WHERE is_active"""
    )
    return town


def tables_that_mention(conn, text):
    tables = column(conn, "SELECT tablename FROM pg_tables WHERE schemaname = 'pathrank'")
    search = sql.SQL("SELECT count(*) FROM {} AS row WHERE strpos(row::text, %s) > 0")
    return {table for table in tables if scalar(conn, search.format(sql.Identifier(table)), [text])}


def test_no_table_keeps_anything_of_a_forgotten_driver(fleet):
    fleet.execute(
        f"INSERT INTO route_query (driver_id, origin, destination) VALUES ('ann-4711', {POINT}, {POINT})"
    )
    assert tables_that_mention(fleet, "ann-4711") == {"trip", "trip_source", "route_query"}
    report = forget(fleet, driver="ann-4711")
    assert (report.trips, report.queries, report.stale_models) == (2, 1, [])
    assert tables_that_mention(fleet, "ann-4711") == set()
    assert stored(fleet) == fixes_of(*BOB)
    assert [scalar(fleet, f"SELECT count(*) FROM {table}") for table in DERIVED] == [2] * len(DERIVED)


@pytest.mark.parametrize("content", ["as before", "longer", "broken"])
def test_the_next_load_stores_no_forgotten_name(fleet, tmp_path, content):
    forget(fleet, driver="ann-4711")
    if content != "as before":
        write_csv(tmp_path / "ann-4711.csv", ANN[0] + ANN[1] + drive(3 * DAY_S, driver="ann-4711"))
    if content == "broken":
        (tmp_path / "ann-4711.csv").write_text("")
    ingest_trips(fleet, tmp_path)
    assert tables_that_mention(fleet, "ann-4711") == set()


def test_a_forgotten_drivers_trips_from_the_future_stay_out(town, tmp_path):
    soon = [row | {"time": row["time"] - START + int(time.time()) + 600} for row in ANN[0]]
    ingest_trips(town, write_csv(tmp_path / "log.csv", soon))
    forget(town, driver="ann-4711")
    report = ingest_trips(town, write_csv(tmp_path / "log.csv", soon + drive(10**9, driver="ann-4711")))
    assert report.rows == {"forgotten": 6, "future time": 6}


def test_every_reference_to_a_trip_or_query_is_deleted_with_it(town):
    unguarded = """
        SELECT relname FROM pg_attribute JOIN pg_class ON pg_class.oid = attrelid
        WHERE relnamespace = 'pathrank'::regnamespace AND relkind = 'r' AND attname IN ('trip_id', 'query_id')
          AND NOT EXISTS (SELECT FROM pg_constraint
                          WHERE conrelid = attrelid AND attnum = ANY (conkey) AND confdeltype = 'c')"""
    assert column(town, unguarded) == []


@pytest.mark.parametrize(
    ("choice", "kept"),
    [
        ({"before": at(DAY_S)}, [ANN[1], BOB[1]]),
        ({"since": at(DAY_S + 50)}, [ANN[0], BOB[0]]),  # a trip under way counts
        ({"since": at(1000), "before": at(2 * DAY_S)}, [ANN[0], *BOB]),
        ({"driver": "bob", "before": at(DAY_S)}, [*ANN, BOB[1]]),
        ({"driver": "bob"}, ANN),
    ],
)
def test_what_is_forgotten_is_not_loaded_again(fleet, tmp_path, choice, kept):
    forget(fleet, **choice)
    assert stored(fleet) == fixes_of(*kept)
    export = write_csv(tmp_path / "all.csv", [row for trip in ANN + BOB for row in trip])
    assert ingest_trips(fleet, export).rows == {
        "already loaded": 6 * len(kept),
        "forgotten": 24 - 6 * len(kept),
    }
    ingest_trips(fleet, export, include_forgotten=True)
    assert stored(fleet) == fixes_of(*ANN, *BOB)


def test_models_are_named_and_deleted_once_retrained(fleet):
    everyone, bob = (
        column(fleet, f"SELECT id FROM trip WHERE {where}") for where in ("true", "driver_id = 'bob'")
    )
    for name, trip_ids in {"unused costs": everyone, "bob only": bob, "default": everyone}.items():
        add_model(fleet, name, trip_ids)
    fleet.execute("DELETE FROM model WHERE name = 'unused costs'")
    report = forget(fleet, driver="ann-4711")
    assert (report.stale_models, report.cost_sets) == (["default"], 1)
    assert "learned from forgotten trips: default." in str(report)
    add_model(fleet, "default", bob)
    report = forget(fleet, models=True)
    assert (report.trips, report.deleted_models, report.cost_sets) == (0, ["default"], 1)
    assert column(fleet, "SELECT name FROM model WHERE is_active") == ["default"]
    assert set(
        column(fleet, "SELECT unnest(trip_ids) FROM cost_set UNION SELECT unnest(trip_ids) FROM model")
    ) == set(bob)


def test_the_fastest_route_replaces_a_deleted_active_model(fleet):
    add_model(fleet, "default", column(fleet, "SELECT id FROM trip"))
    assert "fastest route is active" in str(forget(fleet, driver="bob", models=True))
    assert column(fleet, "SELECT name FROM model WHERE is_active") == ["fastest"]


def test_a_load_can_be_undone_and_done_again(fleet, tmp_path):
    overlapping = write_csv(tmp_path / "overlap.csv", BOB[0])
    ingest_trips(fleet, overlapping)
    assert forget(fleet, source=tmp_path / "bob.csv").trips == 2
    ingest_trips(fleet, overlapping)
    assert stored(fleet) == fixes_of(*ANN, BOB[0])
    ingest_trips(fleet, tmp_path / "bob.csv", gap_s=900)
    assert stored(fleet) == fixes_of(*ANN, *BOB)


@pytest.mark.parametrize(
    "choice",
    [
        {},
        {"since": at(5), "before": at(0)},
        {"since": datetime(2024, 1, 1)},
        {"source": "x.csv"},
        {"driver": " "},
    ],
)
def test_an_unclear_request_deletes_nothing(fleet, choice):
    with pytest.raises(PathRankError):
        forget(fleet, **choice)
    assert scalar(fleet, "SELECT count(*) FROM trip") == 4


def test_the_command_reads_dates_on_the_local_clock(conn, tmp_path):
    store_roads(conn, grid(3, 2))
    before_midnight, after_midnight = drive(13 * 3600), drive(15 * 3600)
    ingest_trips(conn, write_csv(tmp_path / "log.csv", before_midnight + after_midnight))
    assert (
        "Would delete 1 trip"
        in CliRunner().invoke(app, ["forget", "--before", "2024-07-16", "--dry-run"]).output
    )
    assert scalar(conn, "SELECT (SELECT count(*) FROM trip) - (SELECT count(*) FROM forgotten)") == 2
    assert "Deleted 1 trip" in CliRunner().invoke(app, ["forget", "--before", "2024-07-16"]).output
    assert stored(conn) == fixes_of(after_midnight)
