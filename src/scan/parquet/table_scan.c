#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "pg/allocator.h"
#include "pg/fault.h"
#include "pg/scan_reads.h"
#include "runtime/late_workers.h"
#include "scan/parquet/table_scan.h"
#include "types/text.h"

TableScan *
table_scan_create(Relation table, const TableOptions *options, const Bitmapset *outputs,
				  List *members, List *conditions, ScanFilters *filters)
{
	MemoryContext context = CurrentMemoryContext;
	TableScan *scan = palloc0(sizeof(TableScan));
	Restrictions *restrictions = &scan->restrictions;

	scan->path = options->lake.path;
	scan->is_remote = store_is_remote(options->lake.store);
	scan->context = context;
	scan->batch_context = AllocSetContextCreate(context, "sieve batch", ALLOCSET_DEFAULT_SIZES);
	scan->scratch_context = AllocSetContextCreate(context, "sieve scratch", ALLOCSET_DEFAULT_SIZES);
	scan->bound_context = AllocSetContextCreate(context, "sieve bound", ALLOCSET_SMALL_SIZES);
	*restrictions = restrictions_create(table, outputs, conditions);
	for (int i = 0; i < list_length(members); i++)
		restrictions_add_column(restrictions,
								table_column_of(table, ((Member *) list_nth(members, i))->column));
	restrictions->filters = filters;
	scan->pruner = restrictions_pruner(restrictions);
	scan->counters = filters != NULL ? filters->counters : palloc0(SCAN_COUNTERS * sizeof(int64));
	scan->filename_column = restrictions->positions[table_filename_column(table, options)];
	scan->columns = palloc(restrictions->column_count * sizeof(ScanColumn));
	for (int i = 0; i < restrictions->column_count; i++)
	{
		scan->columns[i] =
			(ScanColumn){.is_output = bms_is_member(restrictions->numbers[i], outputs)};
		restrictions->columns[i].is_archived = options->lake.is_archive;
	}
	for (int i = 0; i < list_length(members); i++)
		scan->columns[restrictions->column_count - list_length(members) + i].member =
			list_nth(members, i);
	return scan;
}

void
table_scan_open(TableScan *scan, LakeTable *table, double sample_fraction)
{
	MemoryContext outer = MemoryContextSwitchTo(scan->context);
	const ScanFilters *filters = scan->restrictions.filters;
	int bounded = filters != NULL ? scan->restrictions.positions[filters->bound_column] : -1;
	LakeScanOptions options = {
		.columns = scan->restrictions.columns,
		.column_count = scan->restrictions.column_count,
		.filename_column = scan->filename_column,
		.pruner = &scan->pruner,
		.sample_fraction = sample_fraction,
		.order_column = bounded >= 0 ? &scan->restrictions.columns[bounded] : NULL,
		.is_descending = bounded >= 0 && filters->bound_keeps_greatest,
	};

	scan->lake = lake_scan_begin(table, &options);
	scan->may_have_deletes = lake_scan_may_have_deletes(scan->lake);
	MemoryContextSwitchTo(outer);
}

static bool
statistics_allow(const ParquetRequest *request, int row_group)
{
	for (int i = 0; i < request->predicate_count; i++)
		if (!parquet_group_may_match(request->metadata, row_group, request->predicates[i]))
			return false;
	return true;
}

static int64
split_rows(const LakeSplit *split)
{
	return split->file->footer->row_groups[split->row_group].row_count;
}

/* Deletes can take reading, which a row group that the reader is about to skip is not worth. */
static void
exclude_deleted_rows(TableScan *scan, HeldGroup *group)
{
	if (!scan->may_have_deletes || !statistics_allow(&group->file->request, group->split.row_group))
		return;

	const uint64 *deleted = lake_split_deleted_rows(scan->lake, &group->split);

	if (scan->choose_rows == NULL)
		group->excluded = deleted;
	else if (deleted != NULL)
		for (int64 i = 0; i < (split_rows(&group->split) + 63) / 64; i++)
			group->unchosen[i] |= deleted[i];
}

static bool
claim_split(TableScan *scan, bool wait, HeldGroup *group)
{
	while (lake_scan_next(scan->lake, wait, &group->split))
	{
		if (scan->choose_rows == NULL ||
			scan->choose_rows(scan->chooser_argument, split_rows(&group->split), &group->unchosen))
			return true;
		lake_split_release(scan->lake, &group->split);
	}
	return false;
}

static bool
next_task(void *context, int held, ParquetTask *task)
{
	TableScan *scan = context;
	HeldGroup claimed = {0};

	scan->is_in_lake = true;
	if (claim_split(scan, held == 0, &claimed))
	{
		claimed.file = file_scan_hold(scan, claimed.split.file);
		claimed.bytes_before = read_queue_bytes_read(scan->queue);
		claimed.excluded = claimed.unchosen;
		exclude_deleted_rows(scan, &claimed);
		*task = (ParquetTask){&claimed.file->request, claimed.split.row_group, claimed.excluded,
							  memcpy(palloc(sizeof(claimed)), &claimed, sizeof(claimed))};
	}
	scan->is_in_lake = false;
	return claimed.file != NULL;
}

