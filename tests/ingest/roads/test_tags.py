"""What OSM's tags mean for a car."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.ingest.roads.car import RoadAccess
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.speeds import limit_kmh, speed_kmh
from pathrank.network.fuel import fuel_ml
from pathrank.network.graph import ROAD_CLASSES
from tests.ingest.roads.drawn import EAST, WEST, driven_m, two_roads
from tests.networks import road, write_osm


def tags_of(text):
    return dict(pair.split("=", 1) for pair in text.split(", "))


@pytest.mark.parametrize(
    ("tags", "forward", "backward"),
    [
        ("oneway=yes", True, False),
        ("oneway=-1", False, True),
        ("oneway=alternating", True, True),
        ("junction=roundabout", True, False),
        ("highway=motorway_link", True, True),
        ("highway=motorway, oneway=no", True, True),
        ("oneway=yes, oneway:bicycle=no", True, False),
        ("oneway=no, oneway:motor_vehicle=yes", True, False),
        ("motor_vehicle:backward=no", True, False),
    ],
)
def test_directions(tags, forward, backward):
    rules = RuleBook().way({"highway": "primary"} | tags_of(tags))
    assert (rules.forward_kmh > 0, rules.backward_kmh > 0) == (forward, backward)


@pytest.mark.parametrize(
    ("tags", "access"),
    [
        ("access=no, motorcar=yes", RoadAccess.OPEN),
        ("access=private, motor_vehicle=permissive", RoadAccess.OPEN),
        ("highway=service, service=driveway", RoadAccess.MINOR),
        ("vehicle=destination", RoadAccess.LOCAL),
        ("motor_vehicle=agricultural;destination", RoadAccess.LOCAL),
        ("access=yes, motorcar=no", None),
        ("oneway=reversible", None),
        ("area=yes", None),
        ("highway=construction", None),
        ("status=impassable", None),
        ("smoothness=impassable", None),
        ("maxwidth=1.2", None),
        ("width=4'", None),
        ("maxheight=1.8", None),
        ("maxweight=3.5, maxheight=default, maxlength=none", RoadAccess.OPEN),
        ("hgv=no", RoadAccess.OPEN),
        ("hov=designated", RoadAccess.LOCAL),
        ("hov:lanes=designated|designated", RoadAccess.LOCAL),
        ("hov:lanes=designated|yes", RoadAccess.OPEN),
        ("access=restricted", RoadAccess.LOCAL),
        ("construction=yes", RoadAccess.LOCAL),
        ("construction=minor", RoadAccess.OPEN),
        ("highway=pedestrian, motor_vehicle=yes", RoadAccess.OPEN),
        ("highway=pedestrian, vehicle=destination", RoadAccess.LOCAL),
        ("highway=footway, access=yes", None),
        ("highway=cycleway, motorcar=yes", RoadAccess.MINOR),
    ],
)
def test_the_most_specific_access_tag_holds(tags, access):
    rules = RuleBook().way({"highway": "primary"} | tags_of(tags))
    assert (rules and rules.access) == access


@pytest.mark.parametrize(
    ("tags", "access"),
    [
        ("barrier=bollard", RoadAccess.CLOSED),
        ("barrier=bollard, motor_vehicle=yes", RoadAccess.OPEN),
        ("barrier=bollard, bollard=rising", RoadAccess.MINOR),
        ("barrier=kerb, kerb=raised", RoadAccess.CLOSED),
        ("barrier=kerb, kerb=raised, highway=crossing", RoadAccess.OPEN),
        ("barrier=height_restrictor, maxheight=1.8", RoadAccess.CLOSED),
        ("motor_vehicle=no", RoadAccess.CLOSED),
        ("highway=crossing, vehicle=no", RoadAccess.OPEN),
        ("barrier=toll_booth", RoadAccess.OPEN),
        ("barrier=gate", RoadAccess.MINOR),
        ("barrier=gate, locked=yes", RoadAccess.LOCAL),
        ("barrier=gate, access=no", RoadAccess.CLOSED),
    ],
)
def test_barriers(tags, access):
    assert RuleBook().node(tags_of(tags)).access == access


@pytest.mark.parametrize(
    ("tags", "binds"),
    [
        ("restriction=no_left_turn, except=psv;bicycle", True),
        ("restriction=no_left_turn, except=psv; motorcar", False),
        ("restriction:motorcar=no_left_turn", True),
        ("restriction:hgv=no_left_turn", False),
        ("type=restriction:hgv, restriction=no_left_turn", False),
        ("restriction:conditional=no_left_turn @ (Mo-Fr 07:00-09:00)", True),
        ("restriction:conditional=no_left_turn @ (weight>7.5)", False),
        ("restriction:conditional=no_left_turn @ (Mo 07:00-09:00; Su); no_left_turn @ (weight>7.5)", True),
        ("restriction:conditional=none @ (Su); no_left_turn @ (Mo-Fr)", True),
        ("restriction:conditional=no_left_turn @ (Mo-Fr AND length>12)", False),
        ("restriction=no_left_turn, restriction:conditional=none @ (weight<3.5)", False),
        ("restriction=no_right_turn_on_red", False),
    ],
)
def test_which_restrictions_bind_cars(tags, binds):
    assert list(RuleBook().restriction({"type": "restriction"} | tags_of(tags))) == ["no_left_turn"] * binds


@pytest.mark.parametrize(
    ("maxspeed", "kmh"),
    [
        ("30mph", 48.28),
        ("DE:zone30", 30),
        ("GB:nsl_single", 96),
        ("50 km/h", 50),
        ("signals", None),
        ("0", None),
    ],
)
def test_limits(maxspeed, kmh):
    assert limit_kmh(maxspeed) == pytest.approx(kmh, abs=0.01)


@given(
    st.sampled_from(ROAD_CLASSES),
    st.text("0123456789 .,;:-|mphzone") | st.integers().map(str) | st.floats().map(str),
)
def test_any_maxspeed_gives_a_plausible_speed(road_class, maxspeed):
    assert 2 < speed_kmh(road_class, maxspeed) < 200


def test_fuel_is_that_of_a_family_car_and_least_at_a_moderate_speed():
    kmh = np.array([10.0, 50, 130])
    crawling, moderate, fast = fuel_ml(np.full(3, 100_000.0), 360_000 / kmh) / 1000
    assert 4 < moderate < 6
    assert 8 < min(crawling, fast) < max(crawling, fast) < 12


def test_one_direction_may_be_for_local_traffic_alone(db, tmp_path):
    roads = [
        *two_roads(**{"motor_vehicle:backward": "destination"}),
        road(3, [(-100, 0), WEST]),
        road(4, [EAST, (900, 0)]),
    ]
    file = write_osm(tmp_path / "r.osm", roads)
    assert (driven_m(db, file, (-100, 0), EAST), driven_m(db, file, (900, 0), WEST)) == (900, 1500)
