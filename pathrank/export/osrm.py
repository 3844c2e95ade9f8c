"""The network with its learned costs and times, for a stock OSRM to build.

Each link becomes two ways that meet at a node of its own. Three nodes then name one turn, and two ways with a node
one ban, also where roads run in parallel or in a loop.
"""

import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import osmium
from osmium.osm.mutable import Node, Relation, Way

from pathrank.arrays import Bools, Floats, Ints
from pathrank.db import Connection, query, scalar
from pathrank.errors import InputError, PathRankError
from pathrank.export.turn_bans import banned_sequences
from pathrank.network.graph import RoadGraph, load_graph
from pathrank.network.local_time import on_local_clock
from pathrank.progress import progress
from pathrank.queries import Departure

TEMPLATES = Path(__file__).parent / "osrm_files"
FILES = "roads.osm.pbf", "turns.csv", "build.sh", "profile.lua"
SIGNATURE = b"Written by `pathrank export osrm`"
MOST_TURN_S = 3000  # OSRM keeps tenths of a second in 16 bits
MOST_TAG_BYTES = 255


@dataclass(frozen=True)
class OsrmExport:
    folder: Path
    ranker: str
    edges: int
    closed_edges: int
    turn_bans: int

    def __str__(self) -> str:
        closed = f", leaving out {self.closed_edges:,} closed or forbidden edges" if self.closed_edges else ""
        return (
            f"Exported {self.edges:,} edges and {self.turn_bans:,} turn bans, with the costs of "
            f"{self.ranker!r}{closed}.\nNext: {self.folder / 'build.sh'}, with OSRM's programs on the PATH."
        )


class Weights(NamedTuple):
    is_open: Bools  # by edge; false for copies too
    edge_s: Floats  # (edge, 2): cost and time
    turn_s: Floats  # (turn, 2)
    labels: dict[int, dict[str, str]]
    is_banned: Bools  # by turn, at the departure


def export_osrm(conn: Connection, folder: Path | str, *, depart_at: Departure = None) -> OsrmExport:
    """Write what OSRM needs to route as `rank_routes()` does. The folder's `build.sh` then makes `roads.osrm`.

    Parameters
    ----------
    conn
        From `connect`.
    folder
        It is made if need be. The files of an earlier export in it are replaced.
    depart_at
        The moment whose costs, mean times and rules are written, local to the roads if it has no zone. By default any
        time, with the closures of now.

    Returns
    -------
    report
        What was written.
    """
    folder, depart_at = Path(folder), on_local_clock(conn, depart_at)
    _check_folder(folder)
    while True:
        graph, state = load_graph(conn), scalar(conn, query("osrm.state"))
        rows = [
            conn.execute(query(f"osrm.{name}"), {"depart_at": depart_at}, binary=True).fetchall()
            for name in ("edges", "turns")
        ]
        if load_graph(conn) is graph and scalar(conn, query("osrm.state")) == state:
            break  # and neither the map nor the model changed meanwhile
    weights = _weights(graph, *rows)
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".pathrank-") as drafts:
        draft = Path(drafts).resolve()
        ways = _Ways(graph, weights)
        ban_count = ways.write(draft / "roads.osm.pbf")
        ways.write_turns(draft / "turns.csv")
        for name in "build.sh", "profile.lua":
            shutil.copyfile(TEMPLATES / name, draft / name)
        (draft / "build.sh").chmod(0o755)
        for name in reversed(FILES):
            (draft / name).replace(folder / name)
    open_count, count = int(weights.is_open.sum()), len(np.unique(graph.original_id)) - 1
    return OsrmExport(folder, state[0], open_count, count - open_count, ban_count)


