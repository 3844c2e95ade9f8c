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

-- A path keeps its line until it is matched again.
UPDATE matched_piece SET own_line = (SELECT geom FROM matched_path WHERE id = matched_piece.id)
WHERE EXISTS (SELECT FROM old_road WHERE is_gone) AND id IN (
    SELECT id FROM (SELECT id, unnest(edge_ids) AS edge_id FROM matched_piece) AS step JOIN old_road USING (edge_id) WHERE is_gone
);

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
    SELECT coalesce((SELECT geom FROM matched_path WHERE trip_id = trip.id ORDER BY piece LIMIT 1), fixes) AS geom
    FROM (
        SELECT id FROM trip WHERE status = 'new' OR EXISTS (SELECT FROM matched_path WHERE trip_id = trip.id)
        ORDER BY hashint8(id) LIMIT 500
    ) AS chosen
    JOIN trip USING (id)
    OFFSET 0
) AS sample;

-- name: find_touched
-- The trips that drove an edge or a turn that is gone, and those that a new road may make whole. Each has the line
-- that it is to keep. A path that named an unknown road has none: it stays as given, and is tried on every map.
DROP TABLE IF EXISTS pg_temp.touched_trip, pg_temp.new_road, pg_temp.partial_path;
CREATE TEMPORARY TABLE new_road ON COMMIT DROP AS SELECT geom FROM edge WHERE id > (SELECT last_edge_id FROM network);
CREATE INDEX ON new_road USING gist (geom);
CREATE TEMPORARY TABLE partial_path ON COMMIT DROP AS
SELECT id AS trip_id FROM trip
LEFT JOIN (
    SELECT trip_id AS id, array_agg(DISTINCT road_id) AS matched_ids
    FROM trip JOIN matched_path ON trip_id = trip.id, unnest(edge_ids) AS driven (edge_id) JOIN old_road USING (edge_id)
    WHERE road_ids IS NOT NULL
    GROUP BY 1
) AS matched USING (id)
WHERE road_ids IS NOT NULL AND earlier_line IS NULL AND NOT road_ids <@ coalesce(matched_ids, '{}');
ANALYZE new_road, partial_path;

CREATE TEMPORARY TABLE touched_trip ON COMMIT DROP AS
SELECT trip_id, length_m, CASE WHEN trip_id NOT IN (SELECT trip_id FROM partial_path) THEN coalesce(earlier_line, line) END AS line
FROM (
    SELECT trip_id FROM (
        SELECT trip_id, unnest(edge_ids) AS from_edge, unnest(edge_ids[2:]) AS to_edge
        FROM (SELECT trip_id, edge_ids FROM matched_path UNION ALL SELECT trip_id, edge_ids FROM driven_route) AS path
    ) AS step
    LEFT JOIN gone_turn USING (from_edge, to_edge)
    LEFT JOIN old_road ON edge_id = step.from_edge AND is_gone
    WHERE gone_turn.from_edge IS NOT NULL OR is_gone
    UNION
    SELECT trip_id FROM partial_path
    UNION
    SELECT id FROM trip
    WHERE status <> 'new' AND reason IS DISTINCT FROM 'dated in the future' AND NOT EXISTS (
        SELECT FROM matched_path
        WHERE trip_id = trip.id AND piece = 1 AND break_reason IS NULL AND confidence >= 0.5
          AND fix_count + stray_fix_count >= coalesce(ST_NPoints(fixes), 0)
    ) AND (road_ids IS NOT NULL OR EXISTS (SELECT FROM new_road WHERE ST_DWithin(geom, fixes, 0.001)))
    UNION
    SELECT id FROM trip
    WHERE earlier_line IS NOT NULL AND EXISTS (
        SELECT FROM new_road WHERE geom && earlier_line AND ST_DWithin(ST_LineInterpolatePoint(geom, 0.5), earlier_line, 0.0002)
    )
) AS touched
JOIN trip ON trip.id = trip_id
CROSS JOIN LATERAL (
    SELECT ST_Collect(geom ORDER BY piece) AS line, sum(length_m) AS length_m FROM matched_path WHERE trip_id = trip.id
) AS matched;
ANALYZE touched_trip;

-- name: rename_roads
-- The other trips that came as road ids keep their edges, and get the new ids of those.
UPDATE trip SET road_ids = _road_ids(edge_ids), loaded_road_ids = coalesce(loaded_road_ids, road_ids)
FROM matched_path
WHERE trip_id = trip.id AND road_ids IS NOT NULL AND earlier_line IS NULL AND trip_id NOT IN (SELECT trip_id FROM touched_trip)
  AND EXISTS (
      SELECT FROM unnest(edge_ids) AS driven (edge_id)
      WHERE edge_id IN (SELECT edge_id FROM old_road JOIN edge ON id = edge_id WHERE edge.road_id <> old_road.road_id)
  );

-- name: renew_touched
DELETE FROM driven_route USING touched_trip WHERE driven_route.trip_id = touched_trip.trip_id;
DELETE FROM matched_path USING touched_trip WHERE matched_path.trip_id = touched_trip.trip_id;
UPDATE trip SET status = 'new', reason = NULL, earlier_line = line FROM touched_trip WHERE id = trip_id;

