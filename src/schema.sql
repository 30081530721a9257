\echo Use "CREATE EXTENSION pg_sieve" to load this file. \quit

GRANT USAGE ON SCHEMA sieve TO PUBLIC;

-- A script's notices are hidden unless it asks otherwise.
DO $$
DECLARE
    message_level pg_catalog.text := pg_catalog.current_setting('client_min_messages');
BEGIN
    IF pg_catalog.concat(pg_catalog.current_setting('shared_preload_libraries'),
                         pg_catalog.current_setting('session_preload_libraries'),
                         pg_catalog.current_setting('local_preload_libraries'))
       OPERATOR(pg_catalog.~) 'pg_sieve' THEN
        RETURN;
    END IF;
    IF message_level OPERATOR(pg_catalog.=) 'warning' THEN
        SET LOCAL client_min_messages = notice;
    END IF;
    RAISE NOTICE 'pg_sieve is not preloaded, so new sessions will not filter their joins'
    USING HINT = pg_catalog.format(
        'Run: ALTER DATABASE %I SET session_preload_libraries = %s;',
        pg_catalog.current_database(),
        pg_catalog.concat_ws(', ', NULLIF(pg_catalog.current_setting('session_preload_libraries'), ''),
                             'pg_sieve'));
    PERFORM pg_catalog.set_config('client_min_messages', message_level, true);
END $$;
