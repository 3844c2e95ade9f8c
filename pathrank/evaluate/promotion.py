"""The one rule by which a model takes over.

A challenger meets the incumbent on the same trips, and no test trip is ever among them: those only report. It must
be no worse in routes or in times. Unless it is the incumbent's next version, its routes must also be better.
"""

from enum import Enum
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.candidates.stage import search_trips
from pathrank.db import Connection, query, scalar
from pathrank.evaluate.measures import Lead
from pathrank.evaluate.trial import top1_by_trip
from pathrank.history.plan import FEWEST_TRIPS
from pathrank.history.routes import History
from pathrank.history.splits import TEST
from pathrank.rankers.base import Ranker

# In similarity, and in the log error of times. The incumbent was fitted to earlier days, so any change costs a little.
HARMLESS_LOSS = 0.005


class Claim(Enum):
    """What a challenger must show. The value is the standard errors by which its routes must lead."""

    NEXT_VERSION = None
    BETTER = 1.0
    # A lead that is tested again every day. An equal model reaches it within a month less than one time in ten.
    BETTER_AT_LAST = 2.25


class Record(NamedTuple):
    """How a model did on some trips."""

    similarity: Floats  # by route, of its first one and the driven one
    time_error: Floats  # by timed trip, as the size of a log ratio; empty if the model brings no times


class Outcome(NamedTuple):
    """The challenger's leads."""

    routes: Lead
    times: Lead = Lead()

    @classmethod
    def of(cls, challenger: Record, incumbent: Record) -> "Outcome":
        have_times = len(challenger.time_error) and len(incumbent.time_error)
        times = Lead.of(incumbent.time_error, challenger.time_error) if have_times else Lead()
        return cls(Lead.of(challenger.similarity, incumbent.similarity), times)

    def pooled(self, other: "Outcome") -> "Outcome":
        return Outcome(self.routes.pooled(other.routes), self.times.pooled(other.times))

    def __str__(self) -> str:
        return f"{self.routes} in routes" + (f" and {self.times} in times" if self.times.trips else "")


def objection(outcome: Outcome, claim: Claim) -> str | None:
    """Why the challenger may not take over, to go before the incumbent's name; None if it may."""
    if any(lead.is_loss and lead.mean < -HARMLESS_LOSS for lead in outcome):
        return "did worse than"
    if claim is Claim.NEXT_VERSION:
        return None
    is_early = claim is Claim.BETTER_AT_LAST and outcome.routes.trips < FEWEST_TRIPS
    return "did not beat" if is_early or not outcome.routes.exceeds(claim.value) else None


def may_judge(history: History, trip_ids: Ints) -> Ints:
    return trip_ids[~np.isin(trip_ids, history.trip_id[history.split == TEST])]


def record_of(
    conn: Connection,
    ranker: Ranker,
    candidate_set_id: int,
    history: History,
    trip_ids: Ints,
    workers: int | None,
) -> Record:
    """On those of the trips that may judge, with the times of the costs that it routes on."""
    trip_ids = may_judge(history, trip_ids)
    if not len(trip_ids):
        return Record(np.zeros(0), np.zeros(0))
    searched = search_trips(conn, candidate_set_id, trip_ids, workers=workers)
    errors = scalar(conn, query("times.log_errors"), [trip_ids.tolist(), candidate_set_id])
    return Record(top1_by_trip(conn, ranker, searched), np.array(errors, float))
