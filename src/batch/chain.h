/*
 * Runs a chain of hash joins, and the node beneath them, on batches.
 *
 * The stock nodes stay in the plan and build their hash tables as ever. A join whose table cannot
 * be taken over runs row by row, as do those beneath it, and its rows are gathered into batches.
 */
#ifndef SIEVE_BATCH_CHAIN_H
#define SIEVE_BATCH_CHAIN_H

#include "batch/rows.h"

typedef struct JoinTable JoinTable;

/* What is kept about one node of the chain from scan to scan. */
typedef struct Link
{
	PlanState *node;
	ExprContext *context;

	HashJoinState *join; /* the node, or its child if it is a SieveJoin; NULL in the last link */
	struct Link *below;
	JoinTable *table; /* a copy of the join's hash table */
	MemoryContext table_memory;
	bool table_is_current;
	bool was_batched; /* ever */

	BatchSource *source; /* NULL unless the last link's scan gives batches */
} Link;

/* The hash join that a node is or wraps, if it can run on batches; else NULL. */
extern HashJoin *chain_find_join(Plan *plan);
extern Link *chain_create(PlanState *top, int join_count, ExprContext *context);
/* Starts a scan, in the current memory context. Only the given columns may be asked for. */
extern Stream *chain_open(Link *link, Bitmapset *columns);

extern Stream *scan_stream_open(Link *link, Bitmapset *columns);
extern Stream *join_stream_open(Link *link, Bitmapset *columns);

/* Gathers the slots that fetch() returns into batches. */
typedef TupleTableSlot *(*SlotFetcher)(void *argument);
extern Stream *slot_stream_open(TupleDesc description, Bitmapset *columns, bool copies,
								SlotFetcher fetch, void *argument);

/* The listed entries of a target list, compiled, by position. */
extern struct Expression **compile_targets(List *targets, Bitmapset *columns, ExprContext *context);

#endif
