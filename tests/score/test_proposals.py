"""Routes from other routers."""

import json
from datetime import UTC, datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.errors import InputError
from pathrank.ingest.formats.geometries import decode_polyline
from pathrank.ingest.proposals import read_proposals

NORTH = [[10.0, 50.0], [10.0, 50.01], [10.01, 50.01]]
EAST = [[10.0003, 50.0], [10.01, 50.0], [10.01, 50.01]]


def encode(lon_lat, precision):
    text, last = "", (0, 0)
    for lon, lat in lon_lat:
        point = round(lat * 10**precision), round(lon * 10**precision)
        for step in point[0] - last[0], point[1] - last[1]:
            number = ~(step << 1) if step < 0 else step << 1
            while number >= 32:
                text, number = text + chr((number & 31 | 32) + 63), number >> 5
            text += chr(number + 63)
        last = point
    return text


def line(coordinates, kind="LineString", **properties):
    return {
        "type": "Feature",
        "properties": properties,
        "geometry": {"type": kind, "coordinates": coordinates},
    }


@pytest.fixture
def read(tmp_path):
    def read(content, name="routes.json"):
        (tmp_path / name).write_text(content if isinstance(content, str) else json.dumps(content))
        return read_proposals(tmp_path / name, time_zone="Europe/Berlin")

    return read


def test_the_published_example_of_a_polyline_decodes():
    expected = [[-120.2, 38.5], [-120.95, 40.7], [-126.453, 43.252]]
    assert decode_polyline("_p~iF~ps|U_ulLnnqC_mqNvxq`@", 5).tolist() == expected


@given(st.lists(st.tuples(st.floats(-180, 180), st.floats(-90, 90)), min_size=1, max_size=5))
def test_polylines_survive_a_round_trip(points):
    np.testing.assert_allclose(decode_polyline(encode(points, 6), 6), points, atol=1e-6)


def test_lines_with_the_same_ends_are_one_query(read):
    features = [
        line(NORTH, name="north"),
        line(NORTH[::-1]),
        line(NORTH[0], "Point"),
        line([EAST[:2], EAST[1:]], "MultiLineString"),
        line(EAST, query_id=1, depart_at="2024-07-15 10:00", driver_id="007"),
    ]
    proposals = read({"type": "FeatureCollection", "features": features})
    named = [(proposal.query_id, proposal.name) for proposal in proposals]
    assert named == [("2", "north"), ("3", "route 2"), ("2", "route 3"), ("1", "route 4")]
    assert proposals[0].lon_lat.tolist() == NORTH
    assert (proposals[3].depart_at, proposals[3].driver_id) == (datetime(2024, 7, 15, 8, tzinfo=UTC), "007")


def test_gpx_routes_and_tracks(read):
    route = "".join(f'<rtept lon="{lon}" lat="{lat}"><name>turn</name></rtept>' for lon, lat in NORTH)
    track = "".join(
        f'<trkpt lon="{lon}" lat="{lat}"><time>2024-07-15T08:00:00Z</time></trkpt>' for lon, lat in EAST
    )
    text = f"<gpx><rte><name>A &amp; B</name>{route}</rte><trk><trkseg>{track}</trkseg></trk></gpx>"
    first, second = read(text, "routes.GPX")
    assert (first.name, first.lon_lat.tolist(), first.depart_at) == ("A & B", NORTH, None)
    assert (second.lon_lat.tolist(), second.depart_at) == (EAST, datetime(2024, 7, 15, 8, tzinfo=UTC))
    assert first.query_id == second.query_id


@pytest.mark.parametrize("precision", [5, 6, None])
@pytest.mark.parametrize("scale", [1, 0.1])  # near 0, 0 both precisions give possible degrees
def test_osrm_replies(read, precision, scale):
    def geometry(points):
        return encode(points, precision) if precision else {"type": "LineString", "coordinates": points}

    north, east = ((np.array(points) * scale).tolist() for points in (NORTH, EAST))
    steps = [{"geometry": geometry(part)} for part in (east[:2], east[1:], [east[2]] * 2)]
    routes = [{"geometry": geometry(north)}, {"geometry": geometry(east[::2]), "legs": [{"steps": steps}]}]
    proposals = read({"code": "Ok", "routes": routes, "waypoints": [{"location": north[0]}]})
    np.testing.assert_allclose([proposal.lon_lat for proposal in proposals], [north, east], atol=1e-9)
    assert [proposal.query_id for proposal in proposals] == ["1", "1"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"code": "NoRoute", "message": "Impossible route"}, "NoRoute: Impossible route"),
        ({"code": "Ok", "routes": [{"legs": []}]}, "overview=full"),
        ({"code": "Ok", "routes": [{"geometry": "_p~iF~ps|U_"}]}, "not a whole OSRM reply"),
        ({"code": "Ok", "routes": 3}, "not a whole OSRM reply"),
        ({"type": "FeatureCollection", "features": []}, "holds no routes"),
        (line([[37.7, -122.4], [37.8, -122.4]]), "not a longitude and a latitude"),
        (line([NORTH], "Polygon"), "feature 1.*Polygon"),
        (line([]), "fewer than two points"),
        ('{\n"type": ', "line 2: is not valid JSON"),
        pytest.param("[" * 100_000, "nested deeper", id="deep"),
    ],
)
def test_bad_files_are_refused_with_the_cause(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
