-- name: judging_set
-- Costs that have yet to see some timed trips, or else those in force.
SELECT coalesce((
    SELECT max(id) FROM cost_set
    WHERE purpose = 'held_out' AND time_profile IS NOT NULL
      AND EXISTS (SELECT FROM trip WHERE arrive_at > depart_at AND id NOT IN (SELECT unnest(trip_ids)) OFFSET %s)
      AND (SELECT time_profile IS NOT NULL FROM cost_set WHERE id = _time_set())
), _time_set());

-- name: newest_trips
-- The newest trips with timed fixes that the set was not to learn from, up to about so many fixes; and whether each
-- went straight from end to end. A trip with no driver is a vehicle of its own.
SELECT id, dense_rank() OVER (ORDER BY driver_id, CASE WHEN driver_id IS NULL THEN id END), date_part('epoch', depart_at),
       ST_AsBinary(fixes, 'NDR'),
       EXISTS (SELECT FROM driven_route WHERE trip_id = counted.id AND leg = 0)
       AND EXISTS (SELECT FROM matched_path WHERE trip_id = counted.id AND piece = 1 AND break_reason IS NULL)
FROM (
    SELECT *, sum(ST_NPoints(fixes)) OVER (ORDER BY depart_at DESC, id) AS fixes_so_far
    FROM (
        SELECT id, driver_id, depart_at, fixes FROM trip
        WHERE arrive_at > depart_at AND arrive_at <= now() AND fixes IS NOT NULL
          AND id NOT IN (SELECT unnest(trip_ids) FROM cost_set WHERE id = %(cost_set_id)s AND purpose = 'held_out')
        ORDER BY depart_at DESC, id
        LIMIT %(most_fixes)s / 5
    ) AS newest
) AS counted
WHERE fixes_so_far <= %(most_fixes)s
ORDER BY id;

-- name: level
-- The median of the time that these trips took over the time expected along their paths.
SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY taken_s / travel_time_s)
FROM unnest(%s::bigint[]) AS given (id), _trip_times(id, %s)
WHERE travel_time_s > 0;

-- name: cheapest_routes
-- From places of past trips to their ends: the length and usual time, or nulls. Edge 0 leaves the direction open.
WITH asked AS MATERIALIZED (
    SELECT number, to_timestamp(time_s) AS depart_at, jsonb_populate_record(NULL::question, jsonb_build_object(
        'origin', ST_Point(lon, lat, 4326)::text, 'destination', ST_Point(to_lon, to_lat, 4326)::text, 'depart_at', to_timestamp(time_s),
        'is_past', true, 'from_rule', CASE WHEN edge > 0 THEN jsonb_build_object('edge_id', edge, 'fraction', fraction) END
    )) AS question
    FROM unnest(%(time_s)s::float8[], %(lon)s::float8[], %(lat)s::float8[], %(edge)s::integer[], %(fraction)s::float8[],
                %(to_lon)s::float8[], %(to_lat)s::float8[]) WITH ORDINALITY AS given (time_s, lon, lat, edge, fraction, to_lon, to_lat, number)
), found AS MATERIALIZED (
    SELECT query_number AS number, path.*
    FROM _find_candidates(ARRAY(SELECT question FROM asked ORDER BY number), %(cost_set_id)s, '{"name": "layers", "measure": "cost", "layers": 1}') AS path
    WHERE position = 1
)
SELECT sum((to_fraction - from_fraction) * length_m), sum(time_s)
FROM asked
LEFT JOIN found USING (number)
LEFT JOIN LATERAL (
    SELECT piece.* FROM _timing_at(depart_at, false, %(cost_set_id)s) AS timing, _piece_times(edge_ids, start_fraction, end_fraction, timing) AS piece
) AS piece ON true
LEFT JOIN edge ON edge.id = piece.edge_id
GROUP BY number
ORDER BY number;

-- name: begin
-- A change of map waits for the batch, and so do `forget` and a second `pathrank live`.
LOCK TABLE live_profile IN SHARE ROW EXCLUSIVE MODE;
LOCK TABLE model IN ROW SHARE MODE;

