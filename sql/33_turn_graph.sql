-- The graph that pgRouting searches. A vertex is "at the end of an edge", and an arc is a permitted turn
-- together with the edge that it enters. Each query adds a vertex for its origin and one for its destination.
-- Values enter pgRouting's inner queries only as numbers or quoted literals.

CREATE TYPE pathrank.terminal_arc AS (
    id bigint, source bigint, target bigint, drive_cost real, gap_cost real, stretch_id integer,
    source_xy point, target_xy point, edge_id integer,
    start_fraction float8, end_fraction float8, start_gap_m real, end_gap_m real,
    start_error_deg real, end_error_deg real
);
COMMENT ON TYPE pathrank.terminal_arc IS 'An arc from a query''s origin, to its destination, or both.';

CREATE TYPE pathrank.arc_path AS (query_number integer, arc_ids bigint[], layer integer);
COMMENT ON TYPE pathrank.arc_path IS
    'A path as pgRouting returns it: a terminal arc, turns, a terminal arc. The layer is null if no search found it.';

CREATE TYPE pathrank.candidate AS (
    query_number integer, position integer, votes integer, cost float8,
    start_fraction float8, end_fraction float8, start_gap_m float8, end_gap_m float8, edge_ids integer[],
    start_error_deg float8, end_error_deg float8, layer_bits integer
);
COMMENT ON TYPE pathrank.candidate IS 'A path for the nth query of a call; its fields are those of candidate_path.';

CREATE FUNCTION pathrank._origin_vertex(query_number bigint) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 4000000000 + 2 * query_number;
COMMENT ON FUNCTION pathrank._origin_vertex IS 'The nth query''s origin, above all edge ids. Its destination is one more.';

CREATE FUNCTION pathrank._in_layer(vertex bigint, layer integer) RETURNS bigint
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN vertex + layer * 10000000000;
COMMENT ON FUNCTION pathrank._in_layer IS 'A vertex in the copy of the graph for a layer of cost noise.';

CREATE FUNCTION pathrank._vertex_query(vertex bigint) RETURNS integer
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN (vertex - 4000000000) / 2;
COMMENT ON FUNCTION pathrank._vertex_query IS 'The number of the query that an origin or destination vertex belongs to.';

