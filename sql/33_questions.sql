CREATE TYPE pathrank.question AS (
    origin geometry, destination geometry,  -- points in EPSG:4326
    depart_at timestamptz, driver_id text, from_rule pathrank.snap_rule, to_rule pathrank.snap_rule, closed_roads text[],
    exclude text[],
    is_past boolean,  -- then no closure or timed ban binds it
    trip_id bigint,  -- of a past trip, whose own path is no precedent for it
    clock timestamptz,  -- when a later leg of a tour for any time starts
    known_at timestamptz  -- when its tour starts: no later position counts
);
COMMENT ON TYPE pathrank.question IS 'A query as every interface hands it to the search. All but its ends may be null.';

CREATE FUNCTION pathrank._question(
    origin geometry, destination geometry, depart_at timestamptz, driver_id text, from_heading float8, to_heading float8,
    closed_roads text[], trip_id bigint DEFAULT NULL, exclude text[] DEFAULT NULL
) RETURNS pathrank.question
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    pathrank._as_lon_lat(origin), pathrank._as_lon_lat(destination), depart_at, driver_id,
    pathrank._heading_rule(from_heading), pathrank._heading_rule(to_heading), closed_roads, exclude, trip_id IS NOT NULL, trip_id, NULL, NULL
)::pathrank.question;
COMMENT ON FUNCTION pathrank._question IS 'A question from points in any coordinate system, and headings.';

CREATE FUNCTION pathrank._stored_question(stored pathrank.route_query) RETURNS pathrank.question
LANGUAGE plpgsql STABLE PARALLEL SAFE AS $$
BEGIN
    RETURN pathrank._question(
        stored.origin, stored.destination, stored.depart_at, stored.driver_id, stored.from_heading, stored.to_heading,
        stored.closed_roads, stored.trip_id, stored.exclude
    );
END $$;

CREATE FUNCTION pathrank._time_ahead_of(asked pathrank.question) RETURNS tstzrange
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN (asked).is_past IS NOT TRUE AND pathrank._is_on_earth((asked).origin) AND pathrank._is_on_earth((asked).destination) THEN
    pathrank._time_ahead(coalesce((asked).clock, pathrank._clock((asked).depart_at)), ST_DistanceSphere((asked).origin, (asked).destination))
END;

CREATE FUNCTION pathrank._timing_of(asked pathrank.question, is_route_known boolean DEFAULT false) RETURNS pathrank.timing
LANGUAGE sql STABLE PARALLEL SAFE
RETURN pathrank._timing_during((asked).depart_at, pathrank._time_ahead_of(asked), is_route_known, (asked).known_at);

CREATE FUNCTION pathrank._ranker_inputs(id bigint, own_trip_id bigint, origin geometry, destination geometry, depart_at timestamptz, driver_id text)
RETURNS TABLE (query_id bigint, trip_id bigint, slot integer, driver bigint, from_lon float8, from_lat float8, to_lon float8, to_lat float8)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT id, coalesce(own_trip_id, 0), pathrank.time_slot(depart_at), pathrank._driver_key(driver_id),
           ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination);
END;
COMMENT ON FUNCTION pathrank._ranker_inputs IS 'What rankers are told of a query, stored or not.';

CREATE FUNCTION pathrank._training_heading(trip_id bigint, is_origin boolean, leg integer DEFAULT 0) RETURNS float8
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (
    SELECT (
        360 + pathrank._road_heading(geom, fraction, length_m, is_origin)
        + CASE WHEN pathrank._sample_key('sensor ' || route_name) < 0.5 THEN 3 ELSE 25 END
          * (pathrank._sample_key(is_origin || ' left ' || route_name) - pathrank._sample_key(is_origin || ' right ' || route_name))
    )::numeric % 360
    FROM pathrank.trip
    JOIN pathrank.driven_route AS driven ON driven.trip_id = trip.id AND driven.leg = _training_heading.leg
    CROSS JOIN concat(trip.name, ' ', driven.leg) AS route_name
    CROSS JOIN LATERAL (
        SELECT edge_ids[1], start_fraction WHERE is_origin
        UNION ALL
        SELECT edge_ids[cardinality(edge_ids)], end_fraction WHERE NOT is_origin
    ) AS its_end (edge_id, fraction)
    JOIN pathrank.edge ON edge.id = edge_id
    CROSS JOIN pathrank._sample_key('headings ' || route_name) AS key
    WHERE trip.id = _training_heading.trip_id AND CASE WHEN is_origin THEN key < 0.875 ELSE key >= 0.5 END
);
COMMENT ON FUNCTION pathrank._training_heading IS
    'The heading that a trip is asked with in training: half of the trips have only the origin''s, an eighth only the '
    'destination''s, and the rest both. Half are up to 3 degrees off, and half up to 25, as from GPS.';
