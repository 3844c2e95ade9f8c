-- name: waiting
-- The queries that the old model has answered and the new one has not tried, by the number of their routes.
SELECT k, array_agg(id ORDER BY id)
FROM (SELECT query_id AS id, greatest(max(rank), 3) AS k FROM ranked_path WHERE model_id = %(old_id)s GROUP BY 1) AS answered
JOIN route_query USING (id)
WHERE CASE WHEN trip_id IS NULL THEN %(with_departed)s OR NOT _has_departed(depart_at) ELSE %(with_trips)s END AND status = 'ranked'
  AND id NOT IN (SELECT query_id FROM ranked_path WHERE model_id = %(new_id)s)
GROUP BY k;

-- name: hold_rankers
-- Until the transaction ends, no one else stores a ranking. Users can still read, ask and delete.
LOCK TABLE model IN EXCLUSIVE MODE;

-- name: hand_over
-- The rankings that stay as they are: as far as wished, those of asked queries that have departed, and of trips.
-- NOT IN reads its list once. Statistics know nothing of a new model, and would have a join read it for each row.
UPDATE ranked_path SET model_id = %(new_id)s
FROM route_query
WHERE route_query.id = query_id AND model_id = %(old_id)s
  AND CASE WHEN trip_id IS NULL THEN NOT %(with_departed)s AND _has_departed(depart_at) ELSE %(of_trips)s END
  AND query_id NOT IN (SELECT query_id FROM ranked_path WHERE model_id = %(new_id)s);

-- name: activate
UPDATE model SET is_active = true, is_pinned = %s, replaced_id = %s WHERE id = %s;

-- name: list
-- Each model's own figure: on test trips, or for an update's version on the new trips of its trial. A baseline's is
-- stored with the model that it was held against.
SELECT id, name, is_active, is_pinned, id = (SELECT replaced_id FROM model WHERE is_active) AS is_before_active,
       id IN (SELECT max(id) FROM model GROUP BY name) AS is_newest,
       to_char(created_at AT TIME ZONE (SELECT time_zone FROM network), 'YYYY-MM-DD HH24:MI') AS stored,
       created_at, cardinality(trip_ids) AS trips,
       coalesce(
           figures #> '{test,top1}',
           (SELECT other.figures #> ARRAY['baselines', model.name, 'test'] FROM model AS other
            WHERE other.name = 'default-held-out' ORDER BY id DESC LIMIT 1)
       )::float8 AS on_test,
       (figures #> '{trial,top1}')::float8 AS in_trial, in_use,
       (SELECT count(*) FROM ranked_path WHERE model_id = model.id AND rank = 1) AS ranked
FROM model
LEFT JOIN (SELECT model_id AS id, avg(similarity) AS in_use FROM trip_score GROUP BY 1) AS scored USING (id)
WHERE is_active OR NOT EXISTS (SELECT FROM model AS refitted WHERE refitted.held_out_id = model.id)
ORDER BY id;
