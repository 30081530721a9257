/*
 * Runs SQL of our own through postgres_fdw's callbacks, so that its connections, transactions,
 * cancellation and errors all stay its own. This relies only on how it lays out a plan's
 * fdw_private.
 */
#ifndef SIEVE_SCAN_SHARD_REMOTE_SCAN_H
#define SIEVE_SCAN_SHARD_REMOTE_SCAN_H

#include "postgres.h"

#include "foreign/fdwapi.h"

/* Is postgres_fdw's plan laid out as we expect? Anything of ours at the end is ignored. */
extern bool remote_scan_is_known(const ForeignScan *plan);
extern const char *remote_scan_sql(const ForeignScan *plan);
/* The scan's column for each that the SQL returns, as a list of integers. */
extern List *remote_scan_columns(const ForeignScan *plan);

/* A copy of a plan as postgres_fdw made it, with other SQL and further parameters. */
extern ForeignScan *remote_scan_amend(const ForeignScan *plan, const char *sql, List *parameters);

/* Begins the node's scan from such a copy, with all its memory in the given context. */
extern void remote_scan_begin(const FdwRoutine *routine, ForeignScanState *node, ForeignScan *plan,
							  MemoryContext context);

/* Runs a query on the node's connection, and returns its rows as arrays of that many strings. */
extern List *remote_scan_query(const FdwRoutine *routine, const ForeignScanState *node,
							   const char *sql, int column_count);

#endif
