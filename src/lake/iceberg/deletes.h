/* Works out which rows of a data file are deleted. */
#ifndef SIEVE_LAKE_ICEBERG_DELETES_H
#define SIEVE_LAKE_ICEBERG_DELETES_H

#include "lake/iceberg/columns.h"

/* A bit for each row of the row group, or NULL. */
extern const uint64 *iceberg_deleted_rows(IcebergScan *scan, IcebergFile *file, int row_group);
extern void iceberg_forget_deleted_rows(IcebergFile *file, int row_group);

#endif
