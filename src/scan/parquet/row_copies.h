/*
 * A statement that changes or locks rows asks a foreign table for each whole row, in case it must
 * recheck it after a concurrent update. The recheck reads only the columns that the statement
 * names, so the others can be left NULL in that copy.
 */
#ifndef SIEVE_SCAN_PARQUET_ROW_COPIES_H
#define SIEVE_SCAN_PARQUET_ROW_COPIES_H

#include "postgres.h"

#include "nodes/pathnodes.h"

/* Is that copy the only use of the whole row above the table's scan? */
extern bool whole_row_is_only_copied(PlannerInfo *root, const RelOptInfo *relation);

#endif
