"""The turn graph holds exactly the legal walks, however restrictions overlap."""

from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.ingest.roads.edges import build_edges
from pathrank.ingest.roads.osm import read_osm
from pathrank.ingest.roads.turns import build_turns
from tests.ingest.roads.drawn import driven_m
from tests.networks import lon_lat, restriction, road, write_osm

CORNERS = list(product((0, 100, 200), (0, 100)))
NEIGHBOURS = {a: [b for b in CORNERS if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 100] for a in CORNERS}
SIDES = [(a, b) for a in CORNERS for b in NEIGHBOURS[a] if a < b]
WAY = {step: way for way, side in enumerate(SIDES, 1) for step in (side, side[::-1])}
WALK_STEPS = 6


def walks(steps):
    found = [(corner,) for corner in CORNERS]
    for _ in range(steps):
        found = [(*walk, following) for walk in found for following in NEIGHBOURS[walk[-1]]]
    return found


MOVES = [walk for steps in (2, 3, 4) for walk in walks(steps) if len(set(walk)) == len(walk)]
U_TURNS = [walk for walk in walks(2) if walk[0] == walk[2]]


def breaks(walk, kind, move):
    for start in range(len(walk)):
        ahead = walk[start : start + len(move)]
        if ahead == move if kind == "no" else ahead[:2] == move[:2] and ahead != move[: len(ahead)]:
            return True
    return False


def as_relation(kind, move):
    first, *via, last = (WAY[step] for step in pairwise(move))
    return restriction(f"{kind}_{'u_turn' if move in U_TURNS else 'left_turn'}", first, via or move[1], last)


@given(st.lists(st.tuples(st.sampled_from(["no", "only"]), st.sampled_from(MOVES + U_TURNS)), max_size=6))
def test_walks_in_the_graph_are_the_legal_ones(tmp_path_factory, rules):
    file = write_osm(
        tmp_path_factory.getbasetemp() / "restricted.osm",
        [road(WAY[side], side) for side in SIDES],
        restrictions=[as_relation(*rule) for rule in rules],
    )
    roads = read_osm(file, None)
    graph = build_turns(roads, build_edges(roads))
    corner = [{lon_lat(*c): c for c in CORNERS}[tuple(point)] for point in roads.lon_lat.round(7).tolist()]
    ends = zip(graph.edges.first_point, graph.edges.last_point, strict=True)
    found = [
        (edge, (corner[a], corner[b])) for edge, (a, b) in enumerate(ends) if graph.original[edge] == edge
    ]
    for _ in range(WALK_STEPS - 1):
        found = [
            (following, (*walk, corner[graph.edges.last_point[following]]))
            for edge, walk in found
            for following in graph.to_edge[graph.from_edge == edge]
        ]
    legal = [walk for walk in walks(WALK_STEPS) if not any(breaks(walk, *rule) for rule in rules)]
    assert sorted(walk for _, walk in found) == sorted(legal)
    assert graph.restrictions_used == len(rules)


SOUTH, JUNCTION, LEFT, RIGHT = (0, -100), (0, 0), (-100, 0), (100, 0)


@pytest.mark.parametrize(
    ("kind", "oneway", "open_ends"),
    [
        ("no_left_turn", "no", [RIGHT]),
        ("no_right_turn", "no", [LEFT]),
        ("only_left_turn", "no", [LEFT]),
        ("only_right_turn", "no", [RIGHT]),
        ("no_left_turn", "yes", [RIGHT]),
        ("no_entry", "no", []),
    ],
)
def test_onto_a_way_that_is_not_split_the_sign_says_which_turn(db, tmp_path, kind, oneway, open_ends):
    roads = [road(1, [SOUTH, JUNCTION]), road(2, [LEFT, JUNCTION, RIGHT], oneway=oneway)]
    file = write_osm(tmp_path / "r.osm", roads, restrictions=[restriction(kind, 1, JUNCTION, 2)])
    assert [end for end in (LEFT, RIGHT) if driven_m(db, file, SOUTH, end) == 200] == open_ends


def test_from_a_way_that_is_not_split_the_sign_binds_one_direction(db, tmp_path):
    roads = [road(1, [SOUTH, JUNCTION]), road(2, [LEFT, JUNCTION, RIGHT])]
    file = write_osm(tmp_path / "r.osm", roads, restrictions=[restriction("no_left_turn", 2, JUNCTION, 1)])
    assert [start for start in (LEFT, RIGHT) if driven_m(db, file, start, SOUTH) == 200] == [LEFT]
