-- Runs before every other test: the extension, and helpers that pick facts out of plans.
SET client_min_messages = error;
CREATE EXTENSION pg_sieve;
ALTER DATABASE :"DBNAME" SET session_preload_libraries = pg_sieve;

CREATE SCHEMA test;
GRANT USAGE ON SCHEMA test TO PUBLIC;

-- The plan of a query, after running it.
CREATE FUNCTION test.plan(query text, options text DEFAULT 'ANALYZE') RETURNS jsonb
LANGUAGE plpgsql AS $$
DECLARE
    plan json;
BEGIN
    EXECUTE format('EXPLAIN (%s, FORMAT JSON) %s', options, query) INTO plan;
    RETURN plan::jsonb -> 0 -> 'Plan';
END $$;

-- Each node of that plan without its children, parents first.
CREATE FUNCTION test.nodes(query text, options text DEFAULT 'ANALYZE') RETURNS SETOF jsonb
LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb := test.plan(query, options);
BEGIN
    RETURN QUERY SELECT node - 'Plans'
    FROM jsonb_path_query(plan, 'strict $.** ? (exists (@."Node Type"))') AS node;
END $$;

-- The sum of a numeric key over all nodes.
CREATE FUNCTION test.total(query text, key text) RETURNS numeric
LANGUAGE sql AS $$
    SELECT coalesce(sum((node ->> key)::numeric), 0) FROM test.nodes(query) AS node
$$;

CREATE FUNCTION test.removed(query text) RETURNS numeric
LANGUAGE sql AS $$ SELECT test.total(query, 'Rows Removed by Runtime Filter') $$;

-- A query's rows as sorted text. It runs as a statement of its own, so it may use workers.
CREATE FUNCTION test.answer(query text) RETURNS text[]
LANGUAGE plpgsql AS $$
DECLARE
    answer text[];
BEGIN
    EXECUTE format('SELECT ARRAY(SELECT ROW(q.*)::text COLLATE "C" FROM (%s) AS q ORDER BY 1)',
                   query)
    INTO answer;
    RETURN answer;
END $$;

CREATE FUNCTION test.stock_answer(query text) RETURNS text[]
LANGUAGE sql SET sieve.enabled = off AS $$ SELECT test.answer(query) $$;

-- Whether a query gives the same rows as with sieve.enabled = off.
CREATE FUNCTION test.same(query text) RETURNS boolean
LANGUAGE sql AS $$ SELECT test.answer(query) = test.stock_answer(query) $$;

-- The usual check: the answer is stock's, and a filter removed rows on the way.
CREATE FUNCTION test.check(query text, OUT same boolean, OUT filtered boolean)
LANGUAGE sql AS $$ SELECT test.same(query), test.removed(query) > 0 $$;
