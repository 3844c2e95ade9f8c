"""Maps that routers are known to get wrong, from the file to the routes that SQL offers."""

import pytest

from pathrank.db import scalar
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.stored import headings, routes
from tests.networks import grid, lon_lat, restriction, road, store_osm, store_roads

START, END = (-50, 0), (350, 0)


def shortcut_and_detour(**tags):
    """From START on way 1 to END on way 4, either straight along way 2 or round by way 3."""
    return [
        road(1, [(-100, 0), (0, 0)]),
        road(2, [(0, 0), (150, 0), (300, 0)], **tags),
        road(3, [(0, 0), (0, 600), (300, 600), (300, 0)]),
        road(4, [(300, 0), (400, 0)]),
    ]


def test_two_roads_between_the_same_junctions_are_both_offered(db):
    arcs = [road(name, [(0, 0), (150, y), (300, 0)]) for name, y in (("north", 90), ("south", -100))]
    store_roads(db, [road("in", [(-100, 0), (0, 0)]), *arcs, road("out", [(300, 0), (400, 0)])])
    assert routes(db, START, END) == ["in north out", "in south out"]


@pytest.mark.parametrize("store", [store_osm, store_roads])
@pytest.mark.parametrize(
    ("tags", "is_eastward"),
    [({"junction": "roundabout"}, True), ({"highway": "motorway"}, True), ({"oneway": "-1"}, False)],
)
def test_roads_are_driven_in_their_legal_direction(db, store, tags, is_eastward):
    store(db, shortcut_and_detour(**tags))
    assert headings(db)["2"] == ("E" if is_eastward else "W")
    assert routes(db, START, END)[0] == ("1 2 4" if is_eastward else "1 3 4")
    assert routes(db, END, START)[0] == ("4 3 1" if is_eastward else "4 2 1")


@pytest.mark.parametrize(
    ("rule", "binds"),
    [
        (restriction("no_straight_on", 1, (0, 0), 2), True),
        (restriction("only_left_turn", 1, (0, 0), 3), True),
        (restriction("no_straight_on", 1, [2], 4), True),
        (restriction("only_left_turn", 1, [3], 4), True),
        (restriction("no_straight_on", 1, (0, 0), 2, **{"except": "bicycle;psv"}), True),
        (restriction("no_straight_on", 1, (0, 0), 2, **{"except": "motorcar"}), False),
    ],
)
def test_turn_restrictions_are_never_broken(db, rule, binds):
    report = store_osm(db, shortcut_and_detour(), restrictions=[rule])
    assert report.restrictions_used == binds
    offered = routes(db, START, END)
    assert offered
    assert ("1 2 4" in offered) != binds
    assert routes(db, END, START)[0] == "4 2 1"
    assert routes(db, (100, 0), END)[0] == "2 4", "a car that starts past the junction is not bound"


def test_a_route_can_start_and_end_on_a_way_that_is_only_entered_under_a_restriction(db):
    roads = [*shortcut_and_detour(oneway=True), road(5, [(300, 0), (300, -100)])]
    rules = [restriction("no_right_turn", 1, [2], 5), restriction("no_left_turn", 3, (0, 0), 2)]
    store_osm(db, roads, restrictions=rules)
    assert routes(db, (150, 0), (300, -80))[0] == "2 5"
    assert routes(db, START, (150, 0))[0] == "1 2"


@pytest.mark.parametrize(
    ("tags", "node_tags"),
    [
        ({"access": "private"}, {}),
        ({"motor_vehicle": "destination"}, {}),
        ({"access": "no", "bus": "yes"}, {}),
        ({"highway": "busway"}, {}),
        ({"highway": "pedestrian"}, {}),
        ({}, {"barrier": "bollard"}),
        ({}, {"barrier": "gate", "access": "private"}),
    ],
)
def test_closed_ways_carry_no_through_traffic(db, tags, node_tags):
    store_osm(db, shortcut_and_detour(**tags), node_tags={(150, 0): node_tags})
    assert routes(db, START, END) == ["1 3 4"]


