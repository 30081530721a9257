/*
 * What a heap table has and a foreign table cannot: indexes and their constraints, some kinds of
 * trigger, and how its rows are stored. While the table is archived this is a JSON document in one
 * of its options, so that pg_dump carries it.
 */
#ifndef SIEVE_COPY_ARCHIVE_DEFINITION_H
#define SIEVE_COPY_ARCHIVE_DEFINITION_H

#include "postgres.h"

#include "utils/relcache.h"

/* Drops the indexes and those triggers, and returns the document. */
extern char *definition_take(Relation table);

#endif
