/* Sorts any number of rows in one process and within its budget. */
#ifndef SIEVE_ENGINE_SORT_SORTER_H
#define SIEVE_ENGINE_SORT_SORTER_H

#include "engine/nodes.h"
#include "engine/row_buffer.h"
#include "engine/sort/runs.h"

/* How far a stream of sorted rows has come in a partition. */
typedef struct RankCounter
{
	const uint8 *previous;
	int64 row_number;
	int64 rank;
} RankCounter;

typedef struct Sorter
{
	RowOrder order;
	RankLimit limit;
	RowBuffer buffer;
	Runs runs;
	MemoryContext scratch;
	Size peak;

	bool is_sorted;
	int position;
	RankCounter counter;
	RowBuffer last_row; /* a copy, for the counter */
} Sorter;

extern void sorter_init(Sorter *self, RowOrder order, RankLimit limit);
/* It may use half of a process's memory. The name is for its temporary file. */
extern void sorter_attach(Sorter *self, Team *team, Usage *usage, SpillName name);
/* Is there too little memory left for more rows than these? */
extern bool sorter_is_full(const Sorter *self, const RowBuffer *rows);
/* Sorts any buffer, and leaves out the rows past the limit. */
extern void sorter_sort(Sorter *self, RowBuffer *rows);

extern void sorter_add(Sorter *self, uint8 *const *rows, int count);
/* Makes a run of the rows in memory. */
extern void sorter_spill(Sorter *self);
/* Lists at most "limit" rows, which last until the next call. After 0, it is empty again. */
extern int sorter_next(Sorter *self, uint8 **rows, int limit);
extern void sorter_release(Sorter *self);

#endif
