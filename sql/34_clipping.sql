-- Which turns a search loads. Loading is most of a pgRouting call, so the fewer the better.

CREATE FUNCTION pathrank._ellipse_bounds(ends lseg, span_m float8) RETURNS box
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN box(
    (@@ ends) - point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2),
    (@@ ends) + point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2)
);
COMMENT ON FUNCTION pathrank._ellipse_bounds IS 'The box around the ellipse that a path of this length between the ends cannot leave.';

CREATE FUNCTION pathrank._bands_of(bounds box) RETURNS integer[]
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE AS $$
BEGIN
    RETURN ARRAY(SELECT generate_series(floor((bounds[1])[1] / 500)::integer, floor((bounds[0])[1] / 500)::integer));
END $$;
COMMENT ON FUNCTION pathrank._bands_of IS 'The values of turn_cost.band that a box touches.';

CREATE FUNCTION pathrank._turns_in_box(cost_set_id integer, bounds box, least_reach_m real) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN format('SELECT * FROM turn_cost WHERE cost_set_id = %s', cost_set_id) || CASE WHEN bounds IS NULL THEN '' ELSE format(
    ' AND band = ANY (%L::integer[]) AND x_m BETWEEN %L::real AND %L::real AND reach_m >= %L::real',
    pathrank._bands_of(bounds), (bounds[1])[0], (bounds[0])[0], least_reach_m
) END;
COMMENT ON FUNCTION pathrank._turns_in_box IS 'A query for the rows of turn_cost in a box that reach this far; with no box, for all.';

CREATE FUNCTION pathrank._turns_at(addresses tid[]) RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
-- As a subquery, the list is hidden from the planner, which would think a long one dearer than a full scan.
RETURN format('SELECT * FROM turn_cost WHERE ctid = ANY ((SELECT %L::tid[])::tid[])', addresses);
COMMENT ON FUNCTION pathrank._turns_at IS 'A query for these rows of turn_cost. Addresses are the quickest way to read rows again and again.';

CREATE FUNCTION pathrank._turns_near(cost_set_id integer, ends lseg, span_m float8) RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off AS $$
DECLARE
    bounds box := _ellipse_bounds(ends, span_m);
    bands integer[] := _bands_of(bounds);
BEGIN
    RETURN ARRAY(
        SELECT ctid
        FROM turn_cost
        WHERE turn_cost.cost_set_id = _turns_near.cost_set_id
          AND band = ANY (bands) AND x_m BETWEEN (bounds[1])[0]::real AND (bounds[0])[0]::real
          AND (point(x_m, y_m) <-> ends[0]) + (point(x_m, y_m) <-> ends[1]) <= span_m
    );
END $$;
COMMENT ON FUNCTION pathrank._turns_near IS 'All turns in the ellipse that a path of length span_m between the ends cannot leave.';

CREATE FUNCTION pathrank._needed_reach(behind_m float8, ahead_m float8, inner_m float8, per_m_aside float8, backward float8)
RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN least(behind_m, ahead_m) * (0.4 + per_m_aside * greatest(0, behind_m + ahead_m - inner_m) + backward) - 75;
COMMENT ON FUNCTION pathrank._needed_reach IS
    'The farther a turn lies from both ends and to the side, and the more it leads backward, the farther it must reach.';

CREATE FUNCTION pathrank._main_turns(cost_set_id integer, ends lseg, inner_m float8, margin_m float8, strictness float8)
RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    origin point := ends[0];
    destination point := ends[1];
    per_m_aside float8 := strictness / margin_m;
    bounds box := _ellipse_bounds(ends, inner_m + margin_m);
    bands integer[] := _bands_of(bounds);
    columns integer := least(ceil(width(bounds) / 600), 24);
    cell_m float8 := width(bounds) / columns;
    corner_m float8 := point(cell_m / 2, 250) <-> point(0, 0);
BEGIN
    RETURN ARRAY(
        -- Cell by cell, so that the index turns most rows away.
        SELECT address
        FROM (
            SELECT row, west_m, (middle <-> origin) - corner_m, (middle <-> destination) - corner_m
            FROM unnest(bands) AS row, generate_series(0, columns - 1) AS place,
                 LATERAL (SELECT (bounds[1])[0] + place * cell_m) AS its (west_m),
                 LATERAL (SELECT point(west_m + cell_m / 2, 500 * row + 250)) AS cell (middle)
            OFFSET 0
        ) AS cell (row, west_m, least_behind_m, least_ahead_m), LATERAL (
            SELECT ctid, reach_m, point(x_m, y_m) <-> origin, point(x_m, y_m) <-> destination,
                   point(x_m - next_x_m, y_m - next_y_m) <-> '(0,0)'::point, point(next_x_m, next_y_m)
            FROM turn_cost
            WHERE turn_cost.cost_set_id = _main_turns.cost_set_id AND band = row
              AND x_m >= west_m::real AND x_m < (west_m + cell_m)::real
              AND reach_m >= greatest(100, _needed_reach(least_behind_m, least_ahead_m, inner_m, per_m_aside, 0))::real
              AND least_behind_m + least_ahead_m <= inner_m + margin_m
            OFFSET 0
        ) AS near (address, reach_m, behind_m, ahead_m, step_m, onward)
        WHERE behind_m + ahead_m <= inner_m + margin_m AND reach_m >= _needed_reach(
            behind_m, ahead_m, inner_m, per_m_aside,
            0.8 * greatest(0, behind_m - (onward <-> origin) + (onward <-> destination) - ahead_m) / (1 + step_m)
        )
    );
END $$;
COMMENT ON FUNCTION pathrank._main_turns IS
    'The turns that a good route between the ends may take, by their reach. They lie in the ellipse of a path of length '
    'inner_m + margin_m, and the strictness says how quickly minor ones drop out in the margin.';

CREATE FUNCTION pathrank._turns_of(cost_set_id integer, paths pathrank.arc_path[]) RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        SELECT (SELECT ctid FROM turn_cost WHERE turn_cost.cost_set_id = _turns_of.cost_set_id AND turn_id = arc.id::integer)
        FROM (SELECT DISTINCT unnest(arc_ids[2:cardinality(arc_ids) - 1]) FROM unnest(paths)) AS arc (id)
    );
END $$;
COMMENT ON FUNCTION pathrank._turns_of IS 'The turns on these paths.';

CREATE FUNCTION pathrank._turns_round_closures(routing pathrank.routing, bounds box) RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        -- Closed edges in one square of 300 m share a circle of 600 m.
        SELECT unnest(_turns_near(routing.cost_set_id, lseg(middle, middle), 1200))
        FROM (
            SELECT DISTINCT round(xy[0] / 300), round(xy[1] / 300)
            FROM edge, LATERAL (VALUES (ST_StartPoint(geom)), (ST_EndPoint(geom))) AS its (junction), _plane_point(junction) AS xy
            WHERE id = ANY (routing.closed_edges)
        ) AS square (east, north), point(300 * east, 300 * north) AS middle
        WHERE middle <@ bounds
    );
END $$;
COMMENT ON FUNCTION pathrank._turns_round_closures IS 'All turns near the closed edges in a box, where side streets become the way round.';
