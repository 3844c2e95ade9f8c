-- name: edges
-- The cost and time of each edge that is open at the departure. OSRM has no time for pulling away and pulling up,
-- so that is spread over a usual trip.
WITH departure AS MATERIALIZED (
    SELECT routing, timing,
           1 + coalesce((timing).ends_s / greatest((time_profile -> 'usual_trip_s')::float8 - (timing).ends_s, 60), 0) AS factor
    FROM (SELECT _active_routing(%(depart_at)s::timestamptz), _timing_at(%(depart_at)s::timestamptz) OFFSET 0) AS now (routing, timing)
    JOIN cost_set ON id = (timing).cost_set_id
)
SELECT edge.id, _measured_cost((routing).measure, felt.cost_s[(routing).slot], length_m, fuel_ml),
       _edge_time(timed.travel_time_s, (timing).slot_weights), factor, name, road_id
FROM departure, edge
JOIN edge_cost AS felt ON felt.edge_id = edge.id
JOIN edge_cost AS timed ON timed.edge_id = edge.id
WHERE felt.cost_set_id = (routing).cost_set_id AND timed.cost_set_id = (timing).cost_set_id
  AND forbidden_by IS NULL AND edge.id <> ALL ((routing).closed_edges);

-- name: turns
WITH departure AS MATERIALIZED (
    SELECT _active_routing(%(depart_at)s::timestamptz) AS routing, _timing_at(%(depart_at)s::timestamptz) AS timing
)
SELECT felt.cost_s[(routing).slot]::float8, (timing).turn_factor * timed.delay_s
FROM departure, turn_cost AS felt JOIN turn_cost AS timed USING (turn_id)
WHERE felt.cost_set_id = (routing).cost_set_id AND timed.cost_set_id = (timing).cost_set_id
ORDER BY turn_id;

-- name: state
-- The ranker's name, and what else tells that it is still the same.
SELECT ARRAY[name, cost_set_id::text, _time_set()::text] FROM sql_ranker;
