-- Candidates that drivers have already driven. Costs add up road by road, so no search finds a habit that
-- belongs to one pair of places, or a way round something that the map lacks.

CREATE FUNCTION pathrank._past_paths(
    questions pathrank.question[], terminals pathrank.terminal_arc[], routing pathrank.routing, most integer
) RETURNS SETOF pathrank.arc_path
LANGUAGE plpgsql STABLE STRICT ROWS 4
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    most_trips CONSTANT integer := 200;  -- the newest, of those that pass both ends
BEGIN
    RETURN QUERY
    -- Joining an empty array unpacks the stored one once, and width_bucket() then bisects it.
    WITH known AS MATERIALIZED (
        SELECT trip_ids || '{}' AS ids FROM cost_set WHERE id = routing.cost_set_id
    ), asked AS MATERIALIZED (
        SELECT _vertex_query(greatest(source, target)) AS number,
               array_agg(edge_id ORDER BY gap_cost, id) FILTER (WHERE end_fraction IS NULL) AS first_edges,
               array_agg(id ORDER BY gap_cost, id) FILTER (WHERE end_fraction IS NULL) AS first_arcs,
               array_agg(edge_id ORDER BY gap_cost, id) FILTER (WHERE start_fraction IS NULL) AS last_edges,
               array_agg(ARRAY[source, edge_id, id]) FILTER (WHERE start_fraction IS NULL) AS last_arcs
        FROM unnest(terminals)
        GROUP BY 1
    )
    SELECT number, first_arcs[array_position(first_edges, path[1])] || ARRAY(
               SELECT (SELECT id::bigint FROM turn WHERE from_edge = path[step - 1] AND to_edge = path[step])
               FROM generate_series(2, cardinality(path) - 1) AS step
           ) || (
               SELECT last_arcs[arc][3] FROM generate_subscripts(last_arcs, 1) AS arc
               WHERE last_arcs[arc][1] = path[cardinality(path) - 1] AND last_arcs[arc][2] = path[cardinality(path)]
           ), NULL::integer
    FROM asked, LATERAL (
        SELECT edge_ids[head:tail] AS path
        FROM (
            SELECT edge_ids, trip_id, (SELECT driver_id FROM trip WHERE id = trip_id),
                   (SELECT array_position(edge_ids, id) FROM unnest(first_edges) AS id WHERE id = ANY (edge_ids) LIMIT 1),
                   (SELECT array_position(edge_ids, id) FROM unnest(last_edges) AS id WHERE id = ANY (edge_ids) LIMIT 1)
            FROM (
                SELECT edge_ids, trip_id FROM driven_route
                WHERE edge_ids && first_edges AND edge_ids && last_edges
                  AND trip_id IS DISTINCT FROM questions[number].trip_id
                  AND trip_id = (SELECT ids FROM known)[width_bucket(trip_id, (SELECT ids FROM known))]
                ORDER BY -trip_id  -- not DESC, which would tempt the planner to walk the primary key
                LIMIT most_trips
            ) AS newest
            OFFSET 0
        ) AS passing (edge_ids, trip_id, driver_id, head, tail)
        WHERE head < tail AND NOT edge_ids[head:tail] && routing.closed_edges
        GROUP BY 1
        -- A copied path shows where someone went, so it must be more than one trip's and more than one driver's.
        HAVING count(DISTINCT trip_id) > 1 AND (
            count(DISTINCT driver_id) <> 1 OR count(*) FILTER (WHERE driver_id = questions[number].driver_id) > 0
        )
        -- A trip that began and ended here counts for more than one that passed through.
        ORDER BY sum(1 / (cardinality(edge_ids) - tail + head)::numeric) DESC, 1
        LIMIT most
    ) AS driven;
END $$;
COMMENT ON FUNCTION pathrank._past_paths IS
    'For each query, the paths most often driven from its origin''s roads to its destination''s by the trips that '
    'the costs learned from. A question''s own trip does not count. A path that one driver alone '
    'took is only for that driver.';
