-- A path is a list of edges with two fractions: where it starts on the first and ends on the last.

CREATE FUNCTION pathrank._path_pieces(edge_ids integer[], start_fraction float8, end_fraction float8)
RETURNS TABLE (step bigint, edge_id integer, from_fraction float8, to_fraction float8)
LANGUAGE sql IMMUTABLE PARALLEL SAFE ROWS 40
BEGIN ATOMIC
    SELECT step, edge_id,
           CASE WHEN step = 1 THEN start_fraction ELSE 0 END,
           CASE WHEN step = cardinality(edge_ids) THEN end_fraction ELSE 1 END
    FROM unnest(edge_ids) WITH ORDINALITY AS piece (edge_id, step);
END;
COMMENT ON FUNCTION pathrank._path_pieces IS 'A row for each edge of a path, with the part of it that is driven.';

CREATE TYPE pathrank.edge_path AS (edge_ids integer[], start_fraction float8, end_fraction float8);

CREATE FUNCTION pathrank._similarities(paths pathrank.edge_path[], other pathrank.edge_path) RETURNS float8[]
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    RETURN ARRAY(
        WITH driven AS MATERIALIZED (
            SELECT number, original_id, min(length_m) AS length_m, least(1, sum(to_fraction - from_fraction)) AS share,
                   min(from_fraction) AS from_fraction, max(to_fraction) AS to_fraction
            FROM (
                -- Paths share most of their edges, so each is looked up once.
                SELECT unnest(numbers) AS number, original_id, length_m, from_fraction, to_fraction
                FROM (
                    SELECT edge_id, from_fraction, to_fraction, array_agg(ordinality - 1) AS numbers
                    FROM unnest(other || paths) WITH ORDINALITY, _path_pieces(edge_ids, start_fraction, end_fraction)
                    GROUP BY 1, 2, 3
                ) AS piece
                JOIN edge ON edge.id = edge_id
            ) AS step
            GROUP BY 1, 2
        )
        -- Rounded, so that the order of the sums does not show.
        SELECT coalesce(round(1e10 * shared_m / nullif(own_m + (SELECT sum(length_m * share) FROM driven WHERE number = 0) - shared_m, 0)) / 1e10, 0)
        FROM generate_subscripts(paths, 1) AS number LEFT JOIN (
            SELECT one.number, sum(one.length_m * one.share) AS own_m, sum(one.length_m * greatest(0, least(
                one.share, coalesce(theirs.share, 0), least(one.to_fraction, theirs.to_fraction) - greatest(one.from_fraction, theirs.from_fraction)
            ))) AS shared_m
            FROM driven AS one FULL JOIN (SELECT * FROM driven WHERE number = 0) AS theirs USING (original_id)
            GROUP BY 1
        ) AS summed USING (number)
        ORDER BY number
    );
END $$;

CREATE FUNCTION pathrank.path_similarity(
    a integer[], b integer[],
    a_start float8 DEFAULT 0, a_end float8 DEFAULT 1, b_start float8 DEFAULT 0, b_end float8 DEFAULT 1
) RETURNS float8
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (pathrank._similarities(ARRAY[(a, a_start, a_end)::pathrank.edge_path], (b, b_start, b_end)::pathrank.edge_path))[1];
COMMENT ON FUNCTION pathrank.path_similarity IS
    'Shared length over joint length of two paths (weighted Jaccard), 0 to 1. Direction counts.';

CREATE FUNCTION pathrank._line_part(line geometry, from_fraction float8, to_fraction float8) RETURNS geometry
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
-- Fractions are of the true length, so longitude is shrunk to the scale of latitude for the cut.
RETURN ST_Scale(
    ST_LineSubstring(ST_Scale(line, cosd(ST_YMin(line)), 1), from_fraction, to_fraction), 1 / cosd(ST_YMin(line)), 1
);
COMMENT ON FUNCTION pathrank._line_part IS 'The part of a line in EPSG:4326 between two fractions of its length.';

CREATE FUNCTION pathrank._known_edges(edge_ids integer[], cost_set_id integer) RETURNS integer[]
-- With its owner's rights, as a role that may rank routes need not be allowed to count the trips on a road.
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SECURITY DEFINER
SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
DECLARE
    counted_id integer := coalesce(
        (SELECT id FROM pathrank.cost_set WHERE id = cost_set_id AND purpose <> 'ingest'),
        (SELECT max(id) FROM pathrank.cost_set WHERE purpose = 'final')
    );
BEGIN
    RETURN ARRAY(
        SELECT id FROM unnest(edge_ids) AS id
        WHERE (SELECT trip_count FROM pathrank.edge_cost WHERE edge_cost.cost_set_id = counted_id AND edge_id = id) >= 3
    );
END $$;
COMMENT ON FUNCTION pathrank._known_edges IS
    'Those of the edges that at least 3 of a cost set''s trips drove. The costs from ingest know no trips, so the newest '
    'learned ones count for them.';

