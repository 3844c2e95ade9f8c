-- name: waiting
-- Each trip, with its half of the fleet, and whether it is well matched and not yet compared.
-- Halves go by driver, so that no one's habits set what is expected of them.
WITH halved AS (
    SELECT id, _sample_key(CASE WHEN (SELECT min(driver_id) <> max(driver_id) FROM trip) THEN coalesce(driver_id, name) ELSE name END) AS key
    FROM trip
)
SELECT id, key < (SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY key) FROM (SELECT DISTINCT key FROM halved) AS keys),
       NOT EXISTS (SELECT FROM leg_comparison WHERE trip_id = halved.id)
       AND EXISTS (SELECT FROM matched_path WHERE trip_id = halved.id AND confidence >= 0.5)
FROM halved
ORDER BY id;

-- name: new
-- The well-matched trips that were loaded after all that a model saw, and are not yet compared.
SELECT coalesce(array_agg(DISTINCT trip_id), '{}')
FROM matched_path
WHERE trip_id > (SELECT trip_ids[cardinality(trip_ids)] FROM model WHERE id = %s) AND confidence >= 0.5
  AND NOT EXISTS (SELECT FROM leg_comparison WHERE trip_id = matched_path.trip_id);

-- name: compare
-- A leg ends with an edge on which the vehicle stood for two minutes. One that comes back to near its start is cut
-- at its farthest junction. Any other turning point is no excuse, so the legs that teach routes would not do here.
WITH step AS (
    SELECT path.id AS path_id, trip_id, piece, step, edge_id, from_fraction, to_fraction, geom_of.*,
           coalesce(times_s[step + 1] - times_s[step] > 120 + 2 * travel_time_s, false) AS is_stop
    FROM matched_path AS path, _path_pieces(edge_ids, start_fraction, end_fraction), LATERAL (
        SELECT (to_fraction - from_fraction) * length_m AS length_m, travel_time_s,
               CASE WHEN from_fraction = 0 THEN ST_StartPoint(geom) ELSE ST_LineInterpolatePoint(geom, from_fraction) END AS head,
               CASE WHEN to_fraction = 1 THEN ST_EndPoint(geom) ELSE ST_LineInterpolatePoint(geom, to_fraction) END AS tail
        FROM edge WHERE edge.id = edge_id
    ) AS geom_of
    WHERE trip_id = ANY (%(trip_ids)s::bigint[]) AND confidence >= 0.5
), stopped AS (
    SELECT *, count(*) FILTER (WHERE is_stop) OVER (PARTITION BY path_id ORDER BY step) - is_stop::integer AS stops FROM step
), measured AS (
    SELECT *, ST_DistanceSphere(tail, first_value(head) OVER (PARTITION BY path_id, stops ORDER BY step)) AS away_m FROM stopped
), turned AS (
    SELECT *, last_value(away_m) OVER in_order < 0.25 * sum(length_m) OVER in_order
              AND step > first_value(step) OVER (PARTITION BY path_id, stops ORDER BY away_m DESC, step) AS is_return
    FROM measured
    WINDOW in_order AS (PARTITION BY path_id, stops ORDER BY step ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
), leg AS MATERIALIZED (
    SELECT row_number() OVER () AS number, trip_id, (SELECT depart_at FROM trip WHERE id = trip_id) AS depart_at,
           row_number() OVER (PARTITION BY trip_id ORDER BY piece, stops, is_return) AS leg,
           array_agg(edge_id ORDER BY step) AS edge_ids,
           (array_agg(from_fraction ORDER BY step))[1] AS start_fraction, (array_agg(to_fraction ORDER BY step DESC))[1] AS end_fraction,
           (array_agg(head ORDER BY step))[1] AS origin, (array_agg(tail ORDER BY step DESC))[1] AS destination
    FROM turned
    GROUP BY trip_id, piece, stops, is_return
), expected AS MATERIALIZED (
    SELECT query_number AS number, found.*
    FROM _find_candidates(
        ARRAY(SELECT _question(origin, destination, depart_at, NULL, NULL, NULL, NULL, trip_id) FROM leg ORDER BY number),
        %(cost_set_id)s, '{"name": "layers", "measure": "cost", "layers": 1}'
    ) AS found
    WHERE position = 1
)
INSERT INTO leg_comparison
SELECT trip_id, leg, driven.length_m, driven.travel_time_s, driven.fuel_ml, usual.length_m, usual.travel_time_s, usual.fuel_ml
FROM (SELECT *, _timing_at(depart_at) AS timing FROM leg OFFSET 0) AS leg
LEFT JOIN expected USING (number)
CROSS JOIN LATERAL _path_totals(leg.edge_ids, leg.start_fraction, leg.end_fraction, NULL, timing) AS driven
CROSS JOIN LATERAL _path_totals(expected.edge_ids, expected.start_fraction, expected.end_fraction, NULL, timing) AS usual
ON CONFLICT DO NOTHING;

-- name: trips
SELECT trip_name, coalesce(driver_id, '-'), extra_length_m / 1000, extra_time_s / 60, extra_fuel_ml / 1000, count(*) OVER ()
FROM trip_detour ORDER BY unusualness DESC, excess DESC LIMIT 5;

-- name: drivers
SELECT driver_id, trips, excess, excess_low, excess_high FROM driver_detour
WHERE is_above_fleet AND driver_id IS NOT NULL ORDER BY excess_low DESC LIMIT 5;
