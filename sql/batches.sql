-- Joins and aggregates on batches give stock's answers and errors.
CREATE SCHEMA batches;
SET search_path = batches;
SET max_parallel_workers_per_gather = 0;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET jit = off;

CREATE TABLE fact AS
SELECT i AS id, nullif(i % 100, 7) AS k, 'word-' || i % 100 AS word, (i % 9)::int2 AS small,
       (i % 977 / 4.0 - 100)::numeric(10, 2) AS price, i % 64 / 4.0::float8 AS ratio,
       9000000000000000000 - i AS huge, date '2020-01-01' + i % 400 AS day
FROM generate_series(1, 12000) AS i;
CREATE TABLE dimension AS
SELECT k, 'word-' || k AS word, nullif('group-' || k % 5, 'group-3') AS name,
       (k / 8.0)::numeric(6, 3) AS rate
FROM generate_series(0, 120, 2) AS k;
CREATE TABLE repeated AS SELECT i % 3 AS k, i FROM generate_series(1, 3300) AS i;
CREATE TABLE nothing (k int);
ANALYZE fact, dimension, repeated, nothing;

CREATE FUNCTION try(query text, OUT same boolean, OUT nodes text, OUT joins int) LANGUAGE sql AS $$
    SELECT test.same(query), string_agg(node ->> 'Custom Plan Provider', ', '),
           sum((node ->> 'Batch Joins Run')::int)
    FROM test.nodes(query) AS node WHERE node ? 'Batch Joins Run'
$$;

-- Each kind of aggregate, and those that are left alone.
SELECT aggregate,
       (try(format('SELECT name, %s FROM fact JOIN dimension USING (k) GROUP BY 1', aggregate))).*
FROM unnest(ARRAY[
    'count(*), count(name)',
    'sum(small), avg(small), sum(id), avg(id)',
    'sum(huge), avg(huge)',
    'sum(price), avg(price), min(price), max(price)',
    'sum(price * (1 - rate) * small), sum(price * huge)',
    'sum(ratio * 2), avg(ratio), min(day), max(fact.word)',
    'sum(price / 3), stddev(price), bool_and(small < 8)',
    'sum(id) FILTER (WHERE price > rate), count(*) FILTER (WHERE id < 0)',
    'sum(100 / small) FILTER (WHERE small <> 0)',
    'sum(CASE WHEN small > 4 THEN price ELSE 0 END)',
    'count(DISTINCT small)',
    'array_agg(small ORDER BY id)',
    'count(random())']) AS aggregate;

-- Each kind of join and key.
SELECT source, (try(format('SELECT small, count(*), sum(price) FROM %s GROUP BY 1', source))).*
FROM unnest(ARRAY[
    'fact JOIN dimension USING (word)',
    'fact JOIN dimension USING (k, word)',
    'fact f JOIN dimension d ON f.k * 1000000007::int8 = d.k * 1000000007::int8',
    'fact f JOIN dimension d ON f.k = d.k AND price > rate',
    'fact LEFT JOIN dimension USING (k) WHERE name IS NULL',
    'fact f WHERE EXISTS (SELECT FROM repeated r WHERE r.k = f.k)',
    'fact f WHERE NOT EXISTS (SELECT FROM dimension d WHERE d.k = f.k)',
    'fact JOIN dimension USING (k) JOIN repeated USING (k)',
    'fact FULL JOIN dimension USING (k)',
    'fact JOIN dimension ON price = rate']) AS source;

-- Order, HAVING, and groups that are equal but do not look alike.
SET enable_hashagg = off;
SELECT name, count(*), sum(price) FROM fact JOIN dimension USING (k)
GROUP BY 1 HAVING min(id) < 100 ORDER BY 1 DESC;
RESET enable_hashagg;
SET sieve.force = on;
SELECT * FROM try($$
    SELECT count(*) FROM fact JOIN dimension USING (k) GROUP BY round(small, id % 3) $$);

-- Floats are added in stock's order, to the last bit.
CREATE VIEW floats AS
SELECT name, sum(1 / id::float8), avg(sqrt(id)), stddev(1 / id::float4)
FROM fact JOIN dimension USING (k) GROUP BY 1;
SELECT * FROM try('TABLE floats');
SET enable_hashagg = off;
SELECT * FROM try('TABLE floats');
RESET enable_hashagg;

-- Joined rows come in stock's order, and only to a node that reads them all.
SELECT query, (try(query)).* FROM unnest(ARRAY[
    'SELECT array_agg((id, i)) FROM fact JOIN repeated USING (k) WHERE id < 300',
    'SELECT id, price, name FROM fact LEFT JOIN dimension USING (k) ORDER BY price',
    'SELECT id, price, name FROM fact JOIN dimension USING (k) LIMIT 10']) AS query;

-- Numerics that no 64-bit integer holds.
CREATE TABLE odd AS
SELECT i % 6 * 2 AS k,
       CASE i WHEN 3000 THEN 'NaN' WHEN 3001 THEN 'Infinity' WHEN 3002 THEN 1e40 WHEN 3003 THEN 1e-30
              WHEN 3004 THEN 1.0 ELSE 1.00 END AS n
FROM generate_series(1, 3005) AS i;
ANALYZE odd;
SELECT k, sum(n), min(n), max(n * 2) FROM odd JOIN dimension USING (k) GROUP BY 1 ORDER BY 1;
SELECT * FROM try('SELECT k, avg(n), min(n) FROM odd JOIN dimension USING (k) GROUP BY 1');

-- Errors are PostgreSQL's.
SELECT sum(small * 5000::int2) FROM fact JOIN dimension USING (k);
SELECT sum(id * 1000000) FROM fact JOIN dimension USING (k);
SELECT sum(huge + huge) FROM fact JOIN dimension USING (k);
SELECT sum(ratio * 1e306) FROM fact JOIN dimension USING (k);
SELECT max(ratio * 1e308) FROM fact JOIN dimension USING (k);

