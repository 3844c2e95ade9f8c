-- From one query's candidates to the few worth offering, for every ranker and interface.

CREATE TYPE pathrank.choice_set AS (
    similarity float8[], lengths_m float8[], costs float8[], layer_bits integer[], has_from_heading boolean[], has_to_heading boolean[]
);
COMMENT ON TYPE pathrank.choice_set IS 'One query''s candidates, cheapest first, with the similarity of each two.';

CREATE TYPE pathrank.judgement AS (merits float8[], weights float8[], chance_weights float8[], may_offer boolean[]);
COMMENT ON TYPE pathrank.judgement IS
    'What a ranker makes of a choice set. A weight is the share of drivers expected nearest to a candidate. All but merits may be null.';

CREATE FUNCTION pathrank._choice_set(candidates pathrank.candidate[]) RETURNS pathrank.choice_set
LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    count integer := cardinality(candidates);
    shared_m float8[] := array_fill(0, ARRAY[count, count]);
    similarity float8[] := shared_m;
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
    FOR a IN 1..count LOOP
        FOR b IN 1..count LOOP
            similarity[a][b] := least(1, shared_m[a][b] / greatest(shared_m[a][a] + shared_m[b][b] - shared_m[a][b], 1e-9));
        END LOOP;
    END LOOP;
    RETURN (
        SELECT (
            similarity, array_agg(shared_m[ordinality][ordinality]), array_agg(cost), array_agg(layer_bits),
            array_agg(start_error_deg IS NOT NULL), array_agg(end_error_deg IS NOT NULL)
        )::choice_set
        FROM unnest(candidates) WITH ORDINALITY
    );
END $$;

