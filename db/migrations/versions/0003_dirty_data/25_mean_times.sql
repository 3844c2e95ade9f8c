-- Until the next training or update, a mean is read off the range, by Swanson's rule: 0.3 p10 + 0.4 p50 + 0.3 p90.
UPDATE pathrank.cost_set
SET time_profile = time_profile || (
    SELECT jsonb_object_agg(key, spread || jsonb_build_object(
        'mean_factor', 0.3 * exp(low * deviation) + 0.4 + 0.3 * exp(high * deviation)
    ))
    FROM jsonb_each(time_profile) AS ranges (key, spread),
         LATERAL (
             SELECT (spread -> 'low')::float8, (spread -> 'high')::float8, sqrt(
                 (spread -> 'variance')::float8
                 + (spread -> 'variance_s')::float8 / greatest((time_profile -> 'usual_trip_s')::float8, 30)
             )
         ) AS usual (low, high, deviation)
    WHERE key IN ('along_route', 'between_points')
)
WHERE time_profile ? 'along_route';

UPDATE pathrank.cost_set
SET time_profile = time_profile || (
    WITH driven AS (
        SELECT date_part('isodow', moment) > 5 AS is_weekend, date_part('hour', moment) AS of_day, count(DISTINCT trip.id) AS trips
        FROM unnest(trip_ids) AS learned (id) JOIN pathrank.trip USING (id), pathrank.network,
             generate_series(
                 date_trunc('hour', depart_at AT TIME ZONE time_zone),
                 least(arrive_at, depart_at + interval '1 day') AT TIME ZONE time_zone, '1 hour'
             ) AS moment
        WHERE arrive_at > depart_at
        GROUP BY 1, 2
    )
    SELECT jsonb_build_object('hour_trips', jsonb_agg(coalesce(trips, 0) ORDER BY hour))
    FROM generate_series(0, 167) AS hour LEFT JOIN driven ON (is_weekend, of_day) = (hour >= 120, mod(hour, 24))
)
WHERE time_profile IS NOT NULL;
