-- Journeys. `pathrank live` calls _follow_journey() for each whose vehicle has a new position.

CREATE FUNCTION pathrank._start_journey() RETURNS trigger
-- With its owner's rights, as a role that gives destinations need not see positions.
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    IF NOT pathrank._is_on_earth(NEW.destination) THEN
        RAISE check_violation USING MESSAGE = 'a journey''s destination is not a longitude and a latitude in degrees';
    END IF;
    DELETE FROM pathrank.journey_state WHERE journey_id = NEW.id;
    INSERT INTO pathrank.journey_state (journey_id, vehicle, started_at)
    SELECT NEW.id, vehicle, (SELECT max(recorded_at) FROM pathrank.live_fix WHERE driver_id = vehicle AND recorded_at <= clock_timestamp())
    FROM pathrank._vehicle(NEW.driver_id) AS vehicle;
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._start_journey IS 'Trigger: a journey starts from its vehicle''s last position.';
REVOKE EXECUTE ON FUNCTION pathrank._start_journey FROM PUBLIC;

CREATE TRIGGER start_when_given AFTER INSERT ON pathrank.journey FOR EACH ROW EXECUTE FUNCTION pathrank._start_journey();

CREATE TRIGGER start_when_changed AFTER UPDATE ON pathrank.journey
FOR EACH ROW WHEN ((OLD.driver_id, OLD.destination::text) IS DISTINCT FROM (NEW.driver_id, NEW.destination::text))
EXECUTE FUNCTION pathrank._start_journey();

CREATE FUNCTION pathrank._is_silence(gap interval) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN gap > interval '5 min';
COMMENT ON FUNCTION pathrank._is_silence IS 'Whether a vehicle that sends nothing for so long has gone silent.';

CREATE FUNCTION pathrank._cheapest_only() RETURNS jsonb
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (SELECT jsonb_build_object('name', 'layers', 'measure', measure, 'layers', 1) FROM pathrank.sql_ranker);
COMMENT ON FUNCTION pathrank._cheapest_only IS 'The strategy of a journey''s later searches, which take a third as long as a ranking.';

CREATE FUNCTION pathrank._path_sizes(edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing)
RETURNS TABLE (length_m float8, time_s float8, usual_s float8)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT sum((to_fraction - from_fraction) * (SELECT length_m FROM pathrank.edge WHERE id = edge_id)), sum(time_s), sum(usual_s)
    FROM pathrank._piece_times(edge_ids, start_fraction, end_fraction, timing);
END;
COMMENT ON FUNCTION pathrank._path_sizes IS 'A path''s length, its time, and its time with no traffic.';

