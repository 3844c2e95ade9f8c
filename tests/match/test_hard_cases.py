"""Trips that trouble map matchers."""

import numpy as np
import pytest

from tests.match.drives import Outcome, drive, roads_of, rows
from tests.networks import grid, lon_lat, restriction, road, store_osm, store_roads

CORNER = [(50, 0), (1000, 0), (1000, 750)]
NULL_ISLAND_M = -1_355_358, -5_863_929


@pytest.mark.parametrize("every_s", [1, 5, 15, 30])
def test_the_defaults_suit_each_rate_of_fixes(town, every_s):
    stairs = [(100, 0), (800, 0), (800, 600), (1600, 600), (1600, 900)]
    trip = Outcome(town, drive(stairs, every_s=every_s, noise_m=8))
    assert trip.roads == [trip.taught] == ["h0 v4 h3 v8"]
    assert trip.pieces[0].confidence > 0.9
    assert trip.pieces[0].length_m == pytest.approx(2400, abs=40)


def test_a_fix_every_two_minutes_is_enough(town):
    trip = Outcome(town, drive([(100, 0), (2000, 0), (2000, 950)], every_s=120, speed_m_s=9, noise_m=8))
    assert trip.taught == "h0 v10"


def test_a_trip_that_leaves_the_map_teaches_its_longest_piece(town):
    trip = Outcome(town, drive([(50, 0), (1400, 0), (1400, -600), (1800, -600), (1800, 350)]))
    assert [piece.break_reason for piece in trip.pieces] == ["off the map", None]
    assert trip.roads == ["h0", "v9"]
    assert trip.taught == "h0"
    assert trip.report.fixes_left_out > 20


@pytest.mark.parametrize("direction", [1, -1])
def test_a_scrap_of_a_trip_on_the_map_teaches_nothing(town, direction):
    trip = Outcome(town, drive([(400, 500), (400, -3000)][::direction]))
    assert (trip.roads, trip.reason) == (["v2"], "off the map")


def test_a_trip_elsewhere_is_off_the_map(town):
    trip = Outcome(town, drive([(0, -5000), (2000, -5000)]))
    assert (trip.pieces, trip.reason) == ([], "off the map")


def test_a_missing_bridge_is_not_replaced_by_a_distant_one(conn):
    west = road("west", [(-3000, 0), (-1500, 0), (0, 0), (0, 2000)])
    store_roads(conn, [west, road("east", [(0, 2000), (100, 2000), (100, 0), (900, 0)])])
    trip = Outcome(conn, drive([(-1400, 0), (800, 0)], every_s=15))
    assert trip.roads == ["west", "east"]
    assert trip.pieces[0].break_reason == "no route"
    assert sum(piece.length_m for piece in trip.pieces) < 2200


def test_no_route_is_guessed_across_a_long_silence(town):
    fixes = np.vstack([drive([(50, 0), (1250, 0)]), drive([(2000, 500), (2000, 950)], start_s=900)])
    trip = Outcome(town, fixes)
    assert [piece.break_reason for piece in trip.pieces] == ["gap in the fixes", None]
    assert len(Outcome(town, fixes, max_gap_s=1000).pieces) == 1
    assert Outcome(town, drive(CORNER, every_s=600, speed_m_s=1)[:3]).reason == "gap in the fixes"


@pytest.mark.parametrize("every_s", [1, 15])
@pytest.mark.parametrize("seed", range(3))
def test_a_standing_vehicle_makes_no_loops_or_spurs(town, every_s, seed):
    times_s = np.arange(56, 236, every_s)
    wandering = np.column_stack(
        [np.random.default_rng(seed).normal((600, 0), 20, (len(times_s), 2)), times_s]
    )
    there, onward = drive([(50, 0), (600, 0)]), drive([(600, 0), (1350, 0)], start_s=236)
    trip = Outcome(town, np.vstack([there, wandering, onward]))
    assert trip.roads == ["h0"]
    assert len(trip.pieces[0].edge_ids) == 7
    assert trip.pieces[0].length_m == pytest.approx(1300, abs=1)


