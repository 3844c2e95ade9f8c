"""Road numbers, destinations and roundabouts."""

import pytest

from tests.networks import edge_id, road, store_osm, store_roads


def signs(conn, start, end):
    statement = "SELECT ref, destinations, is_roundabout FROM edge WHERE id = %s"
    return conn.execute(statement, [edge_id(conn, start, end)]).fetchone()


@pytest.mark.parametrize("store", [store_osm, store_roads])
def test_each_direction_has_its_own_signs(conn, store):
    towns = {"destination": "Ash;Birch", "destination:ref": "A2", "destination:backward": "Cedar"}
    store(
        conn,
        [
            road(1, [(0, 0), (100, 0)], ref="B1;B2", **towns),
            road(2, [(100, 0), (100, 100)], destination="yes", junction="roundabout"),
            road(3, [(0, 0), (100, 100)], destination="Damson", oneway="-1"),
        ],
    )
    assert signs(conn, (0, 0), (100, 0)) == ("B1; B2", "A2: Ash, Birch", False)
    assert signs(conn, (100, 0), (0, 0)) == ("B1; B2", "Cedar", False)
    assert signs(conn, (100, 0), (100, 100)) == (None, None, True)
    assert signs(conn, (100, 100), (0, 0)) == (None, "Damson", False)


def test_signs_are_read_from_an_exports_other_tags(conn):
    store_roads(conn, [road(1, [(0, 0), (100, 0)], other_tags='"ref"=>"B1","destination"=>"Ash"')])
    assert signs(conn, (0, 0), (100, 0)) == ("B1", "Ash", False)


def test_a_map_with_only_a_new_sign_is_a_newer_map(conn):
    store_osm(conn, [road(1, [(0, 0), (100, 0)], name="Ash")])
    store_osm(conn, [road(1, [(0, 0), (100, 0)], name="Ash", ref="B1")], replace=True)
    assert signs(conn, (0, 0), (100, 0)) == ("B1", None, False)
