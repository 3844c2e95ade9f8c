-- name: pieces
-- The timed pieces of the newest trips. A trip that has only its two ends timed counts if it is whole and in one piece.
SELECT trip.id, coalesce(nullif(_driver_key(driver_id), 0), trip.id), _sample_key('times ' || name),
       extract(epoch FROM (depart_at AT TIME ZONE time_zone) - timestamp '2001-01-01')::float8 / 3600,
       start_fraction, end_fraction, EXISTS (SELECT FROM driven_route WHERE trip_id = trip.id AND leg = 0),
       array_send(edge_ids),
       array_send(coalesce(times_s, ARRAY[0, extract(epoch FROM arrive_at - depart_at)]::real[]))
FROM (
    SELECT id, name, driver_id, depart_at, arrive_at, ST_Length(earlier_line) AS earlier_length FROM trip
    WHERE id IN (SELECT unnest(%(trip_ids)s::bigint[])) AND arrive_at > depart_at
    ORDER BY depart_at DESC, id
    LIMIT %(most)s
) AS trip
JOIN matched_path ON trip_id = trip.id
CROSS JOIN network
WHERE confidence >= 0.5 AND length_m > 0 AND (
    times_s[cardinality(times_s)] > times_s[1] OR times_s IS NULL AND piece = 1 AND break_reason IS NULL
    AND (earlier_length IS NULL OR ST_Length(geom) > 0.95 * earlier_length)
)
ORDER BY trip.id, piece;

-- name: errors
-- Up to 2,000 test trips, or those given, that the cost set did not see: their durations against its times.
WITH sample AS MATERIALIZED (
    SELECT id FROM trip
    WHERE status = 'usable' AND arrive_at > depart_at
      AND (split = 'test' AND %(trip_ids)s::bigint[] IS NULL OR id = ANY (%(trip_ids)s::bigint[]))
      AND id NOT IN (SELECT unnest(trip_ids) FROM cost_set WHERE id = %(cost_set_id)s)
    ORDER BY _sample_key(name)
    LIMIT 2000
)
SELECT jsonb_strip_nulls(jsonb_build_object(
    'timed_trips', count(*), 'error', avg(abs(travel_time_s - taken_s) / taken_s),
    'error_s', avg(abs(travel_time_s - taken_s)), 'bias', sum(travel_time_s) / sum(taken_s),
    'covered', avg((taken_s BETWEEN travel_time_p10_s AND travel_time_p90_s)::integer),
    'width', percentile_cont(0.5) WITHIN GROUP (ORDER BY (travel_time_p90_s - travel_time_p10_s) / travel_time_s),
    'ingest_error', avg(abs(ingest_s - taken_s) / taken_s)
))
FROM sample, _trip_times(id, %(cost_set_id)s);

-- name: log_errors
-- By timed trip, how far a candidate set's learned times are off. Empty if its costs have none.
SELECT ARRAY(
    SELECT abs(ln((travel_time_s + 1) / (taken_s + 1)))
    FROM unnest(%s::bigint[]) AS given (id), _trip_times(given.id, cost_set_id)
    WHERE time_profile IS NOT NULL
    ORDER BY given.id
)
FROM candidate_set JOIN cost_set ON cost_set.id = cost_set_id
WHERE candidate_set.id = %s;

-- name: store_errors
UPDATE cost_set SET time_profile = time_profile || jsonb_build_object('test', %s::jsonb) WHERE id = %s;

-- name: state
-- Whether the times in force were learned; and the newest cost set that saw no test trip, with its figures.
SELECT (SELECT time_profile IS NOT NULL FROM cost_set WHERE id = _time_set()),
       (SELECT purpose <> 'ingest' FROM cost_set WHERE id = _time_set()) AND EXISTS (SELECT FROM trip WHERE arrive_at > depart_at),
       id, time_profile -> 'test'
FROM (SELECT) AS always
LEFT JOIN (SELECT * FROM cost_set WHERE purpose = 'held_out' AND time_profile ? 'test' ORDER BY id DESC LIMIT 1) AS newest ON true;

-- name: refresh
-- Stored rankings get the times now in force: those of asked queries that have yet to depart and, if so wished, of the
-- other asked ones, and the active model's of trips.
UPDATE ranked_path
SET (travel_time_s, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, note) = (
    SELECT times.*, _route_note(question, edge_ids, start_fraction, end_fraction, timing)
    FROM _stored_question(route_query) AS question, _timing_of(question) AS timing,
         _path_times(edge_ids, start_fraction, end_fraction, timing) AS times
)
FROM route_query
WHERE route_query.id = query_id AND CASE
    WHEN trip_id IS NULL THEN %(with_departed)s OR NOT _has_departed(depart_at)
    ELSE %(with_trips)s AND model_id = (SELECT id FROM model WHERE is_active)
END;
