-- name: lay_again
-- On a newer map. Returns the closures that now cover no road, and have not ended.
WITH laid AS MATERIALIZED (SELECT closure.*, _lay_closure(closure) AS covers_roads FROM closure)
SELECT id, road_id, note FROM laid WHERE NOT covers_roads AND (ends_at <= now()) IS NOT TRUE ORDER BY id;

-- name: rename
-- A closure keeps its road's id while it lies on that road. Otherwise it gets that of the one road under it, or none.
UPDATE closure SET road_id = CASE WHEN cardinality(road_ids) = 1 THEN road_ids[1] END
FROM (SELECT closure_id, array_agg(DISTINCT road_id) AS road_ids FROM closure_edge JOIN edge ON edge.id = edge_id GROUP BY 1) AS under
WHERE id = closure_id AND road_id <> ALL (road_ids);

-- name: state
-- Changes when a closure is written, or a rule comes near, starts or ends.
SELECT md5(ARRAY(SELECT closure FROM closure ORDER BY id)::text || ARRAY(
    SELECT key FROM unnest('{0,20000}'::float8[]) AS straight_m, _rule_keys(_time_ahead(_clock(NULL), straight_m), NULL)
)::text);

-- name: on_paths
-- For each path and its question, the first road or turn that is closed when the vehicle gets there, or that is to be avoided.
WITH avoided AS MATERIALIZED (SELECT edge_id FROM _road_state(NULL, %(closed_roads)s::text[], %(exclude)s::text[]))
SELECT CASE WHEN cardinality((timing).rules) > 0 OR EXISTS (SELECT FROM avoided) THEN (
    SELECT road_id
    FROM _piece_times(edge_ids::integer[], start_fraction, end_fraction, timing) JOIN edge ON edge.id = edge_id
    WHERE (to_fraction - from_fraction) * length_m > 1
      AND (EXISTS (SELECT FROM unnest(rules_met) WHERE time_factor IS NULL) OR edge.id IN (SELECT avoided.edge_id FROM avoided))
    ORDER BY step LIMIT 1
) END
FROM unnest(%(questions)s::jsonb[], %(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
         WITH ORDINALITY AS path (fields, edge_ids, start_fraction, end_fraction, number),
     LATERAL (SELECT _timing_of(jsonb_populate_record(NULL::question, fields), true) OFFSET 0) AS its (timing)
ORDER BY number;

-- name: current
-- Those that hold now or within a day, on the roads' clock.
SELECT closure.id, count(*) OVER (), speed_factor, both_ways, note,
       (SELECT min(coalesce(name, 'road ' || road_id)) FROM closure_edge JOIN edge ON edge.id = edge_id WHERE closure_id = closure.id),
       to_char(starts_at AT TIME ZONE time_zone, 'YYYY-MM-DD HH24:MI'), to_char(ends_at AT TIME ZONE time_zone, 'YYYY-MM-DD HH24:MI')
FROM closure, network
WHERE tstzrange(starts_at, ends_at) && tstzrange(now(), now() + interval '1 day')
ORDER BY starts_at NULLS FIRST, closure.id
LIMIT %s;
