-- Directories, globs and Iceberg tables. test/data/make_lake.py wrote the files.
CREATE SCHEMA lake;
SET search_path = lake;
SET datestyle = ISO;
\getenv data SIEVE_TEST_DATA
\set hive :data '/lake/hive'
\set glob :data '/lake/hive/year=2024/*/*.parquet'
\set iceberg :data '/lake/iceberg'

CREATE FUNCTION columns(regclass) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)
    FROM pg_attribute WHERE attrelid = $1 AND attnum > 0
$$;
CREATE FUNCTION reads(query text, OUT files numeric, OUT directories numeric, OUT manifests numeric)
LANGUAGE sql AS $$
    SELECT test.total($1, 'Files Read'), test.total($1, 'Directories Read'),
        test.total($1, 'Manifests Read')
$$;

-- Columns are the union of the files' columns, widened, and then the keys.
SELECT FROM sieve.attach('hive', :'hive');
SELECT columns('hive');
SELECT year, region, count(*), min(id), min(note) FROM hive GROUP BY 1, 2 ORDER BY 4;

-- Conditions prune directories before they are listed.
SELECT * FROM reads('SELECT * FROM hive');
SELECT * FROM reads('SELECT * FROM hive WHERE year = 2024');
SELECT * FROM reads('SELECT * FROM hive WHERE year < 2024 AND region IS NULL');

-- So do joins.
CREATE TABLE wanted AS SELECT text 'north/west' AS region, 45 AS id;
ANALYZE wanted;
SET sieve.force = on;
SET enable_nestloop = off;
SET enable_mergejoin = off;
SELECT count(*) FROM hive JOIN wanted USING (region);
SELECT * FROM reads('SELECT * FROM hive JOIN wanted USING (region)');

-- A glob's keys are those from its first wildcard on.
SELECT FROM sieve.attach('glob', :'glob');
SELECT columns('glob'), count(*) FROM glob;

ALTER FOREIGN TABLE hive ADD file text, OPTIONS (filename_column 'file');
SELECT replace(file, :'hive', '') AS file FROM hive WHERE id = 45;

-- Iceberg: a rename, a promotion, a default, two partition specs and all three kinds of delete.
SELECT FROM sieve.attach('iceberg', :'iceberg');
SELECT columns('iceberg');
SELECT array_agg(n) AS absent FROM generate_series(0, 69) n WHERE n NOT IN (SELECT id FROM iceberg);
SELECT * FROM iceberg WHERE id IN (1, 40, 41) ORDER BY id;

-- Each file is judged by its own spec.
SELECT * FROM reads('SELECT * FROM iceberg');
SELECT * FROM reads($$SELECT * FROM iceberg WHERE area = 'south'$$);
SELECT * FROM reads($$SELECT * FROM iceberg WHERE day = '2024-03-05'$$);
SELECT * FROM reads('SELECT * FROM iceberg JOIN wanted USING (id)');

-- Workers give the same rows.
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SELECT count(*), sum(id) FROM iceberg;
SELECT count(*), sum(id) FROM hive;

-- Earlier snapshots.
ALTER FOREIGN TABLE iceberg OPTIONS (snapshot_id '1001');
SELECT count(*), min(area) FROM iceberg;
ALTER FOREIGN TABLE iceberg OPTIONS (DROP snapshot_id, snapshot_time '2023-11-14 22:15:30+00');
SELECT count(*) FROM iceberg;

\set VERBOSITY sqlstate
ALTER FOREIGN TABLE iceberg OPTIONS (SET snapshot_time '2020-01-01 00:00+00');
SELECT count(*) FROM iceberg;
ALTER FOREIGN TABLE hive OPTIONS (snapshot_id '1');
SELECT count(*) FROM hive;
SELECT sieve.attach('remote', 's3://bucket/table');

SET client_min_messages = warning;
DROP SCHEMA lake CASCADE;