-- name: waiting_fixes
-- The oldest new fixes, each vehicle's after those from where its last section but one began; and whether more wait.
-- A late fix makes all of its vehicle's later ones new again. Of those that do not fit, the first is marked for that.
WITH oldest AS MATERIALIZED (
    SELECT driver_id, recorded_at FROM live_fix WHERE role = 0 ORDER BY recorded_at LIMIT %(most)s
), new AS MATERIALIZED (
    SELECT driver_id, min(recorded_at) AS first_at, count(*) + %(most)s / count(*) OVER () AS most, sum(count(*)) OVER () = %(most)s AS is_full
    FROM oldest GROUP BY 1
), vehicle AS MATERIALIZED (
    SELECT row_number() OVER () AS number, driver_id, first_at, is_full, (
        SELECT max(recorded_at) FROM (
            SELECT recorded_at FROM live_fix WHERE driver_id = new.driver_id AND recorded_at >= first_at ORDER BY recorded_at LIMIT most
        ) AS taken
    ) AS last_at, coalesce((
        SELECT min(recorded_at) FROM (
            SELECT recorded_at FROM live_fix WHERE driver_id = new.driver_id AND role = 3 AND recorded_at < first_at
            ORDER BY recorded_at DESC LIMIT 2
        ) AS ends
    ), first_at) AS since
    FROM new
), renewed AS (
    UPDATE live_fix SET role = 0 WHERE ctid = ANY (ARRAY(
        SELECT (SELECT ctid FROM live_fix WHERE driver_id = vehicle.driver_id AND recorded_at > last_at ORDER BY recorded_at LIMIT 1) FROM vehicle
    ))
    RETURNING 1
)
SELECT is_full OR EXISTS (SELECT FROM renewed), fix.driver_id, recorded_at, number, CASE WHEN is_known THEN role ELSE 0 END,
       CASE WHEN is_known THEN coalesce(edge_id, 0) ELSE 0 END, date_part('epoch', recorded_at), ST_X(geom), ST_Y(geom),
       coalesce(fraction, 0), odometer_m * is_known::integer, odometer_s * is_known::integer
FROM vehicle, LATERAL (
    SELECT *, false AS is_known FROM live_fix WHERE driver_id = vehicle.driver_id AND recorded_at BETWEEN first_at AND last_at
    UNION ALL
    SELECT *, true FROM live_fix WHERE driver_id = vehicle.driver_id AND recorded_at >= since AND recorded_at < first_at AND role > 1
    UNION ALL
    -- Of a night's fixes in a car park, only the last is read.
    SELECT *, true FROM (
        SELECT * FROM live_fix WHERE driver_id = vehicle.driver_id AND recorded_at > since AND recorded_at < first_at ORDER BY recorded_at DESC LIMIT 1
    ) AS previous WHERE role = 1
) AS fix
ORDER BY number, recorded_at;

-- name: store_fixes
-- Each minute in which a section ended has a row of traffic, and a section counts in those of the hour after it.
WITH tracked AS (
    SELECT * FROM unnest(
        %(driver_id)b::text[], %(recorded_at)b::timestamptz[], %(role)b::smallint[], %(edge)b::integer[], %(fraction)b::float8[],
        %(odometer_m)b::float8[], %(odometer_s)b::float8[], %(taken_s)b::float8[], %(usual_s)b::float8[],
        %(first_step)b::integer[], %(last_step)b::integer[]
    ) AS given (driver_id, recorded_at, role, edge, fraction, odometer_m, odometer_s, taken_s, usual_s, first_step, last_step)
), timed AS (
    SELECT DISTINCT date_bin('1 min', recorded_at - interval '1 microsecond', 'epoch') + interval '1 min' AS minute, tracked.taken_s > 0 AS has_section
    FROM tracked
    WHERE taken_s > 0 OR (SELECT taken_s IS NOT NULL FROM live_fix WHERE (driver_id, recorded_at) = (tracked.driver_id, tracked.recorded_at))
), added AS (
    INSERT INTO traffic (seen_at) SELECT minute FROM timed WHERE has_section ON CONFLICT DO NOTHING
), outdated AS (
    UPDATE traffic SET is_stale = true
    WHERE seen_at >= (SELECT min(minute) FROM timed) AND NOT is_stale
      AND (SELECT range_agg(tstzrange(minute, minute + make_interval(secs => %(window_s)s), '[]')) FROM timed) @> seen_at
)
UPDATE live_fix
SET (role, edge_id, fraction, odometer_m, odometer_s, taken_s, usual_s, edge_ids, shares) = (
    tracked.role, nullif(edge, 0), CASE WHEN edge > 0 THEN tracked.fraction END, tracked.odometer_m, tracked.odometer_s,
    nullif(tracked.taken_s, 0), nullif(tracked.usual_s, 0),
    nullif((%(edge_ids)b::integer[])[first_step:last_step], '{}'), nullif((%(shares)b::real[])[first_step:last_step], '{}')
)
FROM tracked
WHERE (live_fix.driver_id, live_fix.recorded_at) = (tracked.driver_id, tracked.recorded_at);

