/* Sizes, costs and plans for a scan of a foreign table. */
#include "postgres.h"

#include <math.h>

#include "access/sysattr.h"
#include "access/table.h"
#include "executor/executor.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planmain.h"
#include "optimizer/restrictinfo.h"
#include "utils/rel.h"

#include "fdw/callbacks.h"
#include "fdw/estimate.h"

/* In units of cpu_operator_cost. A value is decoded in a batch, for much less than a call. */
#define VALUE_COST 0.5
#define ROW_GROUP_COST 400
#define FILE_COST 1000
/* With this many row groups or fewer, the leader is done before a worker could help. */
#define SERIAL_ROW_GROUPS 2

/* Conditions cannot fail, but only leakproof ones may run ahead of a security barrier's own. */
static bool
is_pushable(RestrictInfo *clause, RelOptInfo *relation)
{
	return !clause->pseudoconstant && restriction_is_securely_promotable(clause, relation) &&
		   condition_parse(clause->clause) != NULL;
}

static bool
has_constant_operands(const Condition *condition)
{
	ListCell *cell;

	foreach (cell, condition->parts)
		if (!has_constant_operands(lfirst(cell)))
			return false;
	return condition->operand == NULL || IsA(condition->operand, Const);
}

/* The conditions whose operands the planner can foresee, evaluated. */
static List *
foreseen_conditions(PlannerInfo *root, RelOptInfo *relation)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, relation->baserestrictinfo)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);

		if (!is_pushable(clause, relation))
			continue;

		Condition *condition =
			condition_parse((Expr *) estimate_expression_value(root, (Node *) clause->clause));

		if (condition == NULL || !has_constant_operands(condition))
			continue;
		condition_initialize(condition, NULL);
		conditions = lappend(conditions, condition);
	}
	conditions_evaluate(conditions, CreateStandaloneExprContext());
	return conditions;
}

static Bitmapset *
used_columns(const RelOptInfo *relation, Relation table, List *expressions)
{
	TupleDesc descriptor = RelationGetDescr(table);
	Bitmapset *used = NULL;
	Bitmapset *columns = NULL;

	pull_varattnos((Node *) expressions, relation->relid, &used);

	bool uses_whole_row = bms_is_member(-FirstLowInvalidHeapAttributeNumber, used);

	for (int number = 1; number <= descriptor->natts; number++)
		if (!TupleDescAttr(descriptor, number - 1)->attisdropped &&
			(uses_whole_row || bms_is_member(number - FirstLowInvalidHeapAttributeNumber, used)))
			columns = bms_add_member(columns, number);
	return columns;
}

static void
estimate_size(PlannerInfo *root, RelOptInfo *relation, Oid table_id)
{
	Relation table = table_open(table_id, NoLock);
	List *clauses = extract_actual_clauses(relation->baserestrictinfo, false);
	TableEstimate *estimate = table_estimate_create(
		table, used_columns(relation, table, list_make2(relation->reltarget->exprs, clauses)),
		foreseen_conditions(root, relation));

	table_close(table, NoLock);
	relation->fdw_private = estimate;
	relation->tuples = rint(estimate->lake.rows);
	relation->pages = (BlockNumber) Min(ceil(estimate->lake.bytes / BLCKSZ), MaxBlockNumber);

	Selectivity selectivity =
		clauselist_selectivity(root, relation->baserestrictinfo, 0, JOIN_INNER, NULL);

	/* For several files the fraction comes from a sample, and may be far too low. */
	if (estimate->lake.files <= 1)
		selectivity = Min(selectivity, estimate->read_fraction);
	relation->rows = clamp_row_est(relation->tuples * selectivity);
}

typedef struct ScanCost
{
	Cost startup;
	Cost run;
} ScanCost;

/* Tested columns are decoded for every row that is not skipped, the others for survivors. */
static ScanCost
scan_cost(PlannerInfo *root, RelOptInfo *relation)
{
	const TableEstimate *estimate = relation->fdw_private;
	double rows_read = Max(relation->tuples * estimate->read_fraction, relation->rows);
	List *pushed = NIL;
	List *others = NIL;
	QualCost others_cost;
	ListCell *cell;

	foreach (cell, relation->baserestrictinfo)
	{
		if (is_pushable(lfirst(cell), relation))
			pushed = lappend(pushed, lfirst(cell));
		else
			others = lappend(others, lfirst(cell));
	}
	cost_qual_eval(&others_cost, others, root);

	double rows_made = Min(
		relation->tuples * clauselist_selectivity(root, pushed, 0, JOIN_INNER, NULL), rows_read);
	double values = rows_read * (estimate->restrictions.column_count + list_length(pushed));
	double overhead = (estimate->lake.files * FILE_COST + estimate->row_groups * ROW_GROUP_COST) *
					  estimate->read_fraction;

	return (ScanCost){
		.startup = others_cost.startup + relation->reltarget->cost.startup,
		.run = (values * VALUE_COST + overhead) * cpu_operator_cost +
			   rows_made * (cpu_tuple_cost / 2 + others_cost.per_tuple) +
			   relation->rows * relation->reltarget->cost.per_tuple,
	};
}

