/* Spreads rows over Hive's key=value folders, with one file in each. */
#ifndef SIEVE_COPY_WRITE_FOLDERS_H
#define SIEVE_COPY_WRITE_FOLDERS_H

#include "copy/write/files.h"

typedef struct ExportFolders ExportFolders;

/* With no partition keys, the one file goes into the root. */
extern ExportFolders *export_folders_open(ExportFiles *files, const char *root);
/* Both return what export_file_add_row() does. */
extern bool export_folders_add_row(ExportFolders *folders, TupleTableSlot *row);
extern bool export_folders_finish(ExportFolders *folders);

#endif
