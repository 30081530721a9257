CREATE FUNCTION sieve.server_totals(
    OUT engine_queries bigint,
    OUT filters_built bigint,
    OUT rows_removed bigint,
    OUT bytes_read bigint,
    OUT bytes_skipped bigint,
    OUT requests bigint,
    OUT bytes_spilled bigint)
AS 'MODULE_PATHNAME', 'sieve_server_totals' LANGUAGE c VOLATILE PARALLEL SAFE;
REVOKE ALL ON FUNCTION sieve.server_totals() FROM PUBLIC;
GRANT EXECUTE ON FUNCTION sieve.server_totals() TO pg_read_all_stats;
COMMENT ON FUNCTION sieve.server_totals() IS 'the row of the view sieve.totals';

CREATE VIEW sieve.totals AS SELECT * FROM sieve.server_totals();
GRANT SELECT ON sieve.totals TO pg_read_all_stats;
COMMENT ON VIEW sieve.totals IS 'work done and saved since the server started';
