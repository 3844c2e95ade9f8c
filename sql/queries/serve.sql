-- name: set_up_session
SELECT set_config('default_transaction_read_only', 'on', false), set_config('statement_timeout', %s, false);

-- name: fastest
-- The first route of `--by fastest`, which needs no layer of noise.
SELECT edge_ids, start_fraction, end_fraction
FROM candidate_set
CROSS JOIN LATERAL _find_candidates(
    ARRAY[ST_Point(%(from_lon)s, %(from_lat)s, 4326)], ARRAY[ST_Point(%(to_lon)s, %(to_lat)s, 4326)],
    cost_set_id, 1, strategy || '{"layers": 1}'
)
WHERE candidate_set.id = (SELECT candidate_set_id FROM model WHERE name = 'fastest' ORDER BY id DESC LIMIT 1);

-- name: totals
SELECT length_m, travel_time_s, fuel_ml, ST_AsBinary(geom)
FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS path (edge_ids, start_fraction, end_fraction, number)
CROSS JOIN LATERAL _path_totals(edge_ids::integer[], start_fraction, end_fraction, %(cost_set_id)s, %(slot)s)
ORDER BY number;

-- name: steps
-- A row for each edge of each path, with the turn onto it.
SELECT number, edge.name, road_class, share * edge.length_m, share * edge_cost.travel_time_s[%(slot)s],
       share * edge_cost.cost_s[%(slot)s], coalesce(turn_cost.cost_s[%(slot)s], 0), coalesce(angle_deg, 0),
       coalesce(is_u_turn, false),
       EXISTS (SELECT FROM turn AS other WHERE from_edge = turn.from_edge AND id <> turn.id AND NOT is_u_turn),
       trip_count,
       ST_AsBinary(CASE WHEN share = 1 THEN geom ELSE _line_part(geom, from_fraction, to_fraction) END)
FROM (
    SELECT number, piece.*, to_fraction - from_fraction AS share,
           lag(edge_id) OVER (PARTITION BY number ORDER BY step) AS previous_id
    FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
        WITH ORDINALITY AS path (edge_ids, start_fraction, end_fraction, number)
    CROSS JOIN LATERAL _path_pieces(edge_ids::integer[], start_fraction, end_fraction) AS piece
) AS piece
JOIN edge ON edge.id = piece.edge_id
JOIN edge_cost ON edge_cost.cost_set_id = %(cost_set_id)s AND edge_cost.edge_id = edge.id
LEFT JOIN turn ON turn.from_edge = previous_id AND turn.to_edge = edge.id
LEFT JOIN turn_cost ON turn_cost.cost_set_id = %(cost_set_id)s AND turn_id = turn.id
ORDER BY number, step;

-- name: why_no_route
SELECT why_no_route(ST_Point(%(from_lon)s, %(from_lat)s, 4326), ST_Point(%(to_lon)s, %(to_lat)s, 4326));

-- name: nearest_roads
-- For each point, the nearest place on a road and that road's name; nulls where none is near.
SELECT ST_X(snapped), ST_Y(snapped), gap_m, name
FROM unnest(%s::float8[], %s::float8[]) WITH ORDINALITY AS given (lon, lat, number)
LEFT JOIN LATERAL (
    SELECT * FROM (VALUES (true), (false)) AS side (is_origin), _snap(ST_Point(lon, lat, 4326), is_origin, '{}', 0)
    ORDER BY gap_m LIMIT 1
) AS nearest ON true
LEFT JOIN edge ON edge.id = edge_id
ORDER BY number;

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

-- name: any_road
-- The two ends of a road, each as LON,LAT.
SELECT ST_X(ST_StartPoint(geom)) || ',' || ST_Y(ST_StartPoint(geom)), ST_X(ST_EndPoint(geom)) || ',' || ST_Y(ST_EndPoint(geom))
FROM edge
WHERE component = 1 AND length_m > 20 AND source <> target
LIMIT 1;
