"""A route keeps to each kind of timed rule at its hours, and only then."""

import pytest

from pathrank.db import scalar
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.drawn import EAST, MIDDLE, ROUND, WEST, two_roads
from tests.ingest.roads.test_overture import rule, segment, town
from tests.networks import lon_lat, restriction, road, write_geojson, write_osm

START, END = (-400, 0), (1200, 0)
THROUGH_M, AROUND_M = 1600, 2200
DAY, NIGHT = "2024-07-15 12:00", "2024-07-15 23:00"
AT_NIGHT = "@ (22:00-06:00)"
APPROACHES = [road(3, [(-500, 0), WEST]), road(4, [EAST, (1300, 0)])]


def length_m(conn, at, start=START, end=END):
    return scalar(
        conn,
        """SELECT round(length_m) FROM network, rank_routes(
               ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), %s::timestamp AT TIME ZONE time_zone, k => 1
           )""",
        [*lon_lat(*start), *lon_lat(*end), at],
    )


@pytest.fixture
def load(db, tmp_path):
    def load_truck_map(tags=None, roads=None, replace=False, **contents):
        roads = [*(roads or two_roads(**tags or {})), *APPROACHES]
        ingest_roads(db, write_osm(tmp_path / "r.osm", roads, **contents), weight_t=18, replace=replace)

    return load_truck_map


@pytest.mark.parametrize(
    "tags",
    [
        {"motor_vehicle:conditional": f"no {AT_NIGHT}"},
        {"access": "no", "access:conditional": "yes @ (06:00-22:00)"},
        {"hgv:conditional": "no @ (22:00-06:00 AND weight>7.5)"},
        {"hgv:conditional": f"destination {AT_NIGHT}"},
        {"maxweight:conditional": f"7.5 {AT_NIGHT}"},
        {"maxweight": "7.5", "maxweight:conditional": "none @ (06:00-22:00)"},
        {"oneway:conditional": f"-1 {AT_NIGHT}"},
        {"oneway": "reversible", "oneway:conditional": f"yes @ (06:00-22:00); -1 {AT_NIGHT}"},
        {"opening_hours": "06:00-22:00"},
    ],
)
def test_a_road_at_night(db, load, tags):
    load(tags)
    assert (length_m(db, DAY), length_m(db, NIGHT)) == (THROUGH_M, AROUND_M)


def test_a_timed_one_way_stays_open_in_its_direction(db, load):
    load({"oneway:conditional": f"-1 {AT_NIGHT}"})
    assert length_m(db, NIGHT, END, START) == THROUGH_M


def test_a_season(db, load):
    load({"motor_vehicle:conditional": "no @ (Apr 01-Sep 30)"})
    assert (length_m(db, DAY), length_m(db, "2024-10-01 12:00")) == (AROUND_M, THROUGH_M)


def test_the_hour_that_counts_is_when_the_vehicle_is_there(db, load):
    load({"motor_vehicle:conditional": f"no {AT_NIGHT}"})
    departures = "2024-07-15 21:30", "2024-07-15 21:59:30", "2024-07-16 06:00"
    assert [length_m(db, at) for at in departures] == [THROUGH_M, AROUND_M, THROUGH_M]


@pytest.mark.parametrize(
    "tags",
    [
        {"barrier": "gate", "access": "yes", "access:conditional": f"no {AT_NIGHT}"},
        {"barrier": "gate", "access": "yes", "access:conditional": f"private {AT_NIGHT}"},
        {"barrier": "lift_gate", "access": "yes", "opening_hours": "06:00-22:00"},
        {"barrier": "bollard", "motor_vehicle:conditional": "yes @ (06:00-22:00)"},
    ],
)
def test_a_barrier_at_night(db, load, tags):
    load(node_tags={MIDDLE: tags})
    assert (length_m(db, DAY), length_m(db, NIGHT), length_m(db, NIGHT, end=(300, 0))) == (
        THROUGH_M,
        AROUND_M,
        700,
    )


def test_local_traffic_pays_once_to_enter_a_zone(db, load):
    tags = {"maxweight:conditional": f"7.5 {AT_NIGHT}; none @ destination"}
    load(roads=[road(1, [WEST, MIDDLE], **tags), road(5, [MIDDLE, EAST], **tags), road(2, ROUND)])
    assert (length_m(db, NIGHT), length_m(db, NIGHT, end=(600, 0))) == (AROUND_M, 1000)
    paid = """SELECT array_agg(DISTINCT road_id || ' ' || penalty_s) FROM timed_ban JOIN edge ON edge.id = from_edge"""
    assert scalar(db, paid) == ["2 900", "3 900", "4 900"]


@pytest.mark.parametrize(
    ("kind", "via", "to_way", "tags", "by_day_m"),
    [
        ("", WEST, 1, {"restriction:conditional": f"no_straight_on {AT_NIGHT}"}, THROUGH_M),
        ("", WEST, 2, {"restriction:hgv:conditional": f"only_left_turn {AT_NIGHT}"}, THROUGH_M),
        ("", [1], 4, {"restriction:conditional": f"no_straight_on {AT_NIGHT}"}, THROUGH_M),
        ("no_straight_on", WEST, 1, {"restriction:conditional": "none @ (06:00-22:00)"}, THROUGH_M),
        ("no_straight_on", WEST, 1, {"hour_on": "22", "hour_off": "06:00"}, THROUGH_M),
        ("", WEST, 1, {"restriction:conditional": "no_straight_on @ (market days)"}, AROUND_M),
    ],
)
def test_a_turn_at_night(db, load, kind, via, to_way, tags, by_day_m):
    load(restrictions=[restriction(kind, 3, via, to_way, **tags)])
    assert (length_m(db, DAY), length_m(db, NIGHT)) == (by_day_m, AROUND_M)


def test_a_ban_also_closes_the_copies_of_its_edge_on_a_newer_map(db, load):
    load()
    u_turn = restriction("no_left_turn", 3, [1], 2)
    load({"motor_vehicle:conditional": f"no {AT_NIGHT}"}, restrictions=[u_turn], replace=True)
    assert scalar(db, "SELECT count(*) FROM edge WHERE id <> original_id") == 1
    assert (length_m(db, DAY), length_m(db, NIGHT)) == (THROUGH_M, AROUND_M)


TURN = {"sequence": [{"connector_id": "w", "segment_id": "straight"}], "when": {"during": "22:00-06:00"}}


@pytest.mark.parametrize(
    "segments",
    [
        town({"access_restrictions": [rule("denied", during="22:00-06:00")]}),
        town({"access_restrictions": [rule("denied"), rule("allowed", during="06:00-22:00")]}),
        town(approach={"prohibited_transitions": [TURN]}),
    ],
)
def test_overtures_during(db, tmp_path, segments):
    beyond = segment("beyond", [EAST, (1300, 0)], {"e": 0, "far": 1})
    ingest_roads(db, write_geojson(tmp_path / "r.geojson", [*segments, beyond]))
    assert [length_m(db, at, (-50, 0)) for at in (DAY, NIGHT)] == [1250, 1850]
