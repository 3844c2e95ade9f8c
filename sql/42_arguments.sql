-- What the routing functions do with their arguments.

CREATE FUNCTION pathrank._checked_k(k integer) RETURNS integer
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE AS $$
BEGIN
    IF k NOT BETWEEN 1 AND 20 THEN
        RAISE invalid_parameter_value USING MESSAGE = format('k is %s, and must lie between 1 and the limit of 20 routes', k);
    END IF;
    RETURN coalesce(k, 3);
END $$;
COMMENT ON FUNCTION pathrank._checked_k IS 'The number of routes asked for, 3 if null; an error outside the limits.';

CREATE FUNCTION pathrank._edges_of_roads(road_ids text[]) RETURNS integer[]
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
DECLARE
    unknown text := (
        SELECT given FROM unnest(road_ids) AS given
        WHERE given IS NOT NULL AND NOT EXISTS (SELECT FROM pathrank.edge WHERE road_id = given) LIMIT 1
    );
BEGIN
    -- A mistyped id must not send traffic down the road that was meant.
    IF unknown IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no road has the id %L', unknown),
            HINT = 'Closed roads are values of pathrank.edge.road_id.';
    END IF;
    RETURN ARRAY(SELECT id FROM pathrank.edge WHERE road_id = ANY (road_ids));
END $$;
COMMENT ON FUNCTION pathrank._edges_of_roads IS 'The edges of roads given by your ids; an error for an unknown one.';
