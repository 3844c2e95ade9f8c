-- name: network
SELECT source, time_zone, (
           SELECT ARRAY[ST_XMin(box), ST_YMin(box), ST_XMax(box), ST_YMax(box)]
           FROM (SELECT coalesce(ST_Extent(geom) FILTER (WHERE component = 1), ST_Extent(geom)) FROM edge) AS extent (box)
       ) AS bounds,
       (
           SELECT CASE WHEN reltuples > 1e6 THEN reltuples::bigint ELSE (SELECT count(*) FROM trip) END
           FROM pg_class WHERE oid = 'trip'::regclass
       ) AS trips,
       ARRAY(
           SELECT DISTINCT driver_id FROM (SELECT driver_id FROM trip ORDER BY id DESC LIMIT 100000) AS latest
           WHERE driver_id IS NOT NULL ORDER BY 1 LIMIT 2000
       ) AS drivers,
       (SELECT concat_ws('.', cost_set_id, revision, (SELECT xmin FROM edge_use LIMIT 1)) FROM sql_ranker JOIN model ON id = model_id) AS tiles_version,
       EXISTS (SELECT FROM edge WHERE name IS NOT NULL) AS has_names
FROM network;

-- name: version
-- A digest of all that an open page must notice. Every page asks every few seconds, so it reads no large table.
SELECT md5(ROW(
    network, (SELECT xmin FROM edge_use LIMIT 1), _time_set(),
    ARRAY(SELECT (id, xmin) FROM model ORDER BY id), ARRAY(SELECT (id, purpose) FROM cost_set ORDER BY id), (SELECT xmin FROM last_update),
    ARRAY(SELECT (id, xmin, tstzrange(starts_at, ends_at) @> now()) FROM closure ORDER BY id),
    ARRAY(SELECT DISTINCT schedule_id FROM _timed_bans(tstzrange(now(), now(), '[]')) ORDER BY 1),
    ARRAY(SELECT (id, xmin) FROM trip_source ORDER BY id), (SELECT count(*) FROM forgotten),
    (SELECT max(id) FROM trip), (SELECT min(id) FROM trip WHERE status = 'new'),
    (SELECT CASE WHEN reltuples < 1e5 THEN (SELECT count(*) FROM trip) END FROM pg_class WHERE oid = 'trip'::regclass)
)::text)
FROM network;

-- name: departure
SELECT slot, name AS slot_name, %(at)s::timestamptz AS depart_at,
       to_char(%(at)s::timestamptz AT TIME ZONE time_zone, 'YYYY-MM-DD"T"HH24:MI') AS local_time
FROM time_slot_name, network
WHERE slot = time_slot(%(at)s::timestamptz);

-- name: nearest_street
SELECT name, ARRAY[ST_X(snapped), ST_Y(snapped)] AS point
FROM ST_Point(%(lon)s, %(lat)s, 4326) AS given, _snap_ends(given, given, NULL, 0)
JOIN edge ON edge.id = edge_id
ORDER BY gap_m, edge_id
LIMIT 1;

-- name: streets
-- Roads of one name that lie over about 500 m apart are different streets, told apart by one that they meet.
WITH named AS MATERIALIZED (
    SELECT * FROM _streets_named(%(search)s) ORDER BY place LIMIT %(most)s
), part AS (
    SELECT name, is_exact, place, id AS edge_id, length_m, ST_LineInterpolatePoint(geom, 0.5) AS point,
           ST_ClusterDBSCAN(geom, 0.005, 1) OVER (PARTITION BY name) AS street
    FROM edge JOIN named USING (name)
    WHERE component IS NOT NULL AND id = original_id
), middle AS (
    SELECT DISTINCT ON (name, street) name, is_exact, place, point, sum(length_m) OVER whole AS length_m
    FROM part
    WINDOW whole AS (PARTITION BY name, street)
    ORDER BY name, street, point <-> ST_Point(avg(ST_X(point)) OVER whole, avg(ST_Y(point)) OVER whole, 4326), edge_id
)
SELECT name, is_exact, ARRAY[ST_X(point), ST_Y(point)] AS point,
       (SELECT name FROM (SELECT name FROM edge ORDER BY geom <-> point LIMIT 40) AS other WHERE name <> middle.name LIMIT 1) AS near
FROM middle
ORDER BY place, length_m DESC
LIMIT %(most)s;