def _check_folder(folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError.at(folder, "is not a folder.")
    profile, taken = folder / "profile.lua", [name for name in FILES if (folder / name).exists()]
    if taken and not (profile.is_file() and SIGNATURE in profile.read_bytes()):
        raise InputError.at(folder, f"holds a {taken[0]} that no export wrote. Choose another folder.")


def _weights(graph: RoadGraph, edge_rows: list[tuple[Any, ...]], turn_rows: list[tuple[Any, ...]]) -> Weights:
    if not edge_rows:
        raise PathRankError("Every road is closed, so there is nothing to export.")
    edges, cost_s, time_s, factors, names, road_ids = zip(*edge_rows, strict=True)
    edge_s, turn_s = np.zeros((len(graph.length_m), 2)), np.array(turn_rows).reshape(-1, 2)
    is_banned = np.isinf(turn_s[:, 0])
    edge_s[list(edges)] = np.column_stack([cost_s, time_s])
    # What every way on costs goes to the edge: OSRM drops the turns at a node that offers no choice.
    least_s, is_onward = np.full_like(edge_s, np.inf), ~graph.turn_is_u_turn
    np.minimum.at(least_s, graph.turn_from[is_onward], turn_s[is_onward])
    least_s[np.isinf(least_s)] = 0
    is_open = np.isin(np.arange(len(edge_s)), edges) & (graph.original_id == np.arange(len(edge_s)))
    labels = {
        edge: {key: text.encode()[:MOST_TAG_BYTES].decode(errors="ignore") for key, text in pairs if text}
        for edge, *pairs in zip(
            edges, (("name", one) for one in names), (("road_id", one) for one in road_ids), strict=True
        )
    }
    scale = [1, factors[0]]
    turn_s = ((turn_s - least_s[graph.turn_from]) * scale).clip(0, MOST_TURN_S)
    return Weights(is_open, np.maximum((edge_s + least_s) * scale, 0.05), turn_s, labels, is_banned)


class _Ways:
    """Link i, named by its first edge, has the ways 2i and 2i + 1. Junctions are the nodes from 1."""

    def __init__(self, graph: RoadGraph, weights: Weights) -> None:
        self.graph, self.weights = graph, weights
        ids, opposite = np.arange(len(graph.length_m)), graph.original_id[graph.reverse_id]
        self.opposite = np.where(weights.is_open[opposite], opposite, 0)
        self.is_backward = (self.opposite > 0) & (self.opposite < ids)
        self.link = np.where(self.is_backward, self.opposite, ids)
        self.links = np.flatnonzero(weights.is_open & ~self.is_backward)
        ends = np.column_stack([graph.point_starts[self.links], graph.point_starts[self.links + 1] - 1])
        _, first, junction = np.unique(
            np.column_stack([graph.source[self.links], graph.target[self.links]]),
            return_index=True,
            return_inverse=True,
        )
        points, count = [graph.point_lon_lat[ends.ravel()[first]]], len(first)
        self.nodes: dict[int, list[int]] = {}
        for link, (start, end), (source, target) in zip(
            self.links.tolist(), ends.tolist(), (junction.reshape(-1, 2) + 1).tolist(), strict=True
        ):
            line = graph.point_lon_lat[start : end + 1]
            points.append(line[1:-1] if len(line) > 2 else line.mean(axis=0, keepdims=True))
            self.nodes[link] = [source, *range(count + 1, count + 1 + len(points[-1])), target]
            count += len(points[-1])
        self.lon_lat = np.concatenate(points)

    def write(self, file: Path) -> int:
        """Returns the number of turn bans."""
        graph, (is_open, edge_s, _, labels, is_banned) = self.graph, self.weights
        rates = graph.length_m[:, None] / np.where(is_open[:, None], edge_s, 1)
        bans = [edges for edges in banned_sequences(graph, is_banned) if is_open[list(edges)].all()]
        with osmium.SimpleWriter(str(file)) as writer, progress("Writing", len(self.links)) as advance:
            for number, location in enumerate(self.lon_lat.tolist(), 1):
                writer.add_node(Node(id=number, location=tuple(location)))
            for link, nodes in self.nodes.items():
                tags = labels[link] | ({} if graph.component[link] else {"snap": "no"})
                for direction, edge in ("forward", link), ("backward", self.opposite[link]):
                    if edge:
                        tags[f"{direction}_rate"] = f"{max(rates[edge, 0], 1e-3):.5g}"
                        tags[f"{direction}_km_h"] = f"{max(3.6 * rates[edge, 1], 1e-2):.5g}"
                middle = len(nodes) // 2
                writer.add_way(Way(id=2 * link, nodes=nodes[: middle + 1], tags=tags))
                writer.add_way(Way(id=2 * link + 1, nodes=nodes[middle:], tags=tags))
                advance(1)
            for number, edges in enumerate(bans, 1):
                first, *via, last = [way for edge in edges for way in self._ways_of(edge)][1:-1]
                vias = [("w", way, "via") for way in via] or [("n", self._nodes_of(edges[0])[-1], "via")]
                tags = {
                    "type": "restriction",
                    "restriction": "no_u_turn" if first == last else "no_straight_on",
                }
                writer.add_relation(
                    Relation(id=number, members=[("w", first, "from"), *vias, ("w", last, "to")], tags=tags)
                )
        return len(bans)

    def write_turns(self, file: Path) -> None:
        """Rows of three nodes, a delay and a cost."""
        graph, (is_open, _, turn_s, *_) = self.graph, self.weights
        outer: Ints = np.zeros((len(is_open), 3), np.int64)
        outer[is_open] = [
            [nodes[1], *nodes[-2:]] for nodes in map(self._nodes_of, np.flatnonzero(is_open).tolist())
        ]
        left, entered = graph.turn_from, graph.original_id[graph.turn_to]
        rows = np.column_stack([outer[left, 1:], outer[entered, 0], turn_s[:, ::-1]])
        np.savetxt(file, rows[is_open[left] & is_open[entered]], "%d,%d,%d,%.1f,%.1f")

    def _nodes_of(self, edge: int) -> list[int]:
        return self.nodes[self.link[edge]][:: -1 if self.is_backward[edge] else 1]

    def _ways_of(self, edge: int) -> list[int]:
        first = 2 * int(self.link[edge])
        return [first + 1, first] if self.is_backward[edge] else [first, first + 1]
