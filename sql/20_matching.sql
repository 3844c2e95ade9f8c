CREATE VIEW pathrank.matched_edge AS
SELECT trip.name AS trip_name,
       trip.driver_id,
       path.piece,
       step.position::integer AS position,
       edge.road_id,
       trip.depart_at + make_interval(secs => path.times_s[step.position]) AS entered_at,
       trip.depart_at + make_interval(secs => path.times_s[step.position + 1]) AS left_at,
       path.times_s[step.position + 1] - path.times_s[step.position] AS duration_s,
       edge.length_m * (
           CASE WHEN step.position = cardinality(path.edge_ids) THEN path.end_fraction ELSE 1 END
           - CASE WHEN step.position = 1 THEN path.start_fraction ELSE 0 END
       ) AS length_m,
       path.confidence,
       path.trip_id,
       step.edge_id
FROM pathrank.matched_piece AS path
JOIN pathrank.trip ON trip.id = path.trip_id
CROSS JOIN LATERAL unnest(path.edge_ids) WITH ORDINALITY AS step (edge_id, position)
JOIN pathrank.edge ON edge.id = step.edge_id;

COMMENT ON VIEW pathrank.matched_edge IS 'Each edge that a trip drove, with its times, by your own ids.';
COMMENT ON COLUMN pathrank.matched_edge.trip_name IS 'Your id of the trip.';
COMMENT ON COLUMN pathrank.matched_edge.piece IS 'The unbroken piece of the trip, from 1.';
COMMENT ON COLUMN pathrank.matched_edge.position IS 'Position in the piece, from 1.';
COMMENT ON COLUMN pathrank.matched_edge.entered_at IS 'Interpolated between fixes; null without times.';
COMMENT ON COLUMN pathrank.matched_edge.left_at IS 'Interpolated between fixes; null without times.';
COMMENT ON COLUMN pathrank.matched_edge.duration_s IS 'Time on the edge, stops included.';
COMMENT ON COLUMN pathrank.matched_edge.length_m IS 'The edge''s length, less what lies beyond the piece''s ends.';
COMMENT ON COLUMN pathrank.matched_edge.edge_id IS 'Refers to edge.id.';

CREATE FUNCTION pathrank._is_same_line(one geometry, other geometry, within_deg float8) RETURNS boolean
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN abs(ST_Length(one) - ST_Length(other)) <= 4 * within_deg AND ST_HausdorffDistance(one, other) <= within_deg;
COMMENT ON FUNCTION pathrank._is_same_line IS 'Whether two lines run together, and neither has a spur that the other lacks.';
