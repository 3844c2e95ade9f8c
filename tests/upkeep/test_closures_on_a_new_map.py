"""Closures stay on their roads, whatever a newer map calls them."""

import pytest

from tests.networks import grid, road, store_roads

FRAME = grid(2, 2, 1000)
SOUTH, MIDDLE, NORTH = (500, 0), (500, 400), (500, 1000)
FRAME[0], FRAME[1] = road("h0", [(0, 0), SOUTH, (1000, 0)]), road("h1", [(0, 1000), NORTH, (1000, 1000)])


@pytest.mark.parametrize(
    ("roads", "closed"),
    [
        ([road("x", [SOUTH, NORTH]), road("spur", [(0, 0), (-90, 0)])], ["x"]),
        ([road("y", [SOUTH, NORTH]), road("x", [(0, 0), (-90, 0)])], ["y"]),
        ([road("a", [SOUTH, MIDDLE]), road("b", [MIDDLE, NORTH])], ["a", "b"]),
        ([road("x", [SOUTH, (560, 50), (560, 950), NORTH])], ["x"]),
        ([], ["x"]),
        ([road("x", [(0, 0), (-90, 0)])], []),
    ],
    ids=["kept", "renamed", "split", "redrawn", "gone", "id reused"],
)
def test_a_closure_follows_its_road(conn, roads, closed):
    store_roads(conn, [*FRAME, road("x", [SOUTH, NORTH])])
    conn.execute("INSERT INTO closure (road_id, ends_at, note) VALUES ('x', '2099-01-01', 'bridge works')")
    store_roads(conn, FRAME + roads, replace=True)
    rows = conn.execute("SELECT road_id, note, ends_at IS NOT NULL FROM closure ORDER BY 1").fetchall()
    assert rows == [(road_id, "bridge works", True) for road_id in closed]
