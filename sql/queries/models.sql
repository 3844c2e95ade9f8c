-- name: find
-- The newest model with the id, name and fingerprint given, any of which may be null; the active one if all are.
SELECT model.id, name, kind, is_active, candidate_set_id, cost_set_id, held_out_id, settings, figures,
       inputs_version, revision, is_pinned, replaced_id, verdict
FROM model
JOIN candidate_set ON candidate_set.id = candidate_set_id
WHERE coalesce(model.id = %(id)s::integer, true) AND coalesce(name = %(name)s::text, true)
  AND (%(fingerprint)s::text IS NULL OR fingerprint = %(fingerprint)s::text)
  AND (is_active OR num_nonnulls(%(id)s::integer, %(name)s::text, %(fingerprint)s::text) > 0)
ORDER BY model.id DESC
LIMIT 1;

-- name: add
INSERT INTO model (
    name, kind, candidate_set_id, training_set_ids, held_out_id, fingerprint, trip_ids, settings, figures, weights,
    inputs_version
)
VALUES (
    %(name)s, %(kind)s, %(candidate_set_id)s, %(training_set_ids)s::integer[], %(held_out_id)s, %(fingerprint)s,
    %(trip_ids)s::bigint[], %(settings)s, %(figures)s, %(weights)s, %(inputs_version)s
)
RETURNING id;

-- name: add_figures
UPDATE model SET figures = figures || %s WHERE id = ANY (%s::integer[]);
