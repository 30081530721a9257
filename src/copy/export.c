#include "copy/export.h"

#include "commands/progress.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "pgstat.h"
#include "tcop/tcopprot.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "copy/export_source.h"
#include "copy/write/folders.h"
#include "copy/write/order.h"
#include "copy/write/scan_vectors.h"
#include "lake/iceberg/versions.h"
#include "lake/table_paths.h"
#include "pg/compat.h"

typedef struct Exporter
{
	DestReceiver receiver;
	ExportFiles files;
	ExportFile *file;		/* either this, */
	ExportFolders *folders; /* or this */
	MemoryContext garbage;	/* of one row or batch */
	uint64 rows;
} Exporter;

static void
count_rows(Exporter *self, int count)
{
	self->rows += count;
	pgstat_progress_update_param(PROGRESS_COPY_TUPLES_PROCESSED, (int64) self->rows);
	MemoryContextReset(self->garbage);
}

static bool
receive_row(TupleTableSlot *row, DestReceiver *receiver)
{
	Exporter *self = (Exporter *) receiver;
	MemoryContext caller = MemoryContextSwitchTo(self->garbage);
	bool fits = self->file != NULL ? export_file_add_row(self->file, row) :
									 export_folders_add_row(self->folders, row);

	MemoryContextSwitchTo(caller);
	count_rows(self, 1);
	return fits;
}

static void
start_receiving(DestReceiver *receiver, int operation, TupleDesc descriptor)
{
}

static void
stop_receiving(DestReceiver *receiver)
{
}

static void
receive_vectors(Exporter *self, ScanVectors *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(self->garbage);
	const Vector *vectors;
	int count;

	while ((count = scan_vectors_next(scan, export_file_room(self->file), &vectors)) > 0 &&
		   export_file_add_vectors(self->file, vectors, count))
		count_rows(self, count);
	MemoryContextSwitchTo(caller);
}

static void
describe_column(void *argument)
{
	const ExportFiles *files = argument;

	if (files->column != NULL)
		errcontext("writing column \"%s\" as Parquet", files->column);
}

static void
start_progress(const Export *export)
{
	pgstat_progress_start_command(PROGRESS_COMMAND_COPY, export->table);
	pgstat_progress_update_param(PROGRESS_COPY_COMMAND, PROGRESS_COPY_COMMAND_TO);
	pgstat_progress_update_param(PROGRESS_COPY_TYPE, export->path != NULL ?
														 PROGRESS_COPY_TYPE_FILE :
														 PROGRESS_COPY_TYPE_PIPE);
}

void
export_check_name(const char *path, int level)
{
	if (path != NULL && iceberg_is_metadata_name(path))
		ereport(level,
				(errcode(ERRCODE_INVALID_NAME),
				 errmsg("\"%s\" cannot be read back as Parquet", path),
				 errdetail("A file of such a name is read as the metadata of an Iceberg table."),
				 errhint("Choose a name that ends in \".parquet\".")));
}

static void
open_destination(Exporter *self, const char *path)
{
	const ExportOptions *options = self->files.options;

	export_files_begin(&self->files);
	if (options->partition_by != NIL || options->appends)
		self->folders = export_folders_open(&self->files, path);
	else
	{
		export_check_name(path, WARNING);
		self->file = export_file_open(
			&self->files, path,
			(NewFileOptions){.replaces = options->replaces, .is_read_only = options->is_read_only});
	}
}

static QueryDesc *
start_query(const Export *export, DestReceiver *receiver)
{
	/* Planning changes its input, which may be run again. Workers would shuffle a table's rows. */
	PlannedStmt *plan = pg_plan_query(copyObject(export->query), export->query_text,
									  OidIsValid(export->table) ? 0 : CURSOR_OPT_PARALLEL_OK, NULL);
	QueryDesc *query = CreateQueryDesc(plan, export->query_text, GetActiveSnapshot(),
									   InvalidSnapshot, receiver, NULL, NULL, 0);

	ExecutorStart(query, 0);
	return query;
}

static void
write_rows(Exporter *self, QueryDesc *query)
{
	ScanVectors *scan = self->file != NULL ? scan_vectors_open(query) : NULL;

	if (scan != NULL)
		receive_vectors(self, scan);
	else
		compat_executor_run(query);
	if (self->files.misfit == NULL && self->file != NULL)
		export_file_finish(self->file);
	else if (self->files.misfit == NULL)
		export_folders_finish(self->folders);
}

static void
raise_misfit(const ExportFiles *files)
{
	ereport(ERROR, (errcode(ERRCODE_DATA_EXCEPTION),
					errmsg("a value of column \"%s\" does not fit its Parquet type", files->column),
					errdetail_internal("%s", files->misfit),
					errhint("Write the column as text, with the option force_text (%s).",
							quote_identifier(files->column))));
}

/*
 * A value that does not fit is an error unless misfit_column is given. That is then set to the
 * column's name, and nothing is written.
 */
static uint64
run_export(const Export *export, char **misfit_column)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext context =
		AllocSetContextCreate(caller, "pg_sieve export", ALLOCSET_DEFAULT_SIZES);
	const char *path = export->path != NULL ? path_from_user(export->path) : NULL;

	MemoryContextSwitchTo(context);

	/* Not on the stack, since the context's callbacks use it after an error. */
	Exporter *self = palloc(sizeof(Exporter));
	ErrorContextCallback error_context = {error_context_stack, describe_column, &self->files};

	*self = (Exporter){
		{receive_row, start_receiving, stop_receiving, stop_receiving, DestCopyOut},
		{.options = export->options, .store = path != NULL ? store_for_writing(path) : NULL},
		.garbage = AllocSetContextCreate(context, "pg_sieve row", ALLOCSET_DEFAULT_SIZES),
	};
	PushCopiedSnapshot(GetActiveSnapshot());
	UpdateActiveSnapshotCommandId();

	QueryDesc *query = start_query(export, &self->receiver);

	self->files.schema = export_schema_create(query->tupDesc, export->options);
	export_order_record(self->files.schema, export->query);
	start_progress(export);
	open_destination(self, path);
	error_context_stack = &error_context;
	write_rows(self, query);
	error_context_stack = error_context.previous;
	if (self->files.misfit != NULL && misfit_column == NULL)
		raise_misfit(&self->files);

	/* A trigger may still fail here, so the files appear only afterwards. */
	ExecutorFinish(query);
	ExecutorEnd(query);
	FreeQueryDesc(query);
	PopActiveSnapshot();
	CHECK_FOR_INTERRUPTS(); /* a cancel may have come while a file was synced */
	if (self->files.misfit != NULL)
		*misfit_column = MemoryContextStrdup(caller, self->files.column);
	else
		export_files_commit(&self->files);
	pgstat_progress_end_command();

	uint64 rows = self->rows;

	MemoryContextSwitchTo(caller);
	MemoryContextDelete(context);
	return rows;
}

uint64
export_query(const Export *export)
{
	return run_export(export, NULL);
}

uint64
export_table(Relation table, const char *path, ExportOptions *options)
{
	List *attributes = NIL;

	for (int i = 0; i < table->rd_att->natts; i++)
		if (!TupleDescAttr(table->rd_att, i)->attisdropped)
			attributes = lappend_int(attributes, i + 1);

	Export export = {source_of_table(table, attributes), "", RelationGetRelid(table), path,
					 options};

	for (;;)
	{
		char *misfit_column = NULL;
		uint64 rows = run_export(&export, &misfit_column);

		if (misfit_column == NULL)
			return rows;
		options->force_text = lappend(options->force_text, misfit_column);
	}
}
