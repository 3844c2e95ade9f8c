"""What a road's or a turn's time is made of: a sum of terms in its logarithm, each under a prior of its own.

Broad terms (class, district) speak for roads that no trip drove; narrow ones take over as trips come in.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array, hstack

from pathrank.arrays import Floats, Ints
from pathrank.network.attributes import MINORNESS, edge_attributes, turn_attributes
from pathrank.network.graph import RoadGraph
from pathrank.network.stretches import streets, stretches

SLOTS = 5
BEND_S, JUNCTION_S = 0.75, 3.75  # the delays that fitting starts from
EXPRESSWAY_MINORNESS = 0.2  # classes below this get surfaces of their own
ROWS_PER_SUM = 50_000


class Term(NamedTuple):
    """Row i adds up the coefficients named `keys[i]`, times `weights[i]`. Each has a standard normal prior."""

    keys: Ints
    weights: Floats


class NetworkTerms:
    """The terms of a network's edges and turns. Each one's first number is the standard deviation of its prior."""

    def __init__(self, graph: RoadGraph) -> None:
        self.graph = graph
        self.edge_attributes, self.turn_attributes = edge_attributes(graph), turn_attributes(graph)
        self.stretch, self.street = stretches(graph), streets(graph)
        first, last = graph.point_starts[:-1], graph.point_starts[1:] - 1
        self.middle_m = (graph.point_xy_m[first] + graph.point_xy_m[last]) / 2
        self.usual_delay_s = np.where(self.turn_attributes[:, 0], JUNCTION_S, BEND_S)

    def of_edges(self, edge: Ints, slot: Ints | int) -> Iterator[Term]:
        road_class, middle_m = self.graph.road_class[edge], self.middle_m[edge]
        is_expressway = (MINORNESS[road_class] < EXPRESSWAY_MINORNESS).astype(np.int64)
        yield _by_group(0.3, road_class)
        yield _by_value(0.2, self.edge_attributes[edge])
        yield _by_place(0.15, middle_m, cell_m=2000, layer=is_expressway)
        yield _by_place(0.08, middle_m, cell_m=500, layer=is_expressway)
        yield _by_group(0.06, self.street[edge])
        yield _by_group(0.12, self.stretch[edge])
        yield _by_group(0.15, edge)
        yield _by_group(0.04, road_class * SLOTS + slot)
        yield _by_place(0.08, middle_m, cell_m=1500, layer=2 * slot + is_expressway)
        yield _by_group(0.08, self.stretch[edge] * SLOTS + slot)

    def of_turns(self, turn: Ints) -> Iterator[Term]:
        left, entered = (
            self.graph.original_id[edges[turn]] for edges in (self.graph.turn_from, self.graph.turn_to)
        )
        yield _by_group(0.5, np.zeros_like(turn))
        yield _by_value(0.5, self.turn_attributes[turn])
        yield _by_place(0.3, self.middle_m[left], cell_m=1000, layer=np.zeros_like(turn))
        yield _by_group(0.7, left)
        yield _by_group(0.55, left.astype(np.int64) * len(self.middle_m) + entered)


class Design:
    """Terms as a matrix, with a column for each coefficient that these rows use."""

    def __init__(self, terms: Iterable[Term]) -> None:
        self.keys, blocks = [], []
        for keys, weights in terms:
            known, column = np.unique(keys, return_inverse=True)
            starts = np.arange(len(keys) + 1) * keys.shape[1]
            self.keys.append(known)
            blocks.append(csr_array((weights.ravel(), column.ravel(), starts), (len(keys), len(known))))
        self.matrix = hstack(blocks, format="csr")

    def total(self, terms_of: Callable[[Ints], Iterable[Term]], rows: Ints, coefficients: Floats) -> Floats:
        """The same terms summed for other rows. A coefficient that was never fitted is 0."""
        batches = np.array_split(rows, 1 + len(rows) // ROWS_PER_SUM)
        return np.concatenate([self._sum(terms_of(batch), coefficients) for batch in batches])

    def _sum(self, terms: Iterable[Term], coefficients: Floats) -> Floats:
        total, by_term = np.zeros(1), np.split(coefficients, np.cumsum([len(keys) for keys in self.keys]))
        for (keys, weights), known, values in zip(terms, self.keys, by_term[:-1], strict=True):
            place = np.searchsorted(known, keys)
            is_known = np.r_[known, 0][place] == keys
            total = total + (weights * is_known * np.r_[values, 0][place]).sum(axis=1)
        return total


def _by_group(deviation: float, group: Ints) -> Term:
    return Term(group[:, None], np.full((len(group), 1), deviation))


def _by_value(deviation: float, values: Floats) -> Term:
    return Term(np.indices(values.shape)[1], deviation * values)


def _by_place(deviation: float, xy_m: Floats, cell_m: float, layer: Ints) -> Term:
    """A smooth surface for each layer, from the four corners of the grid cell around each place."""
    xy = xy_m / cell_m
    corners = np.floor(xy)[:, None] + [[0, 0], [0, 1], [1, 0], [1, 1]]
    keys = (corners @ [2**32, 2**4] + layer[:, None]).astype(np.int64)
    return Term(keys, deviation * (1 - np.abs(corners - xy[:, None])).prod(axis=2))
