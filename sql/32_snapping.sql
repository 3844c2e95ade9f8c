-- From a point to the roads near it.

CREATE FUNCTION pathrank._as_lon_lat(place geometry) RETURNS geometry
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ST_Centroid(CASE WHEN ST_SRID(place) = 0 THEN ST_SetSRID(place, 4326) ELSE ST_Transform(place, 4326) END);
COMMENT ON FUNCTION pathrank._as_lon_lat IS 'A geometry as a point in EPSG:4326, which one with no SRID is taken to be in.';

CREATE FUNCTION pathrank._plane_point(lon_lat geometry) RETURNS point
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT point(
        111195 * cosd(centre_lat) * (east_deg - 360 * round(east_deg / 360)), 111195 * (ST_Y(lon_lat) - centre_lat)
    )
    FROM pathrank.network, LATERAL (SELECT ST_X(lon_lat) - centre_lon AS east_deg) AS east
);
COMMENT ON FUNCTION pathrank._plane_point IS 'Rough metres east and north of the network''s centre, as in turn_cost.';

CREATE FUNCTION pathrank._is_on_earth(lon_lat geometry) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(abs(ST_X(lon_lat)) <= 180 AND abs(ST_Y(lon_lat)) < 90, false);
COMMENT ON FUNCTION pathrank._is_on_earth IS 'False for a point that is null, empty, a pole, or not in degrees.';

CREATE TYPE pathrank.snap_rule AS (
    heading float8,  -- the direction of travel, in degrees clockwise from north
    within_deg float8,  -- how far a road's direction may differ from it; 60 if null
    radius_m float8,
    side integer,  -- where the point should lie beside a two-way road: 1 on the right, -1 on the left
    is_passed boolean,  -- the vehicle drives through the point, so it may lie in a tunnel
    edge_id integer,  -- with the fraction, where the leg before ended and this one must start
    fraction float8,
    may_turn_round boolean  -- at that place
);
COMMENT ON TYPE pathrank.snap_rule IS 'What is known of one end of a route besides its point. Any field may be null.';

CREATE FUNCTION pathrank._heading_rule(heading float8) RETURNS pathrank.snap_rule
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    IF heading NOT BETWEEN 0 AND 360 THEN
        RAISE invalid_parameter_value
            USING MESSAGE = format('a heading is %s, and must lie between 0 and 360 degrees', heading);
    END IF;
    RETURN (heading, NULL, NULL, NULL, NULL, NULL, NULL, NULL)::pathrank.snap_rule;
END $$;
COMMENT ON FUNCTION pathrank._heading_rule IS 'The rule for an end with this heading; an error if it is none.';

CREATE FUNCTION pathrank._road_heading(line geometry, fraction float8, length_m float8, is_origin boolean) RETURNS float8
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    flat geometry := ST_Scale(line, cosd(ST_YMin(line)), 1);
    span float8 := least(1, 5 / length_m);
    behind float8 := greatest(0, least(1 - span, CASE WHEN is_origin THEN fraction ELSE fraction - span END));
BEGIN
    RETURN degrees(ST_Azimuth(ST_LineInterpolatePoint(flat, behind), ST_LineInterpolatePoint(flat, least(1, behind + span))));
END $$;
COMMENT ON FUNCTION pathrank._road_heading IS
    'The direction of the first 5 m of a route that starts on this edge, or of the last 5 m of one that ends on it.';

