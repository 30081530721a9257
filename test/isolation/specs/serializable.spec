# Write skew through a join. The writer moves a row that the reader's filter rejects, or whose page
# or partition it skips, into the join: the reader depends on that row all the same.

setup
{
    CREATE TABLE fact AS SELECT i AS id, i / 100 AS k FROM generate_series(0, 1999) AS i;
    CREATE TABLE ranged WITH (fillfactor = 50) AS TABLE fact;
    CREATE INDEX ON ranged USING brin (k) WITH (pages_per_range = 1);
    CREATE TABLE parted (id int, k int) PARTITION BY RANGE (k);
    CREATE TABLE parted_low PARTITION OF parted FOR VALUES FROM (0) TO (10);
    CREATE TABLE parted_high PARTITION OF parted FOR VALUES FROM (10) TO (20);
    INSERT INTO parted TABLE fact;
    CREATE TABLE dimension AS SELECT unnest(ARRAY[3, 5]) AS k;
    CREATE TABLE report (total bigint);
    ANALYZE fact, ranged, parted, dimension;
}

teardown { DROP TABLE fact, ranged, parted, dimension, report; }

session writer
setup { BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT count(*) FROM report; }
step move_fact { UPDATE fact SET k = 3 WHERE id = 1500; }
step move_ranged { UPDATE ranged SET k = 3 WHERE id = 1500; }
step move_parted { UPDATE parted SET k = 3 WHERE id = 1500; }
step commit_writer { COMMIT; }

session reader
setup
{
    BEGIN ISOLATION LEVEL SERIALIZABLE;
    LOAD 'pg_sieve'; SET sieve.force = on; SET enable_nestloop = off; SET enable_mergejoin = off;
    SELECT sieve.stats_reset();
}
step join_fact { SELECT count(*) FROM fact JOIN dimension USING (k); }
step join_ranged { SELECT count(*) FROM ranged JOIN dimension USING (k); }
step join_parted { SELECT count(*) FROM parted JOIN dimension USING (k); }
step filtered { SELECT rows_removed > 0 AS filtered FROM sieve.stats(); }
step report { INSERT INTO report VALUES (200); }
teardown { ROLLBACK; }

permutation join_fact filtered move_fact commit_writer report
permutation move_fact join_fact filtered commit_writer report
permutation join_ranged filtered move_ranged commit_writer report
permutation move_ranged join_ranged filtered commit_writer report
permutation join_parted filtered move_parted commit_writer report
permutation move_parted join_parted filtered commit_writer report
