-- name: passages
-- Time spent on each edge by slot and day. A piece's first and last edge are left out: they hold the wait for
-- the passenger or the load. A stop of over five minutes on one edge is not traffic either.
SELECT slot, edge_id, day, count(*), sum(least(left_s - entered_s, 300)::float8)
FROM (
    SELECT _local_time_slot(depart_at AT TIME ZONE time_zone) AS slot,
           coalesce((depart_at AT TIME ZONE time_zone)::date - '2000-01-01', 0) AS day,
           unnest(edge_ids[2:cardinality(edge_ids) - 1]) AS edge_id,
           unnest(times_s[2:cardinality(edge_ids) - 1]) AS entered_s,
           unnest(times_s[3:cardinality(edge_ids)]) AS left_s
    FROM unnest(%s::bigint[]) AS chosen (id)
    JOIN trip USING (id)
    JOIN matched_path ON trip_id = trip.id
    CROSS JOIN network
    WHERE times_s IS NOT NULL AND confidence >= 0.5
) AS passage
GROUP BY slot, edge_id, day;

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
