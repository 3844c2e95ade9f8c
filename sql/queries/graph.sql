-- name: edges
-- Every edge in id order; the parameter lists the road classes.
SELECT source, target, coalesce(reverse_id, 0), original_id, coalesce(component, 0),
       coalesce(array_position(%s::text[], road_class) - 1, 0),
       length_m, travel_time_s, fuel_ml, ST_AsBinary(geom)
FROM edge
ORDER BY id;

-- name: turns
-- Every turn in id order, which groups them by the edge that they leave.
SELECT from_edge, to_edge, angle_deg, is_u_turn, penalty_s FROM turn ORDER BY id;
