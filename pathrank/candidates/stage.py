"""The candidates stage: pgRouting's alternatives for queries, labelled where the driven route is known."""

from collections import ChainMap
from collections.abc import Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from math import ceil
from typing import Any

from psycopg.types.json import Jsonb

from pathrank.arrays import Ints
from pathrank.costs.sets import cost_set_of
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.cluster import current_cluster
from pathrank.db.replicas import Replicas, read_value
from pathrank.db.workers import in_batches, meanwhile, run_batches
from pathrank.history.plan import MOST_TRAINING_TRIPS, Part, Plan, make_plan
from pathrank.progress import say

Strategy = dict[str, Any]

DEFAULT_STRATEGY: Strategy = {"name": "layers", "measure": "cost", "layers": 21, "past_paths": 8}
# More layers offer better routes, but teach a ranker no more.
TRAINING_STRATEGY: Strategy = DEFAULT_STRATEGY | {"layers": 15}
WITH_HEADINGS: Strategy = {"trip_headings": "all"}
HEADING_SHARE = 0.4  # of the training trips, so that a ranker is right with headings and without
QUERIES_PER_CALL = 1000
# A small fold would load the graph for each time slot's few queries. The noise dwarfs what the slots differ by.
SMALL_FOLD_STRATEGY: Strategy = TRAINING_STRATEGY | {"any_time": True}
QUERIES_PER_SLOW_BATCH = 100  # the top-k strategies share no work between queries
FEWEST_QUERIES_TO_SPREAD = 10


@dataclass(frozen=True)
class Searched:
    """Queries that have their candidates in a set."""

    candidate_set_id: int
    query_ids: list[int]

    def __len__(self) -> int:
        return len(self.query_ids)


@dataclass(frozen=True)
class Call:
    """Searches that share one graph: pairs of a candidate set and a query."""

    set_ids: list[int]
    query_ids: list[int]

    def __len__(self) -> int:
        return len(self.query_ids)


@dataclass(frozen=True)
class Samples:
    training: list[Searched]
    validation: Searched
    test: Searched

    def all(self) -> list[Searched]:
        return [*self.training, self.validation, self.test]


@dataclass(frozen=True)
class CandidatesReport:
    queries: int
    paths: int
    best_label: float

    def __str__(self) -> str:
        return (
            f"Candidates: {self.paths:,} paths for {self.queries:,} trips; "
            f"a trip's best has a mean similarity of {self.best_label:.2f} to its driven route."
        )


def make_candidates(conn: Connection, *, workers: int | None = None) -> CandidatesReport:
    """Find and label the alternatives for the trips that the default ranker learns from and is judged on.

    Parameters
    ----------
    conn
        From `connect`. `learn_costs` must have run on the present trips.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        The numbers of `queries` and `paths`, and the mean similarity of each query's best, `best_label`.
    """
    with exclusive(conn):
        samples = cross_fitted_samples(conn, make_plan(conn), workers=workers)
    (totals,) = conn.execute(query("candidates.totals"), vars(_pairs(samples.all())))
    return CandidatesReport(*totals)


def cross_fitted_samples(conn: Connection, plan: Plan, *, workers: int | None = None) -> Samples:
    def sample(part: Part, trip_ids: Ints, strategy: Strategy = DEFAULT_STRATEGY) -> Searched:
        set_id = candidate_set(conn, cost_set_of(conn, part), strategy)
        return Searched(set_id, trip_queries(conn, trip_ids.tolist()))

    strategy = (
        TRAINING_STRATEGY if len(plan.folds[0].searches_for) > QUERIES_PER_CALL else SMALL_FOLD_STRATEGY
    )
    # The first trips of a sample are those that get ranked, from two points. A small fleet's are asked both ways.
    most_plain = ceil((1 - HEADING_SHARE) * MOST_TRAINING_TRIPS / len(plan.folds))
    training: list[Searched] = []
    lacking = []
    for fold in plan.folds:
        trip_ids = fold.searches_for
        both = (
            sample(fold, trip_ids[:most_plain], strategy),
            sample(fold, trip_ids[-ceil(HEADING_SHARE * len(trip_ids)) :], strategy | WITH_HEADINGS),
        )
        training += both
        if scalar(conn, query("candidates.is_trimmed"), [both[0].candidate_set_id]) and _calls(conn, both):
            lacking.append(fold)
    if lacking:
        from pathrank.costs.stage import restore_folds  # which loads the learning code

        restore_folds(conn, lacking, workers)
    samples = Samples(training, sample(plan.held_out, plan.validation), sample(plan.held_out, plan.test))
    search_all(conn, samples.all(), workers=workers)
    return samples


