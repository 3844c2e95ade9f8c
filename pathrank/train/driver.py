"""How every kind of model is trained: fit without the test trips, judge, refit on all trips, and store both."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.candidates.stage import (
    Samples,
    Searched,
    candidate_set,
    search_trips,
    searching_ahead,
    trip_queries,
)
from pathrank.db import Connection, query, scalar
from pathrank.evaluate.trial import top1_by_trip, try_rankers
from pathrank.history.plan import Plan
from pathrank.rankers.base import Ranker
from pathrank.rankers.models import BASELINES, HELD_OUT_SUFFIX, Model, get_model, store_model
from pathrank.rankers.registry import load_ranker


class Learned(NamedTuple):
    ranker: Ranker
    settings: dict[str, Any]
    weights: bytes | None
    trip_ids: Ints  # all that it saw, in fitting or in choosing


class Fits(NamedTuple):
    held_out: Learned  # without the test trips
    refitted: Learned | None = None  # on all trips


class TrainingSpec(NamedTuple):
    name: str
    kind: str
    learn: Callable[[Connection, Plan, Samples], Fits]
    refit: bool = True  # whether it does, which is part of a named model's fingerprint


def train_models(
    conn: Connection,
    specs: Sequence[TrainingSpec],
    plan: Plan,
    samples: Samples,
    *,
    digest: str,
    workers: int | None,
    refitted_set_id: int | None = None,
) -> list[Model]:
    """Store each NAME-held-out and its refitted NAME, all at once. With no refit, NAME itself is held out.

    Both rank the candidate set of the test sample, unless the refit has its own.
    """
    held_out = trip_queries(conn, plan.held_out.searches_for.tolist())
    by_baselines = [Searched(first_route_set(conn, get_model(conn, name)), held_out) for name in BASELINES]
    with searching_ahead(conn, by_baselines, workers=workers):  # training keeps only one core busy
        fits = [spec.learn(conn, plan, samples) for spec in specs]
    baselines = _baseline_top1(conn, plan, workers)
    judged = [
        _figures(conn, first.ranker, samples, baselines) | {"history_trips": len(plan.final.learns_from)}
        for first, _ in fits
    ]

    def store(
        name: str, kind: str, learned: Learned, figures: dict[str, Any], twin: Model | None = None
    ) -> Model:
        return store_model(
            conn,
            name=name,
            kind=kind,
            candidate_set_id=(twin and refitted_set_id) or samples.test.candidate_set_id,
            training_set_ids=[sample.candidate_set_id for sample in samples.training],
            fingerprint=digest,
            trip_ids=np.unique(learned.trip_ids),
            settings=learned.settings,
            figures=figures,
            weights=learned.weights,
            held_out_id=twin.id if twin else None,
        )

    models = []
    with conn.transaction():
        for (name, kind, *_), (first, refit), figures in zip(specs, fits, judged, strict=True):
            twin = store(name + HELD_OUT_SUFFIX, kind, first, figures) if refit else None
            models.append(store(name, kind, refit or first, figures, twin))
    return models


def model_top1(conn: Connection, model: Model, trip_ids: Ints, workers: int | None) -> Floats:
    """How like each trip's driven route the model's first route is, in order of trip and leg."""
    sample = search_trips(conn, first_route_set(conn, model), trip_ids, workers=workers)
    return top1_by_trip(conn, load_ranker(conn, model), sample)


def first_route_set(conn: Connection, model: Model) -> int:
    """The smallest candidate set that holds a model's first routes. A baseline's need no layer of noise."""
    if model.kind != "least_cost":
        return model.candidate_set_id
    strategy = scalar(conn, "SELECT strategy FROM candidate_set WHERE id = %s", [model.candidate_set_id])
    return candidate_set(conn, model.cost_set_id, strategy | {"layers": 1})


def _baseline_top1(conn: Connection, plan: Plan, workers: int | None) -> dict[str, dict[str, Floats]]:
    """By baseline and split."""
    trip_ids = np.sort(plan.held_out.searches_for)
    is_test = np.isin(plan.history.trip_id[np.isin(plan.history.trip_id, trip_ids)], plan.test)  # by route
    by_trip = {name: model_top1(conn, get_model(conn, name), trip_ids, workers) for name in BASELINES}
    return {name: {"validation": top1[~is_test], "test": top1[is_test]} for name, top1 in by_trip.items()}


def _figures(
    conn: Connection, ranker: Ranker, samples: Samples, baselines: dict[str, dict[str, Floats]]
) -> dict[str, Any]:
    """What `model.figures` holds."""
    figures: dict[str, Any] = {
        "baselines": {
            name: {split: float(top1.mean()) for split, top1 in one.items()}
            for name, one in baselines.items()
        }
    }
    for split, sample in ("test", samples.test), ("validation", samples.validation):
        ((measures, _),) = try_rankers(conn, [ranker], sample)
        means = {name: float(measures[name].part.mean()) for name in ("top1", "best_of_3")}
        # Each leg of a round is a route of its own.
        trips = scalar(conn, query("training.trip_count"), [sample.query_ids])
        figures[split] = {"trips": trips, "routes": len(sample.query_ids), **means}
    return figures


def top1_table(models: Sequence[Model]) -> str:
    """For models that were judged on the same trips."""
    figures = models[0].figures
    rows = [(f"{name} route", figures["baselines"][name]["test"]) for name in reversed(BASELINES)]
    rows += [(model.name, model.figures["test"]["top1"]) for model in models]
    trips = figures["test"]["trips"]
    title = f"Similarity of the first route to the driven one, on {trips:,} held-out trips:"
    return "\n".join([title, *(f"  {label:<15} {top1:.3f}" for label, top1 in rows)])
