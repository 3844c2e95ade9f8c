-- The learned times at one moment. pathrank/costs/travel_times.py fits them.

CREATE TYPE pathrank.timing AS (
    cost_set_id integer,
    slot_weights float8[],  -- on edge_cost.travel_time_s
    turn_factor float8,  -- on turn_cost.delay_s
    ends_s float8,  -- to pull away and to pull up
    variance float8, variance_s float8, low float8, high float8,  -- as in pathrank/costs/times/ranges.py; null if unknown
    mean_factor float8,
    note text,
    during tstzrange,  -- from the departure for as long as the drive may take; null for a past trip
    rules pathrank.road_rule[],  -- the state of the roads in that span; null if there is no rule
    traffic pathrank.traffic_state
);
COMMENT ON TYPE pathrank.timing IS 'What turns a cost set''s stored times into those of one departure.';

CREATE FUNCTION pathrank._time_set() RETURNS integer
-- With its owner's rights, as a role that may rank routes need not read models.
LANGUAGE sql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp
RETURN coalesce(
    (
        SELECT cost_set.id
        FROM pathrank.model
        JOIN pathrank.candidate_set ON candidate_set.id = candidate_set_id
        JOIN pathrank.cost_set ON cost_set.id = cost_set_id
        WHERE is_active AND purpose <> 'ingest'
    ),
    (SELECT max(id) FROM pathrank.cost_set WHERE purpose = 'final'),
    (SELECT max(id) FROM pathrank.cost_set WHERE purpose = 'ingest')
);
COMMENT ON FUNCTION pathrank._time_set IS
    'The cost set whose times every route gets, whoever ranks it: the active model''s, or else the newest learned.';

CREATE FUNCTION pathrank._timing_at(depart_at timestamptz, is_route_known boolean DEFAULT false, set_id integer DEFAULT NULL)
RETURNS pathrank.timing
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    result pathrank.timing := (coalesce(set_id, pathrank._time_set()), '{0,0,0,0,0,0}', 0, 0, 0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);
    profile jsonb := (SELECT time_profile || '{}' FROM pathrank.cost_set WHERE id = result.cost_set_id);
    spread jsonb := profile -> CASE WHEN is_route_known THEN 'along_route' ELSE 'between_points' END;
    near record;
BEGIN
    IF isfinite(depart_at) THEN
        -- The middles of the two nearest hours share the moment.
        FOR near IN
            SELECT pathrank._local_time_slot(hour) AS slot, 1 - abs(date_part('epoch', moment - hour)) / 3600 AS share,
                   (24 * (date_part('isodow', hour) - 1) + date_part('hour', hour))::integer AS of_week
            FROM (SELECT depart_at AT TIME ZONE time_zone - interval '30 min' FROM pathrank.network) AS local (moment),
                 generate_series(date_trunc('hour', moment), moment + interval '1 h', '1 h') AS hour
        LOOP
            result.slot_weights[near.slot] := result.slot_weights[near.slot] + near.share;
            result.turn_factor := result.turn_factor + near.share * coalesce((profile -> 'hour_factors' -> near.of_week)::float8, 1);
            result.variance := result.variance + near.share * (profile -> 'hour_variances' -> near.of_week)::float8;
            IF near.share >= 0.5 AND profile -> 'hour_trips' -> near.of_week = '0' THEN
                result.note := 'no trip was timed at this hour on such a day, so the time rests on other hours';
            END IF;
        END LOOP;
        FOR slot IN 2..6 LOOP
            result.slot_weights[slot] := result.slot_weights[slot] * result.turn_factor
                / coalesce((profile -> 'slot_factors' -> (slot - 1))::float8, 1);
        END LOOP;
    ELSE
        result.slot_weights[1] := 1;
        result.turn_factor := 1;
        result.variance := profile -> 'any_time_variance';
    END IF;
    result.ends_s := result.turn_factor * coalesce((profile -> 'ends_s')::float8, 0);
    result.variance := result.variance + (spread -> 'variance')::float8;
    result.variance_s := spread -> 'variance_s';
    result.low := spread -> 'low';
    result.high := spread -> 'high';
    result.mean_factor := coalesce((spread -> 'mean_factor')::float8, 1);
    RETURN result;
