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
    number integer, edge_id integer, fraction float8, gap_cost float8, nearest point, course_deg float8
);
COMMENT ON TYPE pathrank.place_snap IS 'An edge where routes from or to the nth place may start or end.';

CREATE FUNCTION pathrank._snap_places(
    places geometry[], are_origins boolean, routing pathrank.routing, rules pathrank.snap_rule[]
) RETURNS pathrank.place_snap[]
LANGUAGE sql STABLE
RETURN ARRAY(
    SELECT (
        number, edge_id, fraction, misfit - min(misfit) OVER (PARTITION BY number),
        first_value(snapped::point) OVER nearest_first, first_value(course_deg) OVER nearest_first
    )::pathrank.place_snap
    FROM unnest(places) WITH ORDINALITY AS given (place, number),
         pathrank._snap_ends(
             CASE WHEN are_origins THEN pathrank._as_lon_lat(place) END,
             CASE WHEN NOT are_origins THEN pathrank._as_lon_lat(place) END, routing,
             (SELECT snap_slack_m FROM pathrank._search_settings), rules[number], rules[number]
         ),
         LATERAL (SELECT pathrank._gap_cost(gap_m) + pathrank._heading_cost(heading_error_deg) AS misfit) AS judged
    WINDOW nearest_first AS (PARTITION BY number ORDER BY gap_m, edge_id)
);
COMMENT ON FUNCTION pathrank._snap_places IS 'Each place snapped as the origin or the destination of a query would be.';

CREATE FUNCTION pathrank._packed_arcs(
    starts pathrank.place_snap[], ends pathrank.place_snap[], routing pathrank.routing, timing pathrank.timing, unit float8,
    turns tid[], counts_known boolean DEFAULT false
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
    );
    traffic traffic_state := timing.traffic;
    known_ids integer[] := CASE WHEN counts_known THEN _known_edges(edge_ids, timing.cost_set_id) END;
