"""A larger vehicle is kept off the roads that it may not use, though its trips may have driven them."""

import numpy as np
import pytest

from pathrank.costs.stage import learn_costs
from pathrank.db import scalar
from pathrank.errors import InputError, PathRankError
from pathrank.ingest.proposals import Proposal
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.sizes import amount
from pathrank.ingest.trips import ingest_trips
from pathrank.match import match_trips
from pathrank.network.fuel import fuel_ml
from pathrank.network.graph import load_graph
from pathrank.network.vehicle import Ban, Vehicle
from pathrank.score.proposals import rank_proposals
from pathrank.upkeep.roads import ingest_roads
from pathrank.upkeep.status import describe
from tests.ingest.roads.drawn import EAST, MIDDLE, ROUND, ROUND_M, STRAIGHT_M, WEST, driven_m, line, two_roads
from tests.ingest.roads.stored import routes
from tests.ingest.roads.test_tags import tags_of
from tests.networks import lon_lat, road, write_geojson, write_osm
from tests.trip_files import drive, write_csv

TRUCK = Vehicle(height_m=4, width_m=2.55, length_m=12, weight_t=18)
VAN = Vehicle(height_m=2.6, weight_t=3.5)
START, END = (-400, 0), (1200, 0)


def through_roads(**tags):
    return [*two_roads(**tags), road(3, [(-500, 0), WEST]), road(4, [EAST, (1300, 0)])]


@pytest.mark.parametrize(
    ("dimension", "text", "expected"),
    [
        (Ban.HEIGHT, "3,8 m", 3.8),
        (Ban.HEIGHT, "12'6\"", 3.81),
        (Ban.HEIGHT, "12\u2032 6\u2033", 3.81),
        (Ban.HEIGHT, "12 ft 6 in", 3.81),
        (Ban.HEIGHT, "12'-6''", 3.81),
        (Ban.HEIGHT, "13'", 3.962),
        (Ban.HEIGHT, "320 cm", 3.2),
        (Ban.HEIGHT, "320", 3.2),
        (Ban.HEIGHT, "4;3.5", 3.5),
        (Ban.HEIGHT, "below_default", 3.5),
        (Ban.HEIGHT, "default", None),
        (Ban.HEIGHT, "0", None),
        (Ban.HEIGHT, "-1", None),
        (Ban.WEIGHT, "7.5t", 7.5),
        (Ban.WEIGHT, "7500 kg", 7.5),
        (Ban.WEIGHT, "10 st", 9.072),
        (Ban.WEIGHT, "10,000 lbs", 4.536),
    ],
)
def test_units(dimension, text, expected):
    assert amount(text, dimension) == expected


@pytest.mark.parametrize(
    ("tags", "truck", "van"),
    [
        ("maxheight=4", "open", "open"),
        ("maxheight=3.2", "height", "open"),
        ("maxheight=4.5, maxheight:physical=2.4", "height", "height"),
        ("maxwidth=2.2", "width", "open"),
        ("maxlength=30 ft", "length", "open"),
        ("maxweight=3.5", "weight", "open"),
        ("maxweightrating:hgv=2.8", "weight", "open"),
        ("maxweight:forward=7.5", "weight", "open"),
        ("maxweight:backward=7.5", "open", "open"),
        ("maxweight=7.5, maxweight:conditional=none @ destination", "local", "open"),
        ("maxweight=7.5, maxweight:conditional=none @ destination, maxheight=3", "height", "open"),
        ("maxweight=7.5, maxweight:conditional=12 @ delivery", "weight", "open"),
        ("maxheight:lanes=3.2|3.4", "height", "open"),
        ("maxheight:lanes=3.2|4.4", "height", "open"),
        ("maxheight:lanes=3.2|4.4, oneway=yes", "open", "open"),
        ("maxheight:lanes:forward=3.2|", "open", "open"),
        ("maxheight:legal=3.2", "height", "open"),
        ("maxweightrating:goods=3", "weight", "weight"),
        ("maxweight=7.5, maxweight:goods=none", "weight", "open"),
        ("maxheight:conditional=2.5 @ (weight>7.5)", "height", "open"),
        ("oneway:conditional=-1 @ (length>20 OR weight>7.5)", "access", "open"),
        ("motor_vehicle:conditional=no @ (height>3.5)", "height", "open"),
        ("maxaxleload=3", "weight", "open"),
        ("maxaxleload=1.5", "weight", "weight"),
        ("maxaxleload=8", "open", "open"),
        ("vehicle:conditional=no @ (axleload>3)", "weight", "open"),
        ("maxweight=5, hgv:conditional=destination @ (weight>5)", "local", "open"),
        ("maxweight=12, hgv:conditional=destination @ (weight>5)", "weight", "open"),
        ("maxweight=7.5, hgv=destination", "local", "open"),
        ("maxweight=7.5, hgv=destination, bridge=yes", "weight", "open"),
        ("maxaxleload=3, hgv=destination", "weight", "open"),
        ("maxweight=16, hgv=destination", "weight", "open"),
        ("maxweight=12, maxweight:destination=none", "local", "open"),
        ("maxweight=12, maxweight:except=delivery", "local", "open"),
        ("maxweight=12, maxweight:conditional=delivery @ (Mo-Fr)", "local", "open"),
        ("maxweight=12, maxweight:conditional=whatever @ (Mo-Fr)", "weight", "open"),
        ("maxweight:hgv=12, maxweight:conditional=none @ (agricultural;delivery)", "local", "open"),
        ("maxheight:physical=3, maxheight:conditional=none @ destination", "height", "open"),
        ("motor_vehicle=no, delivery=yes", "local", "local"),
        ("hgv=no, hgv:conditional=yes @ delivery", "local", "open"),
        ("hgv=no, hgv:conditional=destination;agricultural @ (weight<20)", "local", "open"),
        ("motor_vehicle=destination, goods=yes", "local", "open"),
        ("hgv=no", "access", "open"),
        ("goods=no", "access", "access"),
        ("hgv=delivery", "local", "open"),
        ("access=no, motorcar=yes", "access", "open"),
        ("motor_vehicle=private, hgv=designated", "open", "local"),
        ("oneway:hgv=-1", "access", "open"),
    ],
)
def test_what_tags_mean_for_each_vehicle(tags, truck, van):
    found = [RuleBook(vehicle).way({"highway": "primary"} | tags_of(tags)) for vehicle in (TRUCK, VAN)]
    assert [(rules.forward_ban or rules.access).name.lower() for rules in found] == [truck, van]


