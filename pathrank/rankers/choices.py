"""A batch of queries with their candidates, in the arrays that every ranker reads."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numba import njit
from psycopg.rows import namedtuple_row

from pathrank.arrays import Bools, Floats, Ints, starts_of, unpack
from pathrank.db import Connection, query
from pathrank.network.graph import RoadGraph, to_metres

STORED_BY_PATH = (
    *("votes", "cost", "start_fraction", "end_fraction", "start_gap_m", "end_gap_m", "label"),
    *("start_error_deg", "end_error_deg", "layer_bits"),
)


class Choices(NamedTuple):
    """Queries and paths are rows; a query's paths lie together, cheapest first. All share one cost set."""

    cost_set_id: int
    # by query
    query_id: Ints
    trip_id: Ints  # 0 where the query was asked
    slot: Ints  # row in a cost set's arrays
    driver: Ints  # as in History
    origin_xy_m: Floats
    destination_xy_m: Floats
    # by query and place among its paths
    is_path: Bools
    similarity: Floats  # (query, place, place)
    # by path
    votes: Floats
    cost: Floats
    start_fraction: Floats
    end_fraction: Floats
    start_gap_m: Floats
    end_gap_m: Floats
    label: Floats  # nan where the driven route is unknown
    start_error_deg: Floats  # against the heading; nan where none was used
    end_error_deg: Floats
    layer_bits: Floats  # as in candidate_path
    length_m: Floats
    starts: Ints  # path p has the steps starts[p]:starts[p + 1]
    # by step
    edge_id: Ints
    share: Floats  # how much of the edge is driven

    def subset(self, keep: Bools) -> "Choices":
        """With only these paths, which must include one of each query."""
        is_kept, step_counts = self.padded(keep), np.diff(self.starts)
        is_path = np.arange(is_kept.sum(axis=1).max()) < is_kept.sum(axis=1, keepdims=True)
        places = np.argsort(~is_kept, axis=1, kind="stable")[:, : is_path.shape[1]]
        similarity = self.similarity[
            np.arange(len(places))[:, None, None], places[:, :, None], places[:, None]
        ]
        return self._replace(
            is_path=is_path,
            similarity=similarity * (is_path[:, :, None] & is_path[:, None]),
            starts=starts_of(step_counts[keep]),
            edge_id=self.edge_id[np.repeat(keep, step_counts)],
            share=self.share[np.repeat(keep, step_counts)],
            **{name: getattr(self, name)[keep] for name in (*STORED_BY_PATH, "length_m")},
        )

    def padded(self, by_path: Any) -> Any:
        """From (path, ...) to (query, place, ...), with zeros where a query has fewer paths."""
        result = np.zeros(self.is_path.shape + by_path.shape[1:], by_path.dtype)
        result[self.is_path] = by_path
        return result

    def totals(self, by_edge: Floats) -> Floats:
        """The sum along each path of a quantity given by edge, or by (slot, edge)."""
        values = by_edge[self.edge_id] if by_edge.ndim == 1 else by_edge[self.step_slot(), self.edge_id]
        return np.add.reduceat(values * self.share, self.starts[:-1])

    def log_votes(self) -> Floats:
        """By path. One that no search found counts as half a vote."""
        return np.log(np.maximum(self.votes, 0.5))

    def log_km(self) -> Floats:
        """By path, the length of its query's cheapest."""
        return np.log(self.of_cheapest(self.length_m) / 1000 + 0.1)

    def has_headings(self) -> Bools:
        """(path, end)."""
        return ~np.isnan(np.c_[self.start_error_deg, self.end_error_deg])

    def path_query(self) -> Ints:
        return np.nonzero(self.is_path)[0]

    def of_cheapest(self, by_path: Any) -> Any:
        """For each path, the value of its query's cheapest."""
        return by_path[np.flatnonzero(np.nonzero(self.is_path)[1] == 0)[self.path_query()]]

    def path_edges(self, path: int) -> list[int]:
        return self.edge_id[self.starts[path] : self.starts[path + 1]].tolist()

    def step_slot(self) -> Ints:
        return np.repeat(self.slot[self.path_query()], np.diff(self.starts))


class CandidateRow(NamedTuple):
    """A candidate with its query, as the statements that read candidates name their columns."""

    cost_set_id: int
    query_id: int
    trip_id: int
    slot: int
    driver: int
    from_lon: float
    from_lat: float
    to_lon: float
    to_lat: float
    votes: int
    cost: float
    start_fraction: float
    end_fraction: float
    start_gap_m: float
    end_gap_m: float
    label: float | None
    edge_ids: bytes  # as from array_send()
    start_error_deg: float | None
    end_error_deg: float | None
    layer_bits: int


