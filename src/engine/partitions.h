/*
 * Rows divided by their hash, in the region while the budget lasts and in files after that.
 *
 * Any number of processes add rows, each to blocks of its own, and link the blocks into a partition
 * with one atomic exchange. Nobody reads until a phase tells that all have called
 * partitions_flush(). Then each partition has one reader at a time.
 */
#ifndef SIEVE_ENGINE_PARTITIONS_H
#define SIEVE_ENGINE_PARTITIONS_H

#include "engine/spill_file.h"
#include "engine/team.h"
#include "table/block.h"

/* What an operator has used, in all processes. */
typedef struct Usage
{
	MemoryAccount memory;
	uint64 private_peak; /* the sum of each process's */
	uint64 bytes_spilled;
} Usage;

/* Zero at first. */
typedef struct Partition
{
	RegionOffset in_memory;
	uint64 on_disk;
	uint64 rows;
	uint64 bytes;
} Partition;

typedef struct Partitions
{
	/* Set these, and zero the rest. */
	Team *team;
	Usage *usage;
	const RowLayout *layout;
	Partition *parts;
	int bits;		  /* there are 2^bits of them */
	int shift;		  /* the hash's highest bits that have been used before */
	Size buffer_room; /* for the unfinished blocks of one process */
	SpillName name;
	bool is_private; /* one process writes and reads, and only in a file */
	bool is_on_disk; /* the region is not tried */

	MemoryContext memory;
	struct OpenBlock *open;
	int next_part; /* for rows without a hash */
	File *files;   /* by member; 0 if not open */
	uint64 file_size;
} Partitions;

typedef struct PartitionReader
{
	Partitions *partitions;
	bool frees; /* each block once it has been read */
	RegionOffset next_in_memory;
	uint64 next_on_disk;
	RowBlock *block;
	uint32 position;
	RowBlock *buffer;
	Size buffer_size;
} PartitionReader;

/* Copies the rows. Without hashes, blocks go to each partition in turn. */
extern void partitions_add(Partitions *self, uint8 *const *rows, const uint64 *hashes, int count);
extern void partitions_flush(Partitions *self);
/* Lets go of this process's files and buffers. */
extern void partitions_close(Partitions *self);
/* Empties every partition. No other process may be using them. */
extern void partitions_clear(Partitions *self);

extern void partition_reader_start(PartitionReader *reader, Partitions *partitions, int index,
								   bool frees);
/* Lists at most "limit" rows, which last until the next call. At the end it returns 0. */
extern int partition_reader_next(PartitionReader *reader, uint8 **rows, int limit);
/* For a reader that has not reached the end. */
extern void partition_reader_end(PartitionReader *reader);

/* "peak" is the most that the caller has used before. */
static inline void
usage_note_private(Usage *usage, Size *peak, Size used)
{
	if (used <= *peak)
		return;
	__atomic_fetch_add(&usage->private_peak, used - *peak, __ATOMIC_RELAXED);
	*peak = used;
}

/* "is_last" tells that no other process runs. */
static inline void
partitions_release(Partitions *self, bool is_last)
{
	if (is_last)
		partitions_clear(self);
	else
		partitions_close(self);
}

static inline int
partitions_count(const Partitions *partitions)
{
	return 1 << partitions->bits;
}

#endif
