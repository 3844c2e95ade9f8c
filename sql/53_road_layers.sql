-- Roads as layers: what drivers make of them, how many use them, and vector tiles.

CREATE FUNCTION pathrank._usual_cost_ratio(cost_set_id integer, slot integer) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE
-- Up to 1,000 evenly spaced ids are a sample that the index finds.
RETURN (
    SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY cost_s[slot] / nullif(travel_time_s[slot], 0))
    FROM pathrank.edge_cost
    WHERE edge_cost.cost_set_id = _usual_cost_ratio.cost_set_id AND edge_id = ANY (ARRAY(
        SELECT generate_series(1, max(id), 1 + max(id) / 1000) FROM pathrank.edge
    ))
);
COMMENT ON FUNCTION pathrank._usual_cost_ratio IS
    'Cost over time on the median edge. Costs have no natural scale, so roads are judged against this.';

CREATE FUNCTION pathrank._road_verdict(driven_count float8, fastest_count float8) RETURNS text
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN coalesce(driven_count + fastest_count, 0) < 10 THEN NULL
            WHEN abs(driven_count - fastest_count) < 2 * sqrt(driven_count + fastest_count) THEN 'neutral'
            WHEN driven_count >= 1.5 * fastest_count THEN 'favoured' WHEN fastest_count >= 1.5 * driven_count THEN 'avoided'
            ELSE 'neutral' END;
COMMENT ON FUNCTION pathrank._road_verdict IS 'What "favoured" and "avoided" mean, in road_preference and on the map.';

CREATE VIEW pathrank.road_preference AS
SELECT edge.id AS ogc_fid, edge.id AS edge_id, road_id, name, road_class, trip_count, felt_ratio,
       pathrank._road_verdict(driven_count, fastest_count) AS verdict,
       length_m, (
           SELECT travel_time_s[1]::float8 FROM pathrank.edge_cost WHERE cost_set_id = (SELECT pathrank._time_set()) AND edge_id = edge.id
       ) AS travel_time_s, geom, driven_count, fastest_count
FROM pathrank.edge
JOIN pathrank.edge_cost ON edge_id = edge.id AND cost_set_id = (SELECT cost_set_id FROM pathrank.sql_ranker)
LEFT JOIN pathrank.edge_use ON edge_use.edge_id = edge.id
CROSS JOIN (SELECT pathrank._usual_cost_ratio(cost_set_id, 1) FROM pathrank.sql_ranker LIMIT 1) AS usual (ratio)
CROSS JOIN LATERAL (SELECT cost_s[1] / nullif(edge_cost.travel_time_s[1], 0) / usual.ratio) AS felt (felt_ratio)
WHERE edge.id = original_id;
COMMENT ON VIEW pathrank.road_preference IS
    'Each direction of each link, and whether drivers take it more or less often than the fastest routes would.';
COMMENT ON COLUMN pathrank.road_preference.ogc_fid IS 'Key; equal to edge_id.';
COMMENT ON COLUMN pathrank.road_preference.trip_count IS 'Trips that drove it. With few, felt_ratio rests on roads like it.';
COMMENT ON COLUMN pathrank.road_preference.felt_ratio IS 'A minute here weighs as much as this many on the median road.';
COMMENT ON COLUMN pathrank.road_preference.verdict IS
    '''favoured'' or ''avoided'' where one of driven_count and fastest_count is 1.5 times the other, beyond chance; '
    'else ''neutral''. Null where they add up to less than 10.';
COMMENT ON COLUMN pathrank.road_preference.driven_count IS 'Of up to 20,000 driven routes, those that took it.';
COMMENT ON COLUMN pathrank.road_preference.fastest_count IS 'Of the fastest routes between the same ends, those that lead over it.';

CREATE VIEW pathrank.road_flow AS
SELECT edge.id AS ogc_fid, edge.id AS edge_id, road_id, name, road_class,
       coalesce(predicted.trips, 0) AS predicted_trips, observed.trip_count AS observed_trips, geom
FROM pathrank.edge
LEFT JOIN (
    -- A baseline gives no probabilities, so all of a query's trips take its first route.
    SELECT original_id, sum(least(route_query.trip_count, 1e9) * coalesce(probability, (rank = 1)::integer)) AS trips
    FROM pathrank.asked_ranking
    JOIN pathrank.route_query ON route_query.id = query_id
    CROSS JOIN LATERAL unnest(edge_ids) AS step (edge_id)
    JOIN pathrank.edge ON edge.id = step.edge_id
    GROUP BY original_id
) AS predicted ON predicted.original_id = edge.id
LEFT JOIN pathrank.edge_cost AS observed
    ON observed.edge_id = edge.id AND cost_set_id = (SELECT max(id) FROM pathrank.cost_set WHERE purpose = 'final')
WHERE edge.id = edge.original_id;
COMMENT ON VIEW pathrank.road_flow IS 'Each direction of each link, with its predicted and its observed trips.';
COMMENT ON COLUMN pathrank.road_flow.ogc_fid IS 'Key; equal to edge_id.';
COMMENT ON COLUMN pathrank.road_flow.predicted_trips IS
    'The trip_count of each asked query, spread over its routes by their probability, and summed.';
COMMENT ON COLUMN pathrank.road_flow.observed_trips IS
    'Usable trips that drove it, as counted when costs were last learned; null until they are.';

CREATE FUNCTION pathrank._road_tile(z integer, x integer, y integer, slot integer DEFAULT 1) RETURNS bytea
LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT AS $$
DECLARE
    tile geometry := ST_TileEnvelope(z, x, y);
    -- Lines are drawn wide, so those just outside the tile show in it.
    area geometry := ST_Expand(ST_Transform(tile, 4326), 360 / 2 ^ z / 64);
    set_id integer := (SELECT cost_set_id FROM sql_ranker);
    usual_ratio float8 := _usual_cost_ratio(set_id, slot);
BEGIN
    RETURN (
        SELECT ST_AsMVT(drawn, 'roads' ORDER BY size)
        FROM (
            SELECT road_id, name, size, coalesce(id < reverse_id, true) AS is_first_direction, trip_count,
                   round((cost_s[slot] / nullif(travel_time_s[slot], 0) / usual_ratio)::numeric, 2)::real AS felt_ratio,
                   _road_verdict(driven_count, fastest_count) AS verdict, driven_count, fastest_count,
                   ST_AsMVTGeom(ST_Transform(geom, 3857), tile, 4096, 64) AS geom
            FROM (
                SELECT id, reverse_id, road_id, name, geom,
                       CASE replace(road_class, '_link', '')
                           WHEN 'motorway' THEN 5 WHEN 'trunk' THEN 5 WHEN 'primary' THEN 4 WHEN 'secondary' THEN 3
                           WHEN 'tertiary' THEN 2 WHEN 'road' THEN 2 WHEN 'service' THEN 0 WHEN 'track' THEN 0 ELSE 1
                       END AS size
                FROM edge
                WHERE geom && area AND id = original_id
                ORDER BY size DESC, length_m DESC
                LIMIT 30000
            ) AS road
            JOIN edge_cost ON cost_set_id = set_id AND edge_cost.edge_id = road.id
            LEFT JOIN edge_use ON edge_use.edge_id = road.id
            WHERE size > 0 OR z >= 13 OR trip_count > 0
        ) AS drawn
    );
END $$;
COMMENT ON FUNCTION pathrank._road_tile IS
    'A Mapbox vector tile with the layer "roads": its 30,000 biggest edges, with their verdict, and felt_ratio in a time slot. '
    'Service roads and tracks that no trip drove appear from zoom 13.';
