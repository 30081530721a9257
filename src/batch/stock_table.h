/* Reads the rows out of a hash table that PostgreSQL has built. */
#ifndef SIEVE_BATCH_STOCK_TABLE_H
#define SIEVE_BATCH_STOCK_TABLE_H

#include "batch/row_store.h"

/* False when the table has spilled, or a private copy would be more than a hash table may use. */
extern bool stock_table_can_copy(HashJoinTable stock);
extern RowStore *stock_table_copy(HashJoinState *join, Bitmapset *columns);

#endif
