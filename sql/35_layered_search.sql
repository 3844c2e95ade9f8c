-- Candidates from fixed layers of cost noise. Each layer is one imagined driver's view of the roads, so the paths found
-- resemble a sample of real choices. A query searches a graph clipped to it, or many share one, and find the same.

CREATE FUNCTION pathrank._search_layers(
    routing pathrank.routing, terminals pathrank.terminal_arc[], turns text, first_layer integer, last_layer integer,
    guide_per_m float8, layers_per_call integer DEFAULT 1
) RETURNS TABLE (path pathrank.arc_path, path_cost float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    stride CONSTANT bigint := _in_layer(0, 1);
    -- pgr_aStar drops its heuristic once it has seen the goal, and then floods the graph until the goal is the
    -- cheapest vertex. So the goal lies one free arc beyond the destination, and is seen only on arrival.
    arcs text := _arcs_query(routing, terminals || ARRAY(
        SELECT DISTINCT ON (target)
               (0, target, 2 * target, 0, 0, 0, target_xy, target_xy, 0, NULL, NULL, NULL, NULL, NULL, NULL)::terminal_arc
        FROM unnest(terminals) WHERE end_fraction IS NOT NULL
    ), turns);
    origins bigint[] := ARRAY(SELECT DISTINCT source FROM unnest(terminals) WHERE start_fraction IS NOT NULL);
    layers text;
    pairs text;
BEGIN
    FOR layer IN first_layer..last_layer BY layers_per_call LOOP
        layers := format('%s, %s', layer, least(last_layer, layer + layers_per_call - 1));
        pairs := format(
            'SELECT origin + %1$s * layer AS source, 2 * (origin + 1) + %1$s * layer AS target '
            'FROM unnest(%2$L::bigint[]) AS origin, generate_series(%3$s) AS layer', stride, origins, layers
        );
        RETURN QUERY
        SELECT (_vertex_query(start_vid % stride), array_agg(edge ORDER BY path_seq), start_vid / stride)::arc_path, sum(cost)
        FROM (
            SELECT start_vid, path_seq, edge, cost FROM pgr_dijkstra(replace(arcs, ':layers', layers), pairs) WHERE guide_per_m IS NULL
            UNION ALL
            SELECT start_vid, path_seq, edge, cost
            FROM pgr_aStar(replace(arcs, ':layers', layers), pairs, heuristic => 4, factor => guide_per_m) WHERE guide_per_m IS NOT NULL
        ) AS step
        WHERE edge > 0
        GROUP BY start_vid;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._search_layers IS
    'Each query''s cheapest path in these layers: by Dijkstra or, given a cost for a metre, by the quicker, inexact A*. '
    'Layers in one call share the reading of the turns, but each search then clears the vertices of all.';

CREATE FUNCTION pathrank._pace(routing pathrank.routing, OUT least_per_m float8, OUT guide_per_m float8, OUT is_learned boolean)
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    SELECT _measured_cost(routing.measure, cost_per_m, 1, 0.03), purpose <> 'ingest' AND routing.measure = 'cost'
    INTO least_per_m, is_learned FROM cost_set WHERE id = routing.cost_set_id;
    -- About the usual cost of a metre. It halves A*'s work, and the paths are as like the drivers'.
    guide_per_m := least_per_m * CASE WHEN is_learned THEN 1.3 ELSE 1 END;
END $$;
COMMENT ON FUNCTION pathrank._pace IS 'The costs of a metre that bound a search, and that guide the layers of noise.';

CREATE FUNCTION pathrank._search_outward(
    routing pathrank.routing, terminals pathrank.terminal_arc[], ends lseg, is_exact boolean,
    OUT path pathrank.arc_path, OUT path_cost float8
)
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    pace record := _pace(routing);
    span_m float8 := 1.7 * length(ends) + 800;
    needed_m float8;
    hit record;
BEGIN
    LOOP
        SELECT * INTO hit FROM _search_layers(routing, terminals, CASE
            WHEN span_m IS NULL THEN _turns_in_box(routing.cost_set_id, NULL, 0)
            WHEN is_exact THEN _turns_at(_turns_near(routing.cost_set_id, ends, span_m))
            ELSE _turns_at(
                _main_turns(routing.cost_set_id, ends, length(ends), span_m - length(ends), 0.3)
                || _turns_near(routing.cost_set_id, lseg(ends[0], ends[0]), 500)
                || _turns_near(routing.cost_set_id, lseg(ends[1], ends[1]), 500)
            )
        END, 0, 0, NULL);
        -- A cheaper path cannot be longer than this one's cost allows.
        needed_m := hit.path_cost / CASE WHEN is_exact THEN pace.least_per_m ELSE pace.guide_per_m END;
        EXIT WHEN span_m IS NULL OR needed_m <= span_m;
        is_exact := is_exact OR needed_m IS NULL;
        span_m := coalesce(needed_m + 1, (
            -- From here on the ellipse holds every road, the bands being 500 m high.
            SELECT CASE WHEN 3 * span_m < length(ends) + 2000 * (max(band) - min(band) + 2) THEN 3 * span_m END
            FROM turn_cost WHERE cost_set_id = routing.cost_set_id
        ));
    END LOOP;
    path := hit.path;
    path_cost := hit.path_cost;
END $$;
COMMENT ON FUNCTION pathrank._search_outward IS
    'One query''s cheapest path, in a clipped graph that widens until no better one can lie outside it. Unless it '
    'is to be exact, side streets far from both ends are left out for as long as a path is found.';

CREATE FUNCTION pathrank._cheapest_alone(routing pathrank.routing, INOUT asked pathrank.search)
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    is_exact boolean := routing.measure <> 'cost' OR NOT ((_pace(routing)).is_learned OR _is_far(asked.ends));
    open_routing routing := routing;
    hit record;
BEGIN
    -- Reaches know nothing of closures. So a search is exact if they bar the way that it would take without them.
    IF NOT is_exact THEN
        open_routing.closed_edges := '{}';
    END IF;
    hit := _search_outward(open_routing, asked.terminals, asked.ends, is_exact);
    IF open_routing <> routing AND EXISTS (
        SELECT FROM turn WHERE id = ANY ((hit.path).arc_ids) AND to_edge = ANY (routing.closed_edges)
    ) THEN
        hit := _search_outward(routing, asked.terminals, asked.ends, true);
    END IF;
    asked.cheapest := hit.path;
    asked.cheapest_cost := hit.path_cost;
END $$;
COMMENT ON FUNCTION pathrank._cheapest_alone IS 'A query with its cheapest path, from a graph clipped to it.';

CREATE FUNCTION pathrank._with_cheapest(routing pathrank.routing, searches pathrank.search[]) RETURNS pathrank.search[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    pace record := _pace(routing);
    near search[] := ARRAY(SELECT asked FROM unnest(searches) AS asked WHERE NOT _is_far(ends));
    bounds box := _bounds_of(near, CASE WHEN pace.is_learned THEN 1.7 ELSE 6 END);
    turns text := _turns_in_box(routing.cost_set_id, bounds, 0);
    done search[] := '{}';
    numbers integer[];
BEGIN
    IF _is_worth_sharing(turns, cardinality(near)) THEN
        done := ARRAY(
            SELECT (query_number, ends, terminals, path, path_cost)::search
            FROM _search_layers(
                routing, ARRAY(SELECT unnest(terminals) FROM unnest(near)), turns, 0, 0,
                CASE WHEN pace.is_learned THEN 0.8 * pace.least_per_m END
            )
            FULL JOIN unnest(near) ON query_number = (path).query_number
            -- Unless a cheaper path may lie outside the box.
            WHERE coalesce(_ellipse_bounds(ends, length(ends) + abs(path_cost / pace.guide_per_m - length(ends))) <@ bounds, false)
        );
    END IF;
    numbers := ARRAY(SELECT query_number FROM unnest(done));
    RETURN done || ARRAY(
        SELECT alone FROM unnest(searches) AS asked, _cheapest_alone(routing, asked) AS alone
        WHERE asked.query_number <> ALL (numbers) AND alone.cheapest_cost IS NOT NULL
    );
END $$;
COMMENT ON FUNCTION pathrank._with_cheapest IS 'Those of the queries that have a path, each with its cheapest.';

CREATE FUNCTION pathrank._noisy_paths(routing pathrank.routing, searches pathrank.search[], layers integer)
RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    guide_per_m float8 := (_pace(routing)).guide_per_m;
    -- The fleet's usual pace would make a search along motorways greedy.
    usual search[] := ARRAY(
        SELECT one FROM unnest(searches) AS one
        WHERE NOT _is_far(ends) AND cheapest_cost >= 0.75 * guide_per_m * length(ends)
    );
    numbers integer[] := '{}';
    asked search;
    bounds box := _bounds_of(usual, 1.7);
    turns tid[];
    inner_m float8;
BEGIN
    IF _is_worth_sharing(_turns_in_box(routing.cost_set_id, bounds, 100), cardinality(usual)) THEN
        numbers := ARRAY(SELECT query_number FROM unnest(usual));
        -- With the cheapest paths' own turns, every layer has a way through.
        turns := _turns_of(routing.cost_set_id, ARRAY(SELECT cheapest FROM unnest(usual))) || _turns_round_closures(routing, bounds);
        turns := ARRAY(SELECT ctid FROM turn_cost WHERE ctid = ANY (turns) AND (reach_m < 100 OR NOT point(x_m, y_m) <@ bounds));
        RETURN QUERY
        SELECT (path).* FROM _search_layers(
            routing, ARRAY(SELECT unnest(terminals) FROM unnest(usual)),
            _turns_in_box(routing.cost_set_id, bounds, 100) || ' UNION ALL ' || _turns_at(turns), 1, layers - 1, guide_per_m
        );
    END IF;
    FOREACH asked IN ARRAY searches LOOP
        CONTINUE WHEN asked.query_number = ANY (numbers);
        turns := _turns_of(routing.cost_set_id, ARRAY[asked.cheapest]);
        SELECT greatest(length(asked.ends), max((point(x_m, y_m) <-> (asked.ends)[0]) + (point(x_m, y_m) <-> (asked.ends)[1])))
        INTO inner_m FROM turn_cost WHERE ctid = ANY (turns);
        turns := turns || _main_turns(
                     routing.cost_set_id, asked.ends, inner_m, 0.12 * inner_m + 550, CASE WHEN _is_far(asked.ends) THEN 0.9 ELSE 0.3 END
                 )
              || _turns_round_closures(routing, _ellipse_bounds(asked.ends, 2 * length(asked.ends) + 3000));
        RETURN QUERY
        SELECT (path).* FROM _search_layers(
            routing, asked.terminals, _turns_at(turns), 1, layers - 1,
            CASE WHEN asked.cheapest_cost < 0.75 * guide_per_m * length(asked.ends) THEN 0.75 * asked.cheapest_cost / length(asked.ends)
                 ELSE guide_per_m END,
            1 + 20000 / (1 + cardinality(turns))
        );
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._noisy_paths IS 'Each query''s path in each layer after the first.';

CREATE FUNCTION pathrank._layered_candidates(
    origins geometry[], destinations geometry[], routing pathrank.routing, layers integer,
    most_past_paths integer DEFAULT 0, own_trip_ids bigint[] DEFAULT '{}', driver_ids text[] DEFAULT '{}',
    from_rules pathrank.snap_rule[] DEFAULT '{}', to_rules pathrank.snap_rule[] DEFAULT '{}'
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := _terminal_arcs(origins, destinations, routing, 30, from_rules, to_rules);
    searches search[] := ARRAY(
        SELECT (number, lseg(_plane_point(origins[number]), _plane_point(destinations[number])), array_agg(arc), NULL, NULL)::search
        FROM unnest(terminals) AS arc, _vertex_query(greatest(source, target)) AS number
        GROUP BY number
        HAVING count(start_fraction) > 0 AND count(end_fraction) > 0
    );
    paths arc_path[];
BEGIN
    searches := _with_cheapest(routing, searches);
    paths := ARRAY(SELECT cheapest FROM unnest(searches));
    IF layers > 1 THEN
        paths := paths || ARRAY(SELECT _noisy_paths(routing, searches, layers));
    END IF;
    IF most_past_paths > 0 THEN
        paths := paths || ARRAY(SELECT _past_paths(terminals, routing, most_past_paths, own_trip_ids, driver_ids));
    END IF;
    RETURN QUERY SELECT * FROM _as_candidates(paths, routing, terminals);
END $$;
COMMENT ON FUNCTION pathrank._layered_candidates IS
    'The cheapest path for each pair of points in EPSG:4326, those that further layers of cost noise find, and those '
    'of past trips.';
