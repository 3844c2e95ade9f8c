-- The area within a travel time of a place, from the packed arcs of 45_pair_sums.sql.

CREATE TYPE pathrank.edge_part AS (edge_id integer, from_fraction float8, to_fraction float8);

CREATE FUNCTION pathrank._reached_parts(starts pathrank.place_snap[], seconds float8, routing pathrank.routing, timing pathrank.timing)
RETURNS pathrank.edge_part[]
-- A generic plan takes the arrays for short ones, and joins every pair of their elements.
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    driving_s float8;
    unit float8 := 1 + seconds / 1000;
    centre point := _plane_point(ST_SetSRID(starts[1].nearest::geometry, 4326));
    radius_m float8 := (SELECT first_speed_m_per_s * seconds + first_slack_m / 2 FROM _search_settings);
    turns tid[];
    wider_turns tid[] := _turns_in(routing.cost_set_id, ARRAY[_whole_region(lseg(centre, centre), 2 * radius_m)]);
    parts edge_part[];
    most_packed float8;
BEGIN
    timing := _timing_for_sums(timing, seconds / 2);
    driving_s := greatest(seconds - timing.ends_s, 0);
    LOOP
        turns := wider_turns;
        WITH found AS MATERIALIZED (
            SELECT end_vid::integer AS edge_id, agg_cost
            FROM pgr_dijkstraCost(
                format('SELECT * FROM _packed_arcs(%L, ''{}'', %L, %L, %s, %L)', starts, routing, timing, unit, turns),
                _origin_vertex(1), ARRAY(SELECT DISTINCT to_edge::bigint FROM turn_cost WHERE ctid = ANY ((SELECT turns)::tid[]))
            )
            WHERE cardinality(turns) > 0
        ), entered (edge_id, fraction, open_fraction, end_s, before_s) AS (
            SELECT edge_id, 0, 1, time_s, NULL::float8 FROM found, _unpacked(agg_cost, unit)
            UNION ALL
            SELECT edge_id, fraction, CASE WHEN _is_clear(routing, edge_id, fraction, 1) THEN 1 ELSE (routing.closed_parts -> edge_id::text -> 0)::float8 END, NULL, 0
            FROM unnest(starts) WHERE gap_cost < 1
            UNION ALL
            -- A road that is closed in part is open up to its barrier.
            SELECT to_edge, 0, (value -> 0)::float8, NULL, min(time_s)
            FROM jsonb_each(routing.closed_parts) JOIN turn ON to_edge = key::integer JOIN found ON edge_id = from_edge, _unpacked(agg_cost, unit)
            WHERE _turn_penalty(routing.turn_penalties, from_edge, to_edge) < 'Infinity'
            GROUP BY to_edge, value
        )
        SELECT array_agg((edge_id, fraction, least(open_fraction, fraction + left_s / whole_s))::edge_part), (SELECT max(agg_cost) FROM found)
        INTO parts, most_packed
        FROM entered, LATERAL (
            SELECT greatest(
                _edge_time(travel_time_s, timing.slot_weights) * _time_factor(routing.time_factors, edge_id) * _traffic_factor(timing.traffic, edge_id), 1e-6
            ) FROM edge_cost
            WHERE cost_set_id = timing.cost_set_id AND edge_cost.edge_id = entered.edge_id LIMIT 1
        ) AS its (whole_s), LATERAL (SELECT driving_s - coalesce(before_s, end_s - whole_s)) AS at_start (left_s)
        WHERE left_s >= 0;
        IF most_packed >= 2 ^ 53 THEN
            unit := 1.1 * unit * most_packed / 2 ^ 53;  -- a road may feel much longer than it takes, or lie behind gates
            CONTINUE;
        END IF;
        -- The region must hold every junction that is reached in time.
        radius_m := (
            SELECT 2 * greatest(radius_m, max(far_m) / 2)
            FROM (
                SELECT point(next_x_m, next_y_m) <-> centre AS far_m FROM turn_cost
                WHERE ctid = ANY ((SELECT turns)::tid[]) AND to_edge IN (SELECT edge_id FROM unnest(parts) WHERE to_fraction = 1)
                UNION ALL
                SELECT _plane_point(ST_EndPoint(geom)) <-> centre FROM unnest(starts) JOIN edge ON id = edge_id
            ) AS junction
            HAVING max(far_m) > radius_m
        );
        EXIT WHEN radius_m IS NULL;
        wider_turns := _turns_in(routing.cost_set_id, ARRAY[_whole_region(lseg(centre, centre), 2 * radius_m)]);
        EXIT WHEN cardinality(wider_turns) = cardinality(turns);
    END LOOP;
    RETURN parts;