def unseen_searches(
    conn: Connection, candidate_set_ids: Sequence[int], query_ids: Sequence[int]
) -> list[tuple[int, Searched]]:
    """Those of the queries that these sets searched out of sample and from two points, each part with its cost set."""
    return [
        (cost_set_id, Searched(set_id, found))
        for set_id in dict.fromkeys(candidate_set_ids)
        for cost_set_id, found in conn.execute(
            query("candidates.unseen"), {"set_id": set_id, "query_ids": query_ids}
        )
    ]


def candidate_set(conn: Connection, cost_set_id: int, strategy: Strategy) -> int:
    """The id of the set for these costs and this strategy, which is created if need be."""
    params = {"cost_set_id": cost_set_id, "strategy": Jsonb(strategy)}
    conn.execute(query("candidates.add_set"), params)
    return scalar(conn, query("candidates.find_set"), params)


def trip_queries(conn: Connection, trip_ids: Sequence[int]) -> list[int]:
    """The queries between the ends of these trips, which are created if need be."""
    conn.execute(query("candidates.add_trip_queries"), [trip_ids])
    return [query_id for (query_id,) in conn.execute(query("candidates.trip_queries"), [trip_ids])]


def search_trips(
    conn: Connection, candidate_set_id: int, trip_ids: Ints, *, workers: int | None = None
) -> Searched:
    return search(conn, candidate_set_id, trip_queries(conn, trip_ids.tolist()), workers=workers)


def search(
    conn: Connection, candidate_set_id: int, query_ids: list[int], *, workers: int | None = None
) -> Searched:
    """Fill `candidate_path` for those of the queries that the set lacks."""
    wanted = Searched(candidate_set_id, query_ids)
    search_all(conn, [wanted], workers=workers)
    return wanted


def search_all(conn: Connection, wanted: Sequence[Searched], *, workers: int | None) -> None:
    calls = sorted(_calls(conn, wanted), key=len, reverse=True)
    if sum(map(len, calls)) < FEWEST_QUERIES_TO_SPREAD:
        for call in calls:
            search_batch(conn, call)
        return
    task = partial(search_batch, replicas=Replicas.as_of_now(conn, current_cluster().replicas))
    troubles = run_batches(conn, task, calls, label="Candidates", workers=workers, in_server=True)
    for replica, reason in ChainMap(*troubles).items():
        say(f"Replica {replica} was passed over for some searches: {reason}.")


def searching_ahead(
    conn: Connection, wanted: Sequence[Searched], *, workers: int | None
) -> AbstractContextManager[None]:
    """While the block runs, idle cores begin on these searches, in order."""
    return meanwhile(conn, search_batch, _calls(conn, wanted), label="Batches of candidates", workers=workers)


def _pairs(wanted: Sequence[Searched]) -> Call:
    return Call(
        [one.candidate_set_id for one in wanted for _ in one.query_ids],
        [query_id for one in wanted for query_id in one.query_ids],
    )


def _calls(conn: Connection, wanted: Sequence[Searched]) -> list[Call]:
    """What the sets lack."""
    params = vars(_pairs(wanted))
    conn.execute(query("candidates.drop_outdated"), params)
    return [
        Call(*batch)
        for name, *columns in conn.execute(query("candidates.unsearched"), params).fetchall()
        for batch in zip(*(_even_batches(ids, name) for ids in columns), strict=True)
    ]


def search_groups(
    conn: Connection, candidate_set_id: int, departures: Sequence[datetime | None]
) -> list[list[int]]:
    """The places of queries that are not stored, in the batches that are best searched together."""
    by_slot = conn.execute(query("candidates.by_slot"), [list(departures), candidate_set_id])
    return [batch for name, places in by_slot for batch in _even_batches(places, name)]


def _even_batches(ids: list[int], strategy_name: str) -> list[list[int]]:
    """A short last batch would pay for loading the graph with few queries."""
    most = QUERIES_PER_CALL if strategy_name == "layers" else QUERIES_PER_SLOW_BATCH
    return in_batches(ids, ceil(len(ids) / ceil(len(ids) / most)))


def search_batch(conn: Connection, call: Call, *, replicas: Replicas | None = None) -> dict[str, str]:
    """Search, and store the result. Returns why replicas were passed over."""
    (paths, questions), troubles = read_value(
        conn, replicas or Replicas(), query("candidates.search"), vars(call)
    )
    conn.execute(
        query("candidates.store"), vars(call) | {"paths": paths, "questions": questions}, prepare=False
    )
    return troubles
