/*
 * A statement that changes or locks rows may find that another has changed one first. PostgreSQL
 * then runs part of the plan again (EvalPlanQual), with each scan giving a single row.
 *
 * The first pass is filtered like any query. The recheck has its own copy of every node, and those
 * take no filters. The engine runs only what a recheck does not reach row by row: a subquery,
 * whose output row is kept, or a subplan, which runs again whole.
 */
#ifndef SIEVE_PLANNER_RECHECKS_H
#define SIEVE_PLANNER_RECHECKS_H

#include "postgres.h"

#include "nodes/plannodes.h"

typedef struct Rechecks
{
	Bitmapset *params;		/* every node that is rechecked depends on one of these */
	bool has_foreign_nodes; /* of other extensions, which have their own ways to recheck */
} Rechecks;

/* Of a plan that has not been edited. All zero if the statement rechecks nothing. */
extern Rechecks rechecks_find(PlannedStmt *statement);

static inline bool
is_rechecked(const Rechecks *rechecks, const Plan *plan)
{
	return bms_overlap(plan->extParam, rechecks->params);
}

#endif
