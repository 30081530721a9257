/* The Parquet files that one statement writes. They appear together, or not at all. */
#ifndef SIEVE_COPY_WRITE_FILES_H
#define SIEVE_COPY_WRITE_FILES_H

#include "copy/write/schema.h"

#include "executor/tuptable.h"

#include "core/vector.h"
#include "lake/new_file.h"
#include "parquet/write/writer.h"

/* Set the first three, then call export_files_begin(). */
typedef struct ExportFiles
{
	ExportSchema *schema;
	const ExportOptions *options;
	Store *store; /* NULL for the client */

	MemoryContext context; /* deleting it aborts the files */
	ParquetEncoder *encoder;
	MemoryContextCallback encoder_end;
	List *new_files;
	uint64 bytes_written;

	/* The column that is being converted, and why a value of it could not be. Otherwise NULL. */
	const char *column;
	const char *misfit;
} ExportFiles;

typedef struct ExportFile ExportFile;

extern void export_files_begin(ExportFiles *files);
/* All must have been finished. */
extern void export_files_commit(ExportFiles *files);

/* The path is NULL for the client. */
extern ExportFile *export_file_open(ExportFiles *files, const char *path, NewFileOptions options);
/*
 * Both leave garbage in the current memory context. They return false after setting files->misfit,
 * and nothing more can then be written.
 */
extern bool export_file_add_row(ExportFile *file, TupleTableSlot *slot);
/* Takes a vector for each column, of at most export_file_room() rows. */
extern bool export_file_add_vectors(ExportFile *file, const Vector *vectors, int count);
/* How many rows to add at once: no more than the row group lacks, and fewer if they are large. */
extern int export_file_room(const ExportFile *file);

/* The bytes that are waiting for the end of the row group. */
extern size_t export_file_buffered(const ExportFile *file);
/* Ends the row group early, and frees its memory. */
extern void export_file_flush(ExportFile *file);
/* Writes the footer, syncs the file and frees the argument. */
extern void export_file_finish(ExportFile *file);

#endif
