ALTER TABLE pathrank.model
    ADD revision integer DEFAULT 0 NOT NULL,
    ADD is_pinned boolean DEFAULT false NOT NULL,
    ADD replaced_id integer REFERENCES pathrank.model (id) ON DELETE SET NULL,
    ADD verdict text;
COMMENT ON COLUMN pathrank.model.revision IS 'Raised when its map or its trips change, so that servers load it again.';
COMMENT ON COLUMN pathrank.model.is_pinned IS 'It was made active by hand, so no update replaces it.';
COMMENT ON COLUMN pathrank.model.replaced_id IS 'The model that was active before it, to which a rollback returns.';
COMMENT ON COLUMN pathrank.model.verdict IS 'Why it did or did not take over; null until that is decided.';
UPDATE pathrank.model SET verdict = '';
-- Training activated the newest winner, so any other active model was chosen by hand.
UPDATE pathrank.model AS chosen SET is_pinned = true
FROM (SELECT * FROM pathrank.model WHERE name = 'default' ORDER BY id DESC LIMIT 1) AS winner
WHERE chosen.is_active AND (winner.figures -> 'beats_fastest')::boolean AND chosen.id <> winner.id
  AND NOT (chosen.kind = 'paper' AND chosen.id > winner.id);

ALTER TABLE pathrank.driven_route ADD rematched_at timestamptz;
COMMENT ON COLUMN pathrank.driven_route.rematched_at IS 'When it took the place of a route that may have been learned.';

CREATE TABLE pathrank.trip_score (
    trip_id bigint PRIMARY KEY REFERENCES pathrank.trip (id) ON DELETE CASCADE,
    model_id integer NOT NULL,
    ranker text NOT NULL,
    similarity float8 NOT NULL,
    time_error float8
);
COMMENT ON TABLE pathrank.trip_score IS 'How the active model did on a new trip, before anything learned from it.';
COMMENT ON COLUMN pathrank.trip_score.trip_id IS 'The trip.';
COMMENT ON COLUMN pathrank.trip_score.model_id IS 'The model, which may since have been pruned.';
COMMENT ON COLUMN pathrank.trip_score.ranker IS 'Its name.';
COMMENT ON COLUMN pathrank.trip_score.similarity IS 'Of its first route and the driven one, 0 to 1.';
COMMENT ON COLUMN pathrank.trip_score.time_error IS 'Of its time for the matched path, as a share of the time taken.';
COMMENT ON COLUMN pathrank.trip.split IS '''training'', ''validation'' or ''test''; set on usable trips, by whole days.';
