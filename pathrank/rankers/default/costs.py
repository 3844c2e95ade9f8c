"""Fit the score by learned costs alone: the model `costs`, and what the network corrects.

Drivers are spread over the candidates by a logit of cost. A candidate's score follows from its cost and its
expected overlap with the one taken, so a route that shares much with its likely rivals can beat a lone cheap one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace

import numpy as np
import scipy  # its optimizers then load only for a fit
from scipy.special import expit, log_softmax, logit, softmax

from pathrank.arrays import Floats
from pathrank.costs.sets import COST_SMOOTHING_S
from pathrank.db import Connection, scalar
from pathrank.rankers.base import CostsInSql, Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.chance import USUAL_WEIGHTS, fit_chance
from pathrank.rankers.models import Model
from pathrank.rankers.offers import choose_offers

MOST_FITTED_QUERIES = 4000
NEAREST_TEMPERATURE = 0.05  # candidates this close in label share the credit for being the one driven
# Errors between a query's likely candidates, which decide its order, count this much again.
ORDER_WEIGHT = 3.0
PRIOR_WEIGHT = 0.1  # holds the fit to its starting values, which matters only with few trips
NO_PATH_LOGIT = -1e4  # for the padding of a query that has fewer candidates than others


@dataclass(frozen=True)
class CostRanker:
    cost_weight: float = 8.0
    vote_weight: float = 0.5
    overlap_weight: float = 3.0
    excess_weight: float = 0.5
    length_weight: float = 0.0
    bias: float = -1.5
    from_heading_weight: float = 0.0
    to_heading_weight: float = 0.0
    chance_weights: Sequence[float] | None = None

    def predict(self, choices: Choices) -> Prediction:
        return self.scored(choices, self.utility(choices))

    def scored(self, choices: Choices, utility: Floats) -> Prediction:
        weight = softmax(utility, axis=1)
        logits = self.overlap_weight * overlap(choices, weight) + self.offset(choices)
        return Prediction(expit(logits), True, weight[choices.is_path], self.chance_weights)

    def utility(self, choices: Choices) -> Floats:
        """(query, place); the logit's input."""
        by_path = self.vote_weight * choices.log_votes() - self.cost_weight * _excess(choices)
        return np.where(choices.is_path, choices.padded(by_path), NO_PATH_LOGIT)

    def offset(self, choices: Choices) -> Floats:
        """By path, the terms of the score's logit other than the overlap."""
        return (
            self.length_weight * choices.log_km()
            - self.excess_weight * np.sqrt(_excess(choices))
            + choices.has_headings() @ np.array([self.from_heading_weight, self.to_heading_weight])
            + self.bias
        )


def overlap(choices: Choices, weight: Floats) -> Floats:
    """By path, the mean similarity to its query's paths under weights by (query, place)."""
    return np.einsum("qij,qj->qi", choices.similarity, weight)[choices.is_path]


def _excess(choices: Choices) -> Floats:
    return np.log((choices.cost + COST_SMOOTHING_S) / (choices.of_cheapest(choices.cost) + COST_SMOOTHING_S))


def fit_cost_ranker(conn: Connection, batches: Iterable[Choices]) -> CostRanker:
    """Fit the logit to the candidates nearest the driven routes, then the scores to the labels."""
    sample = _sample(batches)
    return (
        _calibrated(conn, _fit_scores(_fit_logit(CostRanker(), sample), sample), sample)
        if sample
        else CostRanker()
    )


def fit_costs_model(conn: Connection, batches: Iterable[Choices]) -> CostsInSql:
    """On what rank_routes() would have found. Its few candidates overlap more than those that the network sees."""
    voting_layers, sample = np.arange(scalar(conn, "SELECT _layers_for(1)")), []
    for choices in _sample(batches):
        votes = (choices.layer_bits.astype(np.int64)[:, None] >> voting_layers & 1).sum(axis=1)
        sample.append(choices._replace(votes=votes * 1.0).subset(votes > 0))
    ranker = replace(fit_cost_ranker(conn, sample), chance_weights=USUAL_WEIGHTS)
    return CostsInSql(asdict(replace(ranker, chance_weights=fit_chance(conn, ranker, sample))))


