-- What daily use needs: figures by day, and servers that let go of deleted trips.

CREATE VIEW pathrank._fresh_day_quality AS
SELECT (coalesce(depart_at, loaded_at) AT TIME ZONE time_zone)::date AS day, count(*) AS trips,
       count(*) FILTER (WHERE break_reason IS NULL AND confidence >= 0.5)::float8 / count(*) AS matched_share,
       count(similarity) AS scored_trips, avg(similarity) AS agreement,
       count(time_error) AS timed_trips, avg(time_error) AS time_error,
       max(model_id) AS model_id, mode() WITHIN GROUP (ORDER BY ranker) AS ranker, avg(is_time_covered::integer)::float8 AS time_covered
FROM pathrank.trip
CROSS JOIN pathrank.network
LEFT JOIN pathrank.trip_source ON trip_source.id = source_id
LEFT JOIN pathrank.matched_piece AS path ON path.trip_id = trip.id AND piece = 1
LEFT JOIN pathrank.trip_score ON trip_score.trip_id = trip.id
WHERE status <> 'new' AND coalesce(depart_at, loaded_at) IS NOT NULL
GROUP BY 1;
COMMENT ON VIEW pathrank._fresh_day_quality IS 'The rows of day_quality, from every trip.';

CREATE VIEW pathrank.quality_by_day AS
SELECT * FROM (
    SELECT * FROM pathrank.day_quality
    UNION ALL
    SELECT * FROM pathrank._fresh_day_quality WHERE NOT EXISTS (SELECT FROM pathrank.day_quality)
) AS either
-- A wrong clock would be the last day for good.
WHERE day <= (SELECT now() AT TIME ZONE time_zone FROM pathrank.network)::date + 1;
COMMENT ON VIEW pathrank.quality_by_day IS 'How the active model did on each day''s trips, before it learned from them.';
COMMENT ON COLUMN pathrank.quality_by_day.day IS 'The local day of departure, or of loading for trips without times.';
COMMENT ON COLUMN pathrank.quality_by_day.trips IS 'All of its trips.';
COMMENT ON COLUMN pathrank.quality_by_day.matched_share IS 'Of those, matched in one piece with a confidence of 0.5 or more.';
COMMENT ON COLUMN pathrank.quality_by_day.scored_trips IS 'Usable trips that a model was scored on; none of the first load.';
COMMENT ON COLUMN pathrank.quality_by_day.agreement IS 'Mean similarity of the first route and the driven one, 0 to 1.';
COMMENT ON COLUMN pathrank.quality_by_day.timed_trips IS 'Scored trips that have times.';
COMMENT ON COLUMN pathrank.quality_by_day.time_error IS 'Mean error of the expected time, as a share of the time taken.';
COMMENT ON COLUMN pathrank.quality_by_day.model_id IS 'The newest model that was scored that day.';
COMMENT ON COLUMN pathrank.quality_by_day.ranker IS 'The name of the model that was scored most.';
COMMENT ON COLUMN pathrank.quality_by_day.time_covered IS 'The share of the timed trips between their 10th and 90th percentile.';

CREATE FUNCTION pathrank._clear_day_quality() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM pathrank.day_quality;
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION pathrank._clear_day_quality FROM PUBLIC;

CREATE TRIGGER clear_day_quality AFTER DELETE OR UPDATE OF status, depart_at, source_id ON pathrank.trip
EXECUTE FUNCTION pathrank._clear_day_quality();
CREATE TRIGGER clear_day_quality AFTER INSERT OR DELETE OR UPDATE ON pathrank.matched_piece EXECUTE FUNCTION pathrank._clear_day_quality();
CREATE TRIGGER clear_day_quality AFTER INSERT OR DELETE OR UPDATE ON pathrank.trip_score EXECUTE FUNCTION pathrank._clear_day_quality();
CREATE TRIGGER clear_day_quality AFTER UPDATE OF time_zone ON pathrank.network EXECUTE FUNCTION pathrank._clear_day_quality();

CREATE FUNCTION pathrank._reload_models() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    UPDATE pathrank.model SET revision = revision + 1
    WHERE trip_ids <> '{}' AND EXISTS (SELECT FROM deleted WHERE split IS NOT NULL);
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._reload_models IS 'Trigger: servers and followers hold past trips in memory, and must drop deleted ones.';
REVOKE EXECUTE ON FUNCTION pathrank._reload_models FROM PUBLIC;

CREATE TRIGGER reload_models AFTER DELETE ON pathrank.trip REFERENCING OLD TABLE AS deleted
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._reload_models();

CREATE FUNCTION pathrank._drop_costs() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    DELETE FROM pathrank.edge_cost WHERE cost_set_id = OLD.id;
    DELETE FROM pathrank.turn_cost WHERE cost_set_id = OLD.id;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._drop_costs IS
    'Deletes a cost set''s rows with it. Foreign keys would do that too, but take as long to check as the rows to write.';
REVOKE ALL ON FUNCTION pathrank._drop_costs FROM PUBLIC;

CREATE TRIGGER drop_costs AFTER DELETE ON pathrank.cost_set FOR EACH ROW EXECUTE FUNCTION pathrank._drop_costs();
