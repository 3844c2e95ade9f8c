"""How long the rest of a trip takes, and how far ordinary trips stray.

sql/57_under_way.sql and sql/58_journeys.sql apply both.
"""

from typing import Any

import numpy as np

from pathrank.arrays import Floats, Ints
from pathrank.costs.times.ranges import fit_range
from pathrank.db import Connection, query
from pathrank.db.workers import in_batches
from pathrank.live.sections import Fixes, Sections

FEWEST_TRIPS = 20
PLACES_PER_TRIP, SEARCHES_PER_CALL = 10, 500
# As in pathrank._pace_so_far() and pathrank._time_under_way().
PACE_WINDOW_S, PACE_LASTS_S, MOST_SECTION_RATIO = 900, 1800, 3
PACE_PRIORS_S = 300, 600, 1200  # the usual pace counts as this much of the vehicle's own driving
OFFSETS_S = range(-40, 31, 2)
STAGE_BOUNDS = 0.4, 0.65  # shares of a trip's time
SHORTEST_S = 30
OFF_ROUTE_SHARE = 0.04  # of ordinary trips, that are ever flagged
LEAST_OFF_ROUTE_EXCESS = 0.15
SLACK_M, SLACK_S = 200, 30  # as in trip_detour


def measure_under_way(
    conn: Connection,
    cost_set_id: int,
    fixes: Fixes,
    trip: Ints,
    timed: Ints,
    sections: Sections,
    level: float,
) -> dict[str, Any]:
    """`trip` is -1 for the fixes that are not to be followed, and `timed` has the last fix of each section."""
    rows = np.flatnonzero(trip >= 0)
    rows = rows[np.argsort(trip[rows], kind="stable")]
    _, firsts, counts = np.unique(trip[rows], return_index=True, return_counts=True)
    steps = np.arange(PLACES_PER_TRIP) / PLACES_PER_TRIP
    places = np.unique((firsts[:, None] + (counts[:, None] - 1) * steps).astype(int))
    owner = np.searchsorted(firsts, places, "right") - 1
    here, start, end = (fixes[rows[at]] for at in (places, firsts[owner], (firsts + counts - 1)[owner]))
    is_start = places == firsts[owner]
    _face_first_sections(here, np.flatnonzero(is_start & (here["edge"] == 0)), rows[places], timed, sections)
    length_m, time_s = _cheapest_routes(conn, cost_set_id, here, end)
    first_m, first_s = length_m[is_start][owner], time_s[is_start][owner]
    is_known = (
        ~is_start & (here["edge"] > 0) & (time_s > 0) & (first_s > 0) & (end["time_s"] > here["time_s"])
    )
    if len(np.unique(owner[is_known])) < FEWEST_TRIPS:
        return {}

    def excess(rest_m: Floats, rest_s: Floats) -> Floats:
        longer = (here["odometer_m"] - start["odometer_m"] + rest_m + SLACK_M) / (first_m + SLACK_M)
        slower = (here["odometer_s"] - start["odometer_s"] + rest_s + SLACK_S) / (first_s + SLACK_S)
        return np.where(is_known, np.minimum(longer, slower) - 1, 0)

    # As in pathrank._with_detour(): from any road there, and at two places in a row.
    is_doubted, any_way = excess(length_m, time_s) > LEAST_OFF_ROUTE_EXCESS, np.array([length_m, time_s])
    doubted = here[is_doubted]
    doubted["edge"] = 0
    any_way[:, is_doubted] = _cheapest_routes(conn, cost_set_id, doubted, end[is_doubted])
    least, peaks = (
        np.fmin(excess(length_m, time_s), excess(*any_way))[is_known | is_start],
        np.zeros(len(firsts)),
    )
    np.maximum.at(peaks, owner[is_known | is_start][1:], np.minimum(least[1:], least[:-1]))
    unusual = float(np.quantile(peaks, 1 - OFF_ROUTE_SHARE, method="weibull"))
    taken_s = (end["time_s"] - here["time_s"])[is_known]
    stage = np.digitize(1 - taken_s / (end["time_s"] - start["time_s"])[is_known], STAGE_BOUNDS)
    recent = _recent_times(sections, timed, rows[places][is_known], here[is_known])
    return _fit_remaining(level * time_s[is_known], taken_s, stage, *recent) | {
        "off_route_excess": max(unusual, LEAST_OFF_ROUTE_EXCESS)
    }


