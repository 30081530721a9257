/* Turns batches back into rows, for a stock node that has to do the work after all. */
#ifndef SIEVE_BATCH_FEEDER_H
#define SIEVE_BATCH_FEEDER_H

#include "batch/rows.h"

typedef struct Feeder Feeder;

/* Gives what is left of each stream, from its current batch on. The other columns are NULL. */
extern Feeder *feeder_create(List *streams, TupleDesc description, Bitmapset *columns);
/* NULL at the end. */
extern TupleTableSlot *feeder_next(Feeder *feeder);

#endif
