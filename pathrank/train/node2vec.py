"""node2vec: a vector for each junction, from biased random walks and skip-gram with negative sampling."""

from typing import NamedTuple

import numpy as np
from numba import njit

from pathrank.arrays import Floats, Ints, starts_of
from pathrank.progress import progress

WALKS_PER_VERTEX = 10
WALK_LENGTH = 40
WINDOW = 5
NEGATIVES = 5
LEARNING_RATE = 0.025


class WalkGraph(NamedTuple):
    """Vertex v has the arcs `starts[v]:starts[v + 1]`."""

    starts: Ints
    target: Ints
    weight: Floats


def walk_graph(source: Ints, target: Ints, cost: Floats) -> WalkGraph:
    """A walk follows the direction of travel, and takes a road in inverse proportion to its cost."""
    order = np.argsort(source, kind="stable")
    counts = np.bincount(source, minlength=max(source.max(), target.max()) + 1)
    return WalkGraph(starts_of(counts), target[order], 1 / np.maximum(cost[order], 1e-3))


@njit(cache=True, nogil=True)
def biased_walks(graph: WalkGraph, first: Ints, draws: Floats, p: float, q: float) -> Ints:
    """A walk from each vertex of `first`, with a step for each of its uniform `draws`; -1 past a dead end."""
    walks = np.full((len(first), draws.shape[1] + 1), -1)
    for row in range(len(first)):
        walks[row, 0] = first[row]
        for step in range(draws.shape[1]):
            here, previous = walks[row, step], walks[row, step - 1]
            total = 0.0
            for arc in range(graph.starts[here], graph.starts[here + 1]):
                total += graph.weight[arc] * _bias(graph, previous, graph.target[arc], p, q)
            if total == 0:
                break
            left = total * draws[row, step]
            for arc in range(graph.starts[here], graph.starts[here + 1]):
                walks[row, step + 1] = graph.target[arc]
                left -= graph.weight[arc] * _bias(graph, previous, graph.target[arc], p, q)
                if left < 0:
                    break
    return walks


@njit(cache=True, nogil=True)
def _bias(graph: WalkGraph, previous: int, onward: int, p: float, q: float) -> float:
    if previous < 0:
        return 1.0
    if onward == previous:
        return 1 / p
    for arc in range(graph.starts[previous], graph.starts[previous + 1]):
        if graph.target[arc] == onward:
            return 1.0
    return 1 / q


@njit(cache=True, nogil=True, fastmath=True)
def _skip_gram(walks: Ints, vectors: Floats, contexts: Floats, rate: float, seed: int) -> None:
    np.random.seed(seed)
    change = np.zeros(vectors.shape[1], np.float32)
    for walk in walks:
        for place in range(len(walk)):
            if walk[place] < 0:
                break
            vector, reach = vectors[walk[place]], np.random.randint(1, WINDOW + 1)
            for near in range(max(place - reach, 0), min(place + reach + 1, len(walk))):
                if near == place or walk[near] < 0:
                    continue
                change[:] = 0
                for draw in range(NEGATIVES + 1):
                    # Junctions are about equally frequent, so negatives are drawn evenly.
                    context = contexts[np.random.randint(0, len(vectors)) if draw else walk[near]]
                    logit = np.float32(0)
                    for axis in range(len(vector)):
                        logit += vector[axis] * context[axis]
                    push = np.float32(rate * ((draw == 0) - 1 / (1 + np.exp(np.minimum(-logit, 20)))))
                    for axis in range(len(vector)):
                        change[axis] += push * context[axis]
                        context[axis] += push * vector[axis]
                for axis in range(len(vector)):
                    vector[axis] += change[axis]


def node2vec(graph: WalkGraph, size: int, *, p: float, q: float, seed: int) -> Floats:
    """(vertex, size), centred, and scaled to a standard deviation of 1."""
    random, count = np.random.default_rng(seed), len(graph.starts) - 1
    vectors = (random.random((count, size), np.float32) - 0.5) / size
    contexts = np.zeros_like(vectors)
    with progress("node2vec", WALKS_PER_VERTEX * count) as advance:
        for done in range(WALKS_PER_VERTEX):
            for first in np.array_split(random.permutation(count), count // 2000 + 1):
                walks = biased_walks(
                    graph, first, random.random((len(first), WALK_LENGTH - 1)), float(p), float(q)
                )
                rate = LEARNING_RATE * (1 - done / WALKS_PER_VERTEX)
                _skip_gram(walks, vectors, contexts, rate, int(random.integers(2**31)))
                advance(len(first))
    vectors -= vectors.mean(axis=0)
    return vectors / vectors.std()