CREATE FUNCTION pathrank._known_share(edge_ids integer[], start_fraction float8, end_fraction float8, cost_set_id integer) RETURNS float8
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    known integer[] := _known_edges(edge_ids, cost_set_id);
BEGIN
    RETURN (
        SELECT coalesce(sum(driven_m) FILTER (WHERE edge_id = ANY (known)) / nullif(sum(driven_m), 0), 0)
        FROM _path_pieces(edge_ids, start_fraction, end_fraction),
             LATERAL (SELECT (to_fraction - from_fraction) * length_m FROM edge WHERE id = edge_id LIMIT 1) AS its (driven_m)
    );
END $$;
COMMENT ON FUNCTION pathrank._known_share IS 'The share of a path''s length that lies on known edges.';

CREATE FUNCTION pathrank._usual_piece_times(edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing)
RETURNS TABLE (step bigint, edge_id integer, from_fraction float8, to_fraction float8, time_s float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 40 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    slot_weights float8[] := timing.slot_weights;
BEGIN
    RETURN QUERY
    SELECT piece.*, (piece.to_fraction - piece.from_fraction) * (
               (
                   SELECT _edge_time(travel_time_s, slot_weights) FROM edge_cost
                   WHERE cost_set_id = timing.cost_set_id AND edge_cost.edge_id = piece.edge_id
               ) + timing.turn_factor * coalesce((
                   SELECT delay_s FROM turn_cost
                   WHERE cost_set_id = timing.cost_set_id AND turn_id = (
                       -- The sum keeps the planner to the index on from_edge.
                       SELECT id FROM turn WHERE turn.from_edge = piece.edge_id AND turn.to_edge + 0 = edge_ids[piece.step + 1]
                   )
               ), 0)
           ) + timing.ends_s / 2 * ((piece.step = 1)::integer + (piece.step = cardinality(edge_ids))::integer)
    FROM _path_pieces(edge_ids, start_fraction, end_fraction) AS piece;
END $$;
COMMENT ON FUNCTION pathrank._usual_piece_times IS 'The pieces of a path, each with its usual time up to the next.';

CREATE FUNCTION pathrank._piece_times_in_traffic(edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing)
RETURNS TABLE (step bigint, edge_id integer, from_fraction float8, to_fraction float8, time_s float8, usual_s float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 40 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
#variable_conflict use_column
DECLARE
    traffic traffic_state := timing.traffic;
BEGIN
    IF traffic.age_s IS NULL THEN
        RETURN QUERY SELECT *, time_s FROM _usual_piece_times(edge_ids, start_fraction, end_fraction, timing);
        RETURN;
    END IF;
    RETURN QUERY
    SELECT step, edge_id, from_fraction, to_fraction, (
               SELECT _in_traffic(time_s, _town_factor(traffic, ahead_s) * _road_factor(traffic, edge_id, ahead_s),
                                  (to_fraction - from_fraction) * least_time_s, is_ferry)
               FROM edge WHERE id = edge_id
           ), time_s
    FROM (
        SELECT *, (sum(time_s) OVER (ORDER BY step) - time_s / 2) * (SELECT _town_factor(traffic, 0)) AS ahead_s
        FROM _usual_piece_times(edge_ids, start_fraction, end_fraction, timing)
    ) AS piece;
END $$;
COMMENT ON FUNCTION pathrank._piece_times_in_traffic IS 'The same with the traffic, as it will have faded when the vehicle gets there.';

CREATE FUNCTION pathrank._piece_times(edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing)
RETURNS TABLE (
    step bigint, edge_id integer, from_fraction float8, to_fraction float8, time_s float8, usual_s float8, rules_met pathrank.road_rule[]
)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 40 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    on_path road_rule[] := (SELECT array_agg(one) FROM unnest(timing.rules) AS one WHERE one.edge_id IN (SELECT unnest(edge_ids)));
    clock timestamptz := lower(timing.during);
    rule road_rule;
    share float8;
BEGIN
    IF on_path IS NULL THEN
        RETURN QUERY SELECT *, NULL::road_rule[] FROM _piece_times_in_traffic(edge_ids, start_fraction, end_fraction, timing);
        RETURN;
    END IF;
    FOR step, edge_id, from_fraction, to_fraction, time_s, usual_s IN SELECT * FROM _piece_times_in_traffic(edge_ids, start_fraction, end_fraction, timing) LOOP
        rules_met := NULL;
        FOREACH rule IN ARRAY on_path LOOP
            CONTINUE WHEN rule.edge_id <> edge_id OR rule.from_edge <> coalesce(edge_ids[step - 1], 0);
            share := (least(to_fraction, rule.to_fraction) - greatest(from_fraction, rule.from_fraction)) / nullif(to_fraction - from_fraction, 0);
            -- The vehicle is on a closed part for a while, but on a turn for just an instant.
            IF share > 1e-5 AND rule.held && tstzrange(
                clock + interval '1 s' * greatest(time_s, 0) * greatest(0, rule.from_fraction - from_fraction) / (to_fraction - from_fraction),
                clock + interval '1 s' * greatest(time_s, 0) * (least(to_fraction, rule.to_fraction) - from_fraction) / (to_fraction - from_fraction)
                      * (rule.from_edge IS NULL)::integer, '[]'
            ) THEN
                rules_met := rules_met || rule;
                time_s := time_s * (1 + share * (coalesce(rule.time_factor, 1) - 1));
            END IF;
        END LOOP;
        clock := clock + time_s * interval '1 s';
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._piece_times IS 'The pieces of a path with their expected times, and the rules that hold when the vehicle is on each.';

CREATE FUNCTION pathrank._path_times(
    edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing, known_share float8 DEFAULT NULL
) RETURNS TABLE (travel_time_s float8, travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8)
LANGUAGE plpgsql STABLE PARALLEL SAFE ROWS 1 SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    median_s float8 := (SELECT sum(time_s) FROM _piece_times(edge_ids, start_fraction, end_fraction, timing));
BEGIN
    IF timing.variance IS NOT NULL THEN
        known_share := coalesce(known_share, _known_share(edge_ids, start_fraction, end_fraction, timing.cost_set_id));
    END IF;
    RETURN QUERY SELECT median_s, * FROM _time_figures(median_s, known_share, timing);
END $$;
COMMENT ON FUNCTION pathrank._path_times IS 'The median time of a path, its range and its mean. The share known to the timing''s cost set may be given.';

CREATE FUNCTION pathrank._trip_times(trip_id bigint, cost_set_id integer)
RETURNS TABLE (taken_s float8, travel_time_s float8, travel_time_p10_s float8, travel_time_p90_s float8, ingest_s float8)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT taken_s, travel_time_s, travel_time_p10_s, travel_time_p90_s, (
        SELECT sum((to_fraction - from_fraction) * edge.travel_time_s)
        FROM pathrank._path_pieces(edge_ids, start_fraction, end_fraction) JOIN pathrank.edge ON edge.id = edge_id
    )
    FROM pathrank.trip
    JOIN pathrank.matched_piece AS path ON path.trip_id = trip.id AND piece = 1 AND break_reason IS NULL,
    LATERAL (SELECT coalesce(times_s[cardinality(times_s)] - times_s[1], date_part('epoch', arrive_at - depart_at))) AS timed (taken_s),
    pathrank._path_times(edge_ids, start_fraction, end_fraction, pathrank._timing_at(depart_at, true, cost_set_id)) AS expected
    WHERE trip.id = _trip_times.trip_id AND taken_s > 0
      AND EXISTS (SELECT FROM pathrank.driven_route AS driven WHERE driven.trip_id = trip.id AND leg = 0);
END;
COMMENT ON FUNCTION pathrank._trip_times IS
    'The time that a trip took, and those expected along its path by a cost set (for null, the one in force) and by the '
    'speeds from ingest. No row unless it is timed, matched in one piece, and no round, whose time holds its stops.';

CREATE FUNCTION pathrank._path_totals(
    edge_ids integer[], start_fraction float8, end_fraction float8, cost_set_id integer, timing pathrank.timing
) RETURNS TABLE (
    length_m float8, travel_time_s float8, fuel_ml float8, geom geometry, known_share float8,
    travel_time_p10_s float8, travel_time_p90_s float8, travel_time_mean_s float8
)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT length_m, travel_time_s, fuel_ml, geom, known_share, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s
    FROM (
        SELECT sum(share * edge.length_m), sum(share * edge.fuel_ml), ST_MakeLine(
                   CASE WHEN share = 1 THEN edge.geom ELSE pathrank._line_part(edge.geom, from_fraction, to_fraction) END
                   ORDER BY step
               )
        FROM pathrank._path_pieces(edge_ids, start_fraction, end_fraction) AS piece
        JOIN pathrank.edge ON edge.id = piece.edge_id
        CROSS JOIN LATERAL (SELECT to_fraction - from_fraction AS share) AS driven
    ) AS whole (length_m, fuel_ml, geom)
    CROSS JOIN pathrank._known_share(edge_ids, start_fraction, end_fraction, cost_set_id) AS known_share
    CROSS JOIN pathrank._path_times(edge_ids, start_fraction, end_fraction, timing, CASE WHEN cost_set_id = (timing).cost_set_id THEN known_share END);
END;
COMMENT ON FUNCTION pathrank._path_totals IS
    'Length, times, estimated fuel, line and known share of a path. The cost set counts the trips.';

CREATE FUNCTION pathrank._road_ids(edge_ids integer[]) RETURNS text[]
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN ARRAY(
    SELECT road_id FROM (
        SELECT step, road_id, lag(road_id) OVER (ORDER BY step) AS previous
        FROM unnest(edge_ids) WITH ORDINALITY AS driven (edge_id, step) JOIN pathrank.edge ON edge.id = edge_id
    ) AS edges
    WHERE road_id IS DISTINCT FROM previous
    ORDER BY step
);
COMMENT ON FUNCTION pathrank._road_ids IS 'Your ids of a path''s roads, each once however many of its edges follow each other.';
