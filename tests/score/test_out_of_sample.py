"""Trips are ranked from the candidates that they got from costs that never saw them."""

import pytest

from pathrank import Query, rank_queries, score_queries
from pathrank.db import scalar
from pathrank.rankers.models import get_model
from pathrank.score.stored import Scorer
from pathrank.upkeep.prune import prune

# A model's rankings, each with whether its path was found with no heading, by costs that never saw its trip.
RANKINGS = """
    SELECT split, in_sample, EXISTS (
        SELECT FROM candidate_path AS path
        JOIN candidate_set ON candidate_set.id = candidate_set_id JOIN cost_set ON cost_set.id = cost_set_id
        WHERE path.query_id = ranked.query_id AND path.edge_ids = ranked.edge_ids
          AND purpose IN ('fold', 'held_out') AND trip.id <> ALL (trip_ids)
          AND num_nonnulls(start_error_deg, end_error_deg) = 0
    )
    FROM ranked_path AS ranked JOIN route_query ON route_query.id = query_id JOIN trip ON trip.id = trip_id
    WHERE model_id = %s
"""
SPLITS = "training", "validation", "test"
ROUTES = """SELECT query_id, rank, edge_ids, round(score::numeric, 4)
            FROM ranked_path JOIN route_query ON route_query.id = query_id JOIN trip ON trip.id = trip_id
            WHERE model_id = %s AND split = ANY (%s) ORDER BY 1, 2"""


def kinds_of_ranking(conn, name):
    score_queries(conn, by=name)
    return set(conn.execute(RANKINGS, [get_model(conn, name).id]))


def routes(conn, name, splits=SPLITS):
    score_queries(conn, by=name)
    return conn.execute(ROUTES, [get_model(conn, name).id, list(splits)]).fetchall()


def test_no_trip_is_searched_by_the_costs_that_saw_it(town_conn):
    searched = "SELECT count(*) FROM candidate_search WHERE candidate_set_id = %s"
    assert scalar(town_conn, searched, [get_model(town_conn).candidate_set_id]) == 0
    assert scalar(town_conn, "SELECT count(similarity) FROM trip_comparison") > 250


def test_by_the_costs_every_trip_is_out_of_sample(town_conn):
    assert scalar(town_conn, "SELECT count(start_error_deg) FROM candidate_path") > 100
    assert kinds_of_ranking(town_conn, "costs") == {(split, False, True) for split in SPLITS}


def test_a_network_is_out_of_sample_only_on_the_test_trips(town_conn):
    assert kinds_of_ranking(town_conn, "default") == {(split, split != "test", True) for split in SPLITS}


@pytest.mark.parametrize("name", ["costs", "default"])
def test_held_out_trips_get_the_twins_routes(town_conn, name):
    ours = routes(town_conn, name, ["validation", "test"])
    assert len(ours) > 100
    assert ours == routes(town_conn, f"{name}-held-out", ["validation", "test"])


def test_a_search_by_held_out_costs_that_saw_the_trip_does_not_count(town_conn):
    before = routes(town_conn, "costs")
    score_queries(town_conn, by="costs-held-out")
    town_conn.execute("DELETE FROM ranked_path")
    assert routes(town_conn, "costs") == before


def test_pruning_keeps_what_trips_are_ranked_from(town_conn):
    before = routes(town_conn, "default")
    prune(town_conn)
    town_conn.execute("DELETE FROM ranked_path")
    assert routes(town_conn, "default") == before


def test_a_trip_with_no_such_candidates_is_searched_and_flagged(town_conn):
    query_id = scalar(town_conn, "SELECT min(query_id) FROM ranked_path")
    town_conn.execute("DELETE FROM candidate_search WHERE query_id = %s", [query_id])
    score_queries(town_conn, by="costs")
    flagged = "SELECT array_agg(DISTINCT query_id) FROM ranked_path WHERE in_sample AND ranker = 'costs'"
    assert scalar(town_conn, flagged) == [query_id]


def test_asked_queries_in_the_same_batch_keep_the_models_own_costs(town_conn):
    ends = "SELECT ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination) FROM driven_route LIMIT 1"
    rank_queries(town_conn, [Query("asked", *town_conn.execute(ends).fetchone())])
    asked = """SELECT rank, edge_ids, round(score::numeric, 4), in_sample FROM current_ranking
               WHERE trip_id IS NULL ORDER BY 1"""
    before = town_conn.execute(asked).fetchall()
    town_conn.execute("DELETE FROM ranked_path")
    newest = scalar(
        town_conn, "SELECT ARRAY(SELECT id FROM route_query WHERE leg = 0 ORDER BY id DESC LIMIT 9)"
    )
    Scorer(town_conn, get_model(town_conn)).rank(town_conn, newest)
    assert town_conn.execute(asked).fetchall() == before != []
    assert scalar(town_conn, "SELECT count(DISTINCT query_id) FROM ranked_path") == 9
