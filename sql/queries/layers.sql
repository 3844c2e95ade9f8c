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
WHERE %s IN (relname::text, nspname || '.' || relname) AND relkind IN ('r', 'p', 'v', 'm', 'f')
  AND (nspname <> 'pathrank' OR relname = 'vehicle_position')
GROUP BY nspname, relname;

-- name: list_tables
-- Those with a geometry or a longitude. The database may have no PostGIS.
SELECT string_agg(DISTINCT table_schema || '.' || table_name, ', ')
FROM information_schema.columns
WHERE table_schema <> 'pathrank' AND (udt_name IN ('geometry', 'geography') OR column_name ~* '^(lon|lng|longitude)$');

-- name: bookmark
-- The server's history, the table's partitions, and the oldest transaction that may still commit. No row unless
-- every row has an xmin that this role may read.
SELECT jsonb_build_object(
    'server', (SELECT system_identifier FROM pg_control_system()) || '/' || (SELECT timeline_id FROM pg_control_checkpoint()),
    'parts', array_agg(part.oid::bigint), 'oldest_open', txid_snapshot_xmin(txid_current_snapshot())
)
FROM (SELECT %s::regclass) AS given (id)
JOIN pg_class AS part ON part.oid = id OR part.oid IN (SELECT relid FROM pg_partition_tree(id))
HAVING bool_and(has_table_privilege(id, 'SELECT') AND (relkind = 'p' OR relkind = 'r' AND NOT relhassubclass));

-- name: rows_since
(
    SELECT * FROM {rows}
    WHERE age(xmin) BETWEEN -{most_apart} AND age({oldest_open}::xid) OR tableoid <> ALL ({parts}::bigint[]::oid[])
)

-- name: table_crs
-- The SRID of a table's first geometry, and its definition.
SELECT srid, CASE WHEN auth_name = 'EPSG' THEN 'EPSG:' || auth_srid ELSE coalesce(nullif(srtext, ''), proj4text) END
FROM (SELECT ST_SRID({geometry}::geometry) AS srid FROM {rows} AS given WHERE {geometry} IS NOT NULL LIMIT 1) AS first
LEFT JOIN spatial_ref_sys USING (srid);
