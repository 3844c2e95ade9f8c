-- The state of the roads. Closures, timed bans, jams and exclusions all say the same: in this span of time, this edge takes
-- this many times as long, or is closed. Every search, sum of times, matrix and export reads them here.

CREATE TYPE pathrank.road_rule AS (
    edge_id integer,
    from_edge integer,  -- if not null, the rule is about the turn from there onto the edge
    from_fraction float8, to_fraction float8,
    held tstzmultirange,
    time_factor float8,  -- null closes it
    penalty_s float8,  -- a cost that takes no time
    cause text  -- the same for all the rules of one closure or schedule, until that is changed
);

CREATE FUNCTION pathrank._edges_of_roads(road_ids text[]) RETURNS integer[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE AS $$
DECLARE
    unknown text := (
        SELECT given FROM unnest(road_ids) AS given
        WHERE given IS NOT NULL AND NOT EXISTS (SELECT FROM pathrank.edge WHERE road_id = given) LIMIT 1
    );
BEGIN
    -- A mistyped id must not send traffic down the road that was meant.
    IF unknown IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no road has the id %L', unknown),
            HINT = 'Closed roads are values of pathrank.edge.road_id.';
    END IF;
    RETURN ARRAY(SELECT id FROM pathrank.edge WHERE road_id = ANY (road_ids));
END $$;
COMMENT ON FUNCTION pathrank._edges_of_roads IS 'The edges of roads given by your ids; an error for an unknown one.';

CREATE FUNCTION pathrank._road_state(
    during tstzrange, closed_roads text[] DEFAULT NULL, exclude text[] DEFAULT NULL, traffic pathrank.traffic_state DEFAULT NULL
) RETURNS SETOF pathrank.road_rule
-- With its owner's rights: whoever may route must keep to closures, but need not read their notes.
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER ROWS 100
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    IF NOT array_remove(exclude, NULL) <@ '{toll,ferry,motorway}' THEN
        RAISE invalid_parameter_value USING MESSAGE = format('exclude is %s, and takes only toll, ferry and motorway', exclude);
    END IF;
    RETURN QUERY
    WITH in_force AS MATERIALIZED (
        SELECT id, tstzmultirange(tstzrange(starts_at, ends_at) * during) AS held, 1 / speed_factor AS time_factor,
               'closure ' || md5((id, geom, both_ways, speed_factor, extract(epoch FROM starts_at), extract(epoch FROM ends_at))::text) AS cause
        FROM pathrank.closure WHERE during IS NOT NULL AND tstzrange(starts_at, ends_at) && during
    )
    SELECT edge_id, NULL, from_fraction, to_fraction, held, time_factor, NULL, cause
    FROM in_force JOIN pathrank.closure_edge ON closure_id = id
    UNION ALL
    SELECT edge_id, from_edge, 0, 1, held, CASE WHEN penalty_s IS NOT NULL THEN 1 END, penalty_s, 'schedule ' || schedule_id
    FROM pathrank._timed_bans(during);
    IF traffic.jammed_edge_ids <> '{}' AND during IS NOT NULL THEN
        -- Times follow the traffic on every road. A jam is also a cost, on each turn into it.
        RETURN QUERY
        SELECT to_edge, from_edge, 0::float8, 1::float8, tstzmultirange(pathrank._jam_span(traffic, during)), 1::float8,
               (factor - 1) * travel_time_s[1], 'jam ' || to_edge
        FROM unnest(traffic.jammed_edge_ids) AS jammed (id)
        -- In steps, so that departures of the same minutes share a search.
        CROSS JOIN LATERAL (SELECT round(4 * pathrank._road_factor(traffic, jammed.id, 0)) / 4 OFFSET 0) AS its (factor)
        JOIN pathrank.turn ON to_edge = jammed.id
        JOIN pathrank.edge_cost ON edge_id = jammed.id AND cost_set_id = (SELECT pathrank._time_set())
        WHERE pathrank._is_jam(factor);
    END IF;
    IF closed_roads <> '{}' OR exclude <> '{}' THEN
        RETURN QUERY
        SELECT id, NULL::integer, 0::float8, 1::float8, '{(,)}'::tstzmultirange, NULL::float8, NULL::float8, 'asked'
        FROM (
            SELECT unnest(pathrank._edges_of_roads(closed_roads))
            UNION
            SELECT id FROM pathrank.edge
            WHERE exclude <> '{}' AND (is_toll OR is_ferry OR road_class IN ('motorway', 'motorway_link')) AND exclude && ARRAY[
                CASE WHEN is_toll THEN 'toll' END, CASE WHEN is_ferry THEN 'ferry' END, replace(road_class, '_link', '')
            ]
        ) AS asked (id);
    END IF;
END $$;
COMMENT ON FUNCTION pathrank._road_state IS
    'The rules that hold at some time in a bounded span, or none for null; and those that a question asks for, which always hold.';

CREATE FUNCTION pathrank._clock(depart_at timestamptz) RETURNS timestamptz
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN isfinite(depart_at) THEN depart_at ELSE statement_timestamp() END;
COMMENT ON FUNCTION pathrank._clock IS 'With no departure, the rules of the present count.';

CREATE FUNCTION pathrank.closed_edges(depart_at timestamptz DEFAULT NULL) RETURNS integer[]
LANGUAGE sql STABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT DISTINCT edge_id FROM pathrank._road_state(tstzrange(pathrank._clock(depart_at), pathrank._clock(depart_at), '[]'))
    WHERE time_factor IS NULL AND from_edge IS NULL ORDER BY 1
);
COMMENT ON FUNCTION pathrank.closed_edges IS
    'The edges that closures and timed bans close, in whole or in part, at an instant; now, for null.';

