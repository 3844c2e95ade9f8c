-- Routes for a vehicle that is under way. pathrank/live/under_way.py measures what they rest on.

CREATE FUNCTION pathrank._last_fix(vehicle text, moment timestamptz) RETURNS pathrank.live_fix
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    as_good_within CONSTANT interval := '20 s';
    newest live_fix := (SELECT fix FROM live_fix AS fix WHERE driver_id = vehicle AND recorded_at <= moment ORDER BY recorded_at DESC LIMIT 1);
BEGIN
    RETURN CASE WHEN newest.edge_id IS NOT NULL THEN newest ELSE coalesce((
        SELECT fix FROM live_fix AS fix
        WHERE driver_id = vehicle AND recorded_at BETWEEN newest.recorded_at - as_good_within AND moment AND edge_id IS NOT NULL
        ORDER BY recorded_at DESC LIMIT 1
    ), newest) END;
END $$;
COMMENT ON FUNCTION pathrank._last_fix IS 'A vehicle''s newest fix by then or, if that is on no road, one of the seconds before that is.';

CREATE FUNCTION pathrank._start_rule(fix pathrank.live_fix, may_pin boolean) RETURNS pathrank.snap_rule
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    moved_m CONSTANT float8 := 25;
    parked_after CONSTANT interval := '200 s';  -- and then it may leave either way
    rule snap_rule;
BEGIN
    SELECT degrees(ST_Azimuth(geom::geography, fix.geom::geography)) INTO rule.heading
    FROM (
        SELECT geom FROM live_fix
        WHERE driver_id = fix.driver_id AND recorded_at BETWEEN fix.recorded_at - parked_after AND fix.recorded_at
          AND ST_DistanceSphere(geom, fix.geom) >= moved_m
        ORDER BY recorded_at DESC LIMIT 1
    ) AS before;
    rule.is_passed := rule.heading IS NOT NULL;
    IF may_pin AND EXISTS (SELECT FROM edge WHERE id = fix.edge_id AND component IS NOT NULL) THEN
        rule.edge_id := fix.edge_id;
        rule.fraction := fix.fraction;
        rule.may_turn_round := rule.heading IS NULL AND fix.role = 1;
        rule.heading := NULL;
    END IF;
    RETURN rule;
END $$;
COMMENT ON FUNCTION pathrank._start_rule IS 'Its matched road and direction or, for want of those, the way that it was heading.';

CREATE FUNCTION pathrank._routes_from(fix pathrank.live_fix, asked pathrank.question, k integer, strategy jsonb DEFAULT NULL)
RETURNS SETOF pathrank.route
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT AS $$
BEGIN
    asked.from_rule := _start_rule(fix, true);
    RETURN QUERY SELECT * FROM _routes(asked, k, strategy);
    IF NOT FOUND AND (asked.from_rule).edge_id IS NOT NULL THEN  -- the road that it is on may be closed
        asked.from_rule := _start_rule(fix, false);
        RETURN QUERY SELECT * FROM _routes(asked, k, strategy);
    END IF;
END $$;
COMMENT ON FUNCTION pathrank._routes_from IS 'The routes of a question that starts at this fix.';

CREATE FUNCTION pathrank._time_under_way(fix pathrank.live_fix, route_s float8, known_share float8, timing pathrank.timing)
RETURNS TABLE (travel_time_s float8, travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    pace_window CONSTANT interval := '15 min';
    pace_lasts_s CONSTANT float8 := 1800;
    most_section_ratio CONSTANT float8 := 3;
    measured jsonb := jsonb_build_object('usual_ratio', 1, 'pace_prior_s', 600, 'offset_s', -timing.ends_s / 2, 'factor', 1)
        || coalesce((SELECT settings FROM live_profile), '{}');
    prior_s float8 := measured -> 'pace_prior_s';
    expected float8 := (measured -> 'usual_ratio')::float8 * _town_factor(timing.traffic, 0);
    pace float8;
BEGIN
    SELECT (sum(least(taken_s, most_section_ratio * expected * usual_s)) + prior_s) / (expected * sum(usual_s) + prior_s) INTO pace
    FROM live_fix
    WHERE driver_id = fix.driver_id AND recorded_at > fix.recorded_at - pace_window AND recorded_at <= fix.recorded_at
      AND role = 3 AND taken_s IS NOT NULL;
    travel_time_s := route_s;
    IF pace IS NOT NULL OR fix.role > 1 AND fix.edge_id IS NOT NULL THEN  -- or else it has yet to pull away, as on any trip
        route_s := greatest(route_s + (measured -> 'offset_s')::float8, route_s / 2);
        travel_time_s := (measured -> 'factor')::float8 * route_s * (1 + (coalesce(pace, 1) - 1) / (1 + route_s / pace_lasts_s));
        IF measured ? 'remaining' THEN
            timing := jsonb_populate_record(timing, measured -> 'remaining');
        END IF;
    END IF;
    RETURN QUERY SELECT travel_time_s, * FROM _time_figures(travel_time_s, known_share, timing);
END $$;
COMMENT ON FUNCTION pathrank._time_under_way IS 'A route''s times for a vehicle that is moving already, at a pace between its own and the town''s.';

CREATE FUNCTION pathrank.remaining_routes(
    driver_id text, destination geometry, at timestamptz DEFAULT NULL, k integer DEFAULT 3,
    closed_roads text[] DEFAULT '{}', exclude text[] DEFAULT '{}'
) RETURNS TABLE (
    rank integer, score float8, probability float8, length_m float8, travel_time_s float8, fuel_ml float8,
    ranker text, edge_ids integer[], geom geometry, chance float8, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8, note text
)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT AS $$
DECLARE
    old_after CONSTANT interval := '2 min';
    fix live_fix := _last_fix(_vehicle(driver_id), _clock(at));
    asked question := _question(fix.geom, destination, _clock(at), driver_id, NULL, NULL, closed_roads, NULL, exclude);
    timing timing := _timing_of(asked);
BEGIN
    k := _checked_k(k);
    IF fix.geom IS NULL THEN
        RAISE NOTICE 'no position of % is known by then', quote_nullable(driver_id);
        RETURN;
    END IF;
    RETURN QUERY
    SELECT one.rank, one.score, one.probability, one.length_m, its.travel_time_s, one.fuel_ml, one.ranker, one.edge_ids, one.geom,
           one.chance, one.known_share, its.travel_time_p10_s, its.travel_time_p90_s, its.travel_time_mean_s, nullif(concat_ws('; ',
               CASE WHEN asked.depart_at - fix.recorded_at > old_after
                    THEN format('the vehicle''s last position is %s min old', round(date_part('epoch', asked.depart_at - fix.recorded_at) / 60)) END,
               CASE WHEN fix.role = 0 THEN 'pathrank live has yet to take in the last position, so only its heading counts' END,
               one.note
           ), '')
    FROM _routes_from(fix, asked, k) AS one, _time_under_way(fix, one.travel_time_s, one.known_share, timing) AS its
    ORDER BY 1;
END $$;
COMMENT ON FUNCTION pathrank.remaining_routes IS
    'The columns of rank_routes(), from the road and direction of a vehicle''s last position up to "at", which is now by '
    'default. No rows if it has none; read-only.';
