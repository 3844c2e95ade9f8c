"""The arithmetic of evaluation: agreement within a query, calibration, and intervals."""

from operator import add
from typing import NamedTuple

import numpy as np

from pathrank.arrays import Bools, Floats

RESAMPLES = 2000
CONFIDENCE = 0.95
ROUNDING = 1e-6


class Ratio(NamedTuple):
    """A measure, by trip: its value is the sum of the parts over the sum of the wholes.

    A plain mean has wholes of 1, and a trip that does not count has a whole of 0.
    """

    part: Floats
    whole: Floats

    def among(self, is_counted: Bools) -> "Ratio":
        return Ratio(self.part * is_counted, self.whole * is_counted)


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    def __format__(self, spec: str) -> str:
        return f"{self.value:{spec}} ({self.low:{spec}} to {self.high:{spec}})"


class Lead(NamedTuple):
    """How far one model is ahead of another on the same trips."""

    trips: int = 0
    total: float = 0
    total_of_squares: float = 0

    @classmethod
    def of(cls, by_trip: Floats, rival_by_trip: Floats) -> "Lead":
        ahead = by_trip - rival_by_trip
        return cls(len(ahead), float(ahead.sum()), float(ahead @ ahead))

    def pooled(self, other: "Lead") -> "Lead":
        """With the same two models' lead on other trips."""
        return Lead._make(map(add, self, other))

    @property
    def mean(self) -> float:
        return self.total / max(self.trips, 1)

    @property
    def standard_error(self) -> float:
        variance = max(self.total_of_squares / max(self.trips, 1) - self.mean**2, 0)
        return (variance / max(self.trips - 1, 1)) ** 0.5

    def exceeds(self, standard_errors: float) -> bool:
        return self.mean > standard_errors * self.standard_error + ROUNDING

    @property
    def is_loss(self) -> bool:
        return self.mean < -self.standard_error - ROUNDING

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ± {self.standard_error:.3f}"


class Bootstrap:
    """Resamples of the trips. Every measure and model gets the same ones, which pairs the differences."""

    def __init__(self, trip_count: int, seed: int = 0) -> None:
        counts = np.random.default_rng(seed).multinomial(
            trip_count, np.full(trip_count, 1 / trip_count), RESAMPLES
        )
        self.counts = np.vstack([np.ones(trip_count), counts])  # first the trips as they are

    def estimate(self, measure: Ratio, less: Ratio | None = None) -> Estimate | None:
        """A measure, or its lead over another, with a percentile interval; None if no trip counts."""
        values = self._values(measure) - (0 if less is None else self._values(less))
        if np.isnan(values[0]):
            return None
        low, high = np.nanquantile(values[1:], [(1 - CONFIDENCE) / 2, (1 + CONFIDENCE) / 2])
        return Estimate(float(values[0]), float(low), float(high))

    def _values(self, measure: Ratio) -> Floats:
        wholes = self.counts @ measure.whole
        return self.counts @ measure.part / np.where(wholes > 0, wholes, np.nan)


def rank_correlations(merit: Floats, label: Floats, is_path: Bools) -> tuple[Floats, Floats, Bools]:
    """Kendall's τ-b and Spearman's ρ for each row of (query, place), and whether its labels differ at all.

    A ranker that ties all of a query's paths gets 0, so that it cannot dodge a query.
    """
    is_pair = is_path[:, :, None] & is_path[:, None, :]
    by_merit, by_label = (np.sign(x[:, :, None] - x[:, None, :]) * is_pair for x in (merit, label))

    def cosine(a: Floats, b: Floats) -> Floats:
        a, b = a.reshape(len(a), -1), b.reshape(len(b), -1)
        return (a * b).sum(axis=1) / np.sqrt(np.maximum((a * a).sum(axis=1) * (b * b).sum(axis=1), 1))

    # A path's wins less its losses are twice its mid-rank, centred.
    return (
        cosine(by_merit, by_label),
        cosine(by_merit.sum(axis=2), by_label.sum(axis=2)),
        np.abs(by_label).sum(axis=(1, 2)) > 0,
    )


def calibration(score: Floats, similarity: Floats) -> list[dict[str, float]]:
    """The mean score and the mean similarity in each fifth of the routes, from the lowest scores up."""
    return [
        {
            "routes": len(fifth),
            "score": float(score[fifth].mean()),
            "similarity": float(similarity[fifth].mean()),
        }
        for fifth in np.array_split(np.argsort(score, kind="stable"), 5)
        if len(fifth)
    ]
