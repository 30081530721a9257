/* The query whose rows are written. */
#ifndef SIEVE_COPY_EXPORT_SOURCE_H
#define SIEVE_COPY_EXPORT_SOURCE_H

#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* Analyzes and rewrites a statement. Raises an error unless it is one query that returns rows. */
extern Query *source_of_statement(RawStmt *statement, const char *text);
/*
 * The query for some attributes (an integer list) of a locked table. It leaves out the rows of
 * inheritance children, as COPY does, but not those of partitions.
 */
extern Query *source_of_table(Relation table, List *attributes);

#endif
