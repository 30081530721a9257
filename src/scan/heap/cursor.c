#include "scan/heap/cursor.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "utils/guc.h"
#include "utils/memutils.h"

#include "scan/heap/conditions.h"
#include "scan/heap/filters.h"

/* A scan of tuples that stops within this many pages reads no more than the stock scan would. */
#define PAGES_BEFORE_LOOKAHEAD 16
/* A large table is read through a ring of 32 buffers, which must also hold those read ahead. */
#define USUAL_BATCH_PAGES 16
/* With fewer rows, much of the time goes into starting on each column. */
#define FEW_ROWS 256

/* The macro for indexes adds to the same counter as the heap's, but takes a number. */
static inline void
count_rows_read(SieveScanState *scan, int rows)
{
	if (rows <= scan->counted)
		return;
	pgstat_count_index_tuples(scan->node.ss.ss_currentRelation, rows - scan->counted);
	scan->counted = rows;
}

/* Other scans and sessions must find buffers too. */
static int
pins_allowed(Relation table)
{
	int share =
		RelationUsesLocalBuffers(table) ? num_temp_buffers / 64 : NBuffers / MaxBackends / 4;

	return Max(Min(share, MAX_BATCH_PAGES), 1);
}

static void
start_cursor(SieveScanState *scan)
{
	Relation table = scan->node.ss.ss_currentRelation;
	int capacity = scan->gives_batches ? HEAP_BATCH_ROWS : MaxHeapTuplesPerPage;

	scan->context = AllocSetContextCreate(scan->node.ss.ps.state->es_query_cxt, "sieve heap scan",
										  ALLOCSET_DEFAULT_SIZES);

	MemoryContext caller = MemoryContextSwitchTo(scan->context);

	scan->rows = heap_rows_create(RelationGetDescr(table), capacity);
	scan->vectors = heap_vectors_create(scan->rows);
	scan->offsets = palloc(capacity * sizeof(OffsetNumber));
	scan->ahead = palloc0(sizeof(PageRows));
	scan->page_limit = pins_allowed(table);
	MemoryContextSwitchTo(caller);
}

static void
release_batch(SieveScanState *scan)
{
	while (scan->page_count > 0)
		ReleaseBuffer(scan->pages[--scan->page_count].buffer);
	heap_rows_clear(scan->rows);
	scan->counted = scan->next_row = 0;
}

void
cursor_stop(SieveScanState *scan)
{
	if (scan->context == NULL)
		return;
	ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	release_batch(scan);
	page_rows_release(scan->ahead);
	if (scan->is_repeated)
		return;
	MemoryContextDelete(scan->context);
	scan->context = NULL;
	scan->rows = NULL;
}

static bool
look_ahead(SieveScanState *scan)
{
	return scan->ahead->count > 0 || block_source_next(&scan->blocks, scan->ahead);
}

/* The pin goes with the rows. */
static void
take_page_ahead(SieveScanState *scan)
{
	PageRows *page = scan->ahead;
	HeapRows *rows = scan->rows;

	memcpy(scan->offsets + rows->total, page->offsets, page->count * sizeof(OffsetNumber));
	heap_rows_add(rows, page->tuples, page->count);
	scan->pages[scan->page_count++] = (BatchPage){page->buffer, page->block, rows->total};
	scan->counted += page->counted;
	scan->pages_read++;
	page->buffer = InvalidBuffer;
	page_rows_release(page);
}

static bool
has_room(const SieveScanState *scan)
{
	return scan->rows->total + scan->ahead->count <= scan->rows->capacity &&
		   (scan->page_count < USUAL_BATCH_PAGES ||
			(scan->rows->total < FEW_ROWS && scan->blocks.reader.scan->rs_strategy == NULL));
}

/* Batches double in size, so that a scan that stops early has read little. */
static void
fill_batch(SieveScanState *scan, bool is_thinning)
{
	HeapRows *rows = scan->rows;
	int64 pages = scan->gives_batches ? Min(scan->pages_read + 1, scan->page_limit) : 1;

	while (scan->page_count < pages && look_ahead(scan) && has_room(scan))
	{
		take_page_ahead(scan);
		if (is_thinning && rows->reach > 0 && scan->pages_read > PAGES_BEFORE_LOOKAHEAD &&
			(scan->page_count < pages || !IsolationIsSerializable()) && look_ahead(scan))
			heap_rows_inspect(rows, scan->ahead->tuples, scan->ahead->count);
	}
}

