"""The daily job: add trips, see how the active model does on them, learn from them, and clear up."""

from dataclasses import asdict, dataclass, replace

import numpy as np

from pathrank.analysis.detours import comparing_new_trips
from pathrank.candidates.stage import trip_queries
from pathrank.costs.road_use import count_road_use
from pathrank.costs.stage import learn_costs
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.errors import InputError
from pathrank.evaluate.measures import Lead
from pathrank.evaluate.promotion import Claim, Outcome, objection
from pathrank.history.plan import Plan, TooFewTrips, make_plan
from pathrank.ingest.listing import describe_set_aside
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips import ingest_trips
from pathrank.ingest.trips.report import TripsReport
from pathrank.ingest.trips.sources import Sources, expand
from pathrank.match import match_trips
from pathrank.progress import say
from pathrank.rankers.models import Model, describe_active, find_model, get_model, trips_seen
from pathrank.score.stored import Scorer, score_queries
from pathrank.train.default import COSTS_NAME, DEFAULT_NAME
from pathrank.train.driver import top1_table
from pathrank.train.updating import (
    MOST_SEARCHED_TRIPS,
    Successors,
    lead_over_costs,
    model_pair,
    novelty,
    train_successors,
)
from pathrank.upkeep.last_update import recording_update
from pathrank.upkeep.positions import make_trips_of_positions, tidy_live
from pathrank.upkeep.prune import prune
from pathrank.upkeep.quality import keep_quality, recent_quality
from pathrank.upkeep.retrain import train_default
from pathrank.upkeep.stale import delete_succeeded, stale_ids, unpin_if_stale
from pathrank.upkeep.versions import conclude

EARLIER_VERSIONS_KEPT = 2
# Learning starts afresh once the history has grown by this factor, which costs a fixed amount for each trip.
# While the fastest route is unbeaten, there is nothing to lose by trying sooner.
GROWTH_TO_RELEARN, GROWTH_TO_TRY_AGAIN = 2, 1.25


@dataclass(frozen=True)
class UpdateReport:
    active: Model
    lines: list[str]
    earlier: Model  # that was active before
    loaded: TripsReport
    warnings: list[str]  # of quality that has worsened

    def as_record(self) -> dict[str, object]:
        loaded = "load_id", "trips_added", "trips_extended", "rows", "set_aside"
        return {name: getattr(self.loaded, name) for name in loaded} | {
            "active_model": {"id": self.active.id, "name": self.active.name},
            "earlier_model": {"id": self.earlier.id, "name": self.earlier.name},
            "warnings": self.warnings,
            "report": str(self),
        }

    def __str__(self) -> str:
        return "\n".join(filter(None, self.lines))


def update(
    conn: Connection,
    trips: Sources = (),
    *,
    trip_options: TripOptions | None = None,
    afresh: bool = False,
    workers: int | None = None,
) -> UpdateReport:
    """Add trips and live positions, and bring the active model up to date. Running it again resumes.

    Parameters
    ----------
    conn
        From `connect`. The roads must be loaded.
    trips
        Files, folders, patterns or tables, as for `ingest_trips`. With none, trips that were loaded before are learned.
    trip_options
        How to read them.
    afresh
        Whether to learn from all trips anew, and not from the active costs and network.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        With the model that is `active` afterwards.
    """
    with exclusive(conn), recording_update(conn):
        lines, earlier, loaded = [], get_model(conn), TripsReport()
        sources = expand(trips)
        try:
            loaded = make_trips_of_positions(conn, trip_options or TripOptions())
        except InputError as error:
            lines.append(f"The positions stay where they are, as no trips could be made of them. {error}")
        if sources:
            loaded = ingest_trips(conn, sources, **asdict(trip_options or TripOptions()))
            say(str(replace(loaded, set_aside=[])))
            lines += describe_set_aside(loaded.set_aside)
        say(str(match_trips(conn, workers=workers)))
        lines += update_models(conn, afresh=afresh, workers=workers)
        tidy_live(conn)
        lines.append(str(score_queries(conn, workers=workers)))
        keep_quality(conn)
        quality = recent_quality(conn)
        return UpdateReport(get_model(conn), [*lines, str(quality)], earlier, loaded, quality.warnings)


