-- name: edges
-- Every edge in id order, in blocks: its numbers as in STORED_EDGE, and its points. The parameter lists the road classes.
SELECT block.*
FROM generate_series(1, (SELECT max(id) FROM edge), 50000) AS first, LATERAL (
    SELECT string_agg(
               int4send(id) || int8send(source) || int8send(target) || int4send(coalesce(reverse_id, 0)) || int4send(original_id)
               || int4send(coalesce(component, 0)) || int4send(coalesce(array_position(%s::text[], road_class) - 1, 0))
               || float8send(length_m) || float8send(travel_time_s) || float8send(fuel_ml) || float8send(least_time_s)
               || boolsend(is_ferry) || int4send(ST_NPoints(geom)), ''
           ),
           string_agg(substring(ST_AsBinary(geom, 'NDR') FROM 10), '')
    FROM (SELECT * FROM edge WHERE id BETWEEN first AND first + 49999 ORDER BY id) AS in_order
    HAVING count(*) > 0
) AS block
ORDER BY first;

-- name: turns
-- Every turn in id order, which groups them by the edge that they leave; in blocks, as in STORED_TURN.
SELECT (
    SELECT string_agg(
        int4send(from_edge) || int4send(to_edge) || boolsend(is_u_turn) || float4send(angle_deg::real) || float4send(penalty_s::real), ''
    )
    FROM (SELECT * FROM turn WHERE id BETWEEN first AND first + 99999 ORDER BY id) AS in_order
)
FROM generate_series(1, (SELECT max(id) FROM turn), 100000) AS first
ORDER BY first;
