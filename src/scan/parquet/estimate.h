/* What the planner can learn of a table from its footers, with no ANALYZE. */
#ifndef SIEVE_SCAN_PARQUET_ESTIMATE_H
#define SIEVE_SCAN_PARQUET_ESTIMATE_H

#include "scan/parquet/pruner.h"
#include "types/parquet/converter.h"

/* A relation's fdw_private while it is planned. */
typedef struct TableEstimate
{
	Restrictions restrictions; /* with those conditions whose operands can be foreseen */
	TableOptions options;
	LakeEstimate lake;
	const Converter **converters; /* for each column; NULL unless the footer describes it */
	int *leaves;
	Bitmapset *struct_columns; /* by number */
	HeapTuple *statistics; /* for each column that was examined, unless pg_statistic is to serve */
	Bitmapset *examined_columns;
	double row_groups;
	double read_fraction; /* of the rows, after skipping by those conditions */
} TableEstimate;

extern TableEstimate *table_estimate_create(Relation table, Oid user, const Bitmapset *columns,
											List *conditions);

/* What a row group's statistics say of a column that has a converter. */
extern ValueRange table_estimate_range(const TableEstimate *estimate, int column, int row_group);

/* Would ANALYZE read only some of the row groups? */
extern bool analyze_skips_row_groups(const LakeEstimate *estimate);

/* Installs the hook that stands in for missing pg_statistic rows. */
extern void statistics_init(void);

#endif
