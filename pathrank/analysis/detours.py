"""Compare each trip with the route that the fleet would take, by costs that never saw it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from pathrank.costs.sets import cost_set_of, ingest_cost_set
from pathrank.costs.stage import learn_sets
from pathrank.db import Connection, exclusive, query, scalar
from pathrank.db.workers import in_batches, meanwhile, run_batches
from pathrank.history.plan import FEWEST_TRIPS, Part, make_plan
from pathrank.progress import printable
from pathrank.rankers.models import Model

TRIPS_PER_BATCH = 1000


@dataclass(frozen=True)
class DetourReport:
    trips: list[tuple[Any, ...]]
    drivers: list[tuple[Any, ...]]

    def __str__(self) -> str:
        if not self.trips:
            return "No trip could be compared."
        lines = [f"The most unusual of {self.trips[0][-1]:,} trips (all are in pathrank.trip_detour):"]
        lines += [
            "  {}, driver {}: {:+.1f} km, {:+.0f} min, {:+.2f} l".format(*trip[:-1]) for trip in self.trips
        ]
        lines.append(
            "Drivers above the fleet, with 95% intervals:"
            if self.drivers
            else "No driver is clearly above the fleet."
        )
        lines += [
            "  {}: {:,} trips, {:.0%} out of the way ({:.0%} to {:.0%})".format(*one) for one in self.drivers
        ]
        return printable("\n".join(lines))


def find_detours(conn: Connection, *, workers: int | None = None) -> DetourReport:
    """Fill the views `trip_detour` and `driver_detour`, for the matched trips that they lack.

    Each half of the drivers is compared by costs that are learned from the other half alone.

    Parameters
    ----------
    conn
        From `connect`. The trips must be matched.
    workers
        Batches to work on at once; by default one a core.

    Returns
    -------
    report
        The most unusual `trips`, and the `drivers` who are clearly above the fleet.
    """
    with exclusive(conn):
        usable = make_plan(conn).final.learns_from
        trip_id, half, is_waiting = np.array(conn.execute(query("detours.waiting")).fetchall(), np.int64).T
        parts = [
            Part("fold", np.intersect1d(usable, trip_id[half != side]), waiting)
            for side in (0, 1)
            if len(waiting := trip_id[(half == side) & (is_waiting == 1)])
        ]
        learnable = [part for part in parts if len(part.learns_from) >= FEWEST_TRIPS]
        learn_sets(conn, learnable, workers)
        for part in parts:
            set_id = (
                cost_set_of(conn, part) if len(part.learns_from) >= FEWEST_TRIPS else ingest_cost_set(conn)
            )
            _compare(conn, set_id, part.searches_for.tolist(), workers)
        conn.execute(
            "DELETE FROM cost_set WHERE fingerprint = ANY (%s::text[])",
            [[part.fingerprint for part in learnable]],
        )
    return DetourReport(*(conn.execute(query(f"detours.{rows}")).fetchall() for rows in ("trips", "drivers")))


@contextmanager
def comparing_new_trips(conn: Connection, model: Model, workers: int | None) -> Iterator[None]:
    """By the costs of a model that has not learned from them. Idle cores begin while the block runs."""
    batches = in_batches(scalar(conn, query("detours.new"), [model.id]), TRIPS_PER_BATCH)
    task = partial(_compare_batch, model.cost_set_id)
    with meanwhile(conn, task, batches, label="Batches of trips compared", workers=workers):
        yield
    _compare(conn, model.cost_set_id, scalar(conn, query("detours.new"), [model.id]), workers)


def _compare(conn: Connection, cost_set_id: int, trip_ids: list[int], workers: int | None) -> None:
    task, batches = partial(_compare_batch, cost_set_id), in_batches(trip_ids, TRIPS_PER_BATCH)
    run_batches(conn, task, batches, label="Comparing trips", workers=workers, in_server=True)


def _compare_batch(cost_set_id: int, conn: Connection, trip_ids: list[int]) -> None:
    conn.execute(query("detours.compare"), {"trip_ids": trip_ids, "cost_set_id": cost_set_id})
