"""What the clocks of past trips tell: how long each section of each trip took."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from pathrank.arrays import Bools, Floats, Ints, Ragged
from pathrank.costs.search import driven_steps
from pathrank.db import Connection, query
from pathrank.db.bulk import id_list, read_arrays
from pathrank.network.area import Area
from pathrank.network.graph import RoadGraph

MOST_TRIPS = 100_000  # the newest; this bounds a day's work however long the history grows
SECTION_M = 400


class Pieces(NamedTuple):
    """Unbroken, timed paths."""

    trip_id: Ints
    vehicle: Ints  # a hash of the driver's id; where that is unknown, each trip has its own
    sample_key: Floats
    hour: Floats  # of the trip's departure, on the local clock, since a Monday's midnight
    start_fraction: Floats
    end_fraction: Floats
    is_direct: Bools  # and no round, whose time holds its stops
    edges: Ragged
    times_s: Ragged  # when each edge was entered and the last was left; or only the start and the end

    def within(self, area: Area) -> "Pieces":
        return self._replace(edges=self.edges._replace(values=area.renumbered(self.edges.values)))


class Timings(NamedTuple):
    """A row for each section: about 400 m where fixes are timed, and else the whole trip."""

    piece: Ints  # in rising order
    hour: Floats
    taken_s: Floats
    edges: csr_array  # (section, edge): the share driven, with copies counted as their originals
    turns: csr_array  # (section, turn): the same share, for the turn by which each edge is left

    @property
    def end_count(self) -> Ints:
        """How many of its piece's two ends each section holds."""
        return (np.diff(self.piece, prepend=-1) != 0).astype(int) + (np.diff(self.piece, append=-1) != 0)


def load_pieces(conn: Connection, trip_ids: Ints) -> Pieces:
    params, types = {"trip_ids": id_list(trip_ids), "most": MOST_TRIPS}, [np.int64] * 2 + [float] * 4 + [bool]
    by_piece, lists = read_arrays(conn, query("times.pieces"), params, types, [np.int32, np.float32])
    return Pieces._make([*by_piece, *lists])


def cut_into_sections(graph: RoadGraph, pieces: Pieces) -> Timings:
    (edge, starts), (times_s, time_starts) = pieces.edges, pieces.times_s
    first, last = starts[:-1], starts[1:] - 1
    piece = np.repeat(np.arange(len(first), dtype=np.int32), np.diff(starts))
    share = np.ones(len(edge), np.float32)
    share[first] -= pieces.start_fraction
    share[last] -= 1 - pieces.end_fraction

    # Cutting by time would put the slow moments into short sections, and bias them.
    along_m = np.cumsum(share * graph.length_m[edge])
    along_m -= along_m[first][piece]
    has_fixes = np.diff(time_starts) > np.diff(starts)
    opens = np.diff(has_fixes[piece] * (along_m // SECTION_M), prepend=-1) != 0
    opens[first] = True
    heads = np.flatnonzero(opens)
    section_piece = piece[heads].astype(np.int64)
    entered_s = times_s[time_starts[section_piece] + heads - first[section_piece]]
    is_last = np.diff(section_piece, append=-1) != 0
    left_s = np.where(is_last, times_s[time_starts[section_piece + 1] - 1], np.roll(entered_s, -1))

    bounds = np.r_[heads, len(edge)].astype(np.int32)  # or the matrices' indices would take twice the room
    turns = driven_steps(graph, edge, first, starts[1:]).turn
    turn_bounds = bounds - np.r_[section_piece, len(first)].astype(np.int32)
    return Timings(
        section_piece,
        pieces.hour[section_piece] + times_s[time_starts[section_piece]] / 3600,
        (left_s - entered_s).astype(float),
        csr_array((share, graph.original_id[edge], bounds), (len(heads), len(graph.length_m))),
        csr_array((np.delete(share, last), turns, turn_bounds), (len(heads), len(graph.turn_to))),
    )
