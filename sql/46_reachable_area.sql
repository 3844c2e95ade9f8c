-- The area within a travel time of a place, from the packed arcs of 45_matrix.sql.

CREATE FUNCTION pathrank.reachable_area(origin geometry, seconds float8, depart_at timestamptz DEFAULT NULL) RETURNS geometry
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    widest_gap_m CONSTANT float8 := 250;  -- between roads, that the outline spans
    margin_m CONSTANT float8 := 25;
    routing routing := _active_routing(depart_at);
    timing timing := _timing_at(depart_at);
    starts place_snap[] := _snap_places(ARRAY[origin], true, routing.closed_edges, '{}');
    driving_s float8 := greatest(seconds - timing.ends_s, 0);
    most_cost_s float8 := 3 * seconds + 1000;  -- a road may feel much longer than it takes, or lie behind a gate
    unit float8 := greatest(1, most_cost_s / 4000);
    north_m CONSTANT float8 := 111195;  -- in a degree
    east_m float8 := north_m * cosd(starts[1].nearest[1]);
    centre point := _plane_point(ST_SetSRID(starts[1].nearest::geometry, 4326));
    radius_m float8 := (SELECT first_speed_m_per_s * seconds + first_slack_m / 2 FROM _search_settings);
    turns tid[];
    wider_turns tid[];
    points geometry;
BEGIN
    IF seconds IS NULL OR NOT (seconds > 0 AND seconds <= 7200) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'seconds must be above 0, and at most the limit of 7,200';
    ELSIF cardinality(starts) = 0 THEN
        RETURN NULL;
    END IF;
    LOOP
        wider_turns := _turns_in(routing.cost_set_id, ARRAY[_whole_region(lseg(centre, centre), 2 * radius_m)]);
        IF cardinality(wider_turns) IS DISTINCT FROM cardinality(turns) THEN
            turns := wider_turns;
            points := (
                SELECT ST_Collect(ST_Points(ST_Segmentize(ST_Scale(
                    CASE WHEN fraction = 0 AND late_s <= 0 THEN geom
                         ELSE _line_part(geom, fraction, greatest(fraction, least(1, 1 - late_s / whole_s))) END, east_m, north_m
                ), widest_gap_m / 4)))
                FROM (
                    SELECT end_vid::integer, 0, time_s
                    FROM pgr_dijkstraCost(
                        format('SELECT * FROM _packed_arcs(%L, ''{}'', %L, %L, %s, %L)', starts, routing, timing, unit, turns),
                        _origin_vertex(1), ARRAY(SELECT DISTINCT to_edge::bigint FROM turn_cost WHERE ctid = ANY ((SELECT turns)::tid[]))
                    ), _unpacked(agg_cost, unit)
                    WHERE cardinality(turns) > 0 AND cost_s <= most_cost_s
                    UNION ALL
                    SELECT edge_id, fraction, NULL FROM unnest(starts) WHERE gap_cost < 1
                ) AS reached (edge_id, fraction, end_s)
                CROSS JOIN LATERAL (
                    SELECT greatest(_edge_time(travel_time_s, timing.slot_weights), 1e-6) FROM edge_cost
                    WHERE cost_set_id = timing.cost_set_id AND edge_cost.edge_id = reached.edge_id LIMIT 1
                ) AS its (whole_s)
                CROSS JOIN LATERAL (SELECT coalesce(end_s, (1 - fraction) * whole_s) - driving_s) AS at_end (late_s)
                CROSS JOIN LATERAL (SELECT geom FROM edge WHERE edge.id = reached.edge_id AND late_s <= whole_s LIMIT 1) AS road
            );
        END IF;
        -- The region must hold every junction that is reached in time.
        EXIT WHEN NOT EXISTS (
            SELECT FROM ST_DumpPoints(ST_Scale(ST_ConvexHull(points), 1 / east_m, 1 / north_m)) WHERE _plane_point(geom) <-> centre > radius_m
        );
        radius_m := 2 * radius_m;
    END LOOP;
    IF _is_deleted(routing.cost_set_id, timing.cost_set_id) THEN
        RETURN (SELECT area FROM _ask_again(format('SELECT reachable_area(%L, %L, %L)', origin, seconds, depart_at)) AS again (area geometry));
    END IF;
    -- The hull's parameter is a share of the longest side in the points' triangulation, which is one of the convex hull.
    RETURN ST_Scale(ST_Buffer(ST_ConcaveHull(ST_CollectionExtract(points, 1), (
        SELECT widest_gap_m / greatest(max(ST_Length(geom)), widest_gap_m) FROM ST_DumpSegments(ST_ConvexHull(points))
    )), margin_m, 2), 1 / east_m, 1 / north_m);
END $$;
COMMENT ON FUNCTION pathrank.reachable_area IS
    'A polygon around the roads that travel_time_matrix() puts within so many seconds of the origin, up to 7,200. '
    'Null if no road is near; read-only.';
