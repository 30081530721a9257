/* Writes a table's or a query's rows as Parquet. */
#ifndef SIEVE_COPY_EXPORT_H
#define SIEVE_COPY_EXPORT_H

#include "copy/export_options.h"

#include "utils/relcache.h"

/*
 * Writes every column of a locked table, generated ones too, but not the rows of its inheritance
 * children. It runs a query as the current user, under the active snapshot, and needs the right to
 * write to the path. A column with a value that its Parquet type cannot hold is added to
 * options->force_text, and the file is begun again. On return the file is in place and synced; a
 * rollback does not remove it. Returns the number of rows.
 */
extern uint64 export_table(Relation table, const char *path, ExportOptions *options);

#endif
