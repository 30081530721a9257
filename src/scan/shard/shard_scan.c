#include "runtime/spec.h"
#include "scan/shard/shard_scan.h"

#include "executor/execAsync.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/compat.h"
#include "runtime/scan_filters.h"
#include "scan/shard/access.h"
#include "scan/shard/offers.h"
#include "scan/shard/remote_scan.h"
#include "scan/shard/remote_sql.h"

typedef struct ShardScan
{
	FdwRoutine routine; /* first, so that the node's pointer to it leads here */
	const FdwRoutine *stock;
	ScanFilters *filters;
	List *tables;				 /* RemoteTable, asked about when there is something to send */
	bool is_started;			 /* since the last rescan */
	const AsyncRequest *request; /* its Append's, once that has asked for a row */

	ShardAccess access;

	/* A cursor's scan, as postgres_fdw began it without filters; else NULL. */
	void *opening_state;
	bool keeps_opening_state; /* for good, since it has not seen the rescans of any other */

	/* What postgres_fdw was last begun with, and the memory of that. */
	ForeignScan *sent;
	List *descriptions;
	MemoryContext context;

	int64 queries;
	int64 rows_received;
} ShardScan;

static ShardScan *
shard_of(const ForeignScanState *node)
{
	return (ShardScan *) node->fdwroutine;
}

static void
end_remote_scan(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);

	ExecClearTuple(node->ss.ss_ScanTupleSlot);
	if (node->fdw_state != shard->opening_state)
		shard->stock->EndForeignScan(node);
	node->fdw_state = shard->opening_state;
}

/* After a rescan with the same keys, postgres_fdw may still hold the rows. */
static bool
was_sent(const ShardScan *shard, const ForeignScan *plan)
{
	return shard->sent != NULL && equal(shard->sent->fdw_private, plan->fdw_private) &&
		   equal(shard->sent->fdw_exprs, plan->fdw_exprs);
}

static void
send_filters(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);
	const ForeignScan *own = (ForeignScan *) node->ss.ps.plan;
	MemoryContext context = AllocSetContextCreate(node->ss.ps.state->es_query_cxt, "shard scan",
												  ALLOCSET_START_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(context);
	Conditions conditions = offer_filters(shard->stock, node, shard->filters, &shard->tables);
	const char *sql = remote_scan_sql(own);

	if (conditions.sql.len > 0)
		sql = remote_sql_add_conditions(sql, conditions.sql.data);
	if (conditions.fenced_sql.len > 0)
		sql = remote_sql_add_fenced_conditions(sql, list_length(remote_scan_columns(own)),
											   conditions.fenced_sql.data);

	ForeignScan *plan = remote_scan_amend(own, sql, conditions.parameters);

	MemoryContextSwitchTo(caller);
	if (was_sent(shard, plan))
	{
		MemoryContextDelete(context);
		return;
	}

	end_remote_scan(node);
	if (shard->context != NULL)
		MemoryContextDelete(shard->context);
	shard->context = context;
	shard->sent = plan;
	shard->descriptions = conditions.descriptions;
	remote_scan_begin(shard->stock, node, plan, context);
}

/* Filters can be sent only by beginning again, which looks up the connection again. */
static void
start_remote_scan(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);

	shard->queries++;
	if (!shard->keeps_opening_state && shard->opening_state != NULL &&
		!shard_access_is_unchanged(&shard->access))
	{
		end_remote_scan(node);
		shard->keeps_opening_state = true;
		shard->sent = NULL;
		shard->descriptions = NIL;
	}
	if (!shard->keeps_opening_state)
		shard_access_run(&shard->access, send_filters, node);
}

/* False if no row can match, in which case the shard is left alone. */
static bool
start(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);

	scan_filters_refresh(shard->filters);
	if (shard->filters->rejects_all)
		return false;
	if (!shard->is_started)
	{
		start_remote_scan(node);
		shard->is_started = true;
	}
	return true;
}

static bool
filter_passes(const ScanFilter *filter, TupleTableSlot *row)
{
	int64 combined = 0;

	for (int i = 0; i < filter->key_count; i++)
	{
		bool is_null;
		Datum value = slot_getattr(row, filter->columns[i], &is_null);

		if (is_null)
			return false;

		int64 key = key_encode(&filter->codecs[i], value);

		combined = i == 0 ? key : filter_combine_keys(combined, key);
	}
	return filter_contains(key_set_filter(filter->set), combined);
}

