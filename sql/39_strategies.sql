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
        routing.noise := strategy ->> 'noise';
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

CREATE FUNCTION pathrank._steady_rules(rules pathrank.road_rule[], during tstzrange, causes_met text[] DEFAULT '{}') RETURNS pathrank.road_rule[]
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN ARRAY(
    SELECT (edge_id, from_edge, from_fraction, to_fraction, NULL, time_factor, penalty_s, cause)::pathrank.road_rule
    FROM unnest(rules) WHERE held @> during OR cause = ANY (causes_met)
);
COMMENT ON FUNCTION pathrank._steady_rules IS 'Those that hold all through a span, or have these causes; without their times, so that equal states compare equal.';

CREATE FUNCTION pathrank._search_in_time(asked pathrank.question, routing pathrank.routing, strategy jsonb, paths pathrank.candidate[])
RETURNS pathrank.candidate[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    most_rounds CONSTANT integer := 4;  -- then every rule of the span counts
    timing timing := _timing_of(asked);
    changing_edges integer[] := ARRAY(SELECT edge_id FROM unnest(timing.rules) WHERE NOT held @> timing.during);
    causes_met text[] := '{}';
    newly_met text[];
    passable candidate[];
BEGIN
    FOR round IN 1..most_rounds LOOP
        WITH judged AS (
            SELECT path, path.position, causes, is_barred
            FROM unnest(paths) AS path, LATERAL (
                SELECT array_agg(cause), bool_or(time_factor IS NULL)
                FROM _piece_times(edge_ids, start_fraction, end_fraction, timing), unnest(rules_met)
                WHERE edge_ids && changing_edges AND NOT held @> timing.during AND cause <> ALL (causes_met)
            ) AS met (causes, is_barred)
        )
        SELECT (SELECT causes FROM judged WHERE position = 1), array_agg(path ORDER BY position) FILTER (WHERE is_barred IS NOT TRUE)
        INTO newly_met, passable FROM judged;
        -- An alternative that comes too early or too late for a road must not close it for the cheapest path.
        IF newly_met IS NULL THEN
            FOR place IN 1..coalesce(cardinality(passable), 0) LOOP
                passable[place].position := place;
            END LOOP;
            RETURN passable;
        END IF;
        causes_met := CASE WHEN round < most_rounds THEN causes_met || newly_met ELSE ARRAY(SELECT DISTINCT cause FROM unnest(timing.rules)) END;
        paths := ARRAY(SELECT path FROM _search(ARRAY[asked], _routing(
            routing.cost_set_id, routing.slot, routing.measure,
            _steady_rules(timing.rules, timing.during, causes_met) || ARRAY(SELECT _road_state(NULL, asked.closed_roads, asked.exclude))
        ), strategy) AS path);
    END LOOP;
    RETURN paths;
END $$;
COMMENT ON FUNCTION pathrank._search_in_time IS
    'pgRouting knows no time. So paths are timed after their search, which is made again with the rules that they ran into.';

CREATE FUNCTION pathrank._has_slots(cost_set_id integer, strategy jsonb) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN NOT strategy ? 'any_time' AND (SELECT purpose <> 'ingest' FROM pathrank.cost_set WHERE id = cost_set_id);
COMMENT ON FUNCTION pathrank._has_slots IS 'Whether searches differ by time slot. The costs from ingest know no slots.';

CREATE FUNCTION pathrank._find_candidates(asked pathrank.question[], cost_set_id integer, strategy jsonb) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    has_slots boolean := _has_slots(cost_set_id, strategy);
    batch record;
    routing routing;
    path candidate;
    number integer;
    paths candidate[];
BEGIN
    FOR batch IN
        WITH alike AS (
            SELECT CASE WHEN has_slots THEN time_slot(depart_at) ELSE 1 END AS slot, closed_roads, exclude,
                   _time_ahead_of(asked[ordinality]) AS during, CASE WHEN is_past IS NOT TRUE THEN depart_at END AS depart_at, known_at,
                   array_agg(ordinality::integer) AS numbers
            FROM unnest(asked) WITH ORDINALITY
            GROUP BY 1, 2, 3, 4, 5, 6
        )
        SELECT slot, closed_roads, exclude, steady, array_agg(one) AS numbers, array_agg(asked[one]) AS questions,
               array_agg(cardinality(steady) < cardinality(rules)) AS are_changing
        FROM alike, LATERAL (SELECT ARRAY(SELECT _road_state(during, traffic => _traffic_at(depart_at, known_at)) WHERE during IS NOT NULL) OFFSET 0) AS state (rules),
             _steady_rules(rules, during) AS steady, unnest(numbers) AS one
        GROUP BY 1, 2, 3, 4
    LOOP
        routing := _routing(
            cost_set_id, batch.slot, strategy ->> 'measure', batch.steady || ARRAY(SELECT _road_state(NULL, batch.closed_roads, batch.exclude))
        );
        FOR number, paths IN
            SELECT query_number, array_agg(one ORDER BY position) FROM _search(batch.questions, routing, strategy) AS one GROUP BY 1
        LOOP
            IF batch.are_changing[number] THEN
                paths := coalesce(_search_in_time(batch.questions[number], routing, strategy, paths), '{}');
            END IF;
            FOREACH path IN ARRAY paths LOOP
                path.query_number := batch.numbers[number];
                RETURN NEXT path;
            END LOOP;
        END LOOP;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._find_candidates IS 'Candidates for any questions. Those of one time slot and one state of the roads share a search.';

CREATE FUNCTION pathrank._why_no_route(asked pathrank.question) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    unhindered question := asked;
BEGIN
    unhindered.is_past := true;
    unhindered.closed_roads := NULL;
    unhindered.exclude := NULL;
    IF EXISTS (SELECT FROM _road_state(_time_ahead_of(asked), asked.closed_roads, asked.exclude)) THEN
        PERFORM FROM cost_set, _find_candidates(ARRAY[unhindered], id, '{"name": "layers", "measure": "cost", "layers": 1}') WHERE purpose = 'ingest';
        IF FOUND THEN
            RETURN 'every way from the origin to the destination is closed or excluded at that time';
        END IF;
    END IF;
    RETURN why_no_route(asked.origin, asked.destination);
END $$;
