-- name: assign_splits
-- The oldest 70% train, the next 15% validate and the newest 15% test; trips with no time go by their sample key.
-- Trips that are added later are split among themselves, so that no trip ever changes sides.
UPDATE trip
SET split = CASE WHEN place <= 0.70 THEN 'training' WHEN place <= 0.85 THEN 'validation' ELSE 'test' END
FROM (
    SELECT id,
           CASE WHEN depart_at IS NULL THEN _sample_key('split ' || name)
                ELSE percent_rank() OVER (PARTITION BY depart_at IS NULL ORDER BY depart_at, _sample_key(name)) END AS place
    FROM trip
    WHERE status = 'usable' AND split IS NULL
) AS unassigned
WHERE trip.id = unassigned.id;

-- name: routes
SELECT trip.id, array_position(%(splits)s::text[], split) - 1, _local_time_slot(depart_at AT TIME ZONE time_zone) - 1,
       _driver_key(driver_id), _sample_key(trip.name), start_fraction, end_fraction, array_send(edge_ids)
FROM trip
JOIN driven_route ON trip_id = trip.id
CROSS JOIN network
WHERE split IS NOT NULL AND (%(trip_ids)s::bigint[] IS NULL OR trip.id IN (SELECT unnest(%(trip_ids)s::bigint[])))
ORDER BY trip.id;