@pytest.mark.parametrize(
    ("tags", "is_open"), [("goods=no", True), ("maxaxleload=1", True), ("maxaxleload=0.8", False)]
)
def test_what_they_mean_for_a_car(tags, is_open):
    assert bool(RuleBook().way({"highway": "primary"} | tags_of(tags))) == is_open


@pytest.mark.parametrize(
    ("tags", "top_kmh"),
    [
        ({"maxspeed": 130}, 90),
        ({"maxspeed": "none"}, 90),
        ({"maxspeed": 60}, 60),
        ({"maxspeed": 120, "maxspeed:hgv": 105}, 105),
        ({"maxspeed": 100, "maxspeed:hgv": 105}, 100),
        ({"maxspeed": 130, "maxspeed:conditional": "60 @ (weight>7.5); 30 @ (22:00-06:00)"}, 60),
    ],
)
def test_a_heavy_vehicle_has_a_top_speed(db, tmp_path, tags, top_kmh):
    file = write_osm(tmp_path / "r.osm", [road(1, [WEST, EAST], highway="motorway", oneway="no", **tags)])
    ingest_roads(db, file)
    assert scalar(db, "SELECT max(least_time_s) FROM edge") == 0
    ingest_roads(db, file, replace=True, weight_t=40)
    graph = load_graph(db)
    assert 3.6 * graph.length_m[1:] / graph.least_time_s[1:] == pytest.approx(top_kmh)
    assert (graph.travel_time_s[1:] > graph.least_time_s[1:]).all()


def test_speed_limits_and_turn_bans_for_trucks():
    motorway = {"highway": "motorway", "maxspeed": "130", "maxspeed:hgv": "80"}
    assert (RuleBook(TRUCK).way(motorway).forward_kmh, RuleBook(VAN).way(motorway).forward_kmh > 100) == (
        72,
        True,
    )
    assert RuleBook(TRUCK).way({"highway": "primary", "hgv:conditional": "no @ (weight>12)"}).forward_ban
    for tags, binds in {
        "restriction:hgv=no_left_turn": [True, False],
        "type=restriction:hgv, restriction=no_left_turn": [True, False],
        "restriction:conditional=no_left_turn @ (length>10)": [True, False],
        "restriction=no_left_turn, except=hgv": [False, True],
    }.items():
        assert [bool(RuleBook(vehicle).restriction(tags_of(tags))) for vehicle in (TRUCK, VAN)] == binds


@pytest.mark.parametrize(
    ("properties", "length_m"),
    [
        ({"MAX_HEIGHT": 3.2}, ROUND_M),
        ({"Clearance (ft)": 13}, ROUND_M),
        ({"maxheight": 13}, STRAIGHT_M),
        ({"maxheight": 0, "maxweight": 9999}, STRAIGHT_M),
        ({"weight_limit_lbs": 20_000}, ROUND_M),
        ({"hgv": False}, ROUND_M),
        ({"other_tags": '"maxheight"=>"12\'6\\""', "highway": "primary"}, ROUND_M),
    ],
)
def test_limits_as_columns(db, tmp_path, properties, length_m):
    file = write_geojson(
        tmp_path / "r.geojson", [line([WEST, EAST], **properties), line(ROUND, highway="primary")]
    )
    assert (driven_m(db, file, vehicle=TRUCK), driven_m(db, file)) == (length_m, STRAIGHT_M)


