ALTER TABLE pathrank.network
    ADD vehicle_height_m double precision,
    ADD vehicle_width_m double precision,
    ADD vehicle_length_m double precision,
    ADD vehicle_weight_t double precision,
    ADD reader_version integer DEFAULT 1 NOT NULL;
COMMENT ON COLUMN pathrank.network.vehicle_height_m IS 'The vehicle''s height; null for a car''s.';
COMMENT ON COLUMN pathrank.network.vehicle_width_m IS 'The vehicle''s width; null for a car''s.';
COMMENT ON COLUMN pathrank.network.vehicle_length_m IS 'The vehicle''s length; null for a car''s.';
COMMENT ON COLUMN pathrank.network.vehicle_weight_t IS 'The vehicle''s laden weight in tonnes; null for a car''s.';
COMMENT ON COLUMN pathrank.network.reader_version IS 'Which rules the source was read by.';

ALTER TABLE pathrank.edge ADD forbidden_by text;
COMMENT ON COLUMN pathrank.edge.forbidden_by IS
    'Why the vehicle may not use it: ''height'', ''width'', ''length'', ''weight'' or ''access''; null where it may. Trips are matched to such an edge, but no turn leads onto it or off it.';

CREATE TABLE pathrank.forbidden_turn (
    from_edge integer NOT NULL,
    to_edge integer NOT NULL,
    angle_deg double precision NOT NULL,
    is_u_turn boolean NOT NULL,
    penalty_s double precision NOT NULL,
    forbidden_by text,
    CONSTRAINT forbidden_turn_pkey PRIMARY KEY (from_edge, to_edge)
);
COMMENT ON TABLE pathrank.forbidden_turn IS 'A move that a car may make and the vehicle may not. Only matching uses it.';
COMMENT ON COLUMN pathrank.forbidden_turn.from_edge IS 'The edge that is left.';
COMMENT ON COLUMN pathrank.forbidden_turn.to_edge IS 'The edge that is entered.';
COMMENT ON COLUMN pathrank.forbidden_turn.angle_deg IS 'As in turn.';
COMMENT ON COLUMN pathrank.forbidden_turn.is_u_turn IS 'As in turn.';
COMMENT ON COLUMN pathrank.forbidden_turn.penalty_s IS 'As in turn, and more at the border of what is permitted.';
COMMENT ON COLUMN pathrank.forbidden_turn.forbidden_by IS 'As in edge, for a barrier between the edges; null where there is none.';