CREATE FUNCTION pathrank._logistic(log_odds float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 1 / (1 + exp(-log_odds));

CREATE FUNCTION pathrank._log_km(length_m float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN ln(length_m / 1000 + 0.1);

CREATE FUNCTION pathrank._layers_for(k integer) RETURNS integer
-- The layers that rank_routes() searches. Only those for the usual k vote, so asking for more routes changes no score.
LANGUAGE sql IMMUTABLE PARALLEL SAFE RETURN 2 * greatest(k, 3) + 1;

CREATE FUNCTION pathrank._judge_by_costs(choices pathrank.choice_set, model jsonb, layers integer DEFAULT NULL)
RETURNS pathrank.judgement
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan AS $$
DECLARE
    cost_smoothing_s CONSTANT float8 := 30;  -- so that seconds count for little on a very short trip
    just_below CONSTANT float8 := 0.999;
    similarity float8[] := choices.similarity;
    overlap_weight float8 := model -> 'overlap_weight';
    weights float8[];
    scores float8[];
    may_offer boolean[];
    overlap float8;
    best_score float8;
BEGIN
    IF model IS NULL OR choices.costs IS NULL THEN
        RETURN (ARRAY(SELECT -cost FROM unnest(choices.costs) AS cost), NULL, NULL, NULL)::judgement;
    END IF;
    SELECT array_agg(odds / total), array_agg(log_odds), array_agg(layers IS NULL OR bits & ((1::bigint << layers) - 1) > 0)
    INTO weights, scores, may_offer
    FROM (
        SELECT bits, odds, sum(odds) OVER () AS total,
               (model -> 'bias')::float8 - (model -> 'excess_weight')::float8 * sqrt(excess)
               + (model -> 'length_weight')::float8 * _log_km(choices.lengths_m[1])
               + (model -> 'from_heading_weight')::float8 * has_from::integer + (model -> 'to_heading_weight')::float8 * has_to::integer AS log_odds
        FROM unnest(choices.costs, choices.layer_bits, choices.has_from_heading, choices.has_to_heading) AS path (cost, bits, has_from, has_to),
             LATERAL (SELECT bit_count((bits & ((1 << _layers_for(1)) - 1))::bit(31)), ln((cost + cost_smoothing_s) / (choices.costs[1] + cost_smoothing_s))) AS its (votes, excess),
             LATERAL (SELECT sign(votes) * exp(greatest(
                 -500, (model -> 'vote_weight')::float8 * ln(greatest(votes, 1)) - (model -> 'cost_weight')::float8 * excess
             ))) AS logit (odds)
    ) AS judged;
    FOR a IN 1..cardinality(weights) LOOP
        overlap := 0;
        FOR b IN 1..cardinality(weights) LOOP
            overlap := overlap + weights[b] * similarity[a][b];
        END LOOP;
        scores[a] := _logistic(scores[a] + overlap_weight * overlap);
        best_score := greatest(best_score, CASE WHEN weights[a] > 0 THEN scores[a] END);
    END LOOP;
    FOR a IN 1..cardinality(weights) LOOP
        IF weights[a] = 0 THEN
            scores[a] := least(scores[a], just_below * best_score);  -- a path with no vote never comes first
        END IF;
    END LOOP;
    RETURN (scores, weights, translate(model ->> 'chance_weights', '[]', '{}'), may_offer)::judgement;
END $$;
COMMENT ON FUNCTION pathrank._judge_by_costs IS
    'The model `costs`, with the weights that pathrank/rankers/default/costs.py fits; with none, the cheapest is best. '
    'Given a number of layers, only their paths may be offered.';

CREATE FUNCTION pathrank._choose_routes(
    choices pathrank.choice_set, judged pathrank.judgement, k integer, threshold float8 DEFAULT NULL, by_cost boolean DEFAULT false
) RETURNS TABLE (place integer, rank integer, merit float8, weight float8, probability float8, chance float8, chance_inputs float8[])
LANGUAGE plpgsql IMMUTABLE SET search_path FROM CURRENT AS $$
DECLARE
    most_similarity CONSTANT float8 := coalesce(threshold, 0.85);
    least_own_road_m CONSTANT float8 := 50;  -- that a further route has beside each one before it
    most_cost_ratio CONSTANT float8 := 1.5;
    least_dear_weight CONSTANT float8 := 0.02;  -- a dearer path is offered only if this share of drivers is expected on it
    tie_break_weight CONSTANT float8 := 0.001;  -- of the merit, among routes that serve equally many drivers
    odds_smoothing CONSTANT float8 := 0.02;  -- keeps the log odds of 0 and 1 finite
    similarity float8[] := choices.similarity;
    lengths_m float8[] := choices.lengths_m;
    weights float8[] := judged.weights;
    merits float8[] := judged.merits;
    count integer := coalesce(cardinality(merits), 0);
    is_open boolean[] := coalesce(judged.may_offer, array_fill(true, ARRAY[count]));
    served float8[] := array_fill(-1, ARRAY[count]);  -- each candidate's similarity to the offer most like it
    served_by integer[];
    offered integer[] := '{}';
    gain float8;
    best_gain float8;
    best integer;
    same_weight float8;
BEGIN
    WHILE cardinality(offered) < k AND true = ANY (is_open) LOOP
        best_gain := '-Infinity';
        FOR a IN 1..count LOOP
            CONTINUE WHEN NOT is_open[a];
            gain := CASE WHEN by_cost THEN -a ELSE merits[a] END;
            IF NOT by_cost AND weights IS NOT NULL AND offered <> '{}' THEN
                gain := tie_break_weight * gain;
                FOR b IN 1..count LOOP
                    gain := gain + weights[b] * greatest(similarity[a][b], served[b]);
                END LOOP;
            END IF;
            IF gain > best_gain THEN
                best := a;
                best_gain := gain;
            END IF;
        END LOOP;
        offered := offered || best;
        FOR a IN 1..count LOOP
            is_open[a] := is_open[a] AND a <> best AND similarity[best][a] < most_similarity
                AND lengths_m[a] - similarity[best][a] / (1 + similarity[best][a]) * (lengths_m[a] + lengths_m[best]) >= least_own_road_m
                AND (choices.costs[a] <= most_cost_ratio * choices.costs[1] OR NOT by_cost AND weights[a] >= least_dear_weight) IS TRUE;
            IF similarity[best][a] > served[a] THEN
                served[a] := similarity[best][a];
                served_by[a] := best;
            END IF;
        END LOOP;
    END LOOP;
    offered := ARRAY(SELECT offer FROM unnest(offered) AS offer ORDER BY CASE WHEN NOT by_cost THEN merits[offer] END DESC, offer);

    FOR a IN 1..count LOOP
        place := a;
        rank := array_position(offered, a);
        merit := merits[a];
        weight := weights[a];
        probability := 0 * weight;
        same_weight := 0;
        FOR b IN 1..coalesce(cardinality(weights), 0) LOOP
            probability := probability + weights[b] * (served_by[b] = a)::integer;
            same_weight := same_weight + weights[b] * greatest(0, 5 * similarity[a][b] - 4);  -- half at a similarity of 0.9
        END LOOP;
        -- Weights add up to 1, but a driver often takes no candidate. So the chance is a logistic regression.
        IF judged.chance_weights IS NOT NULL THEN
            chance_inputs := ARRAY[
                ln((same_weight + odds_smoothing) / (1 + odds_smoothing - same_weight)),
                ln((merit + odds_smoothing) / (1 + odds_smoothing - merit)), _log_km(lengths_m[1]), 1
            ];
            chance := least(merit, _logistic(
                judged.chance_weights[1] * chance_inputs[1] + judged.chance_weights[2] * chance_inputs[2]
                + judged.chance_weights[3] * chance_inputs[3] + judged.chance_weights[4]
            ));
        END IF;
        RETURN NEXT;
    END LOOP;
END $$;
COMMENT ON FUNCTION pathrank._choose_routes IS
    'A row for each candidate, with a rank for up to k. The best comes first. Each further one is that which brings the '
    'offer closest to the drivers not yet served, so near-copies of a good route give way to the real alternatives.';
