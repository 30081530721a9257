/* Lets a stock hash join build its table, and steps in when it asks for its first probe row. */
#ifndef SIEVE_BATCH_TAKEOVER_H
#define SIEVE_BATCH_TAKEOVER_H

#include "batch/chain.h"

typedef struct Takeover
{
	Link *link;
	Stream *input;		  /* the probe side */
	bool input_has_batch; /* one that is fetched but not yet joined */
} Takeover;

/*
 * Either fills in the takeover and returns NULL, with the link's table current, or returns a stream
 * of what the stock join gives.
 */
extern Stream *takeover_start(Takeover *takeover, Link *link, Bitmapset *columns);
/* Call when the probe side has ended. */
extern void takeover_finish(Takeover *takeover);

#endif
