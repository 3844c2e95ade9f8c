-- name: strategy_totals
-- How well a candidate set serves the given queries, and how many of them got fewer than k paths.
SELECT count(*), sum(found_count), avg(coalesce(best_label, 0)), count(*) FILTER (WHERE found_count < k), min(k)
FROM unnest(%s::bigint[]) AS chosen (query_id)
JOIN candidate_search AS search USING (query_id)
JOIN (SELECT id, (strategy -> 'k')::integer AS k FROM candidate_set WHERE id = %s) AS made ON made.id = candidate_set_id
CROSS JOIN LATERAL (
    SELECT max(label) AS best_label FROM candidate_path WHERE candidate_set_id = made.id AND query_id = search.query_id
) AS best;

-- name: model_names
-- A twin is judged under the name of the model that was refitted from it.
SELECT name FROM model WHERE name NOT LIKE '%-held-out' GROUP BY name ORDER BY min(id);

-- name: named_trips
SELECT DISTINCT id, name FROM trip JOIN driven_route ON trip_id = id WHERE name = ANY (%s::text[]) AND split IS NOT NULL;

-- name: seen
-- How many of the trips a model saw, itself or through the costs that it routes on or learned from.
SELECT count(*), min(name)
FROM trip
WHERE id IN (
    SELECT unnest(%(trip_ids)s::bigint[])
    INTERSECT
    SELECT unnest(seen.trip_ids)
    FROM model, LATERAL (
        SELECT model.trip_ids
        UNION ALL
        SELECT cost_set.trip_ids FROM candidate_set JOIN cost_set ON cost_set.id = cost_set_id
        WHERE candidate_set.id = ANY (model.candidate_set_id || model.training_set_ids)
    ) AS seen
    WHERE model.id = %(model_id)s
);

-- name: ends
-- Each driven route's origin and destination in degrees, as four big-endian doubles, in order of trip and leg.
SELECT string_agg(point_send(origin::point) || point_send(destination::point), '' ORDER BY trip_id, leg)
FROM driven_route
JOIN unnest(%s::bigint[]) AS chosen (trip_id) USING (trip_id);

-- name: driven_lengths
-- Of the route of each query's trip, in the order given.
SELECT array_agg((
    SELECT sum((to_fraction - from_fraction) * (SELECT length_m FROM edge WHERE edge.id = edge_id))
    FROM _path_pieces(edge_ids, start_fraction, end_fraction)
) ORDER BY place)
FROM unnest(%s::bigint[]) WITH ORDINALITY AS chosen (id, place)
JOIN route_query USING (id)
JOIN driven_route USING (trip_id, leg);

-- name: common_choices
-- A CandidateRow for each of a model's own candidates and the common ones, which are marked. As with proposed
-- routes, one that the model's search missed gets its costs and a single vote.
WITH asked AS MATERIALIZED (
    SELECT question.* FROM route_query, _ranker_inputs(id, trip_id, origin, destination, depart_at, driver_id) AS question
    WHERE id = ANY (%(query_ids)s::bigint[])
)
SELECT is_common, cost_set_id, asked.*, votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m, label,
       array_send(edge_ids) AS edge_ids, NULL::float8 AS start_error_deg, NULL::float8 AS end_error_deg, layer_bits
FROM asked
JOIN candidate_set AS own ON own.id = %(own_set_id)s
CROSS JOIN LATERAL (
    SELECT edge_ids, start_fraction, end_fraction, start_gap_m, end_gap_m, min(label) AS label,
           bool_or(candidate_set_id = %(common_set_id)s) AS is_common,
           coalesce(min(votes) FILTER (WHERE candidate_set_id = own.id), 1) AS votes,
           coalesce(min(layer_bits) FILTER (WHERE candidate_set_id = own.id), 1) AS layer_bits,
           coalesce(
               min(cost) FILTER (WHERE candidate_set_id = own.id),
               _path_cost(edge_ids, start_fraction, end_fraction, _routing(cost_set_id, slot, strategy ->> 'measure'))
               + _gap_cost(start_gap_m - min(start_gap_m) OVER () + end_gap_m - min(end_gap_m) OVER ())
           ) AS cost
    FROM candidate_path
    WHERE candidate_set_id IN (%(own_set_id)s, %(common_set_id)s) AND query_id = asked.query_id
    GROUP BY edge_ids, start_fraction, end_fraction, start_gap_m, end_gap_m
) AS candidate
ORDER BY asked.query_id, cost, candidate.edge_ids;
