-- The paper's candidates: paths in order of cost, from pgr_KSP on the turn graph, thinned out by similarity.

CREATE FUNCTION pathrank.nearest_terminals(origin geometry, destination geometry, routing pathrank.routing)
RETURNS pathrank.terminal_arc[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    terminals terminal_arc[] := terminal_arcs(ARRAY[origin], ARRAY[destination], routing, 0);
    starts_at_junction boolean := EXISTS (SELECT FROM unnest(terminals) WHERE start_fraction = 0);
    ends_at_junction boolean := EXISTS (SELECT FROM unnest(terminals) WHERE end_fraction = 1);
BEGIN
    -- Where a junction is as near as any road, the sliver of road that leads to it would only copy each path.
    RETURN (
        SELECT array_agg(arc) FROM unnest(terminals) AS arc
        WHERE NOT coalesce(starts_at_junction AND start_fraction > 0.5 OR ends_at_junction AND end_fraction < 0.5, false)
    );
END $$;
COMMENT ON FUNCTION pathrank.nearest_terminals IS
    'One query''s terminal arcs at the nearest road alone, so that no two paths differ merely in where they snap.';

CREATE FUNCTION pathrank.corridor_query(arcs text, most_cost float8) RETURNS text
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET enable_nestloop = off AS $$
DECLARE
    -- Whole numbers: pgr_KSP takes a path for a new one if its sum was rounded differently.
    forward text := format('SELECT id, source, target, round(1e4 * cost) AS cost FROM (%s) AS arc', arcs);
    backward text := format('SELECT id, target AS source, source AS target, cost FROM (%s) AS arc', forward);
    corridor text;
BEGIN
    EXECUTE format(
        $query$
        SELECT format(
            'SELECT * FROM unnest(%%L::bigint[], %%L::bigint[], %%L::bigint[], %%L::bigint[]) '
            'AS arc (id, source, target, cost)',
            array_agg(id ORDER BY id), array_agg(source ORDER BY id), array_agg(target ORDER BY id),
            array_agg(detour ORDER BY id)
        )
        FROM (
            WITH ahead AS MATERIALIZED (SELECT node, agg_cost FROM pgr_drivingDistance($2, origin_vertex(1) + 1, $3))
            SELECT id, source, target, (arc.cost + next.agg_cost - here.agg_cost)::bigint AS detour
            FROM (%s) AS arc
            JOIN pgr_drivingDistance($1, origin_vertex(1), $3) AS behind ON behind.node = source
            JOIN ahead AS here ON here.node = source
            JOIN ahead AS next ON next.node = target
            WHERE behind.agg_cost + arc.cost + next.agg_cost <= $3
        ) AS arc
        $query$,
        forward
    ) INTO corridor USING forward, backward, 1e4 * most_cost;
    RETURN corridor;
END $$;
COMMENT ON FUNCTION pathrank.corridor_query IS
    'pgRouting''s edges SQL for the arcs that one query''s paths up to a cost can use. An arc costs what it adds to '
    'the cheapest way on, which keeps the paths'' order and leads each of pgr_KSP''s many searches straight home.';

CREATE FUNCTION pathrank.different_paths(paths pathrank.candidate[], k integer, threshold float8)
RETURNS pathrank.candidate[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    kept candidate[] := '{}';
    path candidate;
    rival candidate;
BEGIN
    <<each_path>>
    FOREACH path IN ARRAY paths LOOP
        EXIT WHEN cardinality(kept) = k;
        FOREACH rival IN ARRAY kept LOOP
            CONTINUE each_path WHEN path.edge_ids = rival.edge_ids OR threshold < 1 AND threshold <= path_similarity(
                path.edge_ids, rival.edge_ids,
                path.start_fraction, path.end_fraction, rival.start_fraction, rival.end_fraction
            );
        END LOOP;
        kept := kept || path;
    END LOOP;
    RETURN kept;
END $$;
COMMENT ON FUNCTION pathrank.different_paths IS
    'Going through paths in the order given, the first k whose similarity to each one kept is below the threshold.';

CREATE FUNCTION pathrank.top_k_paths(
    origin geometry, destination geometry, routing pathrank.routing,
    k integer, threshold float8, most_paths integer, most_cost_ratio float8
) RETURNS pathrank.candidate[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    terminals terminal_arc[] := nearest_terminals(origin, destination, routing);
    ends lseg := lseg(plane_point(origin), plane_point(destination));
    least_per_m float8 := (
        SELECT measured_cost(routing.measure, cost_per_m, 1, 0.03) FROM cost_set WHERE id = routing.cost_set_id
    );
    cheapest candidate;
    most_cost float8;
    corridor text;
    sought integer := CASE WHEN threshold < 1 THEN 3 * k ELSE k + 2 END;
    paths arc_path[];
    within candidate[];
    kept candidate[];
BEGIN
    SELECT path.* INTO cheapest
    FROM search_outward(routing, terminals, ends) AS hit, as_candidates(ARRAY[hit.path], routing, terminals) AS path;
    IF cheapest.cost IS NULL THEN
        RETURN '{}';
    END IF;
    most_cost := most_cost_ratio * cheapest.cost + 0.1;
    corridor := corridor_query(
        arcs_query(
            routing, terminals, 0, ends, 1.05 * (most_cost / least_per_m + cheapest.start_gap_m + cheapest.end_gap_m)
        ),
        most_cost
    );
    -- pgr_KSP cannot carry on where it stopped, so it is asked again for more.
    LOOP
        sought := least(sought, most_paths);
        paths := ARRAY(
            SELECT (1, array_agg(edge ORDER BY path_seq))::arc_path
            FROM pgr_KSP(corridor, origin_vertex(1), origin_vertex(1) + 1, sought)
            WHERE edge > 0
            GROUP BY path_id
            HAVING sum(cost) / 1e4 <= most_cost - cheapest.cost
        );
        within := ARRAY(SELECT path FROM as_candidates(paths, routing, terminals) AS path ORDER BY position);
        kept := different_paths(within, k, threshold);
        EXIT WHEN cardinality(kept) = k OR cardinality(paths) < sought OR sought = most_paths;
        sought := 4 * sought;
    END LOOP;
    RETURN kept;
END $$;
COMMENT ON FUNCTION pathrank.top_k_paths IS
    'The k cheapest paths with no needless loop, each less similar than the threshold to those before it. Fewer, if '
    'the most_paths cheapest, up to most_cost_ratio times the least cost, do not hold that many.';