/* The row groups of the first file that statistics leave tell whether workers would pay. */
static void
report_progress(TableScan *scan, const ParquetTask *task)
{
	const ScanFilters *filters = scan->restrictions.filters;
	const ParquetRequest *request = task->request;
	ScanProgress *progress = &scan->progress;
	bool feeds_gather = filters != NULL && filters->late_workers != NULL &&
						late_workers_are_waiting(filters->late_workers);

	if (!(feeds_gather || progress->is_watched) || !statistics_allow(request, task->row_group))
		return;
	for (int i = 0; progress->parts_done == 0 && i < request->metadata->row_group_count; i++)
		progress->parts_expected += statistics_allow(request, i);
	progress_add_part(progress);
	if (feeds_gather)
		late_workers_progress(filters->late_workers, progress);
}

static void
task_done(void *context, const ParquetTask *task)
{
	TableScan *scan = context;
	HeldGroup *group = task->tag;

	scan->is_in_lake = true;
	if (!scan->is_finished && read_queue_bytes_read(scan->queue) != group->bytes_before)
		lake_file_verify(group->split.file);
	if (!scan->is_finished)
		report_progress(scan, task);
	group->file->held_groups--;
	lake_split_release(scan->lake, &group->split);
	scan->is_in_lake = false;
	if (group->unchosen != NULL)
		pfree(group->unchosen);
	pfree(group);
}

static bool
interrupted(void *context)
{
	CHECK_FOR_INTERRUPTS();
	return false;
}

static void
start_reading(TableScan *scan)
{
	MemoryContext context =
		AllocSetContextCreate(scan->context, "sieve reading", ALLOCSET_DEFAULT_SIZES);
	Fault fault;

	scan->reading_context = context;
	scan->allocator = context_allocator(context);
	scan->queue = scan_read_queue_create(context, SCAN_READS_DATA);
	scan->bytes_counted = 0;
	scan->reader_serial++;
	table_scan_reset_outputs(scan);

	ParquetScanOptions options = {
		scan->queue, &scan->reader_counters, next_task, task_done, interrupted, scan};

	scan->reader = parquet_scan_create(&scan->allocator, &options, &fault);
	if (scan->reader == NULL)
		raise_fault(&fault, scan->path);
	if (!scan->is_remote)
		scan->counters[read_queue_method(scan->queue) == READ_METHOD_IO_URING ?
						   COUNT_IO_URING_STARTS :
						   COUNT_PREAD_STARTS]++;
}

static void
count_lake_work(TableScan *scan)
{
	LakeCounters lake = lake_scan_take_counters(scan->lake);
	int64 *counters = scan->counters;

	counters[COUNT_FILES_TOTAL] += lake.files_total;
	counters[COUNT_FILES_READ] += lake.files_read;
	counters[COUNT_ROW_GROUPS_TOTAL] += lake.row_groups_total;
	counters[COUNT_BYTES_TOTAL] += lake.bytes_total;
	counters[COUNT_BYTES_READ] += lake.bytes_read;
	counters[COUNT_REQUESTS] += lake.requests;
	counters[COUNT_DIRECTORIES_READ] += lake.directories_read;
	counters[COUNT_DIRECTORIES_SKIPPED] += lake.directories_skipped;
	counters[COUNT_MANIFESTS_READ] += lake.manifests_read;
	counters[COUNT_MANIFESTS_SKIPPED] += lake.manifests_skipped;
	counters[COUNT_DELETE_FILES_READ] += lake.delete_files_read;
}

void
table_scan_count(TableScan *scan)
{
	if (scan->reader == NULL)
		return;

	const ParquetCounters *reader = &scan->reader_counters;
	uint64 bytes = read_queue_bytes_read(scan->queue);
	int64 *counters = scan->counters;

	count_lake_work(scan);
	counters[COUNT_BYTES_READ] += (int64) (bytes - scan->bytes_counted);
	counters[COUNT_ROW_GROUPS_READ] += reader->groups_read;
	counters[COUNT_GROUPS_BY_STATISTICS] += reader->groups_skipped_by_statistics;
	counters[COUNT_GROUPS_BY_BLOOM_FILTER] += reader->groups_skipped_by_bloom_filter;
	counters[COUNT_GROUPS_BY_DICTIONARY] += reader->groups_skipped_by_dictionary;
	counters[COUNT_GROUPS_BY_PAGE_INDEX] += reader->groups_skipped_by_page_index;
	counters[COUNT_ROWS_BY_PAGE_INDEX] += reader->rows_skipped_by_page_index;
	counters[COUNT_PAGES_READ] += reader->pages_read;
	counters[COUNT_PAGES_SKIPPED] += reader->pages_skipped;
	counters[COUNT_ROWS_DELETED] += reader->rows_excluded;
	scan->bytes_counted = bytes;
	scan->reader_counters = (ParquetCounters){0};
}

