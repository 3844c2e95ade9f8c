"""A robust fit of times that are sums of positive parts, by Gauss-Newton steps on their logarithms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array
from scipy.sparse.linalg import LinearOperator, cg

from pathrank.arrays import Floats, Ints

SOLVER_STEPS = 20
# The best of these is taken. A whole step overshoots where a short delay must grow many times over.
STEP_SHARES = (1, 0.7, 0.5, 0.25)
SAMPLED_ENTRIES = 500_000  # enough to scale the coefficients for the solver
STOP_S = 180  # a section this much later than expected holds a stop
MOST_STOPPED_SHARE = 0.6  # of a trip's sections
MAD_TO_DEVIATION = 1.48  # from the median absolute deviation to the standard one, for normal errors
# A section's log time has the variance SECTION_DEVIATION**2 + SECTION_VARIANCE_S / its seconds.
SECTION_DEVIATION, SECTION_VARIANCE_S = 0.11, 7
ODD_SECTION = 0.8  # a section off by this log ratio counts half
ODD_TRIP_DEVIATIONS, LEAST_DEVIATION = 2.5, 0.15  # so does a trip that is off by this much as a whole


def z_scores(errors: Floats) -> Floats:
    """How many standard deviations each log error lies from the median, as judged by the ordinary ones."""
    centred = errors - np.median(errors)
    return centred / max(MAD_TO_DEVIATION * np.median(np.abs(centred)), LEAST_DEVIATION)


def product(matrix: csr_array, vector: Floats) -> Floats:
    """`matrix @ vector` would first copy a matrix of single precision to double."""
    return (matrix @ vector.astype(matrix.dtype)).astype(float)


@dataclass(frozen=True)
class Regression:
    """A section takes `exp(by_section @ c) * (parts @ (base_s * exp(by_part @ c)))`, for coefficients c.

    Each coefficient has a standard normal prior.
    """

    parts: csr_array  # (section, part)
    base_s: Floats
    by_part: csr_array  # (part, coefficient)
    by_section: LinearOperator  # (section, coefficient)
    by_section_squares: Floats  # the mean square of each of its columns
    taken_s: Floats
    piece: Ints

    def part_s(self, coefficients: Floats) -> Floats:
        return self.base_s * np.exp(self.by_part @ coefficients)

    def expected_s(self, coefficients: Floats) -> Floats:
        return np.exp(self.by_section @ coefficients) * product(self.parts, self.part_s(coefficients))

    def piece_errors(self, expected_s: Floats) -> Floats:
        """Each piece's log ratio of the time taken, less its stops, to the time expected."""
        is_stop = self.taken_s > expected_s + STOP_S
        # Late nearly all the way is a slow trip or a wrong clock.
        is_stop &= (np.bincount(self.piece, is_stop) <= MOST_STOPPED_SHARE * np.bincount(self.piece))[
            self.piece
        ]
        moving_s = np.bincount(self.piece, np.where(is_stop, expected_s, self.taken_s))
        return np.log(moving_s / np.bincount(self.piece, expected_s))

    def evidence(self, expected_s: Floats) -> tuple[Floats, Floats]:
        """Each section's log error, and its precision, which is low for a stop or a clock that ran wrong."""
        errors = self._errors(expected_s)
        by_piece = self.piece_errors(expected_s)
        robust_weight = 1 / (1 + (z_scores(by_piece) / ODD_TRIP_DEVIATIONS) ** 4)[self.piece]
        robust_weight /= 1 + ((errors - np.median(by_piece)) / ODD_SECTION) ** 2
        return errors, robust_weight / (SECTION_DEVIATION**2 + SECTION_VARIANCE_S / expected_s)

    def fit(self, weight: Floats, rounds: int, start: Floats | None = None) -> Floats:
        coefficients = np.zeros(self.by_part.shape[1]) if start is None else start
        for _ in range(rounds):
            coefficients = coefficients + self._step(coefficients, weight)
        return coefficients

    def _errors(self, expected_s: Floats) -> Floats:
        return np.log((self.taken_s + 1) / (expected_s + 1))

    def _step(self, coefficients: Floats, weight: Floats) -> Floats:
        part_s = self.part_s(coefficients)
        sum_s = product(self.parts, part_s)
        errors, precision = self.evidence(np.exp(self.by_section @ coefficients) * sum_s)
        precision *= weight
        parts, by_part, by_section = self.parts.T, self.by_part.T, self.by_section.T

        def gradient_of(by_row: Floats) -> Floats:
            return by_part @ (part_s * product(parts, by_row / sum_s)) + by_section @ by_row

        def curvature(step: Floats) -> Floats:
            change = product(self.parts, part_s * (self.by_part @ step)) / sum_s + self.by_section @ step
            return step + gradient_of(precision * change)

        system = LinearOperator((len(coefficients),) * 2, curvature, dtype=float)
        gradient = gradient_of(precision * errors) - coefficients
        step = cg(system, gradient, rtol=1e-3, maxiter=SOLVER_STEPS, M=self._scales)[0]

        def loss_after(step: Floats) -> float:
            moved = coefficients + step
            return float(precision @ self._errors(self.expected_s(moved)) ** 2 + moved @ moved)

        return min((share * step for share in STEP_SHARES), key=loss_after)

    @cached_property
    def _scales(self) -> csr_array:
        """One over the rough curvature along each coefficient."""
        stride = 1 + self.parts.nnz // SAMPLED_ENTRIES
        sum_s = product(self.parts, self.base_s)
        precision = self.evidence(sum_s)[1]
        slopes = self.parts[::stride] @ (diags_array(self.base_s) @ self.by_part)
        by_part = stride * slopes.power(2).T @ (precision / sum_s**2)[::stride]
        return diags_array(1 / (1 + by_part + precision.sum() * self.by_section_squares))
