-- The asked queries and their rankings, for roles that must not see trips. A query made from a trip gives
-- away where and when a driver went, so these views hide those behind a security barrier. A query for a driver shows
-- that driver's habits, so it is hidden too, from all but its asker and those who may read route_query.

CREATE FUNCTION pathrank._is_shown(driver_id text, asked_by text) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN driver_id IS NULL OR asked_by = current_user OR has_column_privilege('pathrank.route_query'::regclass, 'driver_id', 'SELECT');
COMMENT ON FUNCTION pathrank._is_shown IS 'Whether the present role may see an asked query.';

CREATE FUNCTION pathrank._has_departed(depart_at timestamptz) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN coalesce(isfinite(depart_at) AND depart_at < now(), false);
COMMENT ON FUNCTION pathrank._has_departed IS 'Whether an asked query is past, and so keeps its last ranking.';

CREATE VIEW pathrank.asked_query WITH (security_barrier) AS
SELECT id AS ogc_fid, id, name, origin, destination, depart_at, driver_id, trip_count, status, reason,
       from_heading, to_heading, closed_roads, exclude
FROM pathrank.route_query
WHERE trip_id IS NULL AND pathrank._is_shown(driver_id, asked_by);
COMMENT ON VIEW pathrank.asked_query IS 'The rows of route_query that users asked. It takes INSERT, UPDATE and DELETE.';
COMMENT ON COLUMN pathrank.asked_query.ogc_fid IS 'Key, under the name that GDAL looks for; equal to id.';
COMMENT ON COLUMN pathrank.asked_query.name IS 'Your id of the query.';

CREATE VIEW pathrank.asked_ranking WITH (security_barrier) AS
SELECT route.id AS ogc_fid, asked.id AS query_id, name AS query_name, driver_id, depart_at, rank, score, probability,
       length_m, travel_time_s, fuel_ml, ranker, edge_ids, geom, chance, known_share, travel_time_p10_s, travel_time_p90_s,
       travel_time_mean_s, note
FROM pathrank.route_query AS asked
-- OFFSET 0 keeps a reader's conditions from being tried on trips' routes, where EXPLAIN ANALYZE would count them.
CROSS JOIN LATERAL (
    SELECT * FROM pathrank.ranked_path
    WHERE query_id = asked.id AND model_id = (SELECT id FROM pathrank.model WHERE is_active)
    OFFSET 0
) AS route
WHERE trip_id IS NULL AND pathrank._is_shown(driver_id, asked_by);
COMMENT ON VIEW pathrank.asked_ranking IS 'The active model''s routes for the queries that users asked.';
COMMENT ON COLUMN pathrank.asked_ranking.ogc_fid IS 'Key; ranked_path.id.';
COMMENT ON COLUMN pathrank.asked_ranking.query_name IS 'Your id of the query.';

CREATE FUNCTION pathrank._check_query() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    IF greatest(length(NEW.name), length(NEW.driver_id)) > 500 THEN
        RAISE check_violation USING MESSAGE = 'a query''s name or driver_id is longer than the limit of 500 characters';
    ELSIF NEW.trip_count > 1e9 THEN
        RAISE check_violation USING MESSAGE = 'trip_count is above the limit of 1,000,000,000';
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION pathrank._check_query IS 'Trigger: the limits of a query. A constraint would bind rows stored before it too.';

CREATE TRIGGER check_limits BEFORE INSERT OR UPDATE OF name, driver_id, trip_count ON pathrank.route_query
FOR EACH ROW WHEN (NEW.trip_id IS NULL) EXECUTE FUNCTION pathrank._check_query();

CREATE FUNCTION pathrank._check_queue() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF EXISTS (
        SELECT FROM (SELECT DISTINCT asked_by FROM added) AS asker
        WHERE NOT has_any_column_privilege(asker.asked_by, 'pathrank.route_query', 'INSERT') AND EXISTS (
            SELECT FROM pathrank.route_query WHERE asked_by = asker.asked_by AND status = 'new' AND trip_id IS NULL
            OFFSET 100000
        )
    ) THEN
        RAISE check_violation USING MESSAGE = 'this role would have more than the limit of 100,000 queries waiting';
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._check_queue IS 'Trigger: bounds the queue of a role that may ask only through asked_query.';
REVOKE EXECUTE ON FUNCTION pathrank._check_queue FROM PUBLIC;

CREATE TRIGGER check_queue AFTER INSERT ON pathrank.route_query REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._check_queue();