/* A key that the scan does not return cannot be fetched for a late test. */
static bool
returns_keys(const TableScan *scan, const ScanFilter *filter)
{
	for (int i = 0; i < filter->key_count; i++)
	{
		int position = scan->restrictions.positions[filter->columns[i]];

		if (position < 0 || !scan->columns[position].is_output)
			return false;
	}
	return true;
}

/* Filters keep their places in the list, by which the reader knows them from file to file. */
static void
take_new_filters(TableScan *scan)
{
	Restrictions *restrictions = &scan->restrictions;

	for (int i = 0; i < restrictions->filters->ready_count; i++)
		if (returns_keys(scan, restrictions->filters->ready[i]))
			restrictions->ready_filters = list_append_unique_ptr(restrictions->ready_filters,
																 restrictions->filters->ready[i]);
}

/* Returns true when it is the first. Predicates point to the condition, so it is overwritten. */
static bool
take_bound(TableScan *scan)
{
	Restrictions *restrictions = &scan->restrictions;
	const ScanBound *bound = restrictions->filters->bound;
	int position = bound != NULL ? restrictions->positions[bound->column] : -1;
	bool is_first = restrictions->bound == NULL;

	if (position < 0)
		return false;
	MemoryContextReset(scan->bound_context);
	MemoryContextSwitchTo(scan->bound_context);

	Condition *condition = condition_from_bound(bound, restrictions->columns[position].type);

	MemoryContextSwitchTo(scan->context);
	if (condition == NULL)
		return false;
	scan->bound = *condition;
	restrictions->bound = &scan->bound;
	return is_first;
}

static void
refresh_filters(TableScan *scan)
{
	int changes = scan_filters_refresh(scan->restrictions.filters);
	bool is_new = (changes & FILTERS_CHANGED) != 0;
	ListCell *cell;

	if (changes == 0)
		return;
	if (is_new)
		take_new_filters(scan);
	if ((changes & BOUND_CHANGED) != 0)
		is_new |= take_bound(scan);
	if (is_new)
		lake_scan_conditions_changed(scan->lake);

	file_scans_drop_idle(scan);
	foreach (cell, scan->files)
	{
		if (is_new)
			file_scan_set_predicates(lfirst(cell));
		else
			file_scan_tighten_bound(lfirst(cell));
	}
}

/* False at the end of the scan. */
static bool
read_batch(TableScan *scan)
{
	const ScanFilters *filters = scan->restrictions.filters;
	Fault fault;

	CHECK_FOR_INTERRUPTS();
	MemoryContextReset(scan->batch_context);
	if (filters != NULL)
		refresh_filters(scan);
	if (filters != NULL && filters->rejects_all)
		return false;
	if (scan->reader == NULL)
		start_reading(scan);
	if (!parquet_scan_next(scan->reader, &scan->batch, &fault))
		table_scan_raise(scan, &fault);
	if (scan->batch.count == 0)
		return false;
	scan->file = ((HeldGroup *) scan->batch.task->tag)->file;
	for (int i = 0; i < scan->restrictions.column_count; i++)
		scan->columns[i].member_leaf.values = NULL;
	table_scan_verify(scan);
	table_scan_select_rows(scan);
	return true;
}

static void
stop_reading(TableScan *scan)
{
	if (scan->reader == NULL)
		return;
	parquet_scan_reset(scan->reader);
	table_scan_count(scan);
	lake_scan_stop(scan->lake);
	file_scans_drop_idle(scan);
	if (scan->is_repeated)
		return;
	scan->reader = NULL;
	MemoryContextDelete(scan->reading_context);
}

int
table_scan_next(TableScan *scan)
{
	MemoryContext outer = MemoryContextSwitchTo(scan->context);

	BEGIN_SCAN_ERROR_CONTEXT(scan);
	scan->row_count = 0;
	while (scan->row_count == 0 && !scan->is_finished)
	{
		scan->is_finished = !read_batch(scan);
		if (scan->is_finished)
			stop_reading(scan);
	}
	table_scan_count(scan);
	END_SCAN_ERROR_CONTEXT();
	MemoryContextSwitchTo(outer);
	return scan->row_count;
}

void
table_scan_stop(TableScan *scan)
{
	scan->row_count = 0;
	scan->is_finished = true;
	stop_reading(scan);
}

void
table_scan_release(TableScan *scan)
{
	bool was_finished = scan->is_finished;

	scan->is_repeated = false;
	table_scan_stop(scan);
	MemoryContextReset(scan->batch_context);
	scan->is_finished = was_finished;
}

void
table_scan_restart(TableScan *scan)
{
	scan->is_repeated = scan->reader_serial > 0;
	table_scan_stop(scan);
	scan->is_finished = false;
	scan->progress = (ScanProgress){0};
	list_free(scan->restrictions.ready_filters);
	scan->restrictions.ready_filters = NIL;
	scan->restrictions.bound = NULL;
	if (scan->lake != NULL)
		lake_scan_conditions_changed(scan->lake);
}
