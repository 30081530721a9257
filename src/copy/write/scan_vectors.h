/* Takes the rows of a query that is just a scan as vectors, so that no datums are made. */
#ifndef SIEVE_COPY_WRITE_SCAN_VECTORS_H
#define SIEVE_COPY_WRITE_SCAN_VECTORS_H

#include "postgres.h"

#include "executor/execdesc.h"

#include "core/vector.h"

typedef struct ScanVectors ScanVectors;

/* For a query that has been started, in place of ExecutorRun(). NULL if it is of another kind. */
extern ScanVectors *scan_vectors_open(QueryDesc *query);
/*
 * Gives a vector for each column, in the current memory context. Returns the number of rows, which
 * is at most "most", or 0 at the end.
 */
extern int scan_vectors_next(ScanVectors *scan, int most, const Vector **vectors);

#endif
