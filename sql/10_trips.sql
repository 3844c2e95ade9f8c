CREATE VIEW pathrank.ingested_rows AS
SELECT source.name AS source, source.loaded_at, counted.outcome, counted.row_count, counted.fix_count, counted.source_id
FROM pathrank.trip_source AS source
JOIN pathrank.source_count AS counted ON counted.source_id = source.id;

COMMENT ON VIEW pathrank.ingested_rows IS 'What became of every row of every file of trips.';
COMMENT ON COLUMN pathrank.ingested_rows.source IS 'The file''s path, or the table''s name.';
COMMENT ON COLUMN pathrank.ingested_rows.row_count IS 'Rows with this outcome.';

CREATE VIEW pathrank.trip_fix AS
SELECT trip.name AS trip_name,
       trip.driver_id,
       fix.path[1] AS position,
       trip.depart_at + make_interval(secs => ST_M(fix.geom)) AS recorded_at,
       ST_Force2D(fix.geom)::geometry(Point, 4326) AS geom,
       trip.id AS trip_id
FROM pathrank.trip
CROSS JOIN LATERAL ST_DumpPoints(trip.fixes) AS fix;

COMMENT ON VIEW pathrank.trip_fix IS 'A row for each stored GPS fix.';
COMMENT ON COLUMN pathrank.trip_fix.trip_name IS 'Your id of the trip.';
COMMENT ON COLUMN pathrank.trip_fix.position IS 'Position in the trip, from 1.';
COMMENT ON COLUMN pathrank.trip_fix.recorded_at IS 'Its time, or the departure where only that is known.';
COMMENT ON COLUMN pathrank.trip_fix.geom IS 'Where it was.';
COMMENT ON COLUMN pathrank.trip_fix.trip_id IS 'Refers to trip.id.';
