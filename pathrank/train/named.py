"""What the paper's variants and the fitted baselines share: their trips and their figures.

They route on the costs from ingest, which saw no trip, so all their candidates lie in one set.
"""

import re
from dataclasses import dataclass, replace

import numpy as np

from pathrank.arrays import Ints
from pathrank.candidates.stage import Samples, Strategy, candidate_set, search_trips
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import Connection, query
from pathrank.errors import PathRankError
from pathrank.history.plan import FEWEST_TRIPS, Plan, make_plan
from pathrank.rankers.models import BASELINES, HELD_OUT_SUFFIX, Model, find_model
from pathrank.train.driver import TrainingSpec, train_models

FITTED_BASELINES = ("least-fuel", "most-travelled", "linear", "boosted-trees", "path-size-logit")
BUILT_IN_NAMES = (*BASELINES, *FITTED_BASELINES, "costs", "default")


def check_name(name: str) -> None:
    if not re.fullmatch(r"\w[\w.-]{0,62}", name):
        raise PathRankError("A model's name is up to 63 letters, digits, '_', '.' and '-'.")
    if name.casefold() in BUILT_IN_NAMES or name.casefold().endswith(HELD_OUT_SUFFIX):
        raise PathRankError(
            f"The name {name!r} is taken. Built-in models are named {', '.join(BUILT_IN_NAMES)}, or end in "
            f"{HELD_OUT_SUFFIX}."
        )


def sampled_plan(conn: Connection, most_trips: int | None = None, most_held_out: int | None = None) -> Plan:
    """The plan with smaller samples. A smaller sample lies within a larger one."""
    if any(most is not None and most < FEWEST_TRIPS for most in (most_trips, most_held_out)):
        raise PathRankError(f"A sample needs at least {FEWEST_TRIPS} trips.")
    plan = make_plan(conn)
    validation, test = (trip_ids[: most_held_out or most_trips] for trip_ids in (plan.validation, plan.test))
    held_out = replace(plan.held_out, searches_for=np.concatenate([validation, test]))
    return replace(
        plan, training=plan.training[:most_trips], validation=validation, test=test, held_out=held_out
    )


def sampled_trips(plan: Plan) -> Ints:
    return np.concatenate([plan.training, plan.validation, plan.test])


def search_samples(conn: Connection, plan: Plan, strategy: Strategy, workers: int | None = None) -> Samples:
    set_id = candidate_set(conn, ingest_cost_set(conn), strategy)
    search_trips(conn, set_id, sampled_trips(plan), workers=workers)  # together, to share the calls
    training, validation, test = (
        search_trips(conn, set_id, ids) for ids in (plan.training, plan.validation, plan.test)
    )
    return Samples([training], validation, test)


@dataclass(frozen=True)
class StrategyReport:
    trips: int
    paths: int
    best_label: float
    short_of_k: int
    k: int | None

    def __str__(self) -> str:
        text = (
            f"Candidates: {self.paths:,} paths for {self.trips:,} trips; "
            f"a trip's best has a mean similarity of {self.best_label:.2f} to its driven route."
        )
        if self.short_of_k:
            text += (
                f" {self.short_of_k:,} trips have fewer than k = {self.k} within the bounds of the search "
                "(see candidate_search.found_count)."
            )
        return text


def strategy_report(conn: Connection, samples: Samples) -> StrategyReport:
    query_ids = [one for part in samples.all() for one in part.query_ids]
    (row,) = conn.execute(query("evaluate.strategy_totals"), [query_ids, samples.test.candidate_set_id])
    return StrategyReport(*row)


def train_named(
    conn: Connection,
    spec: TrainingSpec,
    settings: object,
    plan: Plan,
    strategy: Strategy,
    workers: int | None,
) -> Model:
    """Train it, unless that is done. `settings` is all that the result depends on besides trips and candidates."""
    sizes, name = (len(plan.training), len(plan.validation), len(plan.test)), spec.name
    digest = plan.final.digest(sizes, sorted(strategy.items()), settings, not spec.refit)
    if (latest := find_model(conn, name=name)) and latest == find_model(conn, name=name, fingerprint=digest):
        return latest
    samples = search_samples(conn, plan, strategy, workers)
    return train_models(conn, [spec], plan, samples, digest=digest, workers=workers)[0]