def _face_first_sections(here: Fixes, starts: Ints, rows: Ints, timed: Ints, sections: Sections) -> None:
    """Put these places on the edge where the section from them begins, if there is one."""
    following = np.searchsorted(timed, rows[starts], "right")
    starts, following = starts[following < len(timed)], following[following < len(timed)]
    first = sections.take(following)
    begins = np.isclose(first.end_s - first.taken_s, here["time_s"][starts], rtol=0, atol=1e-3)
    begins &= np.diff(first.edges.indptr) > 1
    step = first.edges.indptr[:-1][begins]
    here["edge"][starts[begins]], here["fraction"][starts[begins]] = (
        first.edges.indices[step],
        1 - first.edges.data[step],
    )


def _cheapest_routes(conn: Connection, cost_set_id: int, here: Fixes, end: Fixes) -> tuple[Floats, Floats]:
    found = []
    for batch in in_batches(list(range(len(here))), SEARCHES_PER_CALL):
        params = {name: here[name][batch].tolist() for name in ("time_s", "lon", "lat", "edge", "fraction")}
        params |= {f"to_{axis}": end[axis][batch].tolist() for axis in ("lon", "lat")}
        found += conn.execute(query("live.cheapest_routes"), params | {"cost_set_id": cost_set_id}).fetchall()
    length_m, time_s = np.array(found, float).reshape(-1, 2).T
    return length_m, time_s


def _recent_times(sections: Sections, timed: Ints, rows: Ints, here: Fixes) -> tuple[Floats, Floats]:
    """The time taken and the usual time of each vehicle's sections in the minutes up to these fixes."""
    vehicle_s = 2.0**32  # a key in the order of vehicle and time
    keys = sections.vehicle * vehicle_s + sections.end_s
    first = np.searchsorted(keys, here["vehicle"] * vehicle_s + here["time_s"] - PACE_WINDOW_S, "right")
    end = np.searchsorted(timed, rows, "right")
    taken_s, usual_s = (
        np.r_[0, np.cumsum(one)]
        for one in (np.minimum(sections.taken_s, MOST_SECTION_RATIO * sections.usual_s), sections.usual_s)
    )
    return taken_s[end] - taken_s[first], usual_s[end] - usual_s[first]


def _fit_remaining(
    route_s: Floats, taken_s: Floats, stage: Ints, own_s: Floats, usual_s: Floats
) -> dict[str, Any]:
    """The median is `factor` times the route's time and an offset, at a pace between the vehicle's and the usual."""

    def unscaled_s(prior_s: float, offset_s: float) -> Floats:
        base_s, pace = np.maximum(route_s + offset_s, route_s / 2), (own_s + prior_s) / (usual_s + prior_s)
        return base_s * (1 + (pace - 1) / (1 + base_s / PACE_LASTS_S))

    def unevenness(offset_s: float) -> float:
        """Estimates should be as right near the end of a trip as near its start."""
        errors = np.log(taken_s / unscaled_s(PACE_PRIORS_S[-1], offset_s))
        return float(np.std([np.median(errors[stage == one]) for one in np.unique(stage)]))

    def misfit(prior_s: float) -> float:
        errors = np.log(taken_s / unscaled_s(prior_s, offset_s))
        return float(np.abs(errors - np.median(errors)).mean())

    offset_s = min(sorted(OFFSETS_S, key=abs), key=unevenness)
    prior_s = min(PACE_PRIORS_S, key=misfit)
    factor = float(np.median(taken_s / unscaled_s(prior_s, offset_s)))
    expected_s = factor * unscaled_s(prior_s, offset_s)
    spread = fit_range(
        np.log(taken_s / expected_s), np.maximum(expected_s, SHORTEST_S), np.zeros(len(taken_s))
    )
    return {"pace_prior_s": prior_s, "offset_s": offset_s, "factor": factor, "remaining": spread._asdict()}
