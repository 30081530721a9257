/* Turns batches back into rows, for a stock node. */
#ifndef SIEVE_BATCH_FEEDER_H
#define SIEVE_BATCH_FEEDER_H

#include "batch/rows.h"

typedef struct Feeder Feeder;

/* Gives what is left of each stream, from its current batch on. The other columns are NULL. */
extern Feeder *feeder_create(List *streams, Bitmapset *columns, TupleTableSlot *slot);
/* A slot for a feeder that stands in for the node. */
extern TupleTableSlot *feeder_slot_like(PlanState *node);
/* NULL at the end. */
extern TupleTableSlot *feeder_next(Feeder *feeder);

#endif
