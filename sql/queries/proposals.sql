-- name: choices
-- Proposed paths among our own candidates, in the columns of ranking.stored_choices after a first one that
-- lists which proposals a row stands for. A proposal that we also found takes over that candidate's votes.
WITH asked AS (
    SELECT cost_set_id, strategy, time_slot(%(depart_at)s::timestamptz) AS slot
    FROM candidate_set WHERE id = %(candidate_set_id)s
), paths AS (
    SELECT number, 0 AS votes, start_fraction, end_fraction, 0 AS start_gap_m, 0 AS end_gap_m, edge_ids::integer[]
    FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
        WITH ORDINALITY AS proposed (edge_ids, start_fraction, end_fraction, number)
    UNION ALL
    SELECT NULL, votes, start_fraction, end_fraction, start_gap_m, end_gap_m, edge_ids
    FROM asked, find_candidates(
        ARRAY[ST_Point(%(from_lon)s, %(from_lat)s, 4326)], ARRAY[ST_Point(%(to_lon)s, %(to_lat)s, 4326)],
        cost_set_id, slot, strategy
    )
), different AS (
    SELECT array_remove(array_agg(number), NULL) AS numbers, greatest(sum(votes), 1) AS votes, edge_ids,
           avg(start_fraction) AS start_fraction, avg(end_fraction) AS end_fraction,
           min(start_gap_m) AS start_gap_m, min(end_gap_m) AS end_gap_m
    FROM paths
    GROUP BY edge_ids
)
SELECT numbers, cost_set_id, 0, 0, slot, driver_key(%(driver_id)s::text),
       %(from_lon)s::float8, %(from_lat)s::float8, %(to_lon)s::float8, %(to_lat)s::float8,
       votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m, NULL::float8, array_send(edge_ids)
FROM asked, different, LATERAL (
    SELECT sum(
        (to_fraction - from_fraction)
            * measured_cost(coalesce(strategy ->> 'measure', 'cost'), edge_cost.cost_s[slot], length_m, fuel_ml)
        + coalesce(turn_cost.cost_s[slot], 0)
    ) + gap_cost(start_gap_m + end_gap_m) AS cost
    FROM path_pieces(edge_ids, start_fraction, end_fraction) AS piece
    JOIN edge ON edge.id = piece.edge_id
    JOIN edge_cost ON edge_cost.cost_set_id = asked.cost_set_id AND edge_cost.edge_id = piece.edge_id
    LEFT JOIN turn ON turn.from_edge = edge_ids[step - 1] AND turn.to_edge = piece.edge_id
    LEFT JOIN turn_cost ON turn_cost.cost_set_id = asked.cost_set_id AND turn_id = turn.id
) AS summed
ORDER BY cost, edge_ids;

-- name: totals
SELECT length_m, travel_time_s, fuel_ml
FROM unnest(%(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS proposed (edge_ids, start_fraction, end_fraction, number)
JOIN candidate_set ON candidate_set.id = %(candidate_set_id)s
CROSS JOIN LATERAL path_totals(
    edge_ids::integer[], start_fraction, end_fraction, cost_set_id, time_slot(%(depart_at)s::timestamptz)
)
ORDER BY number;
