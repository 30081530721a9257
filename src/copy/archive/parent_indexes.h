/* Makes a restored partition's indexes parts of its parent's, as ATTACH PARTITION would. */
#ifndef SIEVE_COPY_ARCHIVE_PARENT_INDEXES_H
#define SIEVE_COPY_ARCHIVE_PARENT_INDEXES_H

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/relcache.h"

/*
 * The list has the OIDs of the indexes that were such parts before. The parent may have gained and
 * lost indexes since, and the partition follows.
 */
extern void join_parent_indexes(Relation partition, List *inherited);

#endif
