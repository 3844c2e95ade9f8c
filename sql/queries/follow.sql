-- name: begin
-- A change of model or map waits for the batch, and the batch for it. This comes before any lock on a row.
LOCK TABLE model IN ROW SHARE MODE;

-- name: new
-- The oldest of each role's, in equal shares, so that no role's flood holds up another's queries.
WITH RECURSIVE asker (name) AS (
    SELECT min(asked_by) FROM route_query WHERE status = 'new' AND trip_id IS NULL
    UNION ALL
    SELECT (SELECT min(asked_by) FROM route_query WHERE status = 'new' AND trip_id IS NULL AND asked_by > asker.name)
    FROM asker WHERE name IS NOT NULL
)
SELECT id FROM asker, LATERAL (
    SELECT id FROM route_query WHERE status = 'new' AND trip_id IS NULL AND asked_by = asker.name
    ORDER BY id
    LIMIT (SELECT ceil(%s::float8 / greatest(count(name), 1)) FROM asker)
    FOR NO KEY UPDATE SKIP LOCKED
) AS oldest
ORDER BY id;

-- name: claim
-- Those of the given queries that still wait for the model, and that no one else is ranking or changing.
SELECT id
FROM route_query
WHERE id = ANY (%s::bigint[])
  AND (status = 'new' OR NOT EXISTS (
      SELECT FROM ranked_path WHERE query_id = route_query.id AND model_id = %s AND known_share IS NOT NULL
  ))
ORDER BY id
FOR NO KEY UPDATE SKIP LOCKED;
