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

-- name: has_configuration
-- Whether osm2pgrouting's table of road classes lies in a schema.
SELECT EXISTS (
    SELECT FROM information_schema.columns
    WHERE (table_schema, table_name, column_name) = (%s, 'configuration', 'tag_value')
);

-- name: osm2pgrouting_ways
-- osm2pgrouting keeps one tag of each way, as a number.
(
    SELECT ways.*, CASE configuration.tag_key
                       WHEN 'highway' THEN configuration.tag_value WHEN 'tracktype' THEN 'track'
                   END AS highway
    FROM {ways} AS ways LEFT JOIN {configuration} AS configuration USING (tag_id)
);
