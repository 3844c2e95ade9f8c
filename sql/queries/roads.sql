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
