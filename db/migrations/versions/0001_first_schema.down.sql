-- Frozen by db/freeze.py. Today's source is pathrank/db/models/ and sql/.

DROP TABLE pathrank.matched_path;
DROP TABLE pathrank.driven_route;
DROP TABLE pathrank.turn;
DROP TABLE pathrank.trip;
DROP TABLE pathrank.network;
DROP TABLE pathrank.edge;
