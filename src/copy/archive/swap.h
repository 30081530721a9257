/*
 * Changes a table's kind in the catalogs, and drops or creates its storage. It keeps its OID, and
 * with that its bounds, owner, grants, defaults, checks, sequences, statistics and comments, and no
 * other partition is locked or scanned. Like all of it, the storage follows the transaction.
 */
#ifndef SIEVE_COPY_ARCHIVE_SWAP_H
#define SIEVE_COPY_ARCHIVE_SWAP_H

#include "postgres.h"

#include "nodes/pg_list.h"
#include "utils/relcache.h"

typedef struct HeapStorage
{
	Oid access_method;
	Oid tablespace; /* InvalidOid for the database's */
	char persistence;
} HeapStorage;

/* Both need an AccessExclusiveLock. The table must have no index left. */
extern void swap_to_foreign(Relation table, const char *server, List *options);
/* The table is then empty, and its columns have no options. */
extern void swap_to_heap(Relation table, HeapStorage storage);

#endif
