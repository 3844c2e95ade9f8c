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
       (SELECT cost_set_id || '.' || revision FROM sql_ranker JOIN model ON id = model_id) AS tiles_version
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
    SELECT * FROM _streets_named(%(search)s) ORDER BY is_exact DESC, length(name), name LIMIT %(most)s
), part AS (
    SELECT name, is_exact, id AS edge_id, length_m, ST_LineInterpolatePoint(geom, 0.5) AS point,
           ST_ClusterDBSCAN(geom, 0.005, 1) OVER (PARTITION BY name) AS street
    FROM edge JOIN named USING (name)
    WHERE component IS NOT NULL AND id = original_id
), middle AS (
    SELECT DISTINCT ON (name, street) name, is_exact, point, sum(length_m) OVER whole AS length_m
    FROM part
    WINDOW whole AS (PARTITION BY name, street)
    ORDER BY name, street, point <-> ST_Point(avg(ST_X(point)) OVER whole, avg(ST_Y(point)) OVER whole, 4326), edge_id
)
SELECT name, is_exact, ARRAY[ST_X(point), ST_Y(point)] AS point,
       (SELECT name FROM (SELECT name FROM edge ORDER BY geom <-> point LIMIT 40) AS other WHERE name <> middle.name LIMIT 1) AS near
FROM middle
ORDER BY is_exact DESC, length(name), name, length_m DESC
LIMIT %(most)s;

-- name: crossings
-- Where two streets meet. The junctions of dual carriageways, up to about 100 m apart, are one crossing.
WITH street_end AS MATERIALIZED (
    SELECT side, name, is_exact, junction, point
    FROM unnest(ARRAY[%(one)s, %(other)s]::text[]) WITH ORDINALITY AS given (typed, side)
    CROSS JOIN LATERAL _streets_named(typed)
    JOIN edge USING (name)
    CROSS JOIN LATERAL (VALUES (source, ST_StartPoint(geom)), (target, ST_EndPoint(geom))) AS ends (junction, point)
    WHERE component IS NOT NULL
), meeting AS (
    SELECT one.name || ' & ' || other.name AS name, one.is_exact AND other.is_exact AS is_exact, junction, one.point,
           ST_ClusterDBSCAN(one.point, 0.001, 1) OVER (PARTITION BY one.name, other.name) AS crossing
    FROM street_end AS one JOIN street_end AS other USING (junction)
    WHERE one.side = 1 AND other.side = 2 AND one.name <> other.name
)
SELECT DISTINCT ON (is_exact, name, crossing) name, is_exact, ARRAY[ST_X(point), ST_Y(point)] AS point, NULL AS near
FROM meeting
ORDER BY is_exact DESC, name, crossing, junction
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
       is_pinned, verdict, coalesce((SELECT figures FROM model AS twin WHERE twin.id = model.held_out_id), figures) AS training_figures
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
WITH keyed AS (
    SELECT id, driver_id, status, reason, _search_key(driver_id) AS driver_key, _search_key(name) AS name_key FROM trip OFFSET 0
), found AS MATERIALIZED (
    SELECT id, CASE
        WHEN driver_id = trim(%(search)s) THEN 1 WHEN driver_key = sought THEN 2 WHEN name_key = sought THEN 3
        WHEN strpos(driver_key, sought) > 0 THEN 4 ELSE 5
    END AS fit
    FROM keyed, _search_key(%(search)s) AS sought
    WHERE strpos(driver_key, sought) > 0 OR strpos(name_key, sought) > 0
       OR status = sought OR starts_with(_search_key(reason), sought)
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
       ) AS pieces
FROM trip
WHERE id = %s::bigint;

-- name: trip_query
SELECT route_query.id, trip.name, ST_X(driven.origin), ST_Y(driven.origin), ST_X(driven.destination),
       ST_Y(driven.destination), trip.depart_at, trip.driver_id
FROM trip
JOIN driven_route AS driven ON driven.trip_id = trip.id AND leg = 0
LEFT JOIN route_query ON route_query.trip_id = trip.id
WHERE trip.id = %s::bigint;

-- name: similarities
-- As in trip_comparison: to the longest piece as it was driven, spurs included.
SELECT path_similarity(
    path.edge_ids::integer[], driven.edge_ids,
    path.start_fraction, path.end_fraction, driven.start_fraction, driven.end_fraction
)
FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS path (edge_ids, start_fraction, end_fraction, number)
CROSS JOIN (SELECT * FROM matched_path WHERE trip_id = %(trip_id)s::bigint ORDER BY length_m DESC, piece LIMIT 1) AS driven
ORDER BY number;
