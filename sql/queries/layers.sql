-- name: find_table
-- The user's tables and views of that name, with their columns, those that are geometries, and the primary key.
SELECT nspname, relname, array_agg(attname::text ORDER BY attnum),
       array_agg(attname::text ORDER BY attnum) FILTER (WHERE typname IN ('geometry', 'geography')),
       array_agg(attname::text ORDER BY attnum) FILTER (WHERE attnum = ANY (conkey))
FROM pg_class
JOIN pg_namespace ON pg_namespace.oid = relnamespace
JOIN pg_attribute ON attrelid = pg_class.oid AND attnum > 0 AND NOT attisdropped
JOIN pg_type ON pg_type.oid = atttypid
LEFT JOIN pg_constraint ON conrelid = pg_class.oid AND contype = 'p'
WHERE %s IN (relname::text, nspname || '.' || relname) AND relkind IN ('r', 'p', 'v', 'm', 'f') AND nspname <> 'pathrank'
GROUP BY nspname, relname;

-- name: list_tables
SELECT string_agg(DISTINCT f_table_schema || '.' || f_table_name, ', ')
FROM geometry_columns
WHERE f_table_schema <> 'pathrank';

-- name: table_crs
-- The SRID of a table's first geometry, and its definition.
SELECT srid, CASE WHEN auth_name = 'EPSG' THEN 'EPSG:' || auth_srid ELSE coalesce(nullif(srtext, ''), proj4text) END
FROM (SELECT ST_SRID({geometry}::geometry) AS srid FROM {rows} AS given WHERE {geometry} IS NOT NULL LIMIT 1) AS first
LEFT JOIN spatial_ref_sys USING (srid);
