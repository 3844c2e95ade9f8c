-- name: stage
DROP TABLE IF EXISTS pg_temp.new_edge, pg_temp.new_turn, pg_temp.edge_number, pg_temp.old_road, pg_temp.gone_turn;
CREATE TEMPORARY TABLE new_edge (LIKE edge INCLUDING DEFAULTS) ON COMMIT DROP;
CREATE TEMPORARY TABLE new_turn (LIKE turn INCLUDING DEFAULTS) ON COMMIT DROP;

-- name: merge
-- An edge is the same if its line is. Of several on one line, originals come first, in the order of their roads' ids.
ANALYZE new_edge, new_turn;
CREATE TEMPORARY TABLE edge_number ON COMMIT DROP AS
WITH line AS (
    SELECT is_new, id, md5(ST_AsBinary(geom)) AS key, id <> original_id AS is_copy,
           row_number() OVER (PARTITION BY is_new, md5(ST_AsBinary(geom)), id <> original_id ORDER BY road_id, id) AS place
    FROM (
        SELECT false, id, original_id, road_id, geom FROM edge UNION ALL SELECT true, id, original_id, road_id, geom FROM new_edge
    ) AS both_maps (is_new, id, original_id, road_id, geom)
), paired AS (
    SELECT min(id) FILTER (WHERE is_new) AS number, min(id) FILTER (WHERE NOT is_new) AS old_id
    FROM line GROUP BY key, is_copy, place
)
SELECT number, old_id IS NOT NULL AS is_kept,
       coalesce(old_id, last_id + count(*) FILTER (WHERE old_id IS NULL) OVER (ORDER BY number))::integer AS id
FROM paired, (SELECT greatest(0, (SELECT max(id) FROM edge), (SELECT last_edge_id FROM network))) AS used (last_id)
WHERE number IS NOT NULL;
ALTER TABLE edge_number ADD PRIMARY KEY (number);
ANALYZE edge_number;

UPDATE network SET last_edge_id = greatest(last_edge_id, (SELECT max(id) FROM edge));
CREATE TEMPORARY TABLE old_road ON COMMIT DROP AS
SELECT id AS edge_id, road_id, is_kept IS NULL AS is_gone FROM edge LEFT JOIN edge_number USING (id);
CREATE TEMPORARY TABLE gone_turn ON COMMIT DROP AS SELECT from_edge, to_edge FROM turn;

-- Rows stay where they can, for the sake of users' foreign keys.
DELETE FROM edge WHERE id IN (SELECT edge_id FROM old_road WHERE is_gone);
UPDATE new_edge
SET id = own.id, original_id = (SELECT id FROM edge_number WHERE number = original_id),
    reverse_id = (SELECT id FROM edge_number WHERE number = reverse_id)
FROM edge_number AS own
WHERE own.number = new_edge.id AND EXISTS (SELECT FROM old_road);
UPDATE edge SET ({columns}) = (SELECT {columns} FROM (SELECT new_edge.*) AS fresh)
FROM new_edge WHERE new_edge.id = edge.id AND new_edge::text <> edge::text;
INSERT INTO edge SELECT * FROM new_edge WHERE NOT EXISTS (SELECT FROM old_road WHERE edge_id = id) ORDER BY id;

DELETE FROM turn;
INSERT INTO turn (id, from_edge, to_edge, angle_deg, is_u_turn, penalty_s)
SELECT row_number() OVER (ORDER BY behind.id, ahead.id), behind.id, ahead.id, angle_deg, is_u_turn, penalty_s
FROM new_turn JOIN edge_number AS behind ON behind.number = from_edge JOIN edge_number AS ahead ON ahead.number = to_edge
ORDER BY 1;
DELETE FROM gone_turn USING turn WHERE (turn.from_edge, turn.to_edge) = (gone_turn.from_edge, gone_turn.to_edge);
ANALYZE old_road, gone_turn;

