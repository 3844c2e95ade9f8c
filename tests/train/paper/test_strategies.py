"""The top-k strategies, against a search that tries every path."""

import random
from itertools import pairwise, zip_longest

import psycopg
import pytest

from pathrank.candidates.strategies import StrategyOptions
from pathrank.db import connect
from pathrank.errors import PathRankError
from tests.networks import grid, lon_lat, restriction, road, store_osm, store_roads

ROUTES = """
    SELECT edge_ids, cost FROM diverse_paths(
        ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326), k => %s, measure => %s, threshold => %s,
        strategy => %s, most_paths => %s, most_cost_ratio => %s
    ) ORDER BY rank
"""
MOST_COST_RATIO = 1.8


def random_town(seed):
    """Twelve junctions on a crooked grid, with one-ways, second roads between junctions, and banned turns."""
    draw = random.Random(seed)
    places = {
        (x, y): (200 * x + draw.uniform(-40, 40), 200 * y + draw.uniform(-40, 40))
        for x in range(4)
        for y in range(3)
    }
    links = [(a, b) for a in places for b in ((a[0] + 1, a[1]), (a[0], a[1] + 1)) if b in places]
    links += draw.sample(links, 4)
    roads = []
    for number, link in enumerate(links, 1):
        start, end = (places[junction] for junction in draw.sample(link, 2))
        bend = tuple((a + b) / 2 + draw.uniform(-45, 45) for a, b in zip(start, end, strict=True))
        tags = {"oneway": draw.random() < 0.15, "maxspeed": draw.choice(["20", "30", "50", "80"])}
        roads.append(road(number, [start, bend, end], **tags))
    bans = []
    for junction in draw.sample(sorted(places), 8):
        from_way, to_way = draw.sample([n for n, link in enumerate(links, 1) if junction in link], 2)
        bans.append(restriction("no_straight_on", from_way, places[junction], to_way))
    return list(places.values()), roads, bans


class BruteForce:
    def __init__(self, conn):
        self.conn = conn
        self.turns = {}
        for a, b, penalty_s, is_u_turn in conn.execute(
            "SELECT from_edge, to_edge, penalty_s, is_u_turn FROM turn"
        ):
            self.turns.setdefault(a, {})[b] = penalty_s, is_u_turn
        rows = conn.execute("SELECT id, travel_time_s, length_m / 10, fuel_ml FROM edge").fetchall()
        self.costs = {
            name: {row[0]: row[n] for row in rows} for n, name in enumerate(("time", "distance", "fuel"), 1)
        }

    def edges_at(self, end, place):
        statement = (
            f"SELECT id FROM edge WHERE component > 0 AND {end}(geom) <-> ST_Point(%s, %s, 4326) < 1e-8"
        )
        return {edge for (edge,) in self.conn.execute(statement, lon_lat(*place))}

    def cost(self, path, measure):
        penalties = sum(self.turns[a][b][0] for a, b in pairwise(path))
        return penalties + sum(self.costs[measure][edge] for edge in path)

    def all_paths(self, origin, destination, measure):
        """Every legal path that repeats no edge, passes neither end and is not too dear, cheapest first."""
        first_edges, last_edges = (
            self.edges_at("ST_StartPoint", origin),
            self.edges_at("ST_EndPoint", destination),
        )
        open_paths, found = [[edge] for edge in first_edges], []
        while open_paths:
            found += [path for path in open_paths if path[-1] in last_edges]
            bound = MOST_COST_RATIO * min((self.cost(path, measure) for path in found), default=1e9) + 0.1
            onward = (
                [*path, edge]
                for path in open_paths
                for edge in self.turns.get(path[-1], ())
                if edge not in {*path, *first_edges} and path[-1] not in last_edges
            )
            open_paths = [path for path in onward if self.cost(path, measure) <= bound]
        found = [path for path in found if self.cost(path, measure) <= bound]
        return sorted(found, key=lambda path: self.cost(path, measure))

    def has_needless_loop(self, path):
        """Whether it could have left an edge for a later one directly, without turning round."""
        return any(
            not self.turns[edge].get(later, (0, True))[1]
            for step, edge in enumerate(path[:-1])
            for later in path[step + 2 :]
        )

    def thin_out(self, paths, k, threshold):
        def length(edges):
            return sum(self.costs["distance"][edge] for edge in edges)

        kept = []
        for path in paths:
            if all(length({*path} & {*other}) / length({*path, *other}) < threshold - 1e-9 for other in kept):
                kept.append(path)
        return kept[:k]

    def top_k(self, origin, destination, k, measure, threshold, most_paths):
        paths = self.all_paths(origin, destination, measure)[:most_paths]
        return self.thin_out([path for path in paths if not self.has_needless_loop(path)], k, threshold)


@pytest.fixture(scope="module", params=range(3))
def town(request, new_database):
    places, roads, bans = random_town(request.param)
    with connect(new_database()) as conn:
        store_osm(conn, roads, restrictions=bans)
        assert conn.execute("SELECT FROM edge GROUP BY source, target HAVING count(*) > 1").fetchall()
        meetings = "SELECT count(*) FROM edge AS a JOIN edge AS b ON a.target = b.source"
        assert conn.execute(f"SELECT ({meetings}) > (SELECT count(*) FROM turn)").fetchone() == (True,)
        draw = random.Random(request.param)
        yield conn, BruteForce(conn), [(places[0], places[-1]), *(draw.sample(places, 2) for _ in range(5))]


def search(conn, origin, destination, k, measure, threshold, strategy, most_paths=100):
    ends = *lon_lat(*origin), *lon_lat(*destination)
    return conn.execute(
        ROUTES, [*ends, k, measure, threshold, strategy, most_paths, MOST_COST_RATIO]
    ).fetchall()


