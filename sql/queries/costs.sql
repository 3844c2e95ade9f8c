-- name: add_set
INSERT INTO cost_set (purpose, fingerprint, trip_ids, cost_per_m, time_profile)
VALUES (%s, %s, %s::bigint[], %s, %s)
RETURNING id;

-- name: add_baselines
-- The rankers that need no trips. The fastest route is active until a model beats it.
WITH baseline (name, strategy) AS (
    VALUES ('fastest', '{"name": "layers", "measure": "cost", "layers": 13}'::jsonb),
           ('shortest', '{"name": "layers", "measure": "distance", "layers": 13}')
), added AS (
    INSERT INTO candidate_set (cost_set_id, strategy) SELECT %s, strategy FROM baseline RETURNING id, strategy
)
INSERT INTO model (name, kind, is_active, candidate_set_id)
SELECT name, 'least_cost', name = 'fastest', id FROM baseline JOIN added USING (strategy) ORDER BY name;

-- name: trips
SELECT trip_ids FROM cost_set WHERE id = %s;

-- name: last_trips
SELECT trip_ids[greatest(1, cardinality(trip_ids) - %s + 1):] FROM cost_set WHERE id = %s;

-- name: edge_rows
-- In blocks. A row is its id, and then its array's elements as array_send() gives them.
SELECT (
    SELECT string_agg(int4send(edge_id) || substring(array_send(cost_s || travel_time_s || trip_count::real) FROM 21), '')
    FROM edge_cost WHERE cost_set_id = %(id)s AND edge_id BETWEEN first AND first + 49999
)
FROM generate_series(1, (SELECT max(edge_id) FROM edge_cost WHERE cost_set_id = %(id)s), 50000) AS first;

-- name: turn_rows
SELECT (
    SELECT string_agg(int4send(turn_id) || substring(array_send(cost_s || reach_m || delay_s) FROM 21), '')
    FROM turn_cost WHERE cost_set_id = %(id)s AND turn_id BETWEEN first AND first + 49999
)
FROM generate_series(1, (SELECT max(turn_id) FROM turn_cost WHERE cost_set_id = %(id)s), 50000) AS first;

-- name: ingest_reach
SELECT string_agg(int4send(turn_id) || int4send(4) || float4send(reach_m), '')
FROM turn_cost WHERE cost_set_id = (SELECT id FROM cost_set WHERE purpose = 'ingest') AND reach_m > 0;

-- name: driven_bounds
-- West, south, east and north of all that the usable trips drove.
SELECT ST_XMin(bounds), ST_YMin(bounds), ST_XMax(bounds), ST_YMax(bounds)
FROM (
    SELECT ST_Extent(geom) FROM edge
    WHERE id IN (SELECT DISTINCT unnest(edge_ids) FROM matched_piece WHERE trip_id IN (SELECT trip_id FROM driven_route))
) AS driven (bounds);

-- name: analyze
-- The statistics of the arrays would take longest, and no plan needs them.
ANALYZE edge_cost (cost_set_id, edge_id, trip_count), turn_cost (cost_set_id, turn_id, from_edge, to_edge, band, x_m, reach_m);
