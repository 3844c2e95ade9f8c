-- The one door to every way of making candidates.

CREATE FUNCTION pathrank._enumerated_candidates(
    origins geometry[], destinations geometry[], routing pathrank.routing, strategy jsonb,
    from_rules pathrank.snap_rule[], to_rules pathrank.snap_rule[]
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    k integer := strategy -> 'k';
    threshold float8 := CASE WHEN strategy ->> 'name' = 'top_k' THEN 1 ELSE (strategy -> 'threshold')::float8 END;
    most_paths integer := strategy -> 'most_paths';
    most_cost_ratio float8 := strategy -> 'most_cost_ratio';
    pair record;
    paths candidate[];
BEGIN
    FOR pair IN
        SELECT origin, destination, from_rules[number] AS from_rule, to_rules[number] AS to_rule,
               array_agg(number::integer) AS numbers
        FROM unnest(origins, destinations) WITH ORDINALITY AS asked (origin, destination, number)
        GROUP BY 1, 2, 3, 4
    LOOP
        IF strategy ->> 'name' = 'multi_cost' THEN
            paths := _multi_cost_paths(
                pair.origin, pair.destination, routing, k, threshold, most_paths, most_cost_ratio, pair.from_rule, pair.to_rule
            );
        ELSE
            paths := _top_k_paths(
                pair.origin, pair.destination, routing, k, threshold, most_paths, most_cost_ratio, pair.from_rule, pair.to_rule
            );
        END IF;
        RETURN QUERY
        SELECT number, (row_number() OVER (PARTITION BY number ORDER BY cost, edge_ids))::integer, votes, cost,
               start_fraction, end_fraction, start_gap_m, end_gap_m, edge_ids, start_error_deg, end_error_deg, layer_bits
        FROM unnest(pair.numbers) AS number, unnest(paths);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._enumerated_candidates IS
    'The candidates of the strategies top_k, diversified and multi_cost. Queries with the same ends share a search.';

CREATE FUNCTION pathrank._find_candidates(
    origins geometry[], destinations geometry[], cost_set_id integer, slot integer, strategy jsonb,
    closed_edges integer[] DEFAULT '{}', own_trip_ids bigint[] DEFAULT '{}', driver_ids text[] DEFAULT '{}',
    from_rules pathrank.snap_rule[] DEFAULT '{}', to_rules pathrank.snap_rule[] DEFAULT '{}'
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    routing routing := (cost_set_id, slot, strategy ->> 'measure', closed_edges);
BEGIN
    CASE strategy ->> 'name'
    WHEN 'layers' THEN
        RETURN QUERY SELECT * FROM _layered_candidates(
            origins, destinations, routing, (strategy -> 'layers')::integer,
            coalesce((strategy -> 'past_paths')::integer, 0), own_trip_ids, driver_ids, from_rules, to_rules
        );
    WHEN 'top_k', 'diversified', 'multi_cost' THEN
        RETURN QUERY SELECT * FROM _enumerated_candidates(origins, destinations, routing, strategy, from_rules, to_rules);
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = format('no strategy is named %L', strategy ->> 'name'),
            HINT = 'The strategies are layers, top_k, diversified and multi_cost.';
    END CASE;
END $$;
COMMENT ON FUNCTION pathrank._find_candidates IS
    'Candidates for pairs of points in EPSG:4326, by a strategy as candidate_set stores it. Where a pair '
    'is a trip''s ends, own_trip_ids names the trip, so that its own path is not taken for a precedent.';
