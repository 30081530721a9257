#include "runtime/stats.h"

#include "access/htup_details.h"
#include "funcapi.h"

#include "pg/compat.h"
#include "runtime/scan_filters.h"
#include "runtime/totals.h"

static int64 filters_built;
static int64 bytes_skipped;
static int64 totals[COUNT_SCAN_DEFINED];

PG_FUNCTION_INFO_V1(sieve_stats);
PG_FUNCTION_INFO_V1(sieve_stats_reset);

void
stats_count_filters(int64 built)
{
	filters_built += built;
	totals_add(TOTAL_FILTERS_BUILT, built);
}

void
stats_count_scan(const int64 *counters)
{
	/* A scan can read more than its files hold, since each process reads the footer. */
	int64 skipped = Max(0, counters[COUNT_BYTES_TOTAL] - counters[COUNT_BYTES_READ]) +
					counters[COUNT_BLOCKS_SKIPPED] * BLCKSZ;

	for (int i = 0; i < COUNT_SCAN_DEFINED; i++)
		totals[i] += counters[i];
	bytes_skipped += skipped;
	totals_add(TOTAL_ROWS_REMOVED, counters[COUNT_ROWS_REMOVED]);
	totals_add(TOTAL_BYTES_READ, counters[COUNT_BYTES_READ]);
	totals_add(TOTAL_BYTES_SKIPPED, skipped);
	totals_add(TOTAL_REQUESTS, counters[COUNT_REQUESTS]);
}

Datum
sieve_stats(PG_FUNCTION_ARGS)
{
	Datum values[] = {
		Int64GetDatum(filters_built),
		Int64GetDatum(totals[COUNT_ROWS_REMOVED]),
		Int64GetDatum(totals[COUNT_PARTITIONS_SKIPPED]),
		Int64GetDatum(totals[COUNT_BLOCKS_SKIPPED]),
		Int64GetDatum(totals[COUNT_FILES_READ]),
		Int64GetDatum(Max(0, totals[COUNT_FILES_TOTAL] - totals[COUNT_FILES_READ])),
		Int64GetDatum(totals[COUNT_ROW_GROUPS_READ]),
		Int64GetDatum(Max(0, totals[COUNT_ROW_GROUPS_TOTAL] - totals[COUNT_ROW_GROUPS_READ])),
		Int64GetDatum(totals[COUNT_BYTES_READ]),
		Int64GetDatum(bytes_skipped),
	};
	bool nulls[lengthof(values)] = {0};
	TupleDesc row_type;

	/* An older version of the SQL script may declare fewer columns. */
	if (get_call_result_type(fcinfo, NULL, &row_type) != TYPEFUNC_COMPOSITE ||
		row_type->natts > (int) lengthof(values))
		elog(ERROR, "sieve.stats() has an unexpected return type");
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(row_type, values, nulls)));
}

Datum
sieve_stats_reset(PG_FUNCTION_ARGS)
{
	filters_built = bytes_skipped = 0;
	memset(totals, 0, sizeof(totals));
	PG_RETURN_VOID();
}
