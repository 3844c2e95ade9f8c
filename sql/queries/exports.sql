-- name: trips
-- A row for each unbroken piece, with each road once however many of its edges follow each other.
SELECT CASE WHEN piece = 1 THEN name ELSE name || '/' || piece END AS trip_id, driver_id,
       depart_at + make_interval(secs => coalesce(times_s[1], 0)) AS depart_at,
       coalesce(
           depart_at + make_interval(secs => times_s[cardinality(times_s)]),
           CASE WHEN piece = 1 AND break_reason IS NULL THEN nullif(arrive_at, depart_at) END
       ) AS arrive_at,
       roads.ids AS road_ids, CASE WHEN times_s IS NOT NULL THEN roads.spent_s END AS road_times_s,
       length_m, confidence, ST_AsBinary(geom) AS geometry
FROM trip
JOIN matched_path ON trip_id = trip.id
CROSS JOIN LATERAL (
    SELECT array_agg(road_id ORDER BY step) AS ids, array_agg(round((left_s - times_s[step])::numeric, 1)::float8 ORDER BY step) AS spent_s
    FROM (
        SELECT step, road_id, coalesce(times_s[lead(step) OVER (ORDER BY step)], times_s[cardinality(times_s)]) AS left_s
        FROM (
            SELECT step, road_id, road_id IS DISTINCT FROM lag(road_id) OVER (ORDER BY step) AS is_entry
            FROM unnest(edge_ids) WITH ORDINALITY AS driven (edge_id, step) JOIN edge ON edge.id = edge_id
        ) AS edges
        WHERE is_entry
    ) AS entries
) AS roads
ORDER BY trip.id, piece;
