CREATE FUNCTION pathrank.diverse_paths(
    origin geometry, destination geometry, k integer DEFAULT 3, measure text DEFAULT 'cost',
    threshold float8 DEFAULT 0.85, depart_at timestamptz DEFAULT NULL, closed_roads text[] DEFAULT '{}',
    strategy text DEFAULT 'layers', most_paths integer DEFAULT 100, most_cost_ratio float8 DEFAULT 1.5,
    from_heading float8 DEFAULT NULL, to_heading float8 DEFAULT NULL
) RETURNS TABLE (
    rank integer, cost float8, length_m float8, travel_time_s float8, fuel_ml float8,
    edge_ids integer[], start_fraction float8, end_fraction float8, geom geometry, chance float8, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8
)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    slot integer := time_slot(depart_at);
    active_set_id integer := (SELECT cost_set_id FROM sql_ranker);
    candidates candidate[];
    places integer[];
    chances float8[];
BEGIN
    k := _checked_k(k);
    measure := coalesce(measure, 'cost');
    threshold := coalesce(threshold, 0.85);
    strategy := coalesce(strategy, 'layers');
    most_paths := coalesce(most_paths, 100);
    most_cost_ratio := coalesce(most_cost_ratio, 1.5);
    IF measure NOT IN ('cost', 'time', 'distance', 'fuel') THEN
        RAISE invalid_parameter_value USING MESSAGE = format('no measure is named %L', measure),
            HINT = 'The measures are cost, time, distance and fuel.';
    ELSIF NOT (threshold > 0 AND threshold <= 1) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'threshold must be above 0 and at most 1';
    ELSIF most_paths NOT BETWEEN k AND 1000 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'most_paths must lie between k and the limit of 1000';
    ELSIF most_cost_ratio NOT BETWEEN 1 AND 10 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'most_cost_ratio must lie between 1 and the limit of 10';
    END IF;
    candidates := ARRAY(
        SELECT one FROM _find_candidates(
            ARRAY[_as_lon_lat(origin)], ARRAY[_as_lon_lat(destination)],
            -- Learned turn costs would bend the plain measures.
            CASE WHEN measure = 'cost' THEN active_set_id ELSE (SELECT id FROM cost_set WHERE purpose = 'ingest') END,
            slot,
            jsonb_build_object(
                'name', strategy, 'measure', replace(measure, 'time', 'cost'), 'layers', greatest(7, 4 * k + 1),
                'k', k, 'threshold', threshold, 'most_paths', most_paths, 'most_cost_ratio', most_cost_ratio
            ),
            _edges_of_roads(closed_roads) || closed_edges(depart_at),
            from_rules => ARRAY[_heading_rule(from_heading)], to_rules => ARRAY[_heading_rule(to_heading)]
        ) AS one ORDER BY position
    );
    IF _is_deleted(active_set_id) THEN
        RETURN QUERY SELECT * FROM _ask_again(format(
            'SELECT * FROM diverse_paths(%L, %L, %L, %L, %L, %L, %L, %L, %L, %L, %L, %L)', origin, destination, k, measure,
            threshold, depart_at, closed_roads, strategy, most_paths, most_cost_ratio, from_heading, to_heading
        )) AS again (
            a integer, b float8, c float8, d float8, e float8, f integer[], g float8, h float8, i geometry, j float8, l float8, m float8, n float8
        );
        RETURN;
    ELSIF strategy = 'layers' THEN
        SELECT array_agg(place ORDER BY chosen.rank), array_agg(chosen.chance ORDER BY chosen.rank) INTO places, chances
        FROM _choose_routes(candidates, k, threshold, CASE WHEN measure = 'cost' THEN (SELECT settings FROM sql_ranker) END, false) AS chosen;
    ELSE
        places := ARRAY(SELECT generate_series(1, cardinality(candidates)));
        IF cardinality(places) BETWEEN 1 AND k - 1 THEN
            RAISE NOTICE 'found % of % routes among the % cheapest paths that cost up to % times the least',
                cardinality(places), k, most_paths, most_cost_ratio
                USING HINT = 'A higher threshold, most_paths or most_cost_ratio may find more.';
        END IF;
    END IF;
    RETURN QUERY
    SELECT chosen.rank::integer, path.cost, totals.length_m, totals.travel_time_s, totals.fuel_ml,
           path.edge_ids, path.start_fraction, path.end_fraction, totals.geom, chances[chosen.rank], totals.known_share,
           totals.travel_time_p10_s, totals.travel_time_p90_s
    FROM unnest(places) WITH ORDINALITY AS chosen (place, rank)
    CROSS JOIN LATERAL unnest(candidates[chosen.place:chosen.place]) AS path
    CROSS JOIN LATERAL _path_totals(path.edge_ids, path.start_fraction, path.end_fraction, active_set_id, depart_at) AS totals
    ORDER BY 1;
END $$;
COMMENT ON FUNCTION pathrank.diverse_paths IS
    'Up to k good routes, cheapest first, each less similar than the threshold to those before it. The measure is '
    'cost (as learned), time (at the speeds from ingest), distance or fuel. The strategy is layers (quick), or one '
    'that lists paths in exact order, within most_paths and most_cost_ratio: top_k (no threshold), diversified, '
    'multi_cost.';
