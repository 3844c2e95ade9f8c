"""The SQL that makes and ranks routes, on small drawn networks."""

import itertools

import numpy as np
import psycopg
import pytest
from psycopg.rows import namedtuple_row
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from pathrank.candidates import stage as candidates
from pathrank.costs.sets import ingest_cost_set
from pathrank.db import scalar
from pathrank.network.graph import load_graph
from pathrank.queries import Query
from pathrank.score.asked import rank_queries
from pathrank.score.stored import score_queries
from pathrank.upkeep.roads import ingest_roads
from tests.networks import edge_id, grid, lon_lat, restriction, road, store_osm, store_roads

FUNCTIONS = ["diverse_paths", "rank_routes"]


def point(xy_m):
    return "SRID=4326;POINT({} {})".format(*lon_lat(*xy_m))


def routes(conn, start_m, end_m, function="diverse_paths", **arguments):
    named = "".join(f", {name} => %({name})s" for name in arguments)
    statement = f"SELECT * FROM pathrank.{function}(%(start)s, %(end)s{named})"
    with conn.cursor(row_factory=namedtuple_row) as cursor:
        return cursor.execute(
            statement, {"start": point(start_m), "end": point(end_m), **arguments}
        ).fetchall()


def roads_of(conn, route):
    statement = "SELECT road_id FROM unnest(%s::integer[]) WITH ORDINALITY AS e (id, n) JOIN edge USING (id) ORDER BY n"
    return [
        road_id for road_id, _ in itertools.groupby(r for (r,) in conn.execute(statement, [route.edge_ids]))
    ]


def ask(name, start_m, end_m, **options):
    return Query(name, *lon_lat(*start_m), *lon_lat(*end_m), **options)


def test_similarity_weighs_by_length_and_direction(conn):
    store_roads(
        conn,
        [road("a", [(0, 0), (100, 0)]), road("b", [(100, 0), (400, 0)]), road("c", [(100, 0), (100, 200)])],
    )
    a, b, c = (
        edge_id(conn, *ends) for ends in [((0, 0), (100, 0)), ((100, 0), (400, 0)), ((100, 0), (100, 200))]
    )

    def similarity(*arguments):
        placeholders = ", ".join(["%s::integer[]"] * 2 + ["%s"] * (len(arguments) - 2))
        return scalar(conn, f"SELECT path_similarity({placeholders})", arguments)

    assert similarity([a, b], [a, c]) == pytest.approx(100 / 600, abs=1e-3)
    assert similarity([a, b], [a, b]) == 1
    assert similarity([a], [edge_id(conn, (100, 0), (0, 0))]) == 0
    assert similarity([a, b], [a, b], 0.5, 1.0, 0.0, 0.5) == pytest.approx(200 / 400, abs=1e-3)
    assert similarity([], []) == 0
    assert similarity(None, [a]) is None


@pytest.mark.parametrize("function", FUNCTIONS)
def test_points_on_junctions(conn, function):
    store_roads(conn, grid(4, 4))
    found = routes(conn, (0, 0), (300, 300), function)
    assert [route.rank for route in found] == [1, 2, 3]
    assert [route.length_m for route in found] == pytest.approx([600] * 3, abs=1)


def test_both_points_on_one_edge(conn):
    block = [(0, 0), (300, 0), (300, 100), (0, 100), (0, 0)]
    store_roads(conn, [road(side, ends, oneway=True) for side, ends in enumerate(itertools.pairwise(block))])
    (along,), (against,) = routes(conn, (100, 0), (200, 0)), routes(conn, (200, 0), (100, 0))
    assert (along.length_m, against.length_m) == pytest.approx((100, 700), abs=1)
    assert scalar(conn, "SELECT ST_Length(%s::geometry::geography)", [against.geom]) == pytest.approx(
        700, abs=1
    )


@pytest.mark.parametrize("function", FUNCTIONS)
def test_a_distant_bridge_is_found(conn, function):
    banks = [road(y, [(x, y) for x in range(0, 12_001, 500)]) for y in (0, 200)]
    store_roads(conn, [*banks, road("bridge", [(12_000, 0), (12_000, 200)])])
    (only,) = routes(conn, (100, 0), (100, 200), function)
    assert only.length_m == pytest.approx(24_000, rel=0.01)