def test_sizes_that_cannot_be_right_are_refused(db, tmp_path):
    file = write_geojson(tmp_path / "r.geojson", [line([WEST, EAST], maxweight=20_000), line(ROUND)])
    with pytest.raises(InputError, match="maxweight_kg or maxweight_lbs"):
        ingest_roads(db, file, weight_t=18)
    for sizes in {"height_m": 380}, {"weight_t": 0}, {"width_m": float("nan")}:
        with pytest.raises(PathRankError, match="must be above 0 and at most"):
            ingest_roads(db, file, **sizes)


def test_fuel_follows_the_weight(db, tmp_path):
    litres = [fuel_ml(100_000.0, 4500.0, weight_t) / 1000 for weight_t in (None, 3.5, 7.5, 18, 40)]
    assert litres == sorted(litres)
    assert (litres[3], litres[4]) == pytest.approx((23, 38), abs=2)
    ingest_roads(db, write_osm(tmp_path / "r.osm", two_roads()), weight_t=18)
    assert 15 < scalar(db, "SELECT 100 * sum(fuel_ml) / sum(length_m) FROM edge") < 30


@pytest.mark.parametrize(
    ("tags", "node_tags"),
    [({"maxheight": "3.2"}, {}), ({}, {"barrier": "height_restrictor"}), ({}, {"maxheight": "3.2"})],
)
def test_trips_under_a_low_bridge_are_matched_and_reported_but_never_offered(db, tmp_path, tags, node_tags):
    file = write_osm(tmp_path / "r.osm", through_roads(**tags), node_tags={MIDDLE: node_tags})
    assert "Forbidden to it: " + ("0.8 km by height" if tags else "1 barrier") in str(
        ingest_roads(db, file, height_m=3.8)
    )
    ingest_trips(db, write_csv(tmp_path / "t.csv", drive(0, 17, from_m=-400, step_m=100, every_s=10)))
    assert match_trips(db, workers=1).unused == {"forbidden road": 1}
    assert scalar(db, "SELECT round(length_m) FROM matched_path") == 1600
    passages = db.execute("SELECT road_id, forbidden_by, is_barrier FROM forbidden_passage").fetchall()
    assert passages == [("1", "height", not tags)]
    assert "Vehicle: height 3.8 m" in describe(db)
    assert "Trips that drove where the vehicle may not: 1." in describe(db)

    assert routes(db, START, END) == ["3 2 4"]
    place = "ARRAY[ST_Point(%s, %s, 4326)]"
    matrix = f"SELECT round(length_m) FROM travel_time_matrix({place}, {place})"
    assert scalar(db, matrix, [*lon_lat(*START), *lon_lat(*END)]) == 800 + ROUND_M
    if tags:
        assert all("1" not in route for route in routes(db, (100, 0), (700, 0)))
    lines = {"under": [START, END], "round": [START, *ROUND, END]}
    proposals = [
        Proposal("q", name, np.array([lon_lat(*at) for at in points])) for name, points in lines.items()
    ]
    (answer,) = rank_proposals(db, proposals)
    assert ([route.name for route in answer.routes], answer.reason) == (
        ["round"],
        "under is left out (forbidden road)",
    )


def test_trips_from_a_depot_on_a_forbidden_road_teach_the_rest_of_their_way(db, tmp_path):
    roads = [road(1, [WEST, (300, 0), (600, 0)], hgv="no"), road(2, [(600, 0), (1000, 0), (2000, 0)])]
    ingest_roads(db, write_osm(tmp_path / "r.osm", [*roads, road(3, [(1000, 0), (1000, 90)])]), weight_t=18)
    rows = [row for day in range(30) for row in drive(86_400 * day, 19, from_m=100, step_m=100, every_s=10)]
    ingest_trips(db, write_csv(tmp_path / "t.csv", rows))
    assert match_trips(db, workers=1).usable == 30
    learn_costs(db, workers=1)
    onto = "SELECT count(*) FROM turn_cost JOIN edge ON edge.id IN (from_edge, to_edge) WHERE road_id = '{}'"
    assert (scalar(db, onto.format(1)), scalar(db, onto.format(2)) > 0) == (0, True)
    assert scalar(db, "SELECT count(DISTINCT trip_id) FROM forbidden_passage") == 30


def test_a_newer_map_keeps_the_vehicle_and_judges_trips_again(db, tmp_path):
    def load(height, **options):
        return ingest_roads(db, write_osm(tmp_path / "r.osm", through_roads(maxheight=height)), **options)

    load("4.2", height_m=4, weight_t=18)
    ingest_trips(db, write_csv(tmp_path / "t.csv", drive(0, 17, from_m=-400, step_m=100, every_s=10)))
    match_trips(db, workers=1)
    assert load("4.2").is_unchanged
    with pytest.raises(PathRankError, match=r"for another vehicle \(height 4 m, weight 18 t"):
        load("4.2", height_m=3)
    load("3.2", replace=True)
    assert (routes(db, START, END), scalar(db, "SELECT reason FROM trip")) == (["3 2 4"], "forbidden road")
    assert load("3.2", replace=True, height_m=3).vehicle == Vehicle(height_m=3, weight_t=18)
    assert (routes(db, START, END)[0], scalar(db, "SELECT status FROM trip")) == ("3 1 4", "usable")
