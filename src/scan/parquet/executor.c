/* The ForeignScan node: tuples or batches from a TableScan, alone or in parallel. */
#include "postgres.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "optimizer/optimizer.h"
#include "utils/memutils.h"
#include "utils/rel.h"

#include "expr/vector_qual.h"
#include "runtime/spec.h"
#include "scan/parquet/callbacks.h"
#include "scan/parquet/idle_scans.h"
#include "scan/parquet/partition_clauses.h"
#include "scan/parquet/row_loader.h"

/* When fewer than one row in so many passes the filter, datums are made for those alone. */
#define SPARSE_RATIO 8

typedef struct TableScanNode
{
	BatchSource source; /* first, so that its callbacks find the rest */
	ForeignScanState *node;
	TableOptions options;
	TableScan *scan;
	WatchedScan watched;
	LakeTable *table;
	MemoryContext operand_context;
	bool has_started; /* since the last rescan */
	bool is_shared;

	/* The plan's own filter, which is tested before the other columns are decoded. */
	ExprState *filter;
	VectorQual *vector_filter;
	bool tests_rows; /* of this batch, since vectors did not settle it */
	RowLoader filter_columns;
	RowLoader other_columns;
	int next_row;
	int rows_returned; /* of this batch */
	bool few_rows_pass;
} TableScanNode;

static void
open_table(TableScanNode *state, Bytes version)
{
	EState *statement = state->node->ss.ps.state;

	while (statement->es_epq_active != NULL)
		statement = statement->es_epq_active->parentestate;

	/* Every scan of a query opens in this context, and so sees one version of a table. */
	MemoryContext outer = MemoryContextSwitchTo(statement->es_query_cxt);

	state->table = version.data != NULL ? lake_open_version(&state->options.lake, version) :
										  lake_open(&state->options.lake);
	MemoryContextSwitchTo(state->node->ss.ps.state->es_query_cxt);
	table_scan_open(state->scan, state->table, 1);
	MemoryContextSwitchTo(outer);
}

static List *
pushed_conditions(ForeignScanState *node)
{
	List *conditions = NIL;
	ListCell *cell;

	foreach (cell, castNode(ForeignScan, node->ss.ps.plan)->fdw_recheck_quals)
	{
		Condition *condition = condition_implied_by(lfirst(cell));

		if (condition == NULL)
			elog(ERROR, "pushed clause is no longer a condition");
		condition_initialize(condition, &node->ss.ps);
		conditions = lappend(conditions, condition);
	}
	return conditions;
}

static bool
read_for_qual(void *argument, AttrNumber column, bool is_tentative, Vector *vector)
{
	TableScan *scan = argument;
	int position = scan->restrictions.positions[column];

	if (is_tentative)
		return table_scan_try_column(scan, position, vector);
	table_scan_read_column(scan, position, vector);
	return true;
}

static void
keep_for_qual(void *argument, const uint32 *positions, int count)
{
	TableScan *scan = argument;
	VectorBuffer buffer = {scan->batch_context};
	uint32 *rows = vector_buffer_reserve(&buffer, Max(count, 1) * sizeof(uint32));

	if (scan->selection == NULL)
		memcpy(rows, positions, count * sizeof(uint32));
	else
		for (int i = 0; i < count; i++)
			rows[i] = scan->selection[positions[i]];
	scan->selection = rows;
	scan->row_count = count;
}

/* Those of the plan's columns that the expressions still use, and the members in place of the rest.
 */
static Bitmapset *
needed_columns(const TableScanNode *state, const MemberPlan *rewritten, List *expressions,
			   PlanPrivate entry)
{
	Bitmapset *planned = plan_columns(castNode(ForeignScan, state->node->ss.ps.plan), entry);
	int table_width = RelationGetNumberOfAttributes(state->node->ss.ss_currentRelation);
	Bitmapset *needed = NULL;
	ListCell *cell;

	if (rewritten->members == NIL)
		return planned;
	foreach (cell, pull_var_clause((Node *) expressions, 0))
	{
		AttrNumber number = lfirst_node(Var, cell)->varattno;

		if (number > table_width || (number > 0 && bms_is_member(number, planned)))
			needed = bms_add_member(needed, number);
	}
	return needed;
}

/* After a concurrent update the executor gives such a scan's row itself, from a copy. */
static bool
rechecks_copied_row(const ScanState *node)
{
	const EPQState *recheck = node->ps.state->es_epq_active;
	ListCell *cell;

	foreach (cell, recheck != NULL ? recheck->arowMarks : NIL)
		if (((ExecAuxRowMark *) lfirst(cell))->rowmark->rti == ((Scan *) node->ps.plan)->scanrelid)
			return true;
	return false;
}

