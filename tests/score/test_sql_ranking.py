"""What a finished run leaves for SQL users."""

import itertools

import numpy as np
import pytest

from pathrank.candidates.stage import search_batch
from pathrank.db import scalar
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.models import activate, get_model
from pathrank.rankers.offers import MOST_SIMILARITY, choose_offers
from pathrank.rankers.registry import load_ranker
from pathrank.score.stored import score_queries


def stored_choices(conn, model, count):
    statement = """SELECT array(SELECT query_id FROM candidate_search
                                WHERE candidate_set_id = %s AND found_count > 2 ORDER BY 1 LIMIT %s)"""
    query_ids = scalar(conn, statement, [model.candidate_set_id, count])
    return choices_from(load_graph(conn), fetch_rows(conn, model.candidate_set_id, query_ids))


def test_every_usable_trip_has_an_ordered_ranking(town_conn):
    rows = town_conn.execute(
        """SELECT array_agg(rank ORDER BY rank), array_agg(score ORDER BY rank), sum(probability), bool_and(in_sample),
                  max(abs(ST_Length(geom::geography) - length_m))
           FROM current_ranking GROUP BY query_id"""
    ).fetchall()
    assert len(rows) == scalar(town_conn, "SELECT count(*) FROM trip WHERE status = 'usable'")
    assert np.mean([len(ranks) for ranks, *_ in rows]) > 2
    for ranks, scores, probability, in_sample, length_error_m in rows:
        assert ranks == list(range(1, len(ranks) + 1))
        assert scores == sorted(scores, reverse=True)
        assert 0 <= scores[-1] <= scores[0] <= 1
        assert probability == pytest.approx(1)
        assert in_sample
        assert length_error_m < 1


def test_offered_routes_differ_and_have_no_needless_loops(town_conn):
    most_alike, loops = town_conn.execute(
        """SELECT max(path_similarity(a.edge_ids, b.edge_ids, a.start_fraction, a.end_fraction,
                                      b.start_fraction, b.end_fraction)),
                  count(*) FILTER (WHERE _has_needless_loop(a.edge_ids) OR _has_needless_loop(b.edge_ids))
           FROM ranked_path AS a JOIN ranked_path AS b ON a.query_id = b.query_id AND a.rank < b.rank"""
    ).fetchone()
    assert 0.3 < most_alike < MOST_SIMILARITY + 1e-4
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


@pytest.mark.parametrize("name", ["costs", "fastest"])
def test_python_and_sql_offer_the_same_routes(town_conn, name):
    model = get_model(town_conn, name)
    query_ids = scalar(town_conn, "SELECT array(SELECT id FROM route_query ORDER BY id LIMIT 40)")
    search_batch(model.candidate_set_id, town_conn, query_ids)
    choices = stored_choices(town_conn, model, 40)
    offers = choose_offers(choices, load_ranker(town_conn, model).predict(choices), 3)
    in_sql = town_conn.execute(
        """SELECT place - 1, score, probability
           FROM unnest(%s::bigint[]) AS asked (id), model, _choose_routes(ARRAY(
               SELECT (1, position, votes, cost, start_fraction, end_fraction, 0, 0, edge_ids)::candidate
               FROM candidate_path WHERE query_id = asked.id AND candidate_set_id = model.candidate_set_id
               ORDER BY position
           ), 3, 0.85, settings -> 'weights')
           WHERE model.id = %s ORDER BY asked.id, rank""",
        [choices.query_id.tolist(), model.id],
    ).fetchall()
    in_python = np.column_stack([offers.place, offers.score, offers.probability])
    np.testing.assert_allclose(np.array(in_sql, float), in_python, atol=1e-4)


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
