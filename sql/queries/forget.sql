-- name: trips
-- Matches, queries, candidates and rankings go with their trip. So does a part of their routes that became a
-- candidate of another query, which is then searched again, and ranked again if it was offered.
WITH deleted AS (
    DELETE FROM trip
    WHERE (%(driver)s::text IS NULL OR driver_id = %(driver)s)
      AND (%(since)s::timestamptz IS NULL OR coalesce(arrive_at, depart_at) >= %(since)s)
      AND (%(before)s::timestamptz IS NULL OR depart_at < %(before)s)
      AND (%(source_ids)s::integer[] IS NULL OR source_id = ANY (%(source_ids)s))
    RETURNING id, source_id, depart_at, arrive_at
), misdated AS (
    -- Loads take a trip that begins after now for a new one, and these are not.
    INSERT INTO forgotten (driver_digest, since, before, forgotten_at)
    SELECT sha256(convert_to(%(driver)s, 'UTF8')), depart_at, arrive_at + interval '1 s', arrive_at + interval '1 s'
    FROM deleted WHERE depart_at >= now() AND %(source_ids)s::integer[] IS NULL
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

-- name: remember
INSERT INTO forgotten (driver_digest, since, before)
VALUES (sha256(convert_to(%(driver)s, 'UTF8')), %(since)s, %(before)s);

-- name: stale_models
-- Models of one training share their trips, which are counted once, in one pass over the index.
SELECT coalesce(array_agg(id ORDER BY id), '{}')
FROM (
    SELECT array_agg(id) AS ids, (SELECT count(*) FROM trip WHERE id = ANY (trip_ids)) < cardinality(trip_ids) OR saw_undone_fixes AS is_stale
    FROM model
    WHERE %(among)s::integer[] IS NULL OR id = ANY (%(among)s::integer[])
    GROUP BY trip_ids, saw_undone_fixes
) AS alike, unnest(ids) AS id
WHERE is_stale;

-- name: model_names
SELECT coalesce(array_agg(name ORDER BY id), '{}'), coalesce(bool_or(is_active), false) FROM model WHERE id = ANY (%s::integer[]);

-- name: succeeded_models
-- The active model keeps the `costs` that stands in for it. A twin goes with the last model that it earned figures for.
WITH succeeded AS (
    SELECT id, held_out_id FROM model
    WHERE id = ANY (%(stale_ids)s::integer[]) AND NOT is_active AND id NOT IN (SELECT model_id FROM sql_ranker)
      AND (id = %(replaced_id)s OR name IN (SELECT name FROM model WHERE id <> ALL (%(stale_ids)s::integer[])))
)
SELECT coalesce(array_agg(id), '{}') FROM model
WHERE id IN (SELECT id FROM succeeded UNION SELECT held_out_id FROM succeeded) AND NOT is_active
  AND NOT EXISTS (SELECT FROM model AS kept WHERE kept.held_out_id = model.id AND kept.id NOT IN (SELECT id FROM succeeded));

-- name: skip_in_rollbacks
UPDATE model SET replaced_id = nullif((SELECT replaced_id FROM model WHERE id = %(id)s), id) WHERE replaced_id = %(id)s;

-- name: delete_models
WITH deleted AS (DELETE FROM model WHERE id = ANY (%s::integer[]) RETURNING candidate_set_id || training_set_ids AS set_ids)
SELECT ARRAY(SELECT cost_set_id FROM deleted JOIN candidate_set ON id = ANY (set_ids));

-- name: unneeded_cost_sets
-- Of these, and of those that learned from a trip that is gone, the ones that no model ranks with or learned from.
DELETE FROM cost_set
WHERE purpose <> 'ingest' AND NOT EXISTS (
    SELECT FROM candidate_set JOIN model ON candidate_set.id = ANY (candidate_set_id || training_set_ids)
    WHERE cost_set_id = cost_set.id
) AND (id = ANY (%s::integer[]) OR EXISTS (
    SELECT FROM unnest(trip_ids) AS seen (trip_id) WHERE NOT EXISTS (SELECT FROM trip WHERE trip.id = seen.trip_id)
));

-- name: fall_back
-- With the active model gone, the fastest route takes its place, and asked queries are to be ranked again.
UPDATE model SET is_active = true, is_pinned = false WHERE id = (SELECT min(id) FROM model WHERE name = 'fastest');
UPDATE route_query SET status = 'new' WHERE status = 'ranked';

-- name: analyze
ANALYZE trip, route_query, matched_piece, driven_route, trip_source, vehicle_position, live_fix, journey, journey_state;
