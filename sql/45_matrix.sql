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
             CASE WHEN NOT are_origins THEN pathrank._as_lon_lat(place) END, closed_edges,
             (SELECT snap_slack_m FROM pathrank._search_settings), rules[number], rules[number]
         ),
         LATERAL (SELECT pathrank._gap_cost(gap_m) + pathrank._heading_cost(heading_error_deg) AS misfit) AS judged
);
COMMENT ON FUNCTION pathrank._snap_places IS 'Each place snapped as the origin or the destination of a query would be.';

CREATE FUNCTION pathrank._packed_arcs(
    starts pathrank.place_snap[], ends pathrank.place_snap[], routing pathrank.routing, timing pathrank.timing, unit float8,
    turns tid[]
) RETURNS TABLE (id bigint, source bigint, target bigint, cost float8)
LANGUAGE plpgsql STABLE STRICT
SET search_path FROM CURRENT SET jit = off SET enable_nestloop = off SET enable_mergejoin = off SET work_mem = '64MB'
SET enable_seqscan = off SET plan_cache_mode = force_custom_plan AS $$
DECLARE
    other_set_id integer := nullif(timing.cost_set_id, routing.cost_set_id);
    -- As subqueries, the lists are hidden from the planner, which would take long over them.
    edge_ids integer[] := ARRAY(
        SELECT to_edge FROM turn_cost WHERE ctid = ANY ((SELECT turns)::tid[])
        UNION SELECT edge_id FROM unnest(starts || ends)
        EXCEPT SELECT unnest(routing.closed_edges)
    );
