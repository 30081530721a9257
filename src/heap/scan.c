#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "storage/bufmgr.h"
#include "utils/lsyscache.h"

#include "exec/batch_source.h"
#include "exec/consumer.h"
#include "exec/nodes.h"
#include "heap/blocks.h"
#include "heap/conditions.h"
#include "heap/scan.h"

/* A scan that stops within this many pages reads no more of them than the stock scan would. */
#define PAGES_BEFORE_LOOKAHEAD 16

/* About as many cache misses as a core can have outstanding. */
#define ROWS_PER_PREFETCH 20

/* Gives the rows that are left of each page as a batch. */
typedef struct PageSource
{
	BatchSource source;
	struct SieveScanState *scan;
	Datum **values; /* by column */
	uint64 (*present)[PAGE_MATCH_WORDS];
} PageSource;

typedef struct SieveScanState
{
	CustomScanState node;
	Consumer *consumer;
	BlockSource blocks;
	HeapLayout *layout;
	List *conditions;
	FmgrInfo bound_comparison;

	/* Rows wait on memory, not on the processor, so the next page is fetched into the cache. */
	PageRows *page;
	PageRows *ahead;
	bool has_ahead;
	int64 pages_read;
	bool gives_batches;

	int next_row;
	HeapTupleData tuple;
} SieveScanState;

/* The macro for indexes adds to the same counter as the heap's, but takes a number. */
static inline void
count_rows_read(SieveScanState *scan, int rows)
{
	pgstat_count_index_tuples(scan->node.ss.ss_currentRelation, rows - scan->page->counted);
	scan->page->counted = rows;
}

static void
thin_page(SieveScanState *scan)
{
	ScanFilters *filters = &scan->consumer->filters;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	PageRows *page = scan->page;
	int unconditioned;
	ListCell *cell;

	for (int i = 0; i < filters->ready_count && page->count > 0; i++)
		if (scan_filter_wanted(filters->ready[i], page->count))
			page_rows_filter(page, scan->layout, filters->ready[i]);
	if (filters->bound != NULL)
	{
		int before = page->count;

		page_rows_bound(page, scan->layout, filters->bound, &scan->bound_comparison);
		filters->counters[COUNT_ROWS_REMOVED] += before - page->count;
	}
	MemoryContextSwitchTo(caller);

	unconditioned = page->count;
	foreach (cell, scan->conditions)
		if (page->count > 0)
			page_condition_apply(lfirst(cell), scan->layout, page);
	InstrCountFiltered1(&scan->node, unconditioned - page->count);
}

static bool
turn_page(SieveScanState *scan)
{
	/* Most rows were dropped unseen, so the time goes into waiting for them. */
	bool is_thinning = scan->gives_batches || 2 * scan->page->count <= scan->page->visible_count;

	count_rows_read(scan, scan->page->visible_count);
	page_rows_release(scan->page);
	consumer_refresh(scan->consumer);
	if (scan->consumer->filters.rejects_all)
		return false;

	if (scan->has_ahead)
	{
		PageRows *finished = scan->page;

		scan->page = scan->ahead;
		scan->ahead = finished;
	}
	else if (!block_source_next(&scan->blocks, scan->page))
		return false;

	if (is_thinning)
		page_rows_prefetch(scan->page, MaxHeapTuplesPerPage);
	scan->has_ahead = is_thinning && ++scan->pages_read > PAGES_BEFORE_LOOKAHEAD &&
					  !IsolationIsSerializable() && block_source_next(&scan->blocks, scan->ahead);
	scan->next_row = 0;
	page_rows_prefetch(scan->ahead, ROWS_PER_PREFETCH);
	thin_page(scan);
	page_rows_prefetch(scan->ahead, ROWS_PER_PREFETCH);
	return true;
}

static void
store_row(SieveScanState *scan, int row)
{
	PageRows *page = scan->page;
	OffsetNumber offset = page->offsets[page->places[row]];

	scan->tuple.t_data = page->tuples[row];
	scan->tuple.t_len = ItemIdGetLength(PageGetItemId(BufferGetPage(page->buffer), offset));
	ItemPointerSet(&scan->tuple.t_self, page->block, offset);
	ExecStoreBufferHeapTuple(&scan->tuple, scan->node.ss.ss_ScanTupleSlot, page->buffer);
	count_rows_read(scan, page->places[row] + 1);
}

