"""What a finished run leaves for SQL users."""

import itertools
from datetime import datetime

import numpy as np
import pytest

from pathrank.db import scalar
from pathrank.network.graph import load_graph
from pathrank.queries import Query
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.default.costs import CostRanker
from pathrank.rankers.models import get_model, held_out_twin
from pathrank.rankers.offers import choose_offers
from pathrank.rankers.registry import load_ranker
from pathrank.score.asked import rank_queries
from pathrank.score.stored import score_queries
from pathrank.upkeep.versions import activate


def stored_choices(conn, model, count):
    model = held_out_twin(conn, model)  # trips have no candidates in its own set
    statement = """SELECT array(SELECT query_id FROM candidate_search
                                WHERE candidate_set_id = %s AND found_count > 2 ORDER BY 1 LIMIT %s)"""
    query_ids = scalar(conn, statement, [model.candidate_set_id, count])
    return choices_from(load_graph(conn), fetch_rows(conn, model.candidate_set_id, query_ids))


def test_every_usable_trip_has_an_ordered_ranking(town_conn):
    rows = town_conn.execute(
        """SELECT array_agg(rank ORDER BY rank), array_agg(score ORDER BY rank), sum(probability),
                  max(abs(ST_Length(geom::geography) - length_m))
           FROM current_ranking GROUP BY query_id"""
    ).fetchall()
    assert len(rows) == scalar(town_conn, "SELECT count(*) FROM trip WHERE status = 'usable'")
    assert np.mean([len(ranks) for ranks, *_ in rows]) > 2
    for ranks, scores, probability, length_error_m in rows:
        assert ranks == list(range(1, len(ranks) + 1))
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        assert probability == pytest.approx(1)
        assert length_error_m < 1


def test_offered_routes_differ_and_have_no_needless_loops(town_conn):
    most_alike, loops = town_conn.execute(
        """SELECT max(path_similarity(a.edge_ids, b.edge_ids, a.start_fraction, a.end_fraction,
                                      b.start_fraction, b.end_fraction)),
                  count(*) FILTER (WHERE _has_needless_loop(a.edge_ids) OR _has_needless_loop(b.edge_ids))
           FROM ranked_path AS a JOIN ranked_path AS b ON a.query_id = b.query_id AND a.rank < b.rank"""
    ).fetchone()
    assert 0.3 < most_alike < 0.8501
    assert loops == 0


def test_python_and_sql_agree_on_similarity(town_conn):
    choices = stored_choices(town_conn, get_model(town_conn), 1)
    statement = "SELECT path_similarity(%s::integer[], %s::integer[], %s, %s, %s, %s)"
    assert len(choices.cost) > 2
    for a, b in itertools.combinations(range(len(choices.cost)), 2):
        fractions = [
            values[path] for path in (a, b) for values in (choices.start_fraction, choices.end_fraction)
        ]
        in_sql = scalar(town_conn, statement, [choices.path_edges(a), choices.path_edges(b), *fractions])
        assert choices.similarity[0, a, b] == pytest.approx(in_sql, abs=1e-5)


def test_sql_applies_the_score_that_python_fits(town_conn):
    model = get_model(town_conn, "costs")
    choices = stored_choices(town_conn, model, 40)
    votes = np.array([(int(bits) & 127).bit_count() for bits in choices.layer_bits], float)
    choices = choices._replace(votes=votes).subset(votes > 0)
    in_sql = choose_offers(town_conn, load_ranker(town_conn, model), choices)
    fitted = CostRanker(**model.settings["weights"]).predict(choices)
    np.testing.assert_allclose([in_sql.score, in_sql.weight], [fitted.merit, fitted.weight], atol=1e-4)


def test_rank_routes_works_read_only_in_a_lateral_join(town_conn):
    town_conn.execute("SET default_transaction_read_only = on; RESET search_path")
    rows = town_conn.execute(
        """SELECT min(ranker), count(*), sum(probability),
                  max(pathrank.path_similarity(route.edge_ids, driven.edge_ids)) FILTER (WHERE rank = 1)
           FROM (SELECT * FROM pathrank.driven_route ORDER BY trip_id LIMIT 30) AS driven,
                LATERAL pathrank.rank_routes(origin, destination, '2026-03-02 08:00Z', 'a stranger', 2) AS route
           GROUP BY trip_id"""
    ).fetchall()
    rankers, counts, probabilities, similarities = zip(*rows, strict=True)
    assert (len(rows), set(rankers), max(counts)) == (30, {"costs"}, 2)
    assert probabilities == pytest.approx([1] * 30)
    assert np.mean(similarities) > 0.6


