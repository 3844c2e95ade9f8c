"""Closures stay in their places, whatever a newer map calls the roads."""

import pytest

from pathrank.db import scalar
from tests.networks import grid, road, store_roads

FRAME = grid(2, 2, 1000)
SOUTH, MIDDLE, NORTH, BEYOND = (500, 0), (500, 400), (500, 1000), (500, 1500)
FRAME[0], FRAME[1] = road("h0", [(0, 0), SOUTH, (1000, 0)]), road("h1", [(0, 1000), NORTH, (1000, 1000)])
CLOSED = """SELECT array_agg(DISTINCT road_id), round(coalesce(sum(length_m), 0) / 2)
            FROM edge WHERE id = ANY (closed_edges())"""


@pytest.mark.parametrize(
    ("roads", "road_id", "closed", "closed_m"),
    [
        ([road("x", [SOUTH, NORTH]), road("spur", [(0, 0), (-90, 0)])], "x", ["x"], 1000),
        ([road("y", [SOUTH, NORTH]), road("x", [(0, 0), (-90, 0)])], "y", ["y"], 1000),
        ([road("a", [SOUTH, MIDDLE]), road("b", [MIDDLE, NORTH])], None, ["a", "b"], 1000),
        ([road("x", [SOUTH, NORTH, BEYOND])], "x", ["x"], 1000),
        ([road("x", [SOUTH, (560, 50), (560, 950), NORTH])], "x", ["x"], 1056),
        ([], "x", None, 0),
        ([road("x", [(0, 0), (-90, 0)])], "x", None, 0),
    ],
    ids=["kept", "renamed", "split", "merged", "redrawn", "gone", "id reused"],
)
def test_a_closure_keeps_its_place(conn, roads, road_id, closed, closed_m):
    store_roads(conn, [*FRAME, road("x", [SOUTH, NORTH])])
    conn.execute("INSERT INTO closure (road_id, ends_at, note) VALUES ('x', '2099-01-01', 'bridge works')")
    report = store_roads(conn, FRAME + roads, replace=True)
    assert conn.execute(CLOSED).fetchone() == (closed, closed_m)
    assert scalar(conn, "SELECT road_id FROM closure") == road_id
    assert ("Closure 1 (bridge works) no longer applies" in str(report)) == (closed is None)
