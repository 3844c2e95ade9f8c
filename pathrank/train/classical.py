"""Fit the classical baselines. None becomes active."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import safetensors.numpy
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import Ridge

from pathrank.arrays import Ints
from pathrank.candidates.stage import Samples, Searched
from pathrank.candidates.strategies import Measure, StrategyOptions
from pathrank.db import Connection, exclusive
from pathrank.history.plan import Plan
from pathrank.history.routes import count_trips
from pathrank.network.graph import load_graph
from pathrank.rankers.baselines.least_cost import LeastCost
from pathrank.rankers.baselines.most_travelled import most_travelled
from pathrank.rankers.baselines.path_size_logit import TERMS, PathSizeLogit, fit_logit, terms
from pathrank.rankers.baselines.regression import Regression, linear_weights, regressors, tree_weights
from pathrank.rankers.baselines.totals import PathTotals
from pathrank.rankers.choices import Choices
from pathrank.rankers.models import Model
from pathrank.rankers.stream import stream
from pathrank.train.driver import Fits, Learned, TrainingSpec, top1_table
from pathrank.train.named import sampled_plan, sampled_trips, train_named

# As for the fastest and the shortest route.
LEAST_FUEL = StrategyOptions(measure=Measure.FUEL, layers=12)
# A driver counts as having chosen the nearest candidate only if it is this similar to the driven route.
LEAST_CHOSEN_SIMILARITY = 0.6


@dataclass(frozen=True)
class BaselinesReport:
    models: list[Model]

    def __str__(self) -> str:
        advice = "`pathrank evaluate` compares them in full, and `pathrank rank --by NAME` ranks by one."
        return f"{top1_table(self.models)}\n{advice}"


def train_baselines(
    conn: Connection,
    strategy: StrategyOptions | None = None,
    *,
    most_trips: int | None = None,
    most_held_out: int | None = None,
    refit: bool = True,
    seed: int = 0,
    workers: int | None = None,
) -> BaselinesReport:
    """Store least-fuel, most-travelled, linear, boosted-trees and path-size-logit, unless that is done.

    Parameters
    ----------
    conn
        From `connect`.
    strategy
        How their candidates are made.
    most_trips, most_held_out, refit, seed, workers
        As for `train_variant`.

    Returns
    -------
    report
        With the `models`, none of which becomes active.
    """

    def on_candidates(
        name: str, kind: str, fit: Callable[[Connection, Sequence[Searched], Ints], Learned]
    ) -> TrainingSpec:
        def learn(conn: Connection, plan: Plan, samples: Samples) -> Fits:
            first = fit(conn, samples.training, plan.training)
            return Fits(first, fit(conn, samples.all(), sampled_trips(plan)) if refit else None)

        return TrainingSpec(name, kind, learn, refit)

    def count_trips(conn: Connection, plan: Plan, samples: Samples) -> Fits:
        first = _count_trips(conn, plan, plan.held_out.learns_from)
        return Fits(first, _count_trips(conn, plan, plan.final.learns_from) if refit else None)

    specs = [
        TrainingSpec("most-travelled", "most_travelled", count_trips, refit),
        on_candidates("linear", "regression", partial(_fit_regression, None)),
        on_candidates("boosted-trees", "regression", partial(_fit_regression, seed)),
        on_candidates("path-size-logit", "path_size_logit", _fit_path_size_logit),
    ]
    stored_strategy = (strategy or StrategyOptions()).stored()
    with exclusive(conn):
        plan = sampled_plan(conn, most_trips, most_held_out)
        nothing = Learned(LeastCost(), {}, None, plan.training[:0])
        untrained = TrainingSpec("least-fuel", "least_cost", lambda *_: Fits(nothing), refit=False)
        no_training = replace(plan, training=plan.training[:0])
        models = [train_named(conn, untrained, None, no_training, LEAST_FUEL.stored(), workers)]
        models += [train_named(conn, spec, seed, plan, stored_strategy, workers) for spec in specs]
    return BaselinesReport(models)


def _count_trips(conn: Connection, plan: Plan, trip_ids: Ints) -> Learned:
    graph = load_graph(conn)
    trip_count = count_trips(conn, graph, trip_ids)
    return Learned(
        most_travelled(graph, trip_count), {}, safetensors.numpy.save({"trip_count": trip_count}), trip_ids
    )


def _fit_regression(
    tree_seed: int | None, conn: Connection, samples: Sequence[Searched], trip_ids: Ints
) -> Learned:
    """Linear, or, given a seed, boosted trees."""
    totals = PathTotals(load_graph(conn))
    batches = list(stream(conn, samples, lambda choices: (regressors(totals, choices), choices.label)))
    inputs, labels = map(np.concatenate, zip(*batches, strict=True))
    if tree_seed is None:
        weights = linear_weights(Ridge().fit(inputs.astype(np.float64), labels))
    else:
        trees = GradientBoostingRegressor(
            max_depth=5, min_samples_leaf=20, subsample=0.25, max_features=0.4, random_state=tree_seed
        )
        weights = tree_weights(trees.fit(inputs, labels))
    return Learned(Regression(totals, weights), {}, safetensors.numpy.save(weights), trip_ids)


def _fit_path_size_logit(conn: Connection, samples: Sequence[Searched], trip_ids: Ints) -> Learned:
    totals = PathTotals(load_graph(conn))

    def read(choices: Choices) -> tuple[np.ndarray, ...]:
        return terms(totals, choices), choices.label, choices.is_path.sum(axis=1)

    by_path, label, counts = map(np.concatenate, zip(*stream(conn, samples, read), strict=True))
    is_path = np.arange(counts.max()) < counts[:, None]
    by_place, similarity = np.zeros((*is_path.shape, len(TERMS))), np.zeros(is_path.shape)
    by_place[is_path], similarity[is_path] = by_path, label
    covered = similarity.max(axis=1) >= LEAST_CHOSEN_SIMILARITY
    coefficients = fit_logit(by_place[covered], is_path[covered], similarity[covered].argmax(axis=1))
    settings = {
        "coefficients": dict(zip(TERMS, coefficients.tolist(), strict=True)),
        "choices": int(covered.sum()),
    }
    return Learned(PathSizeLogit(totals, coefficients), settings, None, trip_ids)
