-- name: clear
-- Remove the roads and all that was derived from them. Trips and asked queries stay, to be done again.
DELETE FROM route_query WHERE trip_id IS NOT NULL;
DELETE FROM model;
DELETE FROM candidate_set;
DELETE FROM cost_set;
DELETE FROM driven_route;
DELETE FROM matched_path;
UPDATE route_query SET status = 'new', reason = NULL WHERE status <> 'new';
UPDATE trip SET status = 'new', reason = NULL WHERE status <> 'new';
DELETE FROM turn;
DELETE FROM edge;
DELETE FROM network;

-- name: add_network
-- Describe the roads that are being loaded.
INSERT INTO network (source, digest, time_zone, centre_lon, centre_lat) VALUES (%s, %s, %s, %s, %s);
