/* A CTE with several readers is planned anew for each, or computed once for what they need. */
#ifndef SIEVE_PLANNER_REWRITE_CTES_H
#define SIEVE_PLANNER_REWRITE_CTES_H

#include "postgres.h"

#include "nodes/parsenodes.h"

/* At every level. True if the query has changed. */
extern bool ctes_rewrite(Query *query);

#endif
