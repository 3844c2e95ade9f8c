-- Live traffic, as pathrank/live/traffic.py works it out.

CREATE TYPE pathrank.traffic_state AS (
    age_s float8,  -- at the departure
    town float8, town_variance float8, town_half_life_s float8, road_half_life_s float8,
    edge_ids integer[], roads real[], jammed_edge_ids integer[]  -- all as in the table traffic
);

CREATE FUNCTION pathrank._traffic_at(depart_at timestamptz, known_at timestamptz DEFAULT NULL) RETURNS pathrank.traffic_state
-- With its owner's rights. It tells nothing of fewer than three vehicles.
LANGUAGE plpgsql STABLE PARALLEL SAFE SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET plan_cache_mode = force_generic_plan AS $$
BEGIN
    IF isfinite(depart_at) IS NOT TRUE THEN
        RETURN NULL;
    END IF;
    RETURN (
        -- Joining the arrays to nothing unpacks them once, and not at every look-up.
        SELECT (
            date_part('epoch', depart_at - seen_at), town, town_variance, town_half_life_s, road_half_life_s,
            edge_ids || '{}', roads || '{}', jammed_edge_ids
        )::pathrank.traffic_state
        FROM (
            SELECT * FROM pathrank.traffic
            WHERE seen_at <= least(depart_at, known_at) AND seen_at > depart_at - interval '2 h' AND vehicles IS NOT NULL
            ORDER BY seen_at DESC LIMIT 1
        ) AS newest
        WHERE vehicles >= 3
    );
END $$;
COMMENT ON FUNCTION pathrank._traffic_at IS 'From the positions before a departure, or before an earlier moment; null if few or none are recent.';

CREATE FUNCTION pathrank._fade(ahead_s float8, half_life_s float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN (0.5::float8 ^ (least(ahead_s, 7200) / half_life_s) - 0.5::float8 ^ (7200 / half_life_s)) / (1 - 0.5::float8 ^ (7200 / half_life_s));
COMMENT ON FUNCTION pathrank._fade IS 'What is left of a logarithm: it falls by half-lives, less what makes it end at two hours.';

CREATE FUNCTION pathrank._town_factor(traffic pathrank.traffic_state, ahead_s float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN coalesce(exp((traffic).town * pathrank._fade((traffic).age_s + ahead_s, (traffic).town_half_life_s)), 1);
COMMENT ON FUNCTION pathrank._town_factor IS 'How many times as long as usual the town takes, so long after the departure.';

CREATE FUNCTION pathrank._road_factor(traffic pathrank.traffic_state, edge_id integer, ahead_s float8) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
-- width_bucket() is a binary search.
RETURN CASE WHEN (traffic).edge_ids[width_bucket(edge_id, (traffic).edge_ids)] = edge_id THEN
    exp((traffic).roads[width_bucket(edge_id, (traffic).edge_ids)] * pathrank._fade((traffic).age_s + ahead_s, (traffic).road_half_life_s))
ELSE 1 END;
COMMENT ON FUNCTION pathrank._road_factor IS 'The same for an edge, on top of the town''s factor.';

CREATE FUNCTION pathrank._in_traffic(usual_s float8, factor float8, least_s float8, is_ferry boolean) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN factor = 1 OR is_ferry THEN usual_s ELSE greatest(usual_s * factor, least(usual_s, least_s)) END;
COMMENT ON FUNCTION pathrank._in_traffic IS 'A ferry keeps its timetable, and empty roads let no truck pass its top speed.';

CREATE FUNCTION pathrank._jam_span(traffic pathrank.traffic_state, during tstzrange) RETURNS tstzrange
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN upper(during) - lower(during) <= interval '2 h' THEN during
            ELSE during * tstzrange(NULL, lower(during) + make_interval(secs => (traffic).road_half_life_s)) END;
COMMENT ON FUNCTION pathrank._jam_span IS 'A drive across town avoids every jam, and a long one only those that it reaches soon.';

CREATE FUNCTION pathrank._traffic_factor(traffic pathrank.traffic_state, edge_id integer) RETURNS float8
LANGUAGE sql IMMUTABLE PARALLEL SAFE
RETURN CASE WHEN (traffic).age_s IS NULL THEN 1 ELSE pathrank._town_factor(traffic, 0) * pathrank._road_factor(traffic, edge_id, 0) END;
COMMENT ON FUNCTION pathrank._traffic_factor IS 'Both factors, for sums that cannot know when each edge is reached.';
