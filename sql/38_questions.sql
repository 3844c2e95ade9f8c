CREATE FUNCTION pathrank._question(
    id bigint, own_trip_id bigint, origin geometry, destination geometry, depart_at timestamptz, driver_id text
) RETURNS TABLE (
    query_id bigint, trip_id bigint, slot integer, driver bigint, from_lon float8, from_lat float8, to_lon float8, to_lat float8
)
LANGUAGE sql STABLE PARALLEL SAFE ROWS 1
BEGIN ATOMIC
    SELECT id, coalesce(own_trip_id, 0), pathrank.time_slot(depart_at), pathrank._driver_key(driver_id),
           ST_X(origin), ST_Y(origin), ST_X(destination), ST_Y(destination);
END;
COMMENT ON FUNCTION pathrank._question IS 'What rankers are told of a query, stored or not.';