def read_rows(conn: Connection, name: str, params: Any) -> list[Any]:
    """The rows of a named statement, with the fields of CandidateRow and any others that it has."""
    return conn.cursor(row_factory=namedtuple_row, binary=True).execute(query(name), params).fetchall()


def fetch_rows(conn: Connection, candidate_set_id: int, query_ids: Sequence[int]) -> list[CandidateRow]:
    """The stored candidates of these queries."""
    return read_rows(conn, "ranking.stored_choices", [query_ids, candidate_set_id])


def choices_from(graph: RoadGraph, rows: Sequence[CandidateRow]) -> Choices:
    """Build a batch from at least one row."""
    columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True))
    by_path: dict[str, Any] = {name: np.array(columns[name], np.float64) for name in STORED_BY_PATH}
    query_id = np.array(columns["query_id"], np.int64)
    first = np.flatnonzero(np.r_[True, query_id[1:] != query_id[:-1]])
    queries = [rows[row] for row in first.tolist()]
    counts = np.diff(first, append=len(rows))
    edge_id, starts = unpack(columns["edge_ids"])
    from_fraction, to_fraction = np.zeros(len(edge_id)), np.ones(len(edge_id))
    from_fraction[starts[:-1]], to_fraction[starts[1:] - 1] = (
        by_path["start_fraction"],
        by_path["end_fraction"],
    )
    length_m = np.add.reduceat(graph.length_m[edge_id] * (to_fraction - from_fraction), starts[:-1])
    ends = np.array(
        [(one.from_lon, one.from_lat) for one in queries] + [(one.to_lon, one.to_lat) for one in queries]
    )
    origin_xy_m, destination_xy_m = np.split(to_metres(graph.centre_lon, graph.centre_lat, ends), 2)
    return Choices(
        cost_set_id=rows[0].cost_set_id,
        query_id=query_id[first],
        trip_id=np.array([one.trip_id for one in queries], np.int64),
        slot=np.array([one.slot for one in queries], np.int64) - 1,
        driver=np.array([one.driver for one in queries], np.int64),
        origin_xy_m=origin_xy_m,
        destination_xy_m=destination_xy_m,
        is_path=np.arange(counts.max()) < counts[:, None],
        similarity=_similarities(
            graph.original_id[edge_id],
            graph.length_m[edge_id],
            from_fraction,
            to_fraction,
            starts,
            first,
            counts,
        ),
        length_m=length_m,
        starts=starts,
        edge_id=edge_id,
        share=to_fraction - from_fraction,
        **by_path,
    )


@njit(cache=True, nogil=True)
def _similarities(
    edge_id: Ints,
    length_m: Floats,
    from_fraction: Floats,
    to_fraction: Floats,
    starts: Ints,
    first: Ints,
    counts: Ints,
) -> Floats:
    """pathrank.path_similarity() for every pair of each query's paths."""
    result = np.zeros((len(first), counts.max(), counts.max()), np.float32)
    is_repeat = _repeats(edge_id, from_fraction, to_fraction, starts)
    for row in range(len(first)):
        count, offset = counts[row], starts[first[row]]
        place = np.empty(starts[first[row] + count] - offset, np.int64)
        for path in range(count):
            place[starts[first[row] + path] - offset : starts[first[row] + path + 1] - offset] = path
        steps = offset + np.argsort(edge_id[offset : offset + len(place)])
        shared_m, own_m = np.zeros((count, count)), np.zeros(count)
        for index, a in enumerate(steps):
            one = place[a - offset]
            own_m[one] += (to_fraction[a] - from_fraction[a]) * length_m[a]
            for b in steps[index + 1 :]:
                if edge_id[b] != edge_id[a]:
                    break
                overlap = min(to_fraction[a], to_fraction[b]) - max(from_fraction[a], from_fraction[b])
                if overlap > 0 and not (is_repeat[a] or is_repeat[b]):
                    shared_m[one, place[b - offset]] += overlap * length_m[a]
        for i in range(count):
            for j in range(count):
                both_m = shared_m[i, j] + shared_m[j, i]
                result[row, i, j] = 1 if i == j else min(both_m / max(own_m[i] + own_m[j] - both_m, 1e-9), 1)
    return result


@njit(cache=True, nogil=True)
def _repeats(edge_id: Ints, from_fraction: Floats, to_fraction: Floats, starts: Ints) -> Bools:
    """The steps on which a path drives an edge again, as a proposed one may. They add length, but no overlap."""
    is_repeat, last_step = np.zeros(len(edge_id), np.bool_), np.full(edge_id.max() + 1, -1)
    for path in range(len(starts) - 1):
        for step in range(starts[path], starts[path + 1]):
            before = last_step[edge_id[step]]
            is_repeat[step] = before >= starts[path] and to_fraction[step] > from_fraction[before]
            last_step[edge_id[step]] = step
    return is_repeat
