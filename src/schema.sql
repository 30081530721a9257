\echo Use "CREATE EXTENSION pg_sieve" to load this file. \quit

GRANT USAGE ON SCHEMA sieve TO PUBLIC;
