"""Real maps load, and routes on them are legal by a reading of the file that owes nothing to ingest."""

import pytest

from pathrank.db import scalar
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.timed_law import INSTANTS, with_simulated_rules
from tests.ingest.roads.traffic_law import (
    CAR,
    FAULTS,
    TRUCK,
    TrafficLaw,
    draw_pairs,
    find_routes,
    judge_routes,
    judge_timed_rules,
    pairs_at_limits,
    without_rules,
)
from tests.networks import lon_lat, restriction, road, write_osm


def test_routes_in_krems_are_legal_and_would_not_be_without_its_rules(db, real_data, tmp_path):
    file = real_data / "osm" / "krems.osm.gz"
    law = TrafficLaw(file)
    pairs = draw_pairs(law, 100)
    assert ingest_roads(db, file).restrictions_used == 9
    counts = judge_routes(law, find_routes(db, pairs))
    assert counts["routes"] > len(pairs)
    assert counts["restricted"] > 100
    assert [counts[fault] for fault in FAULTS] == [0, 0, 0, 0]

    ingest_roads(db, without_rules(file, tmp_path), replace=True)
    counts = judge_routes(law, find_routes(db, pairs))
    assert min(counts["wrong way"], counts["banned turn"]) > 10


def test_a_truck_in_krems_keeps_off_roads_that_a_car_takes(db, real_data):
    file = real_data / "osm" / "krems.osm.gz"
    law = TrafficLaw(file, TRUCK)
    pairs = pairs_at_limits(law, TrafficLaw(file))
    ingest_roads(db, file)
    assert judge_routes(law, find_routes(db, pairs))["forbidden road"] > 0
    ingest_roads(db, file, replace=True, **TRUCK)
    counts = judge_routes(law, find_routes(db, pairs))
    assert counts["routes"] > 0
    assert [counts[fault] for fault in FAULTS] == [0, 0, 0, 0]


@pytest.mark.parametrize("sizes", [CAR, TRUCK], ids=["car", "truck"])
def test_routes_in_krems_keep_to_simulated_timed_rules_at_their_own_hour_only(db, real_data, tmp_path, sizes):
    file = with_simulated_rules(real_data / "osm" / "krems.osm.gz", tmp_path)
    ingest_roads(db, file, **sizes)
    findings = judge_timed_rules(db, file, sizes, random_pairs=10)
    faults = {times: sum(counts[fault] for fault in FAULTS) for times, counts in findings.items()}
    assert [faults[at, at] for at in INSTANTS] == [0, 0, 0]
    assert min(faults["day", "night"], faults["night", "day"]) > 5


@pytest.mark.parametrize(("kind", "banned_end"), [("no_u_turn", (0, 100)), ("only_u_turn", (100, 200))])
def test_the_check_follows_restrictions_through_ways(tmp_path, kind, banned_end):
    points = [(0, 0), (100, 0), (100, 100)]
    roads = [road(1, points[:2]), road(2, points[:0:-1]), road(3, [points[2], (0, 100)])]
    roads.append(road(4, [points[2], (100, 200)]))
    law = TrafficLaw(write_osm(tmp_path / "r.osm", roads, restrictions=[restriction(kind, 1, [2], 3)]))
    for end in [(0, 100), (100, 200)]:
        route = [lon_lat(*point) for point in [*points, end]]
        assert ("banned turn" in law.judge(route)) == (end == banned_end)
        assert law.judge(route[1:]) == set()


def test_shanghai_keeps_its_ids(db, real_data):
    report = ingest_roads(db, real_data / "shanghai" / "roads.geojson")
    assert report.edge_count == report.road_count == 714
    assert report.connected_share > 0.99
    assert scalar(db, "SELECT ARRAY[source, target] FROM edge WHERE road_id = '0'") == [62917024, 477597199]
    assert scalar(db, "SELECT time_zone FROM network") == "Asia/Shanghai"
