"""Which trips each cost set learns from, and which trips it then makes candidates for.

Costs fitted on a trip flatter that trip's own path, and a ranker trained on such candidates would trust
the costs too much. So no trip gets its candidates from a cost set that saw it. The plan follows from the
stored trips alone, so every stage arrives at the same one.
"""

import hashlib
import math
from dataclasses import dataclass

import numpy as np

from pathrank.arrays import Bools, Ints
from pathrank.db import Connection
from pathrank.errors import PathRankError
from pathrank.history.routes import History, load_history
from pathrank.history.splits import TEST, TRAINING, VALIDATION, assign_splits

# Costs are fitted to, and rankers learn from and are judged on, about this many routes at most.
MOST_FITTED_TRIPS, MOST_FINAL_TRIPS = 100_000, 250_000
MOST_TRAINING_TRIPS = 12_000
MOST_HELD_OUT_TRIPS = 2_000
FEWEST_TRIPS = 20
MOST_FOLDS = 4


class TooFewTrips(PathRankError):
    pass


@dataclass(frozen=True)
class Part:
    purpose: str  # as in cost_set
    learns_from: Ints
    searches_for: Ints
    rematched_s: float = 0  # when the last of its routes changed; 0 if none has

    def digest(self, *settings: object) -> str:
        """What tells whether some work has been done on these routes."""
        settings += (self.rematched_s,) if self.rematched_s else ()
        return hashlib.sha256(
            np.sort(self.learns_from).astype("<i8").tobytes() + repr(settings).encode()
        ).hexdigest()

    @property
    def fingerprint(self) -> str:
        return self.digest(self.purpose)


@dataclass(frozen=True)
class Plan:
    history: History  # without edges
    training: Ints
    validation: Ints
    test: Ints
    folds: list[Part]
    held_out: Part
    final: Part

    def seen_before_test(self) -> Ints:
        """The trips that a held-out model learns from or is chosen by."""
        return np.unique(np.r_[self.held_out.learns_from, self.training, self.validation])


def make_plan(conn: Connection) -> Plan:
    assign_splits(conn)
    history = load_history(conn, with_edges=False)
    trip_id, is_training = history.trip_id, history.split == TRAINING
    if len(history.trips()) < FEWEST_TRIPS or len(np.unique(history.split)) < 3:
        raise TooFewTrips(
            f"Learning needs at least {FEWEST_TRIPS} usable trips, with some in each split, and there are "
            f"{len(history.trips())}. Load trips and run `pathrank match`; `pathrank status` says why trips "
            "are left out."
        )

    def part(purpose: str, among: Bools, searches_for: Ints) -> Part:
        rematched_s = float(history.rematched_s[among].max(initial=0))
        return Part(purpose, np.unique(trip_id[among]), searches_for, rematched_s)

    training = history.sample(is_training, MOST_TRAINING_TRIPS)
    validation, test = (
        history.sample(history.split == split, MOST_HELD_OUT_TRIPS) for split in (VALIDATION, TEST)
    )
    # A fold is at most a quarter of the training trips, so a large fleet needs only one.
    fold_count = math.ceil(MOST_FOLDS * len(training) / len(np.unique(trip_id[is_training])))
    folds = [training[fold::fold_count] for fold in range(fold_count)]
    # The held-out costs can then spare that one, and search for it too.
    purpose = "held_out" if fold_count == 1 else "fold"
    is_spared = np.isin(trip_id, training) & (fold_count == 1)
    return Plan(
        history,
        training,
        validation,
        test,
        folds=[part(purpose, is_training & ~np.isin(trip_id, fold), fold) for fold in folds],
        held_out=part("held_out", is_training & ~is_spared, np.concatenate([validation, test])),
        final=part("final", trip_id > 0, trip_id[:0]),
    )
