-- Keys of every kind: equal values meet whatever their bytes, in filters and in skipping.
CREATE SCHEMA keys;
SET search_path = keys;
SET sieve.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET max_parallel_workers_per_gather = 0;

CREATE TYPE size AS ENUM ('small', 'large');
ALTER TYPE size ADD VALUE 'medium' BEFORE 'large';
CREATE TYPE pair AS (a numeric, b text);
CREATE DOMAIN amount AS numeric CHECK (VALUE >= 0);

-- Joins 3000 rows, in two partitions split at a value, to a few keys.
-- Tells how many rows match, and whether a partition was ruled out.
CREATE FUNCTION try(probe_type text, probe text, split text, build_type text, build text,
                    OUT rows int, OUT same bool, OUT filtered bool, OUT pruned bool)
LANGUAGE plpgsql AS $$
DECLARE
    query text := 'SELECT p.k, b.k FROM p JOIN b ON p.k = b.k';
BEGIN
    EXECUTE format($sql$
        CREATE TABLE p (k %1$s) PARTITION BY RANGE (k);
        CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (MINVALUE) TO (%3$L);
        CREATE TABLE p2 PARTITION OF p DEFAULT;
        INSERT INTO p SELECT %2$s FROM generate_series(1, 3000) i;
        INSERT INTO p VALUES (NULL);
        CREATE TABLE b AS SELECT k::%4$s FROM unnest(%5$L::text[]) k;
        ANALYZE p, b$sql$, probe_type, probe, split, build_type, build);
    rows := cardinality(test.answer(query));
    SELECT c.same, c.filtered INTO same, filtered FROM test.check(query) c;
    pruned := EXISTS (SELECT FROM test.nodes(query) node WHERE node ? 'Partition Skipped');
    DROP TABLE p, b;
END $$;

SELECT probe_type, build_type, r.* FROM (VALUES
    ('int2', 'i - 1500', '0', 'int8', '{-7,-65529,-4294967295,NULL}'),
    ('int8', 'i - 1500', '0', 'int4', '{-7,-2147483648}'),
    ('oid', '(4294967295 - i)::oid', '4294966000', 'oid', '{5,4294965000}'),
    ('date', $$date '2020-01-01' + i$$, '2024-01-01', 'date', '{2020-02-02,-infinity}'),
    ('float4', '(i - 1500) / 4.0', '1', 'float8', '{-0,0.25,0.1,-1e300}'),
    ('float8', $$CASE i WHEN 1 THEN -'NaN'::float8 ELSE i END$$, '9', 'float4', '{NaN,77}'),
    ('numeric', 'i / 100.0', '20', 'numeric', '{1,2.500000000,-Infinity}'),
    ('amount', 'i', '20', 'numeric', '{-1,7.0}'),
    ('char(6)', 'i', '5', 'bpchar', '{"12","13        "}'),
    ('varchar', 'i', '5', 'text', '{12,"13 "}'),
    ('name', 'i::text', '5', 'text COLLATE "C"', format('{12,1%s}', repeat('0', 70))),
    ('text COLLATE "C"', 'i', '5', 'name', '{12,13}'),
    ('text', $$repeat('ab', i)$$, 'ababab', 'text', format('{ab,%s}', repeat('ab', 2999))),
    ('bytea', 'int4send(i)', '\x00000400', 'bytea', $${"\\x00000007",""}$$),
    ('uuid', 'md5(i::text)::uuid', repeat('8', 32), 'uuid', format('{%s}', md5('1'))),
    ('interval', $$i * interval '1 day'$$, '99 days', 'interval', '{1 month,48 hours}'),
    ('size', '(enum_range(NULL::size))[i % 3 + 1]', 'large', 'size', '{medium}'),
    ('inet', $$inet '10.0.0.0' + i$$, '10.0.4.0', 'inet', '{10.0.0.7,10.0.0.8/8}'),
    ('numeric[]', 'ARRAY[i, NULL]', '{50}', 'numeric[]', '{"{7.0,NULL}"}'),
    ('pair', $$(i, 'a')::pair$$, '(50,a)', 'pair', '{"(7.00,a)"}'),
    ('jsonb', 'to_jsonb(i)', '50', 'jsonb', '{7.0,"[]"}')
) v(probe_type, probe, split, build_type, build), try(probe_type, probe, split, build_type, build) r;

-- Past 2048 values only the bounds are left to skip with.
SELECT * FROM try('text', $$'k' || i + 1000 $$, 'k9', 'text',
                  ARRAY(SELECT 'k' || i FROM generate_series(1000, 3100) i)::text);

SET client_min_messages = warning;
DROP SCHEMA keys CASCADE;
