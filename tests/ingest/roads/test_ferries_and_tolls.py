"""Ferries and car trains are roads with a duration, and a toll is marked for those who pay it."""

import pytest

from pathrank.db import scalar
from pathrank.ingest.roads.rules import RuleBook
from pathrank.ingest.roads.speeds import duration_s
from pathrank.network.graph import load_graph
from pathrank.network.vehicle import CAR, Vehicle
from pathrank.upkeep.roads import ingest_roads
from tests.ingest.roads.drawn import EAST, MIDDLE, ROUND, WEST, line
from tests.ingest.roads.stored import routes
from tests.ingest.roads.test_tags import tags_of
from tests.networks import road, write_geojson, write_osm


def test_a_ferry_joins_two_shores_and_takes_its_duration(db, tmp_path):
    ferry = line([WEST, (200, 0), EAST], id=2, route="ferry", motor_vehicle="yes", duration="00:20")
    shores = [road(1, [(-500, 0), WEST]), road(3, [EAST, (1300, 0)]), road(4, [(200, 0), (200, 300)])]
    report = ingest_roads(db, write_osm(tmp_path / "r.osm", [ferry, *shores]))
    assert "Ferries: 0.8 km" in str(report)
    assert routes(db, (-400, 0), (1200, 0)) == ["1 2 3"]
    graph = load_graph(db)
    assert sorted(graph.travel_time_s[graph.is_ferry].round()) == [300, 300, 900, 900]


@pytest.mark.parametrize(
    ("tags", "takes_cars"),
    [
        ("route=ferry, motorcar=yes", True),
        ("route=ferry, ferry=secondary", True),
        ("route=ferry", False),
        ("route=ferry, access=yes, foot=yes", False),
        ("route=ferry, ferry=secondary, motor_vehicle=no", False),
        ("route=ferry, motorcar=yes, maxweight=1", False),
        ("route=shuttle_train", True),
        ("railway=rail, service=car_shuttle", True),
    ],
)
def test_which_ferries_take_cars(tags, takes_cars):
    rules = RuleBook().way(tags_of(tags))
    assert bool(rules and rules.is_ferry) == takes_cars


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("45", 2700),
        ("1:30", 5400),
        ("100:00:30", 360_030),
        ("PT1H5M", 3900),
        ("P1D", 86_400),
        ("a day", 0),
        ("1.2.3", 0),
    ],
)
def test_durations(text, seconds):
    assert duration_s(text) == seconds


@pytest.mark.parametrize(
    ("tags", "payers"),
    [
        ("toll=yes", [2, 7.5, 18]),
        ("toll=no, toll:hgv=yes", [7.5, 18]),
        ("toll:N3=yes", [18]),
        ("toll=yes, toll:hgv=no", [2]),
        ("toll:motorcar=yes", [2]),
        ("toll:backward=yes", []),
        ("toll:conditional=yes @ (Mo-Fr 07:00-19:00)", [2, 7.5, 18]),
        ("toll=snowmobile", []),
    ],
)
def test_who_pays_a_toll(tags, payers):
    books = {2: RuleBook(CAR)} | {tonnes: RuleBook(Vehicle(weight_t=tonnes)) for tonnes in (7.5, 18)}
    tags = {"highway": "primary"} | tags_of(tags)
    assert [tonnes for tonnes, book in books.items() if book.way(tags).forward.is_toll] == payers


@pytest.mark.parametrize(
    ("flagged", "other", "column"),
    [
        ({"TOLL": True}, {"TOLL": False}, "is_toll"),
        ({"toll": 2.5}, {"toll": 0.0}, "is_toll"),
        ({"toll": "$0.50"}, {"toll": "0.0e+01"}, "is_toll"),
        ({"is_ferry": 1}, {"is_ferry": 0}, "is_ferry"),
        ({"class": "Ferry", "motorcar": "yes"}, {}, "is_ferry"),
    ],
)
def test_as_columns(db, tmp_path, flagged, other, column):
    lines = [line([WEST, MIDDLE, EAST], id=1, **flagged), line(ROUND, id=2, **other)]
    ingest_roads(db, write_geojson(tmp_path / "r.geojson", lines))
    assert scalar(db, f"SELECT array_agg(road_id) FROM edge WHERE {column}") == ["1", "1"]