-- name: stale_minutes
-- The oldest that are over, and whose fixes are all taken in; up to an hour of them.
WITH due AS (
    SELECT seen_at FROM traffic
    WHERE is_stale AND seen_at <= clock_timestamp() AND (vehicles IS NULL OR %(with_revisions)s)
      AND (%(is_caught_up)s OR seen_at < coalesce((SELECT min(recorded_at) FROM live_fix WHERE role = 0), 'infinity'))
)
SELECT ARRAY(SELECT date_part('epoch', seen_at) FROM due WHERE seen_at < (SELECT min(seen_at) FROM due) + interval '1 h' ORDER BY 1);

-- name: sections
SELECT dense_rank() OVER (ORDER BY driver_id COLLATE "C"), date_part('epoch', recorded_at), taken_s, usual_s, array_send(edge_ids), array_send(shares)
FROM live_fix
WHERE taken_s IS NOT NULL AND recorded_at > to_timestamp(%s) AND recorded_at <= to_timestamp(%s)
ORDER BY recorded_at, 1;

-- name: store_profile
INSERT INTO live_profile (cost_set_id, settings) VALUES (%s, %s)
ON CONFLICT (id) DO UPDATE SET (cost_set_id, settings) = (excluded.cost_set_id, excluded.settings);

-- name: is_behind
SELECT EXISTS (SELECT FROM traffic WHERE is_stale AND seen_at <= now() AND (vehicles IS NULL OR %s));

-- name: is_in_use
SELECT EXISTS (SELECT FROM network) AND (EXISTS (SELECT FROM live_fix) OR EXISTS (SELECT FROM traffic WHERE is_stale));

-- name: lacks_profile
-- Updates renew it. But a first history or a first training changes too much to wait for one.
SELECT NOT EXISTS (SELECT FROM live_profile WHERE cost_set_id = _time_set() OR (settings -> 'has_learned_times')::boolean);

-- name: follow_journeys
-- Those that have waited longest, of the journeys whose vehicles have a fix that they have not seen. Trackers' clocks
-- may be a little ahead.
WITH due AS MATERIALIZED (
    SELECT state, destination, newest_at
    FROM journey_state AS state
    JOIN journey ON id = journey_id
    CROSS JOIN LATERAL (
        SELECT recorded_at FROM live_fix
        WHERE driver_id = vehicle AND role > 0 AND recorded_at <= now() + interval '1 min' ORDER BY recorded_at DESC LIMIT 1
    ) AS newest (newest_at)
    WHERE NOT has_arrived AND newest_at IS DISTINCT FROM position_at AND (newest_at < started_at) IS NOT TRUE
    ORDER BY updated_at NULLS FIRST, journey_id
    LIMIT %s
    FOR NO KEY UPDATE OF state SKIP LOCKED
)
SELECT count(_follow_journey(state, destination, newest_at)::text) FROM due;

-- name: remaining_routes
SELECT rank, ranker, score, probability, length_m, travel_time_s, fuel_ml, ST_AsBinary(geom) AS line, chance, known_share,
       travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, _road_ids(edge_ids) AS road_ids, note
