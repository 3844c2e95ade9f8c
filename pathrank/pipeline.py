"""The whole job: every stage in order. Each takes only work not yet done, so running it again resumes."""

import time
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TypeVar

from pathrank.candidates.stage import make_candidates
from pathrank.costs.stage import learn_costs
from pathrank.db import Connection, exclusive
from pathrank.history.plan import TooFewTrips
from pathrank.ingest.options import TripOptions
from pathrank.ingest.trips import ingest_trips
from pathrank.match import match_trips
from pathrank.progress import say
from pathrank.score.stored import score_queries
from pathrank.train.default import train_default
from pathrank.upkeep.roads import ingest_roads
from pathrank.upkeep.status import describe_trips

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
    roads: Path | str,
    trips: Path | str | Iterable[Path | str],
    *,
    trip_options: TripOptions | None = None,
    bbox: tuple[float, float, float, float] | None = None,
    replace: bool = False,
    workers: int | None = None,
) -> RunReport:
    """From files of roads and trips to ranked routes in `ranked_path`."""
    report = RunReport()

    def timed(stage: str, work: Callable[[], Report], *, tell: bool = True) -> Report:
        started = time.monotonic()
        result = work()
        report.seconds[stage] = time.monotonic() - started
        if tell:
            say(str(result))
        return result

    with exclusive(conn):
        timed("roads", partial(ingest_roads, conn, roads, bbox=bbox, replace=replace))
        timed("trips", partial(ingest_trips, conn, trips, **asdict(trip_options or TripOptions())))
        timed("match", partial(match_trips, conn, workers=workers))
        report.summary.append(describe_trips(conn))
        try:
            timed("costs", partial(learn_costs, conn, workers=workers))
        except TooFewTrips as error:
            report.summary.append(f"{error} Nothing was learned, so the fastest route stays active.")
        else:
            timed("candidates", partial(make_candidates, conn, workers=workers))
            report.summary.append(
                str(timed("train", partial(train_default, conn, workers=workers), tell=False))
            )
        report.summary.append(str(timed("score", partial(score_queries, conn, workers=workers), tell=False)))
    return report
