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
