"""Steps on small drawn maps. A real OSRM makes the same maneuvers on them, and its own library words them."""

import json
import math
import subprocess
import tempfile
from pathlib import Path

import platformdirs
import pytest

from pathrank.network.driving_side import driving_side
from tests.manual.examples import needs
from tests.networks import lon_lat, road, store_osm

WORDING = "osrm-text-instructions@0.15.0"
MOTORWAY, RAMP = {"highway": "motorway", "ref": "M1"}, {"highway": "motorway_link", "oneway": True}
MAIN = {"highway": "primary"}


def on_circle(degrees, radius_m=40):
    return round(radius_m * math.cos(math.radians(degrees)), 1), round(
        radius_m * math.sin(math.radians(degrees)), 1
    )


def roundabout(**tags):
    ring = [on_circle(degrees % 360) for degrees in range(0, 361, 30)]
    arms = {"East": 0, "North": 90, "West": 180, "South": 270}
    return [
        (ring, MAIN | {"junction": "roundabout"} | tags),
        *(([on_circle(at), on_circle(at, 400)], MAIN | {"name": name}) for name, at in arms.items()),
        ([on_circle(300, 200), on_circle(300)], MAIN | {"oneway": True, "name": "Only In"}),
        ([on_circle(60), on_circle(60, 200)], {"highway": "service"}),
    ]


def with_way_back(*roads):
    """Joins the ends of one-way roads to their starts, far away, so that all can be driven."""
    ends = {point for points, _ in roads for point in (points[0], points[-1]) if abs(point[0]) == 1000}
    return [
        *roads,
        *(([end, (3 * end[0], end[1]), (0, 5000)], MAIN | {"name": "Back"}) for end in sorted(ends)),
    ]


EXIT = with_way_back(
    ([(-1000, 0), (0, 0), (1000, 0)], MOTORWAY),
    ([(0, 0), (300, -50), (1000, -200)], RAMP | {"destination": "Town"}),
)
BENDING_EXIT = with_way_back(
    ([(-1000, 0), (0, 0), (1000, 300)], MOTORWAY), ([(0, 0), (1000, 0)], RAMP | {"destination": "Town"})
)
ENTRY = with_way_back(
    ([(-1000, 0), (0, 0), (1000, 0)], MOTORWAY),
    ([(-1000, -300), (-600, -300), (-600, -800)], MAIN | {"name": "Ash"}),
    ([(-600, -300), (-300, -60), (0, 0)], RAMP | {"destination:ref": "M1", "destination": "City"}),
)
FORK = with_way_back(
    ([(-1000, 0), (0, 0), (1000, 150)], MOTORWAY), ([(0, 0), (1000, -150)], MOTORWAY | {"ref": "M2"})
)
TOWN = [
    ([(-400, 0), (-200, 0), (0, 0)], {"name": "Ash"}),
    ([(-200, 0), (-200, 200)], {"name": "Birch"}),
    ([(0, -300), (0, 0), (0, 300)], {"name": "Cedar"}),
    ([(0, 300), (-60, 600)], {"name": "Damson"}),
    ([(0, 300), (60, 600)], {"name": "Elm"}),
]
DUAL = [
    ([(-400, -8), (0, -8), (400, -8)], MAIN | {"name": "Avenue", "oneway": True}),
    ([(400, 8), (0, 8), (-400, 8)], MAIN | {"name": "Avenue", "oneway": True}),
    *(([(x, -200), (x, -8), (x, 8), (x, 200)], {"name": f"Street {x}"}) for x in (-400, 0, 400)),
]
# The map, the two ends, the maneuvers between them, and their words.
SCENARIOS = {
    "exit": (EXIT, (-500, 0), (650, -125), ["off ramp slight right"], "Take the ramp towards Town"),
    "past an exit": (EXIT, (-500, 0), (500, 0), [], ""),
    "exit straight on": (
        BENDING_EXIT,
        (-500, 0),
        (700, 0),
        ["off ramp slight right"],
        "Take the ramp towards Town",
    ),
    "entry": (
        ENTRY,
        (-600, -600),
        (500, 0),
        ["on ramp right", "merge slight left"],
        "Take the ramp on the right towards M1: City. Merge left onto M1",
    ),
    "left fork": (FORK, (-500, 0), (800, 120), ["fork slight left"], "Keep left onto M1"),
    "right fork": (FORK, (-500, 0), (800, -120), ["fork slight right"], "Keep right onto M2"),
    "roundabout": (
        roundabout(),
        (0, -300),
        (-300, 0),
        ["roundabout right 3", "exit roundabout right 3"],
        "Enter the roundabout and take the 3rd exit onto West. Exit the roundabout onto West",
    ),
    "rotary": (
        roundabout(name="Circus"),
        (0, -300),
        (300, 0),
        ["rotary right 1", "exit rotary right 1"],
        "Enter Circus and take the 1st exit onto East. Exit the roundabout onto East",
    ),
    "town": (
        TOWN,
        (-350, 0),
        (50, 550),
        ["end of road left", "fork slight right"],
        "Turn left onto Cedar. Keep right onto Elm",
    ),
    "U-turn": (DUAL, (-100, -8), (-200, 8), ["continue uturn"], "Make a U-turn and continue on Avenue"),
}


