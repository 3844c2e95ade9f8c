"""The links of transport models keep their directions, modes and classes."""

import pytest

from pathrank.ingest.roads.load import read_road_map
from pathrank.network.graph import ROAD_CLASSES
from tests.ingest.roads.drawn import EAST, ROUND, ROUND_M, STRAIGHT_M, WEST, driven_m, line
from tests.networks import write_geojson


@pytest.mark.parametrize(
    ("straight", "lengths_m"),
    [
        ({}, [STRAIGHT_M, STRAIGHT_M]),
        ({"direction": -1}, [ROUND_M, STRAIGHT_M]),
        ({"direction": 1}, [STRAIGHT_M, ROUND_M]),
        ({"Modes": "wb"}, [ROUND_M, ROUND_M]),
        ({"link_type": "centroid_connector"}, [ROUND_M, ROUND_M]),
    ],
)
def test_aequilibrae(db, tmp_path, straight, lengths_m):
    link = {"a_node": 1, "b_node": 2, "direction": 0, "Modes": "cw", "link_type": "default", "osm_id": 7}
    file = write_geojson(tmp_path / "r.geojson", [line([WEST, EAST], **link | straight), line(ROUND, **link)])
    assert [driven_m(db, file), driven_m(db, file, EAST, WEST)] == lengths_m


def test_an_osm_id_does_not_silence_a_direction(db, tmp_path):
    lines = [line([WEST, EAST], osm_id=1, direction=-1), line(ROUND, osm_id=2, direction=0)]
    assert driven_m(db, write_geojson(tmp_path / "r.geojson", lines)) == ROUND_M


@pytest.mark.parametrize(
    ("facility_type", "road_class"),
    [
        ("Freeway", "motorway"),
        ("ramp", "motorway_link"),
        ("arterial", "primary"),
        ("Minor_Arterial", "secondary"),
    ],
)
def test_gmns_classes(db, tmp_path, facility_type, road_class):
    link = {"link_id": 1, "from_node_id": 1, "to_node_id": 2, "facility_type": facility_type}
    roads, graph = read_road_map(db, write_geojson(tmp_path / "r.geojson", [line([WEST, EAST], **link)]))
    assert (ROAD_CLASSES[int(roads.rule("road_class")[0])], len(graph.original)) == (road_class, 2)
