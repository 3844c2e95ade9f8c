"""Take in the fixes that wait, and work out the traffic of the minutes that they change."""

from datetime import UTC, datetime

import numpy as np
from scipy.sparse import csr_array

from pathrank.arrays import unpack
from pathrank.db import Connection, copy_rows, query, scalar
from pathrank.db.bulk import binary_arrays
from pathrank.live.sections import FIX, NEW, Roads, Sections, track
from pathrank.live.traffic import WINDOW_S, Observed, TrafficSettings

FIXES_PER_BATCH = 10_000
MINUTE_S = 60
TRAFFIC_COLUMNS = {
    "seen_at": "timestamptz",
    "is_stale": "bool",
    "vehicles": "int4",
    **dict.fromkeys(["town", "town_variance", "town_half_life_s", "road_half_life_s"], "float8"),
    **dict.fromkeys(["edge_ids", "roads", "jammed_edge_ids"], "bytea"),
}


def take_in(conn: Connection, roads: Roads) -> tuple[int, bool]:
    """One batch, in the caller's transaction. Returns its number of fixes, and whether that was all."""
    params = {"most": FIXES_PER_BATCH}
    if not (rows := conn.execute(query("live.waiting_fixes"), params, binary=True).fetchall()):
        return 0, True
    fixes = np.array([row[3:] for row in rows], FIX)
    new = np.flatnonzero(fixes["role"] == NEW)
    timed, sections = track(roads, fixes)
    taken_s, usual_s, steps = np.zeros(len(fixes)), np.zeros(len(fixes)), np.zeros(len(fixes), int)
    taken_s[timed], usual_s[timed], steps[timed] = (
        sections.taken_s,
        sections.usual_s,
        np.diff(sections.edges.indptr),
    )
    columns = {name: fixes[name] for name in ("role", "edge", "fraction", "odometer_m", "odometer_s")} | {
        "taken_s": taken_s,
        "usual_s": usual_s,
        "first_step": steps.cumsum() - steps + 1,
        "last_step": steps.cumsum(),
    }
    conn.execute(
        query("live.store_fixes"),
        {name: values[new].tolist() for name, values in columns.items()}
        | {
            "driver_id": [rows[row][1] for row in new],
            "recorded_at": [rows[row][2] for row in new],
            "edge_ids": sections.edges.indices.tolist(),
            "shares": sections.edges.data.tolist(),
            "window_s": WINDOW_S,
        },
        prepare=False,  # the best plan depends on the batch's size
    )
    return len(new), not rows[0][0]


def refresh_traffic(
    conn: Connection, roads: Roads, settings: TrafficSettings, *, is_caught_up: bool, with_revisions: bool
) -> None:
    """Up to an hour of stale minutes; without revisions, only those never worked out."""
    params = {"is_caught_up": is_caught_up, "with_revisions": with_revisions}
    if not (minutes_s := scalar(conn, query("live.stale_minutes"), params)):
        return
    graph = roads.graph
    sections = _load_sections(conn, minutes_s[0] - WINDOW_S, minutes_s[-1], len(graph.length_m))
    minutes, rows = [datetime.fromtimestamp(at_s, UTC) for at_s in minutes_s], []
    for minute, at_s in zip(minutes, minutes_s, strict=True):
        observed = Observed(sections, at_s, roads.layout)
        if not (observed.age_s < MINUTE_S).any():
            continue
        traffic = observed.traffic(settings)
        edge_ids = np.flatnonzero(np.isin(graph.original_id, traffic.edge_ids))
        place = np.searchsorted(traffic.edge_ids, graph.original_id[edge_ids])
        arrays = edge_ids, traffic.roads[place], edge_ids[traffic.is_jammed[place]]
        rows.append(
            (
                *(minute, False, traffic.vehicles, traffic.town, traffic.town_variance),
                *(settings.town_half_life_s, settings.road_half_life_s),
                *(binary_arrays(values, np.array([0, len(values)]))[0] for values in arrays),
            )
        )
    conn.execute("DELETE FROM traffic WHERE seen_at = ANY (%s)", [minutes])
    copy_rows(conn, "traffic", TRAFFIC_COLUMNS, rows)


def _load_sections(conn: Connection, after_s: float, until_s: float, edge_count: int) -> Sections:
    rows = conn.execute(query("live.sections"), [after_s, until_s], binary=True).fetchall()
    vehicle, end_s, taken_s, usual_s, edge_ids, shares = zip(*rows, strict=True) if rows else [()] * 6
    edges, starts = unpack(edge_ids)
    # An edge that a newer map lacks counts as the padding, which has no length.
    driven = unpack(shares, np.float32).values, np.where(edges < edge_count, edges, 0), starts
    return Sections(
        np.array(vehicle, np.int64),
        np.array(end_s),
        np.array(taken_s),
        np.array(usual_s),
        csr_array(driven, (len(rows), edge_count)),
    )
