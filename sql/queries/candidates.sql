-- name: add_set
INSERT INTO candidate_set (cost_set_id, strategy)
SELECT %(cost_set_id)s, %(strategy)s
WHERE NOT EXISTS (SELECT FROM candidate_set WHERE cost_set_id = %(cost_set_id)s AND strategy = %(strategy)s)
ON CONFLICT DO NOTHING;

-- name: find_set
SELECT id FROM candidate_set WHERE cost_set_id = %(cost_set_id)s AND strategy = %(strategy)s;

-- name: is_trimmed
SELECT is_trimmed FROM candidate_set JOIN cost_set ON cost_set.id = cost_set_id WHERE candidate_set.id = %s;

-- name: add_trip_queries
INSERT INTO route_query (name, origin, destination, depart_at, driver_id, trip_id, leg)
SELECT name, origin, destination, depart_at + start_s * interval '1 s', driver_id, trip.id, leg
FROM (SELECT DISTINCT unnest(%s::bigint[])) AS chosen (id)
JOIN trip USING (id)
JOIN driven_route ON trip_id = trip.id
WHERE NOT EXISTS (SELECT FROM route_query WHERE route_query.trip_id = trip.id AND leg = driven_route.leg)
ORDER BY trip.id, leg
ON CONFLICT DO NOTHING;

-- name: trip_queries
SELECT id FROM route_query WHERE trip_id IN (SELECT unnest(%s::bigint[])) ORDER BY trip_id, leg;

-- name: drop_outdated
DELETE FROM candidate_search WHERE is_outdated AND query_id = ANY (%s::bigint[]) AND candidate_set_id = %s;

-- name: unsearched
-- The given queries that a set lacks, a row for each time slot. The costs from ingest know no slots.
SELECT array_agg(route_query.id ORDER BY route_query.id)
FROM route_query
JOIN unnest(%s::bigint[]) AS chosen (id) USING (id)
JOIN candidate_set ON candidate_set.id = %s
JOIN cost_set ON cost_set.id = cost_set_id
WHERE NOT EXISTS (SELECT FROM candidate_search WHERE candidate_set_id = candidate_set.id AND query_id = route_query.id)
GROUP BY CASE WHEN purpose <> 'ingest' AND NOT strategy ? 'any_time' THEN time_slot(depart_at) END
ORDER BY count(*) DESC, min(route_query.id);

-- name: unseen
-- Of the given queries of trips, those for which a set has paths by costs that never saw the trip. A heading in training
-- comes from the driven route itself, so the queries that had one are listed apart.
SELECT cost_set_id, strategy, coalesce(array_agg(query_id ORDER BY query_id) FILTER (WHERE NOT has_heading), '{}'),
       coalesce(array_agg(query_id ORDER BY query_id) FILTER (WHERE has_heading), '{}')
FROM (
    SELECT query_id, strategy ? 'trip_headings' AND (is_outdated OR EXISTS (
               SELECT FROM candidate_path AS path
               WHERE path.candidate_set_id = %(set_id)s AND path.query_id = route_query.id AND num_nonnulls(start_error_deg, end_error_deg) > 0
           )) AS has_heading, cost_set_id, strategy
    FROM route_query
    JOIN candidate_search ON candidate_set_id = %(set_id)s AND query_id = route_query.id AND found_count > 0
    JOIN candidate_set ON candidate_set.id = %(set_id)s
    WHERE route_query.id = ANY (%(query_ids)s::bigint[]) AND trip_id NOT IN (
        SELECT unnest(trip_ids) FROM cost_set WHERE id = (SELECT cost_set_id FROM candidate_set WHERE id = %(set_id)s)
    )
    OFFSET 0
) AS searched
GROUP BY cost_set_id, strategy;

