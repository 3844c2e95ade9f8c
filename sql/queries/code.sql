-- name: users_objects
-- Users' views and SQL functions that are built on the schema, each with the statement that defines it as it is.
WITH built AS (
    SELECT DISTINCT classid, objid FROM pg_depend, pg_identify_object(refclassid, refobjid, 0) AS used
    WHERE classid IN ('pg_rewrite'::regclass, 'pg_proc'::regclass) AND used.schema = 'pathrank'
)
SELECT ARRAY[classid, objid], format(
    'CREATE OR REPLACE VIEW %%s.%%I %%s AS %%s', relnamespace::regnamespace, relname,
    'WITH (' || array_to_string(reloptions, ', ') || ')', pg_get_viewdef(ev_class)
)
FROM built
JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid
JOIN pg_class ON pg_class.oid = ev_class
WHERE relkind = 'v' AND NOT (relnamespace = 'pathrank'::regnamespace AND relname = ANY (%s::text[]))
UNION ALL
SELECT ARRAY[classid, objid], pg_get_functiondef(objid)
FROM built
JOIN pg_proc ON classid = 'pg_proc'::regclass AND pg_proc.oid = objid
WHERE prosqlbody IS NOT NULL AND pronamespace <> 'pathrank'::regnamespace;

-- name: rests_on_old
SELECT EXISTS (
    SELECT FROM pg_depend, pg_identify_object(refclassid, refobjid, 0) AS used
    WHERE ARRAY[classid, objid] = %s::oid[] AND starts_with(used.identity, 'pathrank._old_')
);

-- name: grants
-- The statements that give an object's successor the same rights; null where they are the default ones.
WITH rights (acl, column_list) AS (
    SELECT proacl, '' FROM pg_proc WHERE pronamespace = 'pathrank'::regnamespace AND proname = %(name)s
    UNION ALL
    SELECT relacl, '' FROM pg_class WHERE relnamespace = 'pathrank'::regnamespace AND relname = %(name)s
    UNION ALL
    SELECT attacl, format('(%%I)', attname) FROM pg_attribute WHERE attrelid = to_regclass('pathrank.' || %(name)s)
), target (name) AS (
    SELECT format('%%s pathrank.%%I', replace(%(kind)s, 'VIEW', 'TABLE'), %(name)s::text)
)
SELECT format('REVOKE ALL ON %%s FROM PUBLIC;', name) || string_agg(format(
    'GRANT %%s %%s ON %%s TO %%s %%s;', privilege_type, column_list, name,
    CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
    CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END
), '')
FROM target, rights, aclexplode(acl)
GROUP BY name;

-- name: set_aside
SELECT string_agg(format('ALTER %%s %%s RENAME TO %%I;', kind, identity, left('_old_' || oid || '_' || name, 63)), '')
FROM (
    SELECT 'FUNCTION', oid::regprocedure::text, oid, proname, pronamespace FROM pg_proc
    UNION ALL
    SELECT CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TYPE' END, oid::regclass::text, oid, relname, relnamespace
    FROM pg_class WHERE relkind IN ('v', 'c')
) AS object (kind, identity, oid, name, schema)
WHERE schema = 'pathrank'::regnamespace AND name = ANY (%s::text[]);

-- name: drops
-- Newest first, as those mostly rest on the older ones.
SELECT format('DROP FUNCTION %s', oid::regprocedure)
FROM (SELECT * FROM pg_proc ORDER BY oid DESC) AS function
WHERE pronamespace = 'pathrank'::regnamespace AND proname ~ '^_old_\d+_'
UNION ALL
SELECT format('DROP %s %s', CASE relkind WHEN 'v' THEN 'VIEW' ELSE 'TYPE' END, oid::regclass)
FROM (SELECT * FROM pg_class ORDER BY oid DESC) AS relation
WHERE relnamespace = 'pathrank'::regnamespace AND relname ~ '^_old_\d+_';

-- name: obstacles
-- What holds on to an object that was set aside.
SELECT string_agg(DISTINCT holder.type || ' ' || holder.identity, ', ')
FROM pg_depend
LEFT JOIN pg_rewrite ON classid = 'pg_rewrite'::regclass AND pg_rewrite.oid = objid,
     pg_identify_object(refclassid, refobjid, 0) AS used,
     pg_identify_object(CASE WHEN ev_class IS NULL THEN classid ELSE 'pg_class'::regclass END, coalesce(ev_class, objid), 0) AS holder
WHERE deptype IN ('n', 'a') AND starts_with(used.identity, 'pathrank._old_') AND NOT starts_with(holder.identity, 'pathrank._old_');

-- name: act_as_owner
-- Whoever upgrades, new tables belong to the owner of the old ones.
SELECT set_config('role', pg_get_userbyid(relowner), true) FROM pg_class WHERE oid = to_regclass('pathrank.alembic_version');

-- name: readers
-- The statements that let whoever may read a column also read something new, given as SELECT [(columns)] ON table.
SELECT string_agg(DISTINCT format(
    'GRANT %%s TO %%s;', %(right)s::text, CASE WHEN grantee = 0 THEN 'PUBLIC' ELSE grantee::regrole::text END
), '')
FROM pg_class JOIN pg_attribute ON attrelid = pg_class.oid, aclexplode(relacl || attacl)
WHERE pg_class.oid = %(table)s::regclass AND attname = %(column)s AND privilege_type = 'SELECT' AND grantee <> relowner;

-- name: inherit_comments
-- A column of a view that its definition does not comment on gets that of the column of its name that the view reads, from the
-- relation that gives it most columns.
SELECT string_agg(statement, '') FROM (
    SELECT DISTINCT ON (own.attname) format('COMMENT ON COLUMN %%s.%%I IS %%L;', ev_class::regclass, own.attname, description) AS statement
    FROM pg_rewrite
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = pg_rewrite.oid AND refclassid = 'pg_class'::regclass
    JOIN pg_attribute AS source ON (source.attrelid, source.attnum) = (refobjid, refobjsubid)
    JOIN pg_description ON (objoid, pg_description.objsubid) = (refobjid, refobjsubid)
    JOIN pg_attribute AS own ON (own.attrelid, own.attname) = (ev_class, source.attname)
    WHERE ev_class = ('pathrank.' || %s)::regclass AND strpos(%s, '.' || own.attname || ' IS') = 0
    ORDER BY own.attname, count(*) OVER (PARTITION BY refobjid) DESC, refobjid::regclass::text
) AS inherited;
