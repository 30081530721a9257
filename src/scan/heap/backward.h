/*
 * A cursor on a sequential scan can fetch backward even if it is not declared SCROLL, so SieveScan
 * must too. From the first such fetch on it reads by ranges of TIDs, without its filters. Those can
 * only be sieve.might_contain() conditions, which are among the plan's conditions as well: no join
 * runs backward.
 *
 * A recheck after a concurrent update goes the same way, since ExecScan() is what hands it its row.
 */
#ifndef SIEVE_SCAN_HEAP_BACKWARD_H
#define SIEVE_SCAN_HEAP_BACKWARD_H

#include "scan/heap/cursor.h"

/* Call once the scan is set up. It takes the place of the node's ExecProcNode. */
extern void backward_scan_begin(SieveScanState *scan);
/* For a rescan and the end. Does nothing for a scan that only goes forward. */
extern void backward_scan_reset(SieveScanState *scan);

#endif
