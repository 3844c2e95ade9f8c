ALTER TABLE pathrank.cost_set ADD time_profile jsonb;
COMMENT ON COLUMN pathrank.cost_set.time_profile IS
    'How its times vary by the hour of the week, and how sure they are. Null if none were learned.';
ALTER TABLE pathrank.turn_cost ADD delay_s real DEFAULT 0 NOT NULL;
COMMENT ON COLUMN pathrank.turn_cost.delay_s IS
    'How much longer than usual the edge that is left takes before this turn; negative if less.';
ALTER TABLE pathrank.trip_score ADD is_time_covered boolean;
COMMENT ON COLUMN pathrank.trip_score.is_time_covered IS 'Whether the time taken lay between its 10th and 90th percentile.';
ALTER TABLE pathrank.ranked_path ADD travel_time_p10_s float8, ADD travel_time_p90_s float8;
COMMENT ON COLUMN pathrank.ranked_path.travel_time_p10_s IS '1 trip in 10 takes less; null until times are learned.';
COMMENT ON COLUMN pathrank.ranked_path.travel_time_p90_s IS '1 trip in 10 takes more; null until times are learned.';
