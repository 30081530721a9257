/* A copy of a join's hash table, laid out for probing with batches. */
#ifndef SIEVE_BATCH_JOIN_TABLE_H
#define SIEVE_BATCH_JOIN_TABLE_H

#include "batch/chain.h"
#include "batch/coder.h"
#include "batch/ranks.h"

struct JoinTable
{
	/* The rows, by key number. Row 0 matches no key, and is all NULL if the join needs that. */
	Rows rows;
	/* Key n has the rows from starts[n] to before starts[n + 1]. NULL when it has just row n. */
	uint32 *starts;

	/* Keys are numbered by their rank if they are dense integers, else by the coder. */
	Ranks *ranks;
	KeyCoder *coder;
};

/* False when the table has spilled, or a private copy would be more than a hash table may use. */
extern bool join_table_can_copy(HashJoinTable stock);
/* Everything is copied into the current memory context. */
extern JoinTable *join_table_copy(HashJoinState *join, ExprContext *context);
/* Writes each row's key number, or 0 when it has no match. */
extern void join_table_find(JoinTable *table, const Vector *keys, int count, uint32 *ids);

static inline bool
join_keeps_unmatched(const HashJoinState *join)
{
	return join->js.jointype == JOIN_LEFT || join->js.jointype == JOIN_ANTI;
}

#endif
