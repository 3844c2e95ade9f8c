-- name: trips
-- Matches, queries, candidates and rankings go with their trip. So does a part of their routes that became a
-- candidate of another query, which is then searched again, and ranked again if it was offered.
WITH deleted AS (
    DELETE FROM trip
    WHERE (%(driver)s::text IS NULL OR driver_id = %(driver)s)
      AND (%(since)s::timestamptz IS NULL OR coalesce(arrive_at, depart_at) >= %(since)s)
      AND (%(before)s::timestamptz IS NULL OR depart_at < %(before)s)
      AND (%(source_ids)s::integer[] IS NULL OR source_id = ANY (%(source_ids)s))
    RETURNING id, source_id
), gone AS (
    SELECT edge_ids AS route, step::integer, edge_id, edge_ids[step + 1] AS next_edge_id
    FROM deleted JOIN driven_route ON trip_id = id, unnest(edge_ids) WITH ORDINALITY AS piece (edge_id, step)
), lent AS MATERIALIZED (
    SELECT candidate_set_id, query_id, edge_ids
    FROM candidate_path AS path
    WHERE votes = 0 AND EXISTS (
        SELECT FROM gone
        WHERE edge_id = path.edge_ids[1] AND next_edge_id = path.edge_ids[2]
          AND route[step + cardinality(path.edge_ids) - 1] = path.edge_ids[cardinality(path.edge_ids)]
          AND route[step:step + cardinality(path.edge_ids) - 1] = path.edge_ids
    )
), unsearched AS (
    DELETE FROM candidate_search WHERE (candidate_set_id, query_id) IN (SELECT candidate_set_id, query_id FROM lent)
), unranked AS (
    DELETE FROM ranked_path
    WHERE (query_id, model_id) IN (SELECT query_id, model_id FROM ranked_path JOIN lent USING (query_id, edge_ids))
    RETURNING query_id
), renewed AS (
    UPDATE route_query SET status = 'new' WHERE id IN (SELECT query_id FROM unranked)
)
SELECT count(*), coalesce(array_agg(DISTINCT source_id), '{}') FROM deleted;

-- name: asked_queries
-- Queries that were asked for a driver hold that driver's id and places too.
DELETE FROM route_query
WHERE trip_id IS NULL AND driver_id = %(driver)s
  AND (%(since)s::timestamptz IS NULL OR depart_at >= %(since)s)
  AND (%(before)s::timestamptz IS NULL OR depart_at < %(before)s);

-- name: emptied_sources
-- A file's name can be a driver's, so its record goes with its last trip.
DELETE FROM trip_source
WHERE id = ANY (%s::integer[]) AND NOT EXISTS (SELECT FROM trip WHERE source_id = trip_source.id);

-- name: remember
INSERT INTO forgotten (driver_digest, since, before)
VALUES (sha256(convert_to(%(driver)s, 'UTF8')), %(since)s, %(before)s);

-- name: find_sources
-- The loads of a file, a table, or all that is in a folder.
SELECT array_agg(id) FROM trip_source WHERE name = ANY (%(names)s::text[]) OR starts_with(name, %(folder)s);

-- name: reopen_overlapping_sources
-- Rows that were left out as copies may now be missing, so their files are read again when next given.
UPDATE trip_source SET digest = NULL WHERE id IN (SELECT source_id FROM source_count WHERE outcome = 'already loaded');

-- name: stale_cost_sets
-- Those that learned from a trip that is gone.
SELECT coalesce(array_agg(DISTINCT cost_set.id), '{}')
FROM cost_set, unnest(trip_ids) AS seen (trip_id)
WHERE NOT EXISTS (SELECT FROM trip WHERE trip.id = seen.trip_id);

-- name: stale_models
-- Those that saw a trip that is gone, or route on these cost sets.
SELECT model.id, name, is_active
FROM model
JOIN candidate_set ON candidate_set.id = candidate_set_id
WHERE cost_set_id = ANY (%s::integer[])
   OR EXISTS (
       SELECT FROM unnest(trip_ids) AS seen (trip_id) WHERE NOT EXISTS (SELECT FROM trip WHERE trip.id = seen.trip_id)
   )
ORDER BY model.id;

-- name: unneeded_cost_sets
-- Those of these that no model ranks with or learned from.
DELETE FROM cost_set
WHERE id = ANY (%s::integer[])
  AND NOT EXISTS (
      SELECT FROM candidate_set JOIN model ON candidate_set.id = ANY (candidate_set_id || training_set_ids)
      WHERE cost_set_id = cost_set.id
  );

-- name: fall_back
-- With the active model gone, the fastest route takes its place, and asked queries are to be ranked again.
UPDATE model SET is_active = true, is_pinned = false WHERE id = (SELECT min(id) FROM model WHERE name = 'fastest');
UPDATE route_query SET status = 'new' WHERE status = 'ranked';
