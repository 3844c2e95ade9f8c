"""Lines cut at their junctions into directed edges, numbered so that neighbours have close ids."""

from typing import NamedTuple

import numpy as np
import pyproj

from pathrank.arrays import Bools, Floats, Ints
from pathrank.ingest.roads.car import RoadAccess
from pathrank.ingest.roads.lines import STEPS_PER_DEGREE, Objects, RoadLines, place_keys
from pathrank.ingest.roads.speeds import PLAUSIBLE_KMH

HEADING_SPAN_M = 10  # a shorter first segment says more about the mapper's hand than about the road
MIN_LENGTH_M = 0.01
# Where more lines than this are also drawn the other way, a line that is not must be one-way.
EDGE_LIST_TWIN_SHARE = 0.25
WGS84 = pyproj.Geod(ellps="WGS84")


class Edges(NamedTuple):
    """Row i is the edge with id i + 1; references to other edges are rows too."""

    line: Ints  # row of RoadLines
    first_point: Ints  # above last_point on an edge that runs against its line
    last_point: Ints
    source: Ints
    target: Ints
    length_m: Floats
    speed_kmh: Floats
    start_heading_deg: Floats
    end_heading_deg: Floats
    course: Ints  # equal for edges of one shape and direction; course ^ 1 is the other direction
    reverse: Ints  # -1 on a one-way
    ban: Ints  # a vehicle.Ban

    def take(self, rows: Ints) -> "Edges":
        return Edges._make(column[rows] for column in self)


def build_edges(roads: RoadLines) -> Edges:
    line, first, last = _stretches(roads)
    along_m = _distances_along(roads)
    length_m = along_m[last] - along_m[first]
    # A link of no length between two nodes is kept, a centimetre long, because it joins them.
    is_real = (length_m >= MIN_LENGTH_M) | (roads.nodes[first] != roads.nodes[last])
    line, first, last, length_m = line[is_real], first[is_real], last[is_real], length_m[is_real]

    course = _courses(roads, first, last)
    forward_kmh, backward_kmh = (
        _line_kmh(roads, name, along_m)[line] for name in ("forward_kmh", "backward_kmh")
    )
    if roads.may_list_both_directions:
        # OSMnx writes a two-way street twice, once in each direction, and marks both two-way.
        is_two_way = (forward_kmh > 0) & (backward_kmh > 0)
        has_twin = is_two_way & np.isin(course ^ 1, course[is_two_way])
        is_edge_list = not roads.states_directions and has_twin.sum() > EDGE_LIST_TWIN_SHARE * len(line)
        backward_kmh[is_two_way if is_edge_list else has_twin] = 0

    past_first = np.searchsorted(along_m, along_m[first] + HEADING_SPAN_M).clip(first + 1, last)
    before_last = (np.searchsorted(along_m, along_m[last] - HEADING_SPAN_M) - 1).clip(first, last - 1)
    start_deg = _headings_deg(roads.lon_lat[first], roads.lon_lat[past_first])
    end_deg = _headings_deg(roads.lon_lat[before_last], roads.lon_lat[last])

    order = np.argsort(_z_order((roads.lon_lat[first] + roads.lon_lat[last]) / 2), kind="stable")
    position, side = np.nonzero(np.column_stack([forward_kmh, backward_kmh])[order])
    link, is_backward = order[position], side == 1
    first_point = np.where(is_backward, last[link], first[link])
    last_point = np.where(is_backward, first[link], last[link])
    bans = (roads.rule(name)[line[link]] for name in ("backward_ban", "forward_ban"))
    ban, reverse = np.where(is_backward, *bans).astype(np.int8), _reverses(link, course[link] ^ side)
    reverse[(ban > 0) != (ban[reverse] > 0)] = -1  # to this vehicle, a one-way
    return Edges(
        line=line[link],
        first_point=first_point,
        last_point=last_point,
        source=roads.nodes[first_point],
        target=roads.nodes[last_point],
        length_m=np.maximum(length_m[link], MIN_LENGTH_M),
        speed_kmh=np.where(is_backward, backward_kmh[link], forward_kmh[link]),
        start_heading_deg=np.where(is_backward, end_deg[link] + 180, start_deg[link]),
        end_heading_deg=np.where(is_backward, start_deg[link] + 180, end_deg[link]),
        course=course[link] ^ side,
        reverse=reverse,
        ban=ban,
    )


def side_rule(roads: RoadLines, edges: Edges, name: str, kind: type = np.float64) -> Objects:
    """A field of rules.Side, for each edge."""
    sides = [side for rules in roads.book.rules for side in (rules.forward, rules.backward)]
    values: Objects = np.fromiter((getattr(side, name) for side in sides), kind, len(sides))
    return values[2 * roads.rule_numbers[edges.line] + (edges.first_point > edges.last_point)]


def edge_access(roads: RoadLines, edges: Edges) -> Ints:
    """The RoadAccess of each edge, at the best of times."""
    access = roads.rule("access").astype(np.int8)[edges.line]
    access[side_rule(roads, edges, "is_local", bool)] = RoadAccess.LOCAL
    return access


