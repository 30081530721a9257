-- ORDER BY ... LIMIT bounds the scan beneath it.
CREATE SCHEMA top_n;
SET search_path = top_n;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE fact AS
SELECT i AS id, i % 50 AS k, nullif(i * 7919 % 10007, 5) AS n, md5(i::text)::varchar AS word,
       CASE WHEN i % 1000 = 0 THEN 'NaN' ELSE i * 7919 % 10007 / 8.0::float8 END AS ratio,
       (i * 7919 % 10007 / 100.0)::numeric(8, 2) AS price
FROM generate_series(1, 20000) AS i;
CREATE TABLE dimension AS SELECT k, k * 2 AS twice FROM generate_series(0, 60, 3) AS k;
CREATE TABLE parted (LIKE fact) PARTITION BY HASH (id);
CREATE TABLE parted_0 PARTITION OF parted FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_1 (price numeric(8, 2), ratio float8, word varchar, n int, k int, id int);
ALTER TABLE parted ATTACH PARTITION parted_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted SELECT * FROM fact;
ANALYZE fact, dimension, parted;

CREATE FUNCTION try(query text, OUT same boolean, OUT bounded text, OUT most_removed boolean)
LANGUAGE sql AS $$
    SELECT test.same(query),
           (SELECT string_agg(node ->> 'Top-N Filter', ', ') FROM test.nodes(query) AS node),
           test.removed(query) > 15000
$$;

-- Types, directions and NULLs.
SELECT keys, (try(format('SELECT * FROM fact ORDER BY %s, id LIMIT 10', keys))).*
FROM unnest(ARRAY['n', 'n DESC', 'n NULLS FIRST', 'n DESC NULLS LAST', 'word', 'ratio',
                  'ratio DESC', 'price DESC', 'word USING ~<~', 'n + 1']) AS keys;

-- Offsets and ties. Even ties that nothing breaks come out as without a bound.
SELECT clause, (try('SELECT id FROM fact ORDER BY k ' || clause)).*
FROM unnest(ARRAY['LIMIT 7', 'LIMIT 7 OFFSET 500', 'FETCH FIRST 3 ROWS WITH TIES', 'LIMIT 0',
                  'LIMIT ALL', 'LIMIT 19000', 'LIMIT (SELECT 7)']) AS clause;

-- All rows tie here, and the only Sort is the subquery's.
SELECT * FROM try($$
    SELECT * FROM (SELECT id, k FROM fact ORDER BY id) AS f WHERE k = 1
    ORDER BY k FETCH FIRST 3 ROWS WITH TIES $$);

-- Routes.
SET enable_mergejoin = off;
SELECT source, (try(format('SELECT id, n FROM %s ORDER BY n, id LIMIT 10', source))).*
FROM unnest(ARRAY[
    'parted',
    'fact JOIN dimension USING (k)',
    'fact LEFT JOIN dimension USING (k)',
    'fact WHERE NOT EXISTS (SELECT FROM dimension d WHERE d.k = fact.k)',
    '(SELECT id, n FROM fact UNION ALL SELECT id, k FROM fact WHERE id < 0) AS u',
    'fact FULL JOIN dimension USING (k)',
    '(SELECT * FROM fact LIMIT 15000) AS f',
    '(SELECT n, count(*) AS id FROM fact GROUP BY n) AS f',
    '(SELECT n, rank() OVER (ORDER BY id) AS id FROM fact) AS f',
    'fact WHERE random() < 2']) AS source;

-- Each loop starts with no bound.
SELECT * FROM try($$
    SELECT d.k, f.id FROM dimension d,
    LATERAL (SELECT id FROM fact WHERE n > d.k * 100 ORDER BY n, id LIMIT 3) AS f $$);

-- A generic plan reads its limit at each execution.
SET plan_cache_mode = force_generic_plan;
SET sieve.force = on;
PREPARE best(int) AS SELECT count(*), max(n) FROM (SELECT n FROM fact ORDER BY n LIMIT $1) AS f;
EXECUTE best(2);
EXECUTE best(200);
EXECUTE best(NULL);
EXECUTE best(-1);
SELECT test.removed('EXECUTE best(2)') > 15000 AS most_removed;
RESET sieve.force;

-- Each worker has its own bound.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT * FROM try('SELECT * FROM fact ORDER BY word DESC LIMIT 10');
SELECT test.total('SELECT * FROM fact ORDER BY word DESC LIMIT 10', 'Workers Planned');

SET client_min_messages = warning;
DROP SCHEMA top_n CASCADE;
