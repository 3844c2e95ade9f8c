CREATE TYPE pathrank.matrix_cell AS (
    origin integer, destination integer, travel_time_s float8, length_m float8,
    travel_time_mean_s float8, travel_time_p10_s float8, travel_time_p90_s float8, note text
);

CREATE FUNCTION pathrank._place_notes(places geometry[], rules pathrank.snap_rule[], snaps pathrank.place_snap[], are_origins boolean, asked pathrank.question, timing pathrank.timing)
RETURNS text[]
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT AS $$
DECLARE
    notes text[] := array_fill(NULL::text, ARRAY[cardinality(places)]);
    snap place_snap;
BEGIN
    FOR snap IN SELECT DISTINCT ON (number) * FROM unnest(snaps) ORDER BY number, gap_cost LOOP
        asked.origin := _as_lon_lat(places[snap.number]);
        asked.destination := asked.origin;
        asked.from_rule := rules[snap.number];
        asked.to_rule := asked.from_rule;
        notes[snap.number] := _end_note(asked, are_origins, snap.edge_id, snap.fraction, timing);
    END LOOP;
    RETURN notes;
END $$;

CREATE FUNCTION pathrank._matrix_cells(
    origins geometry[], destinations geometry[], from_rules pathrank.snap_rule[], to_rules pathrank.snap_rule[], asked pathrank.question, with_range boolean
) RETURNS SETOF pathrank.matrix_cell
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    most_pairs CONSTANT bigint := 4000000;
    most_places CONSTANT integer := 10000;
    width_m float8;
    timing timing;
    part record;
    starts place_snap[];
    ends place_snap[];
    from_notes text[];
    to_notes text[];
BEGIN
    IF greatest(cardinality(origins), cardinality(destinations)) > most_places
        OR cardinality(origins)::bigint * cardinality(destinations) > most_pairs THEN
        RAISE program_limit_exceeded USING MESSAGE = format(
            'a matrix of %s by %s is past the limit of 4,000,000 pairs and 10,000 places a side',
            cardinality(origins), cardinality(destinations)
        );
    END IF;
    origins := ARRAY(SELECT unnest(origins));
    destinations := ARRAY(SELECT unnest(destinations));
    SELECT ST_DistanceSphere(ST_Point(min(ST_X(place)), min(ST_Y(place))), ST_Point(max(ST_X(place)), max(ST_Y(place)))) INTO width_m
    FROM unnest(origins || destinations) AS given, _as_lon_lat(given) AS place WHERE _is_on_earth(place);
    timing := _timing_during(asked.depart_at, _time_ahead(_clock(asked.depart_at), width_m));
    FOR part IN SELECT * FROM _routings_by_origin(origins, from_rules, asked, timing, width_m) LOOP
        starts := _snap_places(
            ARRAY(SELECT CASE WHEN number IN (SELECT unnest(part.numbers)) THEN origins[number] END FROM generate_subscripts(origins, 1) AS number),
            true, part.routing, from_rules
        );
        ends := _snap_places(destinations, false, part.routing, to_rules);
        from_notes := _place_notes(origins, from_rules, starts, true, asked, timing);
        to_notes := _place_notes(destinations, to_rules, ends, false, asked, timing);
        RETURN QUERY
        SELECT (pair >> 20)::integer, (pair & 1048575)::integer, time_s, length_m, figures.travel_time_mean_s,
               figures.travel_time_p10_s, figures.travel_time_p90_s, nullif(concat_ws('; ', from_note, to_note, timing.note), '')
        FROM (
            SELECT (here::bigint << 20) + there AS pair, from_note, to_note
            FROM (SELECT here, from_notes[here] FROM unnest(part.numbers) AS here OFFSET 0) AS origin (here, from_note),
                 unnest(to_notes) WITH ORDINALITY AS destination (to_note, there)
        ) AS cell
        FULL JOIN (
            SELECT (origin::bigint << 20) + destination AS pair, *
            FROM _pair_sums(starts, ends, part.routing, timing, with_range AND timing.variance IS NOT NULL)
        ) AS found USING (pair), _time_figures(time_s, known_share, timing) AS figures;
    END LOOP;
END $$;

CREATE FUNCTION pathrank._matrix(
    origins geometry[], destinations geometry[], from_rules pathrank.snap_rule[], to_rules pathrank.snap_rule[], asked pathrank.question, with_range boolean
) RETURNS SETOF pathrank.matrix_cell
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    cost_set_ids integer[] := ARRAY[(SELECT cost_set_id FROM sql_ranker), _time_set()];
BEGIN
    -- The condition is tested once, when the sort has read every cell.
    RETURN QUERY
    WITH cell AS MATERIALIZED (SELECT * FROM _matrix_cells(origins, destinations, from_rules, to_rules, asked, with_range) ORDER BY 1, 2)
    SELECT * FROM cell WHERE (SELECT NOT _is_deleted(VARIADIC cost_set_ids) FROM cell LIMIT 1);
    IF NOT FOUND AND _is_deleted(VARIADIC cost_set_ids) THEN
        RETURN QUERY SELECT (one).* FROM _ask_again(format(
            'SELECT one FROM _matrix(%L, %L, %L, %L, %L, %L) AS one', origins, destinations, from_rules, to_rules, asked, with_range
        )) AS again (one matrix_cell);
    END IF;
END $$;
COMMENT ON FUNCTION pathrank._matrix IS 'travel_time_matrix(), with a rule for snapping each place. The question gives what holds for all pairs.';

CREATE FUNCTION pathrank.travel_time_matrix(
    origins geometry[], destinations geometry[], depart_at timestamptz DEFAULT NULL,
    closed_roads text[] DEFAULT '{}', exclude text[] DEFAULT '{}', with_range boolean DEFAULT true
) RETURNS TABLE (
    origin integer, destination integer, travel_time_s float8, length_m float8,
    travel_time_mean_s float8, travel_time_p10_s float8, travel_time_p90_s float8, note text
)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT * FROM pathrank._matrix(
        origins, destinations, NULL, NULL, pathrank._question(NULL, NULL, depart_at, NULL, NULL, NULL, closed_roads, NULL, exclude), with_range IS NOT FALSE
    );
END;
COMMENT ON FUNCTION pathrank.travel_time_matrix IS
    'The times and length of the route that drivers would take, for every pair of positions in the two arrays, from 1. '
    'Null where there is no route, and 0 from a place to itself. The range takes a second search. At most 4,000,000 pairs; read-only.';
