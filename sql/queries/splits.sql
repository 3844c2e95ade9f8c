-- name: has_new_trips
SELECT EXISTS (SELECT FROM trip WHERE status = 'usable' AND split IS NULL AND NOT is_surplus);

-- name: trips_by_claim
-- The usable trips with their local day, driver and route: first those with a split, and then in a fixed random order.
-- A round's route is that of its first leg.
SELECT trip.id, is_surplus::integer, (split IS NOT NULL)::integer,
       coalesce((depart_at AT TIME ZONE time_zone)::date - date '1970-01-01', 0), _driver_key(driver_id),
       hashtext((ST_AsBinary(ST_SnapToGrid(origin, %(cell_deg)s)) || ST_AsBinary(ST_SnapToGrid(destination, %(cell_deg)s)))::text)
FROM trip
JOIN driven_route ON trip_id = trip.id AND leg <= 1
CROSS JOIN network
WHERE status = 'usable'
ORDER BY split IS NULL, _sample_key(name), trip.id;

-- name: flip_surplus
UPDATE trip SET is_surplus = NOT is_surplus WHERE id IN (SELECT unnest(%s::bigint[]));

-- name: untimed
UPDATE trip
SET split = ('{training,validation,test}'::text[])[1 + width_bucket(_sample_key('split ' || name), '{0.70,0.85}'::float8[])]
WHERE status = 'usable' AND NOT is_surplus AND split IS NULL AND depart_at IS NULL;

-- name: days
-- Usable trips on each local day, by split and with none.
SELECT (depart_at AT TIME ZONE time_zone)::date, ARRAY[
    count(*) FILTER (WHERE split = 'training'), count(*) FILTER (WHERE split = 'validation'),
    count(*) FILTER (WHERE split = 'test'), count(*) FILTER (WHERE split IS NULL)
]
FROM trip, network
WHERE status = 'usable' AND NOT is_surplus AND depart_at IS NOT NULL
GROUP BY 1
ORDER BY 1;

-- name: by_day
UPDATE trip SET split = given.split
FROM unnest(%s::date[], %s::text[]) AS given (day, split), network
WHERE (depart_at AT TIME ZONE time_zone)::date = day AND status = 'usable' AND NOT is_surplus
  AND (trip.split IS NULL OR %s AND trip.split <> given.split);

-- name: by_time
-- For a history of too few days: the oldest 70% train, the next 15% validate and the newest 15% test.
UPDATE trip SET split = ranked.split
FROM (
    SELECT id, CASE WHEN place <= 0.70 THEN 'training' WHEN place <= 0.85 THEN 'validation' ELSE 'test' END AS split
    FROM (
        SELECT id, percent_rank() OVER (ORDER BY depart_at, _sample_key(name)) AS place
        FROM trip WHERE status = 'usable' AND NOT is_surplus AND depart_at IS NOT NULL
    ) AS timed
) AS ranked
WHERE trip.id = ranked.id AND trip.split IS DISTINCT FROM ranked.split;
