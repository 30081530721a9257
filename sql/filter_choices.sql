-- Whether a filter is placed, what kind it is, when it rests, and what EXPLAIN says of it.
CREATE SCHEMA filter_choices;
SET search_path = filter_choices;
SET sieve.batches = off;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE fact AS
SELECT i AS id, i % 2000 AS k, hashint8extended(i % 20000, 1) AS wide, (i > 60000)::int AS late
FROM generate_series(1, 200000) i;
CREATE TABLE dim AS SELECT i AS k, i % 100 AS n FROM generate_series(0, 1999) i;
CREATE TABLE wide_dim AS SELECT i AS n, hashint8extended(i, 1) AS wide FROM generate_series(1, 15000) i;
CREATE TABLE tiny AS SELECT i AS k FROM generate_series(0, 20) i;
ANALYZE fact, dim, wide_dim, tiny;

CREATE FUNCTION applied(query text) RETURNS SETOF jsonb LANGUAGE sql AS $$
    SELECT jsonb_array_elements(node -> 'Runtime Filters') FROM test.nodes(query) AS node
    WHERE node ? 'Rows Removed by Runtime Filter'
$$;

SELECT name, f ->> 'Keys' AS keys, f ->> 'Kind' AS kind, f ->> 'Status' AS status FROM (VALUES
 ('dense keys', 'SELECT count(*) FROM fact JOIN dim USING (k) WHERE n < 10'),
 ('few wide keys', 'SELECT count(*) FROM fact JOIN wide_dim USING (wide) WHERE n < 4'),
 ('many wide keys', 'SELECT count(*) FROM fact JOIN wide_dim USING (wide)'),
 ('every key', 'SELECT count(*) FROM fact JOIN dim USING (k)')
) AS cases (name, query), applied(query) AS f;

SET sieve.filter_memory = '16kB';
SELECT f ->> 'Kind' AS kind, f ->> 'Status' AS status, test.same(query)
FROM (VALUES ('SELECT count(*) FROM fact JOIN wide_dim USING (wide)')) AS cases (query), applied(query) AS f;
RESET sieve.filter_memory;

-- A filter that was no use on the first rows is tried again on later ones.
SELECT test.removed('SELECT count(*) FROM fact JOIN (SELECT k FROM tiny WHERE k % 50 = 0 OFFSET 0) t
                     ON late = t.k') > 50000 AS resumed;

-- Beneath an aggregate it never rests: half a group would divide by zero.
SELECT * FROM test.check('SELECT * FROM (SELECT k, 1 / (count(*) / 100) FROM fact GROUP BY k OFFSET 0) s
                          JOIN (SELECT k FROM dim WHERE n + 0 > 2 AND k + 0 >= 0) d USING (k)');

-- The planner builds on the dimension when that lets it filter the fact table.
SELECT name, result.* FROM (VALUES
 ('exists', 'SELECT * FROM dim WHERE n = 3 AND EXISTS (SELECT FROM fact WHERE fact.k = dim.k)'),
 ('small result', 'SELECT * FROM (SELECT k, count(*) FROM fact WHERE id % 7 < 5 GROUP BY k HAVING sum(id) % 2 = 0) s
                   JOIN dim USING (k) WHERE n < 5')
) AS cases (name, query), test.check(query) AS result;

SET sieve.debug = on;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT count(*) FROM tiny a JOIN tiny b USING (k);
SELECT count(n) FROM fact LEFT JOIN dim USING (k);
SELECT count(*) FROM (SELECT k FROM fact LIMIT 90000) f JOIN tiny USING (k);
SELECT count(*) FROM fact JOIN tiny USING (k) WHERE id + random() > 0;
RESET sieve.debug;

-- Both ends of a filter are shown, in every format.
\set query 'SELECT count(*) FROM fact JOIN dim USING (k) WHERE n = 5'
SELECT node ->> 'Custom Plan Provider' AS node,
       (node -> 'Runtime Filters' -> 0) - '{Size,Rows Tested,Rows Removed}'::text[] AS filter
FROM test.nodes(:'query') AS node WHERE node ? 'Runtime Filters';
CREATE FUNCTION explained(options text, query text) RETURNS SETOF text LANGUAGE plpgsql
AS $$ BEGIN RETURN QUERY EXECUTE format('EXPLAIN (%s) %s', options, query); END $$;
SELECT btrim(line) FROM explained('COSTS OFF', :'query') AS line WHERE line ~ 'Runtime|#';
SELECT count(*) FROM explained('ANALYZE, FORMAT YAML', :'query') AS plan WHERE plan ~ 'Merged From: 1';

-- The range is made of key values, so it is for those who may read them.
CREATE ROLE regress_plan_reader;
GRANT USAGE ON SCHEMA filter_choices TO regress_plan_reader;
CREATE VIEW total AS :query;
GRANT SELECT ON total TO regress_plan_reader;
CREATE FUNCTION range_seen() RETURNS text LANGUAGE sql SET role = regress_plan_reader
AS $$ SELECT f ->> 'Range' FROM applied('TABLE total') AS f $$;
SELECT range_seen();
GRANT SELECT (k) ON dim TO regress_plan_reader;
SELECT range_seen();
ALTER TABLE dim ENABLE ROW LEVEL SECURITY;
SELECT range_seen();

SET client_min_messages = warning;
DROP SCHEMA filter_choices CASCADE;
DROP ROLE regress_plan_reader;