static void
release_pages(SieveScanState *scan)
{
	ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	page_rows_release(scan->page);
	page_rows_release(scan->ahead);
	scan->has_ahead = false;
}

static inline bool
row_qualifies(SieveScanState *scan, int row)
{
	PlanState *state = &scan->node.ss.ps;
	ExprContext *context = state->ps_ExprContext;

	store_row(scan, row);
	context->ecxt_scantuple = scan->node.ss.ss_ScanTupleSlot;
	if (state->qual != NULL && !ExecQual(state->qual, context))
	{
		InstrCountFiltered1(state, 1);
		return false;
	}
	return scan->consumer->by_row_count == 0 || consumer_passes_row(scan->consumer, context);
}

/* A hash join reads one row before it builds, so its filter comes in the middle of a page. */
static void
catch_up_with_filters(SieveScanState *scan)
{
	ScanFilters *filters = &scan->consumer->filters;
	uint64 unread[PAGE_MATCH_WORDS] = {0};

	if ((scan_filters_refresh(filters) & FILTERS_CHANGED) == 0)
		return;
	for (int row = scan->next_row; row < scan->page->count; row++)
		unread[row / 64] |= (uint64) 1 << (row % 64);
	page_rows_keep(scan->page, unread);
	scan->next_row = 0;
	thin_page(scan);
}

static TupleTableSlot *
scan_next(PlanState *state)
{
	SieveScanState *scan = (SieveScanState *) state;
	ExprContext *context = state->ps_ExprContext;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;

	if (unlikely(scan->consumer->pending_count > 0) && scan->next_row < scan->page->count)
		catch_up_with_filters(scan);
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		if (scan->next_row >= scan->page->count)
		{
			if (turn_page(scan))
				continue;
			release_pages(scan);
			return NULL;
		}

		if (row_qualifies(scan, scan->next_row++))
			return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : slot;
	}
}

static void
keep_qualifying_rows(SieveScanState *scan)
{
	uint64 matches[PAGE_MATCH_WORDS] = {0};

	for (int row = 0; row < scan->page->count; row++)
	{
		ResetExprContext(scan->node.ss.ps.ps_ExprContext);
		matches[row / 64] |= (uint64) row_qualifies(scan, row) << (row % 64);
	}
	page_rows_keep(scan->page, matches);
}

static int
source_next(BatchSource *source)
{
	SieveScanState *scan = ((PageSource *) source)->scan;

	scan->gives_batches = true;
	do
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(scan->node.ss.ps.ps_ExprContext);
		if (!turn_page(scan))
		{
			release_pages(scan);
			return 0;
		}
		if (scan->node.ss.ps.qual != NULL || scan->consumer->by_row_count > 0)
			keep_qualifying_rows(scan);
	} while (scan->page->count == 0);
	return scan->page->count;
}

static void
source_read(BatchSource *source, AttrNumber table_column, BatchColumn *column)
{
	PageSource *self = (PageSource *) source;
	const PageRows *page = self->scan->page;
	Datum **values = &self->values[table_column - 1];
	uint64 *present = self->present[table_column - 1];
	bool nulls[MaxHeapTuplesPerPage];

	if (*values == NULL)
		*values = MemoryContextAlloc(self->scan->node.ss.ps.state->es_query_cxt,
									 sizeof(Datum) * MaxHeapTuplesPerPage);
	*column = (BatchColumn){.form = BATCH_DATUM, .values = *values};
	memset(nulls, 0, page->count);
	if (!heap_fetch_column(self->scan->layout, table_column, page->tuples, page->count, *values,
						   nulls))
		return;

	memset(present, 0, sizeof(*self->present));
	for (int row = 0; row < page->count; row++)
		present[row / 64] |= (uint64) !nulls[row] << (row % 64);
	column->present = present;
}

static BatchSource *
source_open(ScanState *state)
{
	PageSource *self;
	int columns;

	if (!is_custom_node(state->ps.plan, &sieve_scan_methods))
		return NULL;
	columns = RelationGetNumberOfAttributes(state->ss_currentRelation);
	self = palloc(sizeof(PageSource));
	*self = (PageSource){.source = {source_next, source_read},
						 .scan = (SieveScanState *) state,
						 .values = palloc0(sizeof(Datum *) * columns),
						 .present = palloc(sizeof(*self->present) * columns)};
	return &self->source;
}