END $$;
COMMENT ON FUNCTION pathrank._reached_parts IS 'The parts of edges that the cheapest paths from one place reach within a time.';

CREATE FUNCTION pathrank._outline(parts pathrank.edge_part[], latitude float8) RETURNS geometry
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET jit = off SET enable_mergejoin = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    widest_gap_m CONSTANT float8 := 250;  -- between roads, that the outline spans
    margin_m CONSTANT float8 := 25;
    beside_m CONSTANT float8 := 8;  -- how far a road that is not reached keeps the area off, near one that is
    apart_m CONSTANT float8 := 40;  -- and elsewhere
    north_m CONSTANT float8 := 111195;  -- in a degree
    east_m float8 := north_m * cosd(latitude);
    cell_m CONSTANT float8 := 2 * apart_m;
    lines geometry[];
    points geometry;
    hull geometry;
    unreached geometry[];
BEGIN
    lines := ARRAY(
        SELECT ST_Scale(CASE WHEN to_fraction - from_fraction = 1 THEN geom ELSE _line_part(geom, from_fraction, to_fraction) END, east_m, north_m)
        FROM (
            SELECT DISTINCT ON (CASE WHEN to_fraction - from_fraction = 1 THEN least(original_id, reverse_id) ELSE -ordinality END) geom, from_fraction, to_fraction
            FROM unnest(parts) WITH ORDINALITY, LATERAL (SELECT * FROM edge WHERE id = edge_id LIMIT 1) AS edge
        ) AS part
    );
    points := ST_Points(ST_Segmentize(ST_Simplify(ST_Collect(lines), margin_m / 4, true), widest_gap_m / 4));
    -- The hull's parameter is a share of the longest side in the points' triangulation, which is one of the convex hull.
    hull := ST_Buffer(ST_ConcaveHull(points, (
        SELECT widest_gap_m / greatest(max(ST_Length(geom)), widest_gap_m) FROM ST_DumpSegments(ST_ConvexHull(points))
    ), true), margin_m, 2);
    -- GEOS 3.11 loses points that lie nearly in a line.
    hull := ST_Union(hull || ARRAY(SELECT ST_Buffer(line, margin_m, 2) FROM unnest(lines) AS line WHERE NOT ST_Covers(hull, line)));
    -- What is left of each link between the parts that are reached from its two ends.
    WITH part (link_id, reached) AS (
        SELECT least(original_id, reverse_id), CASE
                   WHEN reverse_id < original_id THEN numrange((1 - to_fraction)::numeric, (1 - from_fraction)::numeric)
                   ELSE numrange(from_fraction::numeric, to_fraction::numeric)
               END
        FROM unnest(parts), LATERAL (SELECT * FROM edge WHERE id = edge_id LIMIT 1) AS edge
        WHERE from_fraction < to_fraction
        UNION ALL
        SELECT id, 'empty' FROM edge WHERE geom && (SELECT ST_Scale(hull, 1 / east_m, 1 / north_m)) AND id = least(original_id, reverse_id)
    ), rest AS MATERIALIZED (
        SELECT ST_LineSubstring(ST_Scale(geom, east_m, north_m), lower(span)::float8, upper(span)::float8) AS line
        FROM (SELECT link_id, unnest('{[0,1)}'::nummultirange - range_agg(reached)) AS span FROM part GROUP BY 1) AS link,
             LATERAL (SELECT * FROM edge WHERE id = link_id LIMIT 1) AS edge
        WHERE component IS NOT NULL AND NOT is_grade_separated AND (upper(span) - lower(span)) * length_m > 0.1
    )
    SELECT array_agg(line) INTO unreached FROM rest WHERE ST_Intersects(hull, line);
    -- GEOS is slow to buffer many lines at once, and to find those near others. So each goes alone, and a grid finds them.
    WITH road AS MATERIALIZED (
        SELECT ordinality AS number, ordinality <= cardinality(lines) AS is_reached, ST_Simplify(given, 1, true) AS line
        FROM unnest(lines || unreached) WITH ORDINALITY AS given
    ), piece AS MATERIALIZED (
        SELECT number, is_reached, geom, floor(ST_X(middle) / cell_m)::integer AS east, floor(ST_Y(middle) / cell_m)::integer AS north
        FROM road, ST_DumpSegments(ST_Segmentize(line, apart_m)), ST_Centroid(geom) AS middle
    ), border AS MATERIALIZED (
        SELECT east + eastward AS east, north + northward AS north
        FROM (SELECT DISTINCT east, north, is_reached FROM piece) AS cell, generate_series(-1, 1) AS eastward, generate_series(-1, 1) AS northward
        GROUP BY 1, 2 HAVING bool_or(is_reached) AND NOT bool_and(is_reached)
    ), strip AS (
        SELECT is_reached, ST_Buffer(line, CASE WHEN is_reached THEN beside_m / 4 ELSE beside_m END, 'quad_segs=1 endcap=flat') AS geom
        FROM road WHERE number = ANY (ARRAY(SELECT DISTINCT number FROM piece WHERE ((east, north) IN (SELECT * FROM border)) IS TRUE))
        UNION ALL
        SELECT false, ST_Buffer(geom, apart_m, 1) FROM piece WHERE NOT is_reached AND (east, north) NOT IN (SELECT * FROM border) AND ST_Intersects(hull, geom)
    )
    -- The reached roads are put back, which also keeps the area in one piece.
    SELECT coalesce(ST_Union(ARRAY[coalesce(ST_Difference(hull, ST_Union(geom) FILTER (WHERE NOT is_reached)), hull), ST_Union(geom) FILTER (WHERE is_reached)]), hull)
    INTO hull FROM strip;
    RETURN ST_Scale((SELECT geom FROM ST_Dump(hull) ORDER BY ST_Intersects(points, geom) DESC, ST_Area(geom) DESC LIMIT 1), 1 / east_m, 1 / north_m);
