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
       ) AS drivers
FROM network;

-- name: models
-- The active model, and the newest of each name. Where one was refitted on all trips, it stands for the first fit.
SELECT name, kind, is_active, created_at, cardinality(trip_ids) AS trips_seen, figures
FROM model
WHERE is_active OR id IN (SELECT max(id) FROM model GROUP BY name)
      AND NOT EXISTS (SELECT FROM model AS refitted WHERE refitted.held_out_id = model.id)
ORDER BY id;

-- name: trips
SELECT id, name, driver_id, depart_at, status, reason
FROM trip
WHERE %(search)s = '' OR strpos(lower(name), lower(%(search)s)) > 0 OR driver_id = %(search)s
   OR starts_with(reason, %(search)s) OR status = %(search)s
ORDER BY id DESC
LIMIT %(most)s;

-- name: trip
SELECT id, name, driver_id, depart_at, status, reason, split, ST_AsGeoJSON(ST_Force2D(fixes), 6)::json AS fixes,
       ARRAY(
           SELECT json_build_object(
               'type', 'Feature', 'geometry', ST_AsGeoJSON(geom, 7)::json, 'properties', json_build_object(
                   'length_m', length_m, 'time_s', times_s[cardinality(times_s)] - times_s[1],
                   'confidence', confidence, 'break_reason', break_reason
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
JOIN driven_route AS driven ON driven.trip_id = trip.id
LEFT JOIN route_query ON route_query.trip_id = trip.id
WHERE trip.id = %s::bigint;

-- name: similarities
SELECT path_similarity(
    path.edge_ids::integer[], driven.edge_ids,
    path.start_fraction, path.end_fraction, driven.start_fraction, driven.end_fraction
)
FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS path (edge_ids, start_fraction, end_fraction, number)
JOIN driven_route AS driven ON trip_id = %(trip_id)s::bigint
ORDER BY number;