def test_a_private_road_and_each_side_of_a_bollard_can_be_reached(db):
    store_osm(db, shortcut_and_detour(access="private"), node_tags={(150, 0): {"barrier": "bollard"}})
    assert routes(db, START, (100, 0))[0] == "1 2"
    assert routes(db, START, (200, 0))[0] == "1 3 2"


def test_each_form_of_maxspeed_gives_a_sensible_speed(db):
    forms = ["30 mph", "none", "PT:urban", "50;70", "", "50"]
    store_osm(
        db,
        [
            road(n, [(0, n * 50), (500, n * 50)], highway="primary", maxspeed=form)
            for n, form in enumerate(forms)
        ],
    )
    rows = db.execute(
        "SELECT avg(3.6 * length_m / travel_time_s) FROM edge GROUP BY road_id ORDER BY road_id"
    )
    mph_30, no_limit, urban, mixed, absent, kmh_50 = (speed for (speed,) in rows)
    assert 40 < mph_30 < kmh_50 < mixed < 70 < no_limit < 130
    assert urban == pytest.approx(kmh_50)
    assert 35 < absent < 60


def test_dangling_ramps_are_kept_but_queries_do_not_snap_to_them(db):
    exit_ramp = road(
        5, [(400, 0), (400, -200), (400, -400), (900, -400)], highway="motorway_link", oneway=True
    )
    entry_ramp = road(6, [(-100, -900), (-100, -200), (-100, 0)], highway="motorway_link", oneway=True)
    store_osm(db, [*shortcut_and_detour(), exit_ramp, entry_ramp], missing=[(400, -400), (-100, -900)])
    dangling = db.execute("SELECT road_id, round(length_m) FROM edge WHERE component IS NULL ORDER BY 1")
    assert dangling.fetchall() == [("5", 200), ("6", 200)]
    assert routes(db, (400, -150), (-100, -150))[0] == "4 2 1"


def test_lines_join_at_inner_vertices_and_a_bridge_does_not(db):
    bridge = road("bridge", [(150, -100), (150, 300)])
    store_roads(db, [*grid(3, 3), bridge, road("ramp", [(150, 300), (100, 200)])])
    assert routes(db, (20, 100), (100, 20))[0] == "h1 v1"
    assert routes(db, (20, 0), (150, -80))[0].endswith("ramp bridge")


@pytest.mark.parametrize("closed", [-1, -0.004, 1_000_000, 999_999_999, float("inf")])
def test_a_pgrouting_table_marks_one_ways_by_cost(db, closed):
    db.execute(
        "CREATE TABLE public.ways "
        "(gid int, source int, target int, cost float8, reverse_cost float8, geom geometry)"
    )
    for row in [(1, 1, 2, 0.004, closed), (2, 2, 3, closed, 0.004), (3, 3, 4, 0.004, 0.004)]:
        ends = [*lon_lat(300 * row[1], 0), *lon_lat(300 * row[2], 0)]
        db.execute(
            "INSERT INTO public.ways VALUES "
            "(%s, %s, %s, %s, %s, ST_MakeLine(ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326)))",
            [*row, *ends],
        )
    ingest_roads(db, "table:public.ways")
    assert headings(db) == {"1": "E", "2": "W", "3": "EW"}
    assert scalar(db, "SELECT array_agg(DISTINCT round(length_m)) FROM edge") == [300]


def test_ingest_says_how_much_is_connected(db):
    island = road("island", [(5000, 0), (5360, 0)])
    scrap = road("scrap", [(0, 5000), (40, 5000)])
    report = store_roads(db, [*grid(3, 3), island, scrap])
    assert (report.connected_share, report.scrap_share) == pytest.approx((0.75, 0.025), abs=1e-3)
    assert "75.0% of the length in the largest part, 1 more large enough to route in" in str(report)
    assert routes(db, (5020, 0), (5300, 0)) == ["island"]
    assert routes(db, (20, 0), (5300, 0)) == []
