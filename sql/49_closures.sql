-- From the table closure to the edges that it covers, and to the stored queries that it affects.

CREATE FUNCTION pathrank._edges_along(line geometry, both_ways boolean, its_road_id text)
RETURNS TABLE (edge_id integer, from_fraction float8, to_fraction float8)
LANGUAGE plpgsql STABLE SET search_path FROM CURRENT SET jit = off AS $$
DECLARE
    step_m CONSTANT float8 := 5;
    same_line_m CONSTANT float8 := 2;
    beside_m CONSTANT float8 := 20;
    redrawn_m CONSTANT float8 := 200;  -- a road that keeps its id, and moves no farther, is the same road
    overshoot_m CONSTANT float8 := 12;  -- a line that ends this far past a junction does not mean the next road
    least_cosine CONSTANT float8 := 0.8;
    squeeze float8 := cosd(ST_Y(ST_Centroid(line)));
    flat geometry := ST_Scale(line, 111195 * squeeze, 111195);
BEGIN
    RETURN QUERY
    SELECT id, CASE WHEN min(along - half) * length_m < step_m THEN 0 ELSE min(along - half) END,
           CASE WHEN (1 - max(along + half)) * length_m < step_m THEN 1 ELSE max(along + half) END
    FROM ST_DumpSegments(ST_Segmentize(flat, step_m)) AS segment, ST_Centroid(segment.geom) AS middle, LATERAL (
        SELECT id, length_m, along, ST_Length(segment.geom) / 2 / length_m AS half,
               rank() OVER (ORDER BY gap_m > same_line_m, is_named DESC, round(10 * gap_m)) AS fit
        FROM (
            SELECT id, geom, length_m, ST_Distance(road, middle) AS gap_m, ST_LineLocatePoint(road, middle) AS along,
                   its_road_id IN (road_id, (SELECT road_id FROM edge WHERE both_ways AND id = near.reverse_id)) IS TRUE AS is_named
            FROM ST_Scale(middle, 1 / (111195 * squeeze), 1 / 111195.0) AS place, LATERAL (
                SELECT * FROM edge WHERE geom && ST_Expand(place, beside_m / 111195 / squeeze)
                UNION
                SELECT * FROM edge WHERE road_id = its_road_id AND geom && ST_Expand(place, redrawn_m / 111195 / squeeze)
            ) AS near, ST_Scale(geom, 111195 * squeeze, 111195) AS road
        ) AS measured, cosd(
            _road_heading(geom, along, length_m, true) - degrees(ST_Azimuth(ST_StartPoint(segment.geom), ST_EndPoint(segment.geom)))
        ) AS cosine
        WHERE gap_m <= CASE WHEN is_named THEN redrawn_m ELSE beside_m END AND (cosine >= least_cosine OR both_ways AND -cosine >= least_cosine)
    ) AS nearest
    WHERE fit = 1
    GROUP BY id, length_m
    HAVING sum(2 * half) * length_m >= least(overshoot_m, length_m / 2, ST_Length(flat) / 2);
END $$;
COMMENT ON FUNCTION pathrank._edges_along IS
    'The parts of edges that a line runs along: piece by piece the nearest that runs its way, or else the road of that id.';

CREATE FUNCTION pathrank._lay_closure(one pathrank.closure) RETURNS boolean
LANGUAGE plpgsql SET search_path FROM CURRENT AS $$
DECLARE
    under_m CONSTANT float8 := 30;
    squeeze float8 := cosd(ST_Y(ST_Centroid(one.geom)));
BEGIN
    DELETE FROM closure_edge WHERE closure_id = one.id;
    INSERT INTO closure_edge
    SELECT one.id, edge_id, min(from_fraction), max(to_fraction)
    FROM (
        SELECT * FROM _edges_along(ST_CollectionExtract(one.geom, 2), one.both_ways, one.road_id)
        UNION ALL
        SELECT id, 0, 1 FROM ST_Dump(ST_CollectionExtract(one.geom, 1)) AS point, LATERAL (
            SELECT id, gap_m, rank() OVER (ORDER BY road_id IS DISTINCT FROM one.road_id AND one.road_id IS NOT NULL, round(10 * gap_m)) AS fit
            FROM edge, LATERAL (SELECT 111195 * ST_Distance(ST_Scale(geom, squeeze, 1), ST_Scale(point.geom, squeeze, 1))) AS its (gap_m)
            WHERE geom && ST_Expand(point.geom, under_m / 111195 / squeeze) AND gap_m <= under_m
        ) AS near
        WHERE fit = 1
        UNION ALL
        SELECT id, CASE WHEN ST_Covers(area, edge.geom) THEN 0 ELSE along END, CASE WHEN ST_Covers(area, edge.geom) THEN 1 ELSE along END
        FROM ST_MakeValid(ST_CollectionExtract(one.geom, 3)) AS area JOIN edge ON ST_Intersects(area, edge.geom),
             ST_DumpPoints(ST_Intersection(area, edge.geom)) AS inside,
             ST_LineLocatePoint(ST_Scale(edge.geom, squeeze, 1), ST_Scale(inside.geom, squeeze, 1)) AS along
    ) AS covered
    GROUP BY edge_id
    HAVING min(from_fraction) < max(to_fraction);
    RETURN FOUND;