def test_no_padding_with_pointless_detours(conn):
    far_loop = road("loop", [(200, 0), (200, 2000), (400, 2000), (400, 0)])
    store_roads(conn, [road("main", [(0, 0), (200, 0), (400, 0), (600, 0)]), far_loop])
    (only,) = routes(conn, (50, 0), (550, 0), k=10)
    assert roads_of(conn, only) == ["main"]


def test_a_loop_is_taken_only_where_a_ban_forces_it(conn):
    ways = [
        road(1, [(0, -300), (0, 0)], oneway=True),
        road(2, [(0, 0), (0, 100), (100, 100), (100, 0), (0, 0)], oneway=True),
        road(3, [(0, 0), (-300, 0)], oneway=True),
        road(4, [(-300, 0), (-300, -300), (0, -300)], oneway=True),
    ]
    store_osm(conn, ways)
    assert [roads_of(conn, route) for route in routes(conn, (0, -200), (-200, 0))] == [["1", "3"]]
    store_osm(conn, ways, restrictions=[restriction("no_left_turn", 1, (0, 0), 3)], replace=True)
    assert [roads_of(conn, route) for route in routes(conn, (0, -200), (-200, 0))] == [["1", "2", "3"]]


def test_bad_queries_get_reasons_and_spare_the_rest(conn):
    island = [road(f"island {n}", [(x + 5000, y) for x, y in points]) for n, points in enumerate(_lines(4))]
    store_roads(conn, grid(4, 4) + island)
    asked = [
        ask("equal", (50, 0), (50, 0)),
        ask("far start", (2500, 2500), (50, 0)),
        ask("fine", (50, 0), (250, 300), driver_id="nobody's"),
        ask("far end", (50, 0), (2500, 2500)),
        ask("apart", (50, 0), (5050, 0)),
    ]
    answers = rank_queries(conn, asked)
    assert [answer.reason for answer in answers] == [
        "the origin and the destination are the same place",
        "the origin is over 500 m from any road",
        None,
        "the destination is over 500 m from any road",
        "no road leads from the origin to the destination",
    ]
    assert [bool(answer.routes) for answer in answers] == [False, False, True, False, False]
    assert scalar(conn, "SELECT array_agg(status ORDER BY id) FROM route_query") == [
        *["failed"] * 2,
        "ranked",
        *["failed"] * 2,
    ]


def _lines(count):
    steps = range(0, 100 * count, 100)
    return [[(x, y) for x in steps] for y in steps] + [[(x, y) for y in steps] for x in steps]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_closed_roads_are_avoided_and_stay_text(conn, function):
    awkward = "x'); DROP TABLE edge; -- %s \\"
    store_roads(
        conn, [road(awkward, [(0, 0), (300, 0)]), road("round", [(0, 0), (0, 400), (300, 400), (300, 0)])]
    )
    assert roads_of(conn, routes(conn, (0, 0), (300, 0), function)[0]) == [awkward]
    assert [roads_of(conn, r) for r in routes(conn, (0, 0), (300, 0), function, closed_roads=[awkward])] == [
        ["round"]
    ]
    with pytest.raises(psycopg.errors.InvalidParameterValue, match="no road has the id 'rund'"):
        routes(conn, (0, 0), (300, 0), function, closed_roads=["rund"])


@pytest.mark.parametrize("function", FUNCTIONS)
def test_null_and_odd_arguments(conn, function):
    assert routes(conn, (0, 0), (200, 200), function) == []  # no roads yet
    store_roads(conn, grid(3, 3))
    usual = routes(conn, (0, 0), (200, 200), function)
    assert routes(conn, (0, 0), (200, 200), function, k=None, depart_at=None, closed_roads=None) == usual
    for odd in "NULL", "'POINT EMPTY'", "'POINT(500 95)'", "'POINT(NaN NaN)'":
        for ends in f"{odd}, %s", f"%s, {odd}":
            assert scalar(conn, f"SELECT count(*) FROM {function}({ends})", [point((0, 0))]) == 0
    projected = (
        f"SELECT min(length_m) FROM {function}(ST_Transform(%s::geometry, 3857), ST_SetSRID(%s::geometry, 0))"
    )
    assert scalar(conn, projected, [point((0, 0)), point((200, 200))]) == pytest.approx(400, abs=1)
    for k in 0, 21:
        with pytest.raises(psycopg.errors.InvalidParameterValue, match="limit of 20"):
            routes(conn, (0, 0), (200, 200), function, k=k)


