-- Which conditions a Parquet scan takes, what each level skips, and what the planner expects.
CREATE SCHEMA parquet_skipping;
SET search_path = parquet_skipping;
SET timezone = 'UTC';
SET datestyle = 'ISO';
\getenv data SIEVE_TEST_DATA
SELECT sieve.attach('events', :'data' || '/parquet/events.parquet');
SELECT sieve.attach('drift', :'data' || '/parquet/lake/drift');
CREATE TABLE heap AS SELECT * FROM events;
ANALYZE heap;

CREATE FUNCTION scan(query text, options text DEFAULT 'ANALYZE') RETURNS jsonb LANGUAGE sql AS $$
    SELECT node FROM test.nodes(query, options) AS node WHERE node ->> 'Node Type' = 'Foreign Scan'
$$;

-- Compares a query with the same on the heap table, and tells how its ten row groups fared.
CREATE FUNCTION try(clause text, OUT same boolean, OUT rows integer, OUT pushed integer,
                    OUT read integer, OUT by_statistics integer, OUT by_bloom integer,
                    OUT by_dictionary integer)
LANGUAGE sql AS $$
    SELECT test.answer('SELECT t.* FROM events t ' || clause) =
               test.stock_answer('SELECT t.* FROM heap t ' || clause),
           (node -> 'Actual Rows')::numeric, jsonb_array_length(node -> 'Pushed Filters'),
           (node -> 'Row Groups Read')::integer,
           (node -> 'Row Groups Skipped by Statistics')::integer,
           (node -> 'Row Groups Skipped by Bloom Filter')::integer,
           (node -> 'Row Groups Skipped by Dictionary')::integer
    FROM scan('SELECT t.* FROM events t ' || clause) AS node
$$;

SELECT clause, t.* FROM unnest(ARRAY[
    'id = 777', '777 > id', 'id BETWEEN 190 AND 210', 'id <> 5', 'id < 5000000000',
    'id IN (1, 1999, NULL)', 'id NOT IN (1, 2)', 'id NOT IN (1, NULL)', 'id = (SELECT NULL::int)',
    'id < 10 OR day > ''2024-04-05''', 'id < 10 OR id + 0 > 1990', 'id = (SELECT 42)',
    'day = ''2024-01-15''', 'day < timestamp ''2024-01-11 00:00:01''', 'day > now()',
    'amount = 100.25', 'amount = 100.251', 'amount > 499.7499', 'amount < ''NaN''',
    'moment = ''2024-03-31 00:00:09''', 'moment <= ''2024-03-31 00:00:09''',
    'score > 1e9', 'score = 0', 'score = ''NaN''', 'score < 3', 'score BETWEEN 900 AND 950',
    'name = ''c3''', 'name LIKE ''D%''', 'name LIKE ''D%3''', 'name LIKE ''%3''', 'name ^@ ''e''',
    'name LIKE ''%3%''', 'name LIKE ''_3''', 'code LIKE ''1%1%1''', 'code LIKE ''111-1''',
    'name > ''g''', 'kind = 23', 'code = ''100-4''', 'code IN (''100-4'', ''100-x'')',
    'late IS NULL', 'late IS NOT NULL', 'late', 'late IS NOT TRUE', 'late <> ALL (''{}'')'
]) AS clause, try('WHERE ' || clause) AS t;

-- The hour that Berlin's clocks skip is out of order as timestamptz, so bounds are not used near it.
SET timezone = 'Europe/Berlin';
SELECT * FROM try($$WHERE moment >= timestamptz '2024-03-31 01:45+00'$$);
SELECT * FROM try($$WHERE moment >= timestamptz '2024-04-15'$$);
SET timezone = 'UTC';

