"""How far the network is to be believed on a query.

It has learned what to do with few precedents only if it trained on queries that had few. A fleet of shuttles gives
it none of those. So its correction counts by the number of training queries that had as little to go on.
"""

from collections.abc import Sequence

import numpy as np

from pathrank.arrays import Floats

QUERIES_TO_TRUST = 300
# A training query counts as alike if it had at most this many times the precedents, plus this many.
ALIKE_FACTOR, ALIKE_TRIPS = 2, 0.1


def fewest_precedents(by_training_query: Floats) -> list[float]:
    """All that `trust` needs of the training queries' weighted counts of precedents."""
    return np.sort(by_training_query)[:QUERIES_TO_TRUST].astype(float).round(3).tolist()


def trust(precedents: Floats, fewest: Sequence[float]) -> Floats:
    """By query, 0 to 1. With no record of the training queries, 1."""
    if not fewest:
        return np.ones(len(precedents))
    return np.searchsorted(fewest, ALIKE_FACTOR * precedents + ALIKE_TRIPS) / len(fewest)
