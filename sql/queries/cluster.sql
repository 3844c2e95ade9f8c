-- name: watch_client
-- End the session, and with it its statement and its locks, within a second of the command's death, or
-- two minutes of its machine's. Floats must survive the way from a replica to the primary as text.
SELECT set_config('tcp_keepalives_idle', '60', false),
       set_config('tcp_keepalives_interval', '10', false),
       set_config('extra_float_digits', '1', false),
       CASE WHEN version() !~* 'windows|visual c|mingw|msvc' AND current_setting('server_version_num')::integer >= 140000
            THEN set_config('client_connection_check_interval', '1s', false) END;

-- name: end_sessions
SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = %s;

-- name: identity
-- What a database shares with its streaming replicas, and with no restored copy.
SELECT system_identifier || '/' || current_database() FROM pg_control_system();

-- name: has_replayed
SELECT pg_visible_in_snapshot(%s::xid8, pg_current_snapshot());

-- name: lock_holders
-- The sessions of roles that may write, or of any before there are tables.
SELECT pid
FROM pg_locks
JOIN pg_stat_activity USING (pid)
WHERE locktype = 'advisory' AND granted AND objsubid = 2 AND classid = %s::oid AND datname = current_database() AND (
    SELECT pid = pg_backend_pid() OR bool_or(
        pg_has_role(usesysid, relowner, 'MEMBER') OR has_table_privilege(usesysid, pg_class.oid, 'INSERT')
    ) IS NOT FALSE
    FROM pg_class JOIN pg_namespace ON pg_namespace.oid = relnamespace
    WHERE nspname = 'pathrank' AND relname IN ('trip', 'ranked_path')
);
