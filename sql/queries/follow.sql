-- name: new
SELECT id FROM route_query WHERE status = 'new' AND trip_id IS NULL ORDER BY id LIMIT %s FOR NO KEY UPDATE SKIP LOCKED;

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

-- name: give_up
UPDATE route_query SET status = 'failed', reason = given.reason
FROM unnest(%s::bigint[], %s::text[]) AS given (id, reason)
WHERE route_query.id = given.id;