static int
choose_workers(RelOptInfo *relation)
{
	const TableEstimate *estimate = relation->fdw_private;
	double row_groups = rint(estimate->row_groups * estimate->read_fraction);
	/* Files are much smaller than a heap of their rows, by whose size the setting goes. */
	double heap_bytes = relation->tuples * (SizeofHeapTupleHeader + relation->reltarget->width);
	double pages = Max(relation->pages, heap_bytes / BLCKSZ) * estimate->read_fraction;
	int workers = compute_parallel_worker(relation, pages, -1, max_parallel_workers_per_gather);

	if (min_parallel_table_scan_size == 0)
		return workers;
	if (row_groups <= SERIAL_ROW_GROUPS)
		return relation->reloptkind == RELOPT_BASEREL ? 0 : Min(workers, 1);
	return (int) Min(workers, row_groups - 1);
}

/* The leader does less of a parallel plan's work the more workers it has to collect from. */
static double
parallel_divisor(int workers)
{
	return workers + (parallel_leader_participation ? Max(1 - 0.3 * workers, 0) : 0);
}

static void
add_paths(PlannerInfo *root, RelOptInfo *relation, Oid table_id)
{
	ScanCost cost = scan_cost(root, relation);

	add_path(relation,
			 (Path *) create_plain_foreign_path(root, relation, relation->rows, cost.startup,
												cost.startup + cost.run, relation->lateral_relids));

	int workers = relation->consider_parallel && relation->lateral_relids == NULL ?
					  choose_workers(relation) :
					  0;

	if (workers == 0)
		return;

	double share = 1 / parallel_divisor(workers);
	Path *partial =
		(Path *) create_plain_foreign_path(root, relation, clamp_row_est(relation->rows * share),
										   cost.startup, cost.startup + cost.run * share, NULL);

	partial->parallel_aware = true;
	partial->parallel_workers = workers;
	add_partial_path(relation, partial);
}

static List *
column_list(const Bitmapset *columns)
{
	List *numbers = NIL;

	for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
		numbers = lappend_int(numbers, number);
	return numbers;
}

static ForeignScan *
make_plan(PlannerInfo *root, RelOptInfo *relation, Oid table_id, ForeignPath *path,
		  List *target_list, List *clauses, Plan *outer_plan)
{
	const TableEstimate *estimate = relation->fdw_private;
	List *pushed = NIL;
	List *others = NIL;
	List *partition_columns = NIL;
	ListCell *cell;

	foreach (cell, clauses)
	{
		RestrictInfo *clause = lfirst_node(RestrictInfo, cell);

		if (is_pushable(clause, relation))
			pushed = lappend(pushed, clause->clause);
		else if (!clause->pseudoconstant)
			others = lappend(others, clause->clause);
	}

	Relation table = table_open(table_id, NoLock);
	List *outputs =
		column_list(used_columns(relation, table, list_make2(relation->reltarget->exprs, others)));
	List *filter_columns = column_list(used_columns(relation, table, others));

	table_close(table, NoLock);
	for (int i = 0; i < estimate->restrictions.column_count; i++)
		if (estimate->lake.is_partition_column[i])
			partition_columns = lappend_int(partition_columns, estimate->restrictions.numbers[i]);

	return make_foreignscan(target_list, others, relation->relid, NIL,
							list_make3(outputs, filter_columns, partition_columns), NIL, pushed,
							outer_plan);
}

static bool
is_parallel_safe(PlannerInfo *root, RelOptInfo *relation, RangeTblEntry *entry)
{
	return true;
}

void
set_planner_callbacks(FdwRoutine *routine)
{
	routine->GetForeignRelSize = estimate_size;
	routine->GetForeignPaths = add_paths;
	routine->GetForeignPlan = make_plan;
	routine->IsForeignScanParallelSafe = is_parallel_safe;
}