-- name: find_roads
-- A path whose line this map has, vertex for vertex, gets the ids of those roads, and needs the line no longer.
WITH segment AS MATERIALIZED (
    SELECT trip_id, path, ST_AsBinary(geom) || ST_AsBinary(lead(geom) OVER (PARTITION BY trip_id, path[1] ORDER BY path)) AS ends
    FROM touched_trip JOIN trip ON id = trip_id, ST_DumpPoints(line)
    WHERE road_ids IS NOT NULL
), found AS (
    SELECT trip_id, array_agg(id ORDER BY path) AS edge_ids, ST_Collect(geom) AS geom
    FROM (
        SELECT DISTINCT ON (trip_id, path) trip_id, path, edge.id, geom
        FROM segment
        JOIN edge ON ST_AsBinary(ST_StartPoint(geom)) || ST_AsBinary(ST_PointN(geom, 2)) = ends AND edge.id = original_id
        JOIN trip ON trip.id = trip_id
        ORDER BY trip_id, path, road_id = ANY (road_ids) DESC, edge.id
    ) AS entered
    GROUP BY trip_id
)
UPDATE trip SET road_ids = _road_ids(edge_ids), loaded_road_ids = nullif(coalesce(loaded_road_ids, road_ids), _road_ids(edge_ids)),
                earlier_line = NULL
FROM found
WHERE id = trip_id AND _is_same_line(geom, earlier_line, 1e-9);

-- name: set_roads
-- The other paths were matched by their line. One that is whole gets this map's ids, if those are new.
UPDATE trip SET road_ids = _road_ids(edge_ids), loaded_road_ids = coalesce(loaded_road_ids, road_ids)
FROM (
    SELECT trip_id, ST_Collect(geom) AS geom, ARRAY(
        SELECT edge_id FROM matched_path AS path, unnest(edge_ids) WITH ORDINALITY AS driven (edge_id, step)
        WHERE path.trip_id = whole.trip_id
          -- Less an edge that an end only touches, which would be taken whole.
          AND NOT (step = 1 AND start_fraction > 0.9 OR step = cardinality(edge_ids) AND end_fraction < 0.1)
        ORDER BY piece, step
    ) AS edge_ids
    FROM matched_path AS whole JOIN trip ON trip.id = trip_id
    WHERE road_ids IS NOT NULL AND earlier_line IS NOT NULL
    GROUP BY trip_id
) AS followed
WHERE id = trip_id AND _is_same_line(geom, earlier_line, %(near_deg)s)
  AND EXISTS (SELECT FROM edge WHERE id = ANY (edge_ids) AND (id, road_id) NOT IN (SELECT edge_id, road_id FROM old_road));

-- name: drop_earlier_lines
-- Of the trips whose match is as it was. A path keeps its line while its ids are not this map's.
UPDATE trip SET earlier_line = NULL
FROM touched_trip, LATERAL (SELECT ST_Collect(geom) FROM matched_path WHERE trip_id = touched_trip.trip_id) AS matched (geom)
WHERE id = trip_id AND _is_same_line(geom, earlier_line, %(same_deg)s) AND (road_ids IS NULL OR road_ids <@ ARRAY(
    SELECT unnest(_road_ids(edge_ids)) FROM matched_path WHERE matched_path.trip_id = trip.id
));

-- name: matched_share_lost
SELECT sum(greatest(0, length_m - (SELECT coalesce(sum(length_m), 0) FROM matched_path WHERE trip_id = touched_trip.trip_id))) / %s::float8
FROM touched_trip;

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

-- name: find_unfit_rankings
DROP TABLE IF EXISTS pg_temp.unfit_ranking;
CREATE TEMPORARY TABLE unfit_ranking ON COMMIT DROP AS
SELECT DISTINCT query_id, model_id
FROM (SELECT query_id, model_id, unnest(edge_ids) AS from_edge, unnest(edge_ids[2:]) AS to_edge FROM ranked_path) AS step
LEFT JOIN gone_turn USING (from_edge, to_edge)
LEFT JOIN old_road ON edge_id = step.from_edge AND is_gone
WHERE gone_turn.from_edge IS NOT NULL OR is_gone;

-- name: asked
-- The asked queries that no one is changing, by the number of their routes. They are locked before their
-- candidates and rankings are, as by a user who deletes one. One that has departed keeps a ranking that still fits.
SELECT k, array_agg(id ORDER BY id)
FROM (
    SELECT id FROM route_query
    WHERE trip_id IS NULL AND status <> 'new' AND (NOT _has_departed(depart_at) OR id IN (SELECT query_id FROM unfit_ranking))
    ORDER BY id FOR NO KEY UPDATE SKIP LOCKED
) AS asked, LATERAL (
    SELECT greatest(max(rank), 3) FROM ranked_path WHERE query_id = asked.id AND model_id = (SELECT id FROM model WHERE is_active)
) AS offered (k)
GROUP BY k;

-- name: clear_rankings
-- Those of asked queries that have yet to depart, and all that no longer fit the map.
DELETE FROM route_query USING touched_trip WHERE route_query.trip_id = touched_trip.trip_id;
DELETE FROM ranked_path USING route_query WHERE route_query.id = query_id AND trip_id IS NULL AND NOT _has_departed(depart_at);
DELETE FROM ranked_path WHERE (query_id, model_id) IN (SELECT * FROM unfit_ranking);

-- name: changes
SELECT count(*) FILTER (WHERE NOT is_gone), count(*) FILTER (WHERE is_gone),
       (SELECT count(*) FROM edge_number WHERE NOT is_kept), count(*) FILTER (WHERE edge.road_id <> old_road.road_id),
       (SELECT count(*) FROM touched_trip)
FROM old_road LEFT JOIN edge ON edge.id = edge_id;
