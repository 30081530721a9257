/* The visible rows of one heap page, which filters and conditions thin out. */
#ifndef SIEVE_HEAP_PAGE_H
#define SIEVE_HEAP_PAGE_H

#include "postgres.h"

#include "access/heapam.h"

#include "exec/scan_filters.h"
#include "heap/columns.h"

#define PAGE_MATCH_WORDS ((MaxHeapTuplesPerPage + 63) / 64)

typedef struct PageRows
{
	TupleTableSlot *pin; /* holds the page's first row, and so keeps it pinned */
	Buffer buffer;
	BlockNumber block;
	int visible_count;
	OffsetNumber offsets[MaxHeapTuplesPerPage];

	/* The rows that are left, and the place of each among the visible ones. */
	int count;
	HeapTupleHeader tuples[MaxHeapTuplesPerPage];
	uint16 places[MaxHeapTuplesPerPage];
} PageRows;

/* Takes the scan's next page that has a visible row. The scan counts only that page's first. */
extern bool page_rows_load(PageRows *page, TableScanDesc scan, bool prefetch);
/* Keeps the rows whose bit is set. */
extern void page_rows_keep(PageRows *page, const uint64 *matches);
/* May leave garbage in the current memory context. */
extern void page_rows_filter(PageRows *page, const HeapLayout *layout, ScanFilter *filter);
/* Drops the rows that a bound rules out; compare is its operator. May leave garbage too. */
extern void page_rows_bound(PageRows *page, const HeapLayout *layout, const ScanBound *bound,
							FmgrInfo *compare);

#endif