-- name: by_slot
-- The same for departures that are not stored, by their places from 0.
SELECT array_agg(place - 1 ORDER BY place)
FROM unnest(%s::timestamptz[]) WITH ORDINALITY AS given (depart_at, place)
JOIN candidate_set ON candidate_set.id = %s
JOIN cost_set ON cost_set.id = cost_set_id
GROUP BY CASE WHEN purpose <> 'ingest' AND NOT strategy ? 'any_time' THEN time_slot(depart_at) END
ORDER BY count(*) DESC, min(place);

-- name: search
-- The rows of candidate_path for some queries of one time slot, as text; and what those queries asked, by which
-- `store` notices one that has changed since. Read-only, so a replica can run it.
WITH asked AS MATERIALIZED (
    SELECT array_agg(route_query.id ORDER BY route_query.id) AS ids, array_agg(_question(
               origin, destination, depart_at, driver_id, coalesce(from_heading, _training_heading(teacher_id, true, leg)),
               coalesce(to_heading, _training_heading(teacher_id, false, leg)), closed_roads, trip_id, exclude
           ) ORDER BY route_query.id) AS questions
    FROM route_query, candidate_set, LATERAL (SELECT CASE WHEN strategy ? 'trip_headings' THEN trip_id END) AS training (teacher_id)
    WHERE route_query.id = ANY (%(query_ids)s::bigint[]) AND candidate_set.id = %(candidate_set_id)s
), found AS MATERIALIZED (
    SELECT ids[query_number] AS query_id, candidate.*
    FROM asked, candidate_set, _find_candidates(questions, cost_set_id, strategy) AS candidate
    WHERE candidate_set.id = %(candidate_set_id)s
)
SELECT ARRAY[array_agg((
    %(candidate_set_id)s, query_id, position, votes, cost, found.start_fraction, found.end_fraction,
    start_gap_m, end_gap_m,
    path_similarity(
        found.edge_ids, driven.edge_ids,
        found.start_fraction, found.end_fraction, driven.start_fraction, driven.end_fraction
    ),
    found.edge_ids, start_error_deg, end_error_deg, layer_bits
)::candidate_path ORDER BY query_id, position)::text, (
    SELECT array_agg(md5((id, origin, destination, time_slot(depart_at), driver_id, from_heading, to_heading, closed_roads, exclude)::text))::text
    FROM route_query
    WHERE id = ANY (%(query_ids)s::bigint[])
)]
FROM found
JOIN route_query ON route_query.id = query_id
LEFT JOIN driven_route AS driven USING (trip_id, leg);

-- name: store
-- One statement, so a query has all of its candidates or none. Running it twice stores nothing twice.
WITH found AS MATERIALIZED (
    SELECT * FROM unnest(%(paths)s::candidate_path[])
), claimed AS (
    INSERT INTO candidate_search (candidate_set_id, query_id, found_count)
    SELECT %(candidate_set_id)s, query_id, count(position)
    FROM (
        SELECT id FROM route_query
        WHERE id = ANY (%(query_ids)s::bigint[])
          AND md5((id, origin, destination, time_slot(depart_at), driver_id, from_heading, to_heading, closed_roads, exclude)::text)
              = ANY (%(questions)s::text[])
        ORDER BY id
        FOR SHARE
    ) AS asked (query_id)
    LEFT JOIN found USING (query_id)
    GROUP BY query_id
    ORDER BY query_id
    ON CONFLICT DO NOTHING
    RETURNING query_id
)
INSERT INTO candidate_path SELECT * FROM found WHERE query_id IN (SELECT query_id FROM claimed);

-- name: totals
SELECT count(*), coalesce(sum(paths), 0)::bigint, coalesce(avg(best_label), 0)
FROM (
    SELECT count(*) AS paths, max(label) AS best_label
    FROM unnest(%s::integer[], %s::bigint[]) AS chosen (candidate_set_id, query_id)
    JOIN candidate_path USING (candidate_set_id, query_id)
    GROUP BY query_id
) AS by_query;
