"""Cut a round into legs, each of which is a choice of route between its own two ends."""

from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from pathrank.match.geometry import points_at
from pathrank.match.matcher import Matcher
from pathrank.match.records import Records

STOP_S = 120.0  # a longer wait on one edge is a call, and no red light
CRAWL_M_S = 3.0
# Stricter than for a whole trip: on a round, a detour is most likely the way to a stop.
LEG_RATIO, LEG_SLACK_M = 1.3, 100.0
FORCED_RATIO = 4.0  # beyond this many times the straight line, no one asks whether the roads force it


def cut_legs(
    matcher: Matcher, spans: Records, leave_s: float, has_shortcut: Callable[[Records, float], bool]
) -> Iterator[Records]:
    """The spans of each leg, in order.

    A round is cut at its stops. A part that is then still not direct is cut at its turning point, and so on.
    That is the U-turn or, with none, the place farthest from both its ends.
    `has_shortcut` tells whether a path up to a length joins a part's ends.
    """
    graph = matcher.graph
    spans, stops = _split_at_stops(matcher, spans, leave_s)
    along_m = np.r_[0, np.cumsum(graph.length_m[spans["edge"]] * (spans["end"] - spans["start"]))]
    edges, fractions = np.r_[spans["edge"][:1], spans["edge"]], np.r_[spans["start"][:1], spans["end"]]
    places = points_at(matcher, graph.point_xy_m, edges, fractions)  # before each span, and after the last
    original = graph.original_id[edges]
    turns_back = graph.original_id[graph.reverse_id[original[:-1]]] == original[1:]  # before each span
    waiting = list(pairwise([0, *stops, len(spans)]))[::-1]
    while waiting:
        first, end = waiting.pop()
        length_m, straight_m = along_m[end] - along_m[first], np.hypot(*(places[end] - places[first]))
        direct_m = (length_m - LEG_SLACK_M) / LEG_RATIO
        if length_m < matcher.settings.min_length_m:
            continue
        if (
            end - first == 1
            or direct_m <= straight_m
            or (length_m < FORCED_RATIO * straight_m and not has_shortcut(spans[first:end], direct_m))
        ):
            yield spans[first:end]
        else:
            inner = np.arange(first + 1, end)
            inner = inner[turns_back[inner]] if turns_back[inner].any() else inner
            away_m = np.hypot(*(places[inner] - places[first]).T) + np.hypot(*(places[inner] - places[end]).T)
            turning = int(inner[away_m.argmax()])
            waiting += [(turning, end), (first, turning)]


def _split_at_stops(matcher: Matcher, spans: Records, leave_s: float) -> tuple[Records, list[int]]:
    """The spans, with each that holds a stop in two halves; and the positions of the second halves."""
    driven_m = matcher.graph.length_m[spans["edge"]] * (spans["end"] - spans["start"])
    left_s = np.r_[spans["enter_s"][1:], leave_s]
    stopped = np.flatnonzero(left_s - spans["enter_s"] > STOP_S + driven_m / CRAWL_M_S)
    halves, spans = spans[stopped], spans.copy()
    halves["start"] = spans["end"][stopped] = (halves["start"] + halves["end"]) / 2
    halves["enter_s"] = left_s[stopped]
    return np.insert(spans, stopped + 1, halves), (stopped + np.arange(1, len(stopped) + 1)).tolist()
