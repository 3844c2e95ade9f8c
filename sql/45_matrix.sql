-- Times from many places to many. pgRouting adds up one number along each path, and handing back the paths would take
-- longer than finding them. So an arc's cost, time and length are packed into the 53 bits of that number, cost first:
-- the search makes the cost least, and the sums of all three come back.

CREATE FUNCTION pathrank._packed(cost_s float8, time_s float8, length_m float8, unit float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN greatest(1, round(16 * cost_s / unit)) * 2 ^ 37 + round(8 * time_s / unit) * 2 ^ 19 + round(length_m / unit);
COMMENT ON FUNCTION pathrank._packed IS
    'Sums are exact up to a cost of 4,096 units, with room for 8 s and 128 m in each second of cost.';

CREATE FUNCTION pathrank._unpacked(packed float8, unit float8) RETURNS TABLE (cost_s float8, time_s float8, length_m float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    -- A quick turn has a negative delay, so rounding can take a time of about 0 below that.
    SELECT packed / 2 ^ 41 * unit, greatest(0, ((((packed::bigint >> 19) + 64) & 262143) - 64) * unit / 8),
           (packed::bigint & 524287) * unit;
END;
COMMENT ON FUNCTION pathrank._unpacked IS 'The three sums in a sum of packed arcs.';

CREATE TYPE pathrank.place_snap AS (
    number integer, edge_id integer, fraction float8, gap_cost float8, nearest point
);
COMMENT ON TYPE pathrank.place_snap IS 'An edge where routes from or to the nth place may start or end.';

CREATE FUNCTION pathrank._snap_places(
    places geometry[], are_origins boolean, closed_edges integer[], rules pathrank.snap_rule[]
) RETURNS pathrank.place_snap[]
LANGUAGE sql STABLE STRICT
RETURN ARRAY(
    SELECT (
        number, edge_id, fraction, misfit - min(misfit) OVER (PARTITION BY number),
        first_value(snapped::point) OVER (PARTITION BY number ORDER BY gap_m, edge_id)
    )::pathrank.place_snap
    FROM unnest(places) WITH ORDINALITY AS given (place, number),
         pathrank._snap_ends(
             CASE WHEN are_origins THEN pathrank._as_lon_lat(place) END,
             CASE WHEN NOT are_origins THEN pathrank._as_lon_lat(place) END, closed_edges, 30, rules[number], rules[number]
         ),
         LATERAL (SELECT pathrank._gap_cost(gap_m) + pathrank._heading_cost(heading_error_deg) AS misfit) AS judged
);
COMMENT ON FUNCTION pathrank._snap_places IS 'Each place snapped as the origin or the destination of a query would be.';

CREATE FUNCTION pathrank._packed_arcs(
    starts pathrank.place_snap[], ends pathrank.place_snap[], routing pathrank.routing, timing pathrank.timing, unit float8
) RETURNS TABLE (id bigint, source bigint, target bigint, cost float8)
LANGUAGE plpgsql STABLE STRICT
SET search_path FROM CURRENT SET jit = off SET enable_nestloop = off SET enable_mergejoin = off SET work_mem = '64MB'
SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    other_set_id integer := nullif(timing.cost_set_id, routing.cost_set_id);
BEGIN
    RETURN QUERY
    -- The times are mostly those of the set that is searched, and the planner then drops the outer joins.
    WITH road AS MATERIALIZED (
        SELECT edge.id AS edge_id, _measured_cost(routing.measure, felt.cost_s[routing.slot], length_m, fuel_ml) AS cost_s,
               _edge_time(coalesce(timed.travel_time_s, felt.travel_time_s), timing.slot_weights) AS time_s, length_m
        FROM edge
        JOIN edge_cost AS felt ON felt.cost_set_id = routing.cost_set_id AND felt.edge_id = edge.id
        LEFT JOIN edge_cost AS timed ON timed.cost_set_id = other_set_id AND timed.edge_id = edge.id
        WHERE edge.id <> ALL (routing.closed_edges)
    ), move AS MATERIALIZED (
        SELECT felt.from_edge, felt.to_edge, felt.cost_s[routing.slot] AS turn_cost_s,
               timing.turn_factor * coalesce(timed.delay_s, felt.delay_s) AS delay_s
        FROM turn_cost AS felt
        LEFT JOIN turn_cost AS timed ON timed.cost_set_id = other_set_id AND timed.turn_id = felt.turn_id
        WHERE felt.cost_set_id = routing.cost_set_id
    ), first_part AS MATERIALIZED (
        SELECT _origin_vertex(number) AS vertex, edge_id, fraction, gap_cost, cost_s, time_s, length_m
        FROM unnest(starts) JOIN road USING (edge_id)
    ), last_part AS MATERIALIZED (
        SELECT _origin_vertex(number) + 1 AS vertex, edge_id, fraction, gap_cost, cost_s, time_s, length_m
        FROM unnest(ends) JOIN road USING (edge_id)
    ), entry AS NOT MATERIALIZED (
        -- What lies beyond a turn: a whole edge, or its part up to a destination.
        SELECT edge_id, edge_id::bigint AS vertex, cost_s, time_s, length_m FROM road
        UNION ALL
        SELECT edge_id, vertex, fraction * cost_s + gap_cost, fraction * time_s, fraction * length_m FROM last_part
    )
    SELECT 0::bigint, from_edge::bigint, vertex, _packed(turn_cost_s + cost_s, delay_s + time_s, length_m, unit)
    FROM move JOIN entry ON edge_id = to_edge
    UNION ALL
    -- As in _piece_times(), a turn's delay counts by the share of the edge before it that is driven.
    SELECT 0, head.vertex, entry.vertex, _packed(
        (1 - fraction) * head.cost_s + gap_cost + turn_cost_s + entry.cost_s,
        (1 - fraction) * (head.time_s + delay_s) + entry.time_s, (1 - fraction) * head.length_m + entry.length_m, unit
    )
    FROM first_part AS head JOIN move ON from_edge = head.edge_id JOIN entry ON entry.edge_id = to_edge
    UNION ALL
    SELECT 0, head.vertex, tail.vertex,
           _packed(share * head.cost_s + head.gap_cost + tail.gap_cost, share * head.time_s, share * head.length_m, unit)
    FROM first_part AS head JOIN last_part AS tail USING (edge_id), LATERAL (SELECT tail.fraction - head.fraction) AS part (share)
    WHERE share > 0;
END $$;
COMMENT ON FUNCTION pathrank._packed_arcs IS 'The turn graph with these places tied in, as pgRouting reads it.';

CREATE FUNCTION pathrank._active_routing(depart_at timestamptz) RETURNS pathrank.routing
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT (cost_set_id, pathrank.time_slot(depart_at), measure, pathrank.closed_edges(depart_at))::pathrank.routing
    FROM pathrank.sql_ranker
);
COMMENT ON FUNCTION pathrank._active_routing IS 'What rank_routes() searches by for this departure.';

CREATE FUNCTION pathrank._matrix(
    origins geometry[], destinations geometry[], depart_at timestamptz,
    from_rules pathrank.snap_rule[], to_rules pathrank.snap_rule[]
) RETURNS TABLE (origin integer, destination integer, travel_time_s float8, length_m float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    most_pairs CONSTANT bigint := 4000000;
    most_places CONSTANT integer := 10000;
    -- pgRouting holds about 700 bytes for each pair until it returns.
    origins_per_search CONSTANT integer := 100000 / greatest(cardinality(destinations), 1);
    routing routing := _active_routing(depart_at);
    timing timing := _timing_at(depart_at);
    starts place_snap[];
    ends place_snap[];
    batch place_snap[];
    keys bigint[];
    sums float8[];
    unit float8;
BEGIN
    IF greatest(cardinality(origins), cardinality(destinations)) > most_places
        OR cardinality(origins)::bigint * cardinality(destinations) > most_pairs THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'a matrix of %s by %s is past the limit of 4,000,000 pairs and 10,000 places a side',
            cardinality(origins), cardinality(destinations)
        );
    ELSIF origins IS NULL OR destinations IS NULL THEN
        RETURN;
    END IF;
    starts := _snap_places(origins, true, routing.closed_edges, from_rules);
    ends := _snap_places(destinations, false, routing.closed_edges, to_rules);
    -- A guess that spares most matrices a second search: 1 across 20 km.
    unit := (
        SELECT greatest(1, 5 * (max(nearest[0]) - min(nearest[0])), 5 * (max(nearest[1]) - min(nearest[1])))
        FROM unnest(starts || ends)
    );
    FOR batch_start IN 1..cardinality(origins) BY origins_per_search LOOP
        batch := ARRAY(SELECT one FROM unnest(starts) AS one WHERE number - batch_start BETWEEN 0 AND origins_per_search - 1);
        keys := NULL;
        sums := NULL;
        WHILE cardinality(batch) > 0 AND cardinality(ends) > 0 LOOP
            SELECT array_agg(_vertex_query(start_vid) * 2 ^ 16 + _vertex_query(end_vid - 1)), array_agg(agg_cost)
            INTO keys, sums
            FROM pgr_dijkstraCost(
                format('SELECT * FROM _packed_arcs(%L, %L, %L, %L, %s)', batch, ends, routing, timing, unit),
                ARRAY(SELECT DISTINCT _origin_vertex(number) FROM unnest(batch)),
                ARRAY(SELECT DISTINCT _origin_vertex(number) + 1 FROM unnest(ends))
            );
            EXIT WHEN NOT EXISTS (SELECT FROM unnest(sums) AS total WHERE total >= 2 ^ 53);
            unit := 1.1 * unit * (SELECT max(total) FROM unnest(sums) AS total) / 2 ^ 53;
        END LOOP;
        IF _is_deleted(routing.cost_set_id, timing.cost_set_id) THEN
            RETURN QUERY SELECT here + batch_start - 1, there, time_s, metres FROM _ask_again(format(
                'SELECT * FROM _matrix(%L, %L, %L, %L, %L)', origins[batch_start:], destinations, depart_at, from_rules[batch_start:], to_rules
            )) AS again (here integer, there integer, time_s float8, metres float8);
            RETURN;
        END IF;
        RETURN QUERY
        WITH pair AS MATERIALIZED (
            SELECT here.number, there.number AS other, here.nearest <-> there.nearest <= 1e-5 AS is_one_place
            FROM (
                SELECT DISTINCT ON (number) number, nearest
                FROM generate_series(batch_start, least(batch_start + origins_per_search - 1, cardinality(origins))) AS number
                LEFT JOIN unnest(batch) USING (number)
            ) AS here, (
                SELECT DISTINCT ON (number) number, nearest
                FROM generate_series(1, cardinality(destinations)) AS number LEFT JOIN unnest(ends) USING (number)
            ) AS there
        )
        -- A full join cannot be a nested loop, which the planner, blind to these sizes, would sometimes choose.
        SELECT number, other, CASE WHEN is_one_place THEN 0 WHEN total > 0 THEN route.time_s + timing.ends_s END,
               CASE WHEN is_one_place THEN 0 ELSE route.length_m END
        FROM pair FULL JOIN unnest(keys, sums) AS found (key, total) ON key = (number::bigint << 16) + other,
             _unpacked(total, unit) AS route
        ORDER BY 1, 2;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._matrix IS 'travel_time_matrix(), with a rule for snapping each place.';

CREATE FUNCTION pathrank.travel_time_matrix(origins geometry[], destinations geometry[], depart_at timestamptz DEFAULT NULL)
RETURNS TABLE (origin integer, destination integer, travel_time_s float8, length_m float8)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM pathrank._matrix(origins, destinations, depart_at, '{}', '{}');
END;
COMMENT ON FUNCTION pathrank.travel_time_matrix IS
    'The time and length of the route that drivers would take, for every pair of positions in the two arrays, from 1. '
    'Null where there is no route, and 0 from a place to itself. At most 4,000,000 pairs; read-only.';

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
    east_m float8 := 111195 * cosd(starts[1].nearest[1]);
    points geometry;
BEGIN
    IF seconds IS NULL OR NOT (seconds > 0 AND seconds <= 7200) THEN
        RAISE invalid_parameter_value USING MESSAGE = 'seconds must be above 0, and at most the limit of 7,200';
    ELSIF cardinality(starts) = 0 THEN
        RETURN NULL;
    END IF;
    points := (
        SELECT ST_Collect(ST_Points(ST_Segmentize(ST_Scale(
            CASE WHEN fraction = 0 AND late_s <= 0 THEN geom
                 ELSE _line_part(geom, fraction, greatest(fraction, least(1, 1 - late_s / whole_s))) END, east_m, 111195
        ), widest_gap_m / 4)))
        FROM (
            SELECT node::integer, 0, time_s
            FROM pgr_drivingDistance(
                format('SELECT * FROM _packed_arcs(%L, ''{}'', %L, %L, %s)', starts, routing, timing, unit),
                _origin_vertex(1), _packed(most_cost_s, 0, 0, unit)
            ), _unpacked(agg_cost, unit)
            WHERE node < _origin_vertex(0)
            UNION ALL
            SELECT edge_id, fraction, NULL FROM unnest(starts) WHERE gap_cost < 1
        ) AS reached (edge_id, fraction, end_s)
        JOIN edge_cost ON cost_set_id = timing.cost_set_id AND edge_cost.edge_id = reached.edge_id
        JOIN edge ON edge.id = reached.edge_id
        CROSS JOIN LATERAL (SELECT greatest(_edge_time(edge_cost.travel_time_s, timing.slot_weights), 1e-6)) AS its (whole_s)
        CROSS JOIN LATERAL (SELECT coalesce(end_s, (1 - fraction) * whole_s) - driving_s) AS at_end (late_s)
        WHERE late_s <= whole_s
    );
    -- The hull's parameter is a share of the longest side in the points' triangulation, which is one of the convex hull.
    IF _is_deleted(routing.cost_set_id, timing.cost_set_id) THEN
        RETURN (SELECT area FROM _ask_again(format('SELECT reachable_area(%L, %L, %L)', origin, seconds, depart_at)) AS again (area geometry));
    END IF;
    RETURN ST_Scale(ST_Buffer(ST_ConcaveHull(ST_CollectionExtract(points, 1), (
        SELECT widest_gap_m / greatest(max(ST_Length(geom)), widest_gap_m) FROM ST_DumpSegments(ST_ConvexHull(points))
    )), margin_m, 2), 1 / east_m, 1 / 111195.0);
END $$;
COMMENT ON FUNCTION pathrank.reachable_area IS
    'A polygon around the roads that travel_time_matrix() puts within so many seconds of the origin, up to 7,200. '
    'Null if no road is near; read-only.';
