/*
 * A task's row group, from its statistics to the ranges of rows that must be tested.
 *
 * Each level of skipping needs a read. A group takes one step at a time, so that the steps of the
 * groups ahead of the one being decoded wait for their reads together.
 */
#ifndef SIEVE_PARQUET_SELECT_GROUP_H
#define SIEVE_PARQUET_SELECT_GROUP_H

#include "parquet/decode/vector_builder.h"
#include "parquet/select/page_index.h"

typedef enum GroupStage
{
	GROUP_NEW,
	GROUP_AWAITS_BLOOM_HEADERS,
	GROUP_AWAITS_BLOOM_BLOCKS,
	GROUP_AWAITS_DICTIONARIES,
	GROUP_AWAITS_PAGE_INDEX,
	GROUP_READY,
	GROUP_SKIPPED,
} GroupStage;

typedef struct GroupColumn
{
	ChunkReader reader;
	VectorBuilder builder;
	bool is_output;
	uint64_t decoded_batch; /* the batch that the builder's vector is of */
	struct GroupColumn *next;
} GroupColumn;

typedef struct Group
{
	Workspace *workspace;
	ParquetTask task;
	int64_t row_count;
	GroupStage stage;
	Arena arena;

	GroupColumn *columns;	 /* those that are output or tested */
	GroupColumn **by_column; /* indexed as the file's columns */
	Condition *conditions;	 /* one for each predicate of the request */
	int condition_count;
	Condition **order; /* in which they are tested */
	Condition *leaves;

	/* Once it is ready. */
	RowRanges ranges;	 /* not yet decoded */
	int64_t window_rows; /* so many are filtered at a time, and their pages held */
	size_t batch_rows;
	bool is_prefetched;
} Group;

extern void group_init(Group *group, Workspace *workspace, const ParquetTask *task);
extern void group_free(Group *group);

/* Goes on until it has started a read, is ready, or is skipped and counted as such. */
extern bool group_step(Group *group);
/* A ready group starts over if there are new predicates, or is skipped if a range has narrowed. */
extern void group_recheck(Group *group);

/* Likewise once it is being decoded: new predicates then only test rows. */
extern bool group_take_new_predicates(Group *group);

/* Starts what its readers want. */
extern bool group_start_reads(Group *group);
/* Adds a group that was read to the counters. */
extern void group_count_skipped_pages(const Group *group);

#endif
