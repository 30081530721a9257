/* SieveAgg: joins and aggregates batches of rows, and hands partial results to the stock Agg. */
#ifndef SIEVE_BATCH_BATCH_H
#define SIEVE_BATCH_BATCH_H

#include "plan/nodes.h"

/*
 * custom_scan_tlist has the grouping columns and then the partial aggregates, over lefttree's
 * columns. custom_private is the shape of the chain that lefttree heads.
 */
extern const CustomScanMethods sieve_agg_methods;

extern void batch_init(void);
/* Call once the filters are placed. */
extern void batch_place_aggregates(PlanEditor *editor);

#endif
