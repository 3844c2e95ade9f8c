-- name: roads
-- While a newer map is stored: each closure's edges on the old map, and those that bear its road's id on the new.
SELECT id, road_id, coalesce(edge_ids, '{}'), ARRAY(SELECT id FROM edge WHERE road_id = closure.road_id)
FROM closure LEFT JOIN (SELECT road_id, array_agg(edge_id) AS edge_ids FROM old_road GROUP BY 1) AS before USING (road_id);

-- name: move
-- Onto the roads of these edges. The row itself keeps its road's id if it can.
WITH onto AS MATERIALIZED (
    SELECT road.id AS new_id, starts_at, ends_at, note, row_number() OVER (ORDER BY road.id <> road_id, road.id) = 1 AS is_first
    FROM closure, (SELECT DISTINCT road_id FROM edge WHERE id = ANY (%(edge_ids)s::integer[])) AS road (id)
    WHERE closure.id = %(id)s
), moved AS (
    UPDATE closure SET road_id = new_id FROM onto WHERE id = %(id)s AND is_first AND road_id <> new_id
)
INSERT INTO closure (road_id, starts_at, ends_at, note) SELECT new_id, starts_at, ends_at, note FROM onto WHERE NOT is_first;

-- name: state
-- Changes when a closure is written, starts or ends.
SELECT md5(coalesce(array_agg(closure ORDER BY id)::text, '') || _closed_roads(NULL)::text) FROM closure;

-- name: on_path
-- The first closed road that a path drives more than a metre of.
SELECT road_id FROM _path_pieces(%s::integer[], %s, %s) JOIN edge ON edge.id = edge_id
WHERE road_id IN (SELECT unnest(_closed_roads(%s::timestamptz))) AND (to_fraction - from_fraction) * length_m > 1
ORDER BY step LIMIT 1;
