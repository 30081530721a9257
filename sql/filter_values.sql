-- sieve.filter as an SQL value.
CREATE SCHEMA filter_values;
SET search_path = filter_values;

-- The kind follows the keys.
CREATE TABLE filters AS
SELECT name, (SELECT sieve.filter_agg(i * step) FROM generate_series(1, n) i) AS f, n, step
FROM (VALUES ('none', 0, 1::bigint), ('dense', 5000, 2), ('sparse', 5000, 700),
             ('few', 100, 1e15::bigint), ('many', 20000, 1e13::bigint)) v(name, n, step);
SELECT name, d.version, key_type, kind, exact, round(keys::numeric, -2) AS keys, min, max,
       false_positive_rate < 0.01 AS accurate, bytes < 100 + 8 * n AS compact
FROM filters, sieve.filter_describe(f) d;

-- No false "no", and few false "yes", also after text and binary output and input.
SELECT name,
       count(*) FILTER (WHERE NOT sieve.might_contain(g, i * step)) AS missed,
       count(*) FILTER (WHERE sieve.might_contain(g, i * step + 1)) <= n / 100 AS accurate
FROM filters, LATERAL (SELECT f::text::sieve.filter::bytea::sieve.filter AS g OFFSET 0) copy,
     generate_series(1, n) i
GROUP BY name, n ORDER BY name;
SELECT bool_and(sieve.filter_send(f) = f::bytea AND f::text = encode(f::bytea, 'hex')) FROM filters;

-- One call site that meets different filters, plain and toasted, in turn.
SELECT k, array_agg(name ORDER BY name) FILTER (WHERE sieve.might_contain(f, k)) AS holders
FROM (VALUES (2::bigint), (700), (14000), (1e13::bigint), (1e15::bigint)) keys(k), filters
GROUP BY k ORDER BY k;
SELECT n, sieve.might_contain((SELECT sieve.filter_agg(i) FROM generate_series(n, n + 1) i), 3)
FROM generate_series(1, 4) n;

-- NULL keys are left out, no rows give an empty filter, and the test is strict.
SELECT kind, keys FROM (SELECT sieve.filter_agg(k) f FROM (VALUES (NULL), (1), (1)) v(k)) a,
                       sieve.filter_describe(f);
SELECT sieve.might_contain(f, 1) AS empty, sieve.might_contain(f, NULL::int) AS no_key,
       sieve.might_contain(NULL, 1) AS no_filter
FROM filters WHERE name = 'none';

-- As a window function.
SELECT i, (sieve.filter_describe(sieve.filter_agg(i::text) OVER (ORDER BY i ROWS 1 PRECEDING))).min
FROM generate_series(1, 3) i;

-- Unions of every pair of kinds hold the keys of both.
SELECT count(*) AS pairs, sum(missed) AS missed
FROM filters a, filters b, LATERAL (SELECT sieve.filter_union(a.f, b.f) AS f OFFSET 0) u,
     LATERAL (SELECT count(*) AS missed
              FROM (SELECT i * a.step FROM generate_series(1, a.n, 3) i
                    UNION ALL SELECT i * b.step FROM generate_series(1, b.n, 3) i) keys(k)
              WHERE NOT sieve.might_contain(u.f, k)) m;
SELECT kind, keys, min, max
FROM (SELECT sieve.filter_union_agg(f) AS f
      FROM (SELECT sieve.filter_agg('k' || i) AS f FROM generate_series(1, 50) i GROUP BY i % 7) g) u,
     sieve.filter_describe(f);

-- A count and a rate set the size.
SELECT rate, kind, bytes,
       (SELECT avg(sieve.might_contain(f, i * 2 + 1)::int) FROM generate_series(1, 20000) i) <= rate
       AS accurate
FROM unnest(ARRAY[0.2, 0.01, 0.0001]) rate,
     LATERAL (SELECT sieve.filter_agg(i * 2, 20000, rate) AS f FROM generate_series(1, 20000) i) a,
     sieve.filter_describe(f);
SELECT (sieve.filter_describe(sieve.filter_agg(1, 100000))).bytes;
SELECT sieve.filter_agg(1, 0);
SELECT sieve.filter_agg(1, 10, 1);
SELECT sieve.filter_agg(1, 10, 'NaN');
SELECT sieve.filter_agg(1, NULL, 0.1);
SELECT sieve.filter_agg(1, 9223372036854775807, 0.01);

-- Past its memory a filter keeps only its bounds.
SET sieve.filter_memory = '16kB';
SELECT kind, min, max, sieve.might_contain(f, 1000001) AS inside, sieve.might_contain(f, 5) AS outside
FROM (SELECT sieve.filter_agg(i * 1000000::bigint) AS f FROM generate_series(1, 20000) i) a,
     sieve.filter_describe(f);
RESET sieve.filter_memory;

-- In parallel.
CREATE TABLE big AS
SELECT i, hashint8extended(i, 0) AS wide, 'k' || i % 900 AS label FROM generate_series(1, 40000) i;
ANALYZE big;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET parallel_leader_participation = off;
SELECT 'SELECT sieve.filter_agg(i) a, sieve.filter_agg(wide) b, sieve.filter_agg(label) c,
               sieve.filter_agg(wide, 50000, 0.001) d FROM big' AS query \gset
