/* Adds conditions to the SELECT that postgres_fdw wrote for a scan of one table. */
#ifndef SIEVE_SHARD_REMOTE_SQL_H
#define SIEVE_SHARD_REMOTE_SQL_H

#include "postgres.h"

/* False if the statement limits or locks rows, so that a condition would change which. */
extern bool remote_sql_takes_conditions(const char *sql);
extern char *remote_sql_add_conditions(const char *sql, const char *conditions);

#endif