@pytest.mark.parametrize("seed", range(3))
def test_the_first_route_is_the_fastest_and_the_others_differ(conn, seed):
    random = np.random.default_rng(seed)
    junctions = list(itertools.product(range(0, 2800, 400), repeat=2))
    links = [
        (a, b) for a, b in itertools.combinations(junctions, 2) if abs(a[0] - b[0]) + abs(a[1] - b[1]) == 400
    ]
    speeds, one_ways = (
        random.integers(15, 90, len(links)).tolist(),
        (random.random(len(links)) < 0.15).tolist(),
    )
    store_roads(conn, [road(n, link, maxspeed=speeds[n], oneway=one_ways[n]) for n, link in enumerate(links)])
    graph = load_graph(conn)
    arcs = coo_array((graph.travel_time_s[1:], (graph.source[1:], graph.target[1:])))
    best_s = dijkstra(arcs.tocsr())
    permitted = set(zip(graph.turn_from.tolist(), graph.turn_to.tolist(), strict=True))
    pairs = [
        [junctions[index] for index in random.choice(len(junctions), 2, replace=False)] for _ in range(8)
    ]
    in_bulk = rank_queries(conn, [ask(str(n), *pair) for n, pair in enumerate(pairs)], by="fastest")
    for pair, answer in zip(pairs, in_bulk, strict=True):
        found = routes(conn, *pair, k=4, threshold=0.6)
        first, last = found[0].edge_ids[0], found[0].edge_ids[-1]
        expected_s = best_s[graph.source[first], graph.target[last]]
        assert (found[0].travel_time_s, answer.routes[0].travel_time_s) == pytest.approx(
            (expected_s,) * 2, abs=0.1
        )
        assert [route.cost for route in found] == sorted(route.cost for route in found)
        for route in found:
            assert set(itertools.pairwise(route.edge_ids)) <= permitted
            assert len(set(graph.target[route.edge_ids])) == len(route.edge_ids)
        for one, other in itertools.combinations(found, 2):
            edge_lists = [one.edge_ids, other.edge_ids]
            assert scalar(conn, "SELECT path_similarity(%s::integer[], %s::integer[])", edge_lists) < 0.6


def test_the_turns_that_one_query_loads_hold_its_cheapest_path(conn, real_data):
    ingest_roads(conn, real_data / "san_francisco" / "roads.geojson")
    share = scalar(
        conn,
        """WITH place AS (
               SELECT array_agg(ST_Centroid(geom) ORDER BY md5(id::text)) AS at FROM edge
               WHERE component = (SELECT mode() WITHIN GROUP (ORDER BY component) FROM edge)
           ), found AS (
               SELECT lseg(_plane_point(at[query_number]), _plane_point(at[100 + query_number])) AS ends, edge_ids
               FROM place, _find_candidates(
                   ARRAY(SELECT _question(at[n], at[100 + n], NULL, NULL, NULL, NULL, NULL)
                         FROM generate_series(1, 100) AS n),
                   %(set)s, '{"name": "layers", "measure": "cost", "layers": 1}'
               )
           )
           SELECT avg((ARRAY(
               SELECT turn_cost.ctid FROM generate_series(2, cardinality(edge_ids)) AS step
               JOIN turn ON from_edge = edge_ids[step - 1] AND to_edge = edge_ids[step]
               JOIN turn_cost ON cost_set_id = %(set)s AND turn_id = turn.id
           ) <@ _turns_in(%(set)s, ARRAY[
               (ends, length(ends), first_detour * length(ends) + first_slack_m, reach_share, near_end_m, 0)::region
           ]))::integer)::float8
           FROM found, _search_settings""",
        {"set": ingest_cost_set(conn)},
    )
    assert share >= 0.95


def test_a_query_moved_during_its_search_gets_no_stale_route(conn, monkeypatch):
    store_roads(conn, grid(4, 4))
    conn.execute(
        "INSERT INTO route_query (origin, destination) VALUES (%s, %s)", [point((0, 0)), point((300, 300))]
    )
    search = candidates.read_value

    def search_then_move(*arguments):
        found = search(*arguments)
        conn.execute("UPDATE route_query SET destination = %s", [point((200, 0))])
        return found

    with monkeypatch.context() as patch:
        patch.setattr(candidates, "read_value", search_then_move)
        assert score_queries(conn).asked == 0
    assert scalar(conn, "SELECT status FROM route_query") == "new"
    score_queries(conn)
    assert scalar(conn, "SELECT length_m FROM ranked_path WHERE rank = 1") == pytest.approx(200, abs=1)
