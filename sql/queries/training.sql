-- name: create_prepared
CREATE TEMPORARY TABLE prepared_batch (key text PRIMARY KEY, tensors bytea NOT NULL);
-- Unpacking would take longer than reading.
ALTER TABLE prepared_batch ALTER tensors SET STORAGE EXTERNAL

-- name: keep_prepared
INSERT INTO prepared_batch VALUES (%s, %b)

-- name: prepared
SELECT tensors FROM prepared_batch WHERE key = %s

-- name: trip_count
SELECT count(DISTINCT trip_id) FROM route_query WHERE id = ANY (%s::bigint[]);
