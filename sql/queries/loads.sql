-- name: next_id
SELECT coalesce(max(load_id), 0) + 1 FROM trip_source;

-- name: last_of_content
-- What last became of a file with this content, and its options then. One that lay off the map may suit today's roads.
SELECT CASE WHEN undone_at IS NOT NULL THEN 'undone'
            WHEN is_read_whole AND NOT EXISTS (SELECT FROM source_count WHERE source_id = id AND outcome = 'off the map') THEN 'loaded'
       END, options
FROM trip_source
WHERE digest = %s AND problem IS NULL
ORDER BY id DESC
LIMIT 1;

-- name: like_this
-- The load and options of the last source with this name or these columns; failing that, of one in this folder whose
-- columns are unknown, or could be found only by its options. Of those with the columns, one beside it comes first.
SELECT load_id, options
FROM trip_source
WHERE load_id < %(load_id)s AND undone_at IS NULL AND problem IS NULL
  AND (name = %(name)s OR column_names = %(column_names)s::text[]
       OR starts_with(name, %(folder)s) AND (column_names IS NULL OR options ~ '--(header|encoding)='))
  AND NOT EXISTS (SELECT FROM source_count WHERE source_id = id AND outcome = 'off the map')
ORDER BY (column_names = %(column_names)s::text[]) IS TRUE DESC, starts_with(name, %(beside)s) IS TRUE DESC, id DESC
LIMIT 1;

-- name: bookmark
SELECT bookmark FROM trip_source WHERE name = %s AND bookmark IS NOT NULL ORDER BY id DESC LIMIT 1;

-- name: add_source
INSERT INTO trip_source (load_id, name, digest, options, column_names) VALUES (%s, %s, %s, %s, %s) RETURNING id;

-- name: finish_sources
UPDATE trip_source
SET reading = read.reading, is_read_whole = read.is_whole, bookmark = read.bookmark,
    row_count = (SELECT coalesce(sum(row_count), 0) FROM source_count WHERE source_id = read.id)
FROM unnest(%s::integer[], %s::text[], %s::boolean[], %s::jsonb[]) AS read (id, reading, is_whole, bookmark)
WHERE trip_source.id = read.id;

-- name: set_aside
INSERT INTO trip_source (load_id, name, digest, options, problem, is_set_aside) VALUES (%s, %s, %s, %s, %s, true);

-- name: waiting_aside
SELECT name, id, digest, options, problem FROM trip_source WHERE is_set_aside ORDER BY id;

-- name: release
UPDATE trip_source SET is_set_aside = false WHERE id = ANY (%s::integer[]);

-- name: without_trips
-- The files that could bear a forgotten driver's name, and whether any of their rows was left out as forgotten.
SELECT id, name, options, EXISTS (SELECT FROM source_count WHERE source_id = id AND outcome = 'forgotten')
FROM trip_source
WHERE EXISTS (SELECT FROM forgotten) AND name <> '' AND NOT EXISTS (SELECT FROM trip WHERE source_id = trip_source.id);

-- name: forgotten_drivers
SELECT DISTINCT driver_digest FROM forgotten WHERE driver_digest IS NOT NULL;

-- name: withhold_names
UPDATE trip_source SET name = kept.name, options = kept.options, is_set_aside = false,
                       problem = CASE WHEN problem IS NOT NULL THEN 'it could not be read' END
FROM unnest(%s::integer[], %s::text[], %s::text[]) AS kept (id, name, options)
WHERE trip_source.id = kept.id;

-- name: list
SELECT load_id AS id, min(loaded_at) AS loaded_at, coalesce(sum(trips), 0)::bigint AS trips,
       coalesce(array_agg(name ORDER BY id) FILTER (WHERE problem IS NULL), '{}') AS sources,
       coalesce(array_agg(DISTINCT options) FILTER (WHERE options <> '' AND problem IS NULL), '{}') AS options,
       count(undone_at) AS undone_sources,
       coalesce(array_agg(problem ORDER BY id) FILTER (WHERE problem IS NOT NULL), '{}') AS set_aside
FROM trip_source
LEFT JOIN (SELECT source_id AS id, count(*) AS trips FROM trip GROUP BY 1) AS counted USING (id)
GROUP BY load_id
ORDER BY load_id;

-- name: last_with_trips
SELECT load_id FROM trip_source WHERE EXISTS (SELECT FROM trip WHERE source_id = trip_source.id) ORDER BY load_id DESC LIMIT 1;

-- name: to_undo
-- A load and its sources; or the newest load of a file, a table or what is in a folder, and those sources.
SELECT load_id, array_agg(id), bool_or(starts_with(name, 'table:'))
FROM trip_source
WHERE undone_at IS NULL AND problem IS NULL AND (
    load_id = %(load_id)s OR name = ANY (%(names)s::text[]) OR starts_with(name, %(folder)s) OR starts_with(name, %(table)s)
)
GROUP BY load_id
ORDER BY load_id DESC
LIMIT 1;

-- name: shared_trips
SELECT coalesce(array_agg(id), '{}') FROM trip
WHERE fix_source_ids && %(source_ids)s::integer[] AND NOT fix_source_ids <@ %(source_ids)s::integer[];

-- name: mark_undone
-- Rows that these and later loads left out as copies may now be missing, so their sources are read again when next
-- given: a table from where it stood before.
WITH uncounted AS (
    DELETE FROM source_count WHERE source_id = ANY (%(source_ids)s::integer[])
), taught AS (
    UPDATE model SET saw_undone_fixes = true
    WHERE trip_ids && %(shortened_ids)s::bigint[]
      AND created_at >= (SELECT min(loaded_at) FROM trip_source WHERE id = ANY (%(source_ids)s::integer[]))
)
UPDATE trip_source
SET undone_at = CASE WHEN id = ANY (%(source_ids)s::integer[]) THEN now() END, is_read_whole = false, bookmark = NULL
WHERE load_id >= %(load_id)s AND undone_at IS NULL AND (
    id = ANY (%(source_ids)s::integer[]) OR id IN (SELECT source_id FROM source_count WHERE outcome = 'already loaded')
    OR bookmark IS NOT NULL AND name IN (SELECT name FROM trip_source WHERE id = ANY (%(source_ids)s::integer[]))
);
