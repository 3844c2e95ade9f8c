"""Carry trips, costs, models and rankings over to a newer map, inside the transaction that stored it."""

from dataclasses import dataclass

import numpy as np
import safetensors.numpy

from pathrank.costs.base import store_base_costs
from pathrank.costs.carrying import carry_costs
from pathrank.costs.sets import load_costs, store_costs
from pathrank.db import Connection, query, scalar
from pathrank.errors import PathRankError
from pathrank.match import match_trips
from pathrank.network.graph import RoadGraph, load_graph, number_junctions
from pathrank.network.overlap import Overlap, overlap
from pathrank.rankers.models import get_model
from pathrank.upkeep.closures import carry_closures
from pathrank.upkeep.versions import rank_waiting

# The shares of their length that a map may lose without being forced.
MOST_ROADS_LOST, MOST_MATCHES_LOST = 1 / 3, 0.2
SAME_LINE_DEG, NEAR_LINE_DEG = 0.00002, 0.0002  # about 2 m, and 20 m for a road that was redrawn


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
    lapsed_closures: list[str]  # a sentence for each

    def __str__(self) -> str:
        return (
            f"Changes: {self.edges_kept:,} edges keep their ids ({self.edges_renamed:,} of them under a new road_id), "
            f"{self.edges_removed:,} are gone and {self.edges_added:,} are new.\n"
            f"{self.trips_matched_again:,} trips were matched again; {self.usable_trips:,} are usable, and "
            f"{self.usable_trips_before:,} were before. Costs and models are carried over, and "
            f"{self.queries_ranked_again:,} asked queries were ranked again."
        ) + "".join(f"\n{sentence}" for sentence in self.lapsed_closures)


def carry_over(conn: Connection, old: RoadGraph, *, force: bool) -> MapChanges:
    """Others read the old map until the commit. They can store rankings until the last step, and wait from then on."""
    share = scalar(conn, query("maps.share_on_map"))
    if share is not None and share < 0.5 and not force:
        raise PathRankError(
            f"Only {share:.0%} of the stored trips lie on these roads, so nothing was changed. "
            "For another place, use another --database. If this map is right, give --force."
        )
    new, count_usable = load_graph(conn), "SELECT count(*) FROM trip WHERE status = 'usable'"
    if not force:
        _refuse_loss(
            "the length of the stored roads", 1 - new.length_m.sum() / old.length_m.sum(), MOST_ROADS_LOST
        )
    usable_before, shared = scalar(conn, count_usable), overlap(old, new)
    matched_m = scalar(conn, "SELECT nullif(sum(length_m), 0) FROM matched_path")
    _carry_trips(conn)
    if not force:
        lost = scalar(conn, query("maps.matched_share_lost"), [matched_m])
        _refuse_loss("the length that the trips drove", lost, MOST_MATCHES_LOST)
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
    conn.execute(query("maps.find_unfit_rankings"))
    asked = conn.execute(query("maps.asked")).fetchall()
    _carry_weights(conn, old, new, shared)
    conn.execute(query("maps.move_models"), [list(carried), list(carried.values())])
    conn.execute("DELETE FROM cost_set WHERE id = ANY (%s::integer[])", [[row[0] for row in old_sets]])
    lapsed = carry_closures(conn)
    conn.execute(query("maps.clear_rankings"))
    rank_waiting(conn, get_model(conn), asked, workers=1)
    (counts,) = conn.execute(query("maps.changes"))
    return MapChanges(
        *counts, usable_before, scalar(conn, count_usable), sum(len(ids) for _, ids in asked), lapsed
    )  # type: ignore[call-arg]


def _carry_trips(conn: Connection) -> None:
    """A trip that came as road ids has no fixes, so the line that it drove says which the new roads are."""
    for step in "find_touched", "rename_roads", "renew_touched", "find_roads":
        conn.execute(query(f"maps.{step}"))
    match_trips(conn, workers=1)
    for step in "set_roads", "drop_earlier_lines":
        conn.execute(query(f"maps.{step}"), {"same_deg": SAME_LINE_DEG, "near_deg": NEAR_LINE_DEG})


def _refuse_loss(what: str, share: float | None, most_share: float) -> None:
    if share is not None and share > most_share:
        raise PathRankError(
            f"This map lacks {share:.0%} of {what}, so nothing was changed. Is it cut short? "
            "If it is right, give --force."
        )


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
