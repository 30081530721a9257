-- A filter has the join's own idea of equality.
CREATE SCHEMA join_keys;
SET search_path = join_keys;
SET sieve.force = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
SET max_parallel_workers_per_gather = 0;

CREATE FUNCTION same_last_digit(int, int) RETURNS bool LANGUAGE sql IMMUTABLE STRICT COST 1
AS 'SELECT $1 % 10 = $2 % 10 LIMIT 1';
CREATE FUNCTION hash_last_digit(int) RETURNS int LANGUAGE sql IMMUTABLE STRICT
AS 'SELECT hashint4($1 % 10)';
CREATE OPERATOR %= (LEFTARG = int, RIGHTARG = int, FUNCTION = same_last_digit, COMMUTATOR = %=,
                    HASHES, JOIN = eqjoinsel);
CREATE OPERATOR CLASS last_digit FOR TYPE int USING hash AS OPERATOR 1 %=, FUNCTION 1 hash_last_digit(int);

-- Joins 2000 values of an expression over i, and the special ones, with the build values.
CREATE FUNCTION try(filler text, special text, build text, operator text DEFAULT '=',
                    OUT matches int, OUT same boolean, OUT filtered boolean)
LANGUAGE plpgsql AS $$
DECLARE
    query text := format('SELECT * FROM probe p JOIN build b ON p.k %s b.k', operator);
BEGIN
    EXECUTE format('CREATE TABLE probe AS SELECT CASE WHEN i %% 3 = 0 THEN i END AS before, %s AS k
                    FROM generate_series(1, 2000) i', filler);
    EXECUTE format('INSERT INTO probe (k) VALUES (NULL), %s', special);
    EXECUTE format('CREATE TABLE build (k) AS VALUES %s, (NULL)', build);
    ANALYZE probe, build;
    SELECT cardinality(test.answer(query)), * INTO matches, same, filtered FROM test.check(query);
    DROP TABLE probe, build;
END $$;

SELECT name, result.* FROM (VALUES
 ('smallint with bigint', 'i::int2', $$(-5)$$, $$(-5::int8), (65537), (9)$$),
 ('ends of bigint', 'i::int8', $$(9223372036854775807), ('-9223372036854775808')$$,
  $$(9223372036854775807), ('-9223372036854775808')$$),
 ('float zeros and NaN', 'i::float4', $$('-0'), ('NaN')$$, $$(0::float8), ('NaN'), (2)$$),
 ('numeric scale', 'i::numeric', $$(1.50)$$, $$(1.5), (7.000)$$),
 ('date', $$date '2020-01-01' + i$$, $$('infinity')$$, $$(date '2020-02-01'), ('infinity')$$),
 ('interval', $$i * interval '1 s'$$, $$('1 day')$$, $$(interval '24 h')$$),
 ('uuid', 'md5(i::text)::uuid', $$(md5('5')::uuid)$$, $$(md5('5')::uuid)$$),
 ('padded text', 'i::char(8)', $$('ab')$$, $$('ab  '::char(4)), ('12')$$),
 ('compressed text', 'i::text', $$(repeat('ab', 9000))$$, $$(repeat('ab', 9000)), ('12')$$),
 ('array', 'ARRAY[i::numeric]', $$('{1.0,NULL}')$$, $$('{1,NULL}'::numeric[])$$)
) AS cases (name, filler, special, build), try(filler, special, build) AS result;

SELECT * FROM try('i', '(13)', '(3)', '%=');

-- A scan's simple conditions run a page at a time, and never lose a row.
CREATE TABLE worded AS
SELECT i % 50 AS k, i::int2 AS small, repeat('ab', i % 70) || CASE WHEN i % 9 > 0 THEN i % 3 END AS word,
       left('abcdefghij', i % 11) AS prefix
FROM generate_series(1, 3000) i;
ANALYZE worded;
SELECT left(condition, 40) AS condition, cardinality(test.answer(query)) AS matches, test.same(query)
FROM (VALUES ($$word = '1'$$), ($$word IN ('ab2', 'abab0', 'abababab1')$$),
             (format('word = %L', repeat('ab', 62) || '2')), (format('word = %L', repeat('ab', 68) || '2')),
             ($$prefix IN ('', 'ab', 'abcdefg')$$), ('small < 70000 AND small > 2990')) AS cases (condition),
     format('SELECT * FROM worded JOIN generate_series(0, 45) k USING (k) WHERE %s', condition) AS query;

-- A column added later is not stored in the old rows.
CREATE TABLE grown AS SELECT i FROM generate_series(1, 500) i;
ALTER TABLE grown ADD k int DEFAULT 5;
INSERT INTO grown SELECT i, i FROM generate_series(1, 500) i;
ANALYZE grown;
SELECT * FROM test.check('SELECT * FROM grown JOIN (VALUES (5), (6)) v (k) USING (k)');

-- A user's function sees no row that a policy or a view hides.
CREATE FUNCTION reveal(secret int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT COST 0.001 AS $$
BEGIN
    IF secret < 0 THEN RAISE 'saw %', secret; END IF;
    RETURN secret;
END $$;
CREATE TABLE guarded AS SELECT CASE WHEN i % 2 = 0 THEN -i ELSE i END AS k FROM generate_series(1, 900) i;
CREATE TABLE wanted AS SELECT 1 AS k UNION SELECT 33;
CREATE VIEW barrier WITH (security_barrier) AS
SELECT * FROM guarded g WHERE NOT EXISTS (SELECT FROM generate_series(-900, 0) h WHERE h = g.k);
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY positive ON guarded USING (k > 0);
ANALYZE guarded, wanted;
CREATE ROLE regress_key_reader;
GRANT USAGE ON SCHEMA join_keys TO regress_key_reader;
GRANT SELECT ON guarded, wanted, barrier TO regress_key_reader;
SET ROLE regress_key_reader;
SELECT * FROM test.check('SELECT * FROM guarded g JOIN wanted w ON reveal(g.k) = w.k');
SELECT test.same('SELECT * FROM barrier b JOIN wanted w ON reveal(b.k) = w.k');
RESET ROLE;

SET client_min_messages = warning;
DROP SCHEMA join_keys CASCADE;
DROP ROLE regress_key_reader;
