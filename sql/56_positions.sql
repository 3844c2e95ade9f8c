-- From the positions that users write to live_fix, which pathrank/live/ works on.
-- The triggers have their owner's rights, so that a tracker's role needs only INSERT on vehicle_position.

CREATE FUNCTION pathrank._vehicle(driver_id text) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN getdatabaseencoding() = 'UTF8' THEN normalize(btrim(driver_id, E' \t\r\n')) ELSE btrim(driver_id, E' \t\r\n') END;
COMMENT ON FUNCTION pathrank._vehicle IS 'A driver''s id as ingest stores it.';

CREATE FUNCTION pathrank._add_fixes(positions pathrank.vehicle_position[]) RETURNS void
LANGUAGE sql VOLATILE
BEGIN ATOMIC
    INSERT INTO pathrank.live_fix (driver_id, recorded_at, geom)
    SELECT vehicle, recorded_at, geom
    FROM unnest(positions), pathrank._vehicle(driver_id) AS vehicle
    WHERE length(vehicle) BETWEEN 1 AND 500 AND recorded_at BETWEEN '1980-01-07 UTC' AND clock_timestamp() + interval '1 day'
      AND pathrank._is_on_earth(geom) AND (ST_X(geom), ST_Y(geom)) <> (0, 0) AND NOT EXISTS (
          SELECT FROM pathrank.forgotten
          WHERE (driver_digest IS NULL OR driver_digest = sha256(convert_to(vehicle, 'UTF8')))
            AND recorded_at < forgotten_at AND tstzrange(since, before) @> recorded_at
      )
    ORDER BY 1, 2  -- in which concurrent writers lock
    ON CONFLICT DO NOTHING;
END;
COMMENT ON FUNCTION pathrank._add_fixes IS 'Queues those of the positions that are possible, new and not forgotten.';

CREATE FUNCTION pathrank._drop_fixes(vehicles text[], times timestamptz[]) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
BEGIN
    LOCK TABLE live_profile IN SHARE ROW EXCLUSIVE MODE;  -- as `pathrank live` does for each batch
    WITH gone AS (
        DELETE FROM live_fix WHERE (driver_id, recorded_at) IN (SELECT * FROM unnest(vehicles, times))
        RETURNING driver_id, recorded_at
    ), unseen AS (
        -- Sections reach back a few minutes, and traffic an hour.
        UPDATE traffic SET (is_stale, vehicles, town, town_variance, edge_ids, roads, jammed_edge_ids) = (true, NULL, NULL, NULL, NULL, NULL, NULL)
        WHERE (SELECT range_agg(tstzrange(recorded_at, recorded_at + interval '70 min')) FROM gone) @> seen_at
    )
    UPDATE live_fix SET (role, edge_id, fraction, taken_s, usual_s, edge_ids, shares) = (0, NULL, NULL, NULL, NULL, NULL, NULL)
    FROM (SELECT driver_id, min(recorded_at) AS since FROM gone GROUP BY 1) AS first
    WHERE live_fix.driver_id = first.driver_id AND recorded_at > since
      AND NOT EXISTS (SELECT FROM gone WHERE (gone.driver_id, gone.recorded_at) = (live_fix.driver_id, live_fix.recorded_at));
END $$;
COMMENT ON FUNCTION pathrank._drop_fixes IS 'Deletes fixes, and blanks all that was worked out from them until that is done anew.';

CREATE FUNCTION pathrank._positions_changed() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF TG_OP = 'TRUNCATE' THEN
        PERFORM pathrank._drop_fixes(array_agg(driver_id), array_agg(recorded_at)) FROM pathrank.live_fix;
    -- Positions that have become trips are still true.
    ELSIF TG_OP <> 'INSERT' AND current_setting('pathrank.keeps_fixes', true) IS DISTINCT FROM 'on' THEN
        PERFORM pathrank._drop_fixes(array_agg(pathrank._vehicle(driver_id)), array_agg(recorded_at)) FROM removed HAVING count(*) > 0;
        PERFORM pathrank._add_fixes(ARRAY(
            SELECT twin FROM pathrank.vehicle_position AS twin WHERE (driver_id, recorded_at) IN (SELECT driver_id, recorded_at FROM removed)
        ));
    END IF;
    IF TG_OP IN ('INSERT', 'UPDATE') THEN
        -- An array has a limit, and a COPY none.
        PERFORM pathrank._add_fixes(array_agg((driver_id, recorded_at, geom)::pathrank.vehicle_position))
        FROM (SELECT *, row_number() OVER () / 100000 AS batch FROM added) AS numbered GROUP BY batch;
    END IF;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._positions_changed IS 'Trigger: keeps live_fix in step with vehicle_position.';
REVOKE EXECUTE ON FUNCTION pathrank._positions_changed FROM PUBLIC;

CREATE TRIGGER when_inserted AFTER INSERT ON pathrank.vehicle_position REFERENCING NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._positions_changed();

CREATE TRIGGER when_updated AFTER UPDATE ON pathrank.vehicle_position REFERENCING OLD TABLE AS removed NEW TABLE AS added
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._positions_changed();

CREATE TRIGGER when_deleted AFTER DELETE ON pathrank.vehicle_position REFERENCING OLD TABLE AS removed
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._positions_changed();

CREATE TRIGGER when_truncated AFTER TRUNCATE ON pathrank.vehicle_position
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._positions_changed();
