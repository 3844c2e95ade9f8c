-- name: roads
SELECT id, nullif(name, replace(ref, '; ', ';')), ref, destinations, road_class, is_roundabout, is_ferry, is_toll
FROM edge WHERE id = ANY (%s::integer[]);

-- name: arms
-- The links that meet where each edge leads to the next. A link's bearing is that of its first metres, away from the junction.
SELECT number, (array_agg(near.id ORDER BY leads_out DESC))[1], round(degrees(min(azimuth)))::integer %% 360,
       bool_or(leads_out), bool_or(NOT leads_out),
       bool_or(leads_out AND near.id = ANY (permitted)),
       bool_or(NOT leads_out AND near.id = behind.original_id), bool_or(leads_out AND near.id = ahead.original_id)
FROM unnest(%(behind)s::integer[], %(ahead)s::integer[]) WITH ORDINALITY AS passed (behind_id, ahead_id, number)
JOIN edge AS behind ON behind.id = behind_id
JOIN edge AS ahead ON ahead.id = ahead_id
CROSS JOIN LATERAL (
    SELECT array_agg(original_id) || ahead.original_id FROM turn JOIN edge ON edge.id = to_edge WHERE from_edge = behind_id AND NOT is_u_turn
) AS turns (permitted)
CROSS JOIN LATERAL (
    SELECT edge.id, reverse_id, leads_out, coalesce(ST_Azimuth(
               ST_PointN(geom, CASE WHEN leads_out THEN 1 ELSE -1 END)::geography,
               ST_LineInterpolatePoint(geom, CASE WHEN leads_out THEN share ELSE 1 - share END)::geography
           ), 0) AS azimuth
    FROM edge, least(%(span_m)s / length_m, CASE WHEN source = target THEN 0.25 ELSE 1 END) AS share,
         LATERAL (VALUES (true, source), (false, target)) AS side (leads_out, node)
    -- In a table of links, the lines of one junction need not touch.
    WHERE geom && ST_Expand(ST_Collect(ST_EndPoint(behind.geom), ST_StartPoint(ahead.geom)), 1e-4)
      AND node = behind.target AND edge.id = original_id
) AS near
GROUP BY number, CASE WHEN leads_out THEN near.id ELSE coalesce(near.reverse_id, -near.id) END
ORDER BY number, 3, 2;