-- No error that stock would not raise: in a group, a build or a row that it never reaches.
SET enable_hashagg = off;
SELECT small, sum(8 / (8 - small)) FROM fact JOIN dimension USING (k) GROUP BY 1 ORDER BY 1 LIMIT 1;
RESET enable_hashagg;
SELECT count(*) FROM fact f LEFT JOIN dimension d ON f.k = d.k AND 1 / d.k > 0 WHERE f.id % 2 = 5;
SELECT count(*) FROM fact f JOIN dimension d ON f.k = d.k AND 1 / (d.k + 1) > 5 WHERE 1 / (f.id - 3) < 9;

-- Empty inputs.
SELECT count(*), sum(price), avg(id) FROM fact JOIN nothing USING (k);
SELECT * FROM try('SELECT n.k, count(*) FROM fact LEFT JOIN nothing n USING (k) GROUP BY 1');

-- Loops that keep the hash table, that rebuild it, and that change only an argument.
SELECT subquery, (try(format('SELECT g, (%s) FROM generate_series(0, 4) AS g', subquery))).*
FROM unnest(ARRAY[
    'SELECT sum(rate) FROM fact JOIN dimension USING (k) WHERE small <> g',
    'SELECT sum(price) FROM fact JOIN dimension USING (k) WHERE rate < g',
    'SELECT sum(small * g + id % (g + 1)) FROM fact JOIN dimension USING (k)']) AS subquery;

-- With little memory, groups are handed over in rounds and a join that spills runs by rows.
SET work_mem = '64kB';
CREATE VIEW many_groups AS
SELECT id % 5000, fact.word, sum(price) FROM fact LEFT JOIN dimension USING (k) GROUP BY 1, 2;
SELECT * FROM try('TABLE many_groups');
SELECT (node ->> 'Actual Rows')::numeric > 5000 AS some_twice
FROM test.nodes('TABLE many_groups') AS node WHERE node ? 'Batch Joins Run';
SELECT * FROM try($$
    SELECT name, sum(b.price) FROM fact a LEFT JOIN dimension USING (k)
    LEFT JOIN fact b ON b.id = a.id + rate::int GROUP BY 1 $$);
RESET work_mem;
RESET sieve.force;

-- Workers, with a shared hash table.
SET max_parallel_workers_per_gather = 2;
SET parallel_setup_cost = 0;
SET min_parallel_table_scan_size = 0;
CREATE VIEW shared AS
SELECT a.small, avg(b.price), sum(a.huge), count(*) FROM fact a JOIN fact b USING (id) GROUP BY 1;
SELECT test.same('TABLE shared');
SELECT node ->> 'Node Type' AS node,
       round((node ->> 'Actual Rows')::numeric * (node ->> 'Actual Loops')::int, -2) AS rows
FROM test.nodes('TABLE shared') AS node
WHERE node ->> 'Node Type' LIKE 'Hash%' AND (node -> 'Parallel Aware')::bool;

-- The planner expects 60 build rows. They are collected, or copied from PostgreSQL's table, or spill.
CREATE VIEW surprise AS
SELECT a.small, max(b.word), sum(b.price), avg(b.huge)
FROM fact a JOIN fact b USING (id) WHERE b.id + 0 = b.id GROUP BY 1;
SET hash_mem_multiplier = 1;
SELECT memory, test.same('TABLE surprise'),
       test.total('TABLE surprise', 'Batch Builds Run') AS builds,
       test.total('TABLE surprise', 'Batch Joins Run') AS joins
FROM unnest(ARRAY['4MB', '64kB']) AS setting, set_config('work_mem', setting, true) AS memory;
SELECT bool_and(test.same('TABLE surprise'))
FROM generate_series(200, 1400, 200) AS kb, set_config('work_mem', kb::text, true) AS memory
WHERE memory IS NOT NULL;
RESET hash_mem_multiplier;

-- A Gather that runs again starts with no rows of the last run.
SET enable_nestloop = on;
SET enable_material = off;
CREATE VIEW rerun AS SELECT * FROM (VALUES (1), (2), (3)) AS v (n) LEFT JOIN shared ON small < n;
SELECT test.same('TABLE rerun');
SELECT node ->> 'Actual Loops' AS loops FROM test.nodes('TABLE rerun') AS node
WHERE node ? 'Workers Planned';
SET enable_nestloop = off;

-- Compressed and external values on both sides.
CREATE TABLE wide AS
SELECT k, CASE k % 3 WHEN 0 THEN repeat('x', 9000) || k % 2 WHEN 1 THEN 'short'
          ELSE (SELECT string_agg(md5(i || '-' || k % 2), '') FROM generate_series(1, 300) AS i) END AS t
FROM generate_series(1, 60) AS k;
ANALYZE wide;
SET sieve.force = on;
SELECT test.same('SELECT b.t, max(a.t), count(*) FROM wide a JOIN wide b USING (t) GROUP BY 1');
SELECT test.same('SELECT t, sum(length(t)) FROM fact JOIN wide USING (k) GROUP BY 1');
RESET sieve.force;
SET max_parallel_workers_per_gather = 0;

-- A join that multiplies its rows can be cancelled.
SET statement_timeout = '100ms';
SELECT count(*) FROM repeated a JOIN repeated b USING (k) JOIN repeated c USING (k)
JOIN repeated d USING (k);
RESET statement_timeout;

SET sieve.batches = off;
SELECT * FROM try('SELECT count(*) FROM fact JOIN dimension USING (k)');

SET client_min_messages = warning;
DROP SCHEMA batches CASCADE;
