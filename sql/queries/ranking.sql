-- name: stored_choices
-- A CandidateRow for each candidate of the given queries, in the order given.
WITH asked AS MATERIALIZED (
    SELECT place, question.*
    FROM unnest(%s::bigint[]) WITH ORDINALITY AS chosen (id, place)
    JOIN route_query USING (id), _ranker_inputs(id, trip_id, origin, destination, depart_at, driver_id) AS question
)
SELECT cost_set_id, asked.*, votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m, label,
       array_send(edge_ids) AS edge_ids, start_error_deg, end_error_deg, layer_bits
FROM asked
JOIN candidate_set ON candidate_set.id = %s
CROSS JOIN LATERAL (
    SELECT * FROM candidate_path WHERE candidate_set_id = candidate_set.id AND query_id = asked.query_id ORDER BY position
) AS candidate
ORDER BY place, position;

-- name: fresh_choices
-- The same for questions that are not stored, whose query_id is their place from 1. Paths that another router proposed join the
-- candidates, each row with the numbers of those that it stands for. One that we found too keeps its votes, and any other gets one.
WITH asked AS MATERIALIZED (
    SELECT cost_set_id, strategy ->> 'measure' AS measure, question, inputs.*
    FROM candidate_set, unnest(%(questions)s::jsonb[]) WITH ORDINALITY AS given (fields, place),
         jsonb_populate_record(NULL::question, fields) AS question,
         _ranker_inputs(place, trip_id, origin, destination, depart_at, driver_id) AS inputs
    WHERE candidate_set.id = %(candidate_set_id)s
), path AS (
    SELECT query_number::bigint AS query_id, NULL::bigint AS number, votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m,
           edge_ids, start_error_deg, end_error_deg, layer_bits
    FROM candidate_set, _find_candidates(ARRAY(SELECT question FROM asked ORDER BY query_id), cost_set_id, strategy)
    WHERE candidate_set.id = %(candidate_set_id)s
    UNION ALL
    SELECT query_id, number, 0, _path_cost(edge_ids::integer[], start_fraction, end_fraction, _routing(cost_set_id, slot, measure)),
           start_fraction, end_fraction, 0, 0, edge_ids::integer[], NULL, NULL, 0
    FROM unnest(%(places)s::bigint[], %(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
        WITH ORDINALITY AS proposed (query_id, edge_ids, start_fraction, end_fraction, number)
    JOIN asked USING (query_id)
)
SELECT cost_set_id, trip_id, slot, driver, from_lon, from_lat, to_lon, to_lat, NULL::float8 AS label, different.*
FROM (
    SELECT query_id, array_remove(array_agg(number), NULL) AS numbers, greatest(sum(votes), sign(count(number))::integer) AS votes,
           min(cost) AS cost, array_send(edge_ids) AS edge_ids, avg(start_fraction) AS start_fraction, avg(end_fraction) AS end_fraction,
           min(start_gap_m) AS start_gap_m, min(end_gap_m) AS end_gap_m, min(start_error_deg) AS start_error_deg, min(end_error_deg) AS end_error_deg,
           bit_or(layer_bits) | (count(number) > 0 AND bit_or(layer_bits) & ((1 << _layers_for(1)) - 1) = 0)::integer AS layer_bits
    FROM path
    GROUP BY query_id, path.edge_ids
) AS different
JOIN asked USING (query_id)
ORDER BY query_id, cost, edge_ids;

-- name: choose
-- A row for each candidate of some queries, whose arrays come as text. Without merits, the model `costs` judges them here.
SELECT coalesce(rank, 0), merit, weight, probability, chance, chance_inputs[1], chance_inputs[2], chance_inputs[3], chance_inputs[4]
FROM unnest(%(choice_sets)s::choice_set[]) WITH ORDINALITY AS choices, LATERAL (
    SELECT (similarity, lengths_m, costs, layer_bits, has_from_heading, has_to_heading)::choice_set OFFSET 0
) AS its (choice_set), _choose_routes(
    choice_set, coalesce((%(judgements)s::judgement[])[ordinality], _judge_by_costs(choice_set, %(model)s, _layers_for(%(k)s))), %(k)s
)
ORDER BY ordinality, place;

-- name: path_totals
-- Each path names its question by its place, from 1.
WITH asked AS MATERIALIZED (
    SELECT place, question, _timing_of(question, %(is_route_known)s) AS timing
    FROM unnest(%(questions)s::jsonb[]) WITH ORDINALITY AS given (fields, place), jsonb_populate_record(NULL::question, fields) AS question
)
SELECT length_m, travel_time_s, fuel_ml, ST_AsBinary(geom) AS line, known_share, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s,
       _road_ids(edge_ids::integer[]) AS road_ids, _route_note(question, edge_ids::integer[], start_fraction, end_fraction, timing) AS note
FROM asked
JOIN unnest(%(places)s::bigint[], %(paths)s::text[], %(starts)s::float8[], %(ends)s::float8[])
    WITH ORDINALITY AS path (place, edge_ids, start_fraction, end_fraction, number) USING (place)
CROSS JOIN _path_totals(edge_ids::integer[], start_fraction, end_fraction, %(cost_set_id)s, timing)
ORDER BY number;

-- name: why_no_route
SELECT _why_no_route(jsonb_populate_record(NULL::question, %(question)s));

-- name: latest_departures
SELECT _latest_departure(jsonb_populate_record(NULL::question, question), %s) FROM unnest(%s::jsonb[]) AS question;

-- name: learned_trips
-- Those of the queries whose trips a model learned from, and the candidate sets of its held-out twin, if that has costs of its own.
SELECT ARRAY(
    SELECT id FROM route_query
    WHERE id = ANY (%(query_ids)s::bigint[]) AND trip_id IS NOT NULL
      AND (trip_id IN (SELECT unnest(trip_ids) FROM model WHERE id = %(model_id)s)) IS TRUE
), (
    SELECT twin.candidate_set_id || twin.training_set_ids
    FROM model JOIN model AS twin ON twin.id = model.held_out_id AND twin.candidate_set_id <> model.candidate_set_id
    WHERE model.id = %(model_id)s
);

-- name: with_candidates
SELECT ARRAY(SELECT query_id FROM candidate_search WHERE candidate_set_id = %s AND query_id = ANY (%s::bigint[]) AND found_count > 0 ORDER BY 1);

-- name: lock
-- Two writers of the same queries take turns.
SELECT FROM route_query WHERE id = ANY (%(query_ids)s::bigint[]) ORDER BY id FOR NO KEY UPDATE;

-- name: clear
DELETE FROM ranked_path WHERE query_id = ANY (%(query_ids)s::bigint[]) AND model_id = %(model_id)s;

-- name: store
-- Offers name a candidate by its position. New candidates have no statistics, so the plan is left no choice.
WITH asked AS MATERIALIZED (
    SELECT id, question, _timing_of(question) AS timing
    FROM (SELECT id, _stored_question(route_query) AS question FROM route_query WHERE id = ANY (%(query_ids)s::bigint[]) OFFSET 0) AS stored
)
INSERT INTO ranked_path (
    query_id, model_id, ranker, rank, score, probability, in_sample,
    length_m, travel_time_s, fuel_ml, start_fraction, end_fraction, edge_ids, geom, chance, known_share,
    travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, note
)
SELECT offer.query_id, %(model_id)s, %(ranker)s, rank, score, probability, in_sample,
       totals.length_m, totals.travel_time_s, totals.fuel_ml, start_fraction, end_fraction, edge_ids, totals.geom,
       chance, totals.known_share, totals.travel_time_p10_s, totals.travel_time_p90_s, totals.travel_time_mean_s,
       _route_note(question, edge_ids, start_fraction, end_fraction, timing)
FROM unnest(
    %(query_id)s::bigint[], %(position)s::integer[], %(rank)s::integer[], %(score)s::float8[],
    %(probability)s::float8[], %(in_sample)s::boolean[], %(chance)s::float8[]
) AS offer (query_id, position, rank, score, probability, in_sample, chance)
JOIN asked ON asked.id = offer.query_id
CROSS JOIN LATERAL (
    SELECT edge_ids, start_fraction, end_fraction FROM candidate_path
    WHERE candidate_set_id = %(candidate_set_id)s AND query_id = offer.query_id AND position = offer.position LIMIT 1
) AS candidate
CROSS JOIN LATERAL _path_totals(edge_ids, start_fraction, end_fraction, %(cost_set_id)s, timing) AS totals
ORDER BY offer.query_id, rank;

-- name: set_status
-- A query that was changed since its search has lost its candidates, and stays new.
UPDATE route_query
SET status = CASE WHEN has_route THEN 'ranked' ELSE 'failed' END,
    reason = CASE WHEN NOT has_route THEN _why_no_route(_stored_question(route_query)) END
FROM (
    SELECT id, EXISTS (SELECT FROM ranked_path WHERE query_id = given.id AND model_id = %(model_id)s) AS has_route
    FROM unnest(%(query_ids)s::bigint[]) AS given (id)
    JOIN candidate_search ON candidate_set_id = %(candidate_set_id)s AND query_id = given.id
) AS outcome
WHERE route_query.id = outcome.id;

-- name: give_up
UPDATE route_query SET status = 'failed', reason = %s WHERE id = %s AND trip_id IS NULL;

-- name: unranked
-- Of the asked queries and those given, the ones that this model has not answered or given up on. A ranking
-- with no known_share is from before an upgrade, when it could be a copy of a single trip. An asked query that has
-- departed keeps its failure, or the ranking of an earlier version that is no longer active either.
SELECT id
FROM route_query
WHERE (trip_id IS NULL OR id IN (SELECT unnest(%(query_ids)s::bigint[])))
  AND (
      status = 'new' OR NOT (
          EXISTS (SELECT FROM ranked_path WHERE query_id = route_query.id AND model_id = %(model_id)s AND known_share IS NOT NULL)
          OR status = 'failed' AND EXISTS (
              SELECT FROM candidate_search
              WHERE query_id = route_query.id AND candidate_set_id = %(candidate_set_id)s AND NOT is_outdated
          )
          OR trip_id IS NULL AND _has_departed(depart_at) AND (status = 'failed' OR EXISTS (
              SELECT FROM ranked_path JOIN model ON model.id = %(model_id)s
              WHERE query_id = route_query.id AND ranker = model.name AND NOT is_active AND known_share IS NOT NULL
          ))
      )
  )
ORDER BY id;

-- name: trips_to_rank
-- Usable trips other than rounds, in the order of their sample key: those with the given names, or else up to a number of them.
SELECT id
FROM trip
WHERE status = 'usable' AND EXISTS (SELECT FROM driven_route WHERE trip_id = trip.id AND leg = 0)
  AND (%(names)s::text[] IS NULL OR name = ANY (%(names)s::text[]))
ORDER BY _sample_key(name), id
LIMIT %(most)s;

-- name: totals
SELECT count(*) FILTER (WHERE trip_id IS NOT NULL AND leg = 0), count(*) FILTER (WHERE trip_id IS NULL),
       (SELECT count(*) FROM route_query WHERE status = 'failed' AND leg = 0),
       (SELECT count(*) FROM driven_route WHERE leg = 0)
FROM route_query
WHERE EXISTS (SELECT FROM ranked_path WHERE query_id = route_query.id AND model_id = %s);

-- name: ask
-- The id of each query, in the order given. One that was asked before is not stored again, and one that differs
-- replaces what this role asked under its name.
WITH given AS MATERIALIZED (
    SELECT place, name, ST_Point(from_lon, from_lat, 4326) AS origin, ST_Point(to_lon, to_lat, 4326) AS destination,
           depart_at, driver_id, trip_count, from_heading, to_heading,
           ARRAY(SELECT jsonb_array_elements_text(closed_roads)) AS closed_roads, ARRAY(SELECT jsonb_array_elements_text(exclude)) AS exclude
    FROM unnest(
        %(name)s::text[], %(from_lon)s::float8[], %(from_lat)s::float8[], %(to_lon)s::float8[], %(to_lat)s::float8[],
        %(depart_at)s::timestamptz[], %(driver_id)s::text[], %(trip_count)s::float8[],
        %(from_heading)s::float8[], %(to_heading)s::float8[], %(closed_roads)s::jsonb[], %(exclude)s::jsonb[]
    ) WITH ORDINALITY AS asked (
        name, from_lon, from_lat, to_lon, to_lat, depart_at, driver_id, trip_count, from_heading, to_heading, closed_roads, exclude, place
    )
), keyed AS MATERIALIZED (
    SELECT *, (name, origin, destination, depart_at, driver_id, from_heading, to_heading, closed_roads, exclude)::text AS key FROM given
), known AS MATERIALIZED (
    SELECT min(id) AS id, (name, origin, destination, depart_at, driver_id, from_heading, to_heading, closed_roads, exclude)::text AS key
    FROM route_query
    WHERE trip_id IS NULL AND name IN (SELECT name FROM given)
    GROUP BY 2
), corrected AS (
    DELETE FROM route_query
    WHERE trip_id IS NULL AND asked_by = current_user AND name IN (SELECT name FROM given)
      AND id NOT IN (SELECT id FROM known JOIN keyed USING (key))
), recounted AS (
    UPDATE route_query SET trip_count = keyed.trip_count
    FROM known JOIN keyed USING (key)
    WHERE route_query.id = known.id AND route_query.trip_count <> keyed.trip_count
), added AS (
    INSERT INTO route_query (name, origin, destination, depart_at, driver_id, trip_count, from_heading, to_heading, closed_roads, exclude)
    SELECT name, origin, destination, depart_at, driver_id, trip_count, from_heading, to_heading, closed_roads, exclude
    FROM (SELECT DISTINCT ON (key) * FROM keyed WHERE key NOT IN (SELECT key FROM known) ORDER BY key, place) AS fresh
    ORDER BY place
    RETURNING id, (name, origin, destination, depart_at, driver_id, from_heading, to_heading, closed_roads, exclude)::text AS key
)
SELECT id FROM keyed JOIN (SELECT * FROM known UNION ALL SELECT * FROM added) AS stored USING (key) ORDER BY place;

-- name: answers
-- A row for each route of each query; one with no rank where the query has no route.
SELECT place, reason, rank, ranker, score, probability, length_m, travel_time_s, fuel_ml, ST_AsBinary(geom) AS line,
       chance, known_share, travel_time_p10_s, travel_time_p90_s, travel_time_mean_s, note, _road_ids(edge_ids) AS road_ids
FROM unnest(%s::bigint[]) WITH ORDINALITY AS asked (query_id, place)
JOIN route_query ON route_query.id = asked.query_id
LEFT JOIN ranked_path ON ranked_path.query_id = asked.query_id AND model_id = %s
ORDER BY place, rank;

-- name: unknown_drivers
SELECT given
FROM unnest(%s::text[]) AS given
WHERE NOT EXISTS (SELECT FROM trip WHERE coalesce(driver_id, '') = given AND status = 'usable');