FROM remaining_routes(%(driver_id)s, ST_Point(%(lon)s, %(lat)s, 4326), %(at)s, %(k)s, %(closed_roads)s, %(exclude)s);

-- name: last_position
SELECT ST_X(geom), ST_Y(geom) FROM _last_fix(_vehicle(%(driver_id)s), %(at)s) WHERE geom IS NOT NULL;

-- name: why_no_route
SELECT _why_no_route(_question(
    (_last_fix(_vehicle(%(driver_id)s), %(at)s)).geom, ST_Point(%(lon)s, %(lat)s, 4326), %(at)s, NULL, NULL, NULL, %(closed_roads)s, NULL, %(exclude)s
));

-- name: add_polled
SELECT _add_fixes(ARRAY(
    SELECT (driver_id, to_timestamp(time_s), ST_Point(lon, lat, 4326))::vehicle_position
    FROM unnest(%b::text[], %b::float8[], %b::float8[], %b::float8[]) AS polled (driver_id, time_s, lon, lat)
));

-- name: loaded_tables
-- The users' tables of fixes that the newest load of any table read.
SELECT name FROM trip_source WHERE load_id = (
    SELECT max(load_id) FROM trip_source
    WHERE starts_with(name, 'table:') AND name <> 'table:pathrank.vehicle_position' AND undone_at IS NULL AND problem IS NULL
) AND starts_with(name, 'table:') AND reading ~ 'each row a fix' AND bookmark IS NOT NULL;

-- name: key_is_integer
SELECT EXISTS (SELECT FROM pg_attribute WHERE attrelid = %s::regclass AND attname = %s AND atttypid IN ('int4'::regtype, 'int8'::regtype));

-- name: remove_positions
SET LOCAL pathrank.keeps_fixes = on;
DELETE FROM vehicle_position;
RESET pathrank.keeps_fixes;

-- name: prune
-- Traffic lasts two hours, and rests on the fixes of the hour before it.
LOCK TABLE live_profile IN SHARE ROW EXCLUSIVE MODE;
DELETE FROM traffic WHERE seen_at < now() - interval '2 h';
DELETE FROM live_fix WHERE recorded_at < now() - interval '4 h';

-- name: forget
WITH chosen AS (
    SELECT %(driver)s::text AS vehicle, tstzrange(%(since)s::timestamptz, %(before)s::timestamptz) AS period
), positions AS (
    DELETE FROM vehicle_position USING chosen WHERE (vehicle IS NULL OR vehicle = _vehicle(driver_id)) AND period @> recorded_at RETURNING 1
), journeys AS (
    DELETE FROM journey USING journey_state AS state, chosen
    WHERE journey_id = id AND (chosen.vehicle IS NULL OR chosen.vehicle = state.vehicle)
      AND period && tstzrange(coalesce(least(started_at, position_at), asked_at), coalesce(greatest(started_at, position_at), asked_at), '[]')
    RETURNING 1
)
SELECT (SELECT count(*) FROM positions), (SELECT count(*) FROM journeys);

-- name: forget_fixes
-- Those that were polled, or have become trips.
SELECT _drop_fixes(array_agg(driver_id), array_agg(recorded_at)) FROM live_fix
WHERE (%(driver)s::text IS NULL OR driver_id = %(driver)s) AND tstzrange(%(since)s::timestamptz, %(before)s::timestamptz) @> recorded_at;

-- name: traffic_features
SELECT ST_AsGeoJSON(road, 'geom', 6)::json
FROM (SELECT road_id, name, round(time_factor::numeric, 2) AS time_factor, is_jammed, geom FROM road_traffic_at(_clock(%s))) AS road;

-- name: journey_features
SELECT ST_AsGeoJSON(journey, 'geom', 6)::json
FROM (
    SELECT journey_id, driver_id, arrive_at, arrive_p10_at, arrive_p90_at, round(delay_s) AS delay_s, is_late, is_off_route, geom
    FROM journey_status WHERE status = 'under way' AND geom IS NOT NULL ORDER BY journey_id
) AS journey;
