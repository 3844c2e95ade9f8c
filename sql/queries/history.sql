-- name: routes
SELECT trip.id, array_position(%(splits)s::text[], split) - 1,
       _local_time_slot(local_time) - 1, driver_key, _sample_key(trip.name), start_fraction, end_fraction,
       date_part('epoch', depart_at) / 86400, coalesce(date_part('epoch', rematched_at), 0),
       CASE WHEN %(with_edges)s THEN array_send(edge_ids) ELSE '' END
FROM trip
JOIN driven_route ON trip_id = trip.id
CROSS JOIN network
-- OFFSET 0 has each worked out once, and a driver's key once for all of their trips.
CROSS JOIN LATERAL (SELECT (depart_at + start_s * interval '1 s') AT TIME ZONE time_zone AS local_time OFFSET 0) AS departure
CROSS JOIN LATERAL (SELECT _driver_key(driver_id) AS driver_key OFFSET 0) AS driver
WHERE split IS NOT NULL AND (%(trip_ids)s::bigint[] IS NULL OR trip.id IN (SELECT unnest(%(trip_ids)s::bigint[])))
ORDER BY trip.id, leg;
