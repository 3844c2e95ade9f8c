-- Candidates from fixed layers of cost noise. Each layer is one imagined driver's view of the roads, so the paths found
-- resemble a sample of real choices. A query searches a graph clipped to it, or many share one, and find the same.

CREATE TYPE pathrank.search AS (query_number integer, ends lseg, terminals pathrank.terminal_arc[]);
COMMENT ON TYPE pathrank.search IS 'A query, with its two points on the plane and the arcs that tie them in.';

CREATE FUNCTION pathrank._search_layers(
    routing pathrank.routing, terminals pathrank.terminal_arc[], turns text, first_layer integer, last_layer integer,
    guide_per_m float8
) RETURNS TABLE (path pathrank.arc_path, path_cost float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    arcs text := _arcs_query(routing, terminals, turns);
    pairs text := format(
        'SELECT source, %s * (source + 1) AS target FROM unnest(%L::bigint[]) AS source', 1 + (guide_per_m IS NOT NULL)::integer,
        ARRAY(SELECT DISTINCT source FROM unnest(terminals) WHERE start_fraction IS NOT NULL)
    );
BEGIN
    IF guide_per_m IS NULL THEN
        RETURN QUERY
        SELECT (_vertex_query(start_vid), array_agg(edge ORDER BY path_seq), layer)::arc_path, sum(cost)
        FROM generate_series(first_layer, last_layer) AS layer, pgr_dijkstra(replace(arcs, ':layer', layer::text), pairs)
        WHERE edge > 0
        GROUP BY layer, start_vid;
        RETURN;
    END IF;
    -- pgr_aStar drops its heuristic once it has seen the goal, and then floods the graph until the goal is the
    -- cheapest vertex. So the goal lies one free arc beyond the destination, and is seen only on arrival.
    arcs := arcs || (
        SELECT format(
            ' UNION ALL SELECT 0, vertex, 2 * vertex, 0, x, y, x, y'
            ' FROM unnest(%L::bigint[], %L::real[], %L::real[]) AS arrival (vertex, x, y)',
            array_agg(target), array_agg(target_xy[0]), array_agg(target_xy[1])
        )
        FROM (SELECT DISTINCT ON (target) * FROM unnest(terminals) WHERE end_fraction IS NOT NULL) AS arrival
    );
    FOR layer IN first_layer..last_layer LOOP
        RETURN QUERY
        SELECT (_vertex_query(start_vid), array_agg(edge ORDER BY path_seq), layer)::arc_path, sum(cost)
        FROM pgr_aStar(replace(arcs, ':layer', layer::text), pairs, heuristic => 4, factor => guide_per_m)
        WHERE edge > 0
        GROUP BY start_vid;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._search_layers IS
    'Each query''s cheapest path in these layers: by Dijkstra or, given a cost for a metre, by the quicker, inexact A*.';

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
    least_per_m float8 := (_pace(routing)).least_per_m;
    span_m float8 := CASE WHEN is_exact THEN 1.5 ELSE 2.2 END * length(ends) + 1200;
    needed_m float8;
    hit record;
BEGIN
    LOOP
        SELECT * INTO hit FROM _search_layers(routing, terminals, CASE
            WHEN span_m IS NULL THEN _turns_in_box(routing.cost_set_id, NULL, 0)
            WHEN is_exact THEN _turns_at(_turns_near(routing.cost_set_id, ends, span_m))
            ELSE _turns_at(
                _main_turns(routing.cost_set_id, ends, length(ends), span_m - length(ends), 1)
                || _turns_near(routing.cost_set_id, lseg(ends[0], ends[0]), 500)
                || _turns_near(routing.cost_set_id, lseg(ends[1], ends[1]), 500)
            )
        END, 0, 0, NULL);
        -- A cheaper path cannot be longer than this one's cost allows.
        needed_m := hit.path_cost / least_per_m;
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

CREATE FUNCTION pathrank._is_far(ends lseg) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN length(ends) > 20000;
COMMENT ON FUNCTION pathrank._is_far IS 'Whether all the roads between two points may be too many to load.';

CREATE FUNCTION pathrank._search_alone(routing pathrank.routing, asked pathrank.search, layers integer)
RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    pace record := _pace(routing);
    ends lseg := asked.ends;
    is_exact boolean := routing.measure <> 'cost' OR NOT (pace.is_learned OR _is_far(ends));
    has_closures boolean := cardinality(routing.closed_edges) > 0;
    open_routing routing := routing;
    cheapest record;
    inner_m float8;
    turns tid[];
BEGIN
    -- Reaches know nothing of closures. So a search is exact if they bar the way that it would take without them.
    IF NOT is_exact THEN
        open_routing.closed_edges := '{}';
    END IF;
    cheapest := _search_outward(open_routing, asked.terminals, ends, is_exact);
    turns := _turns_of(routing.cost_set_id, ARRAY[cheapest.path]);
    IF has_closures AND EXISTS (SELECT FROM turn_cost WHERE ctid = ANY (turns) AND to_edge = ANY (routing.closed_edges)) THEN
        cheapest := _search_outward(routing, asked.terminals, ends, true);
        turns := _turns_of(routing.cost_set_id, ARRAY[cheapest.path]);
    END IF;
    IF cheapest.path_cost IS NULL THEN
        RETURN;
    END IF;
    RETURN NEXT cheapest.path;
    IF layers = 1 THEN
        RETURN;
    END IF;
    SELECT greatest(length(ends), max((point(x_m, y_m) <-> ends[0]) + (point(x_m, y_m) <-> ends[1]))) INTO inner_m
    FROM turn_cost WHERE ctid = ANY (turns);
    -- With the cheapest path's own turns, every layer has a way through.
    turns := turns || _main_turns(routing.cost_set_id, ends, inner_m, 0.15 * inner_m + 600, 3);
    IF has_closures THEN
        turns := turns || _turns_round_closures(routing, _ellipse_bounds(ends, 2 * length(ends) + 3000));
    END IF;
    RETURN QUERY
    SELECT (path).* FROM _search_layers(
        routing, asked.terminals, _turns_at(turns), 1, layers - 1,
        -- The fleet's usual pace would make a search along motorways greedy.
        CASE WHEN cheapest.path_cost < 0.75 * pace.guide_per_m * length(ends) THEN 0.75 * cheapest.path_cost / length(ends)
             ELSE pace.guide_per_m END
    );
END $$;
COMMENT ON FUNCTION pathrank._search_alone IS 'One query''s path in each layer, in a graph clipped to it.';

CREATE FUNCTION pathrank._search_together(routing pathrank.routing, searches pathrank.search[], layers integer)
RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    turns_worth_a_search CONSTANT integer := 3000;
    pace record := _pace(routing);
    bounds box;
    turn_count bigint;
    terminals terminal_arc[];
    numbers integer[];
    cheapest arc_path[];
    turns tid[];
BEGIN
    SELECT box(point(min((area[1])[0]), min((area[1])[1])), point(max((area[0])[0]), max((area[0])[1]))) INTO bounds
    FROM unnest(searches) AS asked, _ellipse_bounds(ends, CASE WHEN pace.is_learned THEN 1.6 ELSE 6 END * length(ends) + 1200) AS area
    WHERE NOT _is_far(ends);
    EXECUTE format(
        'SELECT count(*) FROM (%s LIMIT %s) AS counted', _turns_in_box(routing.cost_set_id, bounds, 0),
        turns_worth_a_search * cardinality(searches)
    ) INTO turn_count;
    IF bounds IS NOT NULL AND turn_count < turns_worth_a_search * cardinality(searches) THEN
        terminals := ARRAY(SELECT unnest(asked.terminals) FROM unnest(searches) AS asked WHERE NOT _is_far(ends));
        -- A query is left out if a cheaper path may lie outside the box, or the guide is too high for it.
        SELECT array_agg(path), array_agg(query_number) INTO cheapest, numbers
        FROM _search_layers(
            routing, terminals, _turns_in_box(routing.cost_set_id, bounds, 0), 0, 0,
            CASE WHEN pace.is_learned THEN 0.8 * pace.least_per_m END
        )
        FULL JOIN unnest(searches) AS asked ON asked.query_number = (path).query_number
        WHERE coalesce(path_cost, -1) >= 0.75 * pace.guide_per_m * length(ends)
          AND _ellipse_bounds(ends, greatest(path_cost / CASE WHEN pace.is_learned THEN pace.guide_per_m ELSE pace.least_per_m END, length(ends) + 1)) <@ bounds;
        RETURN QUERY SELECT * FROM unnest(cheapest);
    END IF;
    IF numbers IS NOT NULL AND layers > 1 THEN
        terminals := ARRAY(SELECT unnest(asked.terminals) FROM unnest(searches) AS asked WHERE query_number = ANY (numbers));
        turns := _turns_of(routing.cost_set_id, cheapest) || _turns_round_closures(routing, bounds);
        RETURN QUERY
        SELECT (path).* FROM _search_layers(
            routing, terminals,
            _turns_in_box(routing.cost_set_id, bounds, 100) || ' UNION ALL '
                || _turns_at(ARRAY(SELECT ctid FROM turn_cost WHERE ctid = ANY (turns) AND reach_m < 100)),
            1, layers - 1, pace.guide_per_m
        );
    END IF;
    RETURN QUERY
    SELECT hit.* FROM unnest(searches) AS asked, _search_alone(routing, asked, layers) AS hit
    WHERE asked.query_number <> ALL (coalesce(numbers, '{}'));
END $$;
COMMENT ON FUNCTION pathrank._search_together IS
    'Each query''s path in each layer. As many as gain by it share the graph in a box around them, loaded once a layer.';

CREATE FUNCTION pathrank._layered_candidates(
    origins geometry[], destinations geometry[], routing pathrank.routing, layers integer,
    most_past_paths integer DEFAULT 0, own_trip_ids bigint[] DEFAULT '{}', driver_ids text[] DEFAULT '{}',
    from_rules pathrank.snap_rule[] DEFAULT '{}', to_rules pathrank.snap_rule[] DEFAULT '{}'
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := _terminal_arcs(origins, destinations, routing, 30, from_rules, to_rules);
    searches search[] := ARRAY(
        SELECT (number, lseg(_plane_point(origins[number]), _plane_point(destinations[number])), array_agg(arc))::search
        FROM unnest(terminals) AS arc, _vertex_query(greatest(source, target)) AS number
        GROUP BY number
        HAVING count(start_fraction) > 0 AND count(end_fraction) > 0
    );
    paths arc_path[];
BEGIN
    IF cardinality(searches) = 0 THEN
        RETURN;
    ELSIF cardinality(searches) = 1 THEN
        paths := ARRAY(SELECT _search_alone(routing, searches[1], layers));
    ELSE
        paths := ARRAY(SELECT _search_together(routing, searches, layers));
    END IF;
    IF most_past_paths > 0 THEN
        paths := paths || ARRAY(SELECT _past_paths(terminals, routing, most_past_paths, own_trip_ids, driver_ids));
    END IF;
    RETURN QUERY SELECT * FROM _as_candidates(paths, routing, terminals);
END $$;
COMMENT ON FUNCTION pathrank._layered_candidates IS
    'The cheapest path for each pair of points in EPSG:4326, those that further layers of cost noise find, and those '
    'of past trips.';
