/* The order of a query's rows, as far as Parquet can state it. */
#ifndef SIEVE_COPY_WRITE_ORDER_H
#define SIEVE_COPY_WRITE_ORDER_H

#include "copy/write/schema.h"

#include "nodes/parsenodes.h"

/* Sets the layout's order from the ORDER BY of a query that has not been planned. */
extern void export_order_record(ExportSchema *schema, const Query *query);

#endif
