-- name: stored_choices
-- A row for each candidate of the given queries, in the order given.
WITH asked AS MATERIALIZED (
    SELECT place, id, coalesce(trip_id, 0) AS trip_id, time_slot(depart_at) AS slot, driver_key(driver_id) AS driver,
           ST_X(origin) AS from_lon, ST_Y(origin) AS from_lat, ST_X(destination) AS to_lon, ST_Y(destination) AS to_lat
    FROM unnest(%s::bigint[]) WITH ORDINALITY AS chosen (id, place)
    JOIN route_query USING (id)
)
SELECT cost_set_id, asked.id, trip_id, slot, driver, from_lon, from_lat, to_lon, to_lat,
       votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m, label, edge_ids
FROM asked
JOIN candidate_set ON candidate_set.id = %s
CROSS JOIN LATERAL (
    SELECT * FROM candidate_path WHERE candidate_set_id = candidate_set.id AND query_id = asked.id ORDER BY position
) AS candidate
ORDER BY place, position;
