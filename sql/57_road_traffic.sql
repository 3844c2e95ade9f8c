CREATE FUNCTION pathrank.road_traffic_at(moment timestamptz)
RETURNS TABLE (edge_id integer, road_id text, name text, time_factor float8, is_jammed boolean, seen_at timestamptz, geom geometry)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    least_factor CONSTANT float8 := 1.1;
    seen traffic_state := _traffic_at(moment);
BEGIN
    RETURN QUERY
    SELECT id, edge.road_id, edge.name, factor, id = ANY (seen.jammed_edge_ids) AND _is_jam(_road_factor(seen, id, 0)),
           moment - make_interval(secs => seen.age_s), edge.geom
    FROM unnest(seen.edge_ids) AS listed (id) JOIN edge USING (id),
         LATERAL (SELECT _town_factor(seen, 0) * _road_factor(seen, id, 0) OFFSET 0) AS its (factor)
    WHERE id = original_id AND NOT is_ferry AND greatest(factor, 1 / factor) >= least_factor;
END $$;
COMMENT ON FUNCTION pathrank.road_traffic_at IS 'The rows of road_traffic at another moment.';

CREATE VIEW pathrank.road_traffic AS
SELECT edge_id AS ogc_fid, edge_id, road_id, name, time_factor, is_jammed, seen_at, geom::geometry(LineString, 4326)
FROM pathrank.road_traffic_at(statement_timestamp());
COMMENT ON VIEW pathrank.road_traffic IS 'The edges that vehicles have just driven, and that are slower or faster than usual by a tenth.';
COMMENT ON COLUMN pathrank.road_traffic.ogc_fid IS 'Key; equal to edge_id.';
COMMENT ON COLUMN pathrank.road_traffic.edge_id IS 'Refers to edge.id.';
COMMENT ON COLUMN pathrank.road_traffic.road_id IS 'Your id of its road.';
COMMENT ON COLUMN pathrank.road_traffic.name IS 'The road''s name.';
COMMENT ON COLUMN pathrank.road_traffic.time_factor IS 'How many times as long as usual it takes now.';
COMMENT ON COLUMN pathrank.road_traffic.is_jammed IS 'Routes avoid it.';
COMMENT ON COLUMN pathrank.road_traffic.seen_at IS 'No later position counts.';
COMMENT ON COLUMN pathrank.road_traffic.geom IS 'Its line, in the direction of travel.';
