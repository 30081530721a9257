/* Reads a file back as a table's rows, and compares it with them. */
#ifndef SIEVE_COPY_ARCHIVE_COMPARE_H
#define SIEVE_COPY_ARCHIVE_COMPARE_H

#include "postgres.h"

#include "nodes/bitmapset.h"

#include "scan/parquet/options.h"

/*
 * Returns the columns in which some value is not identical. The file must have the rows that the
 * active snapshot sees, in the heap's order; it is an error if it has more or fewer.
 */
extern Bitmapset *columns_that_differ(Relation table, const TableOptions *file);

#endif