def _line_kmh(roads: RoadLines, name: str, along_m: Floats) -> Floats:
    """A ferry's speed is that which makes its whole line take the duration, if that can be."""
    kmh, duration_s = roads.rule(name), roads.rule("duration_s")
    timed = np.flatnonzero((duration_s > 0) & (kmh > 0))
    length_m = along_m[roads.point_starts[timed + 1] - 1] - along_m[roads.point_starts[timed]]
    timed_kmh = 3.6 * length_m.clip(MIN_LENGTH_M) / duration_s[timed]
    kmh[timed] = np.where(timed_kmh <= PLAUSIBLE_KMH[1], timed_kmh, kmh[timed])
    return kmh


def _stretches(roads: RoadLines) -> tuple[Ints, Ints, Ints]:
    """The line, first point and last point of each piece between two junctions."""
    line_firsts, line_lasts = roads.point_starts[:-1], roads.point_starts[1:] - 1
    if roads.is_noded:
        return np.arange(len(line_firsts)), line_firsts, line_lasts
    cuts = np.flatnonzero(_is_junction(roads, line_firsts, line_lasts))
    line = np.searchsorted(roads.point_starts, cuts, side="right") - 1
    continues = line[:-1] == line[1:]
    return line[:-1][continues], cuts[:-1][continues], cuts[1:][continues]


def _is_junction(roads: RoadLines, line_firsts: Ints, line_lasts: Ints) -> Bools:
    """Counts a node's neighbours, not its lines: two lines laid on each other do not cross."""
    nodes, node = np.unique(roads.nodes, return_inverse=True)
    is_segment = node[:-1] != node[1:]
    is_segment[line_lasts[:-1]] = False
    starts, ends = node[:-1][is_segment], node[1:][is_segment]
    links = np.sort(np.minimum(starts, ends) * len(nodes) + np.maximum(starts, ends))
    links = links[np.diff(links, prepend=-1) > 0]
    is_junction = np.bincount(np.concatenate(np.divmod(links, len(nodes))), minlength=len(nodes)) > 2
    is_junction[node[line_firsts]] = is_junction[node[line_lasts]] = True
    via_nodes = [r.via_node for r in roads.restrictions if r.via_node is not None]
    is_junction |= np.isin(nodes, np.array([*roads.barriers, *via_nodes], np.int64))
    return is_junction[node]


def _distances_along(roads: RoadLines) -> Floats:
    """The running length of all lines, at each point."""
    segment_m = np.asarray(WGS84.line_lengths(roads.lon_lat[:, 0], roads.lon_lat[:, 1]))
    segment_m[roads.point_starts[1:-1] - 1] = 0
    return np.concatenate([[0], np.cumsum(segment_m)])


def _headings_deg(starts: Floats, ends: Floats) -> Floats:
    east_deg = (ends[:, 0] - starts[:, 0] + 180) % 360 - 180
    return np.degrees(np.arctan2(east_deg * np.cos(np.radians(starts[:, 1])), ends[:, 1] - starts[:, 1]))


def _courses(roads: RoadLines, first: Ints, last: Ints) -> Ints:
    places = place_keys(roads.lon_lat)
    source, target = roads.nodes[first], roads.nodes[last]
    # The sum of the points is the same in both directions; squares tell mirror images apart.
    running = np.concatenate([[0], np.cumsum(places * (places >> 7))])
    keys = np.minimum(source, target), np.maximum(source, target), running[last + 1] - running[first]
    order = np.lexsort(keys)
    is_new = np.any([np.diff(key[order], prepend=0) != 0 for key in keys], axis=0)
    shape = np.empty_like(order)
    shape[order] = np.cumsum(is_new)
    return 2 * shape + np.where(source == target, places[first + 1] > places[last - 1], source > target)


def _reverses(link: Ints, course: Ints) -> Ints:
    """Pair the two edges of a two-way link, then one-ways that lie on each other."""
    reverse = np.full(len(link), -1)
    forward = np.flatnonzero(link[:-1] == link[1:])
    reverse[forward], reverse[forward + 1] = forward + 1, forward
    single = np.flatnonzero(reverse < 0)
    single = single[np.argsort(course[single], kind="stable")]
    is_pair = course[single[:-1]] ^ 1 == course[single[1:]]
    there, back = single[:-1][is_pair], single[1:][is_pair]
    reverse[there], reverse[back] = back, there
    return reverse


def _z_order(lon_lat: Floats) -> Ints:
    """Position on a Z-order curve with cells of about 3 m."""
    cells = ((lon_lat + 180) * STEPS_PER_DEGREE).astype(np.int64) >> 8
    position = np.zeros(len(cells), np.int64)
    for bit in range(24):
        position |= (cells[:, 0] >> bit & 1) << 2 * bit | (cells[:, 1] >> bit & 1) << 2 * bit + 1
    return position
