-- Which turns a search loads. Loading is most of a pgRouting call, so the fewer the better.
-- Each question names a region. Each cell of a grid then needs a reach: the least that any region asks of it.

CREATE TYPE pathrank.region AS (ends lseg, core_m float8, span_m float8, reach_share float8, near_end_m float8, least_distance_m float8);
COMMENT ON TYPE pathrank.region IS
    'The ellipse that a path of length span_m between the ends cannot leave. A turn in it must reach a share of its '
    'distance from the nearer end, or of least_distance_m, and more outside the ellipse of core_m. Within near_end_m of an '
    'end, any turn will do.';

CREATE FUNCTION pathrank._ellipse_bounds(ends lseg, span_m float8) RETURNS box
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN box(
    (@@ ends) - point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2),
    (@@ ends) + point(sqrt(span_m ^ 2 - ((ends[0])[1] - (ends[1])[1]) ^ 2) / 2, sqrt(span_m ^ 2 - ((ends[0])[0] - (ends[1])[0]) ^ 2) / 2)
);
COMMENT ON FUNCTION pathrank._ellipse_bounds IS 'The box around the ellipse that a path of this length between the ends cannot leave.';

CREATE FUNCTION pathrank._whole_region(ends lseg, span_m float8) RETURNS pathrank.region
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN (ends, span_m, span_m, 0, 'Infinity', 0)::pathrank.region;
COMMENT ON FUNCTION pathrank._whole_region IS 'A region with all its turns, however short their reach.';

