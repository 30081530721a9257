# A statement that waits for a row rechecks the join on the row's new version, whose key may be
# one that the join never saw, or saw and dropped.

setup
{
    CREATE TABLE fact AS SELECT i AS id, i / 100 AS k, 0 AS v FROM generate_series(0, 1999) AS i;
    CREATE TABLE dimension AS SELECT k, 10 AS bonus FROM unnest(ARRAY[3, 5]) AS k;
    ANALYZE fact, dimension;
}

teardown { DROP TABLE fact, dimension; }

session writer
setup { BEGIN; }
step change_value { UPDATE fact SET v = 1 WHERE id = 300; }
step move_to_other_key { UPDATE fact SET k = 5 WHERE id = 300; }
step move_out_of_join { UPDATE fact SET k = 9 WHERE id = 300; }
step move_dimension { UPDATE dimension SET k = 4 WHERE k = 3; }
step commit { COMMIT; }

session joiner
setup
{
    LOAD 'pg_sieve'; SET sieve.force = on; SET enable_nestloop = off; SET enable_mergejoin = off;
    SELECT sieve.stats_reset();
}
step update_from
{
    UPDATE fact f SET v = v + d.bonus FROM dimension d WHERE d.k = f.k;
}
step delete_using { DELETE FROM fact f USING dimension d WHERE d.k = f.k; }
step merge
{
    MERGE INTO fact f USING dimension d ON d.k = f.k WHEN MATCHED THEN UPDATE SET v = v + d.bonus;
}
step for_update
{
    SELECT count(*), sum(v) FROM (SELECT v FROM fact JOIN dimension USING (k) FOR UPDATE) AS locked;
}
step show { SELECT count(*), sum(v), max(v) FILTER (WHERE id = 300) AS changed FROM fact; }
step filtered { SELECT rows_removed > 0 AS filtered FROM sieve.stats(); }

permutation change_value update_from commit show filtered
permutation move_to_other_key update_from commit show filtered
permutation move_out_of_join update_from commit show filtered
permutation change_value delete_using commit show filtered
permutation move_out_of_join delete_using commit show filtered
permutation change_value merge commit show filtered
permutation move_to_other_key merge commit show filtered
permutation change_value for_update commit filtered
permutation move_to_other_key for_update commit filtered
permutation move_out_of_join for_update commit filtered
permutation move_dimension for_update commit filtered
