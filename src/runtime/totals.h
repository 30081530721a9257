/*
 * The whole server's totals, which the view sieve.totals shows. They exist only if the library is
 * in shared_preload_libraries. Each is an atomic counter, to which a query adds when it ends.
 */
#ifndef SIEVE_RUNTIME_TOTALS_H
#define SIEVE_RUNTIME_TOTALS_H

#include "postgres.h"

/* In the order of the view's columns. */
typedef enum ServerTotal
{
	TOTAL_ENGINE_QUERIES,
	TOTAL_FILTERS_BUILT,
	TOTAL_ROWS_REMOVED,
	TOTAL_BYTES_READ,
	TOTAL_BYTES_SKIPPED,
	TOTAL_REQUESTS,
	TOTAL_BYTES_SPILLED,
	SERVER_TOTALS,
} ServerTotal;

extern void totals_init(void);
extern void totals_add(ServerTotal total, int64 amount);

#endif