static void
thin_batch(SieveScanState *scan)
{
	ScanFilters *filters = &scan->consumer->filters;
	ExprContext *context = scan->node.ss.ps.ps_ExprContext;
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	HeapRows *rows = scan->rows;

	for (int i = 0; i < filters->ready_count && rows->count > 0; i++)
		if (scan_filter_wanted(filters->ready[i], rows->count))
			heap_rows_filter(rows, filters->ready[i]);

	int before = rows->count;

	if (filters->bound != NULL)
		heap_rows_bound(rows, filters->bound, &scan->bound_comparison);
	filters->counters[COUNT_ROWS_REMOVED] += before - rows->count;
	MemoryContextSwitchTo(caller);

	before = rows->count;
	heap_tests_apply(scan->tests, rows);
	InstrCountFiltered1(&scan->node, before - rows->count);
}

static bool
read_for_qual(void *scan, AttrNumber column, bool is_tentative, Vector *vector)
{
	heap_vector_read(((SieveScanState *) scan)->vectors, column, vector);
	return true;
}

static void
keep_for_qual(void *scan, const uint32 *positions, int count)
{
	HeapRows *rows = ((SieveScanState *) scan)->rows;

	for (int i = 0; i < count; i++)
		rows->selection[i] = rows->selection[positions[i]];
	rows->count = count;
}

QualRows
cursor_qual_rows(SieveScanState *scan)
{
	return (QualRows){read_for_qual, keep_for_qual, scan};
}

bool
cursor_next_batch(SieveScanState *scan)
{
	if (scan->context == NULL)
		start_cursor(scan);

	/* Most rows were dropped unseen, so the time goes into waiting for them. */
	bool is_thinning = scan->gives_batches || 2 * scan->rows->count <= scan->rows->total;

	count_rows_read(scan, scan->rows->total);
	release_batch(scan);
	consumer_refresh(scan->consumer);
	if (!scan->consumer->filters.rejects_all)
		fill_batch(scan, is_thinning);
	if (scan->page_count == 0)
	{
		cursor_stop(scan);
		vector_qual_finish(scan->vector_qual);
		return false;
	}
	thin_batch(scan);
	scan->row_qual = vector_qual_apply(scan->vector_qual, scan->rows->count, scan->gives_batches) ?
						 NULL :
						 scan->node.ss.ps.qual;
	return true;
}

static void
store_row(SieveScanState *scan, int row)
{
	const BatchPage *page = scan->pages;
	OffsetNumber offset = scan->offsets[row];

	while (row >= page->end)
		page++;
	scan->tuple.t_data = scan->rows->tuples[row];
	scan->tuple.t_len = ItemIdGetLength(PageGetItemId(BufferGetPage(page->buffer), offset));
	ItemPointerSet(&scan->tuple.t_self, page->block, offset);
	ExecStoreBufferHeapTuple(&scan->tuple, scan->node.ss.ss_ScanTupleSlot, page->buffer);
	count_rows_read(scan, row + 1);
}

bool
cursor_row_qualifies(SieveScanState *scan, int place)
{
	PlanState *state = &scan->node.ss.ps;
	ExprContext *context = state->ps_ExprContext;

	store_row(scan, scan->rows->selection[place]);
	context->ecxt_scantuple = scan->node.ss.ss_ScanTupleSlot;
	if (scan->row_qual != NULL && !ExecQual(scan->row_qual, context))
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
	HeapRows *rows = scan->rows;

	if ((scan_filters_refresh(filters) & FILTERS_CHANGED) == 0)
		return;
	rows->count -= scan->next_row;
	memmove(rows->selection, rows->selection + scan->next_row, rows->count * sizeof(uint16));
	scan->next_row = 0;
	thin_batch(scan);
}

static inline bool
has_unread_rows(const SieveScanState *scan)
{
	return scan->rows != NULL && scan->next_row < scan->rows->count;
}

TupleTableSlot *
cursor_next_row(PlanState *state)
{
	SieveScanState *scan = (SieveScanState *) state;
	ExprContext *context = state->ps_ExprContext;
	TupleTableSlot *slot = scan->node.ss.ss_ScanTupleSlot;

	if (unlikely(scan->consumer->pending_count > 0) && has_unread_rows(scan))
		catch_up_with_filters(scan);
	for (;;)
	{
		CHECK_FOR_INTERRUPTS();
		ResetExprContext(context);
		if (!has_unread_rows(scan))
		{
			if (cursor_next_batch(scan))
				continue;
			return NULL;
		}

		if (cursor_row_qualifies(scan, scan->next_row++))
			return state->ps_ProjInfo != NULL ? ExecProject(state->ps_ProjInfo) : slot;
	}
}