END $$;
COMMENT ON FUNCTION pathrank._outline IS 'A polygon around these parts of edges that keeps off all other roads.';

CREATE FUNCTION pathrank.reachable_area(
    origin geometry, seconds float8, depart_at timestamptz DEFAULT NULL, closed_roads text[] DEFAULT '{}', exclude text[] DEFAULT '{}'
) RETURNS geometry
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    asked question := _question(NULL, NULL, depart_at, NULL, NULL, NULL, closed_roads, NULL, exclude);
    timing timing;
    routing routing;
    starts place_snap[];
    area geometry;
BEGIN
    IF seconds IS NULL OR NOT (seconds > 0 AND seconds <= 7200) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'seconds must be above 0, and at most the limit of 7,200';
    END IF;
    timing := _timing_during(depart_at, tstzrange(_clock(depart_at), _clock(depart_at) + seconds * interval '1 s', '[]'));
    routing := (
        SELECT found.routing FROM _search_settings, _routings_by_origin(ARRAY[origin], NULL, asked, timing, first_speed_m_per_s * seconds) AS found
    );
    starts := _snap_places(ARRAY[origin], true, routing, NULL);
    IF cardinality(starts) > 0 THEN
        area := _outline(_reached_parts(starts, seconds, routing, timing), starts[1].nearest[1]);
    END IF;
    IF _is_deleted(routing.cost_set_id, timing.cost_set_id) THEN
        RETURN (SELECT one FROM _ask_again(format('SELECT reachable_area(%L, %L, %L, %L, %L)', origin, seconds, depart_at, closed_roads, exclude)) AS again (one geometry));
    END IF;
    RETURN area;
END $$;
COMMENT ON FUNCTION pathrank.reachable_area IS
    'A polygon around the roads that travel_time_matrix() puts within so many seconds of the origin, up to 7,200, with holes '
    'around those that it does not. Null if no road is near; read-only.';
