-- The trigger drop_costs takes their place.
ALTER TABLE pathrank.edge_cost DROP CONSTRAINT edge_cost_cost_set_id_fkey;
ALTER TABLE pathrank.turn_cost DROP CONSTRAINT turn_cost_cost_set_id_fkey;

CREATE INDEX turn_cost_far_idx ON pathrank.turn_cost (cost_set_id, band, x_m, reach_m) WHERE reach_m >= 5000;
