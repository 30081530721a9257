/* The options of foreign tables and their columns. */
#ifndef SIEVE_SCAN_PARQUET_OPTIONS_H
#define SIEVE_SCAN_PARQUET_OPTIONS_H

#include "postgres.h"

#include "utils/jsonb.h"
#include "utils/relcache.h"

#include "lake/lake.h"

typedef struct TableOptions
{
	LakeOptions lake;
	const char *filename_column; /* NULL for none */
} TableOptions;

/* The members of a function's argument "options", as DefElems. */
extern List *options_from_json(Jsonb *object);

/* Raises an error unless the DefElems are a table's valid options and the user may set them. */
extern TableOptions table_options_check(List *options, const char *server);
/* The store is as the user sees it; InvalidOid stands for the current one. */
extern TableOptions table_options_of(Oid table, Oid user);

/* The column's declared type and the name that files have it under. */
extern LakeColumn table_column_of(Relation table, AttrNumber column);
/* InvalidAttrNumber when the table has no column for the file's name. */
extern AttrNumber table_filename_column(Relation table, const TableOptions *options);

#endif
