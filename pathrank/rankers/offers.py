"""From scored candidates to the few routes worth offering. pathrank._choose_routes() is the same in SQL.

The best-scored comes first. Each further one is that which brings the offer closest to the drivers not yet
served, so near-copies of a good route give way to the real alternatives.
"""

from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices

MOST_SIMILARITY = 0.85
LEAST_OWN_ROAD_M = 50
MOST_COST_RATIO = 1.5
USUAL_OFFERS = 3  # the k for which scores and chances are calibrated
TIE_BREAK_WEIGHT = 0.001  # of the score, among routes that serve equally many drivers


class Offers(NamedTuple):
    """A row for each offered route, by query and then by rank."""

    row: Ints  # the query's row in the batch
    place: Ints  # the candidate's place among its query's, from 0
    path: Ints  # its row among the batch's paths
    rank: Ints
    score: Floats  # nan where the ranker gives none
    probability: Floats
    chance: Floats


def choose_offers(choices: Choices, prediction: Prediction, k: int) -> Offers:
    rows = np.arange(len(choices.query_id))
    merit = np.where(choices.is_path, choices.padded(prediction.merit), -np.inf)
    cost, length_m = choices.padded(choices.cost), choices.padded(choices.length_m)
    weight = None if prediction.weight is None else choices.padded(prediction.weight)
    is_open = choices.is_path.copy()
    if prediction.least_k is not None:
        is_open &= choices.padded(prediction.least_k) <= k
    is_offered = np.zeros_like(is_open)
    served = np.zeros(is_open.shape)  # each candidate's similarity to the offer most like it
    gain = merit
    for _ in range(min(k, is_open.shape[1])):
        best = np.where(is_open, gain, -np.inf).argmax(axis=1)
        is_offered[rows, best] |= is_open[rows, best]
        alike = choices.similarity[rows, best]
        shared_m = alike / (1 + alike) * (length_m + length_m[rows, best, None])
        is_open &= (alike < MOST_SIMILARITY) & (length_m - shared_m >= LEAST_OWN_ROAD_M)
        is_open &= cost <= MOST_COST_RATIO * cost[:, :1]
        served = np.maximum(served, alike)
        if weight is not None:
            gain = np.einsum("qij,qj->qi", np.maximum(choices.similarity, served[:, None]), weight)
            gain = gain + TIE_BREAK_WEIGHT * merit

    probability = np.full(is_open.shape, np.nan)
    if weight is not None:
        nearest = np.where(is_offered[:, None], choices.similarity, -1).argmax(axis=2)
        probability[:] = 0
        np.add.at(probability, (rows[:, None], nearest), weight)
        probability /= probability.sum(axis=1, keepdims=True)
    by_merit = np.argsort(np.where(is_offered, -merit, np.inf), axis=1, kind="stable")
    row, rank = np.nonzero(np.take_along_axis(is_offered, by_merit, axis=1))
    place = by_merit[row, rank]
    path = choices.padded(np.arange(len(choices.cost)))[row, place]
    score = prediction.merit[path].astype(np.float64) if prediction.is_score else np.full(len(path), np.nan)
    chance = np.full(len(path), np.nan) if prediction.chance is None else prediction.chance[path]
    return Offers(row, place, path, rank + 1, score, probability[row, place], chance)
