-- How Parquet's types and names arrive, inferred and declared.
CREATE SCHEMA parquet_types;
SET search_path = parquet_types;
SET timezone = 'UTC';
SET datestyle = 'ISO';
SET intervalstyle = 'postgres';
\getenv data SIEVE_TEST_DATA
\set flat :data/parquet/flat.parquet
\set nested :data/parquet/nested.parquet
\set bad_text :data/parquet/bad_text.parquet
\set conflict :data/parquet/conflict
\set SHOW_CONTEXT never

CREATE FUNCTION columns_of(t regclass) RETURNS TABLE (name name, type text, options text[])
LANGUAGE sql AS $$
    SELECT attname, format_type(atttypid, atttypmod), attfdwoptions
    FROM pg_attribute WHERE attrelid = t AND attnum > 0 ORDER BY attnum
$$;

SELECT sieve.attach('flat', :'flat');
SELECT name, type FROM columns_of('flat');
\x on
SELECT * FROM flat WHERE flag IS NOT NULL;
\x off
SELECT count(*) FROM flat WHERE flat IS NULL;

SELECT sieve.attach('nested', :'nested');
SELECT name, type FROM columns_of('nested');
SELECT * FROM nested;

SELECT sieve.attach('infinite', :'data' || '/parquet/infinite.parquet');
SELECT * FROM infinite;
SELECT day FROM infinite WHERE day > '2024-02-29' OR moment = '-infinity';
SET sieve.force = on;
SELECT count(*) FROM infinite JOIN (VALUES (date 'infinity'), ('-infinity')) AS v (day) USING (day);
RESET sieve.force;

-- Names are folded, shortened and kept apart, and each still finds its own column.
SELECT sieve.attach('names', :'data' || '/parquet/names.parquet');
SELECT * FROM columns_of('names');
SELECT names FROM names;

-- A declared column matches by its exact name, then ignoring case, or by column_name.
CREATE FOREIGN TABLE declared (
    "I8" numeric(6,2), price integer, rounded numeric(9,1) OPTIONS (column_name 'price'),
    u16 text, word varchar(5), local date, utc timestamp(0), f32 double precision, nothing inet
) SERVER sieve OPTIONS (path :'flat');
SELECT * FROM declared;

-- Conditions see the declared value, not the stored one.
SELECT price FROM declared WHERE price = 0;
SELECT rounded FROM declared WHERE rounded IN (-0.1, 10000000);
SELECT u16 FROM declared WHERE u16 < '7';

-- Overflow is an error, also in a column that is only tested.
CREATE FOREIGN TABLE narrow (
    i64 integer, u64 bigint, price numeric(4,2), word varchar(3), u8 smallint, flag date
) SERVER sieve OPTIONS (path :'flat');
SELECT u8 FROM narrow;
SELECT i64 FROM narrow;
SELECT count(*) FROM narrow WHERE i64 > 0;
SELECT sum(u64) FROM narrow;
SELECT price FROM narrow;
SELECT word FROM narrow;
SELECT flag FROM narrow;

CREATE DOMAIN natural_number AS integer CHECK (VALUE >= 0);
CREATE FOREIGN TABLE checked (u8 natural_number, i8 natural_number)
SERVER sieve OPTIONS (path :'flat');
SELECT u8 FROM checked;
SELECT i8 FROM checked;

-- Text is validated. Bytes can be read as text, and text as bytes.
CREATE FOREIGN TABLE bad_text (word text, raw bytea OPTIONS (column_name 'word'))
SERVER sieve OPTIONS (path :'bad_text');
SELECT word FROM bad_text;
SELECT raw FROM bad_text;
CREATE FOREIGN TABLE unannotated (bytes text, flag boolean) SERVER sieve OPTIONS (path :'flat');
SELECT bytes FROM unannotated WHERE NOT flag;

-- Nested fields take casts too, and conditions on the result.
CREATE FOREIGN TABLE renested (
    ints bigint[], as_json jsonb OPTIONS (column_name 'ints'), tags text
) SERVER sieve OPTIONS (path :'nested');
SELECT * FROM renested;
SELECT ints FROM renested WHERE tags = '{}';
SELECT count(*) FROM renested WHERE tags IS NULL OR tags LIKE '{"1"%';

-- A directory has the union of its files' columns, widened, and then its Hive keys.
SELECT sieve.attach('drift', :'data' || '/parquet/lake/drift', '{"filename_column": "file"}');
SELECT name, type FROM columns_of('drift');
SELECT id, price, note, tags, year, replace(file, :'data', '') AS file FROM drift ORDER BY id;

\set VERBOSITY terse
SELECT sieve.attach('conflict', :'conflict');
CREATE FOREIGN TABLE conflict (id text) SERVER sieve OPTIONS (path :'conflict');
SELECT id FROM conflict ORDER BY id;

SELECT column_name, column_type, leaf, physical_type, logical_type
FROM sieve.file_schema(:'nested');
SELECT leaf, row_count, min, max, null_count, has_dictionary, has_bloom_filter, has_page_index, codec
FROM sieve.row_groups(:'data' || '/parquet/events.parquet') WHERE row_group = 1;

SET client_min_messages = warning;
DROP SCHEMA parquet_types CASCADE;
