-- From a point to the roads near it.

CREATE FUNCTION pathrank._as_lon_lat(place geometry) RETURNS geometry
LANGUAGE sql IMMUTABLE STRICT PARALLEL SAFE
RETURN ST_Centroid(CASE WHEN ST_SRID(place) = 0 THEN ST_SetSRID(place, 4326) ELSE ST_Transform(place, 4326) END);
COMMENT ON FUNCTION pathrank._as_lon_lat IS 'A geometry as a point in EPSG:4326, which one with no SRID is taken to be in.';

CREATE FUNCTION pathrank._plane_point(lon_lat geometry) RETURNS point
LANGUAGE sql STABLE PARALLEL SAFE
RETURN (
    SELECT point(
        111195 * cosd(centre_lat) * (east_deg - 360 * round(east_deg / 360)), 111195 * (ST_Y(lon_lat) - centre_lat)
    )
    FROM pathrank.network, LATERAL (SELECT ST_X(lon_lat) - centre_lon AS east_deg) AS east
);
COMMENT ON FUNCTION pathrank._plane_point IS 'Rough metres east and north of the network''s centre, as in turn_cost.';

CREATE FUNCTION pathrank._is_on_earth(lon_lat geometry) RETURNS boolean
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(abs(ST_X(lon_lat)) <= 180 AND abs(ST_Y(lon_lat)) < 90, false);
COMMENT ON FUNCTION pathrank._is_on_earth IS 'False for a point that is null, empty, a pole, or not in degrees.';

CREATE FUNCTION pathrank._snap(lon_lat geometry, is_origin boolean, closed_edges integer[], slack_m float8)
RETURNS TABLE (edge_id integer, fraction float8, gap_m float8, snapped geometry)
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE ROWS 6
SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    farthest_m CONSTANT float8 := 500;
    squeeze float8;
    place geometry;
BEGIN
    IF NOT _is_on_earth(lon_lat) THEN
        RETURN;
    END IF;
    squeeze := cosd(ST_Y(lon_lat));
    place := ST_Scale(lon_lat, squeeze, 1);
    RETURN QUERY
    WITH near AS MATERIALIZED (
        SELECT id, geom, ST_Scale(geom, squeeze, 1) AS line
        FROM edge
        -- A copy stands for "came from a certain road", which is not true of a start.
        WHERE component IS NOT NULL AND id <> ALL (closed_edges) AND (id = original_id OR NOT is_origin)
        ORDER BY geom <-> lon_lat, id
        LIMIT 24
    ), measured AS MATERIALIZED (
        SELECT *, 111195 * ST_Distance(line, place) AS gap FROM near
    ), located AS MATERIALIZED (
        SELECT id, line, gap, round(ST_LineLocatePoint(line, place)::numeric, 6)::float8 AS along
        FROM measured
        WHERE gap <= least(farthest_m, (SELECT min(gap) FROM measured) + slack_m + 0.05)
    )
    SELECT id, along, gap, ST_Scale(ST_LineInterpolatePoint(line, along), 1 / squeeze, 1)
    FROM located
    -- At a junction, start on an edge that leaves it and end on one that arrives.
    WHERE along <> is_origin::integer
    ORDER BY gap, id;
END $$;
COMMENT ON FUNCTION pathrank._snap IS
    'The edges where a route may start or end, nearest first: within 500 m, and within slack_m of the nearest. '
    'The nearest alone is often the wrong carriageway.';

CREATE FUNCTION pathrank.why_no_route(origin geometry, destination geometry) RETURNS text
LANGUAGE sql STABLE STRICT PARALLEL SAFE
RETURN (
    SELECT CASE
        WHEN ST_IsEmpty(origin) THEN 'the origin is empty'
        WHEN ST_IsEmpty(destination) THEN 'the destination is empty'
        WHEN NOT pathrank._is_on_earth(pathrank._as_lon_lat(origin))
            THEN 'the origin is not a longitude and a latitude in degrees'
        WHEN NOT pathrank._is_on_earth(pathrank._as_lon_lat(destination))
            THEN 'the destination is not a longitude and a latitude in degrees'
        WHEN first_place IS NULL THEN 'the origin is over 500 m from any road'
        WHEN last_place IS NULL THEN 'the destination is over 500 m from any road'
        WHEN ST_DWithin(first_place, last_place, 1e-5) THEN 'the origin and the destination are the same place'
        ELSE 'no road leads from the origin to the destination'
    END
    FROM (
        SELECT (SELECT snapped FROM pathrank._snap(pathrank._as_lon_lat(origin), true, '{}', 0) LIMIT 1),
               (SELECT snapped FROM pathrank._snap(pathrank._as_lon_lat(destination), false, '{}', 0) LIMIT 1)
    ) AS nearest (first_place, last_place)
);
COMMENT ON FUNCTION pathrank.why_no_route IS 'The reason to give when a search between two points found nothing.';
