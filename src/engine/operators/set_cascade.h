/*
 * Grouping sets without DISTINCT. The input is grouped by all keys together, and every other set is
 * combined from the groups of its smallest superset. Each of these groupings is a level.
 *
 * Phase 0 reads the input, and phase i + 1 reads the groups of level i, to give them and to fill
 * its children. A process enters all phases at once, the last one first, so whoever leaves one last
 * is in all that follow. Rows are returned inside those phases, so the leader waits only if the
 * operator may; otherwise it leaves the remaining levels to the workers.
 */
#ifndef SIEVE_ENGINE_OPERATORS_SET_CASCADE_H
#define SIEVE_ENGINE_OPERATORS_SET_CASCADE_H

#include "engine/operators/grouping.h"

#define MOST_CASCADED_SETS 64

typedef struct SetCascade SetCascade;

/* Groups of one set. Their columns are those of the input, but for the keys that the set lacks. */
typedef struct SetGroups
{
	RowBatch *rows; /* NULL at the end */
	const Grouping *grouping;
	int set;
} SetGroups;

/* "all_keys" is a grouping by every key, set up but for its aggregates and grouping_init(). */
extern SetCascade *cascade_create(const Grouping *all_keys, List *sets, List *aggregates,
								  List *parts);
extern Size cascade_shared_size(const SetCascade *self);
extern void cascade_attach(SetCascade *self, void *shared);
extern SetGroups cascade_next(SetCascade *self);
extern void cascade_release(SetCascade *self, bool is_last);

#endif
