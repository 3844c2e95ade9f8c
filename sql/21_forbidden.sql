CREATE VIEW pathrank.forbidden_passage AS
SELECT trip.name AS trip_name,
       trip.driver_id,
       trip.depart_at + make_interval(secs => path.times_s[step.position]) AS entered_at,
       edge.road_id,
       edge.name AS road_name,
       coalesce(edge.forbidden_by, barrier.forbidden_by) AS forbidden_by,
       edge.forbidden_by IS NULL AS is_barrier,
       path.confidence,
       path.trip_id,
       edge.id AS edge_id,
       edge.geom
FROM pathrank.matched_piece AS path
JOIN pathrank.trip ON trip.id = path.trip_id
CROSS JOIN LATERAL unnest(path.edge_ids, path.edge_ids[2:]) WITH ORDINALITY AS step (edge_id, next_id, position)
JOIN pathrank.edge ON edge.id = step.edge_id
LEFT JOIN pathrank.forbidden_turn AS barrier ON (barrier.from_edge, barrier.to_edge) = (step.edge_id, step.next_id)
WHERE coalesce(edge.forbidden_by, barrier.forbidden_by) IS NOT NULL;

COMMENT ON VIEW pathrank.forbidden_passage IS 'Each time that a trip drove an edge, or passed a barrier, that its vehicle may not.';
COMMENT ON COLUMN pathrank.forbidden_passage.trip_name IS 'Your id of the trip.';
COMMENT ON COLUMN pathrank.forbidden_passage.entered_at IS 'When it entered the edge; null without times.';
COMMENT ON COLUMN pathrank.forbidden_passage.road_name IS 'The road''s name.';
COMMENT ON COLUMN pathrank.forbidden_passage.forbidden_by IS '''height'', ''width'', ''length'', ''weight'' or ''access''.';
COMMENT ON COLUMN pathrank.forbidden_passage.is_barrier IS 'Whether the edge is permitted, and the barrier at its end is not.';
COMMENT ON COLUMN pathrank.forbidden_passage.edge_id IS 'Refers to edge.id.';
