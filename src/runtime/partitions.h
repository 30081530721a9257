/* Rules a partition out by its bounds. */
#ifndef SIEVE_RUNTIME_PARTITIONS_H
#define SIEVE_RUNTIME_PARTITIONS_H

#include "postgres.h"

#include "access/attnum.h"
#include "nodes/pg_list.h"
#include "utils/snapshot.h"

#include "runtime/held_set.h"

/* The lineage is the partition, which the column belongs to, and then its ancestors. */
extern bool partition_may_match(List *lineage, AttrNumber column, HeldSet *held,
								const KeyCodec *codec, Snapshot snapshot);

#endif
