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
