#include "postgres.h"

#include "lake/format.h"
#include "lake/settings.h"

/* The first that recognises a path reads it. */
static const TableFormat *const formats[] = {&delta_format, &iceberg_format, &directory_format,
											 &file_format};

/* Lets the scans of one query, such as both sides of a self-join, share one version. */
static dlist_head open_tables = DLIST_STATIC_INIT(open_tables);

static bool
texts_are_equal(const char *a, const char *b)
{
	return a == NULL || b == NULL ? a == b : strcmp(a, b) == 0;
}

static bool
options_are_equal(const LakeOptions *a, const LakeOptions *b)
{
	return strcmp(a->path, b->path) == 0 && store_equals(a->store, b->store) &&
		   texts_are_equal(a->catalog_name.table, b->catalog_name.table) &&
		   a->allow_outside_paths == b->allow_outside_paths && a->raw_files == b->raw_files &&
		   a->is_archive == b->is_archive && a->has_version == b->has_version &&
		   (!a->has_version || a->version == b->version) &&
		   a->has_snapshot_id == b->has_snapshot_id &&
		   (!a->has_snapshot_id || a->snapshot_id == b->snapshot_id) &&
		   a->has_snapshot_time == b->has_snapshot_time &&
		   (!a->has_snapshot_time || a->snapshot_time == b->snapshot_time);
}

static LakeTable *
find_open_table(const LakeOptions *options)
{
	dlist_iter iterator;

	dlist_foreach (iterator, &open_tables)
	{
		LakeTable *table = dlist_container(LakeTable, node, iterator.cur);

		if (table->context == CurrentMemoryContext && options_are_equal(&table->options, options))
			return table;
	}
	return NULL;
}

static void
forget_table(void *table)
{
	dlist_delete(&((LakeTable *) table)->node);
}

static void
remember_table(LakeTable *table)
{
	table->forgetter = (MemoryContextCallback){.func = forget_table, .arg = table};
	MemoryContextRegisterResetCallback(table->context, &table->forgetter);
	dlist_push_head(&open_tables, &table->node);
}

static LakeTable *
new_table(const LakeOptions *options)
{
	LakeTable *table = palloc0(sizeof(LakeTable));

	table->options = *options;
	table->options.path = table->root = pstrdup(options->path);
	table->context = CurrentMemoryContext;
	return table;
}

static void
recognise_format(LakeTable *table)
{
	TableVersion *version = &table->version;
	FileIdentity identity;
	PathKind kind = store_examine(table->options.store, table->root, &identity);
	int error = errno;

	while (!formats[version->format]->recognises(table, kind))
	{
		errno = error;
		if (++version->format == lengthof(formats))
			raise_file_error("open file", table->root);
	}
	if (formats[version->format]->is_one_file && kind == PATH_FILE)
		version->identity = identity;
}

static void
resolve_in_catalog(LakeTable *table)
{
	table->resolution = catalog_resolve(table->options.store, table->options.catalog_name);
	while (formats[table->version.format] != &iceberg_format)
		table->version.format++;
}

static void
open_table(LakeTable *table)
{
	const LakeOptions *options = &table->options;

	if (table->resolution.size > 0)
		table->root = catalog_apply(options->store, options->catalog_name, table->resolution);
	table->format = formats[table->version.format];
	table->queue_size = table->format->is_one_file ? 0 : (Size) lake_split_queue_kb * 1024;
	if (table->format != &iceberg_format &&
		(options->has_snapshot_id || options->has_snapshot_time))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not an Iceberg table", options->path),
						errdetail("Only an Iceberg table has snapshots to choose from.")));
	if (table->format != &delta_format && options->has_version)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not a Delta table", options->path),
						errdetail("Only a Delta table has versions to choose from.")));
	table->format->open(table);
}

LakeTable *
lake_open(const LakeOptions *options)
{
	LakeTable *table = find_open_table(options);

	if (table == NULL)
	{
		table = new_table(options);
		if (options->catalog_name.table != NULL)
			resolve_in_catalog(table);
		else
			recognise_format(table);
		open_table(table);
		remember_table(table);
	}
	return table;
}

Bytes
lake_save_version(const LakeTable *table)
{
	uint8 *saved = palloc(sizeof(TableVersion) + table->resolution.size);

	memcpy(saved, &table->version, sizeof(TableVersion));
	memcpy(saved + sizeof(TableVersion), bytes_chars(table->resolution), table->resolution.size);
	return (Bytes){saved, sizeof(TableVersion) + table->resolution.size};
}

LakeTable *
lake_open_version(const LakeOptions *options, Bytes version)
{
	LakeTable *table = new_table(options);

	memcpy(&table->version, version.data, sizeof(TableVersion));
	table->resolution = bytes_after(version, sizeof(TableVersion));
	table->is_pinned = true;
	open_table(table);
	return table;
}
