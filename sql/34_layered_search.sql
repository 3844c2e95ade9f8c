-- Candidates from fixed layers of cost noise. Each layer is one imagined driver's view of the roads, so
-- the paths found resemble a sample of real choices, and all of a call's queries share each loaded graph.

CREATE FUNCTION pathrank.search_layer(
    routing pathrank.routing, terminals pathrank.terminal_arc[], layer integer, ends lseg, reach_m float8,
    guide_per_m float8
) RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    arcs text := arcs_query(routing, terminals, layer, ends, reach_m);
    pairs text := format(
        'SELECT source, source + 1 AS target FROM unnest(%L::bigint[]) AS source',
        ARRAY(SELECT DISTINCT source FROM unnest(terminals) WHERE start_fraction IS NOT NULL)
    );
BEGIN
    IF guide_per_m IS NULL THEN
        RETURN QUERY
        SELECT vertex_query(start_vid), array_agg(edge ORDER BY path_seq)
        FROM pgr_dijkstra(arcs, pairs) WHERE edge > 0 GROUP BY start_vid;
    ELSE
        RETURN QUERY
        SELECT vertex_query(start_vid), array_agg(edge ORDER BY path_seq)
        FROM pgr_aStar(arcs, pairs, heuristic => 4, factor => guide_per_m) WHERE edge > 0 GROUP BY start_vid;
    END IF;
END $$;
COMMENT ON FUNCTION pathrank.search_layer IS
    'Each query''s cheapest path in one layer: by Dijkstra or, given a cost for a metre, by the quicker, inexact A*.';

CREATE FUNCTION pathrank.search_outward(
    routing pathrank.routing, terminals pathrank.terminal_arc[], ends lseg,
    OUT path pathrank.arc_path, OUT reach_m float8
)
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    least_per_m float8 := (
        SELECT measured_cost(routing.measure, cost_per_m, 1, 0.03) FROM cost_set WHERE id = routing.cost_set_id
    );
    -- From here on the ellipse holds every road, the bands being 500 m high.
    whole_m float8 := (
        SELECT length(ends) + 2000 * (max(band) - min(band) + 2) FROM turn_cost WHERE cost_set_id = routing.cost_set_id
    );
    needed_m float8;
BEGIN
    reach_m := 1.5 * length(ends) + 1200;
    LOOP
        path := (SELECT hit FROM search_layer(routing, terminals, 0, ends, reach_m, NULL) AS hit);
        EXIT WHEN reach_m IS NULL;
        -- A cheaper path cannot be longer than this one's cost allows.
        needed_m := (SELECT cost / least_per_m FROM as_candidates(ARRAY[path], routing, terminals));
        EXIT WHEN needed_m <= reach_m;
        reach_m := coalesce(needed_m + 1, 3 * reach_m);
        IF reach_m > whole_m THEN
            reach_m := NULL;
        END IF;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank.search_outward IS
    'One query''s cheapest path, in a clipped graph that widens until no better one can lie outside it.';

CREATE FUNCTION pathrank.layered_candidates(
    origins geometry[], destinations geometry[], routing pathrank.routing, layers integer
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := terminal_arcs(origins, destinations, routing, 30);
    paths arc_path[];
    ends lseg;
    reach_m float8;
    guide_per_m float8;
BEGIN
    IF terminals IS NULL THEN
        RETURN;
    ELSIF cardinality(origins) = 1 THEN
        ends := lseg(plane_point(origins[1]), plane_point(destinations[1]));
        SELECT ARRAY[hit.path], hit.reach_m INTO paths, reach_m FROM search_outward(routing, terminals, ends) AS hit;
        IF paths[1] IS NULL THEN
            RETURN;
        END IF;
        -- Alternatives lie in an ellipse a little wider than the one around the cheapest path.
        SELECT 1.2 * greatest(length(ends), max((point(x_m, y_m) <-> ends[0]) + (point(x_m, y_m) <-> ends[1]))) + 600
        INTO reach_m
        FROM turn_cost WHERE cost_set_id = routing.cost_set_id AND turn_id = ANY ((paths[1]).arc_ids);
    ELSE
        paths := ARRAY(SELECT hit FROM search_layer(routing, terminals, 0, NULL, NULL, NULL) AS hit);
        SELECT measured_cost(routing.measure, cost_per_m, 1, 0.03) INTO guide_per_m
        FROM cost_set WHERE id = routing.cost_set_id;
    END IF;
    paths := paths || ARRAY(
        SELECT hit
        FROM generate_series(1, layers - 1) AS layer,
             search_layer(routing, terminals, layer, ends, reach_m, guide_per_m) AS hit
    );
    RETURN QUERY SELECT * FROM as_candidates(paths, routing, terminals);
END $$;
COMMENT ON FUNCTION pathrank.layered_candidates IS
    'The cheapest path for each pair of points in EPSG:4326, and those that further layers of cost noise find. '
    'One pair searches a clipped graph; many share the whole.';
