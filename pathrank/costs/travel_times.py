"""Travel times, learned from whatever timing the trips have. sql/30_travel_times.sql applies them."""

from typing import Any, NamedTuple

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.costs.search import driven_steps, noiseless_steps
from pathrank.costs.sets import Costs
from pathrank.costs.times import ranges
from pathrank.costs.times.changes import changes
from pathrank.costs.times.fit import RECENT_HALF_LIFE_DAYS, Fitted, TimeFit, one_hot
from pathrank.costs.times.limits import is_constant, limited_times
from pathrank.costs.times.timings import Pieces, Timings, cut_into_sections
from pathrank.costs.times.week import IN_SLOT, between_hours, hour_trips, hour_variances
from pathrank.match.routes import DETOUR_RATIO, DETOUR_SLACK_M
from pathrank.network.graph import RoadGraph

FOLDS = 5
HELD_OUT_TRIPS = 2000  # folds are left out in turn until this many trips have been
ROUNDS = 4  # Gauss-Newton steps
GUIDE_SHARE = 0.6  # of the mean cost of a metre, as the heuristic of A*


class HeldOut(NamedTuple):
    """Trips as a fit that did not see them expected them."""

    edge_ids: Ints
    begins: Ints
    ends: Ints
    hour: Floats
    expected_s: Floats
    errors: Floats  # the log ratio of the time taken to that
    other_variance: Floats  # of their hours and roads


class TravelTimes(NamedTuple):
    edge_s: Floats  # (slot, edge), with the usual wait at the edge's end
    turn_s: Floats  # how much longer than usual that wait is before each turn; negative where it is shorter
    profile: dict[str, Any] | None  # as in cost_set.time_profile; None where no trip has times
    held_out: HeldOut | None = None


def learn_travel_times(graph: RoadGraph, pieces: Pieces, *, with_range: bool = True) -> TravelTimes:
    if not len(pieces.trip_id):
        edge_s = np.tile(graph.travel_time_s.astype(np.float32), (1 + IN_SLOT.shape[1], 1))
        return TravelTimes(edge_s, np.zeros(len(graph.turn_to), np.float32), None)
    timings = cut_into_sections(graph, pieces)
    fit = TimeFit(graph, timings)
    held_out, start = _hold_out(fit, pieces, timings) if with_range else (None, None)
    coefficients = fit.regression.fit(fit.weight, ROUNDS - (start is not None), start)
    fitted = fit.everywhere(coefficients)

    # As times are stored, a route's last edge has its wait too. The estimate is then made the median of whole trips.
    fitted_s = (
        fit.regression.expected_s(coefficients) / fit.day_factors(coefficients) * fit.lately(coefficients)
    )
    stored_s = section_times(_by_slot(graph, timings, fitted), timings)
    level = np.median(np.bincount(timings.piece, fitted_s) / np.bincount(timings.piece, stored_s))
    centre = 0 if held_out is None else np.median(held_out.errors)
    fitted = fitted._replace(hour_factor=level * np.exp(centre) * fitted.hour_factor)
    times = _by_slot(graph, timings, fitted.changed(graph, changes(fit, coefficients, pieces.vehicle)))
    trip_count = (one_hot(timings.piece).T @ timings.edges > 0).sum(axis=0)[graph.original_id]
    times = times._replace(edge_s=limited_times(graph, times.edge_s, times.profile, trip_count))
    if held_out is None:
        return times
    return _with_range(times, pieces, held_out._replace(errors=held_out.errors - centre))


def _hold_out(fit: TimeFit, pieces: Pieces, timings: Timings) -> tuple[HeldOut | None, Floats | None]:
    """The errors on one fold after another, and the first fold's coefficients. Nothing if trips are too few."""
    regression, start, fold = fit.regression, None, (pieces.sample_key * FOLDS).astype(int)
    if len(fold) < ranges.FEWEST_TRIPS:
        return None, None
    is_fit_to_judge = pieces.is_direct | (pieces.is_direct.sum() < ranges.FEWEST_TRIPS)
    expected_s, errors, undriven = np.zeros((3, len(fold)))
    for number in range(FOLDS):
        is_out = fold == number
        is_seen = ~is_out[timings.piece]
        coefficients = regression.fit(fit.weight * is_seen, ROUNDS)
        start = coefficients if start is None else start
        section_s = regression.expected_s(coefficients)
        # A day's factor is not known in advance, so it counts among the errors.
        day_factor = np.ones(len(fold))
        day_factor[timings.piece] = fit.day_factors(coefficients)
        errors[is_out] = (regression.piece_errors(section_s) + np.log(day_factor / fit.lately(coefficients)))[
            is_out
        ]
        expected_s[is_out] = np.bincount(timings.piece, section_s)[is_out]
        undriven[is_out] = _undriven_shares(fit.graph, timings, is_seen)[is_out]
        if len(chosen := np.flatnonzero((fold <= number) & is_fit_to_judge)) >= HELD_OUT_TRIPS:
            break
    # Recent trips, but of many days: a large fleet's very newest may all be of one holiday or one night.
    period = np.zeros(len(fold), np.int64)
    period[timings.piece] = fit.age_days // RECENT_HALF_LIFE_DAYS
    recent = chosen[np.lexsort((pieces.sample_key[chosen], period[chosen]))][:HELD_OUT_TRIPS]
    (edge_ids, starts), variance = pieces.edges, (ranges.UNDRIVEN_DEVIATION * undriven[recent]) ** 2
    figures = pieces.hour[recent], expected_s[recent], errors[recent], variance
    return HeldOut(edge_ids, starts[recent], starts[recent + 1], *figures), start