CREATE TYPE pathrank.routing AS (
    cost_set_id integer,
    slot integer,
    measure text,  -- 'cost' (the set's own), 'distance' or 'fuel'
    closed_edges integer[],  -- in whole or in part
    closed_parts jsonb,  -- by edge, the two fractions between which it is closed, unless that is all of it
    time_factors jsonb,  -- by edge
    turn_penalties jsonb,  -- by the two edges; infinite for a banned turn
    hindered_edges integer[],  -- those that drivers would go round by side streets
    penalised_edges integer[],  -- those of them that only cost more to turn into
    noise float8  -- in place of usual_noise
);
COMMENT ON TYPE pathrank.routing IS 'What a search makes least, on one state of the roads. A map with no entry is null.';

CREATE FUNCTION pathrank._is_jam(time_factor float8) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN time_factor >= 1.5;

CREATE FUNCTION pathrank._routing(cost_set_id integer, slot integer, measure text, rules pathrank.road_rule[] DEFAULT NULL)
RETURNS pathrank.routing
LANGUAGE plpgsql IMMUTABLE PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF coalesce(cardinality(rules), 0) = 0 THEN
        RETURN (cost_set_id, slot, measure, '{}', NULL, NULL, NULL, '{}', '{}', NULL)::routing;
    END IF;
    RETURN (
        SELECT (
            cost_set_id, slot, measure,
            coalesce(array_agg(edge_id) FILTER (WHERE from_edge IS NULL AND closed_from IS NOT NULL), '{}'),
            jsonb_object_agg(edge_id, ARRAY[closed_from, closed_to]) FILTER (WHERE closed_to - closed_from < 1),
            jsonb_object_agg(edge_id, factor) FILTER (WHERE from_edge IS NULL AND factor <> 1),
            jsonb_object_agg(from_edge || ' ' || edge_id, CASE WHEN closed_from IS NULL THEN penalty_s ELSE 'Infinity' END)
                FILTER (WHERE from_edge IS NOT NULL),
            coalesce(array_agg(edge_id) FILTER (WHERE closed_from IS NOT NULL OR penalty_s > 0 OR _is_jam(factor)), '{}'),
            coalesce(array_agg(edge_id) FILTER (WHERE is_only_penalised), '{}'), NULL
        )::routing
        FROM (
            SELECT edge_id, from_edge, max(penalty_s) AS penalty_s,
                   min(from_fraction) FILTER (WHERE time_factor IS NULL) AS closed_from,
                   max(to_fraction) FILTER (WHERE time_factor IS NULL) AS closed_to,
                   exp(sum(ln(1 + (time_factor - 1) * (to_fraction - from_fraction)))) AS factor,
                   bool_and(bool_and(time_factor IS NOT DISTINCT FROM 1)) OVER (PARTITION BY edge_id) AS is_only_penalised
            FROM unnest(rules)
            GROUP BY edge_id, from_edge
        ) AS effect
    );
END $$;
COMMENT ON FUNCTION pathrank._routing IS 'The routing under which all of these rules hold, whatever their times.';

CREATE FUNCTION pathrank._time_factor(time_factors jsonb, edge_id integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN time_factors IS NULL THEN 1 ELSE coalesce((time_factors -> edge_id::text)::float8, 1) END;

CREATE FUNCTION pathrank._turn_penalty(turn_penalties jsonb, from_edge integer, to_edge integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN turn_penalties IS NULL THEN 0 ELSE coalesce((turn_penalties ->> (from_edge::text || ' ' || to_edge::text))::float8, 0) END;

CREATE FUNCTION pathrank._is_clear(routing pathrank.routing, edge_id integer, from_fraction float8, to_fraction float8) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN edge_id <> ALL ((routing).closed_edges) OR from_fraction = to_fraction OR coalesce(
    to_fraction <= ((routing).closed_parts -> edge_id::text -> 0)::float8 OR from_fraction >= ((routing).closed_parts -> edge_id::text -> 1)::float8,
    false
);
COMMENT ON FUNCTION pathrank._is_clear IS 'Whether this part of an edge may be driven.';
