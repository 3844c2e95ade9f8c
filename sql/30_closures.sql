-- The roads that the table closure closes.

CREATE FUNCTION pathrank._closed_roads(depart_at timestamptz) RETURNS text[]
-- With its owner's rights: whoever may route must keep to closures, but need not read their notes.
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN ARRAY(
    SELECT DISTINCT road_id FROM pathrank.closure
    WHERE tstzrange(starts_at, ends_at) @> CASE WHEN isfinite(depart_at) THEN depart_at ELSE statement_timestamp() END
    ORDER BY road_id
);
COMMENT ON FUNCTION pathrank._closed_roads IS 'The ids of the roads that are closed at an instant; now, for null.';

CREATE FUNCTION pathrank.closed_edges(depart_at timestamptz DEFAULT NULL) RETURNS integer[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(SELECT id FROM pathrank.edge WHERE road_id IN (SELECT unnest(pathrank._closed_roads(depart_at))) ORDER BY id);
COMMENT ON FUNCTION pathrank.closed_edges IS 'The edges that the table closure closes at an instant; now, for null.';

CREATE FUNCTION pathrank._check_closure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pathrank._edges_of_roads(ARRAY[NEW.road_id]);
    RETURN NEW;
END $$;
COMMENT ON FUNCTION pathrank._check_closure IS 'Trigger: refuses to close a road that the map does not have.';
REVOKE EXECUTE ON FUNCTION pathrank._check_closure FROM PUBLIC;

CREATE TRIGGER check_road BEFORE INSERT OR UPDATE OF road_id ON pathrank.closure
FOR EACH ROW EXECUTE FUNCTION pathrank._check_closure();
