-- Drives with a clock: through several stops, or to be there by a time.

CREATE FUNCTION pathrank._best_arrival(this_leg pathrank.question, next_leg pathrank.question, may_turn_round boolean) RETURNS pathrank.snap_rule
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    active sql_ranker := (SELECT one FROM sql_ranker AS one);
    during tstzrange := _time_ahead_of(this_leg);
    rules road_rule[] := ARRAY(SELECT _road_state(during, this_leg.closed_roads, this_leg.exclude));
    arrivals place_snap[] := _snap_places(
        ARRAY[this_leg.destination], false, _routing(NULL, NULL, NULL, _steady_rules(rules, during)), ARRAY[this_leg.to_rule]
    );
    given snap_rule := this_leg.to_rule;
    arrival place_snap;
    asked question[];
BEGIN
    IF may_turn_round AND (SELECT count(DISTINCT least(id, reverse_id)) FROM unnest(arrivals) JOIN edge ON id = edge_id) < 2 THEN
        RETURN given;
    END IF;
    FOREACH arrival IN ARRAY arrivals LOOP
        this_leg.to_rule := jsonb_populate_record(given, jsonb_build_object('edge_id', arrival.edge_id, 'fraction', arrival.fraction));
        next_leg.from_rule := _onward_rule(arrival.edge_id, arrival.fraction, may_turn_round);
        asked := asked || ARRAY[this_leg, next_leg];
    END LOOP;
    RETURN coalesce((
        SELECT asked[2 * option - 1].to_rule
        FROM _find_candidates(asked, active.cost_set_id, jsonb_build_object('name', 'layers', 'measure', active.measure, 'layers', 1)),
             LATERAL (SELECT (query_number + 1) / 2) AS its (option)
        GROUP BY option HAVING count(*) = 2
        ORDER BY sum(cost) + 2 * arrivals[option].gap_cost, option
        LIMIT 1
    ), given);
END $$;
COMMENT ON FUNCTION pathrank._best_arrival IS 'The edge on which to reach a stop, so that this leg and the next together cost least.';

CREATE FUNCTION pathrank._onward_rule(edge_id integer, fraction float8, may_turn_round boolean) RETURNS pathrank.snap_rule
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN (NULL, NULL, NULL, NULL, NULL, edge_id, fraction, may_turn_round)::pathrank.snap_rule;
COMMENT ON FUNCTION pathrank._onward_rule IS 'A leg starts on the very edge where the last one ended, so that the turns from there are the legal ones.';

CREATE FUNCTION pathrank._tour(stops geometry[], stop_rules pathrank.snap_rule[], service_s float8[], asked pathrank.question, may_turn_round boolean)
RETURNS TABLE (leg integer, depart_at timestamptz, arrive_at timestamptz, arrive_p10_at timestamptz, arrive_p90_at timestamptz, route pathrank.route)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    most_stops CONSTANT integer := 500;
    longest_service_s CONSTANT float8 := 604800;
    -- The legs of one drive share a driver, the weather and the day's traffic, but not their lights and their routes.
    leg_correlation CONSTANT float8 := 0.25;
    has_hour boolean := isfinite(asked.depart_at);
    next_leg question;
    is_lost boolean := false;
    early_s float8[] := '{}';
    late_s float8[] := '{}';
BEGIN
    IF coalesce(cardinality(stops), 0) NOT BETWEEN 2 AND most_stops THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a tour needs from 2 stops to the limit of 500';
    ELSIF cardinality(service_s) <> cardinality(stops) THEN
        RAISE invalid_parameter_value USING MESSAGE = format('service_s has %s entries for %s stops', cardinality(service_s), cardinality(stops));
    ELSIF NOT (0 <= ALL (service_s) AND longest_service_s >= ALL (service_s)) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'service_s must lie between 0 and the limit of 604,800, which is a week';
    END IF;
    stops := ARRAY(SELECT _as_lon_lat(stop) FROM unnest(stops) AS stop);
    service_s := ARRAY(SELECT unnest(service_s));
    asked.clock := _clock(asked.depart_at);
    asked.known_at := asked.clock;
    asked.from_rule := stop_rules[1];
    FOR number IN 1..cardinality(stops) - 1 LOOP
        leg := number;
        asked.origin := stops[leg];
        asked.destination := stops[leg + 1];
        asked.to_rule := stop_rules[leg + 1];
        asked.depart_at := CASE WHEN has_hour THEN asked.clock END;
        IF leg + 1 < cardinality(stops) THEN
            next_leg := asked;
            next_leg.origin := asked.destination;
            next_leg.destination := stops[leg + 2];
            next_leg.to_rule := stop_rules[leg + 2];
            next_leg.clock := asked.clock + coalesce(service_s[leg + 1], 0) * interval '1 s';
            asked.to_rule := _best_arrival(asked, next_leg, may_turn_round);
        END IF;
        SELECT * INTO route FROM _routes(asked, 1);
        IF NOT FOUND AND why_no_route(asked.origin, asked.destination) = 'the origin and the destination are the same place' THEN
            route := jsonb_populate_record(route, '{"length_m": 0, "travel_time_s": 0, "fuel_ml": 0, "travel_time_mean_s": 0, "travel_time_p10_s": 0, "travel_time_p90_s": 0}');
        ELSIF NOT FOUND THEN
            -- A road may have closed under the vehicle, or before it got there.
            asked.from_rule := stop_rules[leg];
            asked.to_rule := stop_rules[leg + 1];
            SELECT * INTO route FROM _routes(asked, 1);
            IF NOT FOUND THEN
                route.note := 'no route: ' || coalesce(_why_no_route(asked), 'a stop is null');
            END IF;
        END IF;
        depart_at := CASE WHEN NOT is_lost THEN asked.clock END;
        is_lost := is_lost OR route.length_m IS NULL;
        arrive_at := depart_at + route.travel_time_mean_s * interval '1 s';
        early_s := early_s || route.travel_time_mean_s - route.travel_time_p10_s;
        late_s := late_s || route.travel_time_p90_s - route.travel_time_mean_s;
        SELECT arrive_at - interval '1 s' * sqrt((1 - leg_correlation) * sum(early ^ 2) + leg_correlation * sum(early) ^ 2),
               arrive_at + interval '1 s' * sqrt((1 - leg_correlation) * sum(late ^ 2) + leg_correlation * sum(late) ^ 2)
        INTO arrive_p10_at, arrive_p90_at
        FROM unnest(early_s, late_s) AS margin (early, late) HAVING count(early) = count(*);
        RETURN NEXT;
        asked.clock := asked.clock + (coalesce(route.travel_time_mean_s, 0) + coalesce(service_s[leg + 1], 0)) * interval '1 s';
        IF route.length_m IS DISTINCT FROM 0 THEN
            asked.from_rule := _onward_rule(route.edge_ids[cardinality(route.edge_ids)], route.end_fraction, may_turn_round);
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._tour IS 'tour_legs(), with a rule for each stop. The question gives what holds for all legs.';