static void
take_over_filter(TableScanNode *state, List *clauses, const Bitmapset *filtered,
				 const Bitmapset *targeted)
{
	PlanState *node = &state->node->ss.ps;

	state->filter_columns = row_loader_create(state->scan, filtered);
	state->other_columns = row_loader_create(state->scan, bms_difference(targeted, filtered));
	state->filter = node->qual;
	state->vector_filter = vector_qual_create(&state->node->ss, clauses,
											  (QualRows){read_for_qual, keep_for_qual, state->scan},
											  state->scan->restrictions.filters);
	if (!rechecks_copied_row(&state->node->ss))
		node->qual = NULL;
}

static void
begin_scan(ForeignScanState *node, int flags)
{
	const ForeignScan *plan = castNode(ForeignScan, node->ss.ps.plan);
	Relation table = node->ss.ss_currentRelation;
	TableScanNode *state = palloc0(sizeof(TableScanNode));
	ScanFilters *filters = scan_filters_create(&node->ss, scan_filters_spec(plan->fdw_private));
	MemberPlan rewritten = members_take_over(&node->ss);
	TupleTableSlot *slot = node->ss.ss_ScanTupleSlot;

	node->fdw_state = state;
	state->node = node;
	state->source.targets = rewritten.targets;

	Bitmapset *targeted = needed_columns(state, &rewritten, rewritten.targets, PLAN_TARGET_COLUMNS);
	Bitmapset *filtered = needed_columns(state, &rewritten, rewritten.clauses, PLAN_FILTER_COLUMNS);

	state->options =
		table_options_of(RelationGetRelid(table), compat_scan_user(plan, node->ss.ps.state));
	state->scan = table_scan_create(table, &state->options, bms_union(targeted, filtered),
									rewritten.members, pushed_conditions(node), filters);
	idle_scans_watch(&state->watched, &node->ss.ps, state->scan);
	state->operand_context =
		AllocSetContextCreate(CurrentMemoryContext, "sieve operands", ALLOCSET_SMALL_SIZES);
	state->scan->restrictions.partition_clauses = partition_clauses_create(node);
	take_over_filter(state, rewritten.clauses, filtered, targeted);
	memset(slot->tts_isnull, true, slot->tts_tupleDescriptor->natts * sizeof(bool));

	if ((flags & EXEC_FLAG_EXPLAIN_ONLY) == 0 && !IsParallelWorker() &&
		node->ss.ps.state->es_epq_active == NULL)
	{
		open_table(state, (Bytes){0});

		Bytes version = lake_save_version(state->table);

		scan_filters_set_note(filters, version.data, version.size);
	}
}

/* Parameters have no values before the first row is asked for. */
static void
start_scan(TableScanNode *state)
{
	const Restrictions *restrictions = &state->scan->restrictions;

	if (state->table == NULL)
	{
		Bytes version = {0};

		version.data = scan_filters_get_note(restrictions->filters, &version.size);
		open_table(state, version);
	}
	MemoryContextReset(state->operand_context);

	MemoryContext outer = MemoryContextSwitchTo(state->operand_context);

	conditions_evaluate(restrictions->conditions, state->node->ss.ps.ps_ExprContext);
	MemoryContextSwitchTo(outer);
	state->has_started = true;
}

/* Moves to the next batch in which vectors leave some rows; false at the end. */
static bool
advance(TableScanNode *state, bool wants_all_rows)
{
	TableScan *scan = state->scan;

	if (!state->has_started)
		start_scan(state);
	idle_scans_note_read(&state->watched);
	state->next_row = 0;
	while (table_scan_next(scan) > 0)
	{
		state->tests_rows =
			!vector_qual_apply(state->vector_filter, scan->row_count, wants_all_rows);
		if (scan->row_count > 0)
			return true;
	}
	vector_qual_finish(state->vector_filter);
	return false;
}

/* Leaves the filter's columns of the row in the scan's slot. */
static bool
passes_filter(TableScanNode *state, int row)
{
	ScanState *node = &state->node->ss;
	ExprContext *context = node->ps.ps_ExprContext;
	TupleTableSlot *slot = ExecClearTuple(node->ss_ScanTupleSlot);

	CHECK_FOR_INTERRUPTS();
	ResetExprContext(context);
	row_loader_store(&state->filter_columns, row, slot->tts_values, slot->tts_isnull);
	context->ecxt_scantuple = ExecStoreVirtualTuple(slot);
	slot->tts_tableOid = RelationGetRelid(node->ss_currentRelation);
	if (ExecQual(state->filter, context))
		return true;
	InstrCountFiltered1(node, 1);
	return false;
}

static void
filter_batch(TableScanNode *state)
{
	TableScan *scan = state->scan;
	VectorBuffer buffer = {scan->batch_context};
	uint32 *rows = vector_buffer_reserve(&buffer, scan->row_count * sizeof(uint32));
	MemoryContext outer =
		MemoryContextSwitchTo(state->node->ss.ps.ps_ExprContext->ecxt_per_tuple_memory);
	int kept = 0;

	row_loader_prepare(&state->filter_columns, false);
	for (int row = 0; row < scan->row_count; row++)
		if (passes_filter(state, row))
			rows[kept++] = table_scan_batch_row(scan, row);
	scan->selection = rows;
	scan->row_count = kept;
	MemoryContextSwitchTo(outer);
}