SELECT node ->> 'Partial Mode' AS mode FROM test.nodes(:'query') node WHERE node ? 'Partial Mode';
CREATE TABLE merged AS :query;
RESET ALL;
SET search_path = filter_values;
SELECT kind, round(keys::numeric, -3) AS keys, min, max
FROM merged, unnest(ARRAY[a, b, c, d]) f, sieve.filter_describe(f);
SELECT count(*) FROM merged, big
WHERE sieve.might_contain(a, i) AND sieve.might_contain(b, wide)
  AND sieve.might_contain(c, label) AND sieve.might_contain(d, wide);

-- Equal values pass whatever their bytes or width; others do not.
CREATE TYPE mood AS ENUM ('low', 'high');
CREATE TYPE pair AS (a numeric, b text);
CREATE DOMAIN positive AS int CHECK (VALUE > 0);
CREATE FUNCTION try(key text, same text, other text, OUT key_type text, OUT hit bool, OUT miss bool)
LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('SELECT (sieve.filter_describe(f)).key_type, sieve.might_contain(f, %s),
                           NOT sieve.might_contain(f, %s)
                    FROM (SELECT sieve.filter_agg(%s)::text::sieve.filter AS f) a', same, other, key)
    INTO key_type, hit, miss;
END $$;
SELECT key, r.* FROM (VALUES
    ('(-7)::int2', '(-7)::int8', '65529'),
    ('7::positive', '7', '8'),
    ('4294967295::oid', '4294967295::oid', '1::oid'),
    ('0.25::float4', '0.25::float8', '0.26::float8'),
    ($$'-0'::float8$$, '0::float4', '1e-300::float8'),
    ($$'NaN'::float8$$, $$-('NaN'::float8)$$, $$'Infinity'::float8$$),
    ('10000.0', '1e4', '1.0'),
    ('-0.00012', '-0.000120000', '0.00012'),
    ('0.000', '0::numeric', $$'NaN'::numeric$$),
    ('1e300', 'round(1e300, 100)', '1e296'),
    ($$'a'::char(3)$$, $$'a    '::bpchar$$, $$' a'::bpchar$$),
    ($$'abc'::varchar$$, $$'abc'$$, $$'abc '$$),
    ($$'abc'::name$$, $$'abc' COLLATE "C"$$, $$'abd'::name$$),
    ($$repeat('ab', 9000)$$, $$repeat('abab', 4500)$$, $$repeat('ab', 9001)$$),
    ($$'\x00'::bytea$$, $$'\x00'::bytea$$, $$'\x0000'::bytea$$),
    ($$md5('a')::uuid$$, $$md5('a')::uuid$$, $$md5('b')::uuid$$),
    ($$date 'infinity'$$, $$date 'infinity'$$, $$date '-infinity'$$),
    ($$timestamptz '2020-1-1 0:00+0'$$, $$timestamptz '2020-1-1 9:00+9'$$, 'now()'),
    ($$interval '1 month'$$, $$interval '720 hours'$$, $$interval '31 days'$$),
    ('true', 'true', 'false'),
    ($$'low'::mood$$, $$'low'::mood$$, $$'high'::mood$$),
    ('ARRAY[1.0, NULL]', 'ARRAY[1.00, NULL]', 'ARRAY[1.0]'),
    ($$(1.0, 'a')::pair$$, $$(1.00, 'a')::pair$$, $$(1.0, 'b')::pair$$),
    ('numrange(1, 2)', 'numrange(1.0, 2.0)', 'numrange(1, 3)'),
    ($$'[1.0]'::jsonb$$, $$'[1]'::jsonb$$, $$'[2]'::jsonb$$)
) v(key, same, other), try(key, same, other) r;

\set SHOW_CONTEXT never
-- Another type or collation is an error.
SELECT try('1', '1.0', '1');
SELECT try('current_date', 'localtimestamp', '1');
SELECT try('localtimestamp', 'now()', '1');
SELECT try($$'a'$$, $$'a'::bpchar$$, '1');
SELECT try($$'a' COLLATE "C"$$, $$'a'$$, '1');
SELECT try('ARRAY[1]', 'ARRAY[1.0]', '1');
SELECT sieve.might_contain(f, 'a') FROM filters WHERE name = 'none';
SELECT sieve.filter_union(sieve.filter_agg(1), sieve.filter_agg('a'));

-- So is a key that has no lasting hash.
SELECT sieve.filter_agg(point(1, 2));
SELECT sieve.filter_agg(ARRAY[point(1, 2)]);
SELECT sieve.filter_agg((1, 2));
SELECT sieve.filter_agg(ARRAY['low'::mood]);

-- And a damaged value.
SELECT 'xyz'::sieve.filter;
SELECT ''::sieve.filter;
SELECT left(f::text, -2)::sieve.filter FROM filters WHERE name = 'few';
SELECT set_byte(f::bytea, 200, get_byte(f::bytea, 200) # 1)::sieve.filter
FROM filters WHERE name = 'many';
SELECT set_byte(f::bytea, 4, 2)::sieve.filter FROM filters WHERE name = 'few';

SET client_min_messages = warning;
DROP SCHEMA filter_values CASCADE;
