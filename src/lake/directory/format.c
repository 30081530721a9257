/* The formats that have no metadata of their own: a single file, and a directory or a glob. */
#include "postgres.h"

#include "utils/memutils.h"

#include "lake/bytes_map.h"
#include "lake/directory/hive.h"
#include "lake/directory/walk.h"
#include "lake/field_fit.h"

/* With more columns than this, a map of the fields is quicker than a search for each. */
#define FEW_COLUMNS 16

static bool
is_file(LakeTable *table, PathKind kind)
{
	return kind != PATH_MISSING;
}

/*
 * A name that exists is taken literally, even if it looks like a glob. So is an archive's with only
 * brackets: if "sales[2].parquet" is gone, "sales2.parquet" must not stand in for it.
 */
static bool
is_directory(LakeTable *table, PathKind kind)
{
	table->version.is_glob = kind == PATH_MISSING && path_has_wildcard(table->root) &&
							 (!table->options.is_archive || strpbrk(table->root, "*?{") != NULL);
	return kind == PATH_FOLDER || table->version.is_glob;
}

static void
open_table(LakeTable *table)
{
	table->state =
		table->version.is_glob ? glob_parse(table->options.path, &table->root) : glob_of_folder();
	if (table->options.is_archive && !table->is_pinned)
		directory_require_files(table);
}

static void
pin_only_file(LakeTable *table)
{
	MemoryContext outer = MemoryContextSwitchTo(table->context);

	file_pin(table->options.store, table->root, &table->version.pin, &table->version.identity);
	MemoryContextSwitchTo(outer);
}

static int
begin_file(Request *request)
{
	return 1;
}

static int
begin_directory(Request *request)
{
	request->state = request->table->options.raw_files ? NULL : owners_create(request->table);
	return 1;
}

static WorkItem *
no_further_item(WorkProducer *producer)
{
	return NULL;
}

static WorkProducer *
offer_only_file(Request *request, int root)
{
	MemoryContext context =
		AllocSetContextCreate(CurrentMemoryContext, "sieve file", ALLOCSET_SMALL_SIZES);
	WorkProducer *producer = MemoryContextAlloc(context, sizeof(WorkProducer));

	*producer = (WorkProducer){no_further_item, context, .pending = directory_root(request)};
	request->counters.files_total++;
	return producer;
}

static OpenFile *
open_only_file(Request *request, const WorkItem *item)
{
	const LakeTable *table = request->table;

	return file_open_pinned(table->options.store, table->root, &table->version.pin,
							&table->version.identity);
}

static WorkProducer *
open_directory(Request *request, const WorkItem *item)
{
	return &directory_open(request, item)->producer;
}

static WorkProducer *
open_top_directory(Request *request, int root)
{
	if (store_is_remote(request->table->options.store))
		return directory_walk(request);
	return open_directory(request, directory_root(request));
}

static OpenFile *
open_listed_file(Request *request, const WorkItem *item)
{
	return directory_open_file(request->table, item);
}

/* From a name to the position of the first field that has it. */
static bytes_map_hash *
map_fields(const ParquetField *root)
{
	bytes_map_hash *positions = bytes_map_create(CurrentMemoryContext, root->child_count, NULL);
	bool found;

	for (int i = root->child_count - 1; i >= 0; i--)
		bytes_map_insert(positions, bytes_of(root->children[i].name), &found)->number = i;
	return positions;
}

static LakeSource
bind_field(const Request *request, int column, const LakeFile *file, bytes_map_hash *positions)
{
	const BytesMapEntry *exact =
		positions != NULL ? bytes_map_lookup(positions, request->columns[column].name) : NULL;

	if (exact != NULL)
		return (LakeSource){.field = (int) exact->number};

	const ParquetField *field = field_to_read(&request->options.columns[column], file->footer);

	if (field == NULL)
		return request_missing_column(request, column, file->handle.name);
	return (LakeSource){.field = (int) (field - file->footer->root.children)};
}

static void
bind_columns(Request *request, DataFile *data_file, LakeSource *sources)
{
	const LakeFile *file = &data_file->public;
	Bytes folders = hive_folders(data_file->item->path);
	bytes_map_hash *positions =
		request->options.column_count > FEW_COLUMNS ? map_fields(&file->footer->root) : NULL;

	for (int i = 0; i < request->options.column_count; i++)
		if (i != request->options.filename_column &&
			!hive_find_value(request, i, folders, &sources[i]))
			sources[i] = bind_field(request, i, file, positions);
	if (positions != NULL)
		bytes_map_destroy(positions);
}

const TableFormat file_format = {
	.is_one_file = true,
	.recognises = is_file,
	.open = open_table,
	.pin = pin_only_file,
	.describe = directory_describe,
	.visit_files = directory_visit_files,
	.estimate = file_estimate,
	.begin = begin_file,
	.open_root = offer_only_file,
	.open_file = open_only_file,
	.bind_columns = bind_columns,
};

const TableFormat directory_format = {
	.has_optional_columns = true,
	.recognises = is_directory,
	.open = open_table,
	.describe = directory_describe,
	.visit_files = directory_visit_files,
	.estimate = directory_estimate,
	.begin = begin_directory,
	.open_root = open_top_directory,
	.open_directory = open_directory,
	.open_file = open_listed_file,
	.bind_columns = bind_columns,
};
