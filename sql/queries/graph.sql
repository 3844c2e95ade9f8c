-- name: edges
-- Every edge in id order; the parameter lists the road classes.
SELECT id, source, target, coalesce(reverse_id, 0), original_id, coalesce(component, 0),
       coalesce(array_position(%s::text[], road_class) - 1, 0),
       length_m, travel_time_s, fuel_ml, ST_AsBinary(geom)
FROM edge
ORDER BY id;

-- name: turns
-- Every turn in id order, which groups them by the edge that they leave; a row for each block of them.
SELECT array_send(array_agg(from_edge ORDER BY id)), array_send(array_agg(to_edge ORDER BY id)),
       array_send(array_agg(is_u_turn::integer ORDER BY id)), array_send(array_agg(angle_deg::real ORDER BY id)),
       array_send(array_agg(penalty_s::real ORDER BY id))
FROM turn
GROUP BY id / 100000
ORDER BY id / 100000;
