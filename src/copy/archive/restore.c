/* sieve.restore(). */
#include "postgres.h"

#include "access/relation.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "utils/rel.h"

#include "copy/archive/access.h"
#include "copy/archive/rebuild.h"
#include "copy/archive/refill.h"
#include "copy/archive/renames.h"
#include "pg/compat.h"
#include "scan/parquet/archives.h"
#include "scan/parquet/stored_options.h"

static const char *
saved_definition(Relation table)
{
	Oid id = RelationGetRelid(table);

	if (!table_is_archived(id))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("\"%s\" is not an archived table", RelationGetRelationName(table)),
						errhint("Only what sieve.archive() has made can be restored. To load other "
								"files into a table, use COPY FROM with FORMAT parquet.")));
	return stored_option(id, InvalidAttrNumber, HEAP_DEFINITION_OPTION);
}

PG_FUNCTION_INFO_V1(sieve_restore);

Datum
sieve_restore(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0))
		ereport(ERROR,
				(errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("the table cannot be null")));

	Relation table = open_for_swap(PG_GETARG_OID(0), AccessExclusiveLock, "sieve.restore()");
	JsonbContainer *definition = document_parse(saved_definition(table));
	TableOptions file = table_options_of(RelationGetRelid(table), GetUserId());
	Caller caller = become_owner(table);
	Rebuild rebuild = {table, definition, renames_of(table, definition), caller.user};
	/* It goes by the columns' options, which the swap removes. */
	RowReader *reader = row_reader_open(table, &file, stored_columns(table));

	swap_to_heap(table, rebuild_storage(&rebuild));
	rebuild_settings(&rebuild);

	int64 rows = refill_table(table, reader);

	row_reader_close(reader);
	rebuild_objects(&rebuild);
	become_caller(caller);
	/* The user may remove the file as soon as the commit returns. */
	ForceSyncCommit();
	ereport(NOTICE,
			(errmsg("table \"%s\" no longer reads \"%s\"", RelationGetRelationName(table),
					file.lake.path),
			 errhint("Remove the file after the commit, once no backup from while the table "
					 "was archived is needed.")));
	relation_close(table, NoLock);
	PG_RETURN_INT64(rows);
}