-- name: describe
-- While any edge is kept, so is the centre, which costs are laid out around.
INSERT INTO network (source, digest, time_zone, centre_lon, centre_lat) VALUES (%s, %s, %s, %s, %s)
ON CONFLICT (id) DO UPDATE SET version = DEFAULT, source = excluded.source, digest = excluded.digest,
    (time_zone, centre_lon, centre_lat) = (
        SELECT network.time_zone, network.centre_lon, network.centre_lat WHERE EXISTS (SELECT FROM edge_number WHERE is_kept)
        UNION ALL
        SELECT excluded.time_zone, excluded.centre_lon, excluded.centre_lat WHERE NOT EXISTS (SELECT FROM edge_number WHERE is_kept)
    );

-- name: share_on_map
-- Of up to 500 trips that lay on the old roads, the share with most of their points within about 100 m of the new.
SELECT avg((
    SELECT avg((EXISTS (SELECT FROM edge WHERE ST_DWithin(edge.geom, point.geom, 0.001)))::integer) >= 0.5
    FROM ST_DumpPoints(ST_Force2D(sample.geom)) AS point WHERE path[cardinality(path)] % (1 + ST_NPoints(sample.geom) / 8) = 0
)::integer)::float8
FROM (
    SELECT coalesce(path.geom, fixes) AS geom
    FROM (
        SELECT id FROM trip WHERE status = 'new' OR EXISTS (SELECT FROM matched_path WHERE trip_id = trip.id)
        ORDER BY hashint8(id) LIMIT 500
    ) AS chosen
    JOIN trip USING (id)
    LEFT JOIN matched_path AS path ON trip_id = trip.id AND piece = 1
) AS sample;

-- name: find_touched
-- The trips that drove an edge or a turn that is gone, and the broken ones that a new road may mend.
DROP TABLE IF EXISTS pg_temp.touched_trip;
CREATE TEMPORARY TABLE touched_trip ON COMMIT DROP AS
SELECT trip_id FROM (
    SELECT trip_id, unnest(edge_ids) AS from_edge, unnest(edge_ids[2:]) AS to_edge
    FROM (SELECT trip_id, edge_ids FROM matched_path UNION ALL SELECT trip_id, edge_ids FROM driven_route) AS path
) AS step
LEFT JOIN gone_turn USING (from_edge, to_edge)
LEFT JOIN old_road ON edge_id = step.from_edge AND is_gone
WHERE gone_turn.from_edge IS NOT NULL OR is_gone
UNION
SELECT id FROM trip
WHERE status <> 'new' AND NOT EXISTS (SELECT FROM matched_path WHERE trip_id = trip.id AND piece = 1 AND break_reason IS NULL AND confidence >= 0.5)
  AND (road_ids IS NOT NULL OR EXISTS (
      SELECT FROM edge WHERE ST_DWithin(edge.geom, fixes, 0.001) AND id > (SELECT last_edge_id FROM network)
  ));
ANALYZE touched_trip;

-- name: rename_roads
-- Trips that came as road ids get the new map's ids, where those differ. One that named an unknown road stays as given.
UPDATE trip SET road_ids = renamed.road_ids
FROM (
    SELECT trip_id, array_agg(road_id ORDER BY piece, step) FILTER (WHERE road_id IS DISTINCT FROM previous) AS road_ids
    FROM (
        SELECT trip_id, piece, step, break_reason, road_id, road_id <> old_id AS is_renamed,
               lag(road_id) OVER (PARTITION BY trip_id ORDER BY piece, step) AS previous
        FROM (
            SELECT trip_id, piece, step, break_reason, coalesce(edge.road_id, old_road.road_id) AS road_id, old_road.road_id AS old_id
            FROM trip JOIN matched_path ON trip_id = trip.id, unnest(edge_ids) WITH ORDINALITY AS driven (edge_id, step)
            JOIN old_road USING (edge_id)
            LEFT JOIN edge ON edge.id = edge_id
            WHERE trip.road_ids IS NOT NULL
        ) AS named
    ) AS ordered
    GROUP BY trip_id
    HAVING bool_or(is_renamed) AND bool_and(break_reason IS DISTINCT FROM 'unknown road')
) AS renamed
WHERE trip.id = renamed.trip_id;

-- name: given_lines
-- The pieces of the touched trips that came as road ids.
SELECT trip_id, array_agg(ST_AsBinary(geom) ORDER BY piece)
FROM touched_trip JOIN matched_path USING (trip_id) JOIN trip ON trip.id = trip_id
WHERE road_ids IS NOT NULL
GROUP BY trip_id
HAVING bool_and(break_reason IS DISTINCT FROM 'unknown road');

