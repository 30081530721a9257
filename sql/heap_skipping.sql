-- Partitions and block ranges that hold none of the keys are not read.
CREATE SCHEMA heap_skipping;
SET search_path = heap_skipping;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET max_parallel_workers_per_gather = 0;

CREATE TABLE ranged (id int, k int) PARTITION BY RANGE (k);
CREATE TABLE ranged_0 PARTITION OF ranged FOR VALUES FROM (MINVALUE) TO (100);
CREATE TABLE ranged_100 (gone text, k int, id int);
ALTER TABLE ranged_100 DROP gone;
ALTER TABLE ranged ATTACH PARTITION ranged_100 FOR VALUES FROM (100) TO (200);
CREATE TABLE ranged_200 PARTITION OF ranged FOR VALUES FROM (200) TO (400) PARTITION BY HASH (k);
CREATE TABLE ranged_200_a PARTITION OF ranged_200 FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE ranged_200_b PARTITION OF ranged_200 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE TABLE ranged_rest PARTITION OF ranged DEFAULT;
CREATE TABLE listed (id int, k text) PARTITION BY LIST (k);
CREATE TABLE listed_low PARTITION OF listed FOR VALUES IN ('0', '1', NULL);
CREATE TABLE listed_high PARTITION OF listed FOR VALUES IN ('8', '9');
CREATE TABLE listed_rest PARTITION OF listed DEFAULT;
INSERT INTO ranged SELECT i, i % 500 FROM generate_series(1, 20000) i;
INSERT INTO listed SELECT i, i % 10 FROM generate_series(1, 20000) i;
ANALYZE ranged, listed;

CREATE FUNCTION join_query(fact text, keys text) RETURNS text LANGUAGE sql AS $$
    SELECT format('SELECT id FROM %s JOIN (SELECT unnest(ARRAY[%s]) AS k) v USING (k)', fact, keys)