END $$;
COMMENT ON FUNCTION pathrank._lay_closure IS 'Notes the parts of edges that a closure covers. Returns whether there are any.';

CREATE FUNCTION pathrank._check_closure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
DECLARE
    longest_line_m CONSTANT float8 := 500000;
    zone text := (SELECT time_zone FROM network);
    bound timestamptz := coalesce(NEW.starts_at, NEW.ends_at);
BEGIN
    IF NEW.road_id IS DISTINCT FROM OLD.road_id THEN
        PERFORM _edges_of_roads(ARRAY[NEW.road_id]);
        IF NEW.road_id IS NOT NULL AND NEW.geom::text = OLD.geom::text AND NOT EXISTS (
            SELECT FROM closure_edge JOIN edge ON edge.id = edge_id WHERE closure_id = OLD.id AND road_id = NEW.road_id
        ) THEN
            NEW.geom := NULL;  -- the closure moves to another road
            NEW.both_ways := true;
        END IF;
    END IF;
    IF NOT NEW.both_ways AND ST_Dimension(NEW.geom) IS DISTINCT FROM 1 THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a closure of one direction needs a line as its geom, drawn that way';
    ELSIF NEW.geom IS NULL THEN
        -- Where each direction is a road of its own, the id means one of them.
        SELECT ST_Collect(edge.geom ORDER BY edge.id) FILTER (WHERE (edge.id > reverse.id AND reverse.road_id = edge.road_id) IS NOT TRUE),
               bool_or(reverse.road_id <> edge.road_id) IS NOT TRUE
        INTO NEW.geom, NEW.both_ways
        FROM edge LEFT JOIN edge AS reverse ON reverse.id = edge.reverse_id
        WHERE edge.road_id = NEW.road_id AND edge.id = edge.original_id;
    ELSIF NOT ST_IsEmpty(NEW.geom) AND NOT ST_MakeEnvelope(-180, -89, 180, 89, 4326) ~ NEW.geom THEN
        RAISE invalid_parameter_value USING MESSAGE = 'a closure''s geom must be in degrees of longitude and latitude';
    ELSIF 111195 * ST_Length(NEW.geom) > longest_line_m THEN
        RAISE program_limit_exceeded USING MESSAGE = 'a closure''s line is longer than the limit of 500 km';
    END IF;
    IF bound::timestamp <> bound AT TIME ZONE zone THEN
        RAISE NOTICE 'This session reads a time with no offset in %. In %, the closure holds from % to %.', current_setting('TimeZone'), zone,
            coalesce((NEW.starts_at AT TIME ZONE zone)::text, 'now'), coalesce((NEW.ends_at AT TIME ZONE zone)::text, 'its deletion');
    END IF;
    RETURN NEW;
END $$;
COMMENT ON FUNCTION pathrank._check_closure IS 'Trigger: gives a closure its place, and refuses one that makes no sense.';
REVOKE EXECUTE ON FUNCTION pathrank._check_closure FROM PUBLIC;

CREATE TRIGGER check_road BEFORE INSERT OR UPDATE ON pathrank.closure FOR EACH ROW EXECUTE FUNCTION pathrank._check_closure();

CREATE FUNCTION pathrank._place_closure() RETURNS trigger
LANGUAGE plpgsql SECURITY DEFINER SET search_path FROM CURRENT AS $$
BEGIN
    IF (TG_OP = 'INSERT' OR (NEW.geom::text, NEW.both_ways) IS DISTINCT FROM (OLD.geom::text, OLD.both_ways)) THEN
        IF NOT _lay_closure(NEW) THEN
            RAISE invalid_parameter_value USING MESSAGE = 'this closure covers no road',
                HINT = 'Give a road_id, or a geom on the roads with longitude first. A line of one direction must run the way of the traffic.';
        END IF;
    END IF;
    RETURN NULL;