@pytest.mark.parametrize("place_m", [(1800, 1000), (40_000, 0), None])
@pytest.mark.parametrize("every_s", [1, 30])
def test_a_fix_that_jumps_is_left_out_and_counted(town, place_m, every_s):
    fixes = drive(CORNER, every_s=every_s)
    middle = len(fixes) // 3
    fixes[middle, :2] = place_m or NULL_ISLAND_M
    assert place_m or lon_lat(*fixes[middle, :2]) == pytest.approx((0, 0), abs=1e-4)
    trip = Outcome(town, fixes)
    assert trip.roads == [trip.taught] == ["h0 v5"]
    assert trip.pieces[0].stray_fix_count == trip.report.fixes_left_out == 1
    assert trip.pieces[0].fix_count == len(fixes) - 1


@pytest.mark.parametrize("speed_m_s", [45, 150])
def test_an_impossible_speed_lowers_confidence_and_teaches_nothing(town, speed_m_s):
    trip = Outcome(town, drive(CORNER, every_s=2, speed_m_s=speed_m_s))
    assert trip.roads == ["h0 v5"]
    assert trip.pieces[0].confidence < 0.1
    assert trip.reason == "impossible speed"


def test_what_is_impossible_in_a_street_is_possible_on_a_motorway(conn):
    store_roads(conn, [road("m", [(0, 0), (5000, 0)], highway="motorway", oneway=False)])
    assert Outcome(conn, drive([(100, 0), (4900, 0)], speed_m_s=45)).taught == "m"
    assert (
        Outcome(conn, drive([(100, 0), (4900, 0)], speed_m_s=45), max_speed_m_s=30).reason
        == "impossible speed"
    )


def test_a_clock_that_loses_a_few_seconds_is_forgiven(town):
    fixes = drive(CORNER, every_s=15, speed_m_s=8)
    fixes = np.delete(fixes, [3, 4, 5], axis=0)
    fixes[3:, 2] -= 45
    assert Outcome(town, fixes).taught == "h0 v5"


def test_a_vehicle_that_reappears_far_away_breaks_the_trip(town):
    trip = Outcome(
        town, np.vstack([drive([(0, 900), (0, 50)]), drive([(2000, 1000), (900, 1000)], start_s=86)])
    )
    assert [piece.break_reason for piece in trip.pieces] == ["impossible speed", None]


def test_fixes_far_from_every_road_teach_nothing(town):
    trip = Outcome(town, drive([(100, -55), (1900, -55)], every_s=20))
    assert trip.reason == "far from the roads"
    assert trip.pieces[0].confidence < 0.3


@pytest.mark.parametrize(
    ("corners_m", "roads", "legs"),
    [
        (
            [(100, 0), (800, 0), (800, 600), (0, 600), (0, 0), (90, 0)],
            "h0 v4 h3 v0 h0",
            ["h0 v4", "h3 v0 h0"],
        ),
        ([(100, 0), (1000, 0), (1000, 700), (1000, 0), (1900, 0)], "h0 v5 h0", ["h0 v5", "v5 h0"]),
        (
            [(100, 0), (400, 0), (400, 1000), (1200, 1000), (1200, 0), (1500, 0)],
            "h0 v2 h5 v6 h0",
            ["h0 v2", "h5 v6 h0"],
        ),
    ],
)
def test_round_trips_and_errands_are_matched_whole_and_teach_their_legs(town, corners_m, roads, legs):
    trip = Outcome(town, drive(corners_m, noise_m=3))
    assert (trip.roads, trip.route) == ([roads], None)
    assert [roads_of(town, leg.edge_ids) for leg in trip.legs] == legs
    assert (trip.report.rounds, trip.report.legs) == (1, 2)


def test_a_round_is_cut_at_a_stop_but_not_at_a_red_light(town):
    for wait_s, roads in (60, ["h0 v8", "h3 v0 h0"]), (300, ["h0", "h0 v8", "h3 v0 h0"]):
        there = drive([(100, 0), (700, 0)])
        standing = [(700, 0, 60 + waited_s) for waited_s in range(10, wait_s, 10)]
        back = drive([(700, 0), (1600, 0), (1600, 600), (0, 600), (0, 0), (90, 0)], start_s=60 + wait_s)
        legs = Outcome(town, np.vstack([there, standing, back])).legs
        assert [roads_of(town, leg.edge_ids) for leg in legs] == roads
        assert legs[-1].start_s == pytest.approx(210 + wait_s, abs=10)


