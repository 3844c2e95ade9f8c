-- The union of the paths that are good by distance, by time and by fuel.

CREATE FUNCTION pathrank._path_cost(
    edge_ids integer[], start_fraction float8, end_fraction float8, routing pathrank.routing
) RETURNS float8
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        SELECT sum((to_fraction - from_fraction) * (
            SELECT _measured_cost(routing.measure, cost_s[routing.slot] * _time_factor(routing.time_factors, edge.id), length_m, fuel_ml)
            FROM edge, edge_cost
            WHERE edge.id = piece.edge_id AND cost_set_id = routing.cost_set_id AND edge_cost.edge_id = piece.edge_id
        ) + coalesce((
            SELECT cost_s[routing.slot] FROM turn_cost
            WHERE cost_set_id = routing.cost_set_id
              AND turn_id = (SELECT id FROM turn WHERE from_edge = edge_ids[step - 1] AND to_edge = piece.edge_id)
        ), 0))
        FROM _path_pieces(edge_ids, start_fraction, end_fraction) AS piece
    );
END $$;
COMMENT ON FUNCTION pathrank._path_cost IS 'What a search would find any path to cost, its turns included.';

CREATE FUNCTION pathrank._multi_cost_paths(asked pathrank.question, routing pathrank.routing, strategy jsonb)
RETURNS pathrank.candidate[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    in_turn candidate[] := ARRAY(
        SELECT path
        FROM unnest('{cost,distance,fuel}'::text[]) WITH ORDINALITY AS listed (measure, place),
             unnest(_top_k_paths(asked, jsonb_populate_record(routing, jsonb_build_object('measure', measure)), strategy)) AS path
        ORDER BY row_number() OVER (PARTITION BY place ORDER BY path.position), place
    );
BEGIN
    RETURN ARRAY(
        SELECT (
            1, position, votes, _path_cost(edge_ids, start_fraction, end_fraction, routing),
            start_fraction, end_fraction, start_gap_m, end_gap_m, edge_ids, start_error_deg, end_error_deg, layer_bits
        )::candidate
        FROM unnest(_different_paths(in_turn, (strategy -> 'k')::integer, (strategy -> 'threshold')::float8))
    );
END $$;
COMMENT ON FUNCTION pathrank._multi_cost_paths IS
    'Up to k different paths, taken in turn from the top k by the set''s cost, by distance and by fuel. '
    'Their costs are all in the routing''s measure.';
