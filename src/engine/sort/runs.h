/*
 * Sorted runs in temporary files, and their merging. Each process writes to a file of its own.
 * Another may merge those runs once a phase has told it that they are complete.
 */
#ifndef SIEVE_ENGINE_SORT_RUNS_H
#define SIEVE_ENGINE_SORT_RUNS_H

#include "engine/partitions.h"
#include "engine/sort/order.h"

/* Blocks of rows, one after another in a file. */
typedef struct SortedRun
{
	uint64 start;
	uint64 end;
	uint32 largest_block;
	int member;
} SortedRun;

typedef struct Runs
{
	/* Set these, and zero the rest. */
	Team *team;
	Usage *usage;
	const RowOrder *order;
	SpillName name;
	Size memory_limit;

	List *runs;
	MemoryContext memory;
	File *files; /* by member; 0 if not open */
	uint64 file_size;
	RowBlock *block; /* on its way to the file */
	struct RunMerge *merge;
} Runs;

/* The rows are in order. */
extern void runs_write(Runs *self, uint8 *const *rows, int count);
extern void runs_adopt(Runs *self, const SortedRun *run);
/* Lists at most "limit" rows, which last until the next call. At the end it returns 0. */
extern int runs_merge(Runs *self, uint8 **rows, int limit);
/* Forgets the runs, and writes the next ones over them. */
extern void runs_clear(Runs *self);
extern void runs_close(Runs *self);

#endif
