# A filtered scan sees its snapshot, also when a cursor holds it open across changes and VACUUM.

setup
{
    CREATE TABLE fact AS SELECT i AS id, i / 100 AS k, 0 AS v FROM generate_series(0, 1999) AS i;
    CREATE TABLE dimension AS SELECT k, 10 AS bonus FROM unnest(ARRAY[3, 5]) AS k;
    ANALYZE fact, dimension;
}

teardown { DROP TABLE fact, dimension; }

session writer
step shuffle { UPDATE fact SET k = 19 - k, v = 1; DELETE FROM fact WHERE id % 2 = 0; }
step rekey { UPDATE dimension SET k = k + 10; }
step vacuum { VACUUM (TRUNCATE false) fact; }

session reader
setup
{
    LOAD 'pg_sieve'; SET sieve.force = on; SET enable_nestloop = off; SET enable_mergejoin = off;
    SELECT sieve.stats_reset();
}
step repeatable { BEGIN ISOLATION LEVEL REPEATABLE READ; }
step committed { BEGIN; }
step total { SELECT count(*), sum(id), sum(v) FROM fact JOIN dimension USING (k); }
step open { DECLARE c CURSOR FOR SELECT id, v FROM fact JOIN dimension USING (k); }
step fetch { FETCH 2 c; }
step fetch_end { MOVE 196 c; FETCH ALL c; }
step finish { COMMIT; SELECT rows_removed > 0 AS filtered FROM sieve.stats(); }

permutation repeatable total shuffle rekey vacuum total finish total
permutation committed total shuffle total rekey total finish
permutation committed open fetch shuffle rekey vacuum fetch_end finish
