/* Visits the files of a directory in path order, and finds its Hive keys. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "lake/directory/directory.h"
#include "lake/directory/hive.h"
#include "lake/directory/walk.h"
#include "lake/footer.h"
#include "pg/scan_reads.h"

static const LakeScanOptions no_columns = {.filename_column = -1};

typedef struct PendingFooter
{
	MemoryContext context;
	FooterRead read; /* has no file if that is empty */
} PendingFooter;

static int
compare_paths(const ListCell *a, const ListCell *b)
{
	return strcmp(((WorkItem *) lfirst(a))->path, ((WorkItem *) lfirst(b))->path);
}

/* Returns WorkItems. */
static List *
list_files(LakeTable *table, bool refuses_dead_rows)
{
	List *files = NIL;
	Request request;

	request_initialize(&request, table, &no_columns);
	if (table->format->is_one_file)
		return list_make1(directory_root(&request));
	request.state = refuses_dead_rows ? owners_create(table) : NULL;

	WorkProducer *walk = directory_walk(&request);

	for (WorkItem *file; (file = walk->next(walk)) != NULL;)
		files = lappend(files, file);
	MemoryContextDelete(walk->context);
	list_sort(files, compare_paths);
	return files;
}

static void
start_footer(PendingFooter *pending, const LakeTable *table, const WorkItem *item, ReadQueue *queue)
{
	MemoryContext outer = MemoryContextSwitchTo(pending->context);

	pending->read = (FooterRead){directory_open_file(table, item)};
	if (pending->read.file != NULL && !footer_find(&pending->read))
		footer_start(&pending->read, queue, NULL);
	MemoryContextSwitchTo(outer);
}

static const ParquetMetadata *
finish_footer(PendingFooter *pending, ReadQueue *queue)
{
	MemoryContext outer = MemoryContextSwitchTo(pending->context);

	while (pending->read.read != NULL)
		footer_continue(&pending->read, queue);
	MemoryContextSwitchTo(outer);
	return pending->read.footer;
}

/* Returns how many files have any bytes. The keys may be NULL. */
static int
visit_items(LakeTable *table, List *items, List **keys, LakeFileVisitor visit, void *argument)
{
	MemoryContext files =
		AllocSetContextCreate(CurrentMemoryContext, "sieve footers", ALLOCSET_DEFAULT_SIZES);
	ReadQueue *queue = scan_read_queue_create(files, SCAN_READS_METADATA);
	int window = store_is_remote(table->options.store) ? sieve_metadata_reads : 1;
	PendingFooter *pending = MemoryContextAlloc(files, window * sizeof(PendingFooter));
	int started = 0, visited = 0;

	for (int i = 0; i < window; i++)
		pending[i].context = AllocSetContextCreate(files, "sieve footer", ALLOCSET_DEFAULT_SIZES);
	for (int i = 0; i < list_length(items); i++)
	{
		PendingFooter *next = &pending[i % window];

		CHECK_FOR_INTERRUPTS();
		for (; started < Min(i + window, list_length(items)); started++)
			start_footer(&pending[started % window], table, list_nth(items, started), queue);

		const ParquetMetadata *footer = finish_footer(next, queue);

		if (footer != NULL)
			visit(argument, next->read.file->handle.name, footer);
		if (keys != NULL)
			*keys = hive_infer_keys(*keys, hive_folders(((WorkItem *) list_nth(items, i))->path),
									footer);
		visited += footer != NULL;
		MemoryContextReset(next->context);
	}
	MemoryContextDelete(files);
	return visited;
}

void
directory_visit_files(LakeTable *table, LakeFileVisitor visit, void *argument)
{
	visit_items(table, list_files(table, false), NULL, visit, argument);
}

static void
raise_no_files(const LakeTable *table)
{
	ereport(ERROR, (errcode(ERRCODE_UNDEFINED_FILE),
					errmsg("no files found at \"%s\"", table->options.path),
					errdetail("Files of no bytes, files that their writer has not committed, "
							  "and names that start with \"_\" or \".\", are skipped.")));
}

void
directory_require_files(LakeTable *table)
{
	if (!table->format->is_one_file && list_files(table, false) == NIL)
		raise_no_files(table);
}

List *
directory_describe(LakeTable *table, LakeFileVisitor visit, void *argument)
{
	List *items = list_files(table, !table->options.raw_files);
	List *keys = NIL;

	if (visit_items(table, items, &keys, visit, argument) == 0)
		raise_no_files(table);
	list_free_deep(items);
	return hive_key_columns(keys);
}
