-- name: roads
SELECT source, time_zone, (SELECT count(*) FROM edge) AS edges, (SELECT coalesce(max(id), 0) FROM turn) AS turns FROM network;

-- name: trips
SELECT status, reason, count(*) FROM trip GROUP BY 1, 2 ORDER BY 3 DESC, 2;

-- name: last_trip
-- When it ended. A tracker's wrong clock would make its trip the last for good.
SELECT max(coalesce(arrive_at, depart_at)) FROM trip WHERE coalesce(arrive_at, depart_at) <= now() + interval '1 day';

-- name: next_step
WITH usable AS NOT MATERIALIZED (SELECT id FROM trip WHERE status = 'usable' AND NOT is_surplus),
     newest AS (SELECT * FROM model WHERE name = 'default' ORDER BY id DESC LIMIT 1)
SELECT CASE
    WHEN EXISTS (
        SELECT FROM newest
        WHERE cardinality(trip_ids) <> usable_count OR trip_ids[usable_count] <> (SELECT max(id) FROM usable)
           OR saw_undone_fixes OR verdict IS NULL OR EXISTS (SELECT FROM trip WHERE status = 'new')
           OR EXISTS (SELECT FROM driven_route WHERE rematched_at > created_at)
    ) THEN 'update'
    WHEN EXISTS (SELECT FROM trip WHERE status = 'new') THEN 'match'
    WHEN usable_count < 20 THEN 'ingest trips FILE...'
    WHEN EXISTS (SELECT FROM newest) THEN CASE
        WHEN NOT EXISTS (SELECT FROM current_ranking WHERE trip_id IS NOT NULL) AND EXISTS (SELECT FROM driven_route WHERE leg = 0)
            THEN 'score'
    END
    ELSE 'update'
END
FROM (SELECT count(*) FROM usable) AS counted (usable_count);

-- name: example_query
-- A ranked trip with the most routes.
SELECT query_id FROM current_ranking ORDER BY rank DESC, query_id LIMIT 1;

-- name: gauges
SELECT date_part('epoch', now() - created_at) AS model_age_seconds,
       (SELECT count(*) FROM route_query WHERE status = 'new' AND trip_id IS NULL) AS queries_waiting,
       (SELECT count(*) FROM live_fix WHERE role = 0) AS positions_waiting,
       (SELECT date_part('epoch', now() - max(recorded_at)) FROM live_fix WHERE recorded_at <= now()) AS last_position_age_seconds
FROM model WHERE id = %s;
