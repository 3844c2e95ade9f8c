"""What past trips say about a query's candidates.

Any past trip that passed near the origin and later near the destination is a precedent for the whole
route, wherever it began and ended. One that only passed near the destination still shows which way
drivers turn when bound there, and likewise for the origin. The query's own trip is always left out.
"""

from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.spatial import KDTree

from pathrank.arrays import Bools, Floats, Ints, starts_of
from pathrank.costs.search import driven_steps
from pathrank.history.routes import History
from pathrank.network.graph import RoadGraph
from pathrank.rankers.choices import Choices
from pathrank.rankers.default.end_trips import EndTrips

NEAR_JUNCTIONS = 48
FARTHEST_M = 1200.0
# Where junctions are sparse, this share of the distance to the nearest, up to so many metres, does not count.
NEAREST_DISCOUNT, MOST_DISCOUNTED_M = 0.8, 150
# The widths of the kernels that weigh a past trip by how far it passes from the query's ends.
CLOSE_M, LEAST_WIDE_M, MOST_WIDE_M, ROUTE_TO_WIDE_RATIO = 60, 150.0, 400.0, 10
BEYOND_SHARE = 1 / 8  # in the group WIDER, a metre driven beyond the ends counts as this much distance
LEAST_WEIGHT = 1e-3
# These bound the work for a query, whatever the size of the fleet.
MOST_VISITS = 24_000
MOST_ONE_END_TRIPS = 500
MOST_BOTH_END_TRIPS = 500
MOST_DRIVER_TRIPS = 400

# The groups of past trips whose passages are counted.
CLOSE, WIDE, WIDER, SAME_ENDS, SAME_DRIVER_ENDS, BOUND_THERE, COME_FROM_THERE, DRIVER, FLEET = range(9)
BEGAN_HERE, ENDED_HERE = 9, 10  # as in end_trips.py
BOTH_END_GROUPS, PASSING_GROUPS, GROUPS = 5, 9, 11


class Index(NamedTuple):
    """The history by junction and by driver. A visit is a route at a junction, before its step `visit_step`."""

    history: History
    turn: Ints  # the turn onto each step's edge; -1 for a route's first
    visit_starts: Ints
    visit_route: Ints
    visit_step: Ints
    drivers: Ints  # sorted
    driver_route: Ints  # newest first within a driver
    route_m: Floats
    fleet_edges: Floats
    fleet_turns: Floats


class Evidence(NamedTuple):
    """Weighted counts of past trips, by group."""

    on_edge: Floats  # (step, group): drove this edge
    on_turn: Floats  # (step, group): came onto it from the path's previous edge
    weight: Floats  # (query, group): all in the group
    similarity: Floats  # (path, both-end group, 2): sum of similarities to the path, and of their 4th powers


class Precedents:
    def __init__(self, graph: RoadGraph, history: History) -> None:
        self.graph, self.end_trips = graph, EndTrips(graph, history)
        junctions, first_use, junction_of = np.unique(
            np.r_[graph.source[1:], graph.target[1:]], return_index=True, return_inverse=True
        )
        end_points = np.r_[graph.point_starts[1:-1], graph.point_starts[2:] - 1]
        source, target = (np.r_[0, half].astype(np.int32) for half in np.split(junction_of, 2))
        routes = np.arange(len(history.trip_id))
        turns = driven_steps(graph, history.edge_ids, history.starts[:-1], history.starts[1:]).turn
        visits = np.bincount(target[history.edge_ids], minlength=len(junctions))
        visits += np.bincount(source[history.edge_ids[history.starts[:-1]]], minlength=len(junctions))
        visit_starts = starts_of(visits)
        self.visited = np.flatnonzero(visits)
        self.tree = KDTree(graph.point_xy_m[end_points[first_use[self.visited]]])
        visit_route, visit_step = _visits(history, source, target, visit_starts)
        by_driver = np.lexsort((-routes, history.driver))
        self.index = Index(
            history,
            np.insert(turns, history.starts[:-1] - routes, -1),
            visit_starts,
            visit_route,
            visit_step,
            drivers=history.driver[by_driver],
            driver_route=by_driver.astype(np.int32),
            route_m=history.totals(graph.length_m),
            fleet_edges=np.bincount(history.edge_ids, minlength=len(source)).astype(np.float32),
            fleet_turns=np.bincount(turns, minlength=len(graph.turn_to)).astype(np.float32),
        )

    def evidence(self, choices: Choices, step_turn: Ints) -> Evidence:
        ends = np.stack([choices.origin_xy_m, choices.destination_xy_m], axis=1)
        distance_m, nearest = self.tree.query(ends, NEAR_JUNCTIONS, distance_upper_bound=FARTHEST_M)
        # By (query, end, nearness). Junction 0 goes with an infinite distance.
        junction = np.append(self.visited, 0)[nearest]
        distance_m = distance_m - NEAREST_DISCOUNT * np.minimum(distance_m[:, :, :1], MOST_DISCOUNTED_M)
        return _evidence(
            self.index,
            self.graph.length_m,
            choices,
            step_turn,
            distance_m,
            junction,
            *self.end_trips.near(choices),
        )


