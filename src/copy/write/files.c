#include "copy/write/files.h"

#include "commands/progress.h"
#include "libpq/pqformat.h"
#include "pgstat.h"

#include "copy/write/shred.h"
#include "pg/allocator.h"
#include "pg/fault.h"

#define USUAL_GROUP_ROWS 122880
/* Wide rows end a group early. One whose size the user chose may grow larger. */
#define USUAL_GROUP_BYTES ((size_t) 64 << 20)
#define MOST_GROUP_BYTES ((size_t) 1 << 30)

#define BYTES_AT_ONCE ((size_t) 4 << 20)
#define MESSAGE_SIZE ((size_t) 1 << 20)

/* The protocol's message types. */
#define COPY_OUT_RESPONSE 'H'
#define COPY_DATA 'd'
#define COPY_DONE 'c'

struct ExportFile
{
	ExportFiles *files;
	const char *name;  /* for messages */
	NewFile *new_file; /* NULL for the client */
	ParquetWriter *writer;
	LeafValues *leaves;
	int group_rows;
	int rows_at_once;
};

static void
free_encoder(void *encoder)
{
	parquet_encoder_free(encoder);
}

static void *
require_memory(void *memory)
{
	if (memory == NULL)
		ereport(ERROR, (errcode(ERRCODE_OUT_OF_MEMORY), errmsg("out of memory")));
	return memory;
}

void
export_files_begin(ExportFiles *files)
{
	files->context = CurrentMemoryContext;
	files->encoder = require_memory(
		parquet_encoder_create(&files->schema->layout, context_allocator(files->context)));
	files->encoder_end = (MemoryContextCallback){free_encoder, files->encoder};
	MemoryContextRegisterResetCallback(files->context, &files->encoder_end);
}

void
export_files_commit(ExportFiles *files)
{
	if (files->store != NULL)
		new_files_commit(files->new_files);
	else
		pq_putemptymessage(COPY_DONE);
}

static void
begin_copy_out(int column_count)
{
	const int binary = 1;
	StringInfoData message;

	pq_beginmessage(&message, COPY_OUT_RESPONSE);
	pq_sendbyte(&message, binary);
	pq_sendint16(&message, column_count);
	for (int i = 0; i < column_count; i++)
		pq_sendint16(&message, binary);
	pq_endmessage(&message);
}

static void
send_copy_data(Bytes bytes)
{
	for (size_t sent = 0; sent < bytes.size; sent += MESSAGE_SIZE)
	{
		StringInfoData message;

		pq_beginmessage(&message, COPY_DATA);
		pq_sendbytes(&message, bytes_chars(bytes) + sent,
					 (int) Min(bytes.size - sent, MESSAGE_SIZE));
		pq_endmessage(&message);
	}
}

static void
write_bytes(void *argument, Bytes bytes)
{
	ExportFile *file = argument;

	if (file->new_file != NULL)
		new_file_write(file->new_file, bytes);
	else
		send_copy_data(bytes);
	file->files->bytes_written += bytes.size;
	pgstat_progress_update_param(PROGRESS_COPY_BYTES_PROCESSED, (int64) file->files->bytes_written);
}

static void
check_interrupts(void *argument)
{
	CHECK_FOR_INTERRUPTS();
}

ExportFile *
export_file_open(ExportFiles *files, const char *path, NewFileOptions options)
{
	MemoryContext caller = MemoryContextSwitchTo(files->context);
	ExportFile *file = palloc(sizeof(ExportFile));

	*file = (ExportFile){files, pstrdup(path != NULL ? path : "STDOUT"), .rows_at_once = 1};
	if (path != NULL)
	{
		file->new_file = new_file_create(files->store, path, options);
		files->new_files = lappend(files->new_files, file->new_file);
	}
	else
		begin_copy_out(files->schema->layout.root.child_count);
	file->writer = require_memory(
		parquet_writer_create(files->encoder, (ParquetSink){write_bytes, check_interrupts, file}));
	file->leaves = parquet_writer_leaves(file->writer);
	MemoryContextSwitchTo(caller);
	return file;
}

size_t
export_file_buffered(const ExportFile *file)
{
	size_t size = 0;

	for (int i = 0; i < file->files->schema->layout.column_count; i++)
		size += leaf_size(&file->leaves[i]);
	return size;
}

static int
rows_lacking(const ExportFile *file)
{
	int chosen = file->files->options->row_group_size;

	return (chosen != 0 ? chosen : USUAL_GROUP_ROWS) - file->group_rows;
}

static void
end_group(ExportFile *file)
{
	Fault fault;

	if (file->group_rows > 0 && !parquet_writer_end_group(file->writer, file->group_rows, &fault))
		raise_fault_in("write to file", &fault, file->name);
	file->group_rows = 0;
}

/* Returns false if the values did not fit. */
static bool
count_rows(ExportFile *file, int count)
{
	ExportFiles *files = file->files;
	size_t most_bytes = files->options->row_group_size != 0 ? MOST_GROUP_BYTES : USUAL_GROUP_BYTES;

	if (files->misfit != NULL)
		return false;
	files->column = NULL;
	file->group_rows += count;
	if (rows_lacking(file) == 0 || export_file_buffered(file) >= most_bytes)
		end_group(file);
	return true;
}

static const char *
column_name(const ExportField *row, const ExportField *field)
{
	return NameStr(TupleDescAttr(row->descriptor, field->attribute)->attname);
}

bool
export_file_add_row(ExportFile *file, TupleTableSlot *slot)
{
	ExportFiles *files = file->files;
	const ExportField *row = &files->schema->row;

	slot_getallattrs(slot);
	for (int i = 0; i < row->node->child_count && files->misfit == NULL; i++)
	{
		ExportField *field = &row->children[i];

		files->column = column_name(row, field);
		files->misfit = shred_datum(file->leaves, field, slot->tts_values[field->attribute],
									slot->tts_isnull[field->attribute]);
	}
	return count_rows(file, 1);
}

bool
export_file_add_vectors(ExportFile *file, const Vector *vectors, int count)
{
	ExportFiles *files = file->files;
	const ExportField *row = &files->schema->row;
	size_t size_before = export_file_buffered(file);

	for (int i = 0; i < row->node->child_count && files->misfit == NULL; i++)
	{
		ExportField *field = &row->children[i];

		files->column = column_name(row, field);
		files->misfit = shred_vector(file->leaves, field, &vectors[field->attribute], count);
	}

	/* A batch of dictionary codes can stand for any number of bytes. */
	size_t row_size = (export_file_buffered(file) - size_before) / count + 1;

	file->rows_at_once = (int) Min(BYTES_AT_ONCE / row_size + 1, 4 * (size_t) file->rows_at_once);
	return count_rows(file, count);
}

int
export_file_room(const ExportFile *file)
{
	return Min(rows_lacking(file), file->rows_at_once);
}

void
export_file_flush(ExportFile *file)
{
	end_group(file);
	parquet_writer_shrink(file->writer);
}

void
export_file_finish(ExportFile *file)
{
	Fault fault;

	end_group(file);
	if (!parquet_writer_finish(file->writer, &fault))
		raise_fault_in("write to file", &fault, file->name);
	parquet_writer_free(file->writer);
	if (file->new_file != NULL)
		new_file_finish(file->new_file);
	pfree((char *) file->name);
	pfree(file);
}
