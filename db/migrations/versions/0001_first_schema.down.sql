-- Frozen by db/freeze.py. Today's source is pathrank/db/models/ and sql/.

DROP FUNCTION pathrank.time_slot;
DROP FUNCTION pathrank.local_time_slot;
DROP VIEW pathrank.time_slot_name;
DROP TABLE pathrank.ranked_path;
DROP TABLE pathrank.candidate_path;
DROP TABLE pathrank.model;
DROP TABLE pathrank.candidate_search;
DROP TABLE pathrank.turn_cost;
DROP TABLE pathrank.route_query;
DROP TABLE pathrank.matched_path;
DROP TABLE pathrank.edge_cost;
DROP TABLE pathrank.driven_route;
DROP TABLE pathrank.candidate_set;
DROP TABLE pathrank.turn;
DROP TABLE pathrank.trip;
DROP TABLE pathrank.network;
DROP TABLE pathrank.edge;
DROP TABLE pathrank.cost_set;
