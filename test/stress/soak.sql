CREATE TABLE outcomes (outcome text);
CREATE TABLE samples (pid int, taken timestamptz, contexts bigint, resident bigint, descriptors int);

-- Runs one of the checks. The only errors that it may meet are those of a terminated worker.
CREATE FUNCTION run_check(wanted int, workers int, forced boolean, method text) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    chosen checks := (SELECT c FROM checks AS c WHERE number = wanted);
    answer text;
BEGIN
    PERFORM set_config('max_parallel_workers_per_gather', workers::text, true),
            set_config('sieve.force', forced::text, true),
            set_config('sieve.io_method', method, true);
    EXECUTE chosen.query INTO answer;
    IF answer IS DISTINCT FROM chosen.answer THEN
        RAISE 'wrong answer to check %: %', wanted, chosen.query;
    END IF;
    INSERT INTO outcomes VALUES ('right answer');
EXCEPTION WHEN admin_shutdown OR object_not_in_prerequisite_state THEN
    IF SQLSTATE = '55000' AND SQLERRM NOT LIKE '%parallel worker%' THEN
        RAISE;
    END IF;
    INSERT INTO outcomes VALUES ('worker terminated');
END $$;

-- Rewrites rows without changing what any snapshot sees in them.
CREATE FUNCTION churn(first bigint) RETURNS void
LANGUAGE sql AS $$
    SELECT pg_advisory_xact_lock(1);
    WITH gone AS (DELETE FROM heap_facts WHERE id BETWEEN first AND first + 200 RETURNING *)
    INSERT INTO heap_facts SELECT * FROM gone;
    UPDATE dim SET version = version + 1 WHERE class = first % 40;
    INSERT INTO outcomes VALUES ('write');
$$;

CREATE FUNCTION take_sample() RETURNS void
LANGUAGE sql AS $$
    INSERT INTO samples
    SELECT pg_backend_pid(), now(),
           (SELECT sum(total_bytes) FROM pg_backend_memory_contexts),
           substring(pg_read_file('/proc/self/status') FROM 'RssAnon:\s*(\d+)')::bigint * 1024,
           (SELECT count(*) FROM pg_ls_dir('/proc/self/fd'));
$$;
