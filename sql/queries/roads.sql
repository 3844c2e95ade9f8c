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

-- name: find_table
-- The tables and views with geometry that go by a name: their columns, their key, and whether
-- osm2pgrouting's table of road classes lies beside them.
SELECT nspname::text, relname::text,
       array_agg(attname::text ORDER BY attnum),
       array_agg(attname::text ORDER BY attnum) FILTER (WHERE typname IN ('geometry', 'geography')),
       min(attname::text) FILTER (
           WHERE ARRAY[attnum] IN (SELECT conkey FROM pg_constraint WHERE conrelid = attrelid AND contype = 'p')
       ),
       EXISTS (
           SELECT FROM information_schema.columns
           WHERE (table_schema, table_name, column_name) = (nspname, 'configuration', 'tag_value')
       )
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
JOIN pg_type ON pg_type.oid = atttypid
WHERE %s::text IN (relname::text, nspname || '.' || relname) AND relkind IN ('r', 'p', 'v', 'm', 'f')
GROUP BY nspname, relname
HAVING bool_or(typname IN ('geometry', 'geography'));

-- name: list_tables
-- The user's tables that could hold roads.
SELECT string_agg(DISTINCT f_table_schema || '.' || f_table_name, ', ')
FROM geometry_columns
WHERE f_table_schema <> 'pathrank' AND type ~ 'LINE|CURVE|GEOMETRY';

-- name: osm2pgrouting_ways
-- osm2pgrouting keeps one tag of each way, as a number.
(
    SELECT ways.*, CASE configuration.tag_key
                       WHEN 'highway' THEN configuration.tag_value WHEN 'tracktype' THEN 'track'
                   END AS highway
    FROM {ways} AS ways LEFT JOIN {configuration} AS configuration USING (tag_id)
);

-- name: table_crs
-- The SRID of a table's first line, and its definition.
SELECT srid, CASE WHEN auth_name = 'EPSG' THEN 'EPSG:' || auth_srid ELSE coalesce(nullif(srtext, ''), proj4text) END
FROM (SELECT ST_SRID({geometry}::geometry) AS srid FROM {rows} AS road WHERE {geometry} IS NOT NULL LIMIT 1) AS first
LEFT JOIN spatial_ref_sys USING (srid);

-- name: table_size
-- How many points the lines have, and whether their SRIDs differ.
SELECT coalesce(sum(ST_NPoints(line)), 0), min(ST_SRID(line)) <> max(ST_SRID(line))
FROM (SELECT {geometry}::geometry AS line FROM {rows} AS road WHERE {is_wanted}) AS wanted;

-- name: table_rows
-- The lines and their attributes, in an order that an update does not change.
SELECT ST_AsBinary(ST_Force2D(ST_CurveToLine({geometry}::geometry))) {cells}
FROM {rows} AS road
WHERE {is_wanted}
ORDER BY road.{key}, 1;
