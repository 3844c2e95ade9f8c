-- Candidates from fixed layers of cost noise. Each layer is one imagined driver's view of the roads, so the paths found
-- resemble a sample of real choices. The queries of a call share one graph, and a single query is a batch of one.

CREATE TYPE pathrank.search AS (
    query_number integer, ends lseg, terminals pathrank.terminal_arc[], span_m float8, cheapest pathrank.arc_path, cheapest_cost float8
);
COMMENT ON TYPE pathrank.search IS
    'A query: its two points on the plane, the arcs that tie them in, the span of its region and, once found, its cheapest path.';

CREATE FUNCTION pathrank._searches(asked pathrank.question[], terminals pathrank.terminal_arc[]) RETURNS pathrank.search[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(
        SELECT (number, ends, arcs, first_detour * length(ends) + first_slack_m, NULL, NULL)::search
        FROM (
            SELECT number, lseg(_plane_point(asked[number].origin), _plane_point(asked[number].destination)) AS ends, array_agg(arc) AS arcs
            FROM unnest(terminals) AS arc, _vertex_query(greatest(source, target)) AS number
            GROUP BY number
            HAVING count(start_fraction) > 0 AND count(end_fraction) > 0
        ) AS tied, _search_settings
    );
END $$;
COMMENT ON FUNCTION pathrank._searches IS 'The queries that have roads at both ends.';

CREATE FUNCTION pathrank._search_layers(
    routing pathrank.routing, searches pathrank.search[], cells pathrank.cell[], other_turn_ids integer[],
    first_layer integer, last_layer integer, guide_per_m float8
) RETURNS TABLE (path pathrank.arc_path, path_cost float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    stride CONSTANT bigint := _in_layer(0, 1);
    terminals terminal_arc[] := ARRAY(SELECT unnest(one.terminals) FROM unnest(searches) AS one);
    layers_per_call integer := (
        SELECT least(most_layers_per_call, 1 + cells_per_call / cardinality(searches) / (1 + cardinality(cells))) FROM _search_settings
    );
    -- pgr_aStar drops its heuristic once it has seen the goal, and then floods the graph until the goal is the
    -- cheapest vertex. So the goal lies one free arc beyond the destination, and is seen only on arrival.
    arcs text := _arcs_query(routing, terminals || ARRAY(
        SELECT DISTINCT ON (target)
               (0, target, 2 * target, 0, 0, 0, target_xy, target_xy, 0, NULL, NULL, NULL, NULL, NULL, NULL)::terminal_arc
        FROM unnest(terminals) WHERE end_fraction IS NOT NULL
    ), cells, other_turn_ids);
    origins bigint[] := ARRAY(SELECT DISTINCT source FROM unnest(terminals) WHERE start_fraction IS NOT NULL);
    last_of_call integer;
    layered_arcs text;
    pairs text;
BEGIN
    FOR layer IN first_layer..last_layer BY layers_per_call LOOP
        last_of_call := least(last_layer, layer + layers_per_call - 1);
        layered_arcs := replace(arcs, ':layers', _layer_rows(layer, last_of_call, routing.noise));
        pairs := format(
            'SELECT origin + %1$s * layer AS source, 2 * (origin + 1) + %1$s * layer AS target '
            'FROM unnest(%2$L::bigint[]) AS origin, generate_series(%3$s, %4$s) AS layer', stride, origins, layer, last_of_call
        );
        RETURN QUERY
        SELECT (_vertex_query(start_vid % stride), array_agg(edge ORDER BY path_seq), start_vid / stride)::arc_path, sum(cost)
        FROM (
            SELECT start_vid, path_seq, edge, cost FROM pgr_dijkstra(layered_arcs, pairs) WHERE guide_per_m IS NULL
            UNION ALL
            SELECT start_vid, path_seq, edge, cost
            FROM pgr_aStar(layered_arcs, pairs, heuristic => 4, factor => guide_per_m) WHERE guide_per_m IS NOT NULL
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
DECLARE
    least_fuel_ml_per_m CONSTANT float8 := 0.03;
BEGIN
    SELECT _measured_cost(routing.measure, cost_per_m, 1, least_fuel_ml_per_m), purpose <> 'ingest' AND routing.measure = 'cost'
    INTO least_per_m, is_learned FROM cost_set WHERE id = routing.cost_set_id;
    guide_per_m := least_per_m * (SELECT CASE WHEN is_learned THEN usual_cost_factor ELSE 1 END FROM _search_settings);
END $$;
COMMENT ON FUNCTION pathrank._pace IS 'The lowest cost of a metre, which bounds an exact search, and the usual one, which guides the others.';

CREATE FUNCTION pathrank._exact_within_m(routing pathrank.routing) RETURNS float8
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN CASE WHEN routing.measure <> 'cost' THEN 'Infinity' WHEN (_pace(routing)).is_learned THEN -1
                ELSE (SELECT far_m FROM _search_settings) END;
END $$;
COMMENT ON FUNCTION pathrank._exact_within_m IS 'Between ends no farther apart than this, no turn is left out for its reach.';

CREATE FUNCTION pathrank._search_outward(routing pathrank.routing, searches pathrank.search[], is_exact boolean)
RETURNS SETOF pathrank.search
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    cost_per_m float8 := (SELECT CASE WHEN is_exact THEN least_per_m ELSE guide_per_m END FROM _pace(routing));
    cells cell[];
    done search[];
BEGIN
    WHILE cardinality(searches) > 0 LOOP
        cells := _cells(routing.cost_set_id, ARRAY(
            SELECT CASE WHEN is_exact THEN _whole_region(ends, span_m)
                        ELSE (ends, length(ends), span_m, setting.reach_share, setting.near_end_m, 0)::region END
            FROM unnest(searches)
        ));
        SELECT array_agg((query_number, ends, terminals, span_m, path, path_cost)::search) FILTER (WHERE is_done),
               array_agg((query_number, ends, terminals, wider_m, NULL, NULL)::search) FILTER (WHERE NOT is_done)
        INTO done, searches
        -- A full join cannot be a nested loop, which the planner, blind to these sizes, would sometimes choose.
        FROM unnest(searches) FULL JOIN _search_layers(routing, searches, cells, '{}', 0, 0, NULL) ON query_number = (path).query_number,
             LATERAL (
                 -- A cheaper path cannot be longer than this one's cost allows.
                 SELECT coalesce(path_cost / cost_per_m <= span_m, NOT is_exact) OR span_m >= setting.whole_map_m AS is_done,
                        coalesce(path_cost / cost_per_m + 1, CASE
                            WHEN span_m < length(ends) + setting.far_m THEN setting.widening * span_m ELSE setting.whole_map_m
                        END) AS wider_m
             ) AS judged;
        RETURN QUERY SELECT * FROM unnest(done);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._search_outward IS
    'The queries with their cheapest paths, each from a region that widens until no better path can lie outside it. '
    'Unless the search is to be exact, turns are left out by their reach, and a region that holds no path is given up.';

CREATE FUNCTION pathrank._with_cheapest(routing pathrank.routing, searches pathrank.search[]) RETURNS pathrank.search[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    exact_within_m float8 := _exact_within_m(routing);
    unhindered routing := _routing(routing.cost_set_id, routing.slot, routing.measure);
    done search[];
    others search[];
BEGIN
    unhindered.time_factors := (SELECT jsonb_object_agg(key, value) FROM jsonb_each(routing.time_factors) WHERE NOT _is_jam(value::float8));
    -- Reaches know nothing of closures and jams. So a search is exact if they lie on the way that it would take without them.
    done := ARRAY(
        SELECT one FROM _search_outward(unhindered, ARRAY(SELECT one FROM unnest(searches) AS one WHERE length(ends) > exact_within_m), false) AS one
        WHERE cheapest_cost IS NOT NULL AND (routing.hindered_edges = '{}' OR NOT EXISTS (
            SELECT FROM turn WHERE id = ANY ((cheapest).arc_ids) AND to_edge = ANY (routing.hindered_edges)
        ))
    );
    others := ARRAY(SELECT one FROM unnest(searches) AS one WHERE query_number NOT IN (SELECT query_number FROM unnest(done)));
    RETURN done || ARRAY(SELECT one FROM _search_outward(routing, others, true) AS one WHERE cardinality(others) > 0 AND cheapest_cost IS NOT NULL);
END $$;
COMMENT ON FUNCTION pathrank._with_cheapest IS 'Those of the queries that have a path, each with its cheapest.';

CREATE FUNCTION pathrank._circles_round_closures(
    routing pathrank.routing, searches pathrank.search[], cells pathrank.cell[], other_turn_ids integer[]
) RETURNS pathrank.region[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    set_id integer := routing.cost_set_id;
BEGIN
    RETURN _circles(ARRAY(
        SELECT xy
        FROM edge, LATERAL (VALUES (ST_StartPoint(geom)), (ST_EndPoint(geom))) AS its (junction), _plane_point(junction) AS xy
        WHERE id = ANY (routing.hindered_edges) AND id <> ALL (routing.penalised_edges)
          AND (id IN (SELECT to_edge FROM _turns_of(set_id, cells, other_turn_ids))) IS TRUE AND xy <@ ANY (ARRAY(
            SELECT _ellipse_bounds(ends, setting.closure_detour * length(ends) + setting.closure_slack_m) FROM unnest(searches)
        ))
    ), setting.closure_radius_m, 'Infinity');
END $$;
COMMENT ON FUNCTION pathrank._circles_round_closures IS
    'Regions around the closed or slowed edges among those loaded, where side streets become the way round. A town '
    'always has a few live jams, so only the cheapest path gets side streets for those.';

CREATE FUNCTION pathrank._noisy_paths(routing pathrank.routing, searches pathrank.search[], layers integer)
RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    usual_per_m float8 := (_pace(routing)).guide_per_m;
    batch record;
    regions region[];
    cells cell[];
    own_turn_ids integer[];
BEGIN
    -- A call of pgr_aStar has one guide. The usual one would make a search along motorways greedy.
    FOR batch IN
        SELECT CASE WHEN cheapest_cost < setting.guide_share * usual_per_m * length(ends)
                    THEN setting.guide_share * cheapest_cost / length(ends) ELSE usual_per_m END AS guide_per_m,
               array_agg(one) AS searches
        FROM unnest(searches) AS one
        GROUP BY 1
    LOOP
        WITH step AS MATERIALIZED (
            SELECT query_number, ends, turn.*
            FROM unnest(batch.searches), unnest((cheapest).arc_ids[2:cardinality((cheapest).arc_ids) - 1]) AS arc (id), LATERAL (
                SELECT turn_id, (point(x_m, y_m) <-> ends[0]) + (point(x_m, y_m) <-> ends[1]) AS by_way_m
                FROM turn_cost WHERE cost_set_id = routing.cost_set_id AND turn_id = arc.id::integer LIMIT 1
            ) AS turn
        )
        -- With the cheapest paths' own turns, every layer has a way through.
        SELECT ARRAY(SELECT DISTINCT turn_id FROM step), array_agg((
            ends, core_m, (1 + setting.margin_share) * core_m + setting.margin_slack_m,
            CASE WHEN is_far THEN setting.far_reach_share ELSE setting.reach_share END, 0,
            CASE WHEN is_far THEN setting.far_end_share * length(ends) ELSE 0 END
        )::region)
        INTO own_turn_ids, regions
        FROM unnest(batch.searches)
        FULL JOIN (SELECT query_number, max(by_way_m) AS farthest_m FROM step GROUP BY 1) AS path USING (query_number),
        LATERAL (SELECT greatest(length(ends), farthest_m) AS core_m, length(ends) > setting.far_m AS is_far) AS its;
        cells := _cells(routing.cost_set_id, regions);
        IF NOT routing.hindered_edges <@ routing.penalised_edges THEN
            cells := _cells(routing.cost_set_id, regions || _circles_round_closures(routing, batch.searches, cells, own_turn_ids));
        END IF;
        RETURN QUERY SELECT (path).* FROM _search_layers(routing, batch.searches, cells, own_turn_ids, 1, layers - 1, batch.guide_per_m);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._noisy_paths IS 'Each query''s path in each layer after the first.';

CREATE FUNCTION pathrank._layered_candidates(asked pathrank.question[], routing pathrank.routing, layers integer, most_past_paths integer)
RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := _terminal_arcs(asked, routing, (SELECT snap_slack_m FROM _search_settings));
    searches search[] := _with_cheapest(routing, _searches(asked, terminals));
    paths arc_path[] := ARRAY(SELECT cheapest FROM unnest(searches));
BEGIN
    IF layers > 1 THEN
        paths := paths || ARRAY(SELECT _noisy_paths(routing, searches, layers));
    END IF;
    IF most_past_paths > 0 THEN
        paths := paths || ARRAY(SELECT _past_paths(asked, terminals, routing, most_past_paths));
    END IF;
    RETURN QUERY SELECT * FROM _as_candidates(paths, routing, terminals);
END $$;
COMMENT ON FUNCTION pathrank._layered_candidates IS
    'The cheapest path for each question, those that further layers of cost noise find, and those '
    'of past trips.';
