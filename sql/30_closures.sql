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

CREATE FUNCTION pathrank._apply_closures(query_ids bigint[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    outdated bigint[];
    affected bigint[];
BEGIN
    WITH asked AS MATERIALIZED (
        SELECT id, closed_roads AS before, pathrank._closed_roads(depart_at) AS closed
        FROM pathrank.route_query
        WHERE trip_id IS NULL AND (query_ids IS NULL OR id = ANY (query_ids))
          AND (closed_roads <> '{}' OR EXISTS (SELECT FROM pathrank.closure))
    )
    SELECT array_agg(id), array_agg(id) FILTER (WHERE NOT before <@ closed OR EXISTS (
               SELECT FROM pathrank.candidate_search JOIN pathrank.candidate_path USING (candidate_set_id, query_id)
               WHERE query_id = asked.id AND edge_ids && ARRAY(SELECT id FROM pathrank.edge WHERE road_id = ANY (closed))
           ))
    INTO outdated, affected
    FROM asked
    WHERE before <> closed;
    IF query_ids IS NULL THEN
        outdated := affected;  -- the others then stay as they are when the road opens again
    END IF;
    IF outdated IS NOT NULL THEN
        -- In the order in which rankers lock.
        LOCK TABLE pathrank.ranked_path IN ROW EXCLUSIVE MODE;
        PERFORM FROM pathrank.route_query WHERE id = ANY (outdated) ORDER BY id FOR NO KEY UPDATE;
        DELETE FROM pathrank.ranked_path WHERE query_id = ANY (affected);
        DELETE FROM pathrank.candidate_search WHERE query_id = ANY (affected);
        UPDATE pathrank.route_query SET closed_roads = pathrank._closed_roads(depart_at) WHERE id = ANY (outdated);
        UPDATE pathrank.route_query SET status = 'new', reason = NULL WHERE id = ANY (affected);
    END IF;
END $$;
COMMENT ON FUNCTION pathrank._apply_closures IS
    'An asked query is new again if one of its candidates is now closed, or a road that its search avoided is open. '
    'Given the queries that are about to be searched, it also notes what each must avoid.';

CREATE FUNCTION pathrank._closures_changed() RETURNS trigger
-- With its owner's rights, as a role that may close a road need not have any on candidates and rankings.
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pathrank._apply_closures();
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._closures_changed IS 'Trigger: has the queries that a closure affects ranked again.';
REVOKE EXECUTE ON FUNCTION pathrank._closures_changed FROM PUBLIC;

CREATE TRIGGER reopen_queries AFTER INSERT OR DELETE OR TRUNCATE OR UPDATE OF road_id, starts_at, ends_at ON pathrank.closure
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._closures_changed();