static int
next_batch(BatchSource *source)
{
	TableScanNode *state = (TableScanNode *) source;

	while (advance(state, true) && state->tests_rows)
	{
		filter_batch(state);
		if (state->scan->row_count > 0)
			break;
	}
	return state->scan->row_count;
}

static void
read_column(BatchSource *source, AttrNumber table_column, Vector *column)
{
	TableScan *scan = ((TableScanNode *) source)->scan;

	table_scan_read_column(scan, scan->restrictions.positions[table_column], column);
}

/* Moves to the next row that passes the filter; false at the end. */
static inline bool
find_row(TableScanNode *state)
{
	do
	{
		if (unlikely(state->next_row >= state->scan->row_count))
		{
			state->few_rows_pass = state->rows_returned < state->scan->row_count / SPARSE_RATIO;
			state->rows_returned = 0;
			if (!advance(state, false))
				return false;
			row_loader_prepare(&state->filter_columns, false);
		}
		state->next_row++;
	} while (state->tests_rows && !passes_filter(state, state->next_row - 1));
	return true;
}

static TupleTableSlot *
next_tuple(ForeignScanState *node)
{
	TableScanNode *state = node->fdw_state;
	bool is_found = find_row(state);
	TupleTableSlot *slot = ExecClearTuple(node->ss.ss_ScanTupleSlot);

	if (!is_found)
		return slot;
	if (state->rows_returned++ == 0)
		row_loader_prepare(&state->other_columns, state->few_rows_pass);
	if (!state->tests_rows)
		row_loader_store(&state->filter_columns, state->next_row - 1, slot->tts_values,
						 slot->tts_isnull);
	row_loader_store(&state->other_columns, state->next_row - 1, slot->tts_values,
					 slot->tts_isnull);
	return ExecStoreVirtualTuple(slot);
}

BatchSource *
table_batch_source(ScanState *node)
{
	if (!IsA(node, ForeignScanState) ||
		((ForeignScanState *) node)->fdwroutine->IterateForeignScan != next_tuple ||
		contain_volatile_functions((Node *) node->ps.plan->qual))
		return NULL;

	TableScanNode *state = ((ForeignScanState *) node)->fdw_state;

	state->source.next = next_batch;
	state->source.read = read_column;
	state->source.progress = &state->scan->progress;
	return &state->source;
}

static void
rescan(ForeignScanState *node)
{
	TableScanNode *state = node->fdw_state;

	table_scan_restart(state->scan);
	idle_scans_note_rescan(&state->watched);
	vector_qual_rescan(state->vector_filter);
	scan_filters_rescan(state->scan->restrictions.filters);
	state->has_started = false;
}

/* This is also called after each fetch from a cursor, whose scan shares nothing and must go on. */
static void
shut_down(ForeignScanState *node)
{
	TableScanNode *state = node->fdw_state;

	table_scan_count(state->scan);
	if (!state->is_shared)
		return;
	table_scan_stop(state->scan);
	lake_scan_detach(state->scan->lake);
	state->is_shared = false;
}

static void
end_scan(ForeignScanState *node)
{
	TableScanNode *state = node->fdw_state;

	table_scan_stop(state->scan);
	scan_filters_end(state->scan->restrictions.filters);
	store_forget_lookups();
}

static void
explain_scan(ForeignScanState *node, struct ExplainState *es)
{
	explain_table_scan(node, ((TableScanNode *) node->fdw_state)->scan, es);
}

static Size
estimate_shared(ForeignScanState *node, ParallelContext *context)
{
	return lake_shared_size(((TableScanNode *) node->fdw_state)->table);
}

static void
attach_shared(TableScanNode *state, void *shared)
{
	lake_scan_attach(state->scan->lake, shared);
	state->is_shared = true;
}

static void
initialize_shared(ForeignScanState *node, ParallelContext *context, void *shared)
{
	TableScanNode *state = node->fdw_state;

	lake_shared_initialize(state->table, shared);
	attach_shared(state, shared);
}

static void
initialize_worker(ForeignScanState *node, shm_toc *toc, void *shared)
{
	open_table(node->fdw_state, lake_shared_version(shared));
	attach_shared(node->fdw_state, shared);
}

void
set_executor_callbacks(FdwRoutine *routine)
{
	routine->BeginForeignScan = begin_scan;
	routine->IterateForeignScan = next_tuple;
	routine->ReScanForeignScan = rescan;
	routine->ShutdownForeignScan = shut_down;
	routine->EndForeignScan = end_scan;
	routine->ExplainForeignScan = explain_scan;
	routine->EstimateDSMForeignScan = estimate_shared;
	routine->InitializeDSMForeignScan = initialize_shared;
	routine->ReInitializeDSMForeignScan = initialize_shared;
	routine->InitializeWorkerForeignScan = initialize_worker;
}
