"""Which trips train, validate and test. A day stays whole, so that no split is all mornings or all evenings."""

import numpy as np

from pathrank.arrays import Ints
from pathrank.db import Connection, query
from pathrank.history.shares import mark_surplus

SPLITS = ("training", "validation", "test")
TRAINING, VALIDATION, TEST, UNASSIGNED = range(4)
SHARES = np.array([0.70, 0.15, 0.15])
# Below these, forgetting has drained a split, or there are too few days.
LEAST_SHARES = np.array([0.35, 0.03, 0.03])


def assign_splits(conn: Connection) -> None:
    """Give each new usable trip a split, unless it is surplus. All are split anew only if one split has too few."""
    mark_surplus(conn)
    if conn.execute(query("splits.untimed")).rowcount + _assign_days(conn):
        # Believing that no trip has a split, the planner would read all routes for each trip.
        conn.execute("ANALYZE trip (split)")


def _assign_days(conn: Connection) -> int:
    """Returns how many trips it changed."""
    if not (rows := conn.execute(query("splits.days")).fetchall()):
        return 0
    days, counts = [day for day, _ in rows], np.array([by_split for _, by_split in rows])
    split = _with_new_days(counts)
    sizes = counts[:, :UNASSIGNED].sum(axis=0)
    is_anew = not (sizes.any() and _suffice(sizes + np.bincount(split, counts[:, UNASSIGNED], len(SPLITS))))
    if is_anew:
        split = _by_age(counts.sum(axis=1))
        if not _suffice(np.bincount(split, counts.sum(axis=1), len(SPLITS))):
            return conn.execute(query("splits.by_time")).rowcount
    return conn.execute(query("splits.by_day"), [days, [SPLITS[one] for one in split], is_anew]).rowcount


def _suffice(sizes: Ints) -> bool:
    return bool((sizes >= LEAST_SHARES * sizes.sum()).all())


def _by_age(sizes: Ints) -> Ints:
    """For days from the oldest on. The newest tests, and the one before the test days validates."""
    split = np.searchsorted(np.cumsum(SHARES)[:-1], (np.cumsum(sizes) - sizes / 2) / sizes.sum())
    split[-1] = TEST
    split[np.flatnonzero(split < TEST)[-1:]] = VALIDATION
    return split


def _with_new_days(counts: Ints) -> Ints:
    """From trips by (day, split or UNASSIGNED). A known day keeps its split, and new ones fill those that are short."""
    known = counts[:, :UNASSIGNED]
    split, room = known.argmax(axis=1), SHARES * counts.sum() - known.sum(axis=0)
    for day in np.flatnonzero(counts[:, UNASSIGNED]):
        if not known[day].any():
            fits = room >= counts[day, UNASSIGNED] / 2
            split[day] = fits.argmax() if fits.any() else room.argmax()
        room[split[day]] -= counts[day, UNASSIGNED]
    return split
