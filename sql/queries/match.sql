-- name: renew_unused
-- Nothing was learned from these trips, so their matches are all that there is to undo.
WITH renewed AS (UPDATE trip SET status = 'new', reason = NULL WHERE status = 'unused' AND reason <> 'dated in the future' RETURNING id)
DELETE FROM matched_piece USING renewed WHERE trip_id = renewed.id;

-- name: batches
-- The ids of the new trips, in groups of about this many stored bytes. A trip counts for at least 500.
SELECT array_agg(id ORDER BY id)
FROM (
    SELECT id, sum(greatest(pg_column_size(fixes), pg_column_size(road_ids), pg_column_size(earlier_line), 500)) OVER (ORDER BY id) / %s AS batch
    FROM trip
    WHERE status = 'new'
) AS sized
GROUP BY batch
ORDER BY batch;

-- name: claim_trips
-- Those of these trips that are still new. A second worker waits here, and then finds none.
SELECT id, ST_AsBinary(fixes, 'NDR'), road_ids, ST_AsBinary(earlier_line)
FROM trip
WHERE id = ANY (%s::bigint[]) AND status = 'new'
ORDER BY id
FOR NO KEY UPDATE;

-- name: edges_of_roads
SELECT id, road_id FROM edge WHERE road_id = ANY (%s::text[]);

-- name: set_status
-- A trip with no reason against it is usable.
WITH outcome AS (
    SELECT * FROM unnest(%s::bigint[], %s::text[]) AS given (id, reason)
), changed AS (
    -- Only a trip that was usable before has a split.
    UPDATE driven_route SET rematched_at = clock_timestamp()
    FROM outcome JOIN trip USING (id) WHERE trip_id = trip.id AND split IS NOT NULL
)
UPDATE trip
SET status = CASE WHEN outcome.reason IS NULL THEN 'usable' ELSE 'unused' END, reason = outcome.reason
FROM outcome
WHERE trip.id = outcome.id;

-- name: rounds
SELECT count(DISTINCT trip_id), count(*) FROM driven_route WHERE trip_id = ANY (%s::bigint[]) AND leg > 0;

-- name: settle
-- Until its pending entries are merged, every search of the index reads them all.
SELECT gin_clean_pending_list(oid) FROM pg_class
WHERE oid = 'driven_route_edge_ids_idx'::regclass AND pg_has_role(relowner, 'USAGE');
ANALYZE trip, matched_piece, driven_route;
