-- Which turns a search loads. Loading is most of a pgRouting call, so the fewer the better.

CREATE TYPE pathrank.search AS (
    query_number integer, ends lseg, terminals pathrank.terminal_arc[], cheapest pathrank.arc_path, cheapest_cost float8
);
COMMENT ON TYPE pathrank.search IS 'A query: its two points on the plane, the arcs that tie them in and, once found, its cheapest path.';

CREATE FUNCTION pathrank._ellipse_bounds(ends lseg, span_m float8) RETURNS box
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN box(
    (@@ ends) - point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2),
    (@@ ends) + point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2)
);
COMMENT ON FUNCTION pathrank._ellipse_bounds IS 'The box around the ellipse that a path of this length between the ends cannot leave.';

CREATE FUNCTION pathrank._is_far(ends lseg) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN length(ends) > 20000;
COMMENT ON FUNCTION pathrank._is_far IS 'Whether all the roads between two points may be too many to load.';

CREATE FUNCTION pathrank._bounds_of(searches pathrank.search[], detour float8) RETURNS box
LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT AS $$
BEGIN
    RETURN (
        SELECT box(point(min((area[1])[0]), min((area[1])[1])), point(max((area[0])[0]), max((area[0])[1])))
        FROM unnest(searches), _ellipse_bounds(ends, detour * length(ends) + 800) AS area
    );
END $$;
COMMENT ON FUNCTION pathrank._bounds_of IS 'The box around queries'' paths of up to this many times their straight length.';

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

CREATE FUNCTION pathrank._is_worth_sharing(turns text, searches integer) RETURNS boolean
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
DECLARE
    -- Loading this many more turns takes about as long as a search in a graph of its own.
    most_turns CONSTANT bigint := 2500 * searches;
    turn_count bigint;
BEGIN
    IF searches > 1 THEN
        EXECUTE format('SELECT count(*) FROM (%s LIMIT %s) AS counted', turns, most_turns) INTO turn_count;
    END IF;
    RETURN coalesce(turn_count < most_turns, false);
END $$;
COMMENT ON FUNCTION pathrank._is_worth_sharing IS 'Whether this many searches are quicker together, on the turns that a query gives.';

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

CREATE FUNCTION pathrank._main_turns(cost_set_id integer, ends lseg, inner_m float8, margin_m float8, share float8)
RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off AS $$
DECLARE
    origin point := ends[0];
    destination point := ends[1];
    bounds box := _ellipse_bounds(ends, inner_m + margin_m);
    bands integer[] := _bands_of(bounds);
    columns integer := least(ceil(width(bounds) / 300), 32);
    cell_m float8 := width(bounds) / columns;
    slack_m float8 := 50 + cell_m / 2;
    is_far boolean := _is_far(ends);
BEGIN
    RETURN ARRAY(
        -- The rule is worked out for a cell at a time, so that the index turns most rows away.
        WITH cell AS MATERIALIZED (
            SELECT row, (middle[0] - cell_m / 2)::real AS west_m, (middle[0] + cell_m / 2)::real AS east_m,
                   greatest(100, end_m * (1 + 5.5 * greatest(0, behind_m + ahead_m - inner_m - slack_m) / margin_m))::real AS needed_m,
                   (end_m * ((middle[0] - origin[0]) / behind_m + (destination[0] - middle[0]) / ahead_m))::real AS east,
                   (end_m * ((middle[1] - origin[1]) / behind_m + (destination[1] - middle[1]) / ahead_m))::real AS north
            FROM (
                SELECT *, share * greatest(0, least(behind_m, ahead_m) - slack_m) AS end_m
                FROM (
                    SELECT row, middle, 1 + (middle <-> origin), 1 + (middle <-> destination)
                    FROM (
                        SELECT row, point((bounds[1])[0] + (generate_series(1, columns) - 0.5) * cell_m, 500 * row + 250)
                        FROM unnest(bands) AS row
                    ) AS grid (row, middle)
                    OFFSET 0
                ) AS measured (row, middle, behind_m, ahead_m)
                WHERE behind_m + ahead_m <= inner_m + margin_m + slack_m
                OFFSET 0
            ) AS within
        )
        SELECT unnest(ARRAY(
            SELECT ctid
            FROM (
                -- The first part has a small index of its own.
                SELECT ctid, * FROM turn_cost WHERE needed_m >= 5000 AND reach_m >= 5000
                UNION ALL
                SELECT ctid, * FROM turn_cost WHERE needed_m < 5000
            ) AS turn
            WHERE turn.cost_set_id = _main_turns.cost_set_id AND band = row AND x_m >= west_m AND x_m < east_m
              AND reach_m >= needed_m
              AND (reach_m - needed_m) * (abs(x_m - next_x_m) + abs(y_m - next_y_m)) >= east * (x_m - next_x_m) + north * (y_m - next_y_m)
              -- Cells are then too wide to tell what is near an end.
              AND (NOT is_far OR reach_m >= share * (least(point(x_m, y_m) <-> origin, point(x_m, y_m) <-> destination) - 1000))
        ))
        FROM cell
    );
END $$;
COMMENT ON FUNCTION pathrank._main_turns IS
    'The turns that a good route between the ends may take, in the ellipse of a path of length inner_m + margin_m. A turn '
    'must reach this share of its distance from the nearer end, and farther in the margin or if it leads backward.';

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
