"""Fit the chance that a driver takes this exact route, which pathrank._choose_routes() works out."""

from collections.abc import Iterable

import numpy as np
import scipy  # its optimizers then load only for a fit
from scipy.special import log_expit

from pathrank.arrays import Floats
from pathrank.db import Connection
from pathrank.rankers.base import Ranker
from pathrank.rankers.choices import Choices
from pathrank.rankers.offers import choose_offers

SAME_ROUTE = 0.9  # the similarity from which two routes count as one
USUAL_WEIGHTS = (0.6, 0.6, -0.05, -1.0)  # about those of taxi fleets; a fit starts from them
PRIOR_ROUTES = 5  # the weight of those starting values, in offered routes


def fit_chance(conn: Connection, ranker: Ranker, batches: Iterable[Choices]) -> list[float]:
    """The weights that suit the routes that are offered."""
    rows: list[Floats] = [np.zeros((0, len(USUAL_WEIGHTS)))]
    for choices in batches:
        offers, sign = choose_offers(conn, ranker, choices), np.where(choices.label >= SAME_ROUTE, 1, -1)
        rows.append((offers.chance_inputs * sign[:, None])[offers.offered])
    signed = np.vstack(rows)

    def negative_log_likelihood(weights: Floats) -> float:
        return float(
            PRIOR_ROUTES * ((weights - USUAL_WEIGHTS) ** 2).sum() - log_expit(signed @ weights).sum()
        )

    return scipy.optimize.minimize(negative_log_likelihood, USUAL_WEIGHTS).x.tolist()
