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

-- name: edge_rows
-- In blocks, each of them the elements of all its rows' arrays as array_send() gives them, after one header.
SELECT decode(repeat('00', 20), 'hex')
       || string_agg(substring(array_send(cost_s || travel_time_s || trip_count::real) FROM 21), '' ORDER BY edge_id)
FROM edge_cost WHERE cost_set_id = %s GROUP BY edge_id / 100000 ORDER BY edge_id / 100000;

-- name: turn_rows
SELECT decode(repeat('00', 20), 'hex') || string_agg(substring(array_send(cost_s || reach_m || delay_s) FROM 21), '' ORDER BY turn_id)
FROM turn_cost WHERE cost_set_id = %s GROUP BY turn_id / 100000 ORDER BY turn_id / 100000;