END $$;
COMMENT ON FUNCTION pathrank._timing_at IS
    'The timing of a departure, or of any time for null. Unless the route is known, its range covers the doubt about that.';

CREATE FUNCTION pathrank._edge_time(by_slot_s real[], weights float8[]) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- One time in all slots, as a ferry's or a truck's at its top speed, does not follow the hours.
RETURN CASE WHEN by_slot_s[1] = ALL (by_slot_s) THEN by_slot_s[1] ELSE
    by_slot_s[1] * weights[1] + by_slot_s[2] * weights[2] + by_slot_s[3] * weights[3]
    + by_slot_s[4] * weights[4] + by_slot_s[5] * weights[5] + by_slot_s[6] * weights[6]
END;
COMMENT ON FUNCTION pathrank._edge_time IS 'An edge''s time under the slot weights of a timing.';

CREATE FUNCTION pathrank._time_ahead(clock timestamptz, straight_m float8) RETURNS tstzrange
LANGUAGE sql STABLE PARALLEL SAFE
-- Half an hour, and as much again for each 5 km or part of that.
RETURN tstzrange(clock, clock + (1 + least(ceil(coalesce(straight_m, 0) / 5000), 100)) * interval '30 min');
COMMENT ON FUNCTION pathrank._time_ahead IS 'A span that even a slow drive between points this far apart stays within.';

CREATE FUNCTION pathrank._timing_during(depart_at timestamptz, during tstzrange, is_route_known boolean DEFAULT false, known_at timestamptz DEFAULT NULL)
RETURNS pathrank.timing
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    result timing := _timing_at(depart_at, is_route_known);
BEGIN
    IF during IS NOT NULL THEN
        result.during := during;
        result.traffic := _traffic_at(depart_at, known_at);
        result.rules := (SELECT array_agg(rule) FROM _road_state(during, traffic => result.traffic) AS rule);
        result.variance := result.variance
            + coalesce((result.traffic).town_variance * _fade((result.traffic).age_s, (result.traffic).town_half_life_s), 0);
    END IF;
    RETURN result;
END $$;
COMMENT ON FUNCTION pathrank._timing_during IS 'The timing of a drive that is still to come, with the state of the roads and the traffic.';

CREATE FUNCTION pathrank._time_figures(median_s float8, known_share float8, timing pathrank.timing)
RETURNS TABLE (travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT median_s * exp((timing).low * deviation), median_s * exp((timing).high * deviation), median_s * (timing).mean_factor
    FROM (VALUES (30, 0.2::float8)) AS setting (shortest_s, undriven_deviation),
         LATERAL (SELECT sqrt((timing).variance + (timing).variance_s / greatest(median_s, shortest_s) + (undriven_deviation * (1 - known_share)) ^ 2)) AS its (deviation);
END;
COMMENT ON FUNCTION pathrank._time_figures IS 'The range that 8 trips in 10 fall in, and the mean.';

CREATE FUNCTION pathrank._timing_for_sums(timing pathrank.timing, ahead_s float8) RETURNS pathrank.timing
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    traffic traffic_state := timing.traffic;
BEGIN
    timing.rules := NULL;  -- the routing has those that count
    IF traffic.age_s IS NOT NULL THEN
        traffic.age_s := traffic.age_s + ahead_s;
        timing.traffic := traffic;
        timing.ends_s := timing.ends_s * _town_factor(traffic, 0);
    END IF;
    RETURN timing;
END $$;
COMMENT ON FUNCTION pathrank._timing_for_sums IS 'For a matrix or an area, whose traffic is that of one moment: the middle of a usual drive.';