/* What was sent may be less than the filters, or nothing. */
static bool
filters_pass(const ScanFilters *filters, TupleTableSlot *row)
{
	for (int i = 0; i < filters->ready_count; i++)
	{
		ScanFilter *filter = filters->ready[i];

		if (!scan_filter_wanted(filter, 1))
			continue;

		bool passes = filter_passes(filter, row);

		scan_filter_tested(filter, 1, passes);
		if (!passes)
			return false;
	}
	return true;
}

static TupleTableSlot *
iterate(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);

	/* An asynchronous scan was started by its request, and must then drain what it fetched. */
	if (!node->ss.ps.async_capable && !start(node))
		return ExecClearTuple(node->ss.ss_ScanTupleSlot);

	for (;;)
	{
		TupleTableSlot *row = shard->stock->IterateForeignScan(node);

		if (TupIsNull(row))
			return row;
		shard->rows_received++;
		if (filters_pass(shard->filters, row))
			return row;
		ResetExprContext(node->ss.ps.ps_ExprContext);
		CHECK_FOR_INTERRUPTS();
	}
}

static void
request(AsyncRequest *request)
{
	ForeignScanState *node = (ForeignScanState *) request->requestee;

	shard_of(node)->request = request;
	if (start(node))
		shard_of(node)->stock->ForeignAsyncRequest(request);
	else
		ExecAsyncRequestDone(request, NULL);
}

/*
 * New filters put off the scan's rescan until its next request, but its Append forgets the last
 * request before that. A fetch still under way could then be finished by another scan on the same
 * connection, and the Append would count that as the end of a scan, and stop short. Only the later
 * minor versions of PostgreSQL guard against this. postgres_fdw's rescan waits for the fetch.
 */
static void
abandon_request(ScanState *scan)
{
	ForeignScanState *node = (ForeignScanState *) scan;
	const ShardScan *shard = shard_of(node);

	if (shard->request != NULL && shard->request->callback_pending)
		shard->stock->ReScanForeignScan(node);
}

static void
rescan(ForeignScanState *node)
{
	ShardScan *shard = shard_of(node);

	if (node->fdw_state != NULL)
		shard->stock->ReScanForeignScan(node);
	scan_filters_rescan(shard->filters);
	shard->is_started = false;
}

static void
end(ForeignScanState *node)
{
	end_remote_scan(node);
	shard_of(node)->stock->EndForeignScan(node);
	scan_filters_end(shard_of(node)->filters);
}

/* postgres_fdw prints the SQL of whatever plan it is shown, and must not see our spec. */
static void
explain(ForeignScanState *node, ExplainState *es)
{
	ShardScan *shard = shard_of(node);
	const ForeignScan *own = (ForeignScan *) node->ss.ps.plan;
	ForeignScanState shown = *node;

	shown.ss.ps.plan =
		(Plan *) (shard->sent != NULL ? shard->sent :
										remote_scan_amend(own, remote_scan_sql(own), NIL));
	shard->stock->ExplainForeignScan(&shown, es);
	if (es->analyze)
	{
		if (shard->descriptions != NIL || es->format != EXPLAIN_FORMAT_TEXT)
			ExplainPropertyList("Remote Filters", shard->descriptions, es);
		ExplainPropertyInteger("Remote Scans", NULL, shard->queries, es);
		ExplainPropertyInteger("Remote Rows", NULL, shard->rows_received, es);
	}
	scan_filters_explain(shard->filters, NIL, es);
}

void
shard_scan_adopt(ForeignScanState *node)
{
	if (node->fdwroutine->IterateForeignScan == iterate)
		return;

	ShardScan *shard = palloc0(sizeof(ShardScan));

	if ((node->ss.ps.state->es_top_eflags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
		shard->access = shard_access_take(node);
	shard->opening_state = node->fdw_state;
	shard->stock = node->fdwroutine;
	shard->routine = *node->fdwroutine;
	shard->routine.IterateForeignScan = iterate;
	shard->routine.ForeignAsyncRequest = request;
	shard->routine.ReScanForeignScan = rescan;
	shard->routine.EndForeignScan = end;
	shard->routine.ExplainForeignScan = explain;
	shard->filters = scan_filters_create(
		&node->ss, scan_filters_spec(((ForeignScan *) node->ss.ps.plan)->fdw_private));
	scan_filters_watch(shard->filters, abandon_request);
	node->fdwroutine = &shard->routine;
}