END $$;
REVOKE EXECUTE ON FUNCTION pathrank._place_closure FROM PUBLIC;

CREATE TRIGGER place_closure AFTER INSERT OR UPDATE ON pathrank.closure FOR EACH ROW EXECUTE FUNCTION pathrank._place_closure();

CREATE FUNCTION pathrank._rule_keys(during tstzrange, depart_at timestamptz) RETURNS TABLE (key text, edge_ids integer[])
LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
    SELECT key, array_agg(edge_id)
    FROM pathrank._road_state(during, traffic => pathrank._traffic_at(depart_at)),
         unnest(ARRAY[cause, CASE WHEN held @> lower(during) THEN cause || ' at departure' END]) AS key
    WHERE key IS NOT NULL
    GROUP BY key ORDER BY key;
END;
COMMENT ON FUNCTION pathrank._rule_keys IS 'What tells one state of the roads from another, with the edges that each part concerns.';

CREATE FUNCTION pathrank._apply_closures(query_ids bigint[] DEFAULT NULL) RETURNS void
LANGUAGE plpgsql SET search_path FROM CURRENT SET plan_cache_mode = force_custom_plan SET jit = off AS $$
DECLARE
    outdated bigint[];
    affected bigint[];
    new_keys text[];
BEGIN
    WITH asked AS MATERIALIZED (
        SELECT id, rules_in_force, coalesce(depart_at, 'infinity') AS depart_at, _time_ahead(_clock(depart_at), ST_DistanceSphere(origin, destination)) AS during
        FROM route_query
        WHERE trip_id IS NULL AND (query_ids IS NULL OR id = ANY (query_ids))
          AND (rules_in_force <> '{}' OR EXISTS (SELECT FROM closure) OR EXISTS (SELECT FROM timed_ban) OR EXISTS (SELECT FROM traffic))
          AND _is_on_earth(origin) AND _is_on_earth(destination)
    ), state AS MATERIALIZED (
        SELECT during, depart_at, ARRAY(SELECT key FROM _rule_keys(during, depart_at)) AS keys FROM (SELECT DISTINCT during, depart_at FROM asked) AS spans
    ), changed AS (
        SELECT id, keys, NOT rules_in_force <@ keys OR EXISTS (
                   SELECT FROM candidate_search JOIN candidate_path USING (candidate_set_id, query_id)
                   WHERE query_id = asked.id
                     AND edge_ids && ARRAY(SELECT unnest(rule.edge_ids) FROM _rule_keys(during, depart_at) AS rule WHERE key <> ALL (rules_in_force))
               ) AS is_affected
        FROM asked JOIN state USING (during, depart_at)
        WHERE rules_in_force <> keys
    )
    SELECT array_agg(id), array_agg(keys::text), array_agg(id) FILTER (WHERE is_affected) INTO outdated, new_keys, affected
    FROM changed
    WHERE is_affected OR query_ids IS NOT NULL;  -- the others then stay as they are when the road opens again
    IF outdated IS NOT NULL THEN
        -- In the order in which rankers lock.
        LOCK TABLE ranked_path IN ROW EXCLUSIVE MODE;
        PERFORM FROM route_query WHERE id = ANY (outdated) ORDER BY id FOR NO KEY UPDATE;
        DELETE FROM ranked_path WHERE query_id = ANY (affected);
        DELETE FROM candidate_search WHERE query_id = ANY (affected);
        UPDATE route_query SET rules_in_force = keys::text[] FROM unnest(outdated, new_keys) AS changed (query_id, keys) WHERE id = query_id;
        UPDATE route_query SET status = 'new', reason = NULL WHERE id = ANY (affected);
    END IF;
END $$;
COMMENT ON FUNCTION pathrank._apply_closures IS
    'An asked query is new again if a new rule lies on one of its candidates, or one that its search knew of is gone. '
    'Given the queries that are about to be searched, it also notes the rules of each.';

CREATE FUNCTION pathrank._closures_changed() RETURNS trigger
-- With its owner's rights, as a role that may close a road need not have any on candidates and rankings.
LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    PERFORM pathrank._apply_closures();
    RETURN NULL;
END $$;
COMMENT ON FUNCTION pathrank._closures_changed IS 'Trigger: has the queries that a closure affects ranked again.';
REVOKE EXECUTE ON FUNCTION pathrank._closures_changed FROM PUBLIC;

CREATE TRIGGER reopen_queries AFTER INSERT OR DELETE OR TRUNCATE OR UPDATE ON pathrank.closure
FOR EACH STATEMENT EXECUTE FUNCTION pathrank._closures_changed();
