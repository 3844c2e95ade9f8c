"""A table that grows, as Traccar's does, in a database of its own with no PostGIS."""

import uuid

import psycopg
import pytest
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.db import database_url, scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.trips import ingest_trips
from pathrank.upkeep.forget import forget
from pathrank.upkeep.roads import ingest_roads
from tests.networks import grid, store_roads
from tests.trip_files import drive, fixes_of, iso, stored
from tests.upkeep.test_forget import tables_that_mention

TABLE = "table:public.tc_positions"
COLUMNS = "id serial, deviceid text, servertime date, fixtime timestamp, valid bool, latitude numeric, longitude text"
DAYS = [drive(86_400 * day) for day in range(3)]


def insert(conn, rows, table="tc_positions", valid=True):
    conn.cursor().executemany(
        f"INSERT INTO {table} VALUES (DEFAULT, %s, now(), %s, %s, %s, %s)",
        [
            (row["driver_id"], row.get("written") or iso(row["time"]), valid, row["lat"], row["lon"])
            for row in rows
        ],
    )


@pytest.fixture
def url(new_database):
    return database_url(new_database("template0")).replace("pathrank@", "pathrank:s3cret@")


@pytest.fixture
def tracker(url):
    with psycopg.connect(url, autocommit=True) as conn:
        conn.execute(f"CREATE TABLE tc_positions ({COLUMNS}, PRIMARY KEY (id))")
        insert(conn, DAYS[0])
        yield conn


@pytest.fixture
def load(conn, url, tracker):
    """After a first load with the time zone, loads with no options."""
    store_roads(conn, grid(11, 3, 200))
    result = CliRunner().invoke(app, ["ingest", "trips", TABLE, "--from-database", url, "--time-zone", "UTC"])
    assert "Added 1 trip" in result.output, result.exception
    return lambda table=TABLE: ingest_trips(conn, table, from_database=url)


def test_only_new_rows_are_read_with_the_same_options_and_no_password_is_kept(conn, tracker, load):
    insert(tracker, DAYS[1])
    report = load()
    assert (report.rows, "with --time-zone=UTC" in str(report)) == ({"stored": 6}, True)
    assert (load().rows, load().load_id) == ({}, None)
    assert stored(conn) == fixes_of(*DAYS[:2])
    assert not tables_that_mention(conn, "s3cret")


def test_a_role_that_may_only_select_reads_only_new_rows(conn, url, tracker, load):
    role = f"reader_{uuid.uuid4().hex}"
    tracker.execute(f"CREATE ROLE {role}; GRANT SELECT ON tc_positions TO {role}")
    insert(tracker, DAYS[1])
    assert ingest_trips(conn, TABLE, from_database=f"{url}&options=-crole%3D{role}").rows == {"stored": 6}


def test_no_late_row_is_missed(conn, url, tracker, load):
    with psycopg.connect(url) as slow:
        insert(slow, DAYS[1])  # these get the lower ids, and commit last
        insert(tracker, DAYS[2])
        insert(tracker, drive(5000), valid=False)
        load()
    insert(tracker, drive(-86_400))
    tracker.execute("UPDATE tc_positions SET valid = true WHERE NOT valid")
    load()
    assert stored(conn) == fixes_of(drive(-86_400), drive(5000), *DAYS)


def test_an_old_partition_that_is_attached_later_is_read(conn, tracker, load):
    tracker.execute(
        f"CREATE TABLE parts ({COLUMNS}) PARTITION BY RANGE (fixtime); CREATE TABLE old ({COLUMNS})"
    )
    tracker.execute("CREATE TABLE new PARTITION OF parts FOR VALUES FROM ('2024-07-17') TO (MAXVALUE)")
    insert(tracker, DAYS[1], "old")
    insert(tracker, DAYS[2], "parts")
    load("table:parts")
    tracker.execute("ALTER TABLE parts ATTACH PARTITION old FOR VALUES FROM (MINVALUE) TO ('2024-07-17')")
    assert load("table:parts").rows == {"stored": 6}


@pytest.mark.parametrize(
    ("fault", "outcome"),
    [
        ({"written": "2106-02-07"}, "impossible time"),
        ({"written": "4714-11-24 BC"}, "impossible time"),
        ({"written": "infinity"}, "impossible time"),
        ({"written": "2099-01-01"}, "future time"),
        ({"lon": "east"}, "unreadable"),
    ],
)
def test_one_bad_row_stops_no_night(conn, tracker, load, fault, outcome):
    insert(tracker, [DAYS[1][0] | fault])
    assert load().rows == {outcome: 1}
    insert(tracker, [DAYS[1][0] | fault, *DAYS[2]])
    assert load().rows == {outcome: 1, "stored": 6}


def test_an_undo_takes_one_night_and_its_rows_can_be_read_again(conn, tracker, load):
    for rows in DAYS[1:]:
        insert(tracker, rows)
        load()
    forget(conn, source=TABLE)
    assert stored(conn) == fixes_of(*DAYS[:2])
    forget(conn, load=1)
    load()
    assert stored(conn) == fixes_of(*DAYS)


def test_a_view_is_read_whole_and_can_write_nothing(conn, tracker, load):
    tracker.execute(
        """CREATE SEQUENCE reads; CREATE VIEW plain AS SELECT * FROM tc_positions;
           CREATE VIEW counting AS SELECT * FROM tc_positions WHERE nextval('reads') > 0"""
    )
    assert "read whole" in str(load("table:plain"))
    with pytest.raises(InputError, match="read-only"):
        load("table:counting")


@pytest.mark.parametrize(
    ("source", "address", "message"),
    [
        (TABLE, "mysql://me:s3cret@db/traccar", "takes a URL"),
        (TABLE, "postgresql://me:s3cret%@/a", "takes a URL"),
        (__file__, None, "none is given"),
    ],
)
def test_an_unusable_address_is_refused_without_its_password(conn, url, source, address, message):
    with pytest.raises(PathRankError, match=message) as refusal:
        ingest_trips(conn, source, from_database=address or url)
    assert "s3cret" not in str(refusal.value)


def test_roads_from_another_database(conn, url, tracker):
    tracker.execute(
        """CREATE EXTENSION postgis;
           CREATE TABLE streets AS SELECT 'SRID=4326;LINESTRING(10 50, 10.02 50)'::geometry AS geom"""
    )
    ingest_roads(conn, "table:streets", from_database=url)
    assert scalar(conn, "SELECT count(*) FROM edge") == 2
    result = CliRunner().invoke(app, ["run", "table:streets", TABLE, "--from-database", url])
    assert "Trips: 1 of 1 are usable" in result.output, result.exception
