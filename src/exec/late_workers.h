/*
 * A worker takes several milliseconds to start and to stop, and a filter may leave less than that
 * to read. Where one could, the leader begins alone, and starts the workers if the scan goes on.
 */
#ifndef SIEVE_EXEC_LATE_WORKERS_H
#define SIEVE_EXEC_LATE_WORKERS_H

#include "exec/query.h"

typedef struct LateWorkers LateWorkers;

/* For a scan beneath the Gather or Gather Merge with this node id. */
extern LateWorkers *late_workers_find(QueryState *query, int gather_id);
/* The scan calls this between batches. */
extern void late_workers_check(LateWorkers *workers);

extern void late_workers_init(void);

#endif
