CREATE FUNCTION pathrank.rank_routes(
    origin geometry, destination geometry, depart_at timestamptz DEFAULT NULL, driver_id text DEFAULT NULL,
    k integer DEFAULT 3, closed_roads text[] DEFAULT '{}', from_heading float8 DEFAULT NULL, to_heading float8 DEFAULT NULL
) RETURNS TABLE (
    rank integer, score float8, probability float8, length_m float8, travel_time_s float8, fuel_ml float8,
    ranker text, edge_ids integer[], geom geometry, chance float8, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8
)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    slot integer := time_slot(depart_at);
    active record;
    candidates candidate[];
BEGIN
    SELECT * INTO active FROM sql_ranker;
    candidates := ARRAY(
        SELECT one FROM _layered_candidates(
            ARRAY[_as_lon_lat(origin)], ARRAY[_as_lon_lat(destination)],
            (active.cost_set_id, slot, active.measure, _edges_of_roads(closed_roads) || closed_edges(depart_at)),
            greatest(7, 2 * _checked_k(k) + 1),
            from_rules => ARRAY[_heading_rule(from_heading)], to_rules => ARRAY[_heading_rule(to_heading)]
        ) AS one ORDER BY position
    );
    IF _is_deleted(active.cost_set_id) THEN
        RETURN QUERY SELECT * FROM _ask_again(format(
            'SELECT * FROM rank_routes(%L, %L, %L, %L, %L, %L, %L, %L)',
            origin, destination, depart_at, driver_id, k, closed_roads, from_heading, to_heading
        )) AS again (
            a integer, b float8, c float8, d float8, e float8, f float8, g text, h integer[], i geometry, j float8, l float8, m float8, n float8
        );
        RETURN;
    END IF;
    RETURN QUERY
    SELECT chosen.rank, chosen.score, chosen.probability, totals.length_m, totals.travel_time_s, totals.fuel_ml,
           active.name, path.edge_ids, totals.geom, chosen.chance, totals.known_share,
           totals.travel_time_p10_s, totals.travel_time_p90_s
    FROM _choose_routes(candidates, _checked_k(k), 0.85, active.settings) AS chosen
    CROSS JOIN LATERAL unnest(candidates[chosen.place:chosen.place]) AS path
    CROSS JOIN LATERAL _path_totals(path.edge_ids, path.start_fraction, path.end_fraction, active.cost_set_id, depart_at) AS totals
    ORDER BY 1;
END $$;
COMMENT ON FUNCTION pathrank.rank_routes IS
    'Up to k routes between two points, ranked by the learned costs; read-only. No rows where there is no route: '
    'why_no_route() says why. The costs are the whole fleet''s, so driver_id changes nothing here.';