CREATE FUNCTION pathrank._circles(places point[], radius_m float8, near_end_m float8) RETURNS pathrank.region[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT AS $$
BEGIN
    RETURN ARRAY(
        -- Places in one square share a circle, which is wider by the square's side.
        SELECT (lseg(middle, middle), span_m, span_m, reach_share, _circles.near_end_m + side_m, 0)::region
        FROM _search_settings, LATERAL (SELECT greatest(least_cell_m, radius_m / most_columns)) AS grid (side_m),
             LATERAL (SELECT DISTINCT round(xy[0] / side_m), round(xy[1] / side_m) FROM unnest(places) AS xy) AS square (east, north),
             LATERAL (SELECT point(side_m * east, side_m * north), 2 * (radius_m + side_m)) AS circle (middle, span_m)
    );
END $$;
COMMENT ON FUNCTION pathrank._circles IS 'Regions around places on the plane. They hold any path between two of them that is at most twice the radius long.';

CREATE FUNCTION pathrank._cell_distance(middle point, half point, place point) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN point(greatest(0, abs(place[0] - middle[0]) - half[0]), greatest(0, abs(place[1] - middle[1]) - half[1])) <-> point(0, 0);
COMMENT ON FUNCTION pathrank._cell_distance IS 'From a place to the nearest point of a cell.';

CREATE TYPE pathrank.cell AS (
    band integer, west_m real, east_m real, needed_m real, eastward_m real, westward_m real, northward_m real, southward_m real
);
COMMENT ON TYPE pathrank.cell IS
    'A part of a band, with the reach that its turns need. One that leads backward needs more, so each direction has a need too.';

CREATE TYPE pathrank.loaded_turn AS (
    address tid, turn_id integer, from_edge integer, to_edge integer, stretch_id integer,
    x_m real, y_m real, next_x_m real, next_y_m real, step_cost_s real[], cost_s real[]
);

CREATE FUNCTION pathrank._scan_cells(set_id integer, cells pathrank.cell[], least_need_m real, need_below_m real)
RETURNS SETOF pathrank.loaded_turn
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    -- The subquery hides the id from the planner. It would take a set that its statistics lack for empty, and use any index.
    SELECT turn.*
    FROM unnest(cells) AS cell, LATERAL (
        SELECT ctid, turn_id, from_edge, to_edge, stretch_id, x_m, y_m, next_x_m, next_y_m, step_cost_s, cost_s
        FROM pathrank.turn_cost
        WHERE cost_set_id = (SELECT set_id) AND band = cell.band AND x_m >= west_m AND x_m < east_m AND reach_m >= needed_m AND reach_m >= least_need_m
          AND abs(next_x_m - x_m) * (reach_m - CASE WHEN next_x_m > x_m THEN eastward_m ELSE westward_m END)
            + abs(next_y_m - y_m) * (reach_m - CASE WHEN next_y_m > y_m THEN northward_m ELSE southward_m END) >= 0::real
        OFFSET 0  -- each cell is then one scan of an index
    ) AS turn
    WHERE needed_m >= least_need_m AND needed_m < need_below_m;
END;

CREATE FUNCTION pathrank._turns_of(set_id integer, cells pathrank.cell[], other_ids integer[] DEFAULT '{}') RETURNS SETOF pathrank.loaded_turn
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT * FROM pathrank._scan_cells(set_id, cells, 0, 5000) WHERE turn_id <> ALL (other_ids)
    UNION ALL
    -- These have a small index of their own, turn_cost_far_idx.
    SELECT * FROM pathrank._scan_cells(set_id, cells, 5000, 'Infinity') WHERE turn_id <> ALL (other_ids)
    UNION ALL
    SELECT ctid, turn_id, from_edge, to_edge, stretch_id, x_m, y_m, next_x_m, next_y_m, step_cost_s, cost_s
    FROM pathrank.turn_cost WHERE cost_set_id = (SELECT set_id) AND turn_id = ANY (other_ids);
END;
COMMENT ON FUNCTION pathrank._turns_of IS 'The turns that have the reach that their cell needs, and some others; each once.';

CREATE FUNCTION pathrank._cells(cost_set_id integer, regions pathrank.region[]) RETURNS pathrank.cell[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET jit = off AS $$
DECLARE
    setting _search_settings := (SELECT one FROM _search_settings AS one);
    cell_m float8 := (
        SELECT greatest(
            setting.least_cell_m,
            avg(width(_ellipse_bounds(ends, span_m))) / greatest(setting.fewest_columns, setting.most_columns / sqrt(greatest(count(*), 1)))
        )
        FROM unnest(regions)
    );
    half point := point(cell_m / 2, setting.band_m / 2);
    first_band integer;
    last_band integer;
BEGIN
    SELECT min(band), max(band) INTO first_band, last_band FROM turn_cost WHERE turn_cost.cost_set_id = _cells.cost_set_id;
    RETURN ARRAY(
        WITH covered AS (
            SELECT region.*, row, generate_series(floor((bounds[1])[0] / cell_m)::integer, floor((bounds[0])[0] / cell_m)::integer) AS col
            FROM unnest(regions) AS region, _ellipse_bounds(ends, span_m) AS bounds, generate_series(
                greatest(first_band, floor((bounds[1])[1] / setting.band_m)::integer),
                least(last_band, floor((bounds[0])[1] / setting.band_m)::integer)
            ) AS row
        ), measured AS (
            SELECT covered.*, middle, _cell_distance(middle, half, ends[0]) AS behind_m, _cell_distance(middle, half, ends[1]) AS ahead_m
            FROM covered, LATERAL (SELECT point((col + 0.5::float8) * cell_m, (row + 0.5::float8) * setting.band_m) OFFSET 0) AS its (middle)
            OFFSET 0  -- keeps the planner from working out each distance once for every use
        ), asked AS (
            SELECT row, col, by_distance_m,
                   CASE WHEN least(behind_m, ahead_m) < near_end_m THEN 0 ELSE greatest(
                       setting.least_reach_m,
                       by_distance_m * (1 + setting.margin_growth * greatest(0, behind_m + ahead_m - core_m) / (1 + span_m - core_m))
                   ) END AS needed_m,
                   -- The way onward: away from the origin, and toward the destination.
                   (middle - ends[0]) / point(1 + (middle <-> ends[0]), 0) + (ends[1] - middle) / point(1 + (middle <-> ends[1]), 0) AS onward
            FROM measured, LATERAL (
                SELECT CASE WHEN least(behind_m, ahead_m) < near_end_m THEN 0 ELSE reach_share * greatest(least(behind_m, ahead_m), least_distance_m) END
            ) AS its (by_distance_m)
            WHERE behind_m + ahead_m <= span_m
            OFFSET 0
        )
        SELECT (
            row, col * cell_m, (col + 1) * cell_m, min(needed_m),
            min(needed_m - by_distance_m * onward[0]), min(needed_m + by_distance_m * onward[0]),
            min(needed_m - by_distance_m * onward[1]), min(needed_m + by_distance_m * onward[1])
        )::cell
        FROM asked
        GROUP BY row, col
        ORDER BY row, col
    );
END $$;
COMMENT ON FUNCTION pathrank._cells IS 'The cells that some regions cover.';

CREATE FUNCTION pathrank._turns_in(cost_set_id integer, regions pathrank.region[]) RETURNS tid[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    cells cell[] := _cells(cost_set_id, regions);
BEGIN
    RETURN ARRAY(SELECT address FROM _turns_of(cost_set_id, cells));
END $$;
COMMENT ON FUNCTION pathrank._turns_in IS
    'The rows of turn_cost that some regions ask for, by their addresses, which are the quickest way to read them again and again.';