def update_models(conn: Connection, *, afresh: bool, workers: int | None) -> list[str]:
    """Learn from the matched trips. Returns what to tell the user."""
    unpin_if_stale(conn)
    try:
        plan = make_plan(conn)
    except TooFewTrips as error:
        return [f"{error} Nothing was learned.", describe_active(get_model(conn))]
    active, newest = get_model(conn), find_model(conn, name=DEFAULT_NAME)
    base = active if active.name in (COSTS_NAME, DEFAULT_NAME) else newest
    if base:
        lines = _carry_on(conn, active, base, plan, workers, afresh=afresh)
    else:
        lines = _learn_afresh(conn, "No model has been trained yet", workers)
    delete_succeeded(conn)
    if not scalar(conn, "SELECT count(*) FROM edge_use") or get_model(conn).id != active.id:
        count_road_use(conn, plan.history, workers)
    if newest and get_model(conn, DEFAULT_NAME).id != newest.id:
        prune(conn, earlier=EARLIER_VERSIONS_KEPT)
    return lines


def _carry_on(
    conn: Connection, active: Model, base: Model, plan: Plan, workers: int | None, *, afresh: bool
) -> list[str]:
    """Judge `base` on the trips that are new to it, and then learn them: from `base`, or if need be afresh."""
    reason = _reason_to_relearn(conn, active, base, plan)
    afresh = afresh or bool(reason or scalar(conn, query("update.is_undecided")))
    _score_new_trips(conn, active, base, plan, workers)
    count = len(plan.history.sample(novelty(conn, base, plan.history).is_new))
    with comparing_new_trips(conn, base, workers):
        successors = train_successors(conn, base, plan, workers) if count and not afresh else None
    if afresh:
        return _learn_afresh(conn, reason, workers)
    if successors:
        verdict = _hand_over(conn, active, successors, workers)
        return [f"{count:,} trips are new to {base.name!r}. {verdict}", describe_active(get_model(conn))]
    table = top1_table(model_pair(conn, base)) if "test" in base.figures else ""
    return [table, "No trip is new to the model.", describe_active(active)]


def _learn_afresh(conn: Connection, reason: str | None, workers: int | None) -> list[str]:
    say(f"{reason}, so learning starts afresh." if reason else "Learning afresh.")
    say(str(learn_costs(conn, workers=workers)))
    return [str(train_default(conn, workers=workers))]


def _hand_over(conn: Connection, active: Model, successors: Successors, workers: int | None) -> str:
    """To the next version of the active model, or to the network once it has beaten `costs`. Returns the verdict."""
    models, verdict = successors
    winner = next((one for one in models if one.name == active.name), None)
    lead = lead_over_costs(models[-1]) if winner and winner.name == COSTS_NAME else Lead()
    if not objection(Outcome(lead), Claim.BETTER_AT_LAST):
        winner = models[-1]
        verdict += (
            f" On {lead.trips:,} unseen trips in all, {winner.name!r} now leads {COSTS_NAME!r} ({lead})."
        )
    conclude(conn, models, winner, verdict, workers)
    return verdict


def _reason_to_relearn(conn: Connection, active: Model, base: Model, plan: Plan) -> str | None:
    if stale_ids(conn, [base.id, active.id]):
        return "The model learned from trips that are gone"
    trained_count = scalar(conn, query("update.trips_at_training")) or 0
    growth = GROWTH_TO_TRY_AGAIN if active.name == "fastest" else GROWTH_TO_RELEARN
    if len(plan.final.learns_from) >= growth * trained_count:
        return f"The history has grown from {trained_count:,} to {len(plan.final.learns_from):,} trips"
    if len(model_pair(conn, base)) < 2:
        return "A part of the model was deleted"
    return None


def _score_new_trips(conn: Connection, active: Model, base: Model, plan: Plan, workers: int | None) -> None:
    """On trips that came after the model, which no figure of its own could have foreseen."""
    history, seen = plan.history, np.union1d(trips_seen(conn, active), trips_seen(conn, base))
    new = history.sample(~np.isin(history.trip_id, seen), MOST_SEARCHED_TRIPS)
    if query_ids := trip_queries(conn, scalar(conn, query("update.unscored"), [new.tolist()])):
        Scorer(conn, active).rank(conn, query_ids, workers=workers)
        params = {"model_id": active.id, "ranker": active.name}
        conn.execute(query("update.score_trips"), params | {"query_ids": query_ids})
