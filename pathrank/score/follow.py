"""Rank asked queries as they arrive: `pathrank score --follow`.

A notice only wakes the follower. What to do is read from the tables, so a missed notice loses nothing,
and any number of followers can share the work.
"""

import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from pathrank.db import Connection, connect, connection_string, embedded, query, scalar
from pathrank.db.connection import open_connection
from pathrank.progress import say
from pathrank.rankers.models import Model, find_model, get_model
from pathrank.score.stored import DEFAULT_K, PASSING_ERRORS, Scorer, check_k, first_line, unranked

# Few, as an UPDATE of a query waits for the batch that holds it, and so does a query asked meanwhile.
QUERIES_PER_BATCH = 200
# No notice comes when a row that someone else held is let go.
LOOK_EVERY_S = 5
RECONNECT_EVERY_S = 1


def follow(database: str | None = None, *, by: str | None = None, k: int = DEFAULT_K) -> NoReturn:
    """Rank with the active model, or the newest named `by`, until interrupted, also across an outage."""
    check_k(k)
    with connect(database) as conn:
        if by:
            get_model(conn, by)
        keep_stepping(conn, [Follower(by=by, k=k).step], "pathrank.route_query", LOOK_EVERY_S)


def keep_stepping(
    first: Connection, steps: Sequence[Callable[[Connection], bool]], what: str, look_every_s: float
) -> NoReturn:
    """Take the steps in turn, and pause when none has more waiting. `first` only names the database, and is closed."""
    conninfo, last_error = connection_string(first), None
    first.close()
    while True:
        try:
            embedded.revive(conninfo)
            with open_connection(conninfo) as conn, open_connection(conninfo) as listener:
                listener.execute("LISTEN pathrank")
                say(f"Following {what}. Ctrl-C stops.")
                last_error = None
                while True:
                    is_busy = sum(step(conn) for step in steps)
                    # Reading notices also while busy keeps the server's queue of them short.
                    list(listener.notifies(timeout=0 if is_busy else look_every_s, stop_after=1))
        except PASSING_ERRORS as error:
            if last_error != str(error):
                say(f"Interrupted, and trying again every second. {first_line(error)}")
            last_error = str(error)
            time.sleep(RECONNECT_EVERY_S)


class Follower:
    """Ranks new queries first, then those that an earlier model answered."""

    def __init__(self, *, by: str | None = None, k: int = DEFAULT_K) -> None:
        self.by, self.k = by, k
        self.scorer: Scorer | None = None
        self.backlog: list[int] = []
        self.tried: set[int] = set()  # of the backlog; one that fails waits until it or the model changes
        self.is_caught_up = False
        self.closures: str | None = None

    def step(self, conn: Connection) -> bool:
        """Rank one batch. Returns whether more may be waiting."""
        # No notice comes when a closure starts or ends, and one written during a batch could not see that batch.
        if (closures := scalar(conn, query("closures.state"))) != self.closures:
            conn.execute("SELECT _apply_closures()")
            self.closures = closures
        # The rows stay locked from the search to the stored ranking, so no answer is to an older question.
        with conn.transaction():
            conn.execute(query("follow.begin"))
            model = find_model(conn, name=self.by)
            if model is None:
                return False
            if self.scorer is None or self.scorer.model.state != model.state:
                self.scorer = Scorer(conn, model)
                self.backlog, self.tried, self.is_caught_up = [], set(), False
                say(f"Ranking by {model.name!r}.")
            claimed = conn.execute(query("follow.new"), [QUERIES_PER_BATCH]).fetchall()
            if not claimed and not self.is_caught_up:
                claimed = conn.execute(
                    query("follow.claim"), [self._next_of_backlog(conn, model), model.id]
                ).fetchall()
                self.tried.update(query_id for (query_id,) in claimed)
            if query_ids := [query_id for (query_id,) in claimed]:
                self.scorer.rank(conn, query_ids, self.k, workers=1)
        return bool(claimed or self.backlog)

    def _next_of_backlog(self, conn: Connection, model: Model) -> list[int]:
        """Looking for them reads every asked query, so it stops once none is found."""
        if not self.backlog:
            self.backlog = [query_id for query_id in unranked(conn, model) if query_id not in self.tried]
            self.is_caught_up = not self.backlog
        batch, self.backlog = self.backlog[:QUERIES_PER_BATCH], self.backlog[QUERIES_PER_BATCH:]
        return batch
