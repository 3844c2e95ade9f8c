CREATE FUNCTION pathrank.diverse_paths(
    origin geometry, destination geometry, k integer DEFAULT 3, measure text DEFAULT 'cost',
    threshold float8 DEFAULT 0.85, depart_at timestamptz DEFAULT NULL, closed_roads text[] DEFAULT '{}',
    strategy text DEFAULT 'layers', most_paths integer DEFAULT 100, most_cost_ratio float8 DEFAULT 1.5,
    from_heading float8 DEFAULT NULL, to_heading float8 DEFAULT NULL, exclude text[] DEFAULT '{}'
) RETURNS TABLE (
    rank integer, cost float8, length_m float8, travel_time_s float8, fuel_ml float8,
    edge_ids integer[], start_fraction float8, end_fraction float8, geom geometry, chance float8, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8, note text
)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    found_count integer;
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
    RETURN QUERY
    SELECT one.rank, one.cost, one.length_m, one.travel_time_s, one.fuel_ml, one.edge_ids, one.start_fraction, one.end_fraction,
           one.geom, one.chance, one.known_share, one.travel_time_p10_s, one.travel_time_p90_s, one.travel_time_mean_s, one.note
    FROM _routes(_question(origin, destination, depart_at, NULL, from_heading, to_heading, closed_roads, NULL, exclude), k, jsonb_build_object(
        'name', strategy, 'measure', measure, 'layers', greatest(_layers_for(k), 4 * k + 1),
        'k', k, 'threshold', threshold, 'most_paths', most_paths, 'most_cost_ratio', most_cost_ratio
    )) AS one;
    GET DIAGNOSTICS found_count = ROW_COUNT;
    IF strategy <> 'layers' AND found_count BETWEEN 1 AND k - 1 THEN
        RAISE NOTICE 'found % of % routes among the % cheapest paths that cost up to % times the least',
            found_count, k, most_paths, most_cost_ratio
            USING HINT = 'A higher threshold, most_paths or most_cost_ratio may find more.';
    END IF;
END $$;
COMMENT ON FUNCTION pathrank.diverse_paths IS
    'Up to k good routes, cheapest first, each less similar than the threshold to those before it. The measure is '
    'cost (as learned), time (at the speeds from ingest), distance or fuel. The strategy is layers (quick), or one '
    'that lists paths in exact order, within most_paths and most_cost_ratio: top_k (no threshold), diversified, '
    'multi_cost.';