def test_a_round_with_no_leg_worth_the_name_stays_unused(town):
    trip = Outcome(town, drive([(100, 0), (400, 0), (400, 200), (0, 200), (0, 0), (90, 0)]), min_length_m=900)
    assert trip.reason == "round trip"


def test_a_detour_that_the_roads_force_is_a_route(conn):
    store_roads(conn, [road("bridge", [(0, 0), (0, 2000), (400, 2000), (400, 0)])])
    assert Outcome(conn, drive([(0, 50), (0, 2000), (400, 2000), (400, 50)])).taught == "bridge"


def test_a_short_spur_is_matched_and_then_erased(town):
    trip = Outcome(town, drive([(100, 0), (1000, 0), (1000, 170), (1000, 0), (1900, 0)], every_s=2))
    assert (trip.roads, trip.taught) == (["h0 v5 h0"], "h0")


def test_a_short_spur_into_a_long_road_is_no_errand(conn):
    store_roads(conn, [road("main", [(0, 0), (900, 0), (1800, 0)]), road("lane", [(900, 0), (900, 2000)])])
    trip = Outcome(conn, drive([(100, 0), (900, 0), (900, 250), (900, 0), (1700, 0)]))
    assert (trip.roads, trip.taught) == (["main lane main"], "main")


def test_turning_back_at_either_end_is_erased(town):
    trip = Outcome(town, drive([(300, 0), (50, 0), (1350, 0), (1100, 0)], every_s=2))
    assert trip.pieces[0].length_m > 1700
    assert len(trip.route.edge_ids) == 5
    assert (trip.route.start_fraction, trip.route.end_fraction) == pytest.approx((0.5, 0.5), abs=0.01)


def test_the_ends_lie_on_the_carriageway_that_was_driven(conn):
    east = road("east", [(0, 0), (700, 0), (1400, 0)], oneway=True)
    west = road("west", [(1400, 20), (700, 20), (0, 20)], oneway=True)
    store_roads(conn, [east, west, *(road(f"link{x}", [(x, 0), (x, 20)]) for x in (0, 700, 1400))])
    fixes = drive([(60, 0), (1340, 0)], every_s=15)
    fixes[[0, -1], 1] = 22
    assert Outcome(conn, fixes).roads == ["east"]


def test_a_banned_turn_is_not_guessed_and_the_loop_that_it_forces_is_kept(conn):
    roads = [road(1, [(-900, 0), (0, 0)]), road(2, [(0, 0), (0, 900)])]
    roads += [road(3, [(0, 0), (100, 0), (100, -100)]), road(4, [(100, -100), (0, -100), (0, 0)])]
    store_osm(conn, roads, restrictions=[restriction("no_left_turn", 1, (0, 0), 2)])
    fixes = [(-800, 0, 0), (-300, 0, 60), (0, 200, 160), (0, 700, 220)]
    assert Outcome(conn, fixes).taught == "1 3 4 2"


def test_a_route_ends_where_queries_can_reach(conn):
    store_roads(conn, [*grid(6, 2, spacing_m=200), road("exit", [(1000, 0), (2000, 0)], oneway=True)])
    trip = Outcome(conn, drive([(100, 0), (1900, 0)]))
    assert (trip.roads, trip.taught, trip.route.end_fraction) == (["h0 exit"], "h0", 1)
    (end,) = rows(conn, "SELECT ST_X(destination) AS lon, ST_Y(destination) AS lat FROM driven_route")
    assert end == pytest.approx(lon_lat(1000, 0), abs=1e-7)
    assert Outcome(conn, drive([(1100, 0), (1900, 0)])).reason == "on unconnected roads"


@pytest.mark.parametrize(
    ("fixes", "reason"),
    [
        ([], "no fixes"),
        ([(100, 0, 0)], "too few fixes"),
        ([(100, 0, 0), (900, 0, 90)], "too few fixes"),
        ([(100, 0, 0), (100, 0, 30), (100, 0, 60)], "too short"),
        (drive([(100, 0), (250, 0)]), "too short"),
    ],
)
def test_a_trip_with_too_little_to_go_by_is_counted_with_its_reason(town, fixes, reason):
    trip = Outcome(town, fixes)
    assert (trip.reason, trip.report.unused) == (reason, {reason: 1})
