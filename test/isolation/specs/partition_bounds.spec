# A snapshot sees the rows that have since left a partition, whatever its bounds now say.

setup
{
    CREATE TABLE fact (k int) PARTITION BY LIST (k);
    CREATE TABLE first PARTITION OF fact FOR VALUES IN (1, 2);
    CREATE TABLE rest PARTITION OF fact DEFAULT;
    INSERT INTO fact SELECT i % 4 FROM generate_series(1, 400) AS i;
    CREATE TABLE dimension AS SELECT generate_series(2, 3) AS k;
    ANALYZE fact, dimension;
}

teardown { DROP TABLE fact, dimension; }

session writer
step split
{
    DELETE FROM fact WHERE k IN (2, 3);
    ALTER TABLE fact DETACH PARTITION first;
    ALTER TABLE fact ATTACH PARTITION first FOR VALUES IN (1);
    CREATE TABLE second PARTITION OF fact FOR VALUES IN (2, 3);
}

session reader
setup { LOAD 'pg_sieve'; SET sieve.force = on; SET enable_nestloop = off; SET enable_mergejoin = off; }
step snapshot { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM dimension; }
step total { SELECT k, count(*) FROM fact JOIN dimension USING (k) GROUP BY k ORDER BY k; }
step finish { COMMIT; }

permutation snapshot split total finish total