CREATE FUNCTION pathrank.tour_legs(
    stops geometry[], depart_at timestamptz DEFAULT NULL, service_s float8[] DEFAULT NULL, closed_roads text[] DEFAULT '{}', exclude text[] DEFAULT '{}'
) RETURNS TABLE (
    leg integer, depart_at timestamptz, arrive_at timestamptz, arrive_p10_at timestamptz, arrive_p90_at timestamptz,
    length_m float8, travel_time_s float8, travel_time_mean_s float8, travel_time_p10_s float8, travel_time_p90_s float8, fuel_ml float8,
    score float8, chance float8, known_share float8, ranker text, edge_ids integer[], geom geometry, note text
)
LANGUAGE sql STABLE SET search_path FROM CURRENT AS $$
    SELECT leg, tour.depart_at, arrive_at, arrive_p10_at, arrive_p90_at, length_m, travel_time_s, travel_time_mean_s, travel_time_p10_s,
           travel_time_p90_s, fuel_ml, score, chance, known_share, ranker, edge_ids, geom, note
    FROM _tour(stops, NULL, service_s, _question(NULL, NULL, _clock(tour_legs.depart_at), NULL, NULL, NULL, closed_roads, NULL, exclude), true) AS tour,
         LATERAL (SELECT (route).*) AS its;
$$;
COMMENT ON FUNCTION pathrank.tour_legs IS
    'A row for each leg between stops, routed and timed at its own hour. The vehicle leaves the first stop at depart_at, or now, '
    'and stays service_s at each later one. A leg with no route says why in its note, and has no times from there on.';

CREATE FUNCTION pathrank._latest_departure(asked pathrank.question, arrive_by timestamptz) RETURNS timestamptz
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    most_tries CONSTANT integer := 16;
    close_enough CONSTANT interval := '3 s';
    first_step CONSTANT interval := '10 min';  -- back from a time at which there is no route; it then doubles
    in_time timestamptz;
    too_late timestamptz := arrive_by;
    needed interval;
BEGIN
    IF NOT isfinite(arrive_by) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'arrive_by must be a finite time';
    END IF;
    asked.depart_at := date_trunc('second', arrive_by);
    FOR try IN 1..most_tries LOOP
        needed := (SELECT coalesce(travel_time_p90_s, travel_time_s) FROM _routes(asked, 1)) * interval '1 s';
        IF needed IS NULL AND (_why_no_route(asked) NOT LIKE 'every way%' OR arrive_by - too_late > '1 day') IS NOT FALSE THEN
            RETURN in_time;
        ELSIF asked.depart_at + needed <= arrive_by THEN
            in_time := asked.depart_at;
        ELSE
            too_late := asked.depart_at;
        END IF;
        EXIT WHEN in_time + needed BETWEEN arrive_by - close_enough AND arrive_by AND in_time = asked.depart_at OR too_late - in_time <= close_enough;
        asked.depart_at := date_trunc('second', arrive_by - coalesce(needed, 2 * (arrive_by - too_late) + first_step));
        -- Where a closure makes the time jump, that guess would swing to and fro.
        IF asked.depart_at <= in_time OR asked.depart_at >= too_late THEN
            asked.depart_at := date_trunc('second', coalesce(in_time + (too_late - in_time) / 2, too_late - close_enough));
        END IF;
    END LOOP;
    RETURN in_time;
END $$;

CREATE FUNCTION pathrank.latest_departure(
    origin geometry, destination geometry, arrive_by timestamptz, closed_roads text[] DEFAULT '{}', exclude text[] DEFAULT '{}'
) RETURNS timestamptz
LANGUAGE sql STABLE
RETURN pathrank._latest_departure(pathrank._question(origin, destination, NULL, NULL, NULL, NULL, closed_roads, NULL, exclude), arrive_by);
COMMENT ON FUNCTION pathrank.latest_departure IS
    'When to leave by the first route of rank_routes(), to be there by a time 9 times in 10. Until times have a range, it goes by '
    'the expected time. Null where there is no route.';
