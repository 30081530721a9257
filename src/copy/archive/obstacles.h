/* What keeps a table from becoming a foreign one. */
#ifndef SIEVE_COPY_ARCHIVE_OBSTACLES_H
#define SIEVE_COPY_ARCHIVE_OBSTACLES_H

#include "postgres.h"

#include "utils/relcache.h"

/* Raises an error that names them all, each with what to do about it. */
extern void require_no_obstacles(Relation table);

#endif
