/* Puts runtime filters into a finished plan. */
#ifndef SIEVE_PLAN_PLAN_H
#define SIEVE_PLAN_PLAN_H

#include "plan/nodes.h"

extern void plan_place_filters(PlanEditor *editor, int cursor_options);

/* Teaches the planner what filters save. */
extern void plan_init(void);

#endif
