"""The path-size logit: a logit on a path's totals, corrected for the roads that it shares with its rivals."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from pathrank.arrays import Bools, Floats, Ints
from pathrank.db import Connection
from pathrank.network.graph import load_graph
from pathrank.rankers.base import Prediction
from pathrank.rankers.baselines.totals import TOTALS, PathTotals
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model

TERMS = (*TOTALS, "log_path_size")
# On standardised terms. It keeps the coefficients finite where a few trips separate perfectly.
RIDGE = 0.5


def path_sizes(totals: PathTotals, choices: Choices) -> Floats:
    """The share of each path that is its own, where n paths on an edge own 1 / n of it each."""
    graph = totals.graph
    step_query = np.repeat(choices.path_query(), np.diff(choices.starts))
    keys = step_query * len(graph.length_m) + graph.original_id[choices.edge_id]
    _, key_of_step, users = np.unique(keys, return_inverse=True, return_counts=True)
    own_m = graph.length_m[choices.edge_id] * choices.share / users[key_of_step]
    return (np.add.reduceat(own_m, choices.starts[:-1]) + 1e-9) / (choices.length_m + 1e-9)


def terms(totals: PathTotals, choices: Choices) -> Floats:
    """(path, TERMS)."""
    return np.column_stack([totals(choices), np.log(path_sizes(totals, choices))])


def fit_logit(by_place: Floats, is_path: Bools, chosen: Ints, ridge: float = RIDGE) -> Floats:
    """The coefficients, by maximum likelihood, from (query, place, term) and each query's chosen place."""
    # Only differences within a query matter.
    differences = (by_place - by_place[np.arange(len(chosen)), chosen][:, None]) * is_path[:, :, None]
    scale = np.sqrt((differences**2).sum(axis=(0, 1)) / max(is_path.sum(), 1))
    scale[scale < 1e-9] = 1
    differences /= scale

    def loss(values: Floats) -> tuple[float, Floats]:
        log_share = log_softmax(np.where(is_path, differences @ values, -np.inf), axis=1)
        gradient = np.tensordot(np.exp(log_share), differences, 2) + ridge * values
        return ridge / 2 * values @ values - log_share[np.arange(len(chosen)), chosen].sum(), gradient

    return minimize(loss, np.zeros(len(scale)), jac=True, method="L-BFGS-B", tol=1e-10).x / scale


@dataclass(frozen=True)
class PathSizeLogit:
    totals: PathTotals
    coefficients: Floats

    def predict(self, choices: Choices) -> Prediction:
        utility = terms(self.totals, choices) @ self.coefficients
        share = softmax(np.where(choices.is_path, choices.padded(utility), -np.inf), axis=1)
        return Prediction(utility, weight=share[choices.is_path])


def load(conn: Connection, model: Model) -> PathSizeLogit:
    coefficients = np.array([model.settings["coefficients"][term] for term in TERMS])
    return PathSizeLogit(PathTotals(load_graph(conn)), coefficients)