-- name: set_roads
-- Each trip's road ids from edges that are listed in order.
UPDATE trip SET road_ids = _road_ids(edge_ids)
FROM (
    SELECT trip_id, array_agg(edge_id ORDER BY step) AS edge_ids
    FROM unnest(%b::bigint[], %b::integer[]) WITH ORDINALITY AS driven (trip_id, edge_id, step)
    GROUP BY trip_id
) AS given
WHERE trip.id = given.trip_id;

-- name: renew_touched
DELETE FROM driven_route USING touched_trip WHERE driven_route.trip_id = touched_trip.trip_id;
DELETE FROM matched_path USING touched_trip WHERE matched_path.trip_id = touched_trip.trip_id;
UPDATE trip SET status = 'new', reason = NULL FROM touched_trip WHERE id = trip_id;

-- name: retire_costs
-- The sets that models rank with. Every fingerprint is freed, as no set was learned on the new map.
WITH retired AS (UPDATE cost_set SET fingerprint = 'old map ' || id RETURNING *)
SELECT id, purpose, trip_ids, cost_per_m, EXISTS (
    SELECT FROM model JOIN candidate_set ON candidate_set.id = candidate_set_id WHERE cost_set_id = retired.id
)
FROM retired
ORDER BY id;

-- name: move_models
-- Onto new candidate sets: whoever is still searching the old map then fails to store the result.
WITH moved AS (
    SELECT candidate_set.id AS old_id, new_cost_set_id, strategy
    FROM candidate_set JOIN unnest(%s::integer[], %s::integer[]) AS carried (cost_set_id, new_cost_set_id) USING (cost_set_id)
    WHERE candidate_set.id IN (SELECT candidate_set_id FROM model)
), added AS (
    INSERT INTO candidate_set (cost_set_id, strategy) SELECT new_cost_set_id, strategy FROM moved ORDER BY old_id RETURNING *
)
UPDATE model SET candidate_set_id = added.id, training_set_ids = '{}', fingerprint = NULL, revision = revision + 1
FROM moved JOIN added ON (added.cost_set_id, added.strategy) = (moved.new_cost_set_id, moved.strategy)
WHERE candidate_set_id = old_id;

-- name: asked
-- The asked queries that no one is changing, by the number of their routes. They are locked before their
-- candidates and rankings are, as by a user who deletes one.
SELECT k, array_agg(id ORDER BY id)
FROM (SELECT id FROM route_query WHERE trip_id IS NULL AND status <> 'new' ORDER BY id FOR NO KEY UPDATE SKIP LOCKED) AS asked,
     LATERAL (
         SELECT greatest(max(rank), 3) FROM ranked_path WHERE query_id = asked.id AND model_id = (SELECT id FROM model WHERE is_active)
     ) AS offered (k)
GROUP BY k;

-- name: clear_rankings
-- Those of asked queries, and those of trips that no longer fit the map.
DELETE FROM route_query USING touched_trip WHERE route_query.trip_id = touched_trip.trip_id;
DELETE FROM ranked_path USING route_query WHERE route_query.id = query_id AND trip_id IS NULL;
DELETE FROM ranked_path WHERE (query_id, model_id) IN (
    SELECT query_id, model_id
    FROM (SELECT query_id, model_id, unnest(edge_ids) AS from_edge, unnest(edge_ids[2:]) AS to_edge FROM ranked_path) AS step
    LEFT JOIN gone_turn USING (from_edge, to_edge)
    LEFT JOIN old_road ON edge_id = step.from_edge AND is_gone
    WHERE gone_turn.from_edge IS NOT NULL OR is_gone
);

-- name: changes
SELECT count(*) FILTER (WHERE NOT is_gone), count(*) FILTER (WHERE is_gone),
       (SELECT count(*) FROM edge_number WHERE NOT is_kept), count(*) FILTER (WHERE edge.road_id <> old_road.road_id),
       (SELECT count(*) FROM touched_trip)
FROM old_road LEFT JOIN edge ON edge.id = edge_id;
