"""The stage as users meet it: its tables, its view and its command."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from typer.testing import CliRunner

from pathrank.cli import app
from pathrank.errors import PathRankError
from pathrank.ingest.trips import ingest_trips
from pathrank.match import MatchSettings, match_trips, stage
from pathrank.upkeep.roads import ingest_roads
from tests.match.drives import Outcome, add_trip, drive, rows
from tests.networks import grid, store_roads

EVERYTHING = """
    SELECT name, status, reason, path.edge_ids AS matched, times_s, confidence, route.edge_ids AS taught
    FROM trip LEFT JOIN matched_path AS path ON path.trip_id = trip.id
    LEFT JOIN driven_route AS route ON route.trip_id = trip.id ORDER BY name, piece
"""


def add_trips(conn):
    for row in range(6):
        add_trip(conn, drive([(50, 200 * row), (300 * row + 150, 200 * row)], noise_m=5), name=f"trip {row}")


def test_times_on_each_edge_are_found_by_the_users_ids(town):
    Outcome(
        town, np.vstack([drive([(100, 0), (300, 0)]), drive([(300, 0), (400, 0), (400, 150)], start_s=80)])
    )
    edges = rows(town, "SELECT * FROM matched_edge WHERE trip_name = 'trip' ORDER BY position")
    assert [edge.road_id for edge in edges] == ["h0", "h0", "v2"]
    assert [edge.length_m for edge in edges] == pytest.approx([100, 200, 150], abs=0.1)
    assert [edge.duration_s for edge in edges] == pytest.approx([10, 80, 15], abs=0.1)
    assert edges[0].entered_at == datetime(2024, 5, 6, 8, tzinfo=UTC)
    assert edges[0].left_at == edges[1].entered_at
    assert abs(edges[2].left_at - edges[0].entered_at - timedelta(seconds=105)) < timedelta(seconds=0.1)


def test_the_line_is_as_long_as_the_piece(town):
    Outcome(town, drive([(130, 0), (400, 0), (400, 130), (400, 0), (870, 0)], every_s=1))
    (piece,) = rows(town, "SELECT length_m, ST_Length(geom::geography) AS line_m FROM matched_path")
    assert piece.line_m == pytest.approx(piece.length_m, abs=0.1)
    assert piece.length_m == pytest.approx(1000, abs=40)


def test_only_a_u_turn_in_mid_road_needs_a_stored_line(town):
    add_trip(town, drive([(130, 0), (400, 0), (400, 330)], every_s=1), name="a")
    add_trip(town, drive([(130, 0), (400, 0), (400, 130), (400, 0), (870, 0)], every_s=1), name="b")
    add_trip(town, drive([(10, 200), (190, 200)], every_s=1), name="c")
    match_trips(town, workers=1)
    pieces = rows(
        town,
        """SELECT own_line IS NOT NULL AS is_stored, ST_Length(geom::geography) AS line_m, ST_NPoints(geom) AS points
           FROM matched_piece JOIN matched_path USING (id, trip_id) ORDER BY trip_id""",
    )
    assert [piece.is_stored for piece in pieces] == [False, True, False]
    assert [pieces[0].line_m, pieces[2].line_m] == pytest.approx([600, 180], abs=2)
    assert [pieces[0].points, pieces[2].points] == [5, 2]


def test_only_new_trips_are_matched(town):
    add_trips(town)
    report = match_trips(town, workers=1)
    assert (report.usable, report.unused) == (5, {"too short": 1})
    before = rows(town, EVERYTHING)
    assert str(match_trips(town, workers=1)) == "No new trips to match."
    add_trip(town, drive([(50, 0), (900, 0)]), name="z")
    assert match_trips(town, workers=1).usable == 1
    assert rows(town, EVERYTHING)[:-1] == before


def test_a_failed_run_keeps_its_finished_batches_and_workers_finish_the_rest(town, monkeypatch):
    add_trips(town)
    match_trips(town, workers=1)
    expected = rows(town, EVERYTHING)
    town.execute("DELETE FROM trip")
    add_trips(town)

    monkeypatch.setattr(stage, "BATCH_BYTES", 1000)
    town.execute("ALTER TABLE matched_piece ADD CONSTRAINT fault CHECK (length_m < 900)")
    with pytest.raises(Exception, match="fault"):
        match_trips(town, workers=1)
    town.execute("ALTER TABLE matched_piece DROP CONSTRAINT fault")
    assert {trip.status for trip in rows(town, EVERYTHING)} == {"new", "usable", "unused"}
    match_trips(town, workers=2)
    assert rows(town, EVERYTHING) == expected


def test_the_command_takes_settings_and_says_what_became_of_the_trips(conn):
    store_roads(conn, grid(11, 6, spacing_m=200))
    add_trips(conn)
    result = CliRunner().invoke(app, ["match", "--min-length-m", "500", "--workers", "1"])
    assert result.stdout == "Matched 6 trips: 4 usable, 2 unused.\n  2 too short\n"
    result = CliRunner().invoke(app, ["match", "--retry-unused", "--workers", "1"])
    assert result.stdout == "Matched 2 trips: 1 usable, 1 unused.\n  1 too short\n"
    assert len(rows(conn, EVERYTHING)) == 6


@pytest.mark.parametrize(
    "bad", [{"gps_error_m": 0}, {"radius_m": 5}, {"max_gap_s": float("nan")}, {"min_confidence": 2}]
)
def test_a_senseless_setting_is_named(bad):
    with pytest.raises(PathRankError, match=next(iter(bad))):
        MatchSettings(**bad)


def test_matching_needs_roads(conn):
    with pytest.raises(PathRankError, match="No roads"):
        match_trips(conn)


def test_most_of_portos_trips_are_usable_and_legal(conn, real_data):
    ingest_roads(conn, real_data / "porto" / "roads.osm.pbf")
    ingest_trips(conn, real_data / "porto" / "trips.csv")
    assert match_trips(conn, workers=1).usable >= 1200
    assert not rows(
        conn,
        """SELECT edge_ids[step] AS left_edge, edge_ids[step + 1] AS entered_edge
           FROM driven_route, generate_series(1, cardinality(edge_ids) - 1) AS step
           EXCEPT SELECT from_edge, to_edge FROM turn""",
    )
