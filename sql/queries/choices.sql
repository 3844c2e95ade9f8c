-- name: alternatives
-- A row for each alternative of the given trips' queries. The driven route is added here alone, and never stored.
WITH found AS MATERIALIZED (
    SELECT query_id, position, edge_ids, start_fraction, end_fraction,
           label >= 0.9 AND row_number() OVER (PARTITION BY query_id ORDER BY label DESC, position) = 1 AS is_chosen
    FROM candidate_path
    WHERE candidate_set_id = %(candidate_set_id)s AND query_id = ANY (%(query_ids)s::bigint[])
), alternative AS MATERIALIZED (
    SELECT *, false AS is_added FROM found
    UNION ALL
    SELECT query_id, last + 1, edge_ids, start_fraction, end_fraction, true, true
    FROM (SELECT query_id, max(position) AS last FROM found GROUP BY 1 HAVING NOT bool_or(is_chosen)) AS missed
    JOIN route_query ON id = query_id
    JOIN driven_route USING (trip_id, leg)
), asked AS MATERIALIZED (
    SELECT id AS query_id, name, driver_id, depart_at, _timing_at(depart_at) AS timing
    FROM route_query WHERE id = ANY (%(query_ids)s::bigint[])
), piece AS (
    SELECT query_id, position, is_chosen, is_added, time_s, (to_fraction - from_fraction) * length_m AS length_m,
           count(*) OVER (PARTITION BY query_id, original_id) AS users,
           (SELECT angle_deg FROM turn WHERE from_edge = edge_id AND to_edge + 0 = edge_ids[step + 1]) AS angle_deg,
           CASE replace(road_class, '_link', '')
               WHEN 'motorway' THEN 'motorway' WHEN 'trunk' THEN 'motorway' WHEN 'primary' THEN 'primary'
               WHEN 'secondary' THEN 'secondary' WHEN 'tertiary' THEN 'secondary' WHEN 'road' THEN 'secondary' ELSE 'residential'
           END AS class
    FROM alternative JOIN asked USING (query_id), _piece_times(edge_ids, start_fraction, end_fraction, timing)
    JOIN edge ON edge.id = edge_id
), summed AS (
    SELECT query_id AS choice_id, position AS alternative, is_chosen::integer AS chosen, is_added::integer AS added,
           sum(length_m) AS length_m, sum(time_s) AS travel_time_s,
           coalesce(sum(length_m / users) / nullif(sum(length_m), 0), 1) AS path_size,
           count(*) FILTER (WHERE angle_deg <= -45) AS left_turns, count(*) FILTER (WHERE angle_deg >= 45 AND angle_deg < 180) AS right_turns,
           count(*) FILTER (WHERE angle_deg = 180) AS u_turns,
           sum(length_m * (class = 'motorway')::integer) AS motorway_m, sum(length_m * (class = 'primary')::integer) AS primary_m,
           sum(length_m * (class = 'secondary')::integer) AS secondary_m, sum(length_m * (class = 'residential')::integer) AS residential_m,
           sum(time_s * (class = 'motorway')::integer) AS motorway_s, sum(time_s * (class = 'primary')::integer) AS primary_s,
           sum(time_s * (class = 'secondary')::integer) AS secondary_s, sum(time_s * (class = 'residential')::integer) AS residential_s
    FROM piece
    GROUP BY query_id, position, is_chosen, is_added
)
SELECT summed.*, name AS trip_name, driver_id, depart_at
FROM summed JOIN asked ON query_id = choice_id
ORDER BY choice_id, alternative;

-- name: store
INSERT INTO choice_coefficient
SELECT *, %s FROM unnest(%s::text[], %s::float8[], %s::float8[], %s::float8[]);

-- name: preferences
SELECT term, coefficient, standard_error, meaning, equivalent_error FROM route_preference ORDER BY array_position(%s::text[], term);
