CREATE TABLE pathrank.leg_comparison (
    trip_id BIGINT NOT NULL,
    leg INTEGER NOT NULL,
    length_m DOUBLE PRECISION NOT NULL,
    travel_time_s DOUBLE PRECISION NOT NULL,
    fuel_ml DOUBLE PRECISION NOT NULL,
    expected_length_m DOUBLE PRECISION,
    expected_time_s DOUBLE PRECISION,
    expected_fuel_ml DOUBLE PRECISION,
    CONSTRAINT leg_comparison_pkey PRIMARY KEY (trip_id, leg),
    CONSTRAINT leg_comparison_trip_id_fkey FOREIGN KEY(trip_id) REFERENCES pathrank.trip (id) ON DELETE CASCADE
);
COMMENT ON TABLE pathrank.leg_comparison IS 'A trip between two of its stops, beside the route that the fleet would take.';
COMMENT ON COLUMN pathrank.leg_comparison.trip_id IS 'The trip.';
COMMENT ON COLUMN pathrank.leg_comparison.leg IS 'Position in the trip, from 1.';
COMMENT ON COLUMN pathrank.leg_comparison.length_m IS 'Length driven.';
COMMENT ON COLUMN pathrank.leg_comparison.travel_time_s IS 'The usual time of what was driven, so that a jam is no detour.';
COMMENT ON COLUMN pathrank.leg_comparison.fuel_ml IS 'Its estimated fuel.';
COMMENT ON COLUMN pathrank.leg_comparison.expected_length_m IS 'Of the fleet''s route; null where none joins the ends.';
COMMENT ON COLUMN pathrank.leg_comparison.expected_time_s IS 'Of the fleet''s route.';
COMMENT ON COLUMN pathrank.leg_comparison.expected_fuel_ml IS 'Of the fleet''s route.';

CREATE TABLE pathrank.choice_coefficient (
    term TEXT NOT NULL,
    coefficient DOUBLE PRECISION NOT NULL,
    standard_error DOUBLE PRECISION NOT NULL,
    time_covariance DOUBLE PRECISION NOT NULL,
    choices INTEGER NOT NULL,
    CONSTRAINT choice_coefficient_pkey PRIMARY KEY (term)
);
COMMENT ON TABLE pathrank.choice_coefficient IS 'A coefficient of the path-size logit that `pathrank preferences` fits.';
COMMENT ON COLUMN pathrank.choice_coefficient.term IS 'The column of `export choices` that it multiplies.';
COMMENT ON COLUMN pathrank.choice_coefficient.coefficient IS 'By maximum likelihood.';
COMMENT ON COLUMN pathrank.choice_coefficient.standard_error IS 'From the likelihood''s curvature.';
COMMENT ON COLUMN pathrank.choice_coefficient.time_covariance IS 'With the coefficient of travel_time_s.';
COMMENT ON COLUMN pathrank.choice_coefficient.choices IS 'How many choices it was fitted to.';

CREATE TABLE pathrank.edge_use (
    edge_id INTEGER NOT NULL,
    driven_count INTEGER NOT NULL,
    fastest_count INTEGER NOT NULL,
    CONSTRAINT edge_use_pkey PRIMARY KEY (edge_id),
    CONSTRAINT edge_use_edge_id_fkey FOREIGN KEY(edge_id) REFERENCES pathrank.edge (id) ON DELETE CASCADE
);
COMMENT ON TABLE pathrank.edge_use IS 'How often a sample of routes, and the fastest ones between their ends, use an edge.';
COMMENT ON COLUMN pathrank.edge_use.edge_id IS 'The edge.';
COMMENT ON COLUMN pathrank.edge_use.driven_count IS 'Routes that drove it.';
COMMENT ON COLUMN pathrank.edge_use.fastest_count IS 'Fastest routes that lead over it.';
