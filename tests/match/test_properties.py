"""What holds for any fixes at all, on a map with one-ways and banned turns."""

from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pathrank.arrays import starts_of
from pathrank.db import connect
from pathrank.match import driven_routes, match_tracks, prepare
from pathrank.match.routes import route_length_m
from pathrank.match.tracks import confidence
from pathrank.network.graph import load_graph
from tests.match.drives import degrees, drive
from tests.networks import restriction, road, store_osm


@pytest.fixture(scope="module")
def matcher(new_database):
    blocks = [
        (start, end)
        for x in range(0, 750, 150)
        for y in range(0, 750, 150)
        for start, end in [((x, y), (x + 150, y)), ((x, y), (x, y + 150))]
    ]
    way = {block: number for number, block in enumerate(blocks, 1)}
    along, across, up = ((0, 300), (150, 300)), ((150, 300), (300, 300)), ((300, 300), (300, 450))
    bans = [
        restriction("no_left_turn", way[along], [way[across]], way[up]),
        restriction("only_straight_on", way[(300, 0), (450, 0)], (450, 0), way[(450, 0), (600, 0)]),
    ]
    with connect(new_database()) as conn:
        roads = [road(number, block, oneway=number % 7 == 0) for block, number in way.items()]
        store_osm(conn, roads, restrictions=bans)
        graph = load_graph(conn)
    assert (graph.original_id != np.arange(len(graph.original_id))).any()
    return prepare(graph)


def walk(seed):
    """A walk along the grid that ignores its rules and its border, with noise and a clock of any kind."""
    random = np.random.default_rng(seed)
    steps = random.choice(
        [(150, 0), (0, 150), (-150, 0), (0, -150)], random.integers(1, 15), p=[0.35, 0.35, 0.15, 0.15]
    )
    corners_m = np.cumsum([random.integers(0, 3, 2) * 150, *steps], axis=0)
    fixes = drive(
        corners_m, every_s=random.choice([1, 5, 30, 120]), noise_m=random.choice([0, 5, 40]), seed=seed
    )
    fixes[:, 2] *= random.choice([1, 1, 1, 0, 0.05, 20])
    return fixes[: random.choice([None] * 10 + [0, 1])]


seeds = st.integers(0, 2**32)
batches = st.lists(seeds, min_size=10, max_size=20)


def match(matcher, batch):
    fixes = np.vstack(batch)
    return match_tracks(matcher, degrees(fixes).reshape(-1, 2), fixes[:, 2], starts_of(list(map(len, batch))))


def assert_drivable(graph, edges):
    for left, entered in pairwise(edges):
        assert entered in graph.turn_to[graph.turn_starts[left] : graph.turn_starts[left + 1]]


@given(batches)
def test_pieces_are_drivable_and_run_forward_in_time(matcher, seeds):
    batch = list(map(walk, seeds))
    pieces, spans, _ = match(matcher, batch)
    assert (pieces["first_fix"][1:] > pieces["last_fix"][:-1]).all()
    assert ((confidence(pieces) >= 0) & (confidence(pieces) <= 1)).all()
    assert ((spans["start"] >= 0) & (spans["start"] <= spans["end"]) & (spans["end"] <= 1)).all()
    for piece in pieces:
        path, clock_s = spans[piece["first_span"] : piece["end_span"]], batch[piece["trip"]][:, 2]
        assert_drivable(matcher.graph, path["edge"])
        driven_m = matcher.graph.length_m[path["edge"]] @ (path["end"] - path["start"])
        assert piece["length_m"] == pytest.approx(driven_m, abs=0.1)
        assert piece["fix_count"] + piece["strays"] > piece["last_fix"] - piece["first_fix"]
        times_s = np.array([clock_s[0], *path["enter_s"], piece["leave_s"], clock_s[-1]])
        assert (np.diff(times_s) >= -1e-6).all() if clock_s[-1] else np.isnan(times_s[1:-1]).all()


@given(batches)
def test_a_taught_route_is_drivable_and_no_longer_than_its_piece(matcher, seeds):
    matches = match(matcher, list(map(walk, seeds)))
    for piece, taught in driven_routes(matcher, matches):
        for route, *_ in [] if isinstance(taught, str) else taught:
            assert_drivable(matcher.graph, route.edge_ids)
            assert len(set(route.edge_ids[:-1])) == len(route.edge_ids) - 1
            assert 0 <= route.start_fraction < 1
            assert 0 < route.end_fraction <= 1
            assert 300 <= route_length_m(matcher.graph, route) <= matches.pieces["length_m"][piece] + 300.1


@given(seeds, seeds)
def test_a_match_does_not_depend_on_its_batch(matcher, seed, other):
    alone, together = match(matcher, [walk(seed)]), match(matcher, [walk(other), walk(seed)])
    spans = together.spans[len(together.spans) - len(alone.spans) :]
    assert (together.pieces["trip"] == 1).sum() == len(alone.pieces)
    for column in alone.spans.dtype.names:
        np.testing.assert_array_equal(spans[column], alone.spans[column])


def test_a_long_path_between_few_fixes_gets_the_room_that_it_needs(conn):
    angles = np.linspace(0, 2 * np.pi, 601)
    ring_m = 300 * np.column_stack([np.cos(angles), np.sin(angles)])
    store_osm(conn, [road(step + 1, ring_m[step : step + 2], oneway=True) for step in range(600)])
    laps = np.array([(*ring_m[150 * step % 600], 60 * step) for step in range(101)])
    pieces, spans, _ = match(prepare(load_graph(conn)), [laps])
    assert len(pieces) == 1
    assert len(spans) == pytest.approx(25 * 600, abs=10)
