"""The score stage: a model's offers for stored queries, written to `ranked_path`."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from psycopg import OperationalError, errors
from psycopg.pq import TransactionStatus

from pathrank.arrays import Ints
from pathrank.candidates.stage import Searched, search, search_all, trip_queries, unseen_searches
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.workers import in_batches, run_on_threads
from pathrank.errors import PathRankError
from pathrank.limits import MOST_ROUTES
from pathrank.network.graph import load_graph
from pathrank.rankers.base import Ranker
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.models import Model, find_model, get_model, held_out_twin, trips_seen
from pathrank.rankers.offers import choose_offers
from pathrank.rankers.registry import load_ranker

DEFAULT_K = 3
TRIPS_RANKED_BY_DEFAULT = 5000
QUERIES_PER_COMMIT = 125
# These say nothing against the query at hand. A foreign key fails when a model is deleted while it ranks.
PASSING_ERRORS = OperationalError, PathRankError, errors.ForeignKeyViolation


def check_k(k: int) -> None:
    if not 1 <= k <= MOST_ROUTES:
        raise PathRankError(f"k is {k}, and must lie between 1 and the limit of {MOST_ROUTES} routes.")


class Judge(NamedTuple):
    ranker: Ranker
    trips_seen: Ints  # those that it flatters


class Scorer:
    """A model, loaded once, that ranks stored queries. Past trips may need only its twin, hence `is_lazy`."""

    def __init__(self, conn: Connection, model: Model, *, is_lazy: bool = False) -> None:
        self.model, self.graph = model, load_graph(conn)
        self._judge = cache(lambda: Judge(load_ranker(conn, model), trips_seen(conn, model)))
        if not is_lazy:
            self._judge()

    @property
    def ranker(self) -> Ranker:
        return self._judge().ranker

    def rank(
        self, conn: Connection, query_ids: list[int], k: int = DEFAULT_K, workers: int | None = None
    ) -> None:
        """Replace this model's ranking of each query, or record why it has no route.

        An asked query that causes an error fails alone. Halving the batch finds it.
        """
        is_in_transaction = conn.info.transaction_status != TransactionStatus.IDLE
        try:
            with conn.transaction() if is_in_transaction else nullcontext():
                self._rank_together(conn, query_ids, k, workers)
        except Exception as error:
            if conn.closed or not _may_come_from_a_query(error) or not self._is_current(conn):
                raise
            if half := len(query_ids) // 2:
                for part in query_ids[:half], query_ids[half:]:
                    self.rank(conn, part, k, workers)
            elif (
                not query_ids
                or not conn.execute(
                    query("ranking.give_up"), [f"it could not be ranked: {first_line(error)}", *query_ids]
                ).rowcount
            ):
                raise

    def _is_current(self, conn: Connection) -> bool:
        stored = find_model(conn, model_id=self.model.id)
        return stored is not None and stored.state == self.model.state

    def _rank_together(self, conn: Connection, query_ids: list[int], k: int, workers: int | None) -> None:
        conn.execute("SELECT _apply_closures(%s::bigint[])", [query_ids])
        done = self._rank_out_of_sample(conn, query_ids, k, workers)
        if others := [query_id for query_id in query_ids if query_id not in done]:
            searched = search(conn, self.model.candidate_set_id, others, workers=workers)
            self._rank_searched(conn, self._judge(), searched, k, workers)

    def _rank_out_of_sample(
        self, conn: Connection, query_ids: list[int], k: int, workers: int | None
    ) -> set[int]:
        """The model's own costs would flatter a trip that it learned from. So its held-out twin ranks the
        candidates that the trip has from costs that never saw it. Returns the queries that so got routes."""
        if self.model.held_out_id is None:
            return set()
        params = {"model_id": self.model.id, "query_ids": query_ids}
        ((learned, set_ids),) = conn.execute(query("ranking.learned_trips"), params)
        if not (learned and set_ids):
            return set()
        searches, twin = unseen_searches(conn, set_ids, learned), held_out_twin(conn, self.model)
        search_all(conn, [one for _, one in searches], workers=workers)  # those that are outdated
        # A network can remember a trip that it trained on. The few weights of `costs` know no road.
        seen = np.zeros(0, np.int64) if twin.kind == "costs" else trips_seen(conn, twin)
        done: set[int] = set()
        for cost_set_id, parts in groupby(searches, key=itemgetter(0)):
            judge = Judge(load_ranker(conn, replace(twin, cost_set_id=cost_set_id)), seen)
            for _, one in parts:
                routed = scalar(conn, query("ranking.with_candidates"), [one.candidate_set_id, one.query_ids])
                self._rank_searched(conn, judge, Searched(one.candidate_set_id, routed), k, workers)
                done.update(routed)
            del judge  # before the next one's precedents are loaded
        return done

    def _rank_searched(
        self, conn: Connection, judge: Judge, searched: Searched, k: int, workers: int | None
    ) -> None:
        task = partial(self._rank_batch, judge=judge, candidate_set_id=searched.candidate_set_id, k=k)
        if batches := in_batches(searched.query_ids, QUERIES_PER_COMMIT):
            run_on_threads(conn, task, batches, label="Ranking", workers=workers)

    def _rank_batch(
        self, conn: Connection, query_ids: list[int], judge: Judge, candidate_set_id: int, k: int
    ) -> None:
        model = self.model
        params: dict[str, Any] = {
            "query_ids": query_ids,
            "model_id": model.id,
            "candidate_set_id": candidate_set_id,
        }
        if rows := fetch_rows(conn, candidate_set_id, query_ids):
            choices = choices_from(self.graph, rows)
            offers = choose_offers(conn, judge.ranker, choices, k)
            row, place = np.argwhere(choices.is_path)[offers.offered].T
            params |= {
                "ranker": model.name,
                "cost_set_id": model.cost_set_id,
                "query_id": choices.query_id[row].tolist(),
                "position": (place + 1).tolist(),
                "in_sample": np.isin(choices.trip_id[row], judge.trips_seen).tolist(),
                **offers.figures(offers.offered),
            }
        with conn.transaction():
            conn.execute(query("follow.begin"))
            conn.execute(query("ranking.lock"), params)
            conn.execute(query("ranking.clear"), params)
            if rows:
                conn.execute(query("ranking.store"), params)
            conn.execute(query("ranking.set_status"), params)


def _may_come_from_a_query(error: Exception) -> bool:
    is_too_much = isinstance(error, (errors.QueryCanceled, errors.ProgramLimitExceeded, errors.OutOfMemory))
    return is_too_much or not isinstance(error, (*PASSING_ERRORS, errors.InsufficientPrivilege))


def first_line(error: Exception) -> str:
    return str(error).partition("\n")[0] or type(error).__name__


@dataclass(frozen=True)
class ScoreReport:
    model_name: str
    trips: int
    asked: int
    failed: int
    usable_trips: int

    def __str__(self) -> str:
        text = f"Ranked by {self.model_name!r}: {self.trips:,} of {self.usable_trips:,} usable trips"
        text += f" and {self.asked:,} asked queries" if self.asked else ""
        text += f"; {self.failed:,} have no route (see route_query.reason)." if self.failed else "."
        if self.trips + self.failed < self.usable_trips:
            text += " `pathrank score --trips` ranks the rest."
        return text


def unranked(conn: Connection, model: Model, trip_query_ids: Sequence[int] = ()) -> list[int]:
    """The asked queries, and those of the given ones, that still wait for this model."""
    params = {
        "query_ids": list(trip_query_ids),
        "model_id": model.id,
        "candidate_set_id": model.candidate_set_id,
    }
    return [query_id for (query_id,) in conn.execute(query("ranking.unranked"), params)]


def trips_to_rank(
    conn: Connection, most: int | None = TRIPS_RANKED_BY_DEFAULT, names: Sequence[str] | None = None
) -> list[int]:
    chosen = conn.execute(query("ranking.trips_to_rank"), {"names": list(names or []) or None, "most": most})
    return [trip_id for (trip_id,) in chosen]


def score_queries(
    conn: Connection,
    *,
    by: str | None = None,
    k: int = DEFAULT_K,
    all_trips: bool = False,
    trip_names: Sequence[str] | None = None,
    workers: int | None = None,
) -> ScoreReport:
    """Rank into `ranked_path` what a model has not ranked yet: asked queries, and a sample of 5,000 trips.

    Parameters
    ----------
    conn
        From `connect`.
    by
        A model's name; by default the active one.
    k
        The most routes for a query.
    all_trips
        Whether to rank every usable trip.
    trip_names
        Only these trips, by your ids.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        How many `trips` and `asked` queries are ranked, and how many `failed`.
    """
    check_k(k)
    with exclusive(conn):
        model = get_model(conn, by)
        most = None if all_trips or trip_names else TRIPS_RANKED_BY_DEFAULT
        trip_ids = trips_to_rank(conn, most, trip_names)
        if trip_names and not trip_ids:
            raise PathRankError(
                "No usable trip has such a name, or it is a round, which has no one route to rank. See the "
                "columns status and reason of pathrank.trip."
            )
        conn.execute("SELECT _apply_closures()")  # some may have started or ended
        if waiting := unranked(conn, model, of_trips := trip_queries(conn, trip_ids)):
            Scorer(conn, model, is_lazy=set(waiting) <= set(of_trips)).rank(conn, waiting, k, workers)
        (totals,) = conn.execute(query("ranking.totals"), [model.id])
        return ScoreReport(model.name, *totals)
