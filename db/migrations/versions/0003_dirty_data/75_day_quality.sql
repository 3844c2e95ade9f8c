CREATE TABLE pathrank.day_quality (
    day date NOT NULL,
    trips bigint NOT NULL,
    matched_share float8 NOT NULL,
    scored_trips bigint NOT NULL,
    agreement float8,
    timed_trips bigint NOT NULL,
    time_error float8,
    model_id integer,
    ranker text,
    time_covered float8,
    CONSTRAINT day_quality_pkey PRIMARY KEY (day)
);
COMMENT ON TABLE pathrank.day_quality IS 'The rows of quality_by_day, as an update left them. Any change of their trips empties it.';
COMMENT ON COLUMN pathrank.day_quality.day IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.trips IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.matched_share IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.scored_trips IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.agreement IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.timed_trips IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.time_error IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.model_id IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.ranker IS 'As in quality_by_day.';
COMMENT ON COLUMN pathrank.day_quality.time_covered IS 'As in quality_by_day.';

CREATE INDEX trip_end_idx ON pathrank.trip (coalesce(arrive_at, depart_at));
CREATE INDEX driven_route_rematched_idx ON pathrank.driven_route (rematched_at) WHERE rematched_at IS NOT NULL;
