-- The one door to every way of making candidates.

CREATE FUNCTION pathrank.find_candidates(
    origins geometry[], destinations geometry[], cost_set_id integer, slot integer, strategy jsonb,
    closed_edges integer[] DEFAULT '{}'
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    routing routing := (cost_set_id, slot, strategy ->> 'measure', closed_edges);
BEGIN
    CASE strategy ->> 'name'
    WHEN 'layers' THEN
        RETURN QUERY SELECT * FROM layered_candidates(origins, destinations, routing, (strategy -> 'layers')::integer);
    END CASE;
END $$;
COMMENT ON FUNCTION pathrank.find_candidates IS
    'Candidates for pairs of points in EPSG:4326, by a strategy as candidate_set stores it.';
