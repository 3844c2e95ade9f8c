"""Keep closures on the same tarmac when a newer map gives roads other ids."""

import numpy as np
from scipy.spatial import KDTree

from pathrank.db import Connection, query
from pathrank.network.graph import RoadGraph, to_metres
from pathrank.network.overlap import Overlap
from pathrank.progress import say

REDRAWN_M = 200  # a road that keeps its id, and moves no farther, is the same road


def carry_closures(conn: Connection, old: RoadGraph, new: RoadGraph, shared: Overlap) -> None:
    """A road that was split gets a row for each part. One that is gone keeps its row, unless its id is reused."""
    by_old_edge = shared.shared_m.tocsc()
    for closure_id, road_id, old_edges, namesakes in conn.execute(query("closures.roads")).fetchall():
        pairs = by_old_edge[:, old_edges].tocoo()
        shorter_m = np.minimum(new.length_m[pairs.row], old.length_m[old_edges][pairs.col])
        if successors := pairs.row[pairs.data > shorter_m / 2].tolist():
            conn.execute(query("closures.move"), {"id": closure_id, "edge_ids": successors})
        elif namesakes and old_edges:
            before, after = (
                to_metres(new.centre_lon, new.centre_lat, graph.point_lon_lat[graph.point_starts[edges]])
                for graph, edges in ((old, old_edges), (new, namesakes))
            )
            if KDTree(before).query(after)[0].min() > REDRAWN_M:
                conn.execute("DELETE FROM closure WHERE id = %s", [closure_id])
                say(
                    f"The closed road {road_id!r} is gone, and another has its id, so its closure is deleted."
                )
