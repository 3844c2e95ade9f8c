from datetime import UTC, datetime

import numpy as np
import pytest
from scipy.sparse import csr_array

import pathrank
from pathrank.db import query, scalar
from pathrank.ingest.formats.times import parse_time
from pathrank.live.choosing import choose_settings, fade
from pathrank.live.sections import Layout, Sections
from pathrank.live.traffic import TrafficSettings
from tests.live.driving import (
    EAST,
    WEST,
    along_h3,
    drive,
    first_route,
    minutes,
    point,
    report,
    time_s,
    whole_town,
)
from tests.networks import lon_lat

FAR_STREET = (0, 100), (0, 1100)


def test_a_slow_town_slows_every_road_and_fades(conn):
    usual = time_s(conn, minutes(8), FAR_STREET)
    report(conn, whole_town(conn, 2))
    factors = [time_s(conn, minutes(later), FAR_STREET) / usual for later in (8, 40, 90, 130)]
    assert 1.55 < factors[0] < 2
    assert factors[0] > factors[1] > factors[2] > factors[3] == 1


def test_no_later_position_counts_and_no_departure_gets_no_traffic(conn):
    rows, usual = whole_town(conn, 1.5) + along_h3(conn, 4, 5), time_s(conn, None)
    report(conn, [row for row in rows if row[1] <= minutes(3)])
    known_then = time_s(conn, minutes(3))
    report(conn, rows)
    assert time_s(conn, minutes(3)) == known_then > usual
    assert time_s(conn, None) == time_s(conn, minutes(0)) == usual


def test_a_tour_knows_only_what_was_recorded_before_it_began(conn):
    legs = (
        "SELECT array_agg(travel_time_s ORDER BY leg) FROM tour_legs(%s::text[]::geometry[], %s, '{0,600,0}')"
    )
    stops = [point(WEST), point(EAST), point(WEST)]
    usual = scalar(conn, legs, [stops, minutes(-1)])
    report(conn, whole_town(conn, 2))
    assert scalar(conn, legs, [stops, minutes(-1)]) == usual
    assert (np.array(scalar(conn, legs, [stops, minutes(8)])) > 1.4 * np.array(usual)).all()


def test_every_interface_has_the_same_traffic(conn):
    at, ends = minutes(8), [lon_lat(*WEST), lon_lat(*EAST)]
    exported = "SELECT sum(time_s) FROM ({}) AS edge (id, cost, time_s)".format(query("osrm.edges"))
    usual_area, usual_export = (
        pathrank.reachable_area(conn, ends[0], 100, depart_at=at),
        scalar(conn, exported, {"depart_at": at}),
    )
    report(conn, whole_town(conn, 2))
    route_s = time_s(conn, at)
    (answer,) = pathrank.rank_queries(conn, [pathrank.Query("a", *ends[0], *ends[1], at)])
    assert answer.routes[0].travel_time_s == pytest.approx(route_s)
    assert pathrank.travel_time_matrix(conn, ends, depart_at=at).travel_time_s[0, 1] == pytest.approx(
        route_s, rel=0.01
    )
    assert pathrank.reachable_area(conn, ends[0], 100, depart_at=at).area < 0.6 * usual_area.area
    assert scalar(conn, exported, {"depart_at": at}) > 1.5 * usual_export


@pytest.mark.parametrize("count", [1, 2])
def test_a_slow_vehicle_or_two_make_no_jam(conn, count):
    usual = first_route(conn, minutes(10))
    report(conn, along_h3(conn, count, 6))
    assert first_route(conn, minutes(10)) == usual


def test_one_slow_vehicle_among_others_changes_little(conn):
    usual_s, streets = first_route(conn, minutes(10))
    report(
        conn,
        whole_town(conn, 1)
        + along_h3(conn, 3, 1)
        + drive(conn, "tractor", [WEST, EAST], minutes(-6), slower=6),
    )
    assert first_route(conn, minutes(10)) == (pytest.approx(usual_s, rel=0.2), streets)


def test_vehicles_that_park_or_deliver_make_no_jam(conn):
    usual = first_route(conn, minutes(12))
    rng, rows = np.random.default_rng(0), []
    for name in "abcde":
        rows += drive(conn, name, [(700, 600), (1000, 600)])
        rows += [(name, minutes(1 + n / 12), point(rng.normal((1000, 600), 8))) for n in range(96)]
        rows += drive(conn, name, [(1000, 600), (1500, 600)], minutes(9))
    report(conn, rows)
    assert first_route(conn, minutes(12)) == (pytest.approx(usual[0], rel=0.05), usual[1])


