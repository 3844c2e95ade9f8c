import json
from datetime import UTC, datetime

import pytest
from psycopg.rows import namedtuple_row

import pathrank
from pathrank.db import scalar
from pathrank.live.tracker import take_positions
from tests.live.driving import EAST, WEST, along_h3, drive, insert, minutes, point, report
from tests.networks import edge_id, lon_lat

CORNER = 1900, 1200
STEPS = [(100, 0), (200, 0), (200, 1200), CORNER]


def remaining(conn, to, at, driver="van"):
    return pathrank.remaining_routes(conn, driver, lon_lat(*to), at, k=1).routes[0]


def status(conn):
    return (
        conn.cursor(row_factory=namedtuple_row)
        .execute("SELECT * FROM journey_status ORDER BY journey_id")
        .fetchone()
    )


def follow(conn, rows, destination, every=4):
    """The status after each few positions, and the events that listeners heard."""
    conn.execute("LISTEN pathrank_journey")
    heard, seen = [], []
    conn.add_notify_handler(lambda notice: heard.append(json.loads(notice.payload)))
    insert(conn, rows[:1])
    conn.execute("INSERT INTO journey VALUES ('van', %s)", [point(destination)])
    for first in range(1, len(rows), every):
        report(conn, rows[first : first + every])
        seen.append(status(conn))
    assert all(notice.keys() == {"journey_id", "event"} for notice in heard)
    return seen, [notice["event"] for notice in heard]


def lately(ago=4):
    return minutes(-ago, datetime.now(UTC))


def test_the_rest_starts_on_the_vehicles_road_in_its_direction(conn):
    rows = drive(conn, "van", [WEST, (900, 600)])
    report(conn, rows + drive(conn, "van", [(900, 600), EAST], minutes(10)))
    asked = "SELECT edge_ids[1], length_m FROM remaining_routes('van', %s, %s, 1)"
    first_edge, length_m = conn.execute(asked, [point((700, 600)), rows[-1][1]]).fetchone()
    assert first_edge == edge_id(conn, (800, 600), (1000, 600))
    assert length_m > 390  # and not the 200 m behind it


def test_it_has_the_columns_of_rank_routes(conn):
    asked = "SELECT DISTINCT pg_get_function_result(unnest('{rank_routes,remaining_routes}'::regproc[]))"
    assert conn.execute(asked).rowcount == 1


def test_a_slow_vehicle_needs_longer_for_the_rest(conn):
    report(
        conn, drive(conn, "van", [WEST, (1100, 600)]) + drive(conn, "slow", [WEST, (1100, 600)], slower=2.5)
    )
    usual_s, slow_s = (remaining(conn, EAST, minutes(6), name).travel_time_s for name in ("van", "slow"))
    assert 1.1 * usual_s < slow_s < 2.5 * usual_s


def test_what_is_missing_is_said(conn):
    rows = drive(conn, "van", [WEST, (900, 600)])
    insert(conn, rows)
    untaken = remaining(conn, (700, 600), rows[-1][1])
    assert "has yet to take in" in untaken.note
    assert untaken.length_m > 390
    take_positions(conn)
    assert remaining(conn, EAST, rows[-1][1]).note is None
    assert "30 min old" in remaining(conn, EAST, minutes(30, rows[-1][1])).note
    assert "500 m" in pathrank.remaining_routes(conn, "van", lon_lat(9000, 0)).reason
    with pytest.raises(pathrank.PathRankError, match="No position of 'van'"):
        remaining(conn, EAST, minutes(-1))
    assert scalar(conn, "SELECT count(*) FROM remaining_routes('nobody', %s)", [point(EAST)]) == 0


def test_an_ordinary_journey_is_on_time_until_it_arrives(conn):
    rows = drive(conn, "van", [WEST, EAST], lately())
    seen, events = follow(conn, rows, EAST)
    assert [one.status for one in seen] == ["under way"] * (len(seen) - 1) + ["arrived"]
    assert [one.length_m for one in seen] == sorted((one.length_m for one in seen), reverse=True)
    assert max(abs(one.delay_s) for one in seen) < 15
    assert abs(seen[-1].arrive_at - rows[-1][1]).total_seconds() <= 10
    assert events == ["arrived"]


