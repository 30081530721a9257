/* Gives a restored table what definition_take() saved. */
#ifndef SIEVE_COPY_ARCHIVE_REBUILD_H
#define SIEVE_COPY_ARCHIVE_REBUILD_H

#include "copy/archive/document.h"
#include "copy/archive/renames.h"
#include "copy/archive/swap.h"

typedef struct Rebuild
{
	Relation table;
	JsonbContainer *definition;
	Renames renames;
	Oid caller; /* whose right to a tablespace counts as well as the owner's */
} Rebuild;

/* In this order. The table is swapped after the first, and gets its rows before the last. */
extern HeapStorage rebuild_storage(const Rebuild *rebuild);
extern void rebuild_settings(const Rebuild *rebuild);
extern void rebuild_objects(const Rebuild *rebuild);

#endif