$$;
CREATE FUNCTION partitions_read(query text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(node ->> 'Relation Name', ' ' ORDER BY node ->> 'Relation Name')
    FROM test.nodes(query) AS node WHERE node ? 'Relation Name' AND NOT node ? 'Partition Skipped'
$$;
CREATE VIEW partition_cases AS
SELECT fact, keys, test.same(join_query(fact, keys)), partitions_read(join_query(fact, keys))
FROM (VALUES ('ranged', '100'), ('ranged', '99, 400'), ('ranged', '250::int8'),
             ('listed', $$'1', '9'$$), ('listed', $$'4'$$),
             ('listed', $$'2', '3', '4', '5', '8'$$)) AS cases (fact, keys);
SELECT * FROM partition_cases;

-- A partition may have another column in the place of its parent's key.
CREATE TABLE swapped (k int, other int) PARTITION BY RANGE (other);
CREATE TABLE swapped_0 (other int, k int);
ALTER TABLE swapped ATTACH PARTITION swapped_0 FOR VALUES FROM (0) TO (10);
INSERT INTO swapped SELECT i, i % 10 FROM generate_series(1, 20000) i;
ANALYZE swapped;
SELECT * FROM test.check('SELECT * FROM swapped JOIN unnest(ARRAY[500, 600]) AS k USING (k)');

-- Beneath an aggregate, a filter that is not exact may not skip: its other test could disagree.
CREATE TABLE scattered AS SELECT 400 + i::int8 * i * i AS k FROM generate_series(1, 20000) i;
ANALYZE scattered;
BEGIN;
SET LOCAL sieve.force = on;
SET LOCAL sieve.filter_memory = '64kB';
SELECT partitions_read(query), test.removed(query) > 0 AS filtered
FROM unnest(ARRAY['(SELECT k FROM ranged, generate_series(1, 5))',
                  '(SELECT k, count(*) FROM ranged GROUP BY k, id)']) AS probe,
     format('SELECT * FROM %s AS p WHERE k IN (SELECT k FROM scattered)', probe) AS query;
COMMIT;

-- An older snapshot may see rows that a partition's bounds now exclude.
BEGIN ISOLATION LEVEL REPEATABLE READ;
SELECT partitions_read(join_query('ranged', '100'));
COMMIT;
CREATE TABLE moving (k int) PARTITION BY LIST (k);
CREATE TABLE moving_first PARTITION OF moving FOR VALUES IN (1, 2);
CREATE TABLE moving_rest PARTITION OF moving DEFAULT;
INSERT INTO moving SELECT i % 4 FROM generate_series(1, 400) i;
ANALYZE moving;
BEGIN;
SET LOCAL sieve.force = on;
DECLARE narrowed CURSOR FOR SELECT count(*) FROM moving JOIN unnest(ARRAY[2]) AS k USING (k);
DECLARE split CURSOR FOR SELECT count(*) FROM moving JOIN unnest(ARRAY[3]) AS k USING (k);
DELETE FROM moving WHERE k IN (2, 3);
CREATE TABLE moving_third PARTITION OF moving FOR VALUES IN (3);
FETCH split;
ALTER TABLE moving DETACH PARTITION moving_first;
ALTER TABLE moving ATTACH PARTITION moving_first FOR VALUES IN (1);
FETCH narrowed;
SELECT partitions_read('SELECT k FROM moving JOIN unnest(ARRAY[3]) AS k USING (k)');
COMMIT;

CREATE TABLE log (id int, k int) WITH (autovacuum_enabled = off);
INSERT INTO log SELECT i, i / 100 FROM generate_series(0, 45199) i;
ANALYZE log;
CREATE FUNCTION blocks(keys text, OUT same boolean, OUT skipped numeric) LANGUAGE sql AS $$
    SELECT test.same(join_query('log', keys)), test.total(join_query('log', keys), 'Blocks Skipped')
$$;

-- Of 200 blocks, those between two distant keys are skipped too.
CREATE INDEX log_summary ON log USING brin (k) WITH (pages_per_range = 10);
SELECT * FROM blocks('5, 440');
DROP INDEX log_summary;
CREATE INDEX log_summary ON log USING brin (k int4_minmax_multi_ops) WITH (pages_per_range = 10);
SELECT * FROM blocks('5, 440');

-- Rows added since the summaries were made are found.
INSERT INTO log SELECT i, 5 FROM generate_series(1, 3000) i;
SELECT * FROM blocks('5, 440');

SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
SELECT * FROM blocks('5, 440');
SELECT * FROM partition_cases;
SET max_parallel_workers_per_gather = 0;

-- A serializable transaction reads what stock reads, and so meets the same conflicts.
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT * FROM blocks('5, 440');
COMMIT;

-- The index's statistics count one scan of it.
BEGIN;
SELECT pg_stat_get_xact_numscans('log_summary'::regclass) AS scans \gset
SELECT test.total(join_query('log', '7'), 'Blocks Skipped') > 0 AS skipped;
SELECT pg_stat_get_xact_numscans('log_summary'::regclass) - :scans AS scans;
COMMIT;

-- The table's statistics count the rows that a filter dropped.
DROP INDEX log_summary;
BEGIN;
SELECT seq_scan AS scans, seq_tup_read AS rows FROM pg_stat_xact_user_tables WHERE relid = 'log'::regclass \gset
SELECT test.removed(join_query('log', '7')) > 0 AS filtered;
SELECT seq_scan - :scans AS scans, seq_tup_read - :rows AS rows
FROM pg_stat_xact_user_tables WHERE relid = 'log'::regclass;
COMMIT;

-- From version 18 on, EXPLAIN marks disabled nodes: the same ones as without our nodes among them.
CREATE FUNCTION disabled(query text) RETURNS text[] LANGUAGE sql SET enable_seqscan = off AS $$
    SELECT ARRAY(SELECT coalesce(node ->> 'Relation Name', node ->> 'Node Type')
                 FROM test.nodes(query, 'COSTS OFF') AS node WHERE node -> 'Disabled' = 'true' ORDER BY 1)
$$;
CREATE FUNCTION stock_disabled(query text) RETURNS text[]
LANGUAGE sql SET sieve.enabled = off AS $$ SELECT disabled(query) $$;
SET jit = off;
SELECT disabled(query) = stock_disabled(query) AS same,
       (disabled(query) <> '{}') = (current_setting('server_version_num')::int >= 180000) AS marked
FROM (VALUES ('SELECT log.id FROM log JOIN ranged_0 USING (k) LIMIT 5'),
             ('SELECT k, count(*) FROM log JOIN ranged_0 USING (k) GROUP BY k'),
             ('SELECT * FROM log ORDER BY k LIMIT 5')) AS cases (query);

SET client_min_messages = warning;
DROP SCHEMA heap_skipping CASCADE;
