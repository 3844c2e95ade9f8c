"""`pathrank live`: take in positions, and keep the traffic, the journeys and the asked queries current.

All that is to be done is read from the tables, and each batch commits whole. So a kill loses nothing.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NoReturn

from pathrank.db import Connection, query, scalar
from pathrank.live.intake import refresh_traffic, take_in
from pathrank.live.profile import learn_profile, traffic_settings
from pathrank.live.sections import Roads, load_roads
from pathrank.score.follow import Follower, keep_stepping

LOOK_EVERY_S = 1
REVISE_EVERY_S = 20  # positions keep coming late for a minute whose traffic is worked out
JOURNEYS_PER_BATCH = 100


@dataclass
class LiveReport:
    positions: int = 0
    journeys: int = 0

    def __str__(self) -> str:
        return f"Took in {self.positions:,} positions, and brought {self.journeys:,} journeys up to date."


class Tracker:
    def __init__(self, *, revise_every_s: float = 0) -> None:
        self.report, self.revise_every_s, self.revised_at = LiveReport(), revise_every_s, -math.inf
        self.roads: Roads | None = None

    def step(self, conn: Connection) -> bool:
        """One batch of each kind of work. Returns whether more may be waiting."""
        if not scalar(conn, query("live.is_in_use")):
            return False
        if scalar(conn, query("live.lacks_profile")):
            learn_profile(conn)
        is_revising = time.monotonic() - self.revised_at >= self.revise_every_s
        with conn.transaction():
            conn.execute(query("live.begin"))
            ((cost_set_id, profile),) = conn.execute(
                "SELECT _time_set(), (SELECT settings FROM live_profile)"
            )
            if self.roads is None or self.roads.cost_set_id != cost_set_id:
                self.roads = load_roads(conn, cost_set_id)
            positions, is_caught_up = take_in(conn, self.roads)
            refresh_traffic(
                conn,
                self.roads,
                traffic_settings(profile),
                is_caught_up=is_caught_up,
                with_revisions=is_revising,
            )
            is_behind = not is_caught_up or scalar(conn, query("live.is_behind"), [is_revising])
        self.report.positions += positions
        if is_behind:
            return True
        if is_revising:
            self.revised_at = time.monotonic()
        with conn.transaction():
            conn.execute(query("follow.begin"))
            journeys = scalar(conn, query("live.follow_journeys"), [JOURNEYS_PER_BATCH])
        self.report.journeys += journeys
        return bool(journeys == JOURNEYS_PER_BATCH)


def take_positions(conn: Connection) -> LiveReport:
    """Take in the positions that wait, and bring the traffic and the journeys up to date, as `pathrank live` does.

    Parameters
    ----------
    conn
        From `connect`.

    Returns
    -------
    report
        The numbers of `positions` and `journeys`.
    """
    tracker = Tracker()
    while tracker.step(conn):
        pass
    return tracker.report


def keep_live(
    conn: Connection, feeds: Sequence[Callable[[Connection], bool]], follower: Follower
) -> NoReturn:
    """Until interrupted, also across an outage. `feeds` bring positions."""
    steps = [*feeds, Tracker(revise_every_s=REVISE_EVERY_S).step, follower.step]
    keep_stepping(conn, steps, "positions, journeys and queries", LOOK_EVERY_S)
