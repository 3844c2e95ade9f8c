-- name: figures
-- Each column, row by row.
SELECT array_agg(travel_time_s), array_agg(length_m), array_agg(travel_time_mean_s), array_agg(travel_time_p10_s),
       array_agg(travel_time_p90_s), CASE WHEN count(note) > 0 THEN array_agg(note) END
FROM travel_time_matrix(
    ARRAY(SELECT ST_Point(lon, lat, 4326) FROM unnest(%(from_lon)s::float8[], %(from_lat)s::float8[]) AS place (lon, lat)),
    ARRAY(SELECT ST_Point(lon, lat, 4326) FROM unnest(%(to_lon)s::float8[], %(to_lat)s::float8[]) AS place (lon, lat)),
    %(depart_at)s::timestamptz, %(closed_roads)s::text[], %(exclude)s::text[], %(with_range)s
);

-- name: near_roads
SELECT ARRAY(
    SELECT EXISTS (SELECT FROM _snap_ends(ST_Point(lon, lat, 4326), NULL, NULL, 0))
    FROM unnest(%s::float8[], %s::float8[]) AS place (lon, lat)
);

-- name: area
SELECT ST_AsBinary(reachable_area(ST_Point(%s, %s, 4326), %s, %s::timestamptz, %s::text[], %s::text[]));

-- name: table
-- The same for OSRM's table service, which has a rule for each coordinate. Its positions are counted from 0.
WITH given AS MATERIALIZED (
    SELECT array_agg(ST_Point(lon, lat, 4326) ORDER BY number) AS places,
           array_agg(jsonb_populate_record(NULL::snap_rule, rule) ORDER BY number) AS rules
    FROM unnest(%(lon)s::float8[], %(lat)s::float8[], %(rules)s::jsonb[]) WITH ORDINALITY AS place (lon, lat, rule, number)
)
SELECT array_agg(travel_time_mean_s), array_agg(length_m), array_agg(DISTINCT note) FILTER (WHERE note IS NOT NULL)
FROM given, _matrix(
    ARRAY(SELECT places[one + 1] FROM unnest(%(sources)s::integer[]) AS one),
    ARRAY(SELECT places[one + 1] FROM unnest(%(destinations)s::integer[]) AS one),
    ARRAY(SELECT rules[one + 1] FROM unnest(%(sources)s::integer[]) AS one),
    ARRAY(SELECT rules[one + 1] FROM unnest(%(destinations)s::integer[]) AS one),
    jsonb_populate_record(NULL::question, %(question)s), false
);

-- name: nearest
-- The open links nearest to a point, with the place on each. With a heading, the edges that run that way.
SELECT ST_X(snapped), ST_Y(snapped), name, source, target
FROM (
    SELECT name, source, target, geom, length_m, ST_Scale(geom, squeeze, 1) AS line, ST_Scale(point, squeeze, 1) AS place, squeeze
    FROM ST_Point(%(lon)s, %(lat)s, 4326) AS point, cosd(%(lat)s) AS squeeze, LATERAL (
        SELECT * FROM edge
        WHERE component IS NOT NULL AND id = original_id AND id <> ALL ((SELECT (_routing_now(jsonb_populate_record(NULL::question, %(question)s))).closed_edges)::integer[])
          AND (%(heading)s::float8 IS NOT NULL OR reverse_id IS NULL OR id < reverse_id)
        ORDER BY geom <-> point, id
        LIMIT 50 + 4 * %(number)s
    ) AS edge
) AS near, ST_LineLocatePoint(line, place) AS along, ST_Scale(ST_LineInterpolatePoint(line, along), 1 / squeeze, 1) AS snapped
WHERE 111195 * ST_Distance(line, place) <= coalesce(%(radius_m)s::float8, 'Infinity')
  AND coalesce(acosd(cosd(_road_heading(geom, along, length_m, true) - %(heading)s::float8)) <= %(within_deg)s::float8, true)
ORDER BY ST_Distance(line, place), source, target
LIMIT %(number)s;
