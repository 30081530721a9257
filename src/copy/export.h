/* Writes a table's or a query's rows as Parquet. */
#ifndef SIEVE_COPY_EXPORT_H
#define SIEVE_COPY_EXPORT_H

#include "copy/export_options.h"

#include "utils/relcache.h"

/* What to write, and where. */
typedef struct Export
{
	Query *query; /* rewritten, and not yet planned */
	const char *query_text;
	Oid table;		  /* if the query stands for one. It is then read in its own order */
	const char *path; /* NULL for the client */
	const ExportOptions *options;
} Export;

/*
 * Runs the query as the current user, under the active snapshot, and needs the right to write to
 * the path. On return the files are in place and synced; a rollback does not remove them. Returns
 * the number of rows.
 */
extern uint64 export_query(const Export *export);
/*
 * Likewise for every column of a locked table, generated ones too, and a single file. A column with
 * a value that its Parquet type cannot hold is added to options->force_text, and the file is begun
 * again.
 */
extern uint64 export_table(Relation table, const char *path, ExportOptions *options);
/* Reports at this level if a file of that name would not be read as Parquet. */
extern void export_check_name(const char *path, int level);

#endif
