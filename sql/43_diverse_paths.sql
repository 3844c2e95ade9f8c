CREATE FUNCTION pathrank.diverse_paths(
    origin geometry, destination geometry, k integer DEFAULT 3, measure text DEFAULT 'cost',
    threshold float8 DEFAULT 0.85, depart_at timestamptz DEFAULT NULL, closed_roads text[] DEFAULT '{}'
) RETURNS TABLE (
    rank integer, cost float8, length_m float8, travel_time_s float8, fuel_ml float8,
    edge_ids integer[], start_fraction float8, end_fraction float8, geom geometry
)
LANGUAGE plpgsql STABLE ROWS 3 SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    slot integer := time_slot(depart_at);
    set_id integer := (SELECT cost_set_id FROM sql_ranker);
    candidates candidate[] := ARRAY(
        SELECT one FROM find_candidates(
            ARRAY[as_lon_lat(origin)], ARRAY[as_lon_lat(destination)], set_id, slot,
            jsonb_build_object('name', 'layers', 'measure', coalesce(measure, 'cost'), 'layers', 3 * checked_k(k) + 3),
            edges_of_roads(closed_roads)
        ) AS one ORDER BY position
    );
BEGIN
    RETURN QUERY
    SELECT chosen.rank, path.cost, totals.length_m, totals.travel_time_s, totals.fuel_ml,
           path.edge_ids, path.start_fraction, path.end_fraction, totals.geom
    FROM choose_routes(candidates, checked_k(k), coalesce(threshold, 0.85), NULL) AS chosen
    JOIN unnest(candidates) AS path ON path.position = chosen.place
    CROSS JOIN LATERAL path_totals(path.edge_ids, path.start_fraction, path.end_fraction, set_id, slot) AS totals
    ORDER BY 1;
END $$;
COMMENT ON FUNCTION pathrank.diverse_paths IS
    'Up to k good routes, cheapest first, each less similar than the threshold to those before it.';
