-- From one query's candidates to the few worth offering. pathrank/rankers/offers.py is the same in Python.

CREATE FUNCTION pathrank._shared_lengths(candidates pathrank.candidate[]) RETURNS float8[]
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    shared_m float8[] := array_fill(0, ARRAY[cardinality(candidates), cardinality(candidates)]);
    run record;
    a integer;
    b integer;
BEGIN
    -- Most pieces are driven by the same few groups of paths, so lengths are summed by group first.
    FOR run IN
        WITH piece AS MATERIALIZED (
            SELECT original_id, length_m, from_fraction, to_fraction, paths
            FROM (
                SELECT edge_id, from_fraction, to_fraction, array_agg(path.ordinality::integer) AS paths
                FROM unnest(candidates) WITH ORDINALITY AS path, _path_pieces(edge_ids, start_fraction, end_fraction)
                GROUP BY 1, 2, 3
            ) AS driven
            JOIN edge ON edge.id = edge_id
        )
        SELECT one.paths AS these, other.paths AS those,
               sum(one.length_m * greatest(
                   0, least(one.to_fraction, other.to_fraction) - greatest(one.from_fraction, other.from_fraction)
               )) AS length_m
        FROM piece AS one JOIN piece AS other USING (original_id)
        GROUP BY 1, 2
    LOOP
        FOREACH a IN ARRAY run.these LOOP
            FOREACH b IN ARRAY run.those LOOP
                shared_m[a][b] := shared_m[a][b] + run.length_m;
            END LOOP;
        END LOOP;
    END LOOP;
    RETURN shared_m;
END $$;
COMMENT ON FUNCTION pathrank._shared_lengths IS 'The metres that each two candidates share; on the diagonal, their lengths.';

CREATE FUNCTION pathrank._choose_routes(
    candidates pathrank.candidate[], k integer, most_similarity float8, ranker jsonb, by_score boolean DEFAULT true
) RETURNS TABLE (rank integer, place integer, score float8, probability float8, chance float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    count integer := cardinality(candidates);
    shared_m float8[] := _shared_lengths(candidates);
    alike float8[] := shared_m;
    is_open boolean[] := array_fill(true, ARRAY[count]);
    served float8[] := array_fill(0, ARRAY[count]);  -- each candidate's similarity to the offer most like it
    served_by integer[];
    weight float8[];
    overlap float8;
    same_weight float8[] := array_fill(0, ARRAY[count]);  -- of the candidates that are all but the same route
    log_km float8 := ln(shared_m[1][1] / 1000 + 0.1);
    for_chance jsonb := coalesce(ranker -> 'chance_weights', '[0.6, 0.6, -0.05, -1.0]');
    scores float8[];
    best_score float8;
    offered integer[] := '{}';
    gain float8;
    best_gain float8;
    best integer;
BEGIN
    IF count = 0 THEN
        RETURN;
    END IF;
    SELECT array_agg(odds / total ORDER BY position) INTO weight
    FROM (
        SELECT position, odds, sum(odds) OVER () AS total
        -- Only the first seven layers vote, so that asking for more routes changes no score.
        FROM unnest(candidates), bit_count(layer_bits::bit(7)) AS first_votes, LATERAL (
            SELECT sign(first_votes) * exp(greatest(-500, (ranker -> 'vote_weight')::float8 * ln(greatest(first_votes, 1))
                - (ranker -> 'cost_weight')::float8 * ln((cost + 30) / (candidates[1].cost + 30)))) AS odds
        ) AS voted
    ) AS logit;
    FOR a IN 1..count LOOP
        overlap := 0;
        FOR b IN 1..count LOOP
            alike[a][b] := least(1, shared_m[a][b] / greatest(shared_m[a][a] + shared_m[b][b] - shared_m[a][b], 1e-9));
            overlap := overlap + weight[b] * alike[a][b];
            same_weight[a] := same_weight[a] + weight[b] * greatest(0, 5 * alike[a][b] - 4);
        END LOOP;
        scores[a] := 1 / (1 + exp(-(
            (ranker -> 'overlap_weight')::float8 * overlap + (ranker -> 'bias')::float8
            - (ranker -> 'excess_weight')::float8 * sqrt(ln((candidates[a].cost + 30) / (candidates[1].cost + 30)))
            + (ranker -> 'length_weight')::float8 * log_km
            + (candidates[a].start_error_deg IS NOT NULL)::integer * coalesce((ranker -> 'from_heading_weight')::float8, 0)
            + (candidates[a].end_error_deg IS NOT NULL)::integer * coalesce((ranker -> 'to_heading_weight')::float8, 0)
        )));
        best_score := greatest(best_score, CASE WHEN weight[a] > 0 THEN scores[a] END);
    END LOOP;
    FOR a IN 1..count LOOP
        IF weight[a] = 0 THEN
            scores[a] := least(scores[a], 0.999 * best_score);
        END IF;
    END LOOP;
    by_score := by_score AND ranker IS NOT NULL;

    WHILE cardinality(offered) < k AND true = ANY (is_open) LOOP
        best_gain := '-Infinity';
        FOR a IN 1..count LOOP
            CONTINUE WHEN NOT is_open[a];
            gain := CASE WHEN NOT by_score THEN 0 WHEN offered = '{}' THEN scores[a] ELSE 0.001 * scores[a] END;
            FOR b IN 1..count LOOP
                EXIT WHEN NOT by_score OR offered = '{}';
                gain := gain + weight[b] * greatest(alike[a][b], served[b]);
            END LOOP;
            IF gain > best_gain THEN
                best := a;
                best_gain := gain;
            END IF;
        END LOOP;
        offered := offered || best;
        FOR a IN 1..count LOOP
            is_open[a] := is_open[a] AND a <> best AND alike[best][a] < most_similarity
                AND shared_m[a][a] - shared_m[best][a] >= 50 AND candidates[a].cost <= 1.5 * candidates[1].cost;
            IF served_by[a] IS NULL OR alike[best][a] > served[a] THEN
                served[a] := alike[best][a];
                served_by[a] := best;
            END IF;
        END LOOP;
    END LOOP;

    RETURN QUERY
    SELECT (row_number() OVER (ORDER BY CASE WHEN by_score THEN scores[offer] END DESC, offer))::integer, offer, scores[offer],
           (SELECT sum(share) FROM unnest(weight, served_by) AS rival (share, nearest)
            WHERE nearest = offer AND ranker IS NOT NULL),
           CASE WHEN ranker IS NOT NULL THEN least(scores[offer], 1 / (1 + exp(-(
               (for_chance -> 0)::float8 * ln((same_weight[offer] + 0.02) / (1.02 - same_weight[offer]))
               + (for_chance -> 1)::float8 * ln((scores[offer] + 0.02) / (1.02 - scores[offer]))
               + (for_chance -> 2)::float8 * log_km + (for_chance -> 3)::float8
           )))) END
    FROM unnest(offered) AS offer;
END $$;
COMMENT ON FUNCTION pathrank._choose_routes IS
    'Up to k different routes among candidates in order of cost, scored by the weights of a model of the kind '
    '''costs''. They are the cheapest where those are null, or by_score is false.';
