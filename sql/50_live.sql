-- What keeps rankings in step with their queries. `pathrank score --follow` listens on the channel "pathrank".

CREATE FUNCTION pathrank._wake_followers() RETURNS trigger
LANGUAGE plpgsql AS $$
BEGIN
    -- Any role may listen, so the notice carries nothing. A transaction sends it once, however many rows it has.
    NOTIFY pathrank;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._wake_followers IS 'Trigger: tells followers that there may be queries to rank.';

CREATE FUNCTION pathrank._reopen_query() RETURNS trigger
-- With its owner's rights, as a role that may move a query need not have any on candidates and rankings.
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM pathrank.ranked_path WHERE query_id = OLD.id;
    DELETE FROM pathrank.candidate_search WHERE query_id = OLD.id;
    NEW.status := 'new';
    NEW.reason := NULL;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION pathrank._reopen_query IS 'Trigger: a changed query loses its candidates and rankings, and is new again.';
REVOKE EXECUTE ON FUNCTION pathrank._reopen_query FROM PUBLIC;

CREATE TRIGGER reopen_when_changed
BEFORE UPDATE OF origin, destination, depart_at, driver_id, from_heading, to_heading, closed_roads, exclude ON pathrank.route_query
FOR EACH ROW WHEN (
    (OLD.origin::text, OLD.destination::text, OLD.depart_at, OLD.driver_id, OLD.from_heading, OLD.to_heading, OLD.closed_roads, OLD.exclude)
    IS DISTINCT FROM (NEW.origin::text, NEW.destination::text, NEW.depart_at, NEW.driver_id, NEW.from_heading, NEW.to_heading, NEW.closed_roads, NEW.exclude)
)
EXECUTE FUNCTION pathrank._reopen_query();

CREATE TRIGGER wake_when_asked AFTER INSERT OR UPDATE ON pathrank.route_query
FOR EACH ROW WHEN (NEW.status = 'new' AND NEW.trip_id IS NULL) EXECUTE FUNCTION pathrank._wake_followers();

CREATE TRIGGER wake_when_activated AFTER INSERT OR UPDATE OF is_active ON pathrank.model
FOR EACH ROW WHEN (NEW.is_active) EXECUTE FUNCTION pathrank._wake_followers();
