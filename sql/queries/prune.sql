-- name: models
WITH kept AS (SELECT id, held_out_id FROM model WHERE is_active OR id IN (SELECT max(id) FROM model GROUP BY name))
DELETE FROM model WHERE NOT EXISTS (SELECT FROM kept WHERE model.id IN (kept.id, kept.held_out_id));

-- name: candidates
DELETE FROM candidate_set
WHERE NOT EXISTS (
    SELECT FROM model WHERE candidate_set.id = model.candidate_set_id OR candidate_set.id = ANY (training_set_ids)
);

-- name: costs
-- Sets that are newer than every trained model may still be waiting for one.
DELETE FROM cost_set
WHERE NOT EXISTS (SELECT FROM candidate_set WHERE cost_set_id = cost_set.id)
  AND created_at < (SELECT max(created_at) FROM model);