/* The executor has compiled the node's expressions for a virtual slot. */
static void
use_buffer_slot(CustomScanState *node, EState *estate)
{
	ScanState *scan = &node->ss;

	ExecInitScanTupleSlot(estate, scan, RelationGetDescr(scan->ss_currentRelation),
						  &TTSOpsBufferHeapTuple);
	scan->ps.subPlan = NIL;
	ExecAssignScanProjectionInfo(scan);
	scan->ps.qual = ExecInitQual(scan->ps.plan->qual, &scan->ps);
}

static void
scan_begin(CustomScanState *node, EState *estate, int eflags)
{
	SieveScanState *scan = (SieveScanState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Relation table = node->ss.ss_currentRelation;

	use_buffer_slot(node, estate);
	node->ss.ps.ExecProcNode = scan_next;
	scan->consumer = (Consumer *) scan_filters_create(&node->ss, plan->custom_private);
	block_source_init(&scan->blocks, &node->ss, &scan->consumer->filters,
					  scan->consumer->spec->brin_index);
	scan->layout = heap_layout_create(RelationGetDescr(table));
	scan->conditions = page_conditions_create(plan->scan.plan.qual);
	if (scan->consumer->bound.column > 0)
		fmgr_info(get_opcode(scan->consumer->bound.operator), &scan->bound_comparison);
	scan->page = palloc0(sizeof(PageRows));
	scan->ahead = palloc0(sizeof(PageRows));
	scan->tuple.t_tableOid = RelationGetRelid(table);
}

static void
scan_rescan(CustomScanState *node)
{
	SieveScanState *scan = (SieveScanState *) node;

	release_pages(scan);
	scan->pages_read = 0;
	block_source_rescan(&scan->blocks);
	scan_filters_rescan(&scan->consumer->filters);
	ExecScanReScan(&node->ss);
}

static void
scan_end(CustomScanState *node)
{
	SieveScanState *scan = (SieveScanState *) node;

	release_pages(scan);
	block_source_end(&scan->blocks);
	scan_filters_end(&scan->consumer->filters);
}

static Size
scan_estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return block_source_shared_size(&((SieveScanState *) node)->blocks);
}

static void
scan_initialize_dsm(CustomScanState *node, ParallelContext *context, void *shared)
{
	block_source_share(&((SieveScanState *) node)->blocks, shared);
}

static void
scan_reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *shared)
{
	block_source_reset_shared(&((SieveScanState *) node)->blocks);
}

static void
scan_initialize_worker(CustomScanState *node, shm_toc *toc, void *shared)
{
	((SieveScanState *) node)->blocks.shared = shared;
}

static void
scan_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	Consumer *consumer = ((SieveScanState *) node)->consumer;

	scan_filters_explain(&consumer->filters, ancestors, es);
	if (!OidIsValid(consumer->spec->brin_index))
		return;
	ExplainPropertyText("BRIN Index", get_rel_name(consumer->spec->brin_index), es);
	if (es->analyze)
		ExplainPropertyInteger("Blocks Skipped", NULL,
							   scan_filters_total(&consumer->filters, COUNT_BLOCKS_SKIPPED), es);
}

static const CustomExecMethods scan_exec_methods = {
	.CustomName = "SieveScan",
	.BeginCustomScan = scan_begin,
	.EndCustomScan = scan_end,
	.ReScanCustomScan = scan_rescan,
	.EstimateDSMCustomScan = scan_estimate_dsm,
	.InitializeDSMCustomScan = scan_initialize_dsm,
	.ReInitializeDSMCustomScan = scan_reinitialize_dsm,
	.InitializeWorkerCustomScan = scan_initialize_worker,
	.ExplainCustomScan = scan_explain,
};

static Node *
scan_create(CustomScan *plan)
{
	return custom_state_create(sizeof(SieveScanState), &scan_exec_methods);
}

const CustomScanMethods sieve_scan_methods = {"SieveScan", scan_create};

void
heap_init(void)
{
	RegisterCustomScanMethods(&sieve_scan_methods);
	batch_provider_register(source_open);
}
