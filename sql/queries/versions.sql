-- name: waiting
-- The queries that the old model has answered and the new one has not tried, by the number of their routes.
SELECT k, array_agg(id ORDER BY id)
FROM (SELECT query_id AS id, greatest(max(rank), 3) AS k FROM ranked_path WHERE model_id = %(old_id)s GROUP BY 1) AS answered
JOIN route_query USING (id)
WHERE (trip_id IS NULL OR %(with_trips)s) AND status = 'ranked'
  AND id NOT IN (SELECT query_id FROM ranked_path WHERE model_id = %(new_id)s)
GROUP BY k;

-- name: hold_rankers
-- Until the transaction ends, no one else stores a ranking. Users can still read, ask and delete.
LOCK TABLE model IN EXCLUSIVE MODE;

-- name: hand_over_trips
-- NOT IN reads its list once. Statistics know nothing of a new model, and would have a join read it for each row.
UPDATE ranked_path SET model_id = %(new_id)s
FROM route_query
WHERE route_query.id = query_id AND trip_id IS NOT NULL AND model_id = %(old_id)s
  AND query_id NOT IN (SELECT query_id FROM ranked_path WHERE model_id = %(new_id)s);

-- name: activate
UPDATE model SET is_active = true, is_pinned = %s, replaced_id = %s WHERE id = %s;

-- name: knows_forgotten
SELECT EXISTS (
    SELECT FROM model, unnest(trip_ids) AS seen (trip_id)
    WHERE model.id = %s AND NOT EXISTS (SELECT FROM trip WHERE trip.id = seen.trip_id)
);

-- name: list
-- A baseline's figure is stored with the model that it was held against.
SELECT id, name, to_char(created_at AT TIME ZONE (SELECT time_zone FROM network), 'YYYY-MM-DD HH24:MI'),
       cardinality(trip_ids),
       coalesce(
           figures #> '{test,top1}',
           (SELECT other.figures #> ARRAY['baselines', model.name, 'test'] FROM model AS other
            WHERE other.name = 'default' ORDER BY id DESC LIMIT 1)
       )::float8,
       in_use,
       CASE WHEN is_pinned THEN 'active, pinned' WHEN is_active THEN 'active'
            WHEN id = (SELECT replaced_id FROM model WHERE is_active) THEN 'rollback returns to it' ELSE '' END
FROM model
LEFT JOIN (SELECT model_id AS id, avg(similarity) AS in_use FROM trip_score GROUP BY 1) AS scored USING (id)
WHERE is_active OR NOT EXISTS (SELECT FROM model AS refitted WHERE refitted.held_out_id = model.id)
ORDER BY id;
