-- The map's rules that hold only at certain times.

CREATE FUNCTION pathrank._timed_bans(during tstzrange)
RETURNS TABLE (edge_id integer, from_edge integer, penalty_s float8, schedule_id integer, held tstzmultirange)
-- With its owner's rights, as whoever may route must keep to them.
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    cycle_days CONSTANT integer := 10227;  -- 28 years, after which dates fall on the same weekdays again
    zone text;
    start_day date;
BEGIN
    IF NOT EXISTS (SELECT FROM pathrank.schedule) THEN
        RETURN;
    END IF;
    SELECT time_zone, lower(during) AT TIME ZONE time_zone INTO zone, start_day FROM pathrank.network;
    RETURN QUERY
    WITH in_force AS MATERIALIZED (
        SELECT span.schedule_id, tstzmultirange(during) * range_agg(tstzrange(
                   -- A start in the hour that the clocks skip can come out later than its end.
                   least((day + from_minute * interval '1 minute') AT TIME ZONE zone, ends_at), ends_at
               )) AS held
        FROM pathrank.schedule_span AS span,
             generate_series(0, (upper(during) AT TIME ZONE zone)::date - start_day) AS later,
             LATERAL (SELECT start_day + later) AS local (day),
             LATERAL (SELECT (day + to_minute * interval '1 minute') AT TIME ZONE zone) AS until (ends_at)
        WHERE get_bit(days, ((day - first_day) % cycle_days + cycle_days) % cycle_days) = 1
        GROUP BY span.schedule_id
    )
    SELECT ban.edge_id, ban.from_edge, ban.penalty_s, ban.schedule_id, in_force.held
    FROM in_force JOIN pathrank.timed_ban AS ban USING (schedule_id)
    WHERE NOT isempty(in_force.held);
END $$;
COMMENT ON FUNCTION pathrank._timed_bans IS
    'The rows of timed_ban that hold at some time in a bounded span, each with the times within it at which it holds.';
