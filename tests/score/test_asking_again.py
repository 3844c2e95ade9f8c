import pytest

from pathrank.db import connect
from tests.candidates.test_routing import point
from tests.networks import grid, road, store_roads

HERE, THERE = (f"'{point(xy_m)}'::geometry" for xy_m in [(10, 0), (290, 300)])


@pytest.mark.parametrize(
    "question",
    [
        f"SELECT * FROM rank_routes({HERE}, {THERE}, closed_roads => ARRAY['it''s'])",
        f"SELECT * FROM diverse_paths({HERE}, {THERE}, measure => 'time')",
        f"SELECT * FROM travel_time_matrix(ARRAY[{HERE}, {THERE}], ARRAY[{THERE}, {HERE}])",
        f"SELECT * FROM reachable_area({HERE}, 40)",
    ],
    ids=["rank_routes", "diverse_paths", "travel_time_matrix", "reachable_area"],
)
def test_a_statement_that_began_on_the_old_map_is_answered_on_the_new(conn, database, question):
    roads = [*grid(4, 4), road("it's", [(0, 0), (0, -100)])]
    store_roads(conn, roads)
    before = conn.execute(question).fetchall()
    with connect(database) as reader, reader.transaction():
        reader.execute(f"DECLARE begun CURSOR FOR {question}")
        store_roads(conn, [*roads, road("cut", [(100, 0), (200, 300)])], replace=True)
        assert reader.execute("FETCH ALL begun").fetchall() == conn.execute(question).fetchall() != before
