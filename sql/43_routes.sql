-- The routes that SQL's own functions offer.

CREATE TYPE pathrank.route AS (
    rank integer, score float8, probability float8, chance float8, ranker text, cost float8,
    edge_ids integer[], start_fraction float8, end_fraction float8,
    length_m float8, travel_time_s float8, fuel_ml float8, geom geometry, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8, note text
);

CREATE FUNCTION pathrank._routes(asked pathrank.question, k integer, strategy jsonb DEFAULT NULL) RETURNS SETOF pathrank.route
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    active sql_ranker := (SELECT one FROM sql_ranker AS one);
    is_plain boolean := strategy ->> 'measure' <> 'cost';  -- learned turn costs would bend such a measure
    candidates candidate[] := ARRAY(
        SELECT one FROM _find_candidates(
            ARRAY[asked], CASE WHEN is_plain THEN (SELECT id FROM cost_set WHERE purpose = 'ingest') ELSE active.cost_set_id END,
            coalesce(
                strategy || jsonb_build_object('measure', replace(strategy ->> 'measure', 'time', 'cost')),
                jsonb_build_object('name', 'layers', 'measure', active.measure, 'layers', _layers_for(k), 'noise', active.noise)
            )
        ) AS one ORDER BY position
    );
    is_listed boolean := strategy ->> 'name' <> 'layers';  -- such a strategy has chosen already
    model jsonb := CASE WHEN (is_plain OR is_listed) IS NOT TRUE THEN active.settings END;
    timing timing := _timing_of(asked);
    choices choice_set := _choice_set(candidates);
BEGIN
    IF _is_deleted(active.cost_set_id) THEN
        RETURN QUERY SELECT (one).* FROM _ask_again(format('SELECT one FROM _routes(%L, %L, %L) AS one', asked, k, strategy)) AS again (one route);
        RETURN;
    END IF;
    RETURN QUERY
    SELECT CASE WHEN is_listed THEN place ELSE rank END, CASE WHEN model IS NOT NULL THEN merit END, probability, chance, active.name,
           cost, edge_ids, start_fraction, end_fraction, totals.*, _route_note(asked, edge_ids, start_fraction, end_fraction, timing)
    FROM _choose_routes(choices, _judge_by_costs(choices, model), k, (strategy -> 'threshold')::float8, strategy IS NOT NULL),
         unnest(candidates[place:place]), _path_totals(edge_ids, start_fraction, end_fraction, active.cost_set_id, timing) AS totals
    WHERE rank IS NOT NULL OR is_listed
    ORDER BY 1;
END $$;
COMMENT ON FUNCTION pathrank._routes IS 'Up to k routes: best first by the active costs or, given a strategy, cheapest first.';

CREATE FUNCTION pathrank.rank_routes(
    origin geometry, destination geometry, depart_at timestamptz DEFAULT NULL, driver_id text DEFAULT NULL,
    k integer DEFAULT 3, closed_roads text[] DEFAULT '{}', from_heading float8 DEFAULT NULL, to_heading float8 DEFAULT NULL,
    exclude text[] DEFAULT '{}'
) RETURNS TABLE (
    rank integer, score float8, probability float8, length_m float8, travel_time_s float8, fuel_ml float8,
    ranker text, edge_ids integer[], geom geometry, chance float8, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8, note text
)
LANGUAGE sql STABLE ROWS 3 SET search_path FROM CURRENT AS $$
    SELECT rank, score, probability, length_m, travel_time_s, fuel_ml, ranker, edge_ids, geom, chance, known_share,
           travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, note
    FROM _routes(_question(origin, destination, depart_at, driver_id, from_heading, to_heading, closed_roads, NULL, exclude), _checked_k(k));
$$;
COMMENT ON FUNCTION pathrank.rank_routes IS
    'Up to k routes between two points, ranked by the learned costs; read-only. No rows where there is no route: '
    'why_no_route() says why. The costs are the whole fleet''s, so driver_id changes nothing here.';

CREATE FUNCTION pathrank._routing_now(asked pathrank.question) RETURNS pathrank.routing
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT pathrank._routing(cost_set_id, pathrank.time_slot((asked).depart_at), measure, ARRAY(
        SELECT pathrank._road_state(tstzrange(clock, clock, '[]'), (asked).closed_roads, (asked).exclude, pathrank._traffic_at((asked).depart_at))
    ))
    FROM pathrank.sql_ranker, pathrank._clock((asked).depart_at) AS clock
);
COMMENT ON FUNCTION pathrank._routing_now IS 'The active costs, with the rules that hold at the very instant of a departure.';
