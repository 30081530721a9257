/*
 * The consumer's end of runtime filters, shared by every kind of scan: which filters are ready,
 * which are worth testing, and the counters that EXPLAIN and sieve.stats() total over workers.
 */
#ifndef SIEVE_RUNTIME_SCAN_FILTERS_H
#define SIEVE_RUNTIME_SCAN_FILTERS_H

#include "postgres.h"

#include "nodes/execnodes.h"

#include "types/key/key_set.h"

struct ExplainState;

typedef enum ScanCounter
{
	COUNT_ROWS_REMOVED, /* by runtime filters, one by one or in a skipped unit of known size */
	COUNT_ROWS_REMOVED_ON_VECTORS, /* by the scan's own clauses */
	COUNT_PARTITIONS_SKIPPED,
	COUNT_BLOCKS_SKIPPED,
	COUNT_FILES_TOTAL,
	COUNT_FILES_READ,
	COUNT_ROW_GROUPS_TOTAL,
	COUNT_ROW_GROUPS_READ,
	COUNT_BYTES_TOTAL, /* of the files read */
	COUNT_BYTES_READ,
	COUNT_REQUESTS,		/* to a remote store */
	COUNT_SCAN_DEFINED, /* first of those whose meaning is up to the scan */
	SCAN_COUNTERS = COUNT_SCAN_DEFINED + 22
} ScanCounter;

/* A filter whose keys are plain columns of the scanned table. It rejects NULL keys. */
typedef struct ScanFilter
{
	int id;
	int key_count; /* several are folded with filter_combine_keys() */
	AttrNumber *columns;
	KeyCodec *codecs;
	const KeySet *set;

	/*
	 * False when the filter must give all rows with one key the same verdict and is not exact.
	 * It may then be probed with keys, but not asked about ranges or for its values.
	 */
	bool may_skip;
} ScanFilter;

/*
 * The bound of ORDER BY ... LIMIT: a row is needed only if "column operator value" holds, or the
 * column is NULL and keeps_nulls is set. Applying it is optional. It only ever tightens.
 */
typedef struct ScanBound
{
	AttrNumber column;
	Oid operator; /* <= or >= of the column type's default B-tree operator class */
	Oid collation;
	bool keeps_nulls;
	Datum value;
} ScanBound;

typedef struct ScanFilters
{
	/* The filters that are complete, most rewarding first. The order changes at each refresh. */
	ScanFilter **ready;
	int ready_count;
	bool rejects_all;		/* a filter is empty, or rules out this partition */
	const ScanBound *bound; /* NULL while there is none */

	/* Known from the start: the column that a bound will be on, or 0, and which end it will keep.
	 */
	AttrNumber bound_column;
	bool bound_keeps_greatest;

	struct LateWorkers *late_workers; /* NULL unless this scan may have to start them */
	int64 counters[SCAN_COUNTERS];
	bool hides_counts; /* they depend on rows that the user may not see, so EXPLAIN shows none */
} ScanFilters;

typedef enum ScanFiltersChange
{
	FILTERS_CHANGED = 1, /* one joined the ready list */
	BOUND_CHANGED = 2,
} ScanFiltersChange;

/* Call at executor start, under plain EXPLAIN too, and with a NIL spec too. */
extern ScanFilters *scan_filters_create(ScanState *scan, List *spec);

/* Calls back whenever a join withdraws one of the filters. The scan's rescan comes later. */
extern void scan_filters_watch(ScanFilters *filters, void (*withdrawn)(ScanState *scan));

/*
 * Call before the first row and then between batches, never from Begin or ReScan. It is cheap.
 * Returns ScanFiltersChange bits. A ScanFilter keeps its address, and holds its set until
 * scan_filters_rescan(), whatever the join does meanwhile. A bound's value lasts until the next
 * refresh.
 */
extern int scan_filters_refresh(ScanFilters *filters);

/*
 * Ask before testing a batch of rows against a filter, and report the outcome. A filter that
 * removes too little is paused for a while; one that is wanted must be applied to every row.
 * Skipping files or pages needs neither call.
 */
extern bool scan_filter_wanted(ScanFilter *filter, int64 rows);
extern void scan_filter_tested(ScanFilter *filter, int64 rows, int64 passed);
/* Credits a filter with skipping a unit of data; rows is 0 when its size is unknown. */
extern void scan_filter_skipped(ScanFilter *filter, int64 rows);

/*
 * Hands bytes from the leader's scan, at its Begin, to the same scan in each worker, from its first
 * fetch. The note is NULL if the planner hook did not run or there is no shared memory.
 */
extern void scan_filters_set_note(ScanFilters *filters, const void *note, Size size);
extern const void *scan_filters_get_note(ScanFilters *filters, Size *size);

extern void scan_filters_rescan(ScanFilters *filters);
extern void scan_filters_end(ScanFilters *filters);

/* A counter over all loops and workers, for EXPLAIN; 0 if the scan hides its counts. */
extern int64 scan_filters_total(ScanFilters *filters, int counter);
/* Prints "Runtime Filters" and "Rows Removed by Runtime Filter". */
extern void scan_filters_explain(ScanFilters *filters, List *ancestors, struct ExplainState *es);

#endif
