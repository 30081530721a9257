/* Tells whether others changed a table while its rows were being written to a file. */
#ifndef SIEVE_COPY_ARCHIVE_CHANGES_H
#define SIEVE_COPY_ARCHIVE_CHANGES_H

#include "postgres.h"

#include "utils/relcache.h"
#include "utils/snapshot.h"

/* If not, the table must be locked against changes before the snapshot is taken. */
extern bool changes_can_be_found(Relation table);
/*
 * Does the table have other rows now than the snapshot sees? It must have been locked against
 * VACUUM since the snapshot was taken, and be locked against changes by now.
 */
extern bool table_changed_since(Relation table, Snapshot snapshot);

#endif
