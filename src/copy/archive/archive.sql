
CREATE FUNCTION sieve.archive(heap_table regclass, path text, options jsonb DEFAULT '{}')
RETURNS bigint
AS 'MODULE_PATHNAME', 'sieve_archive' LANGUAGE c;
COMMENT ON FUNCTION sieve.archive(regclass, text, jsonb) IS
    'move the rows of a table or a partition to a Parquet file, from which it then reads them';

CREATE FUNCTION sieve.restore(archived_table regclass) RETURNS bigint
AS 'MODULE_PATHNAME', 'sieve_restore' LANGUAGE c;
COMMENT ON FUNCTION sieve.restore(regclass) IS
    'bring back the rows, indexes, constraints and triggers of an archived table';
