/* Picks the Gathers whose workers may not be needed: see exec/late_workers.h. */
#ifndef SIEVE_PLAN_LATE_WORKERS_H
#define SIEVE_PLAN_LATE_WORKERS_H

#include "plan/placement.h"

/* Call once the filters beneath the node are placed. */
extern void consider_late_workers(Placement *placement, Plan *gather);

#endif
