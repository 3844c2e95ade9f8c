"""Rank by learned costs alone, as pathrank.rank_routes() does in SQL.

Drivers are spread over the candidates by a logit of cost. A candidate's score follows from its expected
overlap with the one taken, so a route that shares much with its likely rivals beats a lone cheap one.
"""

from collections.abc import Iterable
from dataclasses import asdict, astuple, dataclass

import numpy as np
from scipy.optimize import least_squares
from scipy.special import expit, softmax

from pathrank.arrays import Bools, Floats
from pathrank.db import Connection
from pathrank.models import Model
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices

MOST_FITTED_QUERIES = 4000
# How hard the fit is held to the starting values; it matters only with few trips.
PRIOR_WEIGHT = 0.1


@dataclass(frozen=True)
class CostRanker:
    cost_weight: float = 8.0
    vote_weight: float = 0.5
    overlap_weight: float = 4.0
    length_weight: float = 0.0
    bias: float = -2.0

    def predict(self, choices: Choices) -> Prediction:
        score, weight = self._padded_scores(*_inputs(choices))
        return Prediction(score[choices.is_path], is_score=True, weight=weight[choices.is_path])

    def utility(self, choices: Choices) -> Floats:
        """(query, place); the logit's input."""
        is_path, _, log_cost, log_votes, _ = _inputs(choices)
        return self._utility(is_path, log_cost, log_votes)

    def _utility(self, is_path: Bools, log_cost: Floats, log_votes: Floats) -> Floats:
        return np.where(is_path, self.vote_weight * log_votes - self.cost_weight * log_cost, -1e4)

    def _padded_scores(
        self, is_path: Bools, similarity: Floats, log_cost: Floats, log_votes: Floats, log_km: Floats
    ) -> tuple[Floats, Floats]:
        weight = softmax(self._utility(is_path, log_cost, log_votes), axis=1)
        overlap = np.einsum("qij,qj->qi", similarity, weight)
        return expit(self.overlap_weight * overlap + self.length_weight * log_km + self.bias), weight

    def settings(self) -> dict[str, float]:
        return asdict(self)


def _inputs(choices: Choices) -> tuple[Bools, Floats, Floats, Floats, Floats]:
    # The 30 s keep a few seconds from counting for much on a very short trip.
    log_cost = choices.padded(np.log(choices.cost + 30))
    log_km = np.log(choices.padded(choices.length_m)[:, :1] / 1000 + 0.1) * choices.is_path
    log_votes = choices.padded(np.log(choices.votes))
    return choices.is_path, choices.similarity, (log_cost - log_cost[:, :1]) * choices.is_path, log_votes, log_km


def fit_cost_ranker(batches: Iterable[Choices]) -> CostRanker:
    """Least squares between scores and labels, over the first few thousand queries."""
    inputs, labels, queries = [], [], 0
    for choices in batches:
        inputs.append(_inputs(choices))
        labels.append(choices.label)
        queries += len(choices.query_id)
        if queries >= MOST_FITTED_QUERIES:
            break
    start = np.array(astuple(CostRanker()))

    def errors(values: Floats) -> Floats:
        scores = [CostRanker(*values)._padded_scores(*batch)[0][batch[0]] for batch in inputs]
        return np.r_[np.concatenate(scores) - np.concatenate(labels), PRIOR_WEIGHT * (values - start)]

    # More cost never attracts, and more overlap never repels.
    lowest = [0, -np.inf, 0.1, -np.inf, -np.inf]
    return CostRanker(*least_squares(errors, start, bounds=(lowest, np.inf), ftol=1e-5).x.tolist())


def load(conn: Connection, model: Model) -> CostRanker:
    return CostRanker(**model.settings)
