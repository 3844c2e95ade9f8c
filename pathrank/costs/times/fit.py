"""Fit the times of edges, turns and hours to the sections of past trips."""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array, hstack
from scipy.sparse.linalg import aslinearoperator

from pathrank.arrays import Floats, Ints
from pathrank.costs.times.regression import Regression, product
from pathrank.costs.times.terms import SLOTS, Design, NetworkTerms
from pathrank.costs.times.timings import Timings
from pathrank.costs.times.week import HOURS, IN_SLOT, PEAK_SLOWNESS, USUAL_WEEK, between_hours, hour_patterns
from pathrank.network.graph import RoadGraph

END_S = 8  # to pull away or to pull up; where fitting starts from
DAY_DEVIATION = 0.03  # weather and holidays
# Ages are counted in days that have trips. All evidence fades slowly; the level of all roads follows recent days.
HALF_LIFE_DAYS, RECENT_HALF_LIFE_DAYS = 180, 14


def one_hot(column: Ints, column_count: int | None = None) -> csr_array:
    """Row i has a 1 in `column[i]`. By default there are just enough columns."""
    shape = len(column), column_count or column.max() + 1
    starts = np.arange(len(column) + 1, dtype=np.int32)
    return csr_array((np.ones(len(column), np.float32), column.astype(np.int32), starts), shape)


def scaled_rows(factor: Floats, matrix: csr_array) -> csr_array:
    """In single precision, as these matrices are most of a fit's memory and time. Rows times 0 are left empty."""
    return diags_array(factor.astype(np.float32)) @ matrix


class Fitted(NamedTuple):
    """Times before the factor of the hour."""

    edge_s: Floats  # (slot, edge), without "any time"
    delay_s: Floats  # by turn
    end_s: float
    hour_factor: Floats

    def changed(self, graph: RoadGraph, by_edge: Floats) -> "Fitted":
        return self._replace(edge_s=self.edge_s * by_edge, delay_s=self.delay_s * by_edge[graph.turn_from])


class TimeFit:
    """The parts of a time are the (edge, slot) pairs and the turns that were driven, and a trip's ends."""

    def __init__(self, graph: RoadGraph, timings: Timings) -> None:
        self.graph, self.terms = graph, NetworkTerms(graph)
        hours, edge_count = between_hours(timings.hour), len(graph.length_m)
        parts = hstack([scaled_rows(mix, timings.edges) for mix in (hours @ IN_SLOT).T], format="csr")
        pairs, turn = (np.flatnonzero(np.bincount(one.indices)) for one in (parts, timings.turns))
        slot, edge = np.divmod(pairs, edge_count)
        self.edges, self.turns = Design(self.terms.of_edges(edge, slot)), Design(self.terms.of_turns(turn))
        self.edge_of_part = np.r_[edge, graph.original_id[graph.turn_from[turn]], 0]

        parts, ends = parts[:, pairs], csr_array(timings.end_count[:, None], dtype=np.float32)
        parts = hstack([parts, timings.turns[:, turn], ends], format="csr")
        # The hours start at the mean of their prior.
        parts = scaled_rows(np.exp(hours @ (PEAK_SLOWNESS * USUAL_WEEK)), parts)
        base_s = np.r_[graph.travel_time_s[edge], self.terms.usual_delay_s[turn], END_S]
        self.level = np.median((timings.taken_s + 1) / (product(parts, base_s) + 1))

        days, day = np.unique(timings.hour // 24, return_inverse=True)
        self.age_days = len(days) - 1 - day
        moments = hstack([hours, one_hot(day)], format="csr")
        by_part = block_diag([self.edges.matrix, self.turns.matrix, [[1.0]]], format="csr")
        by_moment = block_diag(
            [hour_patterns(hours), DAY_DEVIATION * diags_array(np.ones(len(days)))], format="csr"
        )
        self.by_moment = hstack([csr_array((by_moment.shape[0], by_part.shape[1])), by_moment], format="csr")
        by_part.resize(len(base_s), self.by_moment.shape[1])
        self.regression = Regression(
            parts,
            self.level * base_s,
            by_part,
            aslinearoperator(moments) @ aslinearoperator(self.by_moment),
            self.by_moment.power(2).T @ moments.mean(axis=0),
            timings.taken_s,
            timings.piece,
        )
        self.weight = 0.5 ** (self.age_days / HALF_LIFE_DAYS)

    def day_factors(self, coefficients: Floats) -> Floats:
        """By section: what its day did to it, which no forecast knows."""
        return np.exp((self.by_moment @ coefficients)[HOURS:][::-1][self.age_days])

    def lately(self, coefficients: Floats) -> float:
        """The factor of the last weeks' days, which a forecast takes for its own."""
        return float(
            np.average(self.day_factors(coefficients), weights=0.5 ** (self.age_days / RECENT_HALF_LIFE_DAYS))
        )

    def everywhere(self, coefficients: Floats) -> Fitted:
        graph, terms = self.graph, self.terms
        of_edges, of_turns, (of_end, *_) = np.split(
            coefficients, np.cumsum([self.edges.matrix.shape[1], self.turns.matrix.shape[1]])
        )
        edge, turn = graph.original_id, np.arange(len(graph.turn_to))
        by_edge = [self.edges.total(partial(terms.of_edges, slot=s), edge, of_edges) for s in range(SLOTS)]
        by_turn = self.turns.total(terms.of_turns, turn, of_turns)
        by_hour = PEAK_SLOWNESS * USUAL_WEEK + (self.by_moment @ coefficients)[:HOURS]
        return Fitted(
            graph.travel_time_s * np.exp(by_edge),
            terms.usual_delay_s * np.exp(by_turn),
            END_S * np.exp(of_end),
            self.level * self.lately(coefficients) * np.exp(by_hour),
        )
