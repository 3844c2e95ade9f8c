-- name: pair
-- The models `costs` and `default` that rank a candidate set.
SELECT array_agg(id ORDER BY name)
FROM (SELECT name, max(id) AS id FROM model WHERE candidate_set_id = %s AND name IN ('costs', 'default') GROUP BY 1) AS newest;

-- name: unscored
-- Those of these trips that have no score yet.
SELECT coalesce(array_agg(id ORDER BY place), '{}')
FROM unnest(%s::bigint[]) WITH ORDINALITY AS given (id, place)
WHERE NOT EXISTS (SELECT FROM trip_score WHERE trip_id = given.id);

-- name: score_trips
-- From the model's stored rankings. A trip for which it found no route scores 0, and a round the mean of its legs.
INSERT INTO trip_score (trip_id, model_id, ranker, similarity, time_error, is_time_covered)
SELECT trip.id, %(model_id)s, %(ranker)s,
       avg(coalesce(path_similarity(
           first.edge_ids, driven.edge_ids, first.start_fraction, first.end_fraction, driven.start_fraction, driven.end_fraction
       ), 0)),
       min(abs(timed.travel_time_s - taken_s) / taken_s),
       bool_and(taken_s BETWEEN timed.travel_time_p10_s AND timed.travel_time_p90_s)
FROM route_query
JOIN trip ON trip.id = route_query.trip_id
JOIN driven_route AS driven ON driven.trip_id = trip.id AND driven.leg = route_query.leg
LEFT JOIN ranked_path AS first ON query_id = route_query.id AND model_id = %(model_id)s AND rank = 1
LEFT JOIN LATERAL _trip_times(trip.id, NULL) AS timed ON true
WHERE route_query.id = ANY (%(query_ids)s::bigint[])
GROUP BY trip.id
ON CONFLICT DO NOTHING;

-- name: trips_at_training
-- How many trips there were at the last full training. One that lost counts too, or it would be repeated daily.
SELECT coalesce((figures -> 'history_trips')::integer, (cardinality(trip_ids) / 0.85)::integer)
FROM model WHERE name = 'default-held-out' ORDER BY id DESC LIMIT 1;

-- name: is_undecided
-- A full training was killed before its verdict.
SELECT verdict IS NULL AND training_set_ids <> '{}' FROM model WHERE name = 'default' ORDER BY id DESC LIMIT 1;

-- name: quality
-- For each measure, its value and its trips on the newest days.
SELECT matched_share, trips, agreement, scored_trips, time_error, timed_trips FROM quality_by_day ORDER BY day DESC LIMIT %s;

-- name: keep_quality
-- The lock keeps a change of trips from slipping in between the sums and their commit.
LOCK day_quality IN EXCLUSIVE MODE;
INSERT INTO day_quality SELECT * FROM _fresh_day_quality WHERE NOT EXISTS (SELECT FROM day_quality);

-- name: start
INSERT INTO last_update (started_at, backend_pid) VALUES (clock_timestamp(), pg_backend_pid())
ON CONFLICT (id) DO UPDATE SET started_at = excluded.started_at, backend_pid = excluded.backend_pid, finished_at = NULL, error = NULL;

-- name: finish
UPDATE last_update SET finished_at = clock_timestamp(), error = %s;

-- name: last
SELECT CASE WHEN error IS NOT NULL THEN 'failed'
            WHEN finished_at IS NOT NULL THEN 'succeeded'
            WHEN EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND classid = %s::oid AND pid = backend_pid) THEN 'running'
            ELSE 'interrupted' END,
       started_at, finished_at, error
FROM last_update;

-- name: withhold_error
-- It may quote a file's name, and that a driver's.
UPDATE last_update SET error = 'its message went with the trips that were forgotten' WHERE error IS NOT NULL;
