-- Routes and trips as layers. A view has no primary key, so each starts with a unique integer: QGIS takes the
-- first column as the key, and GDAL the one named ogc_fid.

CREATE VIEW pathrank.best_route AS
SELECT query_id AS ogc_fid, query_id, query_name, driver_id, depart_at, score, probability,
       length_m, travel_time_s, fuel_ml, ranker, trip_id, in_sample, geom, chance, known_share, travel_time_p10_s, travel_time_p90_s,
       travel_time_mean_s, note
FROM pathrank.current_ranking
WHERE rank = 1;
COMMENT ON VIEW pathrank.best_route IS 'The active model''s first route for each query, asked or made from a trip.';
COMMENT ON COLUMN pathrank.best_route.ogc_fid IS 'Key; equal to query_id, so it outlasts a change of model.';

CREATE VIEW pathrank.trip_comparison AS
SELECT trip.id AS ogc_fid, trip.id AS trip_id, trip.name AS trip_name, trip.driver_id, trip.depart_at, trip.reason,
       driven.length_m AS driven_length_m, expected.length_m AS expected_length_m,
       coalesce(
           times_s[cardinality(times_s)] - times_s[1],
           nullif(date_part('epoch', CASE WHEN piece = 1 AND break_reason IS NULL THEN arrive_at - trip.depart_at END), 0)
       ) AS driven_time_s,
       expected.travel_time_s AS expected_time_s,
       (
           SELECT sum((to_fraction - from_fraction) * edge.fuel_ml)
           FROM pathrank._path_pieces(driven.edge_ids, driven.start_fraction, driven.end_fraction)
           JOIN pathrank.edge ON edge.id = edge_id
       ) AS driven_fuel_ml,
       expected.fuel_ml AS expected_fuel_ml,
       pathrank.path_similarity(
           driven.edge_ids, expected.edge_ids,
           driven.start_fraction, driven.end_fraction, expected.start_fraction, expected.end_fraction
       ) AS similarity,
       expected.in_sample, driven.geom
FROM pathrank.trip
-- A trip's query joins the ends of its longest piece, so that piece is what the expected route compares with.
CROSS JOIN LATERAL (
    SELECT * FROM pathrank.matched_path WHERE trip_id = trip.id ORDER BY length_m DESC, piece LIMIT 1
) AS driven
LEFT JOIN pathrank.route_query ON route_query.trip_id = trip.id AND leg = 0
LEFT JOIN pathrank.ranked_path AS expected
    ON query_id = route_query.id AND rank = 1 AND model_id = (SELECT id FROM pathrank.model WHERE is_active);
COMMENT ON VIEW pathrank.trip_comparison IS
    'Each matched trip (its longest piece) beside the active model''s first route between the same ends. '
    'What is expected is null until the trip is ranked, and for a round or an unused trip.';
COMMENT ON COLUMN pathrank.trip_comparison.ogc_fid IS 'Key; equal to trip_id.';
COMMENT ON COLUMN pathrank.trip_comparison.trip_name IS 'Your id of the trip.';
COMMENT ON COLUMN pathrank.trip_comparison.reason IS 'Why the trip is unused, and so has no expected route.';
COMMENT ON COLUMN pathrank.trip_comparison.driven_length_m IS 'Length of the matched path, spurs included.';
COMMENT ON COLUMN pathrank.trip_comparison.expected_length_m IS 'Length of the first route.';
COMMENT ON COLUMN pathrank.trip_comparison.driven_time_s IS 'Time taken, stops included; null without times.';
COMMENT ON COLUMN pathrank.trip_comparison.expected_time_s IS 'Expected time of the first route.';
COMMENT ON COLUMN pathrank.trip_comparison.driven_fuel_ml IS 'Estimated fuel for the matched path, at the speeds from ingest.';
COMMENT ON COLUMN pathrank.trip_comparison.expected_fuel_ml IS 'The same estimate for the first route.';
COMMENT ON COLUMN pathrank.trip_comparison.similarity IS 'Of the matched path and the first route, 0 to 1.';

CREATE VIEW pathrank.driver_comparison AS
SELECT pathrank._driver_key(driver_id) AS ogc_fid, driver_id, count(*) AS trips,
       sum(driven_length_m) AS driven_length_m, sum(expected_length_m) AS expected_length_m,
       sum(driven_time_s) AS driven_time_s,
       sum(expected_time_s) FILTER (WHERE driven_time_s IS NOT NULL) AS expected_time_s,
       sum(driven_fuel_ml) AS driven_fuel_ml, sum(expected_fuel_ml) AS expected_fuel_ml,
       avg(similarity) AS mean_similarity
FROM pathrank.trip_comparison
WHERE expected_length_m IS NOT NULL
GROUP BY driver_id;
COMMENT ON VIEW pathrank.driver_comparison IS 'Totals of trip_comparison by driver, over the trips that are ranked.';
COMMENT ON COLUMN pathrank.driver_comparison.ogc_fid IS 'Key, made from driver_id.';
COMMENT ON COLUMN pathrank.driver_comparison.driver_id IS 'Your id of the driver; null for the trips that name none.';
COMMENT ON COLUMN pathrank.driver_comparison.trips IS 'How many trips the totals cover.';
COMMENT ON COLUMN pathrank.driver_comparison.driven_length_m IS 'Length driven.';
COMMENT ON COLUMN pathrank.driver_comparison.expected_length_m IS 'Length of the first routes.';
COMMENT ON COLUMN pathrank.driver_comparison.driven_time_s IS 'Time taken by the trips that have times.';
COMMENT ON COLUMN pathrank.driver_comparison.expected_time_s IS 'Time expected for those same trips.';
COMMENT ON COLUMN pathrank.driver_comparison.driven_fuel_ml IS 'Estimated fuel for what was driven.';
COMMENT ON COLUMN pathrank.driver_comparison.expected_fuel_ml IS 'Estimated fuel for the first routes.';
COMMENT ON COLUMN pathrank.driver_comparison.mean_similarity IS 'Of what was driven and the first route, 0 to 1.';
