/* Brings saved statements up to date with what was renamed or dropped since. */
#ifndef SIEVE_COPY_ARCHIVE_RENAMES_H
#define SIEVE_COPY_ARCHIVE_RENAMES_H

#include "postgres.h"

#include "nodes/nodes.h"
#include "nodes/pg_list.h"
#include "utils/relcache.h"

#include "copy/archive/document.h"

typedef struct Renames
{
	List *columns;
	List *types; /* only those of the columns */
} Renames;

/* Call it while the table is foreign: a column's name in the file is the one that it had. */
extern Renames renames_of(Relation table, JsonbContainer *definition);

/* NULL for a column that is gone. */
extern char *renamed_column(const Renames *renames, const char *name);
/* Edits a raw IndexStmt, Constraint or CreateTrigStmt. False if it uses a column that is gone. */
extern bool apply_renames(Relation table, const Renames *renames, Node *statement);

#endif
