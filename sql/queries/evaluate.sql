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
SELECT id, name FROM trip JOIN driven_route ON trip_id = id WHERE name = ANY (%s::text[]) AND split IS NOT NULL;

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
-- Each trip's origin and destination in metres, as four big-endian doubles, in order of trip id.
SELECT string_agg(point_send(plane_point(origin)) || point_send(plane_point(destination)), '' ORDER BY trip_id)
FROM driven_route
JOIN unnest(%s::bigint[]) AS chosen (trip_id) USING (trip_id);

-- name: common_choices
-- The common candidates among a model's own, in the columns of ranking.stored_choices after a first one that
-- marks them. As with proposed routes, one that the model's search missed gets its costs and a single vote.
WITH asked AS MATERIALIZED (
    SELECT id, trip_id, time_slot(depart_at) AS slot, driver_key(driver_id) AS driver,
           ST_X(origin) AS from_lon, ST_Y(origin) AS from_lat, ST_X(destination) AS to_lon, ST_Y(destination) AS to_lat
    FROM route_query
    WHERE id = ANY (%(query_ids)s::bigint[])
)
SELECT is_common, cost_set_id, asked.id, trip_id, slot, driver, from_lon, from_lat, to_lon, to_lat,
       votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m, label, array_send(edge_ids)
FROM asked
JOIN candidate_set AS own ON own.id = %(own_set_id)s
CROSS JOIN LATERAL (
    SELECT edge_ids, start_fraction, end_fraction, start_gap_m, end_gap_m, min(label) AS label,
           bool_or(candidate_set_id = %(common_set_id)s) AS is_common,
           coalesce(min(votes) FILTER (WHERE candidate_set_id = own.id), 1) AS votes,
           coalesce(
               min(cost) FILTER (WHERE candidate_set_id = own.id),
               path_cost(edge_ids, start_fraction, end_fraction, (cost_set_id, slot, strategy ->> 'measure', '{}'))
               + gap_cost(start_gap_m - min(start_gap_m) OVER () + end_gap_m - min(end_gap_m) OVER ())
           ) AS cost
    FROM candidate_path
    WHERE candidate_set_id IN (%(own_set_id)s, %(common_set_id)s) AND query_id = asked.id
    GROUP BY edge_ids, start_fraction, end_fraction, start_gap_m, end_gap_m
) AS candidate
ORDER BY asked.id, cost, edge_ids;

-- name: store
UPDATE model SET figures = figures || %s WHERE id = ANY (%s::integer[]);
