-- name: choices
-- A CandidateRow for each proposed path and each of our own, with the numbers of the proposals that it stands for.
-- A proposal that we also found takes over that candidate's votes.
WITH asked AS (
    SELECT cost_set_id, strategy, question.* FROM candidate_set, _question(
        0, 0, ST_Point(%(from_lon)s, %(from_lat)s, 4326), ST_Point(%(to_lon)s, %(to_lat)s, 4326),
        %(depart_at)s::timestamptz, %(driver_id)s::text
    ) AS question
    WHERE candidate_set.id = %(candidate_set_id)s
), paths AS (
    SELECT number, 0 AS votes, start_fraction, end_fraction, 0 AS start_gap_m, 0 AS end_gap_m, edge_ids::integer[],
           0 AS layer_bits
    FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
        WITH ORDINALITY AS proposed (edge_ids, start_fraction, end_fraction, number)
    UNION ALL
    SELECT NULL, votes, start_fraction, end_fraction, start_gap_m, end_gap_m, edge_ids, layer_bits
    FROM asked, _find_candidates(
        ARRAY[ST_Point(from_lon, from_lat, 4326)], ARRAY[ST_Point(to_lon, to_lat, 4326)], cost_set_id, slot, strategy,
        closed_edges(%(depart_at)s::timestamptz), driver_ids => ARRAY[%(driver_id)s::text]
    )
), different AS (
    SELECT array_remove(array_agg(number), NULL) AS numbers, greatest(sum(votes), 1) AS votes, edge_ids,
           avg(start_fraction) AS start_fraction, avg(end_fraction) AS end_fraction,
           min(start_gap_m) AS start_gap_m, min(end_gap_m) AS end_gap_m,
           bit_or(layer_bits) | (count(number) > 0 AND bit_or(layer_bits) & 127 = 0)::integer AS layer_bits
    FROM paths
    GROUP BY edge_ids
)
SELECT numbers, asked.*, votes, start_fraction, end_fraction, start_gap_m, end_gap_m, NULL::float8 AS label,
       _path_cost(edge_ids, start_fraction, end_fraction, (cost_set_id, slot, coalesce(strategy ->> 'measure', 'cost'), '{}'))
           + _gap_cost(start_gap_m + end_gap_m) AS cost,
       array_send(edge_ids) AS edge_ids, NULL::float8 AS start_error_deg, NULL::float8 AS end_error_deg, layer_bits
FROM asked, different
ORDER BY cost, different.edge_ids;

-- name: totals
SELECT length_m, travel_time_s, fuel_ml, known_share, travel_time_p10_s, travel_time_p90_s, _road_ids(edge_ids::integer[])
FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS proposed (edge_ids, start_fraction, end_fraction, number)
JOIN candidate_set ON candidate_set.id = %(candidate_set_id)s
CROSS JOIN LATERAL _path_totals(
    edge_ids::integer[], start_fraction, end_fraction, cost_set_id, %(depart_at)s::timestamptz, true
)
ORDER BY number;