CREATE FUNCTION pathrank._measured_cost(measure text, cost_s float8, length_m float8, fuel_ml float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE measure WHEN 'cost' THEN cost_s WHEN 'distance' THEN length_m / 10 WHEN 'fuel' THEN fuel_ml END;
COMMENT ON FUNCTION pathrank._measured_cost IS
    'An edge''s cost by a measure, scaled to about a second of town driving, as penalties and gaps are in seconds.';

CREATE FUNCTION pathrank._gap_cost(gap_m float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 3 * gap_m;
COMMENT ON FUNCTION pathrank._gap_cost IS 'The cost of starting or ending this much farther from the point than need be.';

CREATE FUNCTION pathrank._heading_cost(error_deg float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN coalesce(error_deg ^ 2 / 60, 0);
COMMENT ON FUNCTION pathrank._heading_cost IS
    'The cost of a road that differs this much from a heading: 4 s at 15 degrees, which GPS may be off by, and 60 s at 60.';

CREATE FUNCTION pathrank._terminal_arcs(asked pathrank.question[], routing pathrank.routing, slack_m float8)
RETURNS pathrank.terminal_arc[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN (
        -- No step joins two lists of terminals: the planner cannot know their size, and would loop over both.
        WITH near AS MATERIALIZED (
            SELECT _origin_vertex(ordinality) AS vertex, snap.*,
                   _plane_point(CASE WHEN is_origin THEN origin ELSE destination END) AS xy,
                   misfit - min(misfit) OVER by_end AS gap_cost,
                   row_number() OVER (by_end ORDER BY gap_m, snap.edge_id) = 1 AS is_nearest
            FROM unnest(asked) WITH ORDINALITY
            CROSS JOIN LATERAL _snap_ends(origin, destination, routing, slack_m, from_rule, to_rule) AS snap
            CROSS JOIN LATERAL (SELECT _gap_cost(gap_m) + _heading_cost(heading_error_deg) AS misfit) AS judged
            WINDOW by_end AS (PARTITION BY ordinality, is_origin)
        ), terminal AS MATERIALIZED (
            SELECT judged.*, road.*
            FROM (
                SELECT *, NOT _is_one_place(
                    min(snapped::text) FILTER (WHERE is_nearest AND is_origin) OVER by_query::geometry::point,
                    min(snapped::text) FILTER (WHERE is_nearest AND NOT is_origin) OVER by_query::geometry::point,
                    min(course_deg) FILTER (WHERE is_nearest AND is_origin) OVER by_query,
                    min(course_deg) FILTER (WHERE is_nearest AND NOT is_origin) OVER by_query
                ) AS is_apart
                FROM near
                WINDOW by_query AS (PARTITION BY vertex)
            ) AS judged, LATERAL (
                SELECT stretch_id, CASE WHEN is_origin THEN _plane_point(ST_EndPoint(geom)) END AS end_xy,
                       _measured_cost(routing.measure, cost_s[routing.slot] * _time_factor(routing.time_factors, edge.id), length_m, fuel_ml) AS cost
                FROM edge, edge_cost
                WHERE edge.id = judged.edge_id AND cost_set_id = routing.cost_set_id AND edge_cost.edge_id = edge.id
                LIMIT 1
            ) AS road
            WHERE is_apart
        ), arc AS (
            SELECT vertex, vertex AS source, edge_id::bigint AS target, (1 - fraction) * cost AS drive_cost, gap_cost,
                   stretch_id, xy AS source_xy, end_xy AS target_xy,
                   edge_id, fraction AS start_fraction, NULL::float8 AS end_fraction,
                   gap_m AS start_gap_m, NULL::float8 AS end_gap_m,
                   heading_error_deg AS start_error_deg, NULL::float8 AS end_error_deg
            FROM terminal WHERE is_origin AND _is_clear(routing, edge_id, fraction, 1)
            UNION ALL
            SELECT vertex, onto.from_edge, vertex + 1, cost_s[routing.slot] + penalty_s + fraction * cost, gap_cost,
                   terminal.stretch_id, point(x_m, y_m), xy, edge_id, NULL, fraction, NULL, gap_m, NULL, heading_error_deg
            FROM terminal, unnest(ARRAY(SELECT id FROM turn WHERE to_edge = edge_id)) AS entry (id),
                 LATERAL (SELECT * FROM turn_cost WHERE cost_set_id = routing.cost_set_id AND turn_id = entry.id LIMIT 1) AS onto,
                 _turn_penalty(routing.turn_penalties, onto.from_edge, edge_id) AS penalty_s
            WHERE NOT is_origin AND _is_clear(routing, edge_id, 0, fraction) AND penalty_s < 'Infinity'
            UNION ALL
            -- Both points on one edge, in its direction.
            SELECT vertex, vertex, vertex + 1, (max(fraction) - min(fraction)) * min(cost), sum(gap_cost),
                   min(stretch_id), (array_agg(xy) FILTER (WHERE is_origin))[1],
                   (array_agg(xy) FILTER (WHERE NOT is_origin))[1], edge_id, min(fraction), max(fraction),
                   min(gap_m) FILTER (WHERE is_origin), min(gap_m) FILTER (WHERE NOT is_origin),
                   min(heading_error_deg) FILTER (WHERE is_origin), min(heading_error_deg) FILTER (WHERE NOT is_origin)
            FROM terminal
            GROUP BY vertex, edge_id
            HAVING min(fraction) FILTER (WHERE is_origin) < min(fraction) FILTER (WHERE NOT is_origin)
               AND _is_clear(routing, edge_id, min(fraction), max(fraction))
        )
        SELECT array_agg(numbered::terminal_arc)
        FROM (
            SELECT _origin_vertex(row_number() OVER (ORDER BY vertex, source, target, edge_id)), source, target,
                   drive_cost, gap_cost, stretch_id, source_xy, target_xy, edge_id,
                   start_fraction, end_fraction, start_gap_m, end_gap_m, start_error_deg, end_error_deg
            FROM arc
        ) AS numbered
    );
END $$;
COMMENT ON FUNCTION pathrank._terminal_arcs IS
    'The arcs that tie queries'' points into the turn graph; null where no query has two distinct ends near roads.';

CREATE FUNCTION pathrank._layer_rows(first_layer integer, last_layer integer, noise float8) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN (
        SELECT string_agg(format(
            '(%s::bigint, %s, %s::float8)', _in_layer(0, layer), (layer + 1) / 2 << 24,
            sign(layer) * (2 * (layer % 2) - 1) * (coalesce(noise, usual_noise) / 2147483648)
        ), ', ')
        FROM generate_series(first_layer, last_layer) AS layer, _search_settings
    );
END $$;
COMMENT ON FUNCTION pathrank._layer_rows IS
    'A VALUES list of layers: the shift of their vertices, and the salt and the scale of their noise. Layer 0 has no noise. '
    'Each even layer is the opposite of the one before, so a street that one shuns, the other seeks.';

CREATE FUNCTION pathrank._cost_noise(key integer, salt integer, scale float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN CASE WHEN scale = 0 THEN 1 ELSE exp(hashint4(key # salt) * scale) END;
COMMENT ON FUNCTION pathrank._cost_noise IS 'A fixed factor for each key and layer: one driver''s view of a street.';

CREATE FUNCTION pathrank._arcs_query(
    routing pathrank.routing, terminals pathrank.terminal_arc[], cells pathrank.cell[], other_turn_ids integer[] DEFAULT '{}'
) RETURNS text
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    step_cost text := format('step_cost_s[%s]', routing.slot);
    tables text := format('_turns_of(%s, %L, %L)', routing.cost_set_id, cells, other_turn_ids);
    penalty text;
BEGIN
    IF routing.measure <> 'cost' THEN
        tables := tables || ', LATERAL (SELECT length_m, fuel_ml FROM edge WHERE id = to_edge LIMIT 1) AS edge';
        step_cost := format('(cost_s[%s] + _measured_cost(%L, 0, length_m, fuel_ml))', routing.slot, routing.measure);
    ELSIF routing.time_factors IS NOT NULL THEN
        step_cost := format('(cost_s[%1$s] + (step_cost_s[%1$s] - cost_s[%1$s]) * _time_factor(%2$L, to_edge))', routing.slot, routing.time_factors);
    END IF;
    tables := tables || format(' WHERE to_edge <> ALL (%L::integer[])', routing.closed_edges);
    IF routing.turn_penalties IS NOT NULL THEN
        penalty := format(
            '(CASE WHEN to_edge = ANY (%L::integer[]) THEN _turn_penalty(%L, from_edge, to_edge) ELSE 0 END)', routing.hindered_edges, routing.turn_penalties
        );
        step_cost := format('(%s + %s)', step_cost, penalty);
        tables := tables || format(' AND %s < ''Infinity''', penalty);
    END IF;
    RETURN format(
        'SELECT id, source + shift AS source, target + shift AS target, drive_cost * _cost_noise(stretch_id, salt, scale)'
        '           + CASE WHEN gap_cost > 0 THEN gap_cost * _cost_noise(-edge_id, salt, scale) ^ 3 ELSE 0 END AS cost, x1, y1, x2, y2 '
        'FROM ('
        '    SELECT turn_id::bigint AS id, from_edge::bigint AS source, to_edge::bigint AS target, %s::float8 AS drive_cost,'
        '           0::real AS gap_cost, stretch_id, 0 AS edge_id, x_m AS x1, y_m AS y1, next_x_m AS x2, next_y_m AS y2'
        '    FROM %s'
        '    UNION ALL'
        '    SELECT id, source, target, drive_cost, gap_cost, stretch_id, edge_id,'
        '           source_xy[0]::real, source_xy[1]::real, target_xy[0]::real, target_xy[1]::real'
        '    FROM unnest(%L::terminal_arc[])'
        ') AS arc, (VALUES :layers) AS layer (shift, salt, scale)',
        step_cost, tables, terminals
    );
END $$;
COMMENT ON FUNCTION pathrank._arcs_query IS
    'pgRouting''s edges SQL over these turns. In place of :layers go _layer_rows(), each of which gets a copy of the graph.';

CREATE FUNCTION pathrank._has_needless_loop(edge_ids integer[], turn_penalties jsonb DEFAULT NULL) RETURNS boolean
LANGUAGE sql STABLE PARALLEL SAFE
RETURN EXISTS (
    SELECT FROM unnest(edge_ids) WITH ORDINALITY AS earlier (edge_id, step)
    JOIN pathrank.turn ON turn.from_edge = earlier.edge_id AND NOT turn.is_u_turn
    WHERE turn.to_edge = ANY (edge_ids[step + 2:]) AND pathrank._turn_penalty(turn_penalties, turn.from_edge, turn.to_edge) = 0
);
COMMENT ON FUNCTION pathrank._has_needless_loop IS
    'Whether a path comes back to a junction, only to leave it by a road that it could have taken the first time.';

CREATE FUNCTION pathrank._as_candidates(
    paths pathrank.arc_path[], routing pathrank.routing, terminals pathrank.terminal_arc[]
) RETURNS SETOF pathrank.candidate
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN QUERY
    WITH different AS (
        SELECT query_number, arc_ids, count(layer)::integer AS votes,
               coalesce(bit_or(1 << layer) FILTER (WHERE layer < 31), 0) AS layer_bits
        FROM unnest(paths)
        GROUP BY 1, 2
    ), begun AS MATERIALIZED (
        -- A full join cannot be a nested loop, which the planner, blind to these sizes, would sometimes choose.
        SELECT different.*, arc::terminal_arc AS head FROM different FULL JOIN unnest(terminals) AS arc ON arc.id = arc_ids[1]
    ), ended AS MATERIALIZED (
        SELECT begun.*, arc::terminal_arc AS tail
        FROM begun FULL JOIN unnest(terminals) AS arc ON arc.id = arc_ids[cardinality(arc_ids)]
    ), used AS MATERIALIZED (
        -- Paths share most of their turns. So each is looked up once, and then found by bisection.
        SELECT array_agg(turn_id ORDER BY turn_id) AS ids, array_agg(to_edge ORDER BY turn_id) AS to_edges,
               array_agg(point(next_x_m, next_y_m) ORDER BY turn_id) AS junctions,
               array_agg(CASE WHEN routing.measure = 'cost' THEN step_cost_s[routing.slot]
                                  + (step_cost_s[routing.slot] - cost_s[routing.slot]) * (_time_factor(routing.time_factors, to_edge) - 1)
                              ELSE cost_s[routing.slot] + (
                                  SELECT _measured_cost(routing.measure, 0, length_m, fuel_ml) FROM edge WHERE id = to_edge
                              ) END + _turn_penalty(routing.turn_penalties, from_edge, to_edge) ORDER BY turn_id) AS costs
        FROM (SELECT DISTINCT unnest(arc_ids[2:cardinality(arc_ids) - 1])::integer FROM different) AS arc (id),
             LATERAL (SELECT * FROM turn_cost WHERE cost_set_id = routing.cost_set_id AND turn_id = arc.id LIMIT 1) AS turn
    ), described AS MATERIALIZED (
        SELECT query_number, votes, (head).start_fraction, (tail).end_fraction, (head).start_gap_m, (tail).end_gap_m,
               (head).start_error_deg, (tail).end_error_deg, layer_bits,
               (head).drive_cost + (head).gap_cost + coalesce(body.cost, 0)
                   + ((head).id <> (tail).id)::integer * ((tail).drive_cost + (tail).gap_cost) AS cost,
               CASE WHEN (head).id = (tail).id THEN ARRAY[(head).edge_id]
                    ELSE (head).edge_id || body.edge_ids || (tail).edge_id END AS edge_ids,
               body.junction_count < cardinality(arc_ids) - 1 AS passes_twice
        FROM used CROSS JOIN (SELECT * FROM ended WHERE votes IS NOT NULL) AS path
        CROSS JOIN LATERAL (
            SELECT array_agg(to_edges[place] ORDER BY step) AS edge_ids, sum(costs[place]) AS cost,
                   1 + count(DISTINCT (junctions[place])[0] + 1e5::float8 * (junctions[place])[1])
                     - count(*) FILTER (WHERE junctions[place] <-> (head).target_xy < 0.1) AS junction_count
            FROM (
                SELECT step, width_bucket(id::integer, ids) AS place
                FROM unnest(arc_ids[2:cardinality(arc_ids) - 1]) WITH ORDINALITY AS arc (id, step) WHERE id IS NOT NULL OFFSET 0
            ) AS arc
        ) AS body
    ), judged AS (
        SELECT *, rank() OVER (PARTITION BY query_number ORDER BY passes_twice AND _has_needless_loop(edge_ids, routing.turn_penalties)) AS tier
        FROM described
        WHERE cost < 'Infinity'  -- a past trip's path may take a turn that is banned now
    )
    SELECT query_number, (row_number() OVER (PARTITION BY query_number ORDER BY cost, edge_ids))::integer, votes, cost,
           start_fraction, end_fraction, start_gap_m::float8, end_gap_m::float8, edge_ids,
           start_error_deg::float8, end_error_deg::float8, layer_bits
    FROM judged
    WHERE tier = 1;
END $$;
COMMENT ON FUNCTION pathrank._as_candidates IS
    'The different paths among pgRouting''s, in order of noise-free cost. A needless loop is kept only where every '
    'search took one, as where drivers have taught a turn ban that the map lacks.';
