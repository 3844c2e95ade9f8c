"""Carry trips, costs, models and rankings over to a newer map, inside the transaction that stored it."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy
import shapely

from pathrank.costs.base import store_base_costs
from pathrank.costs.carrying import carry_costs
from pathrank.costs.sets import load_costs, store_costs
from pathrank.db import Connection, query, scalar
from pathrank.db.workers import in_batches
from pathrank.errors import PathRankError
from pathrank.match import MatchedRoute, match_line, match_trips
from pathrank.network.forbidden import load_matching_graph
from pathrank.network.graph import RoadGraph, load_graph, number_junctions
from pathrank.network.overlap import Overlap, overlap
from pathrank.progress import progress
from pathrank.rankers.models import get_model
from pathrank.upkeep.closures import carry_closures
from pathrank.upkeep.versions import rank_waiting

TRIPS_A_STATEMENT = 2000


@dataclass(frozen=True)
class MapChanges:
    edges_kept: int
    edges_removed: int
    edges_added: int
    edges_renamed: int  # kept, with another road_id
    trips_matched_again: int
    usable_trips_before: int
    usable_trips: int
    queries_ranked_again: int

    def __str__(self) -> str:
        return (
            f"Changes: {self.edges_kept:,} edges keep their ids ({self.edges_renamed:,} of them under a new road_id), "
            f"{self.edges_removed:,} are gone and {self.edges_added:,} are new.\n"
            f"{self.trips_matched_again:,} trips were matched again; {self.usable_trips:,} are usable, and "
            f"{self.usable_trips_before:,} were before. Costs and models are carried over, and "
            f"{self.queries_ranked_again:,} asked queries were ranked again."
        )


def carry_over(conn: Connection, old: RoadGraph) -> MapChanges:
    """Others read the old map until the commit. They can store rankings until the last step, and wait from then on."""
    share = scalar(conn, query("maps.share_on_map"))
    if share is not None and share < 0.5:
        raise PathRankError(
            f"Only {share:.0%} of the stored trips lie on these roads, so nothing was changed. "
            "For another place, use another --database."
        )
    new, count_usable = load_graph(conn), "SELECT count(*) FROM trip WHERE status = 'usable'"
    usable_before, shared = scalar(conn, count_usable), overlap(old, new)
    _carry_trips(conn, load_matching_graph(conn))
    old_sets = conn.execute(query("maps.retire_costs")).fetchall()
    carried = {}
    for set_id, purpose, trip_ids, cost_per_m, is_in_use in old_sets:
        if purpose == "ingest":
            carried[set_id] = store_base_costs(conn)
        elif is_in_use:
            costs = carry_costs(load_costs(conn, set_id, old), old, new, shared)
            carried[set_id] = store_costs(
                conn,
                new,
                costs,
                purpose=purpose,
                digest=f"from {set_id}",
                trip_ids=np.array(trip_ids),
                cost_per_m=cost_per_m,
            )

    conn.execute(query("versions.hold_rankers"))
    asked = conn.execute(query("maps.asked")).fetchall()
    _carry_weights(conn, old, new, shared)
    conn.execute(query("maps.move_models"), [list(carried), list(carried.values())])
    conn.execute("DELETE FROM cost_set WHERE id = ANY (%s::integer[])", [[row[0] for row in old_sets]])
    carry_closures(conn, old, new, shared)
    conn.execute(query("maps.clear_rankings"))
    rank_waiting(conn, get_model(conn), asked, workers=1)
    (counts,) = conn.execute(query("maps.changes"))
    return MapChanges(*counts, usable_before, scalar(conn, count_usable), sum(len(ids) for _, ids in asked))  # type: ignore[call-arg]


def _carry_trips(conn: Connection, graph: RoadGraph) -> None:
    """A trip that came as road ids has no fixes, so the line that it drove says which the new roads are."""
    conn.execute(query("maps.find_touched"))
    conn.execute(query("maps.rename_roads"))
    given = conn.execute(query("maps.given_lines"), binary=True).fetchall()
    with progress("Carrying paths over", len(given)) as advance:
        for batch in in_batches(range(len(given)), TRIPS_A_STATEMENT):
            trip_ids, edge_ids = [], []
            for trip_id, lines in (given[row] for row in batch):
                pieces = [
                    match_line(graph, shapely.get_coordinates(shapely.from_wkb(line))) for line in lines
                ]
                if all(isinstance(piece, MatchedRoute) for piece in pieces):
                    edges = [
                        edge
                        for piece in pieces
                        if isinstance(piece, MatchedRoute)
                        for edge in _driven(graph, piece)
                    ]
                    trip_ids += [trip_id] * len(edges)
                    edge_ids += edges
            conn.execute(query("maps.set_roads"), [trip_ids, edge_ids])
            advance(len(batch))
    conn.execute(query("maps.renew_touched"))
    match_trips(conn, workers=1)


def _driven(graph: RoadGraph, route: MatchedRoute) -> list[int]:
    """Less an edge that an end of the route only touches, which would be taken whole."""
    edges = [int(edge) for edge in route.edge_ids]
    first = (1 - route.start_fraction) * graph.length_m[edges[0]] < 1
    last = len(edges) - (route.end_fraction * graph.length_m[edges[-1]] < 1)
    return edges[int(first) : int(last)] or edges


def _carry_weights(conn: Connection, old: RoadGraph, new: RoadGraph, shared: Overlap) -> None:
    """Two kinds of model have a weight for each edge or junction. One with no forerunner gets 0."""
    models = "SELECT id, kind, weights FROM model WHERE kind IN ('most_travelled', 'paper')"
    for model_id, kind, stored in conn.execute(models).fetchall():
        weights = safetensors.numpy.load(stored)
        if kind == "most_travelled":
            weights["trip_count"] = shared.mean(weights["trip_count"], np.zeros(len(new.length_m)))
        else:
            vectors, before, after = weights["embedding.weight"], number_junctions(old), number_junctions(new)
            weights["embedding.weight"] = np.zeros((np.max(after) + 1, vectors.shape[1]), vectors.dtype)
            for side, under in enumerate((shared.first_old, shared.last_old)):
                weights["embedding.weight"][after[side][under > 0]] = vectors[before[side][under[under > 0]]]
        conn.execute(
            "UPDATE model SET weights = %s WHERE id = %s", [safetensors.numpy.save(weights), model_id]
        )
