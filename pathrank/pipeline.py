"""The whole job: every stage in order. Each takes only work not yet done, so running it again resumes."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import Any, TypeVar

from pathrank.candidates.stage import make_candidates
from pathrank.costs.stage import learn_costs
from pathrank.costs.times.errors import describe_times
from pathrank.db import Connection, exclusive
from pathrank.history.plan import TooFewTrips
from pathrank.ingest.formats.database import is_table
from pathrank.ingest.options import TripOptions
from pathrank.ingest.roads.load import RoadSource
from pathrank.ingest.trips import ingest_trips
from pathrank.ingest.trips.sources import Sources, expand
from pathrank.match import match_trips
from pathrank.progress import say
from pathrank.rankers.models import find_model
from pathrank.score.stored import score_queries
from pathrank.train.default import DEFAULT_NAME
from pathrank.upkeep.last_update import recording_update
from pathrank.upkeep.prune import compact
from pathrank.upkeep.quality import keep_quality
from pathrank.upkeep.retrain import train_default
from pathrank.upkeep.roads import ingest_roads
from pathrank.upkeep.status import describe_trips
from pathrank.upkeep.update import update_models

Report = TypeVar("Report")


@dataclass
class RunReport:
    summary: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)  # by stage

    def __str__(self) -> str:
        times = ", ".join(f"{stage} {seconds:.0f} s" for stage, seconds in self.seconds.items())
        return "\n".join([*self.summary, f"Time: {times}."])


def run(
    conn: Connection,
    roads: RoadSource,
    trips: Sources,
    *,
    trip_options: TripOptions | None = None,
    workers: int | None = None,
    afresh: bool = False,
    **road_options: Any,
) -> RunReport:
    """From files of roads and trips to ranked routes in `ranked_path`. On a trained database, it updates.

    Parameters
    ----------
    conn
        From `connect`.
    roads
        The `source` of `ingest_roads`.
    trips
        Files, folders, patterns, tables or frames.
    trip_options
        How to read them. Its `from_database` holds for a table of roads too.
    workers
        Batches to work on at once; by default one a core.
    afresh
        Whether a trained database learns from all trips anew.
    **road_options
        Keywords of `ingest_roads`, such as bbox, replace, force, height_m, width_m, length_m and weight_t.

    Returns
    -------
    report
        With the lines of a `summary`, and the `seconds` that each stage took.
    """
    report = RunReport()

    def timed(stage: str, work: Callable[[], Report], *, tell: bool = True) -> Report:
        started = time.monotonic()
        result = work()
        report.seconds[stage] = time.monotonic() - started
        if tell:
            say(str(result))
        return result

    files, options = expand(trips), asdict(trip_options or TripOptions())
    from_database = options["from_database"] if is_table(roads) else None
    if from_database and not any(is_table(one.source) for one in files):
        options["from_database"] = None
    with exclusive(conn), recording_update(conn) if find_model(conn, name=DEFAULT_NAME) else nullcontext():
        # A fault in the trips must not leave the old map replaced.
        with conn.transaction() if road_options.get("replace") else nullcontext():
            timed("roads", partial(ingest_roads, conn, roads, from_database=from_database, **road_options))
            timed("trips", partial(ingest_trips, conn, files, **options))
        timed("match", partial(match_trips, conn, workers=workers))
        report.summary.append(describe_trips(conn))
        if find_model(conn, name=DEFAULT_NAME):
            report.summary += timed(
                "update", partial(update_models, conn, afresh=afresh, workers=workers), tell=False
            )
        else:
            try:
                timed("costs", partial(learn_costs, conn, workers=workers), tell=False)
            except TooFewTrips as error:
                report.summary.append(f"{error} Nothing was learned, so the fastest route stays active.")
            else:
                timed("candidates", partial(make_candidates, conn, workers=workers))
                trained = timed("train", partial(train_default, conn, workers=workers), tell=False)
                report.summary.append(str(trained))
        report.summary.append(describe_times(conn))
        report.summary.append(str(timed("score", partial(score_queries, conn, workers=workers), tell=False)))
        keep_quality(conn)
        compact(conn, has_just_trained="train" in report.seconds)
    return report
