-- Detours and preferences, in the numbers that people quote.

CREATE VIEW pathrank.trip_detour AS
SELECT trip.id AS ogc_fid, trip.id AS trip_id, trip.name AS trip_name, driver_id, depart_at, legs, length_m,
       length_m - expected_length_m AS extra_length_m, travel_time_s - expected_time_s AS extra_time_s,
       fuel_ml - expected_fuel_ml AS extra_fuel_ml, excess,
       percent_rank() OVER (PARTITION BY size_class ORDER BY excess) AS unusualness,
       (SELECT ST_Collect(geom ORDER BY piece) FROM pathrank.matched_path WHERE trip_id = trip.id)::geometry(MultiLineString, 4326) AS geom
FROM (
    SELECT *, ntile((SELECT least(5, 1 + count(*) / 300) FROM pathrank.leg_comparison)::integer) OVER (ORDER BY expected_length_m, trip_id) AS size_class,
           -- A fast ring road is longer and a shortcut slower; a detour is both. The constants spare very short trips.
           least((length_m + 200) / (expected_length_m + 200), (travel_time_s + 30) / (expected_time_s + 30)) - 1 AS excess
    FROM (
        SELECT trip_id, count(*) AS legs, sum(length_m) AS length_m, sum(travel_time_s) AS travel_time_s, sum(fuel_ml) AS fuel_ml,
               sum(expected_length_m) AS expected_length_m, sum(expected_time_s) AS expected_time_s,
               sum(expected_fuel_ml) AS expected_fuel_ml
        FROM pathrank.leg_comparison WHERE expected_length_m IS NOT NULL GROUP BY trip_id
    ) AS summed
) AS compared
JOIN pathrank.trip ON trip.id = trip_id;
COMMENT ON VIEW pathrank.trip_detour IS
    'Each compared trip, and how far it went out of its way. `pathrank detours` and updates fill it.';
COMMENT ON COLUMN pathrank.trip_detour.ogc_fid IS 'Key; equal to trip_id.';
COMMENT ON COLUMN pathrank.trip_detour.trip_name IS 'Your id of the trip.';
COMMENT ON COLUMN pathrank.trip_detour.legs IS 'How many legs between stops were compared.';
COMMENT ON COLUMN pathrank.trip_detour.length_m IS 'Their length.';
COMMENT ON COLUMN pathrank.trip_detour.extra_length_m IS 'Over the fleet''s routes between the same stops.';
COMMENT ON COLUMN pathrank.trip_detour.extra_time_s IS 'The same, in usual travel time.';
COMMENT ON COLUMN pathrank.trip_detour.extra_fuel_ml IS 'The same, in estimated fuel.';
COMMENT ON COLUMN pathrank.trip_detour.excess IS 'The share by which it is both longer and slower than those routes.';
COMMENT ON COLUMN pathrank.trip_detour.unusualness IS 'The share of trips of like length that have a smaller excess.';

CREATE VIEW pathrank.driver_detour AS
SELECT pathrank._driver_key(driver_id) AS ogc_fid, driver_id, trips, extra_length_m, extra_time_s, extra_fuel_ml, excess,
       excess - margin AS excess_low, excess + margin AS excess_high, coalesce(excess - margin > fleet_excess, false) AS is_above_fleet
FROM (
    SELECT driver_id, count(*) AS trips, sum(extra_length_m) AS extra_length_m, sum(extra_time_s) AS extra_time_s,
           sum(extra_fuel_ml) AS extra_fuel_ml, avg(excess) AS excess, min(fleet_excess) AS fleet_excess,
           -- Student's t for 95%, nearly. A few trips that happen to agree are not trusted to vary less than the fleet's.
           CASE WHEN count(*) > 3 THEN
               (1.96 + 2.4 / (count(*) - 1) + 3.8 / (count(*) - 1) ^ 2) * greatest(stddev(excess), min(fleet_deviation)) / sqrt(count(*))
           END AS margin
    FROM (SELECT driver_id, extra_length_m, extra_time_s, extra_fuel_ml, excess,
                 avg(excess) OVER () AS fleet_excess, stddev(excess) OVER () AS fleet_deviation FROM pathrank.trip_detour) AS trip
    GROUP BY driver_id
) AS summed;
COMMENT ON VIEW pathrank.driver_detour IS 'Totals of trip_detour by driver, with an interval.';
COMMENT ON COLUMN pathrank.driver_detour.ogc_fid IS 'Key, made from driver_id.';
COMMENT ON COLUMN pathrank.driver_detour.driver_id IS 'Your id of the driver; null for the trips that name none.';
COMMENT ON COLUMN pathrank.driver_detour.trips IS 'How many trips the totals cover.';
COMMENT ON COLUMN pathrank.driver_detour.extra_length_m IS 'In all.';
COMMENT ON COLUMN pathrank.driver_detour.extra_time_s IS 'In all.';
COMMENT ON COLUMN pathrank.driver_detour.extra_fuel_ml IS 'In all.';
COMMENT ON COLUMN pathrank.driver_detour.excess IS 'The mean of the trips''.';
COMMENT ON COLUMN pathrank.driver_detour.excess_low IS 'The lower end of its 95% interval; null with 3 trips or fewer.';
COMMENT ON COLUMN pathrank.driver_detour.excess_high IS 'The upper end.';
COMMENT ON COLUMN pathrank.driver_detour.is_above_fleet IS 'The whole interval lies above the fleet''s mean.';

CREATE VIEW pathrank.route_preference AS
SELECT term, own.coefficient, own.standard_error,
       ratio + (term LIKE '%\_s')::integer AS equivalent,
       sqrt(greatest(0, own.standard_error ^ 2 - 2 * ratio * own.time_covariance + (ratio * time.standard_error) ^ 2))
           / -time.coefficient * (ratio IS NOT NULL OR NULL)::integer AS equivalent_error,
       CASE WHEN ratio IS NULL THEN NULL
            WHEN term LIKE '%\_turns' THEN format('a %s turn counts as %s s', split_part(term, '_', 1), round(ratio))
            ELSE format('a minute on a %s road counts as %s', split_part(term, '_', 1), round(1 + ratio::numeric, 2)) END AS meaning,
       own.choices
FROM pathrank.choice_coefficient AS own
LEFT JOIN (SELECT coefficient, standard_error FROM pathrank.choice_coefficient WHERE term = 'travel_time_s') AS time ON true,
-- Nothing can be said in seconds unless drivers clearly mind time.
LATERAL (
    SELECT CASE WHEN time.coefficient < -2 * time.standard_error AND term NOT IN ('travel_time_s', 'log_path_size')
                THEN own.coefficient / time.coefficient END
) AS against_time (ratio);
COMMENT ON VIEW pathrank.route_preference IS 'What drivers prefer, by the path-size logit that `pathrank preferences` fits.';
COMMENT ON COLUMN pathrank.route_preference.equivalent IS
    'Seconds for a turn; for a class of road, minutes on a secondary or tertiary one for a minute there.';
COMMENT ON COLUMN pathrank.route_preference.equivalent_error IS 'Its standard error.';
COMMENT ON COLUMN pathrank.route_preference.meaning IS 'The equivalent in words.';