-- Runtime filters skip at the same levels.
SET sieve.force = on;
SET enable_nestloop = off;
SET enable_mergejoin = off;
CREATE TABLE keys AS SELECT * FROM heap WHERE id IN (500, 1701);
ANALYZE keys;
SELECT key, t.* FROM unnest(ARRAY['id', 'day', 'moment', 'amount', 'score', 'name', 'kind', 'code'])
    AS key, try(format('JOIN keys USING (%s)', key)) AS t;
SELECT * FROM test.check('SELECT e.id FROM events e JOIN keys USING (name, kind)');
-- Keys that are equal under another type's rules are not looked up in bounds or Bloom filters.
CREATE TABLE padded AS SELECT '100-4  '::char(7) AS code;
ANALYZE padded;
SELECT e.id FROM events e JOIN padded p ON e.code::bpchar = p.code;
SELECT sieve.attach('flat', :'data' || '/parquet/flat.parquet');
SELECT i32 FROM flat JOIN (VALUES (2147483648::oid), (1)) AS v (o) ON i32::oid = o;
CREATE TABLE years AS SELECT 2024::bigint AS year, 7::bigint AS note;
ANALYZE years;
SELECT scan('SELECT id FROM drift JOIN years USING (year)') -> 'Files Read' AS files_read;
SELECT id FROM drift JOIN years USING (year, note);
RESET sieve.force;

-- What EXPLAIN says
SELECT key, value FROM jsonb_each(scan('SELECT name FROM events WHERE id = 777 AND kind % 2 = 1'))
WHERE key ~ 'Filter$|Pushed|Partition|Columns|Files|Row Groups (Read|Total)|Page Index|Removed' ORDER BY 1;
SELECT node -> 'Partition Filters' AS on_partitions, node -> 'Pushed Filters' AS pushed
FROM scan('SELECT id FROM drift WHERE year = 2024 AND id > 0') AS node;
SELECT node -> 'Columns Read' AS columns, node -> 'Pages Read' AS pages
FROM scan('SELECT count(*) FROM events') AS node;
SET sieve.io_method = pread;
SELECT scan('SELECT id FROM events') -> 'I/O Method' AS method;
RESET sieve.io_method;

-- A generic plan's parameters skip too.
SET plan_cache_mode = force_generic_plan;
PREPARE between_ids AS SELECT count(*) FROM events WHERE id BETWEEN $1 AND $2;
EXECUTE between_ids(0, 9);
SELECT scan('EXECUTE between_ids(350, 450)') -> 'Row Groups Read' AS read;
RESET plan_cache_mode;

-- Only a leakproof condition goes ahead of a security barrier.
CREATE VIEW guarded WITH (security_barrier) AS SELECT * FROM events WHERE kind % 2 = 0;
SELECT scan('SELECT id FROM guarded WHERE id < 5 AND name LIKE ''a%''') -> 'Pushed Filters' AS pushed;

-- Estimates come from the footer, and are as good after ANALYZE.
CREATE FUNCTION is_foreseen(query text) RETURNS boolean LANGUAGE sql AS $$
    SELECT (plan -> 'Plan Rows')::float / (plan -> 'Actual Rows')::float BETWEEN 0.5 AND 2
    FROM test.plan(query) AS plan
$$;
CREATE VIEW estimates AS SELECT query, is_foreseen(query) FROM unnest(ARRAY[
    'SELECT FROM events', 'SELECT FROM events WHERE id < 100', 'SELECT FROM events WHERE id = 5',
    'SELECT FROM events WHERE day = ''2024-02-02''', 'SELECT FROM events WHERE amount > 400',
    'SELECT FROM events WHERE late IS NOT NULL', 'SELECT DISTINCT day FROM events'
]) AS query;
SELECT * FROM estimates;
ANALYZE events;
SELECT bool_and(is_foreseen) FROM estimates;
SELECT attname, null_frac, n_distinct FROM pg_stats
WHERE schemaname = 'parquet_skipping' AND tablename = 'events' ORDER BY 1;

SET client_min_messages = warning;
DROP SCHEMA parquet_skipping CASCADE;
