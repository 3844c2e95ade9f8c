-- name: pieces
-- The timed pieces of the newest trips. A trip that has only its two ends timed counts if it is in one piece.
SELECT trip.id, _sample_key('times ' || name),
       extract(epoch FROM (depart_at AT TIME ZONE time_zone) - timestamp '2001-01-01')::float8 / 3600,
       start_fraction, end_fraction, array_send(edge_ids),
       array_send(coalesce(times_s, ARRAY[0, extract(epoch FROM arrive_at - depart_at)]::real[]))
FROM (
    SELECT id, name, depart_at, arrive_at FROM unnest(%(trip_ids)s::bigint[]) AS chosen (id) JOIN trip USING (id)
    WHERE arrive_at > depart_at
    ORDER BY depart_at DESC, id
    LIMIT %(most)s
) AS trip
JOIN matched_path ON trip_id = trip.id
CROSS JOIN network
WHERE confidence >= 0.5 AND length_m > 0 AND (
    times_s[cardinality(times_s)] > times_s[1] OR times_s IS NULL AND piece = 1 AND break_reason IS NULL
)
ORDER BY trip.id, piece;

-- name: errors
-- Up to 5,000 test trips that were matched in one piece: their durations against both estimates.
WITH sample AS MATERIALIZED (
    SELECT trip_id, time_slot(depart_at) AS slot, edge_ids, start_fraction, end_fraction,
           times_s[cardinality(times_s)] - times_s[1] AS taken_s
    FROM trip
    JOIN matched_path ON trip_id = trip.id
    WHERE split = 'test' AND status = 'usable' AND piece = 1 AND break_reason IS NULL
      AND times_s[cardinality(times_s)] > times_s[1]
    ORDER BY _sample_key(name)
    LIMIT 5000
), estimated AS (
    SELECT taken_s, sum((to_fraction - from_fraction) * edge_cost.travel_time_s[slot]) AS observed_s,
           sum((to_fraction - from_fraction) * edge.travel_time_s) AS ingest_s
    FROM sample
    CROSS JOIN LATERAL _path_pieces(edge_ids, start_fraction, end_fraction) AS piece
    JOIN edge ON edge.id = piece.edge_id
    JOIN edge_cost ON cost_set_id = %s AND edge_cost.edge_id = piece.edge_id
    GROUP BY trip_id, taken_s
)
SELECT jsonb_strip_nulls(jsonb_build_object(
    'timed_trips', count(*),
    'observed_mae_s', avg(abs(observed_s - taken_s)), 'observed_mape', avg(abs(observed_s - taken_s) / taken_s),
    'ingest_mae_s', avg(abs(ingest_s - taken_s)), 'ingest_mape', avg(abs(ingest_s - taken_s) / taken_s)
))
FROM estimated;