def drawn(roads):
    return [road(number, points, **tags) for number, (points, tags) in enumerate(roads, 1)]


def steps_between(http, start, end):
    ends = "{},{};{},{}".format(*lon_lat(*start), *lon_lat(*end))
    return http.get(f"/route/v1/driving/{ends}?steps=true").json()["routes"][0]["legs"][0]["steps"]


def maneuvers(steps):
    parts = "type", "modifier", "exit"
    return [
        " ".join(str(one["maneuver"][part]) for part in parts if part in one["maneuver"])
        for one in steps[1:-1]
    ]


def in_words(steps):
    folder = platformdirs.user_cache_path("pathrank", ensure_exists=True) / WORDING.replace("@", "-")
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as draft:
            target = Path(draft) / "package"
            install = needs("npm"), "install", "--silent", "--ignore-scripts", "--prefix", target, WORDING
            subprocess.run(install, check=True)
            target.rename(folder)
    program = """const words = require("osrm-text-instructions")("v5");
                 console.log(JSON.parse(process.argv[1]).map(step => words.compile("en", step)).join(". "))"""
    return subprocess.check_output(
        [needs("node"), "-e", program, json.dumps(steps)], cwd=folder, text=True
    ).strip()


@pytest.mark.parametrize(("roads", "start", "end", "expected", "words"), SCENARIOS.values(), ids=SCENARIOS)
def test_maneuvers_and_their_words(conn, start_server, roads, start, end, expected, words):
    store_osm(conn, drawn(roads))
    steps = steps_between(start_server(conn), start, end)
    assert maneuvers(steps) == expected
    assert in_words(steps[1:-1]) == words


def test_steps_carry_signs_junctions_and_the_driving_side(conn, start_server):
    store_osm(conn, drawn(EXIT))
    http = start_server(conn)
    depart, _ = steps_between(http, (-500, 0), (500, 0))
    assert (depart["name"], depart["ref"], depart["driving_side"]) == ("", "M1", "right")
    passed = {
        "bearings": [90, 99, 270],
        "entry": [True, True, False],
        "in": 2,
        "out": 0,
        "classes": ["motorway"],
    }
    assert depart["intersections"][1] == passed | {"location": list(lon_lat(0, 0))}
    conn.execute("UPDATE network SET time_zone = 'Europe/London'")
    assert {step["driving_side"] for step in steps_between(http, (-500, 0), (650, -125))} == {"left"}


def test_a_route_may_start_or_end_on_a_roundabout(conn, start_server):
    store_osm(conn, drawn(roundabout()))
    http = start_server(conn)
    assert maneuvers(steps_between(http, (0, -300), on_circle(135, 39))) == ["roundabout right"]
    assert maneuvers(steps_between(http, on_circle(135, 39), (-300, 0))) == ["exit roundabout right"]


def test_the_driving_side_is_the_countrys():
    zones = (
        "Asia/Tokyo",
        "Australia/Perth",
        "Asia/Hong_Kong",
        "Asia/Shanghai",
        "Europe/Gibraltar",
        "Etc/GMT+3",
    )
    assert list(map(driving_side, zones)) == 3 * ["left"] + 3 * ["right"]
