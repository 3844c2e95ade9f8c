ALTER TABLE pathrank.cost_set ADD is_trimmed boolean DEFAULT false NOT NULL;
COMMENT ON COLUMN pathrank.cost_set.is_trimmed IS 'A fold that has kept only the costs along its candidates, and serves no further search.';
COMMENT ON TABLE pathrank.cost_set IS 'A cost for every edge and turn. None changes once written.';

-- matched_path becomes a view that draws each line from its edges. Its grants, and what was built on its line, move to the view.
ALTER TABLE pathrank.matched_path ADD own_line geometry(LineString, 4326);
UPDATE pathrank.matched_path AS path SET own_line = geom
WHERE (abs(length_m - (
    SELECT sum(edge.length_m * (
        CASE WHEN step = cardinality(edge_ids) THEN end_fraction ELSE 1 END - CASE WHEN step = 1 THEN start_fraction ELSE 0 END
    ))
    FROM unnest(edge_ids) WITH ORDINALITY AS driven (edge_id, step), LATERAL (SELECT length_m FROM pathrank.edge WHERE id = edge_id LIMIT 1) AS edge
)) < 0.1) IS NOT TRUE;

DO $$
DECLARE
    stored CONSTANT oid := 'pathrank.matched_path'::regclass;
    owner CONSTANT text := current_setting('role');
    line_column CONSTANT smallint := (SELECT attnum FROM pg_attribute WHERE attrelid = stored AND attname = 'geom');
    definitions CONSTANT text[] := ARRAY(
        SELECT CASE WHEN ev_class IS NULL THEN pg_get_functiondef(objid) ELSE format(
            'CREATE OR REPLACE VIEW %s.%I %s AS %s', relnamespace::regnamespace, relname,
            'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(ev_class)
        ) END
        FROM pg_depend
        LEFT JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
        LEFT JOIN pg_class ON pg_class.oid = ev_class
        WHERE (refclassid, refobjid, refobjsubid) = ('pg_class'::regclass, stored, line_column)
          AND (relkind = 'v' OR classid = 'pg_proc'::regclass)
    );
    grants CONSTANT text[] := ARRAY(
        SELECT format(
            'GRANT %s %s ON pathrank.matched_path TO %s %s', privilege_type, column_list,
            CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END, CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
        )
        FROM (
            SELECT relacl, '' FROM pg_class WHERE oid = stored
            UNION ALL
            SELECT attacl, format('(%I)', attname) FROM pg_attribute WHERE attrelid = stored AND NOT attisdropped
        ) AS rights (acl, column_list), aclexplode(acl)
        WHERE grantee <> (SELECT relowner FROM pg_class WHERE oid = stored)
    );
    statement text;
    old_name text;
    obstacles text;
BEGIN
    ALTER TABLE pathrank.matched_path RENAME TO matched_piece;
    ALTER SEQUENCE pathrank.matched_path_id_seq RENAME TO matched_piece_id_seq;
    ALTER INDEX pathrank.matched_path_trip_id_idx RENAME TO matched_piece_trip_id_idx;
    FOR old_name IN SELECT conname FROM pg_constraint WHERE conrelid = stored AND starts_with(conname, 'matched_path_') LOOP
        EXECUTE format('ALTER TABLE pathrank.matched_piece RENAME CONSTRAINT %I TO %I', old_name, replace(old_name, '_path_', '_piece_'));
    END LOOP;
    -- sql/ replaces this in place.
    CREATE VIEW pathrank.matched_path AS
    SELECT id, trip_id, piece, edge_ids, start_fraction, end_fraction, times_s, length_m, confidence, break_reason,
           fix_count, stray_fix_count, own_line AS geom
    FROM pathrank.matched_piece;
    FOREACH statement IN ARRAY grants LOOP
        EXECUTE statement;
    END LOOP;
    -- Users' views may belong to other roles, whose rights the one who logged in may have.
    PERFORM set_config('role', 'none', true);
    FOREACH statement IN ARRAY definitions LOOP
        BEGIN
            EXECUTE statement;
        EXCEPTION WHEN syntax_error_or_access_rule_violation OR feature_not_supported THEN
            NULL;  -- it is named below
        END;
    END LOOP;
    PERFORM set_config('role', owner, true);
    ALTER TABLE pathrank.matched_piece DROP geom;
EXCEPTION WHEN dependent_objects_still_exist THEN
    GET STACKED DIAGNOSTICS obstacles = PG_EXCEPTION_DETAIL;
    RAISE dependent_objects_still_exist USING MESSAGE = format(
        'Nothing was changed, because matched_path becomes a view, and this cannot be kept: %s. Drop it, run the command again, '
        'and create it anew. A plain view of another role is kept if a superuser runs the command.',
        replace(regexp_replace(obstacles, ' depends on .*', '', 'gn'), E'\n', ', ')
    );
END $$;
COMMENT ON TABLE pathrank.matched_piece IS 'An unbroken piece of a trip, laid on the roads. The view matched_path adds its line.';
COMMENT ON COLUMN pathrank.matched_piece.own_line IS 'The line driven, where the edges do not give it: after a U-turn in mid-road.';

-- Only a rewrite frees the space of a column.
CLUSTER pathrank.matched_piece USING matched_piece_pkey;
ALTER TABLE pathrank.matched_piece SET WITHOUT CLUSTER;
