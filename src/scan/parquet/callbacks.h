/* The parts of the wrapper's FdwRoutine, and what its planner tells its executor. */
#ifndef SIEVE_SCAN_PARQUET_CALLBACKS_H
#define SIEVE_SCAN_PARQUET_CALLBACKS_H

#include "postgres.h"

#include "foreign/fdwapi.h"

#include "runtime/batch_source.h"
#include "scan/parquet/table_scan.h"

/* The entries of fdw_private. The clauses that the scan tests itself are fdw_recheck_quals. */
typedef enum PlanPrivate
{
	PLAN_TARGET_COLUMNS, /* those that nodes above need; each entry lists column numbers */
	PLAN_FILTER_COLUMNS, /* those that the plan's other clauses use */
	PLAN_PARTITION_COLUMNS,
	PLAN_STRUCT_COLUMNS, /* in the file that the planner saw */
} PlanPrivate;

extern void set_planner_callbacks(FdwRoutine *routine);
extern void set_executor_callbacks(FdwRoutine *routine);
extern void set_modify_callbacks(FdwRoutine *routine);

extern void explain_table_scan(ForeignScanState *node, const TableScan *scan,
							   struct ExplainState *es);
extern bool analyze_table(Relation table, AcquireSampleRowsFunc *sample, BlockNumber *pages);
extern List *import_schema(ImportForeignSchemaStmt *statement, Oid server);

/* A BatchProvider. */
extern BatchSource *table_batch_source(ScanState *node);

static inline Bitmapset *
plan_columns(const ForeignScan *plan, PlanPrivate entry)
{
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, (List *) list_nth(plan->fdw_private, entry))
		columns = bms_add_member(columns, lfirst_int(cell));
	return columns;
}

#endif