def _sample(batches: Iterable[Choices]) -> list[Choices]:
    sample: list[Choices] = []
    for choices in batches:
        sample.append(choices)
        if sum(len(one.query_id) for one in sample) >= MOST_FITTED_QUERIES:
            break
    return sample


def _fit_logit(start: CostRanker, sample: list[Choices]) -> CostRanker:
    nearest = [
        softmax(np.where(one.is_path, one.padded(one.label) / NEAREST_TEMPERATURE, NO_PATH_LOGIT), axis=1)
        for one in sample
    ]
    first = np.array([start.cost_weight, start.vote_weight])

    def ranker(values: Floats) -> CostRanker:
        return replace(start, cost_weight=float(values[0]), vote_weight=float(values[1]))

    def negative_log_likelihood(values: Floats) -> float:
        log_weights = (log_softmax(ranker(values).utility(one), axis=1) for one in sample)
        total = sum(-(target * log).sum() for target, log in zip(nearest, log_weights, strict=True))
        return float(total + PRIOR_WEIGHT * ((values - first) ** 2).sum())

    return ranker(
        scipy.optimize.minimize(negative_log_likelihood, first, bounds=[(0, 100), (0, 10)], tol=1e-7).x
    )


def _fit_scores(start: CostRanker, sample: list[Choices]) -> CostRanker:
    weights = [softmax(start.utility(one), axis=1) for one in sample]
    terms = [
        [
            overlap(one, weight),
            -np.sqrt(_excess(one)),
            one.log_km(),
            np.ones_like(one.cost),
            *one.has_headings().T,
            weight[one.is_path],
            one.label,
        ]
        for one, weight in zip(sample, weights, strict=True)
    ]
    *inputs, share, label = np.hstack(terms)
    counts = np.concatenate([one.is_path.sum(axis=1) for one in sample])
    row = np.repeat(np.arange(len(counts)), counts)
    first = np.array([start.overlap_weight, start.excess_weight, start.length_weight, start.bias, 0, 0])

    def errors(values: Floats) -> Floats:
        error = expit(values @ inputs) - label
        in_order = np.sqrt(share * counts[row]) * (error - np.bincount(row, share * error)[row])
        return np.r_[error, ORDER_WEIGHT * in_order, PRIOR_WEIGHT * (values - first)]

    # More overlap never repels, and more cost never attracts.
    fitted = scipy.optimize.least_squares(
        errors, first, bounds=([0.1, 0, *[-np.inf] * 4], np.inf), ftol=1e-6
    ).x
    return CostRanker(start.cost_weight, start.vote_weight, *fitted.tolist())


def _calibrated(conn: Connection, ranker: CostRanker, sample: list[Choices]) -> CostRanker:
    """Scale and shift the scores' logits to suit the routes that are offered. No order changes."""
    offers = [choose_offers(conn, ranker, one) for one in sample]
    logits = logit(np.concatenate([one.score[one.offered] for one in offers]).clip(1e-6, 1 - 1e-6))
    label = np.concatenate([choices.label[one.offered] for choices, one in zip(sample, offers, strict=True)])

    def errors(values: Floats) -> Floats:
        return np.r_[expit(values[0] * logits + values[1]) - label, PRIOR_WEIGHT * (values - [1, 0])]

    slope, shift = scipy.optimize.least_squares(errors, [1, 0], bounds=([0.5, -np.inf], np.inf)).x.tolist()
    return replace(
        ranker,
        overlap_weight=slope * ranker.overlap_weight,
        excess_weight=slope * ranker.excess_weight,
        length_weight=slope * ranker.length_weight,
        bias=slope * ranker.bias + shift,
        from_heading_weight=slope * ranker.from_heading_weight,
        to_heading_weight=slope * ranker.to_heading_weight,
    )


def load(conn: Connection, model: Model) -> CostsInSql:
    return CostsInSql(model.settings["weights"])
