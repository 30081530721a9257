/*
 * Filters a stretch of a row group one condition after another, so that each later column is
 * decoded only for the rows that are left, and learns which order is best.
 */
#ifndef SIEVE_PARQUET_SELECT_WINDOW_H
#define SIEVE_PARQUET_SELECT_WINDOW_H

#include "parquet/select/group.h"

#define TRACKED_PREDICATES 64

/* Sums in which older windows count for less. */
typedef struct Tally
{
	double tried;
	double passed;
} Tally;

/* Starts zeroed, and serves a whole scan. */
typedef struct Window
{
	Selection survivors;
	Buffer rows;

	Tally predicates[TRACKED_PREDICATES]; /* of rows, by the predicate's id */
	Tally rows_surviving;
	Tally windows_surviving; /* with any row */
} Window;

/* Starts the reads that a ready group's next window is likely to need. */
extern bool window_prefetch(const Window *window, Group *group);
/* Takes the next rows off the group's ranges, and starts the reads for their survivors. */
extern bool window_advance(Window *window, Group *group);

/* Up to limit of the rows of a selection, from its done-th on. */
extern Selection selection_part(const Selection *whole, size_t done, size_t limit);

#endif
