ALTER TABLE pathrank.trip_source
    ADD load_id integer,
    ADD column_names text[],
    ADD is_read_whole boolean DEFAULT true NOT NULL,
    ADD bookmark jsonb,
    ADD problem text,
    ADD is_set_aside boolean DEFAULT false NOT NULL,
    ADD undone_at timestamptz;
-- One command was one transaction, so its sources have one time.
UPDATE pathrank.trip_source SET load_id = numbered.load_id
FROM (SELECT id, dense_rank() OVER (ORDER BY loaded_at) AS load_id FROM pathrank.trip_source) AS numbered
WHERE trip_source.id = numbered.id;
ALTER TABLE pathrank.trip_source ALTER load_id SET NOT NULL;
CREATE INDEX trip_source_load_id_idx ON pathrank.trip_source (load_id);
COMMENT ON COLUMN pathrank.trip_source.name IS 'The file''s path, or the table''s name; '''' if it may name a forgotten driver.';
COMMENT ON COLUMN pathrank.trip_source.load_id IS 'The load, which is the one command that read it and others.';
COMMENT ON COLUMN pathrank.trip_source.column_names IS 'By which a later source gets the same options.';
COMMENT ON COLUMN pathrank.trip_source.is_read_whole IS 'If not, it is read again when it is next given.';
COMMENT ON COLUMN pathrank.trip_source.bookmark IS 'Of a table: which of its rows were there by then.';
COMMENT ON COLUMN pathrank.trip_source.problem IS 'Why it could not be read; nothing of it is stored.';
COMMENT ON COLUMN pathrank.trip_source.is_set_aside IS 'It has a problem, and has not changed or gone since.';
COMMENT ON COLUMN pathrank.trip_source.undone_at IS 'When its load was undone.';

ALTER TABLE pathrank.trip ADD fix_source_ids integer[];
COMMENT ON COLUMN pathrank.trip.fix_source_ids IS 'The source of each fix, if they are of several.';

-- A file whose trips were all left out as forgotten may bear the driver's name.
UPDATE pathrank.trip_source SET name = '', options = btrim(regexp_replace(options, '--driver=((?! --[a-z-]+=).)*', ''))
WHERE name NOT LIKE 'table:%' AND id IN (SELECT source_id FROM pathrank.source_count WHERE outcome = 'forgotten')
  AND NOT EXISTS (SELECT FROM pathrank.trip WHERE source_id = trip_source.id);

-- Trips that were dated after their own load teach nothing from now on.
WITH unused AS (
    UPDATE pathrank.trip SET status = 'unused', reason = 'dated in the future', split = NULL
    FROM pathrank.trip_source
    WHERE trip_source.id = source_id AND depart_at > greatest(loaded_at, now()) + interval '1 hour'
    RETURNING trip.id
), unasked AS (
    DELETE FROM pathrank.route_query WHERE trip_id IN (SELECT id FROM unused)
)
DELETE FROM pathrank.driven_route WHERE trip_id IN (SELECT id FROM unused);
