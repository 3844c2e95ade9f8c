-- Candidates from fixed layers of cost noise. Each layer is one imagined driver's view of the roads, so
-- the paths found resemble a sample of real choices, and all of a call's queries share each loaded graph.

CREATE FUNCTION pathrank._search_layer(
    routing pathrank.routing, terminals pathrank.terminal_arc[], layer integer, turns tid[], guide_per_m float8,
    with_main boolean DEFAULT false
) RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    arcs text := _arcs_query(routing, terminals, layer, turns, with_main);
    origins bigint[] := ARRAY(SELECT DISTINCT source FROM unnest(terminals) WHERE start_fraction IS NOT NULL);
    pairs text := 'SELECT source, %s AS target FROM unnest(%L::bigint[]) AS source';
BEGIN
    IF guide_per_m IS NULL THEN
        RETURN QUERY
        SELECT _vertex_query(start_vid), array_agg(edge ORDER BY path_seq), layer
        FROM pgr_dijkstra(arcs, format(pairs, 'source + 1', origins)) WHERE edge > 0 GROUP BY start_vid;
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
    RETURN QUERY
    SELECT _vertex_query(start_vid), array_agg(edge ORDER BY path_seq), layer
    FROM pgr_aStar(arcs, format(pairs, '2 * (source + 1)', origins), heuristic => 4, factor => guide_per_m)
    WHERE edge > 0
    GROUP BY start_vid;
END $$;
COMMENT ON FUNCTION pathrank._search_layer IS
    'Each query''s cheapest path in one layer: by Dijkstra or, given a cost for a metre, by the quicker, inexact A*.';

CREATE FUNCTION pathrank._search_outward(
    routing pathrank.routing, terminals pathrank.terminal_arc[], ends lseg, is_exact boolean
) RETURNS pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    least_per_m float8 := (
        SELECT _measured_cost(routing.measure, cost_per_m, 1, 0.03) FROM cost_set WHERE id = routing.cost_set_id
    );
    -- From here on the ellipse holds every road, the bands being 500 m high.
    whole_m float8 := (
        SELECT length(ends) + 2000 * (max(band) - min(band) + 2) FROM turn_cost WHERE cost_set_id = routing.cost_set_id
    );
    span_m float8 := CASE WHEN is_exact THEN 1.5 ELSE 2.2 END * length(ends) + 1200;
    needed_m float8;
    path arc_path;
BEGIN
    LOOP
        path := (
            SELECT hit FROM _search_layer(routing, terminals, 0, CASE
                WHEN is_exact THEN _turns_near(routing.cost_set_id, ends, span_m, 0)
                ELSE _main_turns(routing.cost_set_id, ends, span_m)
            END, NULL) AS hit
        );
        -- A cheaper path cannot be longer than this one's cost allows.
        needed_m := (SELECT cost / least_per_m FROM _as_candidates(ARRAY[path], routing, terminals));
        IF span_m IS NULL OR needed_m <= span_m THEN
            RETURN path;
        END IF;
        is_exact := is_exact OR needed_m IS NULL;
        span_m := coalesce(needed_m + 1, CASE WHEN 3 * span_m < whole_m THEN 3 * span_m END);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._search_outward IS
    'One query''s cheapest path, in a clipped graph that widens until no better one can lie outside it. Unless it '
    'is to be exact, side streets far from both ends are left out for as long as a path is found.';

CREATE FUNCTION pathrank._turns_around(cost_set_id integer, ends lseg, cheapest_turns tid[])
RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off AS $$
DECLARE
    origin point := ends[0];
    destination point := ends[1];
    inner_m float8 := (
        SELECT greatest(length(ends), max((point(x_m, y_m) <-> origin) + (point(x_m, y_m) <-> destination)))
        FROM turn_cost
        WHERE ctid = ANY (cheapest_turns)
    );
    margin_m float8 := 0.2 * inner_m + 900;
    bounds box := _ellipse_bounds(ends, inner_m + margin_m);
    bands integer[] := _bands_of(bounds);
