-- What is in force now.

CREATE VIEW pathrank.sql_ranker AS
SELECT model.id AS model_id, model.name, model.settings -> 'weights' AS settings, cost_set_id,
       strategy ->> 'measure' AS measure, (strategy -> 'noise')::float8 AS noise
FROM pathrank.model AS active
JOIN pathrank.model ON model.name = 'fastest' OR model.id = active.id AND model.kind = 'least_cost'
                    OR model.kind = 'costs' AND model.candidate_set_id = active.candidate_set_id
JOIN pathrank.candidate_set ON candidate_set.id = model.candidate_set_id
WHERE active.is_active
ORDER BY model.id = active.id DESC, model.name = 'fastest', model.id DESC
LIMIT 1;
COMMENT ON VIEW pathrank.sql_ranker IS
    'What rank_routes() ranks by: the active model if SQL can run it, or else its learned costs, or else the fastest route.';
COMMENT ON COLUMN pathrank.sql_ranker.model_id IS 'Refers to model.id.';
COMMENT ON COLUMN pathrank.sql_ranker.name IS 'Its name, such as ''costs'' or ''fastest''.';
COMMENT ON COLUMN pathrank.sql_ranker.settings IS 'The weights that turn costs into scores; null for a baseline.';
COMMENT ON COLUMN pathrank.sql_ranker.measure IS 'What its searches make least: ''cost'', ''distance'' or ''fuel''.';
COMMENT ON COLUMN pathrank.sql_ranker.noise IS 'That of its layers, if it learned on other noise than the usual.';

CREATE VIEW pathrank.active_edge_cost AS
SELECT edge_id, road_id, source, target, slot, felt.cost_s[slot] AS cost_s, timed.travel_time_s[slot] AS travel_time_s,
       felt.trip_count
FROM pathrank.edge_cost AS felt
JOIN pathrank.edge_cost AS timed USING (edge_id)
JOIN pathrank.edge ON edge.id = edge_id
CROSS JOIN pathrank.time_slot_name
WHERE felt.cost_set_id = (SELECT cost_set_id FROM pathrank.sql_ranker) AND timed.cost_set_id = (SELECT pathrank._time_set());
COMMENT ON VIEW pathrank.active_edge_cost IS 'The active cost set''s edges, a row for each time slot.';
COMMENT ON COLUMN pathrank.active_edge_cost.travel_time_s IS 'How long it takes on average in the slot, with the usual wait at its end.';

CREATE VIEW pathrank.active_turn_cost AS
SELECT turn_id, from_edge, to_edge, slot, cost_s[slot] AS cost_s, step_cost_s[slot] AS step_cost_s,
       (SELECT delay_s FROM pathrank.turn_cost AS timed WHERE cost_set_id = (SELECT pathrank._time_set()) AND turn_id = turn_cost.turn_id)
FROM pathrank.turn_cost
CROSS JOIN pathrank.time_slot_name
WHERE cost_set_id = (SELECT cost_set_id FROM pathrank.sql_ranker);
COMMENT ON VIEW pathrank.active_turn_cost IS
    'The active cost set''s turns, a row for each time slot: the arcs of a graph whose vertices are edges.';

CREATE VIEW pathrank.current_ranking AS
SELECT ranked_path.id, route_query.name AS query_name, driver_id, depart_at, rank, score, probability,
       length_m, travel_time_s, fuel_ml, ranker, in_sample, query_id, trip_id, model_id, edge_ids, geom,
       ranked_path.id AS ogc_fid, chance, known_share, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, note
FROM pathrank.ranked_path
JOIN pathrank.route_query ON route_query.id = query_id AND leg = 0
WHERE model_id = (SELECT id FROM pathrank.model WHERE is_active);
COMMENT ON VIEW pathrank.current_ranking IS 'The active model''s routes for each query, with your own names.';
COMMENT ON COLUMN pathrank.current_ranking.query_name IS 'Your id of the query, or of its trip.';
COMMENT ON COLUMN pathrank.current_ranking.ogc_fid IS 'The key again, under the name that GDAL looks for.';
