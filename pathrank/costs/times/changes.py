"""Find the roads whose speed has changed, and since when. A fit to all days would follow them only over months."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array, hstack
from scipy.sparse.linalg import aslinearoperator

from pathrank.arrays import Bools, Floats, Ints
from pathrank.costs.times.fit import TimeFit, one_hot, scaled_rows
from pathrank.costs.times.regression import product

# The spans that are tried, in days that have trips. The shortest outlasts one day's accident.
SPANS_DAYS = np.unique(np.geomspace(3, 720, 32).round())
ROAD_DAY_DEVIATION = 0.15  # how far a road's time strays for a day, however many trips agree on it
CHANGED_DEVIATIONS = 4.5
CHANGE_DEVIATION = 0.3  # the prior of a change, for a street, for a stretch and for an edge
LEAST_SCATTER = 0.05
MOST_TIMES_FASTER = 2  # than expected, over a whole trip; one that is faster has a wrong clock
ENTRIES_PER_BLOCK = 1_500_000  # of sections' edges; bounds the memory
FEWEST_VEHICLES = 3  # in a smaller fleet, one vehicle alone may show a change


def changes(fit: TimeFit, coefficients: Floats, vehicle: Ints) -> Floats:
    """By edge: its present time over the fitted one, if they differ by more than chance; else 1.

    `vehicle` is by piece.
    """
    regression, graph = fit.regression, fit.graph
    part_s, expected_s = regression.part_s(coefficients), regression.expected_s(coefficients)
    by_edge = scaled_rows(part_s, one_hot(fit.edge_of_part, len(graph.length_m)))
    shares = scaled_rows(1 / product(regression.parts, part_s), regression.parts @ by_edge)  # (section, edge)
    errors, precision = regression.evidence(expected_s)
    is_credible = (regression.piece_errors(expected_s) > -np.log(MOST_TIMES_FASTER))[regression.piece]
    precision = precision * is_credible + 1e-12
    errors -= np.average(errors, weights=precision)
    # A fleet with steadier times than most needs fewer trips to show a change.
    scatter = max(float(np.mean(precision * errors**2)), LEAST_SCATTER)

    keys = fit.terms.street, fit.terms.stretch, np.arange(len(graph.length_m))
    groups = hstack([one_hot(key) for key in keys], format="csr")
    is_driven = np.bincount(shares.indices, minlength=len(graph.length_m)) > 0
    is_road = groups[[0]].sum(axis=0) == 0  # edge 0 is the padding, which stands for the trips' ends
    groups = groups[:, np.flatnonzero(is_road & (groups.T @ is_driven > 0))]
    evidence = errors, precision / scatter, fit.age_days, vehicle[regression.piece]
    blocks = np.array_split(np.arange(groups.shape[1]), 1 + shares.nnz // ENTRIES_PER_BLOCK)
    span = np.concatenate([_spans(shares @ groups[:, block], *evidence) for block in blocks])
    if not (span >= 0).any():
        return np.ones(len(graph.length_m))
    groups, span = CHANGE_DEVIATION * groups[:, np.flatnonzero(span >= 0)], span[span >= 0]

    # The parts of this fit are the changed edges, by the span in which they were driven, and all else as one.
    is_changed = np.diff(groups.indptr) > 0
    rows = (shares @ one_hot(np.arange(len(is_changed)) * is_changed)).tocoo()
    driven_in = (_span_of(fit.age_days)[rows.row] + 1) * (rows.col > 0)
    keys_driven, part = np.unique(rows.col * np.int64(len(SPANS_DAYS) + 1) + driven_in, return_inverse=True)
    edge, part_span = np.divmod(keys_driven, len(SPANS_DAYS) + 1)
    by_part = groups[edge].tocoo()
    by_part.data *= part_span[by_part.row] - 1 <= span[by_part.col]
    since = replace(
        regression,
        parts=csr_array((rows.data * expected_s[rows.row], (rows.row, part))),
        base_s=np.ones(len(edge)),
        by_part=by_part.tocsr(),
        by_section=aslinearoperator(csr_array((len(errors), len(span)))),
        by_section_squares=np.zeros(len(span)),
    )
    return np.exp(groups @ since.fit(fit.weight * is_credible / scatter, rounds=4))[graph.original_id]


def _spans(shares: csr_array, errors: Floats, precision: Floats, age_days: Ints, vehicle: Ints) -> Ints:
    """By group of edges, the span over which its errors are least like chance; -1 if chance explains them all."""
    by_day = one_hot(age_days)
    pull = scaled_rows(precision * errors, by_day).T.tocsr() @ shares
    information = scaled_rows(precision, by_day).T.tocsr() @ shares.power(2)
    damping = information.copy()
    damping.data = 1 / (1 + damping.data * ROAD_DAY_DEVIATION**2)
    span = _span_of(np.arange(by_day.shape[1]))
    by_span = one_hot(span).T
    pull, information = ((by_span @ (one * damping)).toarray().cumsum(axis=0) for one in (pull, information))
    deviations = np.abs(pull) / np.sqrt(information + 1e-9)
    if len(np.unique(vehicle)) >= FEWEST_VEHICLES:
        deviations *= _have_several_vehicles(shares, _span_of(age_days), vehicle)
    return np.where(deviations.max(axis=0) > CHANGED_DEVIATIONS, deviations.argmax(axis=0), -1)


def _have_several_vehicles(shares: csr_array, span: Ints, vehicle: Ints) -> Bools:
    """By (span, group of edges). What one vehicle alone shows may be its own slowness."""
    driven = shares.tocoo()
    cell = span[driven.row] * shares.shape[1] + driven.col
    number = np.unique(vehicle, return_inverse=True)[1].astype(np.int32)[driven.row]
    least, most = (
        np.full((span.max() + 1, shares.shape[1]), start, np.int32) for start in (len(vehicle), -1)
    )
    np.minimum.at(least.ravel(), cell, number)
    np.maximum.at(most.ravel(), cell, number)
    return np.minimum.accumulate(least) < np.maximum.accumulate(most)


def _span_of(age_days: Ints) -> Ints:
    """The shortest span that reaches so far back, or the longest."""
    return np.searchsorted(SPANS_DAYS[:-1], age_days, side="right")
