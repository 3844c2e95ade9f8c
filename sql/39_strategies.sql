-- The one door to every way of making candidates.

CREATE FUNCTION pathrank._enumerated_candidates(asked pathrank.question[], routing pathrank.routing, strategy jsonb)
RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    pair record;
    paths candidate[];
BEGIN
    FOR pair IN
        SELECT asked[min(ordinality)] AS question, array_agg(ordinality::integer) AS numbers
        FROM unnest(asked) WITH ORDINALITY
        GROUP BY origin, destination, from_rule, to_rule
    LOOP
        paths := CASE WHEN strategy ->> 'name' = 'multi_cost' THEN _multi_cost_paths(pair.question, routing, strategy)
                      ELSE _top_k_paths(pair.question, routing, strategy) END;
        RETURN QUERY
        SELECT number, (row_number() OVER (PARTITION BY number ORDER BY cost, edge_ids))::integer, votes, cost,
               start_fraction, end_fraction, start_gap_m, end_gap_m, edge_ids, start_error_deg, end_error_deg, layer_bits
        FROM unnest(pair.numbers) AS number, unnest(paths);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._enumerated_candidates IS
    'The candidates of the strategies top_k, diversified and multi_cost. Queries with the same ends share a search.';

CREATE FUNCTION pathrank._search(asked pathrank.question[], routing pathrank.routing, strategy jsonb) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    CASE strategy ->> 'name'
    WHEN 'layers' THEN
        RETURN QUERY SELECT * FROM _layered_candidates(
            asked, routing, (strategy -> 'layers')::integer, coalesce((strategy -> 'past_paths')::integer, 0)
        );
    WHEN 'top_k', 'diversified', 'multi_cost' THEN
        RETURN QUERY SELECT * FROM _enumerated_candidates(asked, routing, strategy);
    ELSE
        RAISE invalid_parameter_value USING MESSAGE = format('no strategy is named %L', strategy ->> 'name'),
            HINT = 'The strategies are layers, top_k, diversified and multi_cost.';
    END CASE;
END $$;
COMMENT ON FUNCTION pathrank._search IS 'Candidates on one state of the roads, by a strategy as candidate_set stores it.';

CREATE FUNCTION pathrank._find_candidates(asked pathrank.question[], cost_set_id integer, strategy jsonb) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    has_slots boolean := NOT strategy ? 'any_time' AND (SELECT purpose <> 'ingest' FROM cost_set WHERE id = cost_set_id);
    batch record;
    path candidate;
BEGIN
    FOR batch IN
        SELECT CASE WHEN has_slots THEN time_slot(depart_at) ELSE 1 END AS slot,
               _edges_of_roads(closed_roads) || CASE WHEN is_past IS NOT TRUE THEN closed_edges(depart_at) END AS closed_edges,
               array_agg(asked[ordinality]) AS questions, array_agg(ordinality) AS numbers
        FROM unnest(asked) WITH ORDINALITY
        GROUP BY 1, 2
    LOOP
        FOR path IN SELECT * FROM _search(batch.questions, (cost_set_id, batch.slot, strategy ->> 'measure', batch.closed_edges), strategy) LOOP
            path.query_number := batch.numbers[path.query_number];
            RETURN NEXT path;
        END LOOP;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._find_candidates IS 'Candidates for any questions. Those of one time slot and one state of the roads share a search.';
