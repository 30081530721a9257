/* Spreads rows over Hive's key=value folders, with one file in each. */
#ifndef SIEVE_COPY_WRITE_FOLDERS_H
#define SIEVE_COPY_WRITE_FOLDERS_H

#include "copy/write/files.h"

typedef struct ExportFolders ExportFolders;

/* With no partition keys, the one file goes into the root. */
extern ExportFolders *export_folders_open(ExportFiles *files, const char *root);
/* As export_file_add_row(). */
extern bool export_folders_add_row(ExportFolders *folders, TupleTableSlot *row);
/* Writes the rows that have waited, so it too may set files->misfit. */
extern void export_folders_finish(ExportFolders *folders);

#endif