@njit(cache=True, nogil=True)
def _visits(history: History, source: Ints, target: Ints, visit_starts: Ints) -> tuple[Ints, Ints]:
    visit_route, visit_step = np.empty(visit_starts[-1], np.int32), np.empty(visit_starts[-1], np.int32)
    cursor = visit_starts.copy()
    for route in range(len(history.trip_id) - 1, -1, -1):  # newest first, as reading stops early
        edges = history.edge_ids[history.starts[route] : history.starts[route + 1]]
        for step in range(len(edges) + 1):
            junction = target[edges[step - 1]] if step else source[edges[0]]
            visit_route[cursor[junction]], visit_step[cursor[junction]] = route, step
            cursor[junction] += 1
    return visit_route, visit_step


@njit(cache=True, nogil=True)
def _passing(
    index: Index, distance_m: Floats, junction: Ints, own_trip_id: int, step_at: Ints, gap_m: Floats
) -> Ints:
    """The routes that pass near a point, nearest first. Notes where in `step_at`, and how near in `gap_m`."""
    routes, count, budget = np.empty(MOST_VISITS, np.int32), 0, MOST_VISITS
    for near in range(len(junction)):
        if distance_m[near] > FARTHEST_M:
            break
        start = index.visit_starts[junction[near]]
        stop = min(index.visit_starts[junction[near] + 1], start + min(budget, MOST_VISITS // 2))
        budget -= stop - start
        for visit in range(start, stop):
            route = index.visit_route[visit]
            if step_at[route] < 0 and index.history.trip_id[route] != own_trip_id:
                step_at[route], gap_m[route], routes[count] = index.visit_step[visit], distance_m[near], route
                count += 1
    return routes[:count]


class Counts(NamedTuple):
    """One query's counts. It numbers its candidates' edges and turns from 1; all others share the number 0."""

    local_edge: Ints
    local_turn: Ints
    edges: Floats  # (local edge, group)
    turns: Floats  # (local turn, group)


@njit(cache=True, nogil=True)
def _count(
    index: Index, counts: Counts, starts: Ints, stops: Ints, weights: Floats, first_group: int
) -> None:
    """Add runs of the history's steps to the counts. `weights` is by (run, group from the first)."""
    edge_ids, turn_ids = index.history.edge_ids, index.turn
    local_edge, local_turn, edges, turns = counts
    # The runs lie all over memory. Reads of their ends and middles overlap, and warm the cache for the loop.
    samples = np.concatenate((starts, (starts + stops) // 2, stops - 1))
    first_edges, _ = edge_ids[samples], turn_ids[samples]
    for run in range(len(starts)):
        for step in range(starts[run], stops[run]):
            edge = local_edge[edge_ids[step] if step > starts[run] else first_edges[run]]
            if edge:
                turn = local_turn[turn_ids[step]] if step > starts[run] else 0
                for group in range(weights.shape[1]):
                    edges[edge, first_group + group] += weights[run, group]
                    turns[turn, first_group + group] += weights[run, group]


@njit(cache=True, nogil=True)
def _compare(
    history: History, length_m: Floats, local_edge: Ints, on_path_m: Floats, starts: Ints, stops: Ints
) -> tuple[Floats, Floats]:
    """The length of each run of the history's steps, and by (run, path) how much of it a path shares."""
    run_m, shared_m = np.zeros(len(starts)), np.zeros((len(starts), on_path_m.shape[1]), np.float32)
    for run in range(len(starts)):
        for step in range(starts[run], stops[run]):
            run_m[run] += length_m[history.edge_ids[step]]
            edge = local_edge[history.edge_ids[step]]
            if edge:
                for place in range(on_path_m.shape[1]):
                    shared_m[run, place] += on_path_m[edge, place]
    return run_m, shared_m


@njit(cache=True, nogil=True)
def _both_end_weights(apart_m: Floats, beyond_m: Floats, is_driver: Bools, wide_m: float) -> Floats:
    """(route, both-end group), by how far it passes from the query's ends and how far it goes beyond them."""
    weights = np.empty((len(apart_m), BOTH_END_GROUPS))
    weights[:, CLOSE] = np.exp(-0.5 * (apart_m / CLOSE_M) ** 2)
    weights[:, WIDE] = np.exp(-0.5 * (apart_m / wide_m) ** 2)
    weights[:, WIDER] = np.exp(-(apart_m + beyond_m * BEYOND_SHARE) / wide_m)
    weights[:, SAME_ENDS] = np.exp(-(apart_m + beyond_m) / wide_m)
    weights[:, SAME_DRIVER_ENDS] = weights[:, WIDE] * is_driver
    return weights * (weights > LEAST_WEIGHT)


@njit(cache=True, nogil=True)
def _evidence(
    index: Index,
    length_m: Floats,
    choices: Choices,
    step_turn: Ints,
    distance_m: Floats,
    junction: Ints,
    end_routes: Ints,
    end_weights: Floats,
) -> Evidence:
    history, route_starts = index.history, index.history.starts
    on_edge = np.zeros((len(step_turn), GROUPS), np.float32)
    on_turn = np.zeros((len(step_turn), GROUPS), np.float32)
    weight = np.zeros((len(choices.query_id), GROUPS), np.float32)
    similarity = np.zeros((len(choices.cost), BOTH_END_GROUPS, 2), np.float32)
    local_edge, local_turn = np.zeros(len(length_m), np.int32), np.zeros(len(index.fleet_turns) + 1, np.int32)
    step_at = np.full((2, len(history.trip_id)), -1, np.int32)
    gap_m = np.empty((2, len(history.trip_id)), np.float32)
    first_path = 0
    for row in range(len(choices.query_id)):
        path_count, driver = choices.is_path[row].sum(), choices.driver[row]
        first, last = choices.starts[first_path], choices.starts[first_path + path_count]
        for step in range(first, last):
            local_edge[choices.edge_id[step]] = local_turn[step_turn[step]] = step - first + 1
        on_path_m = np.zeros((last - first + 1, path_count), np.float32)
        for place in range(path_count):
            for step in range(choices.starts[first_path + place], choices.starts[first_path + place + 1]):
                edge = choices.edge_id[step]
                on_path_m[local_edge[edge], place] = length_m[edge] * choices.share[step]
        whole_m = choices.length_m[first_path : first_path + path_count]
        edges = np.zeros((len(on_path_m), GROUPS), np.float32)
        turns = np.zeros_like(edges)
        counts = Counts(local_edge, local_turn, edges, turns)

        own = choices.trip_id[row]
        legs = np.arange(np.searchsorted(history.trip_id, own), np.searchsorted(history.trip_id, own + 1))
        if len(legs):
            _count(index, counts, route_starts[legs], route_starts[legs + 1], -np.ones((len(legs), 1)), FLEET)
        weight[row, FLEET] = len(history.trip_id) - len(legs)
        leaving = _passing(index, distance_m[row, 0], junction[row, 0], own, step_at[0], gap_m[0])
        arriving = _passing(index, distance_m[row, 1], junction[row, 1], own, step_at[1], gap_m[1])
        wide_m = min(max(whole_m[0] / ROUTE_TO_WIDE_RATIO, LEAST_WIDE_M), MOST_WIDE_M)

        routes = leaving[step_at[1][leaving] > step_at[0][leaving]]
        apart_m = np.hypot(gap_m[0][routes], gap_m[1][routes])
        nearest = np.argsort(apart_m, kind="mergesort")[:MOST_BOTH_END_TRIPS]
        routes, apart_m = routes[nearest], apart_m[nearest]
        starts, stops = route_starts[routes] + step_at[0][routes], route_starts[routes] + step_at[1][routes]
        part_m, shared_m = _compare(history, length_m, local_edge, on_path_m, starts, stops)
        is_driver = (history.driver[routes] == driver) & (driver != 0)
        weights = _both_end_weights(apart_m, index.route_m[routes] - part_m, is_driver, wide_m)
        weight[row, :BOTH_END_GROUPS] = weights.sum(axis=0)
        _count(index, counts, starts, stops, weights, CLOSE)
        for run in range(len(routes)):
            for place in range(path_count):
                alike = min(shared_m[run, place] / (part_m[run] + whole_m[place] - shared_m[run, place]), 1.0)
                for group in range(BOTH_END_GROUPS):
                    similarity[first_path + place, group, 0] += weights[run, group] * alike
                    similarity[first_path + place, group, 1] += weights[run, group] * alike**4

        for end, group in ((0, COME_FROM_THERE), (1, BOUND_THERE)):
            # Of the trips near one end, only those that go on well away from it tell anything.
            starts, stops = np.empty(MOST_ONE_END_TRIPS, np.int64), np.empty(MOST_ONE_END_TRIPS, np.int64)
            weights, taken = np.empty((MOST_ONE_END_TRIPS, 1)), 0
            for route in leaving if end == 0 else arriving:
                at = route_starts[route] + step_at[end, route]
                start, stop = (at, route_starts[route + 1]) if end == 0 else (route_starts[route], at)
                if stop - start > 1:
                    starts[taken], stops[taken] = start, stop
                    weights[taken, 0] = np.exp(-0.5 * (gap_m[end, route] / wide_m) ** 2)
                    taken += 1
                    if taken == MOST_ONE_END_TRIPS:
                        break
            weight[row, group] = weights[:taken].sum()
            _count(index, counts, starts[:taken], stops[:taken], weights, group)

        for end, group in ((0, BEGAN_HERE), (1, ENDED_HERE)):
            has_weight = end_weights[row, end] > 0
            routes, weights = (
                end_routes[row, end][has_weight],
                end_weights[row, end][has_weight].reshape(-1, 1),
            )
            weight[row, group] = weights.sum()
            _count(index, counts, route_starts[routes], route_starts[routes + 1], weights, group)

        if driver != 0:
            routes = index.driver_route[np.searchsorted(index.drivers, driver) :][:MOST_DRIVER_TRIPS]
            routes = routes[(history.driver[routes] == driver) & (history.trip_id[routes] != own)]
            weight[row, DRIVER] = len(routes)
            _count(
                index,
                counts,
                route_starts[routes],
                route_starts[routes + 1],
                np.ones((len(routes), 1)),
                DRIVER,
            )

        for step in range(first, last):
            edge, turn = choices.edge_id[step], step_turn[step]
            for group in range(GROUPS):
                on_edge[step, group] = edges[local_edge[edge], group]
                on_turn[step, group] = turns[local_turn[turn], group] if turn >= 0 else 0
            on_edge[step, FLEET] += index.fleet_edges[edge]
            on_turn[step, FLEET] += index.fleet_turns[turn] if turn >= 0 else 0
        for step in range(first, last):
            local_edge[choices.edge_id[step]] = local_turn[step_turn[step]] = 0
        step_at[0][leaving] = -1
        step_at[1][arriving] = -1
        first_path += path_count
    return Evidence(on_edge, on_turn, weight, similarity)