CREATE FUNCTION pathrank._island_under(lon_lat geometry) RETURNS integer[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    nearest record;
BEGIN
    IF NOT _is_on_earth(lon_lat) THEN
        RETURN NULL;
    END IF;
    SELECT id, component INTO nearest
    FROM (SELECT id, component, geom FROM edge ORDER BY geom <-> lon_lat LIMIT 6) AS near, cosd(ST_Y(lon_lat)) AS squeeze
    ORDER BY ST_Distance(ST_Scale(geom, squeeze, 1), ST_Scale(lon_lat, squeeze, 1)), component, id
    LIMIT 1;
    IF NOT FOUND OR nearest.component IS NOT NULL THEN
        RETURN NULL;
    END IF;
    RETURN (
        WITH RECURSIVE joined (id, is_scrap) AS (
            SELECT nearest.id, true
            UNION
            SELECT neighbour.id, (SELECT component IS NULL FROM edge WHERE edge.id = neighbour.id)
            FROM joined, LATERAL (
                SELECT to_edge FROM turn WHERE from_edge = joined.id
                UNION ALL
                SELECT from_edge FROM turn WHERE to_edge = joined.id
            ) AS neighbour (id)
            WHERE is_scrap
        )
        SELECT array_agg(id ORDER BY id) FROM joined HAVING bool_and(is_scrap) AND count(*) > 1
    );
END $$;
COMMENT ON FUNCTION pathrank._island_under IS
    'The edges of the network nearest to a point, if that is too small to be a component and touches none.';

CREATE FUNCTION pathrank._barrier(closed_part jsonb, fraction float8, is_origin boolean, is_one_way boolean) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (fraction > (closed_part -> 0)::float8 OR is_one_way AND is_origin)
             AND (fraction < (closed_part -> 1)::float8 OR is_one_way AND NOT is_origin) THEN (closed_part -> is_origin::integer)::float8 END;
COMMENT ON FUNCTION pathrank._barrier IS 'Where a route starts or ends instead, if its place on an edge is closed or cut off; else null.';

CREATE FUNCTION pathrank._is_one_place(one point, other point, one_course_deg float8, other_course_deg float8) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN one <-> other <= 1e-5 AND (cosd(one_course_deg - other_course_deg) < -0.7) IS NOT TRUE;
COMMENT ON FUNCTION pathrank._is_one_place IS 'Whether two snapped ends lie within about a metre, and do not face opposite ways.';

CREATE FUNCTION pathrank._snap(
    lon_lat geometry, is_origin boolean, routing pathrank.routing, slack_m float8,
    rule pathrank.snap_rule DEFAULT NULL, island integer[] DEFAULT NULL
) RETURNS TABLE (edge_id integer, fraction float8, gap_m float8, snapped geometry, heading_error_deg float8, course_deg float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 6
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    farthest_m CONSTANT float8 := least(500, rule.radius_m);
    edges_looked_at CONSTANT integer := 24;
    street_is_near_m CONSTANT float8 := 100;  -- this much farther than a motorway, a tunnel or a bridge, a street still wins
    on_motorway_m CONSTANT float8 := 15;
    away_from_streets_m CONSTANT float8 := 50;
    right_on_m CONSTANT float8 := 0.5;
    rounding_m CONSTANT float8 := 0.05;
    heading_slack_m CONSTANT float8 := 30;  -- a road that fits the heading may be this much farther than the nearest
    usual_within_deg CONSTANT float8 := 60;
    sought_m CONSTANT float8 := greatest(slack_m, CASE WHEN rule.heading IS NOT NULL THEN heading_slack_m END) + rounding_m;
    -- A point that lies right on a street means that street. On a one-way, it may be off the other carriageway.
    on_street_m CONSTANT float8 := 5;
    on_one_way_m CONSTANT float8 := 1;
    on_street_slack_m CONSTANT float8 := 10;
    closed_edges integer[] := coalesce(routing.closed_edges, '{}');
    squeeze float8;
    place geometry;
BEGIN
    IF NOT _is_on_earth(lon_lat) THEN
        RETURN;
    ELSIF rule.edge_id IS NOT NULL THEN
        RETURN QUERY
        SELECT way.id, along, 0::float8, ST_Centroid(_line_part(geom, rule.fraction, rule.fraction)), NULL::float8, NULL::float8
        FROM edge, LATERAL (VALUES (id, rule.fraction), (reverse_id, 1 - rule.fraction)) AS way (id, along)
        WHERE edge.id = rule.edge_id AND (way.id = edge.id OR way.id IS NOT NULL AND rule.may_turn_round AND (
            along > 0 OR EXISTS (SELECT FROM turn WHERE from_edge = edge.id AND is_u_turn)
        ));
        RETURN;
    END IF;
    squeeze := cosd(ST_Y(lon_lat));
    place := ST_Scale(lon_lat, squeeze, 1);
    RETURN QUERY
    WITH near AS MATERIALIZED (
        SELECT id, geom, length_m, reverse_id, is_grade_separated, ST_Scale(geom, squeeze, 1) AS line,
               rule.is_passed IS TRUE OR NOT is_grade_separated AND road_class NOT IN ('motorway', 'motorway_link')
                   AS is_street
        FROM (
            -- A copy stands for "came from a certain road", which is not true of a start.
            (
                SELECT * FROM edge
                WHERE island IS NULL AND component IS NOT NULL
                  AND (id <> ALL (closed_edges) OR routing.closed_parts ? id::text) AND (id = original_id OR NOT is_origin)
                ORDER BY geom <-> lon_lat, id
                LIMIT edges_looked_at
            )
            UNION ALL
            SELECT * FROM edge
            WHERE island IS NOT NULL AND id = ANY (island) AND (id <> ALL (closed_edges) OR routing.closed_parts ? id::text) AND (id = original_id OR NOT is_origin)
        ) AS edge
    ), measured AS MATERIALIZED (
        SELECT id, geom, length_m, reverse_id, line, gap, barrier,
               -- No building stands on an open motorway, so a point right on one, away from streets, is a vehicle there.
               is_street OR NOT is_grade_separated AND gap <= on_motorway_m
                   AND coalesce(min(gap) FILTER (WHERE is_street) OVER () > away_from_streets_m, true) AS is_street
        FROM near, LATERAL (
            SELECT CASE WHEN routing.closed_parts ? id::text THEN
                _barrier(routing.closed_parts -> id::text, ST_LineLocatePoint(line, place), is_origin, reverse_id IS NULL)
            END AS barrier OFFSET 0
        ) AS closed, LATERAL (SELECT 111195 * ST_Distance(coalesce(ST_LineInterpolatePoint(line, barrier), line), place) AS gap OFFSET 0) AS apart
        WHERE barrier IS DISTINCT FROM is_origin::integer
    ), located AS MATERIALIZED (
        SELECT *, coalesce(barrier, round(ST_LineLocatePoint(line, place)::numeric, 6)::float8) AS along
        FROM measured
        WHERE gap <= least(farthest_m, sought_m + (
            SELECT coalesce(min(gap) FILTER (WHERE is_street AND gap <= least_gap + street_is_near_m), min(gap))
            FROM measured, (SELECT min(gap) FROM measured) AS nearest (least_gap)
        ))
    ), judged AS MATERIALIZED (
        SELECT id, along, gap, foot, road_deg, gap <= CASE WHEN reverse_id IS NULL THEN on_one_way_m ELSE on_street_m END AS is_right_on,
               CASE WHEN error_deg <= coalesce(rule.within_deg, usual_within_deg) THEN error_deg END AS error_deg,
               -- A point that was put right on a junction means that junction, whatever its roads.
               is_street OR gap < right_on_m AND least(along, 1 - along) * length_m < right_on_m AS is_boarded,
               coalesce(reverse_id IS NOT NULL AND gap > right_on_m
                   AND rule.side * sind(degrees(ST_Azimuth(foot, place)) - road_deg) < 0, false) AS is_across
        FROM located, LATERAL (
            SELECT ST_LineInterpolatePoint(line, along) AS foot, CASE
                WHEN rule.heading IS NOT NULL OR rule.side IS NOT NULL THEN _road_heading(geom, along, length_m, is_origin)
            END AS road_deg
            OFFSET 0
        ) AS there, LATERAL (SELECT acosd(cosd(road_deg - rule.heading)) AS error_deg) AS turned
        -- At a junction, start on an edge that leaves it and end on one that arrives.
        WHERE along <> is_origin::integer
    )
    SELECT id, along, gap, ST_Scale(foot, 1 / squeeze, 1), error_deg, CASE WHEN error_deg IS NOT NULL OR rule.side IS NOT NULL THEN road_deg END
    FROM (
        SELECT *, rank() OVER by_fit AS tier, min(gap) OVER by_fit AS least_gap, bool_or(is_right_on) OVER by_fit AS is_certain
        FROM judged
        WINDOW by_fit AS (ORDER BY error_deg IS NULL, error_deg IS NULL AND NOT is_boarded, is_across)
    ) AS tiered
    WHERE tier = 1 AND gap <= least_gap + least(slack_m, CASE WHEN is_certain THEN on_street_slack_m END) + rounding_m
    ORDER BY gap, id;
END $$;
COMMENT ON FUNCTION pathrank._snap IS
    'The edges where a route may start or end, nearest first: within 500 m, and within slack_m of the nearest, which '
    'alone is often the wrong carriageway. Edges that fit the heading come before all others, and streets before '
    'motorways, tunnels and bridges. heading_error_deg is null where none fits, and course_deg where the rule leaves the direction open.';

CREATE FUNCTION pathrank._snap_ends(
    origin geometry, destination geometry, routing pathrank.routing, slack_m float8,
    from_rule pathrank.snap_rule DEFAULT NULL, to_rule pathrank.snap_rule DEFAULT NULL
) RETURNS TABLE (
    is_origin boolean, edge_id integer, fraction float8, gap_m float8, snapped geometry, heading_error_deg float8, course_deg float8
)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 12
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    mainland_is_near_m CONSTANT float8 := 150;
    from_island integer[] := _island_under(origin);
    to_island integer[] := _island_under(destination);
    are_on_one_island boolean := from_island = to_island;
    place geometry;
    rule snap_rule;
    island integer[];
BEGIN
    FOREACH is_origin IN ARRAY ARRAY[true, false] LOOP
        place := CASE WHEN is_origin THEN origin ELSE destination END;
        rule := CASE WHEN is_origin THEN from_rule ELSE to_rule END;
        island := CASE WHEN is_origin THEN from_island ELSE to_island END;
        -- Most islands are yards and car parks whose way in the map lacks.
        IF island IS NOT NULL AND are_on_one_island IS NOT TRUE THEN
            IF (SELECT min(hit.gap_m) FROM _snap(place, is_origin, routing, 0, rule) AS hit) <= mainland_is_near_m + (
                SELECT coalesce(min(hit.gap_m), 500) FROM _snap(place, is_origin, routing, 0, rule, island) AS hit
            ) THEN
                island := NULL;
            END IF;
        END IF;
        RETURN QUERY SELECT is_origin, * FROM _snap(place, is_origin, routing, slack_m, rule, island);
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._snap_ends IS
    'Both ends of a query, snapped. An end stays on an island if the other lies there too, or no other road is near.';

CREATE FUNCTION pathrank.why_no_route(origin geometry, destination geometry) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (
    SELECT CASE
        WHEN ST_IsEmpty(origin) THEN 'the origin is empty'
        WHEN ST_IsEmpty(destination) THEN 'the destination is empty'
        WHEN NOT pathrank._is_on_earth(pathrank._as_lon_lat(origin))
            THEN 'the origin is not a longitude and a latitude in degrees'
        WHEN NOT pathrank._is_on_earth(pathrank._as_lon_lat(destination))
            THEN 'the destination is not a longitude and a latitude in degrees'
        WHEN first_place IS NULL THEN 'the origin is over 500 m from any road'
        WHEN last_place IS NULL THEN 'the destination is over 500 m from any road'
        WHEN pathrank._is_one_place(first_place::point, last_place::point, NULL, NULL) THEN 'the origin and the destination are the same place'
        ELSE 'no road leads from the origin to the destination'
    END
    FROM (
        SELECT (array_agg(snapped ORDER BY gap_m) FILTER (WHERE is_origin))[1],
               (array_agg(snapped ORDER BY gap_m) FILTER (WHERE NOT is_origin))[1]
        FROM pathrank._snap_ends(pathrank._as_lon_lat(origin), pathrank._as_lon_lat(destination), NULL, 0)
    ) AS nearest (first_place, last_place)
);
COMMENT ON FUNCTION pathrank.why_no_route IS 'The reason to give when a search between two points found nothing.';
