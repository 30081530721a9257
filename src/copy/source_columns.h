/* Chooses the columns that COPY FROM loads. */
#ifndef SIEVE_COPY_SOURCE_COLUMNS_H
#define SIEVE_COPY_SOURCE_COLUMNS_H

#include "postgres.h"

#include "nodes/bitmapset.h"
#include "utils/relcache.h"

#include "lake/lake.h"

/*
 * The numbers of the listed columns, which the source must have; or with no list, of those that it
 * has. Raises an error if there are none, and calls the source by the name.
 */
extern Bitmapset *source_columns(Relation table, List *listed, const LakeOptions *source,
								 const char *name);

#endif