BEGIN
    RETURN ARRAY(
        SELECT address
        FROM (
            SELECT ctid, reach_m, point(x_m, y_m) <-> origin, point(x_m, y_m) <-> destination,
                   point(x_m, y_m), point(next_x_m, next_y_m)
            FROM turn_cost
            WHERE turn_cost.cost_set_id = _turns_around.cost_set_id AND reach_m >= 100
              AND band = ANY (bands) AND x_m BETWEEN (bounds[1])[0]::real AND (bounds[0])[0]::real
            OFFSET 0
        ) AS near (address, reach_m, behind_m, ahead_m, here, onward)
        WHERE behind_m + ahead_m <= inner_m + margin_m
          -- The farther a turn lies to the side, and the more it leads backward, the farther it must reach.
          AND 4 * reach_m + 200 >= least(behind_m, ahead_m) * (
              1 + 8 * greatest(0, behind_m + ahead_m - inner_m) / margin_m
              + greatest(0, behind_m - (onward <-> origin) + (onward <-> destination) - ahead_m) / (1 + (here <-> onward))
          )
    );
END $$;
COMMENT ON FUNCTION pathrank._turns_around IS
    'The main turns that one query''s layers of noise need in order to find what they would in the whole graph. They '
    'lie in an ellipse a little wider than the one around its cheapest path.';

CREATE FUNCTION pathrank._layered_candidates(
    origins geometry[], destinations geometry[], routing pathrank.routing, layers integer,
    most_past_paths integer DEFAULT 0, own_trip_ids bigint[] DEFAULT '{}', driver_ids text[] DEFAULT '{}',
    from_rules pathrank.snap_rule[] DEFAULT '{}', to_rules pathrank.snap_rule[] DEFAULT '{}'
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := _terminal_arcs(origins, destinations, routing, 30, from_rules, to_rules);
    costs record;
    has_closures boolean := cardinality(routing.closed_edges) > 0;
    paths arc_path[];
    ends lseg;
    turns tid[];
    guide_per_m float8;
BEGIN
    SELECT purpose, cost_per_m INTO costs FROM cost_set WHERE id = routing.cost_set_id;
    IF terminals IS NULL THEN
        RETURN;
    ELSIF cardinality(origins) = 1 THEN
        ends := lseg(_plane_point(origins[1]), _plane_point(destinations[1]));
        paths := ARRAY[_search_outward(
            routing, terminals, ends, has_closures OR costs.purpose = 'ingest' OR routing.measure <> 'cost'
        )];
        IF paths[1] IS NULL THEN
            RETURN;
        END IF;
    ELSE
        paths := ARRAY(SELECT hit FROM _search_layer(routing, terminals, 0, NULL, NULL) AS hit);
    END IF;
    guide_per_m := _measured_cost(routing.measure, costs.cost_per_m, 1, 0.03);
    -- With the cheapest paths' own turns, every layer has a way through.
    turns := ARRAY(
        SELECT (SELECT ctid FROM turn_cost WHERE cost_set_id = routing.cost_set_id AND turn_id = arc.id::integer)
        FROM (SELECT DISTINCT unnest(arc_ids[2:cardinality(arc_ids) - 1]) FROM unnest(paths)) AS arc (id)
    );
    IF ends IS NOT NULL AND layers > 1 THEN
        turns := turns || _turns_around(routing.cost_set_id, ends, turns);
    END IF;
    IF has_closures AND layers > 1 THEN
        -- Side streets become the way round. Closed edges in one square of 300 m share a circle of 600 m.
        turns := turns || ARRAY(
            SELECT unnest(_turns_near(routing.cost_set_id, lseg(middle, middle), 1200, 0))
            FROM (
                SELECT DISTINCT round(xy[0] / 300), round(xy[1] / 300)
                FROM edge, LATERAL (VALUES (ST_StartPoint(geom)), (ST_EndPoint(geom))) AS its (junction), _plane_point(junction) AS xy
                WHERE id = ANY (routing.closed_edges)
            ) AS square (east, north), point(300 * east, 300 * north) AS middle
            WHERE ends IS NULL OR (middle <-> ends[0]) + (middle <-> ends[1]) <= 2 * length(ends) + 3000
        );
    END IF;
    paths := paths || ARRAY(
        SELECT hit
        FROM generate_series(1, layers - 1) AS noisy,
             _search_layer(routing, terminals, noisy, turns, guide_per_m, cardinality(origins) > 1) AS hit
    );
    IF most_past_paths > 0 THEN
        paths := paths || ARRAY(SELECT _past_paths(terminals, routing, most_past_paths, own_trip_ids, driver_ids));
    END IF;
    RETURN QUERY SELECT * FROM _as_candidates(paths, routing, terminals);
END $$;
COMMENT ON FUNCTION pathrank._layered_candidates IS
    'The cheapest path for each pair of points in EPSG:4326, those that further layers of cost noise find, and those '
    'of past trips. One pair searches a clipped graph, and many share the whole, in the same way.';