def test_a_baseline_has_ranks_and_no_scores_and_is_scored_once(town_conn):
    activate(town_conn, get_model(town_conn, "fastest"))
    name = scalar(town_conn, "SELECT min(name) FROM trip WHERE status = 'usable'")
    assert score_queries(town_conn, trip_names=[name]).trips == 1
    first = town_conn.execute(
        "SELECT id, query_name, ranker, score, in_sample FROM current_ranking"
    ).fetchall()
    assert {row[1:] for row in first} == {(name, "fastest", None, False)}
    score_queries(town_conn, trip_names=[name])
    assert (
        town_conn.execute("SELECT id, query_name, ranker, score, in_sample FROM current_ranking").fetchall()
        == first
    )


def some_queries(conn, count):
    rows = conn.execute(
        """SELECT trip_id::text, ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination), NULL, NULL, 1,
                  _training_heading(nullif(trip_id, trip_id / 2 * 2), true),
                  _training_heading(nullif(trip_id, trip_id / 3 * 3), false)
           FROM driven_route ORDER BY trip_id LIMIT %s""",
        [count],
    )
    return [Query(*row) for row in rows]


@pytest.mark.parametrize("k", [1, 3, 6])
def test_by_costs_and_rank_routes_give_one_answer(town_conn, k):
    queries = some_queries(town_conn, 25)
    assert {one.from_heading is None for one in queries} == {True, False}
    statement = """SELECT length_m, score, probability, chance, known_share FROM rank_routes(
        ST_Point(%(from_lon)s, %(from_lat)s, 4326), ST_Point(%(to_lon)s, %(to_lat)s, 4326), k => %(k)s,
        from_heading => %(from_heading)s, to_heading => %(to_heading)s
    )"""
    differing = 0  # one query's clipped graph can lack a far detour
    for answer in rank_queries(town_conn, queries, by="costs", k=k):
        in_python = [(r.length_m, r.score, r.probability, r.chance, r.known_share) for r in answer.routes]
        in_sql = town_conn.execute(statement, vars(answer.query) | {"k": k}).fetchall()
        assert in_sql[0][0] == pytest.approx(in_python[0][0])
        differing += len(in_sql) != len(in_python) or not np.allclose(in_sql, in_python, atol=1e-3)
    assert differing <= 2


@pytest.mark.parametrize("name", ["costs", "default"])
def test_chance_does_not_depend_on_k(town_conn, name):
    alone, among_many = (
        [answer.routes[0] for answer in rank_queries(town_conn, some_queries(town_conn, 12), by=name, k=k)]
        for k in (1, 8)
    )
    assert [route.probability for route in alone] == pytest.approx([1] * 12)
    assert [route.chance for route in alone] == [route.chance for route in among_many]
    assert all(0 < route.chance <= route.score for route in alone)


def test_known_share_is_the_length_that_three_trips_drove_whoever_ranks(town_conn):
    town_conn.execute("UPDATE edge_cost SET trip_count = 2 + edge_id % 2 WHERE trip_count > 0")
    for name in "fastest", "default":
        rank_queries(town_conn, some_queries(town_conn, 5), by=name)
    rows = town_conn.execute(
        """SELECT known_share, (
               SELECT sum((to_fraction - from_fraction) * length_m * (trip_count = 3)::integer)
               FROM _path_pieces(edge_ids, start_fraction, end_fraction) JOIN edge ON id = edge_id
               JOIN active_edge_cost USING (edge_id) WHERE slot = 1
           ) / length_m
           FROM ranked_path WHERE query_id IN (SELECT id FROM asked_query)"""
    ).fetchall()
    told, counted = np.transpose(rows)
    assert told == pytest.approx(counted)
    assert 0.2 < told.mean() < 0.8


def test_a_time_with_no_zone_is_local_and_an_unknown_driver_is_named(town_conn):
    driver_id = scalar(town_conn, "SELECT min(driver_id) FROM trip WHERE status = 'usable'")
    town_conn.execute("UPDATE network SET time_zone = 'Asia/Tokyo'")
    ends, eight = (-5.006, 45.496, -4.994, 45.504), datetime(2024, 3, 5, 8)
    known, unknown = rank_queries(
        town_conn, [Query("a", *ends, eight, driver_id), Query("b", *ends, None, "nobody")]
    )
    assert scalar(town_conn, "SELECT depart_at = '2024-03-05 08:00+09' FROM asked_query WHERE name = 'a'")
    assert known.note is None
    assert "'nobody' has no usable trip" in unknown.note
