#include "scan/shard/remote_scan.h"

#include "access/htup_details.h"
#include "catalog/pg_type.h"
#include "executor/executor.h"
#include "utils/builtins.h"

#include "pg/compat.h"

typedef enum PrivateItem
{
	PRIVATE_SQL,
	PRIVATE_COLUMNS,
	PRIVATE_FETCH_SIZE,
	PRIVATE_RELATIONS, /* only for a join or an aggregate */
} PrivateItem;

static int
item_count(const ForeignScan *plan)
{
	return plan->scan.scanrelid > 0 ? PRIVATE_RELATIONS : PRIVATE_RELATIONS + 1;
}

static bool
is_node_of(const void *node, NodeTag tag)
{
	return node != NULL && nodeTag(node) == tag;
}

bool
remote_scan_is_known(const ForeignScan *plan)
{
	List *items = plan->fdw_private;

	return plan->operation == CMD_SELECT && list_length(items) >= item_count(plan) &&
		   IsA(items, List) && is_node_of(list_nth(items, PRIVATE_SQL), T_String) &&
		   is_node_of(list_nth(items, PRIVATE_FETCH_SIZE), T_Integer);
}

const char *
remote_scan_sql(const ForeignScan *plan)
{
	return strVal(list_nth(plan->fdw_private, PRIVATE_SQL));
}

List *
remote_scan_columns(const ForeignScan *plan)
{
	return list_nth(plan->fdw_private, PRIVATE_COLUMNS);
}

ForeignScan *
remote_scan_amend(const ForeignScan *plan, const char *sql, List *parameters)
{
	ForeignScan *copy = palloc(sizeof(ForeignScan));

	*copy = *plan;
	copy->fdw_private = list_truncate(list_copy(plan->fdw_private), item_count(plan));
	lfirst(list_nth_cell(copy->fdw_private, PRIVATE_SQL)) = makeString(pstrdup(sql));
	copy->fdw_exprs = list_concat_copy(plan->fdw_exprs, parameters);
	return copy;
}

/*
 * postgres_fdw expects to begin once, and leaves its memory to the end of the query. We may begin
 * at every rescan, so we lend it another context, and spare its parameters from being compiled.
 */
void
remote_scan_begin(const FdwRoutine *routine, ForeignScanState *node, ForeignScan *plan,
				  MemoryContext context)
{
	EState *estate = node->ss.ps.state;
	MemoryContext query_context = estate->es_query_cxt;
	int jit_flags = estate->es_jit_flags;
	Plan *own_plan = node->ss.ps.plan;
	MemoryContext caller = MemoryContextSwitchTo(context);

	PG_TRY();
	{
		estate->es_query_cxt = context;
		estate->es_jit_flags = 0;
		node->ss.ps.plan = &plan->scan.plan;
		routine->BeginForeignScan(node, 0);
	}
	PG_FINALLY();
	{
		estate->es_query_cxt = query_context;
		estate->es_jit_flags = jit_flags;
		node->ss.ps.plan = own_plan;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
}

static char **
row_strings(TupleTableSlot *slot)
{
	char **strings = palloc(slot->tts_tupleDescriptor->natts * sizeof(char *));

	slot_getallattrs(slot);
	for (int i = 0; i < slot->tts_nvalid; i++)
		strings[i] = slot->tts_isnull[i] ? "" : TextDatumGetCString(slot->tts_values[i]);
	return strings;
}

/* To postgres_fdw this looks like a pushed-down join, whose rows may have any shape. */
List *
remote_scan_query(const FdwRoutine *routine, const ForeignScanState *node, const char *sql,
				  int column_count)
{
	ForeignScan *plan = remote_scan_amend((ForeignScan *) node->ss.ps.plan, sql, NIL);
	TupleDesc shape = CreateTemplateTupleDesc(column_count);
	ForeignScanState query = *node;
	List *columns = NIL;
	List *rows = NIL;

	for (int i = 1; i <= column_count; i++)
	{
		TupleDescInitEntry(shape, (AttrNumber) i, NULL, TEXTOID, -1, 0);
		columns = lappend_int(columns, i);
	}
	plan->scan.scanrelid = 0;
	plan->fdw_exprs = NIL;
	lfirst(list_nth_cell(plan->fdw_private, PRIVATE_COLUMNS)) = columns;
	lfirst(list_nth_cell(plan->fdw_private, PRIVATE_FETCH_SIZE)) =
		makeInteger(MaxHeapAttributeNumber + 1);
	query.ss.ps.plan = &plan->scan.plan;
	query.ss.ps.async_capable = false;
	query.ss.ss_currentRelation = NULL;
	query.ss.ss_ScanTupleSlot = MakeSingleTupleTableSlot(shape, &TTSOpsHeapTuple);

	remote_scan_begin(routine, &query, plan, CurrentMemoryContext);
	for (TupleTableSlot *row = routine->IterateForeignScan(&query); !TupIsNull(row);
		 row = routine->IterateForeignScan(&query))
		rows = lappend(rows, row_strings(row));
	routine->EndForeignScan(&query);
	ExecDropSingleTupleTableSlot(query.ss.ss_ScanTupleSlot);
	return rows;
}
