-- name: report
INSERT INTO vehicle_position
SELECT %s, to_timestamp(time_s), ST_Point(lon, lat, 4326) FROM unnest(%s::float8[], %s::float8[], %s::float8[]) AS fix (time_s, lon, lat);

-- name: give_journey
WITH ended AS (DELETE FROM journey WHERE driver_id = %(name)s)
INSERT INTO journey VALUES (%(name)s, ST_Point((%(to)s::float8[])[1], (%(to)s::float8[])[2], 4326));