def _with_range(times: TravelTimes, pieces: Pieces, trips: HeldOut) -> TravelTimes:
    assert times.profile is not None
    variances = hour_variances(pieces.hour, float(np.var(trips.errors)) + 1e-3)
    trips = trips._replace(other_variance=trips.other_variance + between_hours(trips.hour) @ variances)
    along = ranges.fit_range(trips.errors, trips.expected_s, trips.other_variance)
    profile = times.profile | {
        "hour_variances": variances.round(6).tolist(),
        "along_route": along._asdict(),
        "between_points": ranges.widened(along)._asdict(),
    }
    return times._replace(profile=profile, held_out=trips)


def section_times(times: TravelTimes, timings: Timings) -> Floats:
    """As pathrank._path_times() has them."""
    assert times.profile is not None
    hours = between_hours(timings.hour)
    constant_s = times.edge_s[0] * is_constant(times.edge_s)
    by_slot_s = timings.edges @ (times.edge_s[1:] - constant_s).T / times.profile["slot_factors"][1:]
    others_s = timings.turns @ times.turn_s + timings.end_count * times.profile["ends_s"] / 2
    varying_s = (by_slot_s * (hours @ IN_SLOT)).sum(axis=1) + others_s
    return hours @ times.profile["hour_factors"] * varying_s + timings.edges @ constant_s


def with_times(graph: RoadGraph, costs: Costs, times: TravelTimes) -> Costs:
    """The costs with the turns' delays and the profile that go with their edges' times."""
    profile = times.profile
    if profile and times.held_out and (between := _range_between_points(graph, costs, times, times.held_out)):
        profile = profile | {"between_points": between._asdict()}
    return costs._replace(turn_delay_s=times.turn_s, time_profile=profile)


def _range_between_points(
    graph: RoadGraph, costs: Costs, times: TravelTimes, trips: HeldOut
) -> ranges.TimeRange | None:
    """Real trips against the time of the route that these costs expect. None if few trips went straight."""
    assert times.profile is not None
    edge_cost_s, turn_cost_s = costs.edge_cost_s[0], costs.turn_cost_s[0]
    edge_ids, begins, ends, _, expected_s, errors, variance = trips
    driven, slots = driven_steps(graph, edge_ids, begins, ends), np.zeros(len(begins), np.int64)
    driven_m = driven.totals(graph, graph.length_m)
    guide_per_m = GUIDE_SHARE * driven.totals(graph, edge_cost_s).sum() / driven_m.sum()
    cheapest = noiseless_steps(
        graph, edge_cost_s[None], turn_cost_s, slots, driven.first_edge, edge_ids[ends - 1], guide_per_m
    )
    driven_s, cheapest_s = (
        steps.totals(graph, times.edge_s[0], times.turn_s) + times.profile["ends_s"]
        for steps in (driven, cheapest)
    )
    is_direct = driven_m <= DETOUR_RATIO * cheapest.totals(graph, graph.length_m) + DETOUR_SLACK_M
    if is_direct.sum() < ranges.FEWEST_TRIPS:
        return None
    excess = (driven_s / cheapest_s)[is_direct]
    return ranges.fit_range(
        errors[is_direct] + np.log(excess), expected_s[is_direct] / excess, variance[is_direct]
    )


def _undriven_shares(graph: RoadGraph, timings: Timings, is_seen: Ints) -> Floats:
    is_undriven = timings.edges.T @ is_seen.astype(float) < ranges.KNOWN_TRIPS
    undriven_m, length_m = (timings.edges @ (graph.length_m * among) for among in (is_undriven, 1))
    return np.bincount(timings.piece, undriven_m) / np.bincount(timings.piece, length_m)


def _by_slot(graph: RoadGraph, timings: Timings, fitted: Fitted) -> TravelTimes:
    """The same times as they are stored: "any time" is the average over the hours at which the fleet drives."""
    traffic = between_hours(timings.hour).sum(axis=0) + 1e-3
    usual = np.average(fitted.hour_factor, weights=traffic)
    hour_factor, slot_traffic = fitted.hour_factor / usual, traffic @ IN_SLOT
    slot_factor = (traffic * hour_factor) @ IN_SLOT / slot_traffic
    use = timings.turns.sum(axis=0) + np.where(graph.turn_is_u_turn, 1e-3, 1)
    waits_s, exits = (
        np.bincount(graph.turn_from, use * each, len(graph.length_m)) for each in (fitted.delay_s, 1)
    )
    wait_s = waits_s / np.maximum(exits, 1e-9)
    by_slot_s = usual * slot_factor[:, None] * (fitted.edge_s + wait_s)
    # A stored route has the wait at its last edge's end too, which no trip had. The time of its ends makes up for that.
    trip_count = int(timings.piece[-1]) + 1
    last_wait_s = (timings.edges @ wait_s - timings.turns @ wait_s[graph.turn_from]).sum() / trip_count
    profile = {
        "trips": trip_count,
        "usual_trip_s": float(np.median(np.bincount(timings.piece, timings.taken_s))),
        "ends_s": float(usual * max(2 * fitted.end_s - last_wait_s, 0)),
        "hour_factors": hour_factor.round(4).tolist(),
        "hour_trips": hour_trips(timings.hour, timings.piece).tolist(),
        "slot_factors": [1.0, *slot_factor.round(4).tolist()],
        "any_time_variance": float(np.average(np.log(hour_factor) ** 2, weights=traffic)),
    }
    edge_s = np.vstack([np.average(by_slot_s, axis=0, weights=slot_traffic), by_slot_s])
    turn_s = usual * (fitted.delay_s - wait_s[graph.turn_from])
    return TravelTimes(edge_s.astype(np.float32), turn_s.astype(np.float32), profile)
