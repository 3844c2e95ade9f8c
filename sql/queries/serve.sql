-- name: set_up_session
SELECT set_config('default_transaction_read_only', 'on', false), set_config('statement_timeout', %s, false);

-- name: allow_time
SELECT set_config('statement_timeout', %s, true);

-- name: fastest
-- The first route of `--by fastest`, which needs no layer of noise.
SELECT edge_ids, start_fraction, end_fraction
FROM candidate_set, _find_candidates(ARRAY[jsonb_populate_record(NULL::question, %s)], cost_set_id, strategy || '{"layers": 1}')
WHERE candidate_set.id = (SELECT candidate_set_id FROM model WHERE name = 'fastest' ORDER BY id DESC LIMIT 1);

-- name: steps
-- A row for each edge of each path, with the turn onto it. Where the vehicle drives through an end, that takes no time.
-- Times are means, as steps get added up.
WITH departure AS MATERIALIZED (
    SELECT time_slot(depart_at) AS slot, _timing_of(question) AS timing FROM jsonb_populate_record(NULL::question, %(question)s) AS question
)
SELECT number, edge.name, road_class, share * edge.length_m, (time_s - passed_ends * (timing).ends_s / 2) * (timing).mean_factor,
       share * edge_cost.cost_s[slot], coalesce(turn_cost.cost_s[slot], 0), coalesce(angle_deg, 0),
       coalesce(is_u_turn, false),
       EXISTS (SELECT FROM turn AS other WHERE from_edge = turn.from_edge AND id <> turn.id AND NOT is_u_turn),
       trip_count,
       ST_AsBinary(CASE WHEN share = 1 THEN geom ELSE _line_part(geom, from_fraction, to_fraction) END),
       share * edge_cost.travel_time_s[slot],
       CASE WHEN from_fraction = 0 THEN source ELSE 0 END, CASE WHEN to_fraction = 1 THEN target ELSE 0 END, edge.id
FROM (
    SELECT departure.*, number, piece.*, to_fraction - from_fraction AS share, edges[step - 1] AS previous_id,
           (step = 1 AND NOT %(pulls_away)s)::integer + (step = cardinality(edges) AND NOT %(pulls_up)s)::integer AS passed_ends
    FROM departure, unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
        WITH ORDINALITY AS path (edge_ids, start_fraction, end_fraction, number)
    CROSS JOIN LATERAL (SELECT edge_ids::integer[] OFFSET 0) AS parsed (edges)
    CROSS JOIN LATERAL _piece_times(edges, start_fraction, end_fraction, timing) AS piece
    OFFSET 0
) AS piece
JOIN edge ON edge.id = piece.edge_id
JOIN edge_cost ON edge_cost.cost_set_id = %(cost_set_id)s AND edge_cost.edge_id = edge.id
LEFT JOIN turn ON turn.from_edge = previous_id AND turn.to_edge = edge.id
LEFT JOIN turn_cost ON turn_cost.cost_set_id = %(cost_set_id)s AND turn_id = turn.id
ORDER BY number, step;

-- name: nearest_roads
-- For each point, the nearest place on a road that its rule allows and that road's name; nulls where none is near.
SELECT ST_X(snapped), ST_Y(snapped), name
FROM unnest(%s::float8[], %s::float8[], %s::jsonb[]) WITH ORDINALITY AS given (lon, lat, rule, number)
LEFT JOIN LATERAL (
    SELECT snap.* FROM ST_Point(lon, lat, 4326) AS place, jsonb_populate_record(NULL::snap_rule, rule) AS its_rule,
                       _snap_ends(place, place, (SELECT _routing_now(jsonb_populate_record(NULL::question, %s))), 0, its_rule, its_rule) AS snap
    ORDER BY gap_m LIMIT 1
) AS nearest ON true
LEFT JOIN edge ON edge.id = edge_id
ORDER BY number;

-- name: far_roads
-- For each point, the nearest place on an open street, however far; nulls where there is none.
WITH closed AS MATERIALIZED (
    SELECT coalesce((_routing_now(jsonb_populate_record(NULL::question, %(question)s))).closed_edges, '{}') AS ids
), street AS NOT MATERIALIZED (
    SELECT id, geom FROM edge
    WHERE component IS NOT NULL AND id = original_id AND id <> ALL ((SELECT ids FROM closed)::integer[])
      AND NOT is_grade_separated AND road_class NOT IN ('motorway', 'motorway_link')
)
SELECT ST_X(found), ST_Y(found)
FROM unnest(%(lon)s::float8[], %(lat)s::float8[]) WITH ORDINALITY AS given (lon, lat, number)
LEFT JOIN LATERAL (
    SELECT ST_Scale(ST_ClosestPoint(line, flat), 1 / nullif(squeeze, 0), 1) AS found
    FROM ST_Point(lon, lat, 4326) AS place, cosd(lat) AS squeeze, ST_Scale(place, squeeze, 1) AS flat,
         -- The index measures in degrees, so its nearest only bounds the search.
         LATERAL (
             SELECT ST_Distance(ST_Scale(geom, squeeze, 1), flat) AS within_deg FROM street ORDER BY geom <-> place LIMIT 1
         ) AS bound,
         LATERAL (
             SELECT id, ST_Scale(geom, squeeze, 1) AS line FROM street
             WHERE geom && ST_Expand(place, within_deg / nullif(squeeze, 0), within_deg) OFFSET 0
         ) AS near
    ORDER BY ST_Distance(line, flat), id
    LIMIT 1
) AS nearest ON true
ORDER BY number;

-- name: listed_roads
-- Each text is the id of a road or, failing that, a list of ids with commas.
SELECT ARRAY(
    SELECT unnest(CASE WHEN EXISTS (SELECT FROM edge WHERE road_id = given) THEN ARRAY[given] ELSE string_to_array(given, ',') END)
    FROM unnest(%s::text[]) AS given
);

-- name: any_road
-- The two ends of a road, each as LON,LAT.
SELECT ST_X(ST_StartPoint(geom)) || ',' || ST_Y(ST_StartPoint(geom)), ST_X(ST_EndPoint(geom)) || ',' || ST_Y(ST_EndPoint(geom))
FROM edge
WHERE component = 1 AND length_m > 20 AND source <> target
LIMIT 1;