def test_routes_avoid_a_jam_in_its_direction_until_it_clears(conn):
    at, usual_s = minutes(10), time_s(conn, None)
    asked = pathrank.Query("a", *lon_lat(*WEST), *lon_lat(*EAST), at)
    assert pathrank.rank_queries(conn, [asked])[0].routes[0].road_ids == ["h3"]
    report(conn, along_h3(conn, 4, 5))
    way_round_s, streets = first_route(conn, at)
    assert len(streets) > 1
    assert usual_s < way_round_s < 1.8 * usual_s
    assert len(pathrank.rank_queries(conn, [asked])[0].routes[0].road_ids) > 1
    matrix = pathrank.travel_time_matrix(conn, [lon_lat(*WEST), lon_lat(*EAST)], depart_at=at)
    assert matrix.travel_time_s[0, 1] == pytest.approx(way_round_s, rel=0.05)
    assert first_route(conn, at, (EAST, WEST)) == (pytest.approx(usual_s, rel=0.02), ["h3"])

    report(conn, [row for name in "abcd" for row in drive(conn, name, [WEST, EAST], minutes(10))])
    assert first_route(conn, minutes(14))[1] == ["h3"]


def test_a_route_that_must_pass_a_jam_takes_its_time(conn):
    inside = (820, 600), (980, 600)
    usual_s = time_s(conn, None, inside)
    report(conn, along_h3(conn, 4, 5))
    assert 3.5 * usual_s < time_s(conn, minutes(9), inside) < 5.2 * usual_s


def test_the_view_shows_the_roads_that_are_slow_now(conn):
    report(conn, along_h3(conn, 4, 5, minutes(-10, datetime.now(UTC))))
    rows = conn.execute(
        "SELECT road_id, time_factor, is_jammed, ST_Length(geom::geography) FROM road_traffic"
    ).fetchall()
    assert rows == [("h3", pytest.approx(4.3, abs=0.8), True, pytest.approx(200, abs=1))] * 4


def test_now_is_a_departure_everywhere(conn, tmp_path):
    report(conn, whole_town(conn, 2, minutes(-8, datetime.now(UTC))))
    ends, slow_s = [lon_lat(*WEST), lon_lat(*EAST)], pytest.approx(time_s(conn, "now"), rel=0.02)
    assert time_s(conn, None) != slow_s
    (file := tmp_path / "queries.csv").write_text(
        "from_lon,from_lat,to_lon,to_lat,depart_at\n"
        + "".join("{},{},{},{},{}\n".format(*ends[0], *ends[1], at) for at in ("Now", "2024-03-05 08:00"))
    )
    from_file, other = pathrank.read_queries(file, time_zone="Europe/Berlin")
    assert other.depart_at == datetime(2024, 3, 5, 7, tzinfo=UTC)
    typed = pathrank.Query("typed", *ends[0], *ends[1], parse_time("now", "Europe/Berlin"))
    for answer in pathrank.rank_queries(
        conn, [from_file, typed, pathrank.Query("a", *ends[0], *ends[1], "now")]
    ):
        assert answer.routes[0].travel_time_s == slow_s
    assert pathrank.travel_time_matrix(conn, ends, depart_at="now").travel_time_s[0, 1] == slow_s
    with pytest.raises(pathrank.PathRankError, match="soon"):
        pathrank.Query("a", *ends[0], *ends[1], "soon")


def test_python_and_sql_fade_alike(conn):
    ahead_s = np.array([0.0, 600, 7000, 9000])
    in_sql = scalar(
        conn, "SELECT array_agg(_fade(one, 1800)) FROM unnest(%s::float8[]) AS one", [ahead_s.tolist()]
    )
    assert in_sql == pytest.approx(fade(ahead_s, 1800))


def simulated_sections(lasts_s):
    """Two days on 60 roads, each of whose slowness drifts with this half-life."""
    rng, count, roads = np.random.default_rng(0), 80_000, 60
    kept, drift = 0.5 ** (60 / lasts_s), np.zeros((2880, roads))
    for minute in range(1, len(drift)):
        drift[minute] = kept * drift[minute - 1] + rng.normal(0, 0.25 * np.sqrt(1 - kept**2), roads)
    end_s, road = np.sort(rng.uniform(0, 60 * len(drift), count)), rng.integers(roads, size=count)
    taken_s = 60 * np.exp(drift[(end_s // 60).astype(int), road] + rng.normal(0, 0.2, count))
    edges = csr_array((np.ones(count), road, np.arange(count + 1)))
    layout = Layout(np.full(roads, 500.0), csr_array(np.eye(roads)))
    return Sections(rng.integers(300, size=count), end_s, taken_s, np.full(count, 60.0), edges), layout


def test_half_lives_follow_the_history():
    brief, lasting = (choose_settings(*simulated_sections(lasts_s), level=1) for lasts_s in (400, 20_000))
    assert brief.road_half_life_s < TrafficSettings().road_half_life_s < lasting.road_half_life_s
