"""Rank by learned costs alone, as pathrank.rank_routes() does in SQL.

Drivers are spread over the candidates by a logit of cost. A candidate's score follows from its cost and its
expected overlap with the one taken, so a route that shares much with its likely rivals can beat a lone cheap one.
"""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import scipy  # its optimizers then load only for a fit
from scipy.special import expit, log_softmax, logit, softmax

from pathrank.arrays import Floats
from pathrank.costs.sets import COST_SMOOTHING_S
from pathrank.db import Connection
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.chance import USUAL_WEIGHTS, fit_chance, with_chance
from pathrank.rankers.models import Model
from pathrank.rankers.offers import USUAL_OFFERS, choose_offers

MOST_FITTED_QUERIES = 4000
NEAREST_TEMPERATURE = 0.05  # candidates this close in label share the credit for being the one driven
# Errors between a query's likely candidates, which decide its order, count this much again.
ORDER_WEIGHT = 3.0
VOTING_LAYERS = 7  # in rank_routes()
PRIOR_WEIGHT = 0.1  # holds the fit to its starting values, which matters only with few trips
NO_PATH_LOGIT = -1e4  # for the padding of a query that has fewer candidates than others
JUST_BELOW = 0.999  # as a factor on a score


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
    chance_weights: Sequence[float] = USUAL_WEIGHTS

    def predict(self, choices: Choices) -> Prediction:
        return with_chance(choices, self.scored(choices, self.utility(choices)), self.chance_weights)

    def scored(self, choices: Choices, utility: Floats) -> Prediction:
        weight = softmax(utility, axis=1)
        logits = self.overlap_weight * overlap(choices, weight) + self.offset(choices)
        return Prediction(expit(logits), is_score=True, weight=weight[choices.is_path])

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

    def settings(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class RankRoutesTwin:
    """The model `costs`. Of a larger set of candidates, it uses those that rank_routes() would have found."""

    ranker: CostRanker

    def predict(self, choices: Choices) -> Prediction:
        voted = choices._replace(votes=_first_votes(choices))
        has_votes = voted.padded(voted.votes > 0)
        prediction = self.ranker.scored(voted, np.where(has_votes, self.ranker.utility(voted), NO_PATH_LOGIT))
        # The later layers only add routes for a large k, so none of theirs may come first.
        best = (voted.padded(prediction.merit) * has_votes).max(axis=1)[voted.path_query()]
        score = np.where(voted.votes > 0, prediction.merit, np.minimum(prediction.merit, JUST_BELOW * best))
        bits = choices.layer_bits.astype(np.int64)
        first_layer = np.where(bits > 0, np.log2(np.maximum(bits & -bits, 1)), np.inf)
        prediction = prediction._replace(merit=score, least_k=np.where(voted.votes > 0, 1, first_layer / 2))
        return with_chance(voted, prediction, self.ranker.chance_weights)


def _first_votes(choices: Choices) -> Floats:
    return (choices.layer_bits.astype(np.int64)[:, None] >> np.arange(VOTING_LAYERS) & 1).sum(axis=1) * 1.0


def overlap(choices: Choices, weight: Floats) -> Floats:
    """By path, the mean similarity to its query's paths under weights by (query, place)."""
    return np.einsum("qij,qj->qi", choices.similarity, weight)[choices.is_path]


def _excess(choices: Choices) -> Floats:
    return np.log((choices.cost + COST_SMOOTHING_S) / (choices.of_cheapest(choices.cost) + COST_SMOOTHING_S))


def fit_cost_ranker(batches: Iterable[Choices]) -> CostRanker:
    """Fit the logit to the candidates nearest the driven routes, then the scores to the labels."""
    sample: list[Choices] = []
    for choices in batches:
        sample.append(choices)
        if sum(len(one.query_id) for one in sample) >= MOST_FITTED_QUERIES:
            break
    if not sample:
        return CostRanker()
    ranker = _calibrated(_fit_scores(_fit_logit(CostRanker(), sample), sample), sample)
    return replace(ranker, chance_weights=fit_chance((one, ranker.predict(one)) for one in sample))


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


def _calibrated(ranker: CostRanker, sample: list[Choices]) -> CostRanker:
    """Scale and shift the scores' logits to suit the routes that are offered. No order changes."""
    offers = [choose_offers(one, ranker.predict(one), USUAL_OFFERS) for one in sample]
    logits = logit(np.concatenate([offered.score for offered in offers]).clip(1e-6, 1 - 1e-6))
    label = np.concatenate([one.label[offered.path] for one, offered in zip(sample, offers, strict=True)])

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


def as_in_sql(choices: Choices) -> Choices:
    """What rank_routes() would have found."""
    votes = _first_votes(choices)
    return choices._replace(votes=votes).subset(votes > 0)


def load(conn: Connection, model: Model) -> RankRoutesTwin:
    return RankRoutesTwin(CostRanker(**model.settings["weights_in_sql"]))
