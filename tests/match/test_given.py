"""Trips that come as lists of road ids."""

import pytest

from tests.match.drives import Outcome
from tests.networks import edge_id, road, store_roads


@pytest.fixture
def streets(conn):
    """a, b and c in a row; the dead end s leaves where a meets b."""
    lines = {
        "a": [(0, 0), (400, 0)],
        "b": [(800, 0), (400, 0)],
        "c": [(800, 0), (1200, 0)],
        "s": [(400, 0), (400, 150)],
        "far": [(0, 900), (400, 900)],
    }
    store_roads(conn, [road(name, points) for name, points in lines.items()])
    return conn


def test_direction_follows_from_continuity(streets):
    stops = [(0, 0), (400, 0), (800, 0), (1200, 0)]
    for road_ids, junctions in ("abc", stops), ("cba", stops[::-1]):
        trip = Outcome(streets, road_ids=list(road_ids))
        assert trip.route.edge_ids == [edge_id(streets, *junctions[i : i + 2]) for i in range(3)]
        assert (trip.pieces[0].times_s, trip.pieces[0].confidence) == (None, 1)


def test_a_spur_is_erased_and_the_trip_kept(streets):
    for road_ids in "assbc", "asbc":
        trip = Outcome(streets, road_ids=list(road_ids))
        assert (trip.roads, trip.taught) == (["a s b c"], "a b c")
    assert Outcome(streets, road_ids=list("assbc"), max_spur_m=200).route is None


def test_unknown_and_unjoined_roads_break_the_trip(streets):
    for road_ids, reason in (["a", "b", "?", "c"], "unknown road"), (["a", "b", "far"], "no route"):
        trip = Outcome(streets, road_ids=road_ids)
        assert [piece.break_reason for piece in trip.pieces] == [reason, None]
        assert (trip.roads[0], trip.reason) == ("a b", reason)
    assert Outcome(streets, road_ids=["?", "!"]).reason == "unknown road"


def test_a_road_with_many_junctions_is_left_where_the_next_begins(town):
    trip = Outcome(town, road_ids=["h0", "v4", "h3"])
    assert trip.roads == ["h0 v4 h3"]
    assert edge_id(town, (800, 200), (800, 400)) in trip.pieces[0].edge_ids
    assert edge_id(town, (800, 600), (800, 800)) not in trip.pieces[0].edge_ids