def test_a_slow_journey_becomes_late_once(conn):
    seen, events = follow(conn, drive(conn, "van", [WEST, EAST], lately(20), slower=2.5), EAST, every=8)
    assert events == ["late", "arrived"]
    assert seen[-1].is_late
    assert seen[-1].delay_s > 150


@pytest.mark.parametrize("way", [STEPS, [(100, 0), (1800, 0), (1800, 1200), CORNER]])
def test_another_good_route_is_not_off_route(conn, way):
    seen, _ = follow(conn, drive(conn, "van", way), CORNER)
    assert not any(one.is_off_route for one in seen)


def test_a_detour_is_flagged_before_it_ends(conn):
    way = [WEST, (400, 600), (400, 1200), (1600, 1200), (1600, 600), EAST]
    seen, events = follow(conn, drive(conn, "van", way), EAST)
    assert events.count("off_route") == 1
    assert seen[len(seen) // 2].is_off_route
    assert seen[-1].excess == pytest.approx(0.55, abs=0.12)


def test_late_positions_from_before_a_journey_are_no_detour(conn):
    rows = drive(conn, "van", [WEST, (1500, 600)])
    follow(conn, rows[:10], EAST)
    report(conn, drive(conn, "van", [(1900, 0), (0, 0), (0, 600), WEST], minutes(-5)) + rows)
    assert status(conn).excess == pytest.approx(0, abs=0.05)


def test_a_vehicle_that_passes_between_two_fixes_has_arrived(conn):
    seen, _ = follow(conn, drive(conn, "van", [WEST, EAST], every_s=60), (1100, 600), every=1)
    assert not seen[0].has_arrived
    assert seen[-1].has_arrived


def test_a_journey_goes_round_a_new_closure_and_a_jam(conn):
    start = lately(12)
    rows = drive(conn, "van", [WEST, (350, 600)], minutes(10, start))
    streets = "SELECT _road_ids(edge_ids) FROM journey_status"
    follow(conn, rows[:-2], EAST)
    assert scalar(conn, streets) == ["h3"]
    report(conn, along_h3(conn, 4, 5, start) + rows[:-1])
    way_round = scalar(conn, streets)
    assert way_round != ["h3"]
    conn.execute("INSERT INTO closure (road_id) VALUES (%s)", [way_round[2]])
    report(conn, rows)
    assert way_round[2] not in scalar(conn, streets)


def test_a_journey_says_that_it_waits_is_silent_or_has_no_route(conn):
    conn.execute("INSERT INTO journey VALUES ('van', %s), ('far', %s)", [point(EAST), point((9000, 0))])
    assert status(conn).status == "waiting"
    report(
        conn,
        drive(conn, "van", [WEST, (500, 600)], lately(10))
        + drive(conn, "far", [WEST, (500, 600)], lately(1)),
    )
    rows = conn.execute(
        "SELECT status, note, arrive_at IS NULL FROM journey_status ORDER BY journey_id"
    ).fetchall()
    assert rows == [
        ("silent", None, False),
        ("no route", "the destination is over 500 m from any road", True),
    ]


def test_yesterdays_position_starts_no_journey_late(conn):
    report(conn, drive(conn, "van", [(0, 600), WEST], lately(24 * 60)))
    conn.execute("INSERT INTO journey VALUES ('van', %s)", [point(EAST)])
    take_positions(conn)
    report(conn, drive(conn, "van", [WEST, (900, 600)], lately(2)))
    assert abs(status(conn).delay_s) < 15


def test_a_new_destination_starts_the_journey_anew(conn):
    follow(conn, drive(conn, "van", [WEST, EAST], lately()), EAST, every=100)
    conn.execute("UPDATE journey SET destination = %s", [point(CORNER)])
    take_positions(conn)
    assert (status(conn).status, status(conn).delay_s) == ("under way", 0)
