/* Lets a scan apply "WHERE sieve.might_contain(filter, column)" like a join's filter. */
#ifndef SIEVE_PLAN_FILTER_VALUES_H
#define SIEVE_PLAN_FILTER_VALUES_H

#include "plan/placement.h"

extern void place_filter_values(Placement *placement, Plan *scan);

#endif
