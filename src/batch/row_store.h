/* Any number of rows, by column. Values passed by reference are kept once, and numbered. */
#ifndef SIEVE_BATCH_ROW_STORE_H
#define SIEVE_BATCH_ROW_STORE_H

#include "batch/rows.h"

typedef struct RowStore RowStore;

/* Keeps only the given columns, in a child of the current memory context. */
extern RowStore *row_store_create(TupleDesc description, Bitmapset *columns);
extern void row_store_append(RowStore *store, Rows *rows);
extern int row_store_count(const RowStore *store);
extern Size row_store_bytes(const RowStore *store);

/* These two are valid until the next addition. */
extern Vector row_store_column(const RowStore *store, int column);
extern Stream *row_store_read(const RowStore *store);
/* Frees all but the values passed by reference. */
extern void row_store_free_rows(RowStore *store);

/* A copy without pointers, for a like store in another process. With NULL, only measures it. */
extern Size row_store_export(const RowStore *store, char *image);
extern void row_store_import(RowStore *store, char *image);

#endif
