"""Lines that another router drew."""

import numpy as np
import pytest

from pathrank.match import match_line
from pathrank.network.graph import load_graph
from tests.match.drives import degrees, roads_of


@pytest.mark.parametrize("offset_m", [0, 6])
def test_a_line_gives_its_edges_and_both_fractions(town, offset_m):
    corners_m = np.array([(50, 0), (400, 0), (400, 600), (1400, 600), (1400, 750)]) + offset_m
    route = match_line(load_graph(town), degrees(corners_m))
    assert roads_of(town, route.edge_ids) == "h0 v2 h3 v7"
    assert (route.start_fraction, route.end_fraction) == pytest.approx((0.25, 0.75), abs=0.04)


@pytest.mark.parametrize(
    ("corners_m", "roads"),
    [
        ([(50, 0), (120, 0)], "h0"),
        ([(50, 0), (400, 0), (400, 100), (400, 0), (610, 0)], "h0 v2 h0"),
        ([(0, 0), (400, 0), (400, 400)], "h0 v2"),
        ([(50, 0), (600, 0), (600, 200), (400, 200), (400, 0), (900, 0)], "h0 v3 h1 v2 h0"),
        ([(50, 0), (50, 0), (400, 0), (400, 0), (400, 300)], "h0 v2"),
    ],
)
def test_a_line_is_followed_as_drawn(town, corners_m, roads):
    assert roads_of(town, match_line(load_graph(town), degrees(corners_m)).edge_ids) == roads


@pytest.mark.parametrize(
    ("lon_lat", "reason"),
    [
        (degrees([(50, 0), (400, 0), (400, -900)]), "off the map"),
        (degrees([(0, -9000), (400, -9000)]), "off the map"),
        (degrees([(50, 0), (400, 0), (400, -400), (1000, -400), (1000, 0), (1300, 0)]), "off the map"),
        (degrees([(100, -60), (900, -60)]), "far from the roads"),
        ([(10, 50), (np.nan, 50)], "off the map"),
        (degrees([(50, 0), (50, 0)]), "too short"),
        (degrees([(50, 0)]), "too short"),
        ([], "too short"),
    ],
)
def test_a_line_that_is_not_on_the_roads_gets_a_reason(town, lon_lat, reason):
    assert match_line(load_graph(town), lon_lat) == reason
