ALTER TABLE pathrank.trip ADD is_surplus boolean DEFAULT false NOT NULL;
COMMENT ON COLUMN pathrank.trip.is_surplus IS 'Its vehicle, route or day has its share of trips without it, so nothing learns from it.';
CREATE INDEX trip_state_idx ON pathrank.trip (status, is_surplus, split, reason);
COMMENT ON COLUMN pathrank.trip.split IS '''training'', ''validation'' or ''test''; set by whole days, on usable trips that are no surplus.';

ALTER TABLE pathrank.model ADD saw_undone_fixes boolean DEFAULT false NOT NULL;
COMMENT ON COLUMN pathrank.model.saw_undone_fixes IS 'One of its trips has since lost the fixes of a load that was undone.';

-- An update's versions had copies of the figures of their full training, whose twin keeps them.
UPDATE pathrank.model SET figures = '{}'
FROM pathrank.model AS twin
WHERE twin.id = model.held_out_id AND twin.created_at < model.created_at;
-- Test trips took part in this lead.
UPDATE pathrank.model SET figures = figures - 'lead_over_costs' WHERE figures ? 'lead_over_costs';

-- The model `costs` has one set of weights, with what the first release's lacked.
UPDATE pathrank.model
SET settings = settings - 'weights_in_sql' || jsonb_build_object(
    'weights', '{"from_heading_weight": 0, "to_heading_weight": 0, "chance_weights": [0.6, 0.6, -0.05, -1.0]}' || (settings -> 'weights_in_sql')
)
WHERE kind = 'costs';
UPDATE pathrank.model
SET settings = '{"chance_weights": [0.6, 0.6, -0.05, -1.0], "fewest_precedents": []}' || settings
    || jsonb_build_object('network', (settings -> 'network') - 'dropout' || '{"move_features": 70, "choice_features": 52, "is_recurrent": true}')
WHERE kind = 'sequence';
-- A model keeps the noise that it learned on. Only the first release searched 17 layers by learned costs.
UPDATE pathrank.candidate_set SET strategy = strategy || '{"noise": 0.7}' WHERE strategy @> '{"layers": 17, "past_paths": 8}';
