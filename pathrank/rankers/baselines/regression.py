"""Baselines that regress a path's similarity on its totals: linear, and boosted trees.

scikit-learn fits them. They are stored, and run, as plain arrays, because its own format is a pickle.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import safetensors.numpy

from pathrank.arrays import Floats
from pathrank.db import Connection
from pathrank.network.graph import load_graph
from pathrank.rankers.base import Prediction
from pathrank.rankers.baselines.totals import PathTotals
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model, model_weights

Weights = dict[str, Any]
# By total, an amount that is too small to matter.
_LITTLE = np.array([0.05, 0.1, 0.005, 1, 1, 1, 0.5, 0.5, 0.05])


def regressors(totals: PathTotals, choices: Choices) -> Floats:
    """(path, regressor): the log of each total, and how far that lies above the least among the rivals."""
    logs, query = np.log(totals(choices) + _LITTLE), choices.path_query()
    least = np.minimum.reduceat(logs, np.flatnonzero(np.diff(query, prepend=-1)))
    return np.hstack([logs, logs - least[query]]).astype(np.float32)


def linear_weights(fitted: Any) -> Weights:
    return {"coefficients": fitted.coef_, "intercept": np.array([fitted.intercept_])}


def tree_weights(fitted: Any) -> Weights:
    """The nodes of all a GradientBoostingRegressor's trees in one list. A leaf is its own child."""
    trees = [estimator.tree_ for estimator in fitted.estimators_[:, 0]]
    sizes = [tree.node_count for tree in trees]
    roots = np.cumsum(sizes) - sizes

    def joined(field: str) -> Any:
        return np.concatenate([getattr(tree, field).ravel() for tree in trees])

    def children(field: str) -> Any:
        return np.where(joined(field) < 0, np.arange(sum(sizes)), joined(field) + np.repeat(roots, sizes))

    return {
        "roots": roots,
        "left": children("children_left"),
        "right": children("children_right"),
        "feature": joined("feature").clip(0),
        "threshold": joined("threshold"),
        "value": fitted.learning_rate * joined("value"),
        "intercept": fitted.init_.predict(np.zeros((1, fitted.n_features_in_))),
    }


def regress(weights: Weights, inputs: Floats) -> Floats:
    if "coefficients" in weights:
        return inputs @ weights["coefficients"] + weights["intercept"]
    node = np.tile(weights["roots"], (len(inputs), 1))  # (path, tree)
    while (weights["left"][node] != node).any():
        goes_left = np.take_along_axis(inputs, weights["feature"][node], axis=1) <= weights["threshold"][node]
        node = np.where(goes_left, weights["left"][node], weights["right"][node])
    return weights["value"][node].sum(axis=1) + weights["intercept"]


@dataclass(frozen=True)
class Regression:
    totals: PathTotals
    weights: Weights

    def predict(self, choices: Choices) -> Prediction:
        return Prediction(regress(self.weights, regressors(self.totals, choices)).clip(0, 1), is_score=True)


def load(conn: Connection, model: Model) -> Regression:
    return Regression(PathTotals(load_graph(conn)), safetensors.numpy.load(model_weights(conn, model)))
