/* Hive's partition keys: the folders named key=value in a path below the table's root. */
#ifndef SIEVE_LAKE_DIRECTORY_HIVE_H
#define SIEVE_LAKE_DIRECTORY_HIVE_H

#include "lake/request.h"

#include "lib/stringinfo.h"

/* The folders of a file's path. */
extern Bytes hive_folders(const char *file_path);

/* False when no folder names the column. Where several do, the outermost counts. */
extern bool hive_find_value(Request *request, int index, Bytes folders, LakeSource *source);
/* Does the innermost folder name the column? */
extern bool hive_ends_with_key(const Request *request, int column, Bytes folders);
/* Sets a range for each restricted column that the folders name. */
extern void hive_set_ranges(Request *request, Bytes folders);

/* Adds what a file's folders and its footer, which may be NULL, show to a list of keys. */
extern List *hive_infer_keys(List *keys, Bytes folders, const ParquetMetadata *footer);
/* Turns that list into LakeColumns. A key that the files hold too has no type. */
extern List *hive_key_columns(List *keys);

/* Adds "name=value/" to a path. Both are UTF-8; a value with no data is NULL. */
extern void hive_append_folder(StringInfo path, Bytes name, Bytes value);

#endif
