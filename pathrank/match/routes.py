"""Which trips teach a choice of route, and the routes that each teaches."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from pathrank.match.geometry import points_at
from pathrank.match.legs import cut_legs
from pathrank.match.matcher import Matcher
from pathrank.match.records import Record, Records
from pathrank.match.search import Hop, new_scratch, search
from pathrank.match.settings import BREAK_REASONS
from pathrank.match.trace import NO_LENGTH_M
from pathrank.match.tracks import Matches, confidence
from pathrank.network.forbidden import FORBIDDEN_ROAD, is_forbidden
from pathrank.network.graph import RoadGraph

FEWEST_PLACES = 3  # between two fixes alone, the path is the matcher's guess and not the driver's choice
LONG_PIECE_M = 1000.0
DETOUR_RATIO, DETOUR_SLACK_M = 1.8, 200.0  # against the shortest path between the same ends
ROUND_TRIP_SHARE = 0.25  # of the length; a detour whose ends are closer than this is a round trip
SAME_PLACE_M = 100.0


class MatchedRoute(NamedTuple):
    edge_ids: list[int]
    start_fraction: float
    end_fraction: float


class TaughtRoute(NamedTuple):
    """A row of `driven_route`."""

    route: MatchedRoute
    leg: int = 0
    start_s: float = 0


def piece_route(matches: Matches, piece: Record) -> MatchedRoute:
    return _route_of(matches.spans[piece["first_span"] : piece["end_span"]])


def _route_of(spans: Records) -> MatchedRoute:
    return MatchedRoute(spans["edge"].tolist(), float(spans["start"][0]), float(spans["end"][-1]))


def driven_routes(matcher: Matcher, matches: Matches) -> Iterator[tuple[int, list[TaughtRoute] | str]]:
    """For each trip that has pieces: its longest, and the routes that this teaches or the reason why none."""
    graph, settings, pieces = matcher.graph, matcher.settings, matches.pieces
    order = np.lexsort((-pieces["length_m"], pieces["trip"]))
    longest = order[np.diff(pieces["trip"][order], prepend=-1) > 0]
    best, breaks = pieces[longest], matches.breaks
    is_unsure = confidence(best) < settings.min_confidence
    flaws = np.select(
        [
            (breaks[best["trip"]] > 0) & (best["length_m"] < max(LONG_PIECE_M, settings.min_length_m)),
            best["length_m"] < settings.min_length_m,
            (best["places"] > 0) & (best["places"] < FEWEST_PLACES),
            is_unsure & (confidence(best) < best["closeness"] ** 2),
            is_unsure,
        ],
        ["broken", "too short", "too few fixes", "impossible speed", "far from the roads"],
        "",
    ).tolist()
    first, last = matches.spans[best["first_span"]], matches.spans[best["end_span"] - 1]
    origins = points_at(matcher, graph.point_xy_m, first["edge"], first["start"])
    apart_m = np.hypot(*(points_at(matcher, graph.point_xy_m, last["edge"], last["end"]) - origins).T)
    shortcuts = _Shortcuts(matcher)
    for number, piece, flaw, straight_m in zip(longest.tolist(), best, flaws, apart_m.tolist(), strict=True):
        if flaw == "broken":
            flaw = BREAK_REASONS[breaks[piece["trip"]]]
        driven = piece_route(matches, piece)
        outcome = flaw or _teach(matcher, shortcuts, driven, piece["length_m"], straight_m)
        if outcome in ("round trip", "detour"):
            yield number, _teach_legs(matcher, shortcuts, matches, piece) or str(outcome)
        else:
            yield number, outcome if isinstance(outcome, str) else [TaughtRoute(outcome)]


def _teach_legs(
    matcher: Matcher, shortcuts: "_Shortcuts", matches: Matches, piece: Record
) -> list[TaughtRoute]:
    graph, spans = matcher.graph, matches.spans[piece["first_span"] : piece["end_span"]]
    # A leg needs as many fixes as a trip does. A path that came matched has none, and needs none.
    fix_spacing_m = piece["length_m"] / (piece["places"] - 1) if piece["places"] else 0
    least_m = max(matcher.settings.min_length_m, (FEWEST_PLACES - 1) * fix_spacing_m, NO_LENGTH_M)
    legs: list[TaughtRoute] = []
    for part in cut_legs(
        matcher, spans, piece["leave_s"], lambda part, most_m: shortcuts.exists(_route_of(part), most_m)
    ):
        route = _within_one_component(graph, erase_loops(graph, _route_of(part))[0], least_m)
        if not isinstance(route, str) and route_length_m(graph, route) >= least_m:
            legs.append(TaughtRoute(route, len(legs) + 1, float(np.nan_to_num(part["enter_s"][0]))))
    return legs


def _teach(
    matcher: Matcher, shortcuts: "_Shortcuts", driven: MatchedRoute, length_m: float, straight_m: float
) -> MatchedRoute | str:
    graph, settings = matcher.graph, matcher.settings
    if straight_m < min(SAME_PLACE_M, ROUND_TRIP_SHARE * length_m):
        return "round trip"
    detour = "round trip" if straight_m < ROUND_TRIP_SHARE * length_m else "detour"
    route, longest_loop_m = erase_loops(graph, driven)
    if route is not driven:
        driven_m, length_m = length_m, route_length_m(graph, route)
        # A loop counts its edges whole, which overstates one that turned back in mid-road.
        if min(longest_loop_m, driven_m - length_m) > settings.max_spur_m:
            return detour
    if length_m < max(settings.min_length_m, NO_LENGTH_M):
        return "too short"
    direct_m = (length_m - DETOUR_SLACK_M) / DETOUR_RATIO
    if direct_m > straight_m and shortcuts.exists(route, direct_m):
        return detour
    part = _within_one_component(graph, route, settings.min_length_m)
    edge_ids = (route if isinstance(part, str) else part).edge_ids
    return FORBIDDEN_ROAD if is_forbidden(graph, edge_ids) else part


def _within_one_component(graph: RoadGraph, route: MatchedRoute, min_length_m: float) -> MatchedRoute | str:
    """Cut off what no query can reach, such as the last part of a motorway that leaves the map."""
    edges, start, end = route
    if graph.component[edges[0]] == graph.component[edges[-1]] != 0 or not graph.component.any():
        return route
    components = graph.component[edges]
    main = np.bincount(components, graph.length_m[edges] * (components > 0)).argmax()
    first, last = np.flatnonzero(components == main)[[0, -1]]
    part = MatchedRoute(
        edges[first : last + 1], start if first == 0 else 0.0, end if last == len(edges) - 1 else 1.0
    )
    return part if main and route_length_m(graph, part) >= min_length_m else "on unconnected roads"


def route_length_m(graph: RoadGraph, route: MatchedRoute) -> float:
    lengths_m = graph.length_m[route.edge_ids]
    return float(
        lengths_m.sum() - route.start_fraction * lengths_m[0] - (1 - route.end_fraction) * lengths_m[-1]
    )


def erase_loops(graph: RoadGraph, route: MatchedRoute) -> tuple[MatchedRoute, float]:
    """The route without the spurs and loops that no turn ban forces, and the length of the longest erased."""
    edges, start, end = route
    junctions = [int(graph.source[edges[0]]), *graph.target[edges].tolist()]
    if len(set(junctions)) == len(junctions):
        return route, 0.0

    # Position i is the junction before edge i. Erasing from its last visit first takes nested loops whole.
    longest_m, position = 0.0, 0
    while position < len(edges):
        reached = len(junctions) if end == 1 else len(junctions) - 1
        visits = [] if position == 0 and start > 0 else _visits(junctions, position, reached)
        for again in reversed(visits):
            shorter = _joined(graph, edges[:position], edges[again:])
            if shorter:
                longest_m = max(longest_m, float(graph.length_m[edges[position:again]].sum()))
                edges, junctions = shorter, junctions[:position] + junctions[again:]
                break
        position += 1

    # A route that starts by turning back, or ends so, has a spur that begins in mid-edge.
    if len(edges) > 1 and _turns_back(graph, edges[0], edges[1]) and (len(edges) > 2 or end > 1 - start):
        longest_m = max(longest_m, 2 * (1 - start) * graph.length_m[edges[0]])
        edges, start = edges[1:], 1 - start
    if len(edges) > 1 and _turns_back(graph, edges[-2], edges[-1]) and (len(edges) > 2 or 1 - end > start):
        longest_m = max(longest_m, 2 * end * graph.length_m[edges[-1]])
        edges, end = edges[:-1], 1 - end
    while len(edges) > 1 and (1 - start) * graph.length_m[edges[0]] < NO_LENGTH_M:
        edges, start = edges[1:], 0.0
    while len(edges) > 1 and end * graph.length_m[edges[-1]] < NO_LENGTH_M:
        edges, end = edges[:-1], 1.0
    return MatchedRoute(edges, start, end), longest_m


def _visits(junctions: list[int], position: int, end: int) -> list[int]:
    if junctions.count(junctions[position]) == 1:
        return []
    return [again for again in range(position + 1, end) if junctions[again] == junctions[position]]


def _turns_back(graph: RoadGraph, left: int, entered: int) -> bool:
    return bool(graph.original_id[graph.reverse_id[graph.original_id[left]]] == graph.original_id[entered])


def _joined(graph: RoadGraph, head: list[int], tail: list[int]) -> list[int] | None:
    """Two paths joined by permitted turns, which may lead onto other copies; None if one is banned."""
    path = head.copy()
    for position, edge in enumerate(tail):
        entered = graph.original_id[[edge]]
        if path:
            onward = graph.turn_to[graph.turn_starts[path[-1]] : graph.turn_starts[path[-1] + 1]]
            entered = onward[graph.original_id[onward] == entered]
        if len(entered) == 0:
            return None
        if entered[0] == edge:
            return path + tail[position:]
        path.append(int(entered[0]))
    return path


class _Shortcuts:
    """Tells a detour by choice from one that the roads force, as to a distant bridge."""

    def __init__(self, matcher: Matcher) -> None:
        self.matcher = matcher
        self.scratch = new_scratch(matcher.network, 2)
        self.searches = 0

    def exists(self, route: MatchedRoute, within_m: float) -> bool:
        """Whether a path no longer than `within_m` joins the route's ends."""
        graph, (edges, start, end), states = self.matcher.graph, route, self.scratch.states
        first, last = graph.original_id[[edges[0], edges[-1]]]
        if first == last and start <= end:
            return bool((end - start) * graph.length_m[first] <= within_m)
        states.fill(0)
        states["edge"], states["fraction"] = (first, last), (start, end)
        states["score"], states["reach_m"] = (0, 2 * within_m), within_m
        _, (x, y) = points_at(self.matcher, graph.point_xy_m, states["edge"], states["fraction"]).tolist()
        self.searches += 1
        # At a nat a metre, length outweighs every other cost.
        search(self.matcher.network, self.scratch, Hop(self.searches, 0, 1, 2, x, y, 1.0, 0.0))
        return bool(states[1]["score"] < 2 * within_m)
