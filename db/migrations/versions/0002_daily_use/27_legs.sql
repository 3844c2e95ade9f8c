ALTER TABLE pathrank.driven_route
    ADD leg integer DEFAULT 0 NOT NULL,
    ADD start_s double precision DEFAULT 0 NOT NULL,
    DROP CONSTRAINT driven_route_pkey,
    ADD CONSTRAINT driven_route_pkey PRIMARY KEY (trip_id, leg);
COMMENT ON TABLE pathrank.driven_route IS
    'A route that a usable trip teaches: its path with short spurs erased, or one leg of a round.';
COMMENT ON COLUMN pathrank.driven_route.leg IS '0 for a whole trip; the legs of a round count from 1.';
COMMENT ON COLUMN pathrank.driven_route.start_s IS 'Seconds after the trip''s departure at which the leg began.';

ALTER TABLE pathrank.route_query
    ADD leg integer DEFAULT 0 NOT NULL,
    DROP CONSTRAINT route_query_trip_id_key,
    ADD CONSTRAINT route_query_trip_id_leg_key UNIQUE (trip_id, leg);
COMMENT ON COLUMN pathrank.route_query.leg IS 'As in driven_route. The queries of legs serve only to train and judge models.';