-- name: crossings
-- Where two streets meet. The junctions of dual carriageways, up to about 100 m apart, are one crossing.
WITH street_end AS MATERIALIZED (
    SELECT side, name, is_exact, place, junction, point
    FROM unnest(ARRAY[%(one)s, %(other)s]::text[]) WITH ORDINALITY AS given (typed, side)
    CROSS JOIN LATERAL (SELECT * FROM _streets_named(typed) ORDER BY is_exact DESC FETCH FIRST ROW WITH TIES) AS named
    JOIN edge USING (name)
    CROSS JOIN LATERAL (VALUES (source, ST_StartPoint(geom)), (target, ST_EndPoint(geom))) AS ends (junction, point)
    WHERE component IS NOT NULL
), meeting AS (
    SELECT one.name || ' & ' || other.name AS name, one.is_exact AND other.is_exact AS is_exact, junction, one.point,
           one.place + other.place AS place,
           ST_ClusterDBSCAN(one.point, 0.001, 1) OVER (PARTITION BY one.name, other.name) AS crossing
    FROM street_end AS one JOIN street_end AS other USING (junction)
    WHERE one.side = 1 AND other.side = 2 AND one.name <> other.name
)
SELECT DISTINCT ON (place, name, crossing) name, is_exact, ARRAY[ST_X(point), ST_Y(point)] AS point, NULL AS near
FROM meeting
ORDER BY place, name, crossing, junction
LIMIT %(most)s;

-- name: closures
SELECT json_build_object(
    'type', 'Feature',
    'geometry', ST_AsGeoJSON(ST_Multi(ST_Collect(_line_part(edge.geom, from_fraction, to_fraction))), 6)::json,
    'properties', json_build_object(
        'road_id', coalesce(closure.road_id, min(edge.road_id)), 'name', min(name), 'note', note, 'speed_factor', speed_factor,
        'starts_at', nullif(starts_at, '-infinity'), 'ends_at', nullif(ends_at, 'infinity')
    )
)
FROM closure
JOIN closure_edge ON closure_id = closure.id
JOIN edge ON edge.id = edge_id AND edge.id = original_id
WHERE tstzrange(starts_at, ends_at) @> _clock(%(at)s::timestamptz)
  AND NOT EXISTS (SELECT FROM closure_edge WHERE closure_id = closure.id AND edge_id = reverse_id AND edge_id < edge.id)
GROUP BY closure.id
ORDER BY closure.id;

-- name: models
-- The active model, the one that answers, and the newest or all of each name. Where one was refitted on all trips,
-- it stands for the first fit.
SELECT name, kind, is_active, created_at, cardinality(trip_ids) AS trips_seen, figures, id, id = %(answering)s AS answers,
       is_pinned, verdict, fingerprint, coalesce((SELECT figures FROM model AS twin WHERE twin.id = model.held_out_id), figures) AS training_figures
FROM model
WHERE is_active OR id = %(answering)s OR (%(versions)s OR id IN (SELECT max(id) FROM model GROUP BY name))
      AND NOT EXISTS (SELECT FROM model AS refitted WHERE refitted.held_out_id = model.id)
ORDER BY id;

-- name: quality
SELECT * FROM (SELECT * FROM quality_by_day WHERE scored_trips > 0 ORDER BY day DESC LIMIT %(most)s) AS latest ORDER BY day;

-- name: latest_trips
-- How many trips there are, and a page of them.
SELECT (SELECT count(*) FROM trip), ARRAY(
    SELECT to_json(listed)
    FROM (SELECT id, name, driver_id, depart_at, status, reason FROM trip ORDER BY id DESC OFFSET %(offset)s LIMIT %(most)s) AS listed
    ORDER BY id DESC
);

-- name: found_trips
-- The same for a search: first the trips of the driver, or with the name, that was typed.
WITH sought AS MATERIALIZED (
    SELECT _search_key(%(search)s) AS key
), found AS MATERIALIZED (
    SELECT id, CASE
        WHEN driver_id = trim(%(search)s) THEN 1 WHEN _search_key(driver_id) = (TABLE sought) THEN 2 WHEN _search_key(name) = (TABLE sought) THEN 3
        WHEN strpos(_search_key(driver_id), (TABLE sought)) > 0 THEN 4 ELSE 5
    END AS fit
    FROM trip
    -- One key for the three, with a line break, which no one types, between them.
    WHERE strpos(_search_key(coalesce(driver_id, '') || E'\n' || name || E'\n' || coalesce(reason, '')), (TABLE sought)) > 0 OR status = (TABLE sought)
)
SELECT (SELECT count(*) FROM found), ARRAY(
    SELECT to_json(listed)
    FROM (SELECT * FROM found ORDER BY fit, id DESC OFFSET %(offset)s LIMIT %(most)s) AS page,
         LATERAL (SELECT id, name, driver_id, depart_at, status, reason FROM trip WHERE id = page.id) AS listed
    ORDER BY fit, page.id DESC
);

