-- name: legs
SELECT leg, depart_at, arrive_at, arrive_p10_at, arrive_p90_at, rank, ranker, score, probability, chance, known_share, length_m, fuel_ml,
       travel_time_s, travel_time_mean_s, travel_time_p10_s, travel_time_p90_s, note, _road_ids(edge_ids) AS road_ids,
       ST_AsBinary(geom) AS line, edge_ids, start_fraction, end_fraction
FROM _tour(
    ARRAY(SELECT ST_Point(lon, lat, 4326) FROM unnest(%(lon)s::float8[], %(lat)s::float8[]) AS place (lon, lat)),
    ARRAY(SELECT jsonb_populate_record(NULL::snap_rule, rule) FROM unnest(%(rules)s::jsonb[]) AS rule),
    %(service_s)s::float8[], jsonb_populate_record(NULL::question, %(question)s), %(may_turn_round)s
), LATERAL (SELECT (route).*) AS its;
