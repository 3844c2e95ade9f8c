"""Biased walks, and the vectors learned from them."""

import numpy as np
import pytest

from pathrank.train.node2vec import biased_walks, node2vec, walk_graph


def two_way(links):
    a, b, cost = np.array(links).T
    return walk_graph(
        np.r_[a, b].astype(np.int64), np.r_[b, a].astype(np.int64), np.r_[cost, cost].astype(float)
    )


@pytest.mark.parametrize(("p", "q"), [(1.0, 1.0), (4.0, 0.5), (0.25, 3.0)])
def test_steps_follow_p_q_and_the_roads_costs(p, q):
    # From 0 to 1, a walk can go back, to 2, which is next to 0, or away to 3 or, by a dearer road, to 4.
    graph = two_way([(0, 1, 1), (0, 2, 1), (1, 2, 1), (1, 3, 1), (1, 4, 4)])
    walks = biased_walks(
        graph, np.zeros(40_000, np.int64), np.random.default_rng(0).random((40_000, 2)), p, q
    )
    onward = walks[walks[:, 1] == 1, 2]
    weights = np.array([1 / p, 0, 1, 1 / q, 1 / q / 4])
    assert np.bincount(onward) / len(onward) == pytest.approx(weights / weights.sum(), abs=0.012)


def test_a_walk_keeps_to_one_ways_and_stops_at_a_dead_end():
    graph = walk_graph(np.array([1, 0]), np.array([2, 1]), np.ones(2))
    walks = biased_walks(graph, np.arange(3), np.full((3, 3), 0.5), 1.0, 1.0)
    assert walks.tolist() == [[0, 1, 2, -1], [1, 2, -1, -1], [2, -1, -1, -1]]


def test_junctions_that_lie_close_get_like_vectors():
    ring = two_way([(vertex, (vertex + 1) % 60, 1) for vertex in range(60)])
    vectors = node2vec(ring, 16, p=1, q=1, seed=0)
    near, far = (np.linalg.norm(vectors - np.roll(vectors, steps, axis=0), axis=1) for steps in (1, 30))
    assert near.max() < far.min()
    assert np.array_equal(vectors, node2vec(ring, 16, p=1, q=1, seed=0))
    assert not np.array_equal(vectors, node2vec(ring, 16, p=1, q=4, seed=0))