-- name: trip
SELECT id, name, driver_id, depart_at, status, reason, split, ST_AsGeoJSON(ST_Force2D(fixes), 6)::json AS fixes,
       coalesce(cardinality(road_ids), 0) > 0 AS came_matched,
       (SELECT count(*) FROM driven_route WHERE trip_id = trip.id AND leg > 0) AS legs,
       ARRAY(
           SELECT json_build_object(
               'type', 'Feature', 'geometry', ST_AsGeoJSON(geom, 7)::json, 'properties', json_build_object(
                   'length_m', length_m, 'time_s', times_s[cardinality(times_s)] - times_s[1],
                   'confidence', confidence, 'break_reason', break_reason,
                   'is_compared', row_number() OVER (ORDER BY length_m DESC, piece) = 1
                       AND EXISTS (SELECT FROM driven_route WHERE trip_id = trip.id AND leg = 0)
               )
           )
           FROM matched_path WHERE trip_id = trip.id ORDER BY piece
       ) AS pieces,
       ARRAY(
           -- As in trip_comparison: the stored ranking, against the longest piece as it was driven, spurs included.
           SELECT ST_AsGeoJSON(ranked, 'geom', 7)::json
           FROM (
               SELECT rank, score, chance, ranker, in_sample, route.length_m, travel_time_s, route.geom, path_similarity(
                   driven.edge_ids, route.edge_ids, driven.start_fraction, driven.end_fraction, route.start_fraction, route.end_fraction
               ) AS similarity
               FROM route_query
               JOIN ranked_path AS route ON query_id = route_query.id AND model_id = (SELECT id FROM model WHERE is_active)
               CROSS JOIN (SELECT * FROM matched_path WHERE trip_id = trip.id ORDER BY length_m DESC, piece LIMIT 1) AS driven
               WHERE route_query.trip_id = trip.id AND leg = 0
           ) AS ranked
           ORDER BY rank
       ) AS candidates
FROM trip
WHERE id = %s::bigint;

-- name: fleet
-- A row for each journey, and for each vehicle with none. Of a vehicle's finished journeys, only its latest counts.
WITH RECURSIVE vehicle (id) AS (
    -- It skips through the index, and so reads one position of each vehicle.
    SELECT min(driver_id) FROM live_fix
    UNION ALL
    SELECT (SELECT min(driver_id) FROM live_fix WHERE driver_id > id) FROM vehicle WHERE id IS NOT NULL
), seen AS (
    SELECT last.* FROM vehicle, LATERAL (
        SELECT driver_id, recorded_at, geom FROM live_fix WHERE driver_id = id AND recorded_at <= now() ORDER BY recorded_at DESC LIMIT 1
    ) AS last
), given AS (
    SELECT state.*, vehicle, destination
    FROM journey_status AS state JOIN journey ON journey.id = journey_id JOIN journey_state USING (journey_id)
    WHERE NOT state.has_arrived OR NOT EXISTS (SELECT FROM journey_state AS later WHERE later.vehicle = journey_state.vehicle AND later.journey_id > journey.id)
), listed AS (
    SELECT coalesce(seen.driver_id, vehicle) AS driver_id, journey_id, recorded_at,
           coalesce(status, CASE WHEN _is_silence(now() - recorded_at) THEN 'silent' ELSE 'no journey' END) AS status,
           (is_late AND NOT has_arrived) IS TRUE AS is_late, (is_off_route AND NOT has_arrived) IS TRUE AS is_off_route,
           arrive_at, arrive_p10_at, arrive_p90_at, delay_s, length_m, note, ST_AsGeoJSON(seen.geom, 6)::json AS position,
           ST_AsGeoJSON(destination, 6)::json AS destination, CASE WHEN NOT has_arrived THEN ST_AsGeoJSON(given.geom, 5)::json END AS route
    FROM seen FULL JOIN given ON vehicle = seen.driver_id
)
SELECT * FROM listed
ORDER BY is_off_route DESC, CASE WHEN is_late THEN round(delay_s / 60) END DESC NULLS LAST,
         array_position('{no route, under way, waiting, silent, arrived, no journey}'::text[], status), driver_id, journey_id;

-- name: is_live_behind
-- A position from a clock that runs ahead has to wait, and does not count.
SELECT EXISTS (SELECT FROM live_fix WHERE role = 0 AND recorded_at < now() - interval '1 min');
