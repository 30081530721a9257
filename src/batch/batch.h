/* Runs hash joins and aggregates on batches of column vectors. */
#ifndef SIEVE_BATCH_BATCH_H
#define SIEVE_BATCH_BATCH_H

#include "plan/nodes.h"

extern void batch_init(void);
/* Call once the filters are placed. */
extern void batch_place_nodes(PlanEditor *editor);

#endif
