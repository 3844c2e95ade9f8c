-- What an answer says when it is not quite the answer to its question.

CREATE FUNCTION pathrank._end_note(asked pathrank.question, is_origin boolean, end_edge_id integer, fraction float8, timing pathrank.timing)
RETURNS text
LANGUAGE plpgsql STABLE PARALLEL SAFE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    least_move_m CONSTANT float8 := 10;
    place geometry := CASE WHEN is_origin THEN asked.origin ELSE asked.destination END;
    rule snap_rule := CASE WHEN is_origin THEN asked.from_rule ELSE asked.to_rule END;
    which text := CASE WHEN is_origin THEN 'origin' ELSE 'destination' END;
    gap_m float8;
    error_deg float8;
    why text;
BEGIN
    SELECT ST_DistanceSphere(place, _line_part(geom, fraction, fraction)),
           CASE WHEN rule.heading IS NOT NULL THEN acosd(cosd(_road_heading(geom, fraction, length_m, is_origin) - rule.heading)) END
    INTO gap_m, error_deg FROM edge WHERE id = end_edge_id;
    IF gap_m > least_move_m THEN
        SELECT min(CASE
            WHEN forbidden_by IS NOT NULL THEN format('is forbidden to the vehicle by its %s limit', forbidden_by)
            WHEN id IN (SELECT one.edge_id FROM _road_state(NULL, asked.closed_roads, asked.exclude) AS one) THEN 'is excluded'
            WHEN id IN (SELECT one.edge_id FROM unnest(timing.rules) AS one WHERE time_factor IS NULL AND from_edge IS NULL) THEN 'is closed'
            WHEN component IS NULL AND id <> end_edge_id THEN 'is cut off from the others'
        END) INTO why
        FROM (
            SELECT *, min(near_m) OVER () AS least_m
            FROM (SELECT * FROM edge ORDER BY geom <-> place LIMIT 6) AS near, ST_DistanceSphere(place, geom) AS near_m
        ) AS measured
        WHERE near_m < least_m + 1 AND near_m < gap_m - least_move_m;
    END IF;
    RETURN nullif(concat_ws('; ',
        'the ' || which || ' was moved ' || round(gap_m) || ' m, as the nearest road ' || why,
        CASE WHEN error_deg > coalesce(rule.within_deg, 60) THEN format('the heading at the %s was ignored, as no open road there runs that way', which) END
    ), '');
END $$;

CREATE FUNCTION pathrank._route_note(asked pathrank.question, edge_ids integer[], start_fraction float8, end_fraction float8, timing pathrank.timing)
RETURNS text
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN (asked).is_past IS NOT TRUE THEN nullif(concat_ws('; ',
    pathrank._end_note(asked, true, edge_ids[1], start_fraction, timing),
    pathrank._end_note(asked, false, edge_ids[cardinality(edge_ids)], end_fraction, timing), (timing).note
), '') END;