@pytest.mark.parametrize("measure", ["time", "distance", "fuel"])
@pytest.mark.parametrize(
    ("strategy", "threshold", "most_paths"),
    [("top_k", 1, 100), ("diversified", 0.5, 100), ("diversified", 0.4, 8)],
)
def test_paths_are_those_that_brute_force_finds(town, measure, strategy, threshold, most_paths):
    conn, brute, pairs = town
    total = 0
    for origin, destination in pairs:
        expected = brute.top_k(origin, destination, 6, measure, threshold, most_paths)
        found = search(conn, origin, destination, 6, measure, threshold, strategy, most_paths)
        assert [path for path, _ in found] == expected
        assert [cost for _, cost in found] == pytest.approx(
            [brute.cost(p, measure) for p in expected], rel=1e-5
        )
        total += len(found)
    assert total > len(pairs)


def test_the_multi_cost_union_takes_each_measures_paths_in_turn(town):
    conn, brute, pairs = town
    for origin, destination in pairs:
        lists = [brute.top_k(origin, destination, 4, measure, 0.7, 100) for measure in brute.costs]
        union = brute.thin_out([path for turn in zip_longest(*lists) for path in turn if path], 4, 0.7)
        union.sort(key=lambda path: brute.cost(path, "time"))
        found = search(conn, origin, destination, 4, "time", 0.7, "multi_cost")
        assert [path for path, _ in found] == union
        assert [cost for _, cost in found] == pytest.approx(
            [brute.cost(path, "time") for path in union], rel=1e-5
        )


@pytest.fixture(scope="module")
def streets(new_database):
    with connect(new_database()) as conn:
        store_roads(conn, grid(4, 4))
        yield conn


def routes(conn, origin, destination, arguments):
    ends = "ST_Point(%s, %s, 4326), ST_Point(%s, %s, 4326)"
    statement = f"SELECT edge_ids, length_m FROM diverse_paths({ends}, {arguments}) ORDER BY rank"
    return conn.execute(statement, [*lon_lat(*origin), *lon_lat(*destination)]).fetchall()


def test_equally_cheap_paths_each_come_once(streets):
    found = routes(streets, (0, 0), (300, 300), "20, strategy => 'top_k'")
    assert (
        len({tuple(path) for path, _ in found}) == 20
    )  # all the ways to go three blocks east and three north
    assert [length_m for _, length_m in found] == pytest.approx([600] * 20, abs=1)


def test_paths_do_not_differ_merely_in_where_they_snap(streets):
    # The first metre of road is as good as no nearer than the junction to a point this far off.
    for origin in (-30, 101), (-30, 99), (15, 100):
        found = routes(streets, origin, (300, 200), "9, strategy => 'top_k'")
        assert len({tuple(path[1:]) for path, _ in found} | {tuple(path) for path, _ in found}) == 2 * len(
            found
        )


def test_finding_fewer_than_k_is_said(streets):
    notices = []

    def listen(notice):
        notices.append(notice.message_primary)

    streets.add_notice_handler(listen)
    assert len(routes(streets, (0, 0), (100, 100), "2, strategy => 'diversified'")) == 2
    assert notices == []
    assert len(routes(streets, (0, 0), (100, 100), "5, strategy => 'diversified'")) == 2
    streets.remove_notice_handler(listen)
    assert notices == ["found 2 of 5 routes among the 100 cheapest paths that cost up to 1.5 times the least"]


@pytest.mark.parametrize("strategy", ["top_k", "diversified", "multi_cost"])
def test_odd_queries(streets, strategy):
    chosen = f"strategy => '{strategy}'"
    assert routes(streets, (50, 0), (50, 0), chosen) == []
    assert routes(streets, (50, 0), (9000, 0), chosen) == []
    assert streets.execute(f"SELECT FROM diverse_paths(NULL, NULL, {chosen})").fetchall() == []
    assert routes(streets, (20, 0), (70, 0), chosen)[0][1] == pytest.approx(50, abs=0.1)
    assert routes(streets, (0, 100), (300, 100), f"closed_roads => '{{h1}}', {chosen}")[0][
        1
    ] == pytest.approx(500, abs=1)
    nulls = f"NULL, NULL, NULL, NULL, NULL, '{strategy}', NULL, NULL"
    assert len(routes(streets, (0, 0), (300, 300), nulls)) == 3


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("strategy => 'best'", "no strategy is named 'best'"),
        ("measure => 'money'", "no measure is named 'money'"),
        ("threshold => 0", "threshold must be"),
        ("threshold => 'NaN'", "threshold must be"),
        ("most_paths => 1001", "limit of 1000"),
        ("most_cost_ratio => 0.9", "most_cost_ratio must"),
    ],
)
def test_bad_arguments_are_named(streets, argument, message):
    with pytest.raises(psycopg.errors.InvalidParameterValue, match=message):
        routes(streets, (0, 0), (300, 300), argument)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 5}, "layers has no setting k; give --strategy top-k or diversified or multi-cost"),
        ({"name": "top-k", "threshold": 0.5}, "no setting threshold"),
        ({"name": "diversified", "threshold": float("nan")}, "threshold must be"),
        ({"name": "diversified", "k": 21}, "limit of 20"),
        ({"name": "top-k", "most_paths": 3}, "between 9 and"),
        ({"name": "best"}, "Strategies are"),
    ],
)
def test_a_setting_that_cannot_apply_is_refused(options, message):
    with pytest.raises(PathRankError, match=message):
        StrategyOptions(**options)
