"""After a run, a fold keeps only the costs along its candidates."""

import numpy as np

from pathrank import make_candidates, score_queries
from pathrank.costs.sets import load_costs
from pathrank.db import connection_string, scalar
from pathrank.db.connection import open_connection
from pathrank.network.graph import load_graph
from pathrank.rankers.choices import choices_from, fetch_rows
from pathrank.rankers.default.walk import walk_paths
from pathrank.upkeep import prune

FOLDS = "SELECT array_agg(is_trimmed ORDER BY id) FROM cost_set WHERE purpose = 'fold'"
FIRST_FOLD = "SELECT min(id) FROM candidate_set WHERE strategy ? 'any_time'"
CANDIDATES = "SELECT * FROM candidate_path ORDER BY 1, 2, 3"


def costs_along_candidates(conn, set_id):
    query_ids = scalar(
        conn, "SELECT array_agg(query_id) FROM candidate_search WHERE candidate_set_id = %s", [set_id]
    )
    graph = load_graph(conn)
    choices = choices_from(graph, fetch_rows(conn, set_id, sorted(query_ids)))
    turns = walk_paths(graph, choices, choices.is_path * 1.0).step_turn
    costs, edges = load_costs(conn, choices.cost_set_id), choices.edge_id
    along = (
        costs.edge_cost_s[:, edges],
        costs.travel_time_s[:, edges],
        costs.turn_cost_s[:, turns[turns >= 0]],
    )
    return np.hstack(along)


def turn_count(conn):
    return scalar(conn, "SELECT count(*) FROM turn_cost")


def undo_a_fold(conn):
    set_id = scalar(conn, FIRST_FOLD)
    conn.execute("DELETE FROM candidate_search WHERE candidate_set_id = %s", [set_id])
    return set_id


def test_trimmed_folds_need_no_more_work(town_conn):
    before = turn_count(town_conn)
    make_candidates(town_conn, workers=1)
    assert scalar(town_conn, FOLDS) == [True] * 4
    assert turn_count(town_conn) == before < 7 * scalar(town_conn, "SELECT count(*) FROM turn")


def test_a_fold_that_must_search_again_is_learned_again(town_conn):
    candidates, trimmed_count = town_conn.execute(CANDIDATES).fetchall(), turn_count(town_conn)
    trimmed = costs_along_candidates(town_conn, scalar(town_conn, FIRST_FOLD))
    set_id = undo_a_fold(town_conn)
    make_candidates(town_conn, workers=1)
    assert scalar(town_conn, FOLDS) == [True, True, True, False]
    assert town_conn.execute(CANDIDATES).fetchall() == candidates
    np.testing.assert_array_equal(costs_along_candidates(town_conn, set_id), trimmed)
    assert turn_count(town_conn) > trimmed_count
    prune.prune(town_conn)
    assert turn_count(town_conn) == trimmed_count


def test_no_trip_is_searched_on_trimmed_costs(town_conn):
    dropped = town_conn.execute(
        """DELETE FROM candidate_search USING candidate_set JOIN cost_set ON cost_set.id = cost_set_id
           WHERE candidate_set.id = candidate_set_id AND purpose = 'fold' AND NOT strategy ? 'trip_headings'"""
    ).rowcount
    score_queries(town_conn, by="costs")
    flagged = "SELECT count(*) FROM ranked_path WHERE ranker = 'costs' AND rank = 1 AND in_sample"
    assert scalar(town_conn, flagged) == dropped > 20


def test_a_table_in_use_is_left_as_it_is_and_the_others_shrink(town_conn, monkeypatch):
    monkeypatch.setattr(prune, "LOCK_WAIT", "1500ms")
    town_conn.execute("UPDATE cost_set SET is_trimmed = false; SET lock_timeout = '7s'")
    town_conn.execute("DELETE FROM candidate_search")  # so no row of a fold is needed
    state = "SELECT pg_relation_filenode('trip'), pg_total_relation_size('turn_cost')"
    trip_file, size = town_conn.execute(state).fetchone()
    with open_connection(connection_string(town_conn)) as reader, reader.transaction():
        reader.execute("SELECT FROM trip LIMIT 1")
        prune.compact(town_conn)
    assert town_conn.execute(state).fetchone()[0] == trip_file
    assert town_conn.execute(state).fetchone()[1] < 0.8 * size
    assert scalar(town_conn, "SHOW lock_timeout") == "7s"


def test_trips_shrink_after_a_training_that_had_no_fold_and_at_no_other_time(town_conn):
    file = "SELECT pg_relation_filenode('trip')"
    before = scalar(town_conn, file)
    prune.compact(town_conn)
    assert scalar(town_conn, file) == before
    prune.compact(town_conn, has_just_trained=True)
    assert scalar(town_conn, file) != before
