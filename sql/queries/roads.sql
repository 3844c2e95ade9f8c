-- name: has_configuration
-- Whether osm2pgrouting's table of road classes lies in a schema.
SELECT EXISTS (
    SELECT FROM information_schema.columns
    WHERE (table_schema, table_name, column_name) = (%s, 'configuration', 'tag_value')
);

-- name: osm2pgrouting_ways
-- osm2pgrouting keeps one tag of each way, as a number.
(
    SELECT ways.*, CASE configuration.tag_key
                       WHEN 'highway' THEN configuration.tag_value WHEN 'tracktype' THEN 'track'
                   END AS highway
    FROM {ways} AS ways LEFT JOIN {configuration} AS configuration USING (tag_id)
);

-- name: vehicle
SELECT vehicle_height_m, vehicle_width_m, vehicle_length_m, vehicle_weight_t FROM network;

-- name: set_vehicle
UPDATE network SET (vehicle_height_m, vehicle_width_m, vehicle_length_m, vehicle_weight_t, reader_version)
    = (%s, %s, %s, %s, %s);

-- name: stage_forbidden_turns
DROP TABLE IF EXISTS pg_temp.new_forbidden_turn;
CREATE TEMPORARY TABLE new_forbidden_turn (LIKE forbidden_turn) ON COMMIT DROP;

-- name: merge_forbidden_turns
-- After maps.merge. One that is no longer forbidden counts as gone, so that the trips which made it are judged again.
UPDATE new_forbidden_turn SET from_edge = behind.id, to_edge = ahead.id
FROM edge_number AS behind, edge_number AS ahead
WHERE behind.number = from_edge AND ahead.number = to_edge;
INSERT INTO gone_turn SELECT from_edge, to_edge FROM forbidden_turn EXCEPT SELECT from_edge, to_edge FROM new_forbidden_turn;
DELETE FROM forbidden_turn;
INSERT INTO forbidden_turn SELECT * FROM new_forbidden_turn;

-- name: stage_timed_bans
DELETE FROM schedule;
DROP TABLE IF EXISTS pg_temp.new_timed_ban;
CREATE TEMPORARY TABLE new_timed_ban ON COMMIT DROP AS SELECT edge_id, from_edge, schedule_id, penalty_s FROM timed_ban;

-- name: merge_timed_bans
-- After maps.merge.
INSERT INTO timed_ban (edge_id, from_edge, schedule_id, penalty_s)
SELECT ahead.id, behind.id, schedule_id, penalty_s
FROM new_timed_ban JOIN edge_number AS ahead ON ahead.number = edge_id LEFT JOIN edge_number AS behind ON behind.number = from_edge
ORDER BY schedule_id, 1, 2;

-- name: forbidden_turns
SELECT from_edge, to_edge, angle_deg, is_u_turn, penalty_s FROM forbidden_turn ORDER BY from_edge, to_edge;

-- name: trips_on_forbidden_roads
SELECT count(DISTINCT trip_id) FROM forbidden_passage WHERE EXISTS (SELECT FROM forbidden_turn);
