-- name: edges
-- The cost and mean time of each edge that is open at the departure. OSRM has no time for pulling away and pulling up,
-- so that is spread over a usual trip.
WITH departure AS MATERIALIZED (
    SELECT routing, timing,
           (timing).mean_factor * (1 + coalesce((timing).ends_s / greatest((time_profile -> 'usual_trip_s')::float8 - (timing).ends_s, 60), 0)) AS factor
    FROM (SELECT _routing_now(_question(NULL, NULL, %(depart_at)s::timestamptz, NULL, NULL, NULL, NULL)), _timing_for_sums(_timing_during(%(depart_at)s, 'empty'), 0) OFFSET 0) AS now (routing, timing)
    JOIN cost_set ON id = (timing).cost_set_id
)
SELECT edge.id, _measured_cost((routing).measure, slowing * felt.cost_s[(routing).slot], length_m, fuel_ml),
       slowing * _in_traffic(_edge_time(timed.travel_time_s, (timing).slot_weights), _traffic_factor((timing).traffic, edge.id), least_time_s, is_ferry),
       factor, name, road_id
FROM departure CROSS JOIN edge CROSS JOIN _time_factor((routing).time_factors, edge.id) AS slowing
JOIN edge_cost AS felt ON felt.edge_id = edge.id
JOIN edge_cost AS timed ON timed.edge_id = edge.id
WHERE felt.cost_set_id = (routing).cost_set_id AND timed.cost_set_id = (timing).cost_set_id
  AND forbidden_by IS NULL AND edge.id <> ALL ((routing).closed_edges);

-- name: turns
-- A turn that is banned at the departure has an infinite cost.
WITH departure AS MATERIALIZED (
    SELECT _routing_now(_question(NULL, NULL, %(depart_at)s::timestamptz, NULL, NULL, NULL, NULL)) AS routing, _timing_for_sums(_timing_during(%(depart_at)s, 'empty'), 0) AS timing
)
SELECT felt.cost_s[(routing).slot] + _turn_penalty((routing).turn_penalties, felt.from_edge, felt.to_edge),
       (timing).turn_factor * _time_factor((routing).time_factors, felt.from_edge) * _traffic_factor((timing).traffic, felt.from_edge) * timed.delay_s
FROM departure, turn_cost AS felt JOIN turn_cost AS timed USING (turn_id)
WHERE felt.cost_set_id = (routing).cost_set_id AND timed.cost_set_id = (timing).cost_set_id
ORDER BY turn_id;

-- name: state
-- The ranker's name, and what else tells that it is still the same.
SELECT ARRAY[name, cost_set_id::text, _time_set()::text] FROM sql_ranker;
