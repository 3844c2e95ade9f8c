-- The paper's candidates: paths in order of cost, from pgr_KSP on the turn graph, thinned out by similarity.

CREATE FUNCTION pathrank._nearest_terminals(asked pathrank.question, routing pathrank.routing) RETURNS pathrank.terminal_arc[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    terminals terminal_arc[] := _terminal_arcs(ARRAY[asked], routing, 0);
    starts_at_junction boolean := EXISTS (SELECT FROM unnest(terminals) WHERE start_fraction = 0);
    ends_at_junction boolean := EXISTS (SELECT FROM unnest(terminals) WHERE end_fraction = 1);
    direct_edges integer[] := ARRAY(SELECT edge_id FROM unnest(terminals) WHERE start_fraction < end_fraction);
BEGIN
    RETURN (
        SELECT array_agg(arc) FROM unnest(terminals) AS arc
        -- Where a junction is as near as any road, the sliver of road that leads to it would only copy each path.
        WHERE (starts_at_junction AND start_fraction > 0.5 OR ends_at_junction AND end_fraction < 0.5) IS NOT TRUE
          -- On an edge that holds both points, the other arcs would drive past one of them.
          AND (start_fraction < end_fraction OR edge_id <> ALL (direct_edges))
    );
END $$;
COMMENT ON FUNCTION pathrank._nearest_terminals IS
    'One query''s terminal arcs at the nearest road alone, so that no two paths differ merely in where they snap.';

CREATE FUNCTION pathrank._listed_arcs(ids bigint[], sources bigint[], targets bigint[], costs bigint[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format(
    'SELECT unnest(%L::bigint[]) AS id, unnest(%L::bigint[]) AS source, unnest(%L::bigint[]) AS target, '
    'unnest(%L::bigint[]) AS cost',
    ids, sources, targets, costs
);
COMMENT ON FUNCTION pathrank._listed_arcs IS 'pgRouting''s edges SQL for arcs that are held in arrays.';

CREATE FUNCTION pathrank._corridor_query(arcs text, most_cost float8) RETURNS text
LANGUAGE plpgsql STABLE STRICT
SET search_path FROM CURRENT SET enable_nestloop = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    origin CONSTANT bigint := _origin_vertex(1);
    ids bigint[];
    sources bigint[];
    targets bigint[];
    costs bigint[];
BEGIN
    -- Whole numbers: pgr_KSP takes a path for a new one if its sum was rounded differently.
    EXECUTE format(
        'SELECT array_agg(id), array_agg(source), array_agg(target), array_agg((1e4 * cost)::bigint) FROM (%s) AS arc',
        arcs
    ) INTO ids, sources, targets, costs;
    -- Not pgr_drivingDistance, whose time grows with the square of the graph from pgRouting 3.6 on.
    RETURN (
        WITH behind (vertex, cost) AS (
            SELECT end_vid, agg_cost
            FROM pgr_dijkstraCost(_listed_arcs(ids, sources, targets, costs), origin, ARRAY(SELECT DISTINCT unnest(sources)))
            UNION ALL SELECT origin, 0
        ), reached AS MATERIALIZED (
            SELECT arc.*, behind.cost + arc.cost AS so_far
            FROM unnest(ids, sources, targets, costs) AS arc (id, source, target, cost)
            JOIN behind ON behind.vertex = source
            WHERE behind.cost + arc.cost <= 1e4 * most_cost
        ), ahead (vertex, cost) AS MATERIALIZED (
            SELECT end_vid, agg_cost
            FROM pgr_dijkstraCost(
                (SELECT _listed_arcs(array_agg(id), array_agg(target), array_agg(source), array_agg(cost)) FROM reached),
                origin + 1, ARRAY(SELECT DISTINCT source FROM reached)
            )
            UNION ALL SELECT origin + 1, 0
        ), kept AS MATERIALIZED (
            SELECT id, source, target, (reached.cost + onward.cost - here.cost)::bigint AS detour
            FROM reached
            JOIN ahead AS here ON here.vertex = source
            JOIN ahead AS onward ON onward.vertex = target
            WHERE so_far + onward.cost <= 1e4 * most_cost
        )
        SELECT _listed_arcs(array_agg(id), array_agg(source), array_agg(target), array_agg(detour))
        FROM (
            -- pgr_KSP sees only one of two parallel arcs, so each arc to the destination gets a vertex on its way.
            SELECT id, source, CASE WHEN target = origin + 1 THEN 2 * id ELSE target END AS target, detour FROM kept
            UNION ALL
            SELECT 0, 2 * id, target, 0 FROM kept WHERE target = origin + 1
            ORDER BY id, source
        ) AS arc
    );
END $$;
COMMENT ON FUNCTION pathrank._corridor_query IS
    'pgRouting''s edges SQL for the arcs that one query''s paths up to a cost can use. An arc costs what it adds to '
    'the cheapest way on, which keeps the paths'' order and leads each of pgr_KSP''s many searches straight home.';

CREATE FUNCTION pathrank._different_paths(paths pathrank.candidate[], k integer, threshold float8)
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
COMMENT ON FUNCTION pathrank._different_paths IS
    'Going through paths in the order given, the first k whose similarity to each one kept is below the threshold.';

CREATE FUNCTION pathrank._top_k_paths(asked pathrank.question, routing pathrank.routing, strategy jsonb)
RETURNS pathrank.candidate[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    k integer := strategy -> 'k';
    threshold float8 := CASE WHEN strategy ->> 'name' = 'top_k' THEN 1 ELSE (strategy -> 'threshold')::float8 END;
    most_paths integer := strategy -> 'most_paths';
    terminals terminal_arc[] := _nearest_terminals(asked, routing);
    ends lseg := lseg(_plane_point(asked.origin), _plane_point(asked.destination));
    least_per_m float8 := (_pace(routing)).least_per_m;
    cheapest candidate;
    most_cost float8;
    span_m float8;
    corridor text;
    sought integer := CASE WHEN threshold < 1 THEN 3 * k ELSE k + 2 END;
    paths arc_path[];
    within candidate[];
    kept candidate[];
BEGIN
    SELECT * INTO cheapest FROM _as_candidates(ARRAY(
        SELECT one.cheapest FROM _search_outward(routing, _searches(ARRAY[asked], terminals), true) AS one
        WHERE cheapest_cost IS NOT NULL
    ), routing, terminals);
    IF cheapest.cost IS NULL THEN
        RETURN '{}';
    END IF;
    most_cost := (strategy -> 'most_cost_ratio')::float8 * cheapest.cost + 0.1;
    span_m := 1.05 * (most_cost / least_per_m + cheapest.start_gap_m + cheapest.end_gap_m);
    -- No path drives past its destination, or comes by its origin again.
    routing.closed_edges := routing.closed_edges || ARRAY(SELECT DISTINCT edge_id FROM unnest(terminals));
    corridor := _corridor_query(
        replace(_arcs_query(routing, terminals, _cells(routing.cost_set_id, ARRAY[_whole_region(ends, span_m)])), ':layers', _layer_rows(0, 0, 0)),
        most_cost
    );
    -- pgr_KSP cannot carry on where it stopped, so it is asked again for more.
    LOOP
        sought := least(sought, most_paths);
        paths := ARRAY(
            SELECT (1, array_agg(edge ORDER BY path_seq), 0)::arc_path
            FROM pgr_KSP(corridor, _origin_vertex(1), _origin_vertex(1) + 1, sought)
            WHERE edge > 0
            GROUP BY path_id
            HAVING sum(cost) / 1e4 <= most_cost - cheapest.cost
        );
        within := ARRAY(SELECT path FROM _as_candidates(paths, routing, terminals) AS path ORDER BY position);
        kept := _different_paths(within, k, threshold);
        EXIT WHEN cardinality(kept) = k OR cardinality(paths) < sought OR sought = most_paths;
        sought := 4 * sought;
    END LOOP;
    RETURN kept;
END $$;
COMMENT ON FUNCTION pathrank._top_k_paths IS
    'The k cheapest paths with no needless loop, each less similar than the threshold to those before it. Fewer, if '
    'the most_paths cheapest, up to most_cost_ratio times the least cost, do not hold that many.';