CREATE FUNCTION pathrank._excess(state pathrank.journey_state, fix pathrank.live_fix, rest_m float8, rest_s float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(
    ((fix).odometer_m - (state).start_odometer_m + rest_m + 200) / ((state).first_length_m + 200),
    ((fix).odometer_s - (state).start_odometer_s + rest_s + 30) / ((state).first_time_s + 30)
) - 1;
COMMENT ON FUNCTION pathrank._excess IS 'As in trip_detour, of what was driven and what is left against the first route.';

CREATE FUNCTION pathrank._with_detour(
    state pathrank.journey_state, fix pathrank.live_fix, rest_s float8, asked pathrank.question, timing pathrank.timing
) RETURNS pathrank.journey_state
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    usual_limit CONSTANT float8 := 0.2;
    back_on_route_share CONSTANT float8 := 0.75;
    confirmed_after CONSTANT interval := '20 s';
    unusual float8 := coalesce((SELECT (settings -> 'off_route_excess')::float8 FROM live_profile), usual_limit);
    section live_fix;
    at_start question := asked;
BEGIN
    -- One position has no direction. The way that the vehicle was facing is no detour, and its first section tells that.
    IF NOT state.is_start_known THEN
        section := (SELECT one FROM live_fix AS one WHERE driver_id = state.vehicle AND role = 3 AND recorded_at > state.started_at
                    AND recorded_at <= fix.recorded_at ORDER BY recorded_at LIMIT 1);
        state.is_start_known := section.role IS NOT NULL;
        IF cardinality(section.edge_ids) > 1 AND section.recorded_at - make_interval(secs => section.taken_s) < state.started_at + '1 ms' THEN
            at_start.origin := (_last_fix(state.vehicle, state.started_at)).geom;
            at_start.from_rule := _onward_rule(section.edge_ids[1], 1 - section.shares[1]::float8, false);
            SELECT coalesce(min(path.length_m), state.first_length_m), coalesce(min(usual_s), state.first_time_s)
            INTO state.first_length_m, state.first_time_s
            FROM _routes(at_start, 1, _cheapest_only()), _path_sizes(edge_ids, start_fraction, end_fraction, timing) AS path;
        END IF;
    END IF;
    -- Late positions from before the start move the odometers on.
    SELECT coalesce(min(odometer_m), state.start_odometer_m), coalesce(min(odometer_s), state.start_odometer_s)
    INTO state.start_odometer_m, state.start_odometer_s
    FROM live_fix WHERE driver_id = state.vehicle AND recorded_at = state.started_at AND role > 0;
    state.excess := _excess(state, fix, state.length_m, rest_s);
    -- The newest fix is the likeliest to be matched wrongly, so it gets the benefit of any road and direction there.
    IF state.excess > unusual AND NOT state.is_off_route THEN
        state.excess := least(state.excess, (
            SELECT _excess(state, fix, path.length_m, usual_s)
            FROM _routes(asked, 1, _cheapest_only()), _path_sizes(edge_ids, start_fraction, end_fraction, timing) AS path
        ));
    END IF;
    state.astray_since := CASE WHEN state.excess > unusual * (CASE WHEN state.is_off_route THEN back_on_route_share ELSE 1 END)
                               THEN coalesce(state.astray_since, fix.recorded_at) END;
    state.is_off_route := coalesce(fix.recorded_at >= state.astray_since + confirmed_after, false);
    RETURN state;
END $$;
COMMENT ON FUNCTION pathrank._with_detour IS 'A journey''s state with its excess at this fix, and whether that is unusual.';

CREATE FUNCTION pathrank._journey_at(state pathrank.journey_state, destination geometry, fix pathrank.live_fix) RETURNS pathrank.journey_state
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    search_every CONSTANT interval := '5 min';
    least_late_s CONSTANT float8 := 60;
    late_share_without_range CONSTANT float8 := 0.25;
    asked question := _question(fix.geom, destination, fix.recorded_at, NULL, NULL, NULL, NULL);
    timing timing := _timing_of(asked);
    place integer := array_position(state.edge_ids, fix.edge_id);
    is_first boolean := state.first_arrive_at IS NULL;
    path record;
    times record;
BEGIN
    -- A search takes many times as long as timing a route, so a vehicle that keeps to its route keeps it.
    IF (place < cardinality(state.edge_ids) OR fix.fraction < state.end_fraction AND place IS NOT NULL)
        AND fix.recorded_at < state.searched_at + search_every AND 'costs ' || timing.cost_set_id = state.causes[1]
        AND NOT EXISTS (SELECT FROM unnest(timing.rules) WHERE edge_id = ANY (state.edge_ids[place:]) AND cause <> ALL (state.causes))
    THEN
        state.edge_ids := state.edge_ids[place:];
        state.start_fraction := fix.fraction;
    ELSE
        SELECT edge_ids, start_fraction, end_fraction, note INTO state.edge_ids, state.start_fraction, state.end_fraction, state.note
        FROM _routes_from(fix, asked, 1, CASE WHEN NOT is_first THEN _cheapest_only() END);
        IF NOT FOUND THEN
            state.note := _why_no_route(asked);
            SELECT NULL, NULL, NULL, NULL INTO state.length_m, state.arrive_at, state.arrive_p10_at, state.arrive_p90_at;
            RETURN state;
        END IF;
        state.searched_at := fix.recorded_at;
        state.causes := 'costs ' || timing.cost_set_id || ARRAY(SELECT DISTINCT cause FROM unnest(timing.rules) WHERE edge_id = ANY (state.edge_ids));
    END IF;

    SELECT * INTO path FROM _path_sizes(state.edge_ids, state.start_fraction, state.end_fraction, timing);
    SELECT * INTO times
    FROM _time_under_way(fix, path.time_s, _known_share(state.edge_ids, state.start_fraction, state.end_fraction, timing.cost_set_id), timing);
    state.length_m := path.length_m;
    state.arrive_at := fix.recorded_at + make_interval(secs => times.travel_time_s);
    state.arrive_p10_at := fix.recorded_at + make_interval(secs => times.travel_time_p10_s);
    state.arrive_p90_at := fix.recorded_at + make_interval(secs => times.travel_time_p90_s);
    IF is_first THEN
        SELECT fix.recorded_at, fix.odometer_m, fix.odometer_s, path.length_m, path.usual_s, fix.edge_id IS NOT NULL, state.arrive_at, greatest(
            coalesce(state.arrive_p90_at, state.arrive_at + make_interval(secs => late_share_without_range * times.travel_time_s)),
            state.arrive_at + make_interval(secs => least_late_s)
        )
        INTO state.started_at, state.start_odometer_m, state.start_odometer_s, state.first_length_m, state.first_time_s,
             state.is_start_known, state.first_arrive_at, state.late_at;
    END IF;
    -- The flag goes out only well below where it comes on, so that it does not flicker.
    state.is_late := state.arrive_at > state.late_at - state.is_late::integer * (state.late_at - state.first_arrive_at) / 2;
    RETURN CASE WHEN is_first OR fix.edge_id IS NOT NULL THEN _with_detour(state, fix, path.usual_s, asked, timing) ELSE state END;
END $$;
COMMENT ON FUNCTION pathrank._journey_at IS 'A journey''s state, brought up to this fix.';

CREATE FUNCTION pathrank._arrival(state pathrank.journey_state, destination geometry, until timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    near_m CONSTANT float8 := 50;
    late_by CONSTANT interval := '1 min';  -- fixes this much older than the last may have come since
    last_edge edge := (SELECT edge FROM edge WHERE id = state.edge_ids[cardinality(state.edge_ids)]);
    squeeze float8 := cosd(ST_Y(destination));
    ends geometry := ST_Scale(ST_Collect(destination, ST_Centroid(_line_part(last_edge.geom, state.end_fraction, state.end_fraction))), squeeze, 1);
BEGIN
    RETURN (
        SELECT recorded_at FROM live_fix AS fix
        WHERE driver_id = state.vehicle AND recorded_at BETWEEN greatest(state.started_at, state.position_at - late_by) AND until AND CASE
            WHEN 111195 * ST_Distance(ST_Scale(geom, squeeze, 1), ends) <= near_m THEN (  -- and not passing over or under it
                SELECT id <> last_edge.id AND (is_grade_separated OR road_class = 'motorway') FROM edge WHERE id = fix.edge_id
            ) IS NOT TRUE
            -- It may have come and gone between two fixes.
            ELSE recorded_at - make_interval(secs => taken_s) >= state.started_at
                 AND last_edge.original_id = ANY (edge_ids[2:cardinality(edge_ids) - 1])
        END
        ORDER BY recorded_at LIMIT 1
    );
END $$;
COMMENT ON FUNCTION pathrank._arrival IS 'When the vehicle reached its destination, if it has.';

CREATE FUNCTION pathrank._follow_journey(state pathrank.journey_state, destination geometry, newest_at timestamptz) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    before journey_state := state;
    fix live_fix := _last_fix(state.vehicle, newest_at);
    first_fix live_fix;
    next_at timestamptz;
    arrived_at timestamptz;
BEGIN
    BEGIN
        -- A position from long before the journey was given serves only until the vehicle is heard of again.
        IF state.started_at IS NULL OR _is_silence(state.asked_at - state.started_at) AND (state.position_at > state.started_at) IS NOT TRUE THEN
            next_at := (SELECT min(recorded_at) FROM live_fix WHERE driver_id = state.vehicle AND recorded_at > coalesce(state.started_at, '-infinity'));
            IF next_at <= newest_at AND _is_silence(next_at - state.started_at) IS NOT FALSE THEN
                SELECT next_at, NULL, NULL, false INTO state.started_at, state.first_arrive_at, state.edge_ids, state.is_late;
            END IF;
        END IF;
        IF state.first_arrive_at IS NULL AND state.started_at < fix.recorded_at THEN
            first_fix := _last_fix(state.vehicle, state.started_at);
            state := CASE WHEN first_fix.geom IS NULL THEN state ELSE _journey_at(state, destination, first_fix) END;
        END IF;
        arrived_at := _arrival(state, destination, newest_at);
        IF arrived_at IS NULL THEN
            state := _journey_at(state, destination, fix);
        ELSE
            SELECT true, arrived_at, arrived_at, arrived_at, coalesce(arrived_at > state.late_at, false), 0, NULL, NULL
            INTO state.has_arrived, state.arrive_at, state.arrive_p10_at, state.arrive_p90_at, state.is_late, state.length_m, state.edge_ids, state.note;
        END IF;
    EXCEPTION WHEN data_exception OR internal_error OR program_limit_exceeded OR raise_exception THEN
        state := before;
        state.note := SQLERRM;
    END;
    state.position_at := newest_at;
    state.updated_at := clock_timestamp();
    UPDATE journey_state SET (
        journey_id, vehicle, asked_at, started_at, position_at, updated_at, searched_at, causes, edge_ids, start_fraction, end_fraction,
        length_m, arrive_at, arrive_p10_at, arrive_p90_at, first_arrive_at, late_at, first_length_m, first_time_s,
        start_odometer_m, start_odometer_s, excess, is_late, is_off_route, has_arrived, note, is_start_known, astray_since
    ) = (SELECT (state).*) WHERE journey_id = state.journey_id;
    -- Any role may listen, so a notice names no driver and no place.
    PERFORM pg_notify('pathrank_journey', json_build_object('journey_id', state.journey_id, 'event', event)::text)
    FROM (VALUES
        ('late', state.is_late > before.is_late), ('off_route', state.is_off_route > before.is_off_route), ('arrived', state.has_arrived)
    ) AS events (event, is_new)
    WHERE is_new;
END $$;
COMMENT ON FUNCTION pathrank._follow_journey IS 'Brings a journey up to its vehicle''s newest fix, and tells listeners what has changed.';

CREATE VIEW pathrank.journey_status AS
SELECT id AS ogc_fid, id AS journey_id, driver_id,
       CASE WHEN has_arrived THEN 'arrived' WHEN is_silent THEN 'silent' WHEN position_at IS NULL THEN 'waiting'
            WHEN arrive_at IS NULL THEN 'no route' ELSE 'under way' END AS status,
       arrive_at, arrive_p10_at, arrive_p90_at, first_arrive_at, date_part('epoch', arrive_at - first_arrive_at) AS delay_s,
       is_late, is_off_route, has_arrived, is_silent, excess, length_m, position_at, updated_at, note, edge_ids, (
           SELECT ST_MakeLine(pathrank._line_part(geom, from_fraction, to_fraction) ORDER BY step)
           FROM pathrank._path_pieces(edge_ids, start_fraction, end_fraction) JOIN pathrank.edge ON edge.id = edge_id
       )::geometry(LineString, 4326) AS geom
FROM pathrank.journey
JOIN pathrank.journey_state ON journey_id = id
CROSS JOIN LATERAL (
    SELECT NOT has_arrived AND pathrank._is_silence(statement_timestamp() - coalesce(position_at, asked_at)) AS is_silent
) AS heard;
COMMENT ON VIEW pathrank.journey_status IS 'Each journey as of its vehicle''s last position. `pathrank live` keeps it current.';
COMMENT ON COLUMN pathrank.journey_status.ogc_fid IS 'Key; equal to journey_id.';
COMMENT ON COLUMN pathrank.journey_status.journey_id IS 'Refers to journey.id.';
COMMENT ON COLUMN pathrank.journey_status.status IS '''waiting'' for a position, ''under way'', ''no route'', ''silent'' or ''arrived''.';
COMMENT ON COLUMN pathrank.journey_status.delay_s IS 'arrive_at against the first estimate; negative if it is early.';
COMMENT ON COLUMN pathrank.journey_status.is_silent IS 'No position has come for five minutes.';
COMMENT ON COLUMN pathrank.journey_status.length_m IS 'What is left to drive.';
COMMENT ON COLUMN pathrank.journey_status.edge_ids IS 'The edges of the remaining route.';
COMMENT ON COLUMN pathrank.journey_status.geom IS 'The remaining route.';
