/* Adds conditions to the SELECT that postgres_fdw wrote. */
#ifndef SIEVE_SCAN_SHARD_REMOTE_SQL_H
#define SIEVE_SCAN_SHARD_REMOTE_SQL_H

#include "postgres.h"

/* False if the statement limits or locks rows, so that a condition would change which. */
extern bool remote_sql_takes_conditions(const char *sql);
extern bool remote_sql_groups_rows(const char *sql);
/* The expression at a position of the select list, counted from 1; NULL if there is none. */
extern char *remote_sql_output(const char *sql, int position);
extern char *remote_sql_add_conditions(const char *sql, const char *conditions);

/* Tests conditions on the statement's finished rows, whose columns go by the names given here. */
extern char *remote_sql_add_fenced_conditions(const char *sql, int column_count,
											  const char *conditions);
extern char *remote_sql_fenced_output(int position);

#endif
