"""The chance that a driver takes this exact route. pathrank._choose_routes() is the same in SQL.

A ranker's weights sum to 1 over the candidates, but a driver often takes none of them. So the weight of a route
and its near-copies is only one input of a logistic regression, beside the score and the length of the trip.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import scipy  # its optimizers then load only for a fit
from scipy.special import expit, log_expit

from pathrank.arrays import Floats
from pathrank.rankers.base import Prediction
from pathrank.rankers.choices import Choices
from pathrank.rankers.offers import USUAL_OFFERS, choose_offers

SAME_ROUTE = 0.9  # the similarity from which two routes count as one
USUAL_WEIGHTS = (0.6, 0.6, -0.05, -1.0)  # about those of taxi fleets; a fit starts from them
PRIOR_ROUTES = 5  # the weight of those starting values, in offered routes
ODDS_SMOOTHING = 0.02  # keeps the log odds of 0 and 1 finite


def with_chance(choices: Choices, prediction: Prediction, weights: Sequence[float]) -> Prediction:
    chance = expit(_inputs(choices, prediction) @ np.array(weights))
    return prediction._replace(chance=np.minimum(chance, prediction.merit))


def fit_chance(predicted: Iterable[tuple[Choices, Prediction]]) -> list[float]:
    """The weights that suit the routes that are offered."""
    rows = [np.zeros((0, len(USUAL_WEIGHTS) + 1))]
    for choices, prediction in predicted:
        offered = choose_offers(choices, prediction, USUAL_OFFERS).path
        rows.append(np.c_[_inputs(choices, prediction), choices.label >= SAME_ROUTE][offered])
    inputs, is_taken = np.hsplit(np.vstack(rows), [-1])
    signed = inputs * (2 * is_taken - 1)

    def negative_log_likelihood(weights: Floats) -> float:
        return float(
            PRIOR_ROUTES * ((weights - USUAL_WEIGHTS) ** 2).sum() - log_expit(signed @ weights).sum()
        )

    return scipy.optimize.minimize(negative_log_likelihood, USUAL_WEIGHTS).x.tolist()


def _inputs(choices: Choices, prediction: Prediction) -> Floats:
    """(path, input)."""
    is_same = (5 * choices.similarity - 4).clip(0)  # half at SAME_ROUTE
    same_weight = np.einsum("qij,qj->qi", is_same, choices.padded(prediction.weight))[choices.is_path]
    odds = [
        (share + ODDS_SMOOTHING) / (1 + ODDS_SMOOTHING - share) for share in (same_weight, prediction.merit)
    ]
    return np.column_stack([*np.log(odds), choices.log_km(), np.ones_like(same_weight)])
