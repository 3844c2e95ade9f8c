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
DELETE FROM candidate_search
WHERE is_outdated AND (candidate_set_id, query_id) IN (SELECT * FROM unnest(%(set_ids)s::integer[], %(query_ids)s::bigint[]));

-- name: unsearched
-- The pairs of a set and a query that lack a search, a row for those that can share a graph.
SELECT strategy ->> 'name', array_agg(set_id ORDER BY query_id, set_id), array_agg(query_id ORDER BY query_id, set_id)
FROM unnest(%(set_ids)s::integer[], %(query_ids)s::bigint[]) WITH ORDINALITY AS chosen (set_id, query_id, place)
JOIN route_query ON route_query.id = query_id
JOIN candidate_set ON candidate_set.id = set_id
WHERE NOT EXISTS (SELECT FROM candidate_search AS done WHERE candidate_set_id = set_id AND done.query_id = chosen.query_id)
GROUP BY 1, cost_set_id, strategy - 'trip_headings', CASE WHEN _has_slots(cost_set_id, strategy) THEN time_slot(depart_at) END
ORDER BY min(place);

-- name: unseen
-- Those of the given queries of trips for which a set has paths by costs that never saw the trip. A heading in training
-- comes from the driven route itself, so a set with those does not count.
SELECT cost_set_id, array_agg(query_id ORDER BY query_id)
FROM route_query
JOIN candidate_search ON candidate_set_id = %(set_id)s AND query_id = route_query.id AND found_count > 0
JOIN candidate_set ON candidate_set.id = %(set_id)s AND NOT strategy ? 'trip_headings'
JOIN cost_set ON cost_set.id = cost_set_id
WHERE route_query.id = ANY (%(query_ids)s::bigint[]) AND NOT (is_outdated AND is_trimmed) AND trip_id NOT IN (
    SELECT unnest(trip_ids) FROM cost_set WHERE id = (SELECT cost_set_id FROM candidate_set WHERE id = %(set_id)s)
)
GROUP BY 1;

-- name: by_slot
-- As `unsearched`, for departures that are not stored, by their places from 0.
SELECT strategy ->> 'name', array_agg(place - 1 ORDER BY place)
FROM unnest(%s::timestamptz[]) WITH ORDINALITY AS given (depart_at, place)
JOIN candidate_set ON candidate_set.id = %s
GROUP BY 1, CASE WHEN _has_slots(cost_set_id, strategy) THEN time_slot(depart_at) END
ORDER BY count(*) DESC, min(place);

-- name: search
-- The rows of candidate_path for one row of `unsearched`, as text; and what its queries asked, by which `store` notices
-- one that has changed since. Read-only, so a replica can run it.
WITH asked AS MATERIALIZED (
    SELECT number, set_id, query_id, trip_id, leg, _question(
               origin, destination, depart_at, driver_id, coalesce(from_heading, _training_heading(teacher_id, true, leg)),
               coalesce(to_heading, _training_heading(teacher_id, false, leg)), closed_roads, trip_id, exclude
           ) AS question
    FROM (
        SELECT row_number() OVER (ORDER BY query_id, set_id) AS number, set_id, query_id, route_query.*,
               CASE WHEN strategy ? 'trip_headings' THEN trip_id END AS teacher_id
        FROM unnest(%(set_ids)s::integer[], %(query_ids)s::bigint[]) AS chosen (set_id, query_id)
        JOIN route_query ON route_query.id = query_id
        JOIN candidate_set ON candidate_set.id = set_id
    ) AS numbered
), found AS MATERIALIZED (
    SELECT query_number AS number, array_agg(candidate ORDER BY position) AS candidates,
           array_agg((edge_ids, start_fraction, end_fraction)::edge_path ORDER BY position) AS paths
    FROM candidate_set, _find_candidates(ARRAY(SELECT question FROM asked ORDER BY number), cost_set_id, strategy) AS candidate
    WHERE candidate_set.id = (%(set_ids)s::integer[])[1]
    GROUP BY 1
), labelled AS MATERIALIZED (
    SELECT set_id, query_id, candidates, (
        SELECT _similarities(paths, (edge_ids, start_fraction, end_fraction)::edge_path)
        FROM driven_route AS driven WHERE driven.trip_id = asked.trip_id AND driven.leg = asked.leg
    ) AS labels
    FROM asked JOIN found USING (number)
)
SELECT ARRAY[array_agg((
    set_id, query_id, position, votes, cost, start_fraction, end_fraction, start_gap_m, end_gap_m,
    labels[ordinality], edge_ids, start_error_deg, end_error_deg, layer_bits
)::candidate_path ORDER BY set_id, query_id, position)::text, (
    SELECT array_agg(md5((id, origin, destination, time_slot(depart_at), driver_id, from_heading, to_heading, closed_roads, exclude)::text))::text
    FROM route_query
    WHERE id = ANY (%(query_ids)s::bigint[])
)]
FROM labelled, unnest(candidates) WITH ORDINALITY;

-- name: store
-- One statement, so a query has all of its candidates or none. Running it twice stores nothing twice.
WITH found AS MATERIALIZED (
    SELECT * FROM unnest(%(paths)s::candidate_path[])
), claimed AS (
    INSERT INTO candidate_search (candidate_set_id, query_id, found_count)
    SELECT candidate_set_id, query_id, count(position)
    FROM unnest(%(set_ids)s::integer[], %(query_ids)s::bigint[]) AS chosen (candidate_set_id, query_id)
    JOIN (
        SELECT id FROM route_query
        WHERE id = ANY (%(query_ids)s::bigint[])
          AND md5((id, origin, destination, time_slot(depart_at), driver_id, from_heading, to_heading, closed_roads, exclude)::text)
              = ANY (%(questions)s::text[])
        ORDER BY id
        FOR SHARE
    ) AS asked (query_id) USING (query_id)
    LEFT JOIN found USING (candidate_set_id, query_id)
    GROUP BY 1, 2
    ORDER BY 1, 2
    ON CONFLICT DO NOTHING
    RETURNING candidate_set_id, query_id
)
INSERT INTO candidate_path SELECT * FROM found WHERE (candidate_set_id, query_id) IN (SELECT * FROM claimed);

-- name: totals
SELECT count(*), coalesce(sum(paths), 0)::bigint, coalesce(avg(best_label), 0)
FROM (
    SELECT DISTINCT ON (query_id) count(*) AS paths, max(label) AS best_label
    FROM unnest(%(set_ids)s::integer[], %(query_ids)s::bigint[]) AS chosen (candidate_set_id, query_id)
    JOIN candidate_path USING (candidate_set_id, query_id)
    GROUP BY query_id, candidate_set_id
    ORDER BY query_id, candidate_set_id
) AS by_query;
