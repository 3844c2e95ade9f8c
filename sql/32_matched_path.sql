-- The line is drawn in the view itself, and so with its owner's right to read the edges. A query that leaves it out pays nothing.
CREATE VIEW pathrank.matched_path AS
SELECT id, trip_id, piece, edge_ids, start_fraction, end_fraction, times_s, length_m, confidence, break_reason,
       fix_count, stray_fix_count,
       coalesce(own_line, (
           -- A cut edge meets the next only to within rounding.
           SELECT ST_RemoveRepeatedPoints(ST_MakeLine((
               SELECT CASE WHEN from_fraction = 0 AND to_fraction = 1 THEN geom ELSE pathrank._line_part(geom, from_fraction, to_fraction) END
               FROM pathrank.edge WHERE edge.id = edge_id
           ) ORDER BY step), 1e-12)
           FROM pathrank._path_pieces(edge_ids, start_fraction, end_fraction)
       ))::geometry(LineString, 4326) AS geom
FROM pathrank.matched_piece;
COMMENT ON VIEW pathrank.matched_path IS 'An unbroken piece of a trip, laid on the roads.';
COMMENT ON COLUMN pathrank.matched_path.geom IS 'The line driven.';