BEGIN
    RETURN QUERY
    -- The times are mostly those of the set that is searched, and the planner then drops the outer joins.
    WITH road AS MATERIALIZED (
        SELECT edge.id AS edge_id, _measured_cost(routing.measure, felt.cost_s[routing.slot], length_m, fuel_ml) AS cost_s,
               _edge_time(coalesce(timed.travel_time_s, felt.travel_time_s), timing.slot_weights) AS time_s, length_m
        FROM edge
        JOIN edge_cost AS felt ON felt.cost_set_id = routing.cost_set_id AND felt.edge_id = edge.id
        LEFT JOIN edge_cost AS timed
            ON timed.cost_set_id = other_set_id AND timed.edge_id = edge.id AND timed.edge_id = ANY ((SELECT edge_ids)::integer[])
        WHERE edge.id = ANY ((SELECT edge_ids)::integer[]) AND felt.edge_id = ANY ((SELECT edge_ids)::integer[])
    ), move AS MATERIALIZED (
        SELECT felt.from_edge, felt.to_edge, felt.cost_s[routing.slot] AS turn_cost_s,
               timing.turn_factor * coalesce(
                   (SELECT timed.delay_s FROM turn_cost AS timed WHERE timed.cost_set_id = other_set_id AND timed.turn_id = felt.turn_id),
                   felt.delay_s
               ) AS delay_s
        FROM turn_cost AS felt
        WHERE felt.ctid = ANY ((SELECT turns)::tid[])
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
COMMENT ON FUNCTION pathrank._packed_arcs IS 'These turns with these places tied in, as pgRouting reads it.';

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
    width_per_unit_m CONSTANT float8 := 20000;  -- a guess that spares most matrices a second search
    routing routing := _active_routing(depart_at);
    timing timing := _timing_at(depart_at);
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    pace record := _pace(routing);
    starts place_snap[];
    ends place_snap[];
    batch place_snap[];
    places point[];
    width_m float8;
    is_exact boolean;
    span_m float8;
    needed_m float8;
    turns tid[];
    unit float8;
    wider_turns tid[];
    times_s float8[];
    lengths_m float8[];
    most_packed float8;
    lacks_path boolean;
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
    places := ARRAY(SELECT _plane_point(ST_SetSRID(nearest::geometry, 4326)) FROM unnest(starts || ends));
    width_m := (SELECT coalesce(point(min(xy[0]), min(xy[1])) <-> point(max(xy[0]), max(xy[1])), 0) FROM unnest(places) AS xy);
    is_exact := width_m <= _exact_within_m(routing) OR routing.closed_edges <> '{}';  -- reaches know nothing of closures
    span_m := setting.matrix_detour * width_m + setting.first_slack_m;
    unit := greatest(1, width_m / width_per_unit_m);
    turns := _turns_in(routing.cost_set_id, _circles(places, span_m / 2, CASE WHEN is_exact THEN 'Infinity' ELSE setting.near_end_m END));
    FOR batch_start IN 1..cardinality(origins) BY origins_per_search LOOP
        batch := ARRAY(SELECT one FROM unnest(starts) AS one WHERE number - batch_start BETWEEN 0 AND origins_per_search - 1);
        LOOP
            SELECT array_agg(CASE WHEN is_one_place THEN 0 WHEN total > 0 THEN route.time_s + timing.ends_s END ORDER BY key),
                   array_agg(CASE WHEN is_one_place THEN 0 ELSE route.length_m END ORDER BY key),
                   max(total) FILTER (WHERE NOT is_one_place), coalesce(bool_or(total IS NULL AND NOT is_one_place), false)
            INTO times_s, lengths_m, most_packed, lacks_path
            FROM (
                SELECT (here.number::bigint << 16) + there.number AS key, here.nearest <-> there.nearest <= 1e-5 AS is_one_place
                FROM (
                    SELECT DISTINCT ON (number) number, nearest
                    FROM generate_series(batch_start, least(batch_start + origins_per_search - 1, cardinality(origins))) AS number
                    LEFT JOIN unnest(batch) USING (number)
                ) AS here, (
                    SELECT DISTINCT ON (number) number, nearest
                    FROM generate_series(1, cardinality(destinations)) AS number LEFT JOIN unnest(ends) USING (number)
                ) AS there
            ) AS pair
            -- A full join cannot be a nested loop, which the planner, blind to these sizes, would sometimes choose.
            FULL JOIN (
                SELECT (_vertex_query(start_vid)::bigint << 16) + _vertex_query(end_vid - 1), agg_cost
                FROM pgr_dijkstraCost(
                    format('SELECT * FROM _packed_arcs(%L, %L, %L, %L, %s, %L)', batch, ends, routing, timing, unit, turns),
                    ARRAY(SELECT DISTINCT _origin_vertex(number) FROM unnest(batch)),
                    ARRAY(SELECT DISTINCT _origin_vertex(number) + 1 FROM unnest(ends))
                )
                WHERE cardinality(batch) > 0 AND cardinality(ends) > 0
            ) AS found (key, total) USING (key), _unpacked(total, unit) AS route;
            IF most_packed >= 2 ^ 53 THEN
                unit := 1.1 * unit * most_packed / 2 ^ 53;
                CONTINUE;
            END IF;
            -- A cheaper path cannot be longer than the dearest one's cost allows. A missing one may lie anywhere.
            is_exact := is_exact OR lacks_path;
            needed_m := CASE WHEN lacks_path THEN setting.whole_map_m ELSE (
                SELECT cost_s / CASE WHEN is_exact THEN pace.least_per_m ELSE pace.guide_per_m END FROM _unpacked(most_packed, unit)
            ) END;
            EXIT WHEN needed_m IS NULL OR needed_m <= span_m;
            span_m := needed_m;
            wider_turns := _turns_in(
                routing.cost_set_id, _circles(places, span_m / 2, CASE WHEN is_exact THEN 'Infinity' ELSE setting.near_end_m END)
            );
            EXIT WHEN cardinality(wider_turns) <= cardinality(turns);
            turns := wider_turns;
        END LOOP;
        IF _is_deleted(routing.cost_set_id, timing.cost_set_id) THEN
            RETURN QUERY SELECT here + batch_start - 1, there, time_s, metres FROM _ask_again(format(
                'SELECT * FROM _matrix(%L, %L, %L, %L, %L)', origins[batch_start:], destinations, depart_at, from_rules[batch_start:], to_rules
            )) AS again (here integer, there integer, time_s float8, metres float8);
            RETURN;
        END IF;
        RETURN QUERY
        SELECT batch_start + (place::integer - 1) / cardinality(destinations), 1 + (place::integer - 1) % cardinality(destinations), time_s, metres
        FROM unnest(times_s, lengths_m) WITH ORDINALITY AS pair (time_s, metres, place);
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