BEGIN
    RETURN QUERY
    -- The times are mostly those of the set that is searched, and the planner then drops the outer joins.
    WITH road AS MATERIALIZED (
        SELECT edge.id AS edge_id, _measured_cost(routing.measure, factor * felt.cost_s[routing.slot], length_m, fuel_ml) AS cost_s,
               factor * _in_traffic(
                   _edge_time(coalesce(timed.travel_time_s, felt.travel_time_s), timing.slot_weights), _traffic_factor(traffic, edge.id), least_time_s, is_ferry
               ) AS time_s,
               CASE WHEN NOT counts_known OR edge.id IN (SELECT unnest(known_ids)) THEN length_m ELSE 0 END AS length_m
        FROM (SELECT *, _time_factor(routing.time_factors, edge.id) AS factor FROM edge) AS edge
        JOIN edge_cost AS felt ON felt.cost_set_id = routing.cost_set_id AND felt.edge_id = edge.id
        LEFT JOIN edge_cost AS timed
            ON timed.cost_set_id = other_set_id AND timed.edge_id = edge.id AND timed.edge_id = ANY ((SELECT edge_ids)::integer[])
        WHERE edge.id = ANY ((SELECT edge_ids)::integer[]) AND felt.edge_id = ANY ((SELECT edge_ids)::integer[])
    ), move AS MATERIALIZED (
        SELECT felt.from_edge, felt.to_edge, felt.cost_s[routing.slot] + _turn_penalty(routing.turn_penalties, from_edge, to_edge) AS turn_cost_s,
               timing.turn_factor * _time_factor(routing.time_factors, from_edge) * _traffic_factor(traffic, from_edge) * coalesce(
                   (SELECT timed.delay_s FROM turn_cost AS timed WHERE timed.cost_set_id = other_set_id AND timed.turn_id = felt.turn_id),
                   felt.delay_s
               ) AS delay_s
        FROM turn_cost AS felt
        WHERE felt.ctid = ANY ((SELECT turns)::tid[]) AND _turn_penalty(routing.turn_penalties, from_edge, to_edge) < 'Infinity'
    ), first_part AS MATERIALIZED (
        SELECT _origin_vertex(number) AS vertex, edge_id, fraction, gap_cost, cost_s, time_s, length_m
        FROM unnest(starts) JOIN road USING (edge_id)
    ), last_part AS MATERIALIZED (
        SELECT _origin_vertex(number) + 1 AS vertex, edge_id, fraction, gap_cost, cost_s, time_s, length_m
        FROM unnest(ends) JOIN road USING (edge_id)
    ), entry AS NOT MATERIALIZED (
        -- What lies beyond a turn: a whole edge, or its part up to a destination.
        SELECT edge_id, edge_id::bigint AS vertex, cost_s, time_s, length_m FROM road WHERE edge_id <> ALL (routing.closed_edges)
        UNION ALL
        SELECT edge_id, vertex, fraction * cost_s + gap_cost, fraction * time_s, fraction * length_m FROM last_part
        WHERE _is_clear(routing, edge_id, 0, fraction)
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
    WHERE _is_clear(routing, head.edge_id, fraction, 1)
    UNION ALL
    SELECT 0, head.vertex, tail.vertex,
           _packed(share * head.cost_s + head.gap_cost + tail.gap_cost, share * head.time_s, share * head.length_m, unit)
    FROM first_part AS head JOIN last_part AS tail USING (edge_id), LATERAL (SELECT tail.fraction - head.fraction) AS part (share)
    WHERE share > 0 AND _is_clear(routing, edge_id, head.fraction, tail.fraction);
END $$;
COMMENT ON FUNCTION pathrank._packed_arcs IS 'These turns with these places tied in, as pgRouting reads it. It may count the length of known edges alone.';

CREATE FUNCTION pathrank._packed_sums(starts pathrank.place_snap[], ends pathrank.place_snap[], arcs text)
RETURNS TABLE (pair bigint, packed float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN QUERY
    SELECT (_vertex_query(start_vid)::bigint << 20) + _vertex_query(end_vid - 1), agg_cost
    FROM pgr_dijkstraCost(
        arcs, ARRAY(SELECT DISTINCT _origin_vertex(number) FROM unnest(starts)), ARRAY(SELECT DISTINCT _origin_vertex(number) + 1 FROM unnest(ends))
    );
END $$;

CREATE FUNCTION pathrank._pair_sums(
    starts pathrank.place_snap[], ends pathrank.place_snap[], routing pathrank.routing, timing pathrank.timing, with_known_share boolean
) RETURNS TABLE (origin integer, destination integer, time_s float8, length_m float8, known_share float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
#variable_conflict use_column
DECLARE
    pairs_per_search CONSTANT integer := 100000;  -- pgRouting holds about 700 bytes for each pair until it returns
    width_per_unit_m CONSTANT float8 := 20000;  -- a guess that spares most matrices a second search
    middle_s_per_m CONSTANT float8 := 0.06;  -- until the middle of a usual drive, by the width of all places
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    pace record := _pace(routing);
    places point[] := ARRAY(SELECT _plane_point(ST_SetSRID(nearest::geometry, 4326)) FROM unnest(starts || ends));
    bounds box := (SELECT box(point(min(xy[0]), min(xy[1])), point(max(xy[0]), max(xy[1]))) FROM unnest(places) AS xy);
    width_m float8 := bounds[0] <-> bounds[1];
    span_m float8 := setting.matrix_detour * width_m + setting.first_slack_m;
    -- Reaches know nothing of closures and jams.
    is_exact boolean := width_m <= _exact_within_m(routing) OR EXISTS (
        SELECT FROM edge WHERE id = ANY (routing.hindered_edges) AND _plane_point(ST_StartPoint(geom)) <-> bounds <= span_m / 2
    );
    unit float8 := greatest(1, width_m / width_per_unit_m);
    arcs_query CONSTANT text := 'SELECT * FROM _packed_arcs(%L, %L, %L, %L, %s, %L, %L)';
    batch place_snap[];
    turns tid[];
    wider_turns tid[];
    needed_m float8;
    pairs bigint[];
    sums float8[];
    most_packed float8;
    lacks_path boolean;
BEGIN
    IF cardinality(starts) = 0 OR cardinality(ends) = 0 THEN
        RETURN;
    END IF;
    timing := _timing_for_sums(timing, width_m * middle_s_per_m);
    turns := _turns_in(routing.cost_set_id, _circles(places, span_m / 2, CASE WHEN is_exact THEN 'Infinity' ELSE setting.near_end_m END));
    FOR batch IN
        SELECT array_agg(one) FROM unnest(starts) AS one
        GROUP BY (number - 1) / greatest(1, pairs_per_search / (SELECT count(DISTINCT other.number) FROM unnest(ends) AS other))
    LOOP
        LOOP
            SELECT array_agg(pair), array_agg(total), max(total), bool_or(total IS NULL) INTO pairs, sums, most_packed, lacks_path
            FROM (
                SELECT (here.number::bigint << 20) + there.number AS pair,
                       _is_one_place(here.nearest, there.nearest, here.course_deg, there.course_deg) AS is_one_place
                FROM (SELECT DISTINCT ON (number) * FROM unnest(batch)) AS here, (SELECT DISTINCT ON (number) * FROM unnest(ends)) AS there
            ) AS asked
            -- A full join cannot be a nested loop, which the planner, blind to these sizes, would sometimes choose.
            FULL JOIN _packed_sums(batch, ends, format(arcs_query, batch, ends, routing, timing, unit, turns, false)) USING (pair),
            LATERAL (SELECT CASE WHEN is_one_place THEN 0 ELSE packed END) AS its (total);
            IF most_packed >= 2 ^ 53 THEN
                unit := 1.1 * unit * most_packed / 2 ^ 53;
                CONTINUE;
            END IF;
            -- A cheaper path cannot be longer than the dearest one's cost allows. A missing one may lie anywhere.
            is_exact := is_exact OR lacks_path;
            needed_m := CASE WHEN lacks_path THEN setting.whole_map_m ELSE (
                SELECT cost_s / CASE WHEN is_exact THEN pace.least_per_m ELSE pace.guide_per_m END FROM _unpacked(most_packed, unit)
            ) END;
            EXIT WHEN needed_m <= span_m;
            span_m := needed_m;
            wider_turns := _turns_in(routing.cost_set_id, _circles(places, span_m / 2, CASE WHEN is_exact THEN 'Infinity' ELSE setting.near_end_m END));
            EXIT WHEN cardinality(wider_turns) <= cardinality(turns);
            turns := wider_turns;
        END LOOP;
        -- The packed number has no room for a fourth sum, so the known length takes a second search.
        RETURN QUERY
        SELECT (pair >> 20)::integer, (pair & 1048575)::integer, route.time_s + sign(total) * timing.ends_s, route.length_m,
               CASE WHEN with_known_share THEN least(1, known.length_m / nullif(route.length_m, 0)) END
        FROM unnest(pairs, sums) AS found (pair, total) FULL JOIN (
            SELECT * FROM _packed_sums(batch, ends, format(arcs_query, batch, ends, routing, timing, unit, turns, true)) WHERE with_known_share
        ) AS again USING (pair), _unpacked(total, unit) AS route, _unpacked(packed, unit) AS known
        WHERE total IS NOT NULL;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._pair_sums IS 'The usual time and the length of the cheapest path for each pair of places that has one.';

CREATE FUNCTION pathrank._routings_by_origin(origins geometry[], rules pathrank.snap_rule[], asked pathrank.question, timing pathrank.timing, width_m float8)
RETURNS TABLE (numbers integer[], routing pathrank.routing)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    most_routings CONSTANT integer := 12;  -- each takes a search; beyond this, like origins share their rules
    active sql_ranker := (SELECT one FROM sql_ranker AS one);
    steady road_rule[] := _steady_rules(timing.rules, timing.during) || ARRAY(SELECT _road_state(NULL, asked.closed_roads, asked.exclude));
    usual routing := _routing(active.cost_set_id, time_slot(asked.depart_at), active.measure, steady);
    changing road_rule[] := ARRAY(SELECT one FROM unnest(timing.rules) AS one WHERE NOT held @> timing.during);
    starts place_snap[] := CASE WHEN changing <> '{}' THEN _snap_places(origins, true, usual, rules) ELSE '{}' END;
    near geometry := (SELECT ST_SetSRID(ST_Extent(nearest::geometry), 4326) FROM unnest(starts));
    ends place_snap[] := ARRAY(
        SELECT (ordinality, edge_id, to_fraction, 0, ST_Centroid(_line_part(geom, to_fraction, to_fraction))::point, NULL)::place_snap
        FROM unnest(changing) WITH ORDINALITY JOIN edge ON id = edge_id, _search_settings
        WHERE ST_DistanceSphere(ST_EndPoint(geom), ST_ClosestPoint(near, geom)) <= closure_detour * width_m + closure_slack_m + length_m
    );
BEGIN
    RETURN QUERY
    WITH met AS (
        SELECT origin, array_agg(destination ORDER BY destination) AS places
        FROM _pair_sums(starts, ends, usual, timing, false), unnest(changing[destination:destination]), LATERAL (
            SELECT travel_time_s * (to_fraction - from_fraction) FROM edge WHERE id = edge_id LIMIT 1
        ) AS its (passing_s)
        WHERE held && tstzrange(lower(timing.during) + greatest(0, time_s - passing_s) * interval '1 s', lower(timing.during) + time_s * interval '1 s', '[]')
        GROUP BY origin
    ), sorted AS (
        SELECT origin, places, dense_rank() OVER (ORDER BY places) AS kind FROM generate_series(1, cardinality(origins)) AS origin LEFT JOIN met USING (origin)
    )
    SELECT array_agg(DISTINCT origin), _routing(usual.cost_set_id, usual.slot, usual.measure, steady || ARRAY(
               SELECT changing[one] FROM unnest(array_agg(DISTINCT place)) AS one WHERE one IS NOT NULL
           ))
    FROM sorted LEFT JOIN unnest(places) AS place ON true
    GROUP BY (kind - 1) * most_routings / (SELECT max(kind) FROM sorted);
END $$;
COMMENT ON FUNCTION pathrank._routings_by_origin IS
    'Groups of origins, each with the rules that hold when a vehicle from there would reach them by its usual way.';
