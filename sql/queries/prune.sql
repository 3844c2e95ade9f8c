-- name: models
-- Kept are the active model and the newest of each name, so many before each of those, and what they need.
WITH RECURSIVE once_active (id, age) AS (
    SELECT id, 0 FROM model WHERE is_active
    UNION ALL
    SELECT replaced_id, age + 1 FROM once_active JOIN model USING (id) WHERE age < %(earlier)s
), by_name AS (
    SELECT id, row_number() OVER (PARTITION BY name ORDER BY id DESC) - 1 AS age FROM model WHERE name NOT LIKE '%%-held-out'
), chosen AS (
    SELECT * FROM model WHERE id IN (SELECT id FROM once_active UNION SELECT id FROM by_name WHERE age <= %(earlier)s)
), kept AS (
    SELECT id, held_out_id FROM model
    WHERE id IN (SELECT id FROM chosen) OR id IN (
        SELECT max(id) FROM model WHERE name = 'costs' AND candidate_set_id IN (SELECT candidate_set_id FROM chosen)
        GROUP BY candidate_set_id
    )
)
DELETE FROM model WHERE NOT EXISTS (SELECT FROM kept WHERE model.id IN (kept.id, kept.held_out_id));

-- name: candidates
-- What a model learned from is kept while it is the newest of its name, as trips are ranked from that, and training
-- it again would reuse it.
DELETE FROM candidate_set
WHERE id NOT IN (SELECT candidate_set_id FROM model) AND id NOT IN (
    SELECT unnest(training_set_ids) FROM model WHERE id IN (SELECT max(id) FROM model WHERE name NOT LIKE '%%-held-out' GROUP BY name)
);

-- name: costs
-- Sets that are newer than every trained model may still be waiting for one.
DELETE FROM cost_set
WHERE NOT EXISTS (SELECT FROM candidate_set WHERE cost_set_id = cost_set.id)
  AND created_at < (SELECT max(created_at) FROM model);

-- name: folds
-- Once a model has learned from a fold, a network reads its costs only along its candidates.
UPDATE cost_set SET is_trimmed = true
WHERE purpose = 'fold' AND NOT is_trimmed
  AND id IN (SELECT cost_set_id FROM candidate_set JOIN model ON candidate_set.id = ANY (training_set_ids))
RETURNING id;

-- name: trim
-- NOT IN reads its list once, whatever the statistics say of a new set.
WITH used AS MATERIALIZED (
    SELECT DISTINCT unnest(edge_ids) AS edge_id, unnest(edge_ids[2:]) AS next_id
    FROM candidate_path WHERE candidate_set_id IN (SELECT id FROM candidate_set WHERE cost_set_id = %(id)s)
), edges AS (
    DELETE FROM edge_cost WHERE cost_set_id = %(id)s AND edge_id NOT IN (SELECT unnest(ARRAY(SELECT edge_id FROM used)))
)
DELETE FROM turn_cost
WHERE cost_set_id = %(id)s
  AND turn_id NOT IN (SELECT unnest(ARRAY(SELECT id FROM used JOIN turn ON from_edge = edge_id AND to_edge = next_id)));

-- name: vacuum
VACUUM ({options}) edge_cost, turn_cost, candidate_search, candidate_path, ranked_path, cost_set, model;
