-- name: set_up_session
-- Find the extensions wherever they live. JIT compilation costs our statements more than it saves.
SELECT set_config('search_path', concat_ws(', ', 'pathrank', string_agg(DISTINCT extnamespace::regnamespace::text, ', '), 'pg_temp'), false),
       set_config('jit', 'off', false),
       set_config('work_mem', '64MB', false)
FROM pg_extension
WHERE extname IN ('postgis', 'pgrouting');

-- name: extension_versions
-- The installed version of an extension; no row where the server lacks its files.
SELECT installed_version FROM pg_available_extensions WHERE name = %s;

-- name: has_default_search_path
SELECT source = 'default' AND NOT pg_is_in_recovery() FROM pg_settings WHERE name = 'search_path';
-- name: keep_local_clock
-- A time with no offset is then local to the roads in SQL too. For other sessions, it takes the statement that this returns,
-- which is null where that is done, or where the database is not PathRank's to change.
SELECT CASE WHEN NOT pg_is_in_recovery() AND current_setting('transaction_read_only') = 'off' AND pg_has_role(datdba, 'USAGE')
    AND NOT EXISTS (SELECT FROM pg_db_role_setting, unnest(setconfig) AS setting WHERE setdatabase = pg_database.oid AND setting = 'TimeZone=' || time_zone)
    AND (current_setting('listen_addresses') = '' OR NOT EXISTS (
        SELECT FROM pg_class
        WHERE relkind IN ('r', 'p') AND relnamespace::regnamespace::text NOT IN ('pathrank', 'pg_catalog', 'information_schema')
          AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = pg_class.oid AND deptype = 'e')
    ))
    THEN format('ALTER DATABASE %I SET TimeZone = %L', datname, time_zone) END, set_config('TimeZone', time_zone, false)
FROM pathrank.network, pg_database WHERE datname = current_database();
