/*
 * sieve.archive(). The file is complete, synced and compared before the catalogs change, and the
 * heap is unlinked only by the commit. So a crash at any point leaves the rows in exactly one place
 * that the table reads, and at worst a file that nothing reads.
 */
#include "postgres.h"

#include "access/relation.h"
#include "catalog/pg_foreign_server.h"
#include "commands/tablecmds.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "copy/archive/access.h"
#include "copy/archive/changes.h"
#include "copy/archive/compare.h"
#include "copy/archive/definition.h"
#include "copy/archive/obstacles.h"
#include "copy/archive/pending_files.h"
#include "copy/archive/swap.h"
#include "copy/export.h"
#include "lake/table_paths.h"
#include "pg/compat.h"
#include "pg/settings.h"
#include "scan/parquet/archives.h"
#include "scan/parquet/stored_options.h"

static ExportOptions
parse_options(Jsonb *object)
{
	ExportOptions options = export_options_parse(NULL, options_from_json(object));

	if (options.partition_by != NIL || options.appends)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" does not apply to an archive, which is one file",
							   options.appends ? "append" : "partition_by")));
	/* The catalogs know the file under only one name, and in only one database. */
	options.is_read_only = true;
	return options;
}

/* The user must be able to write the file, and to make a table that reads it. */
static TableOptions
choose_destination(const char *name)
{
	/* A rollback needs the store, to remove the file. */
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	const char *path = pstrdup(path_from_user(name));
	Store *store = store_for_writing(path);
	const char *server = store_server_name(store);

	MemoryContextSwitchTo(outer);
	store_of_named_server(server); /* for its check of the right to read */
	if (compat_server_aclcheck(get_foreign_server_oid(server, false), GetUserId(), ACL_USAGE) !=
		ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FOREIGN_SERVER, server);
	export_check_name(path, ERROR);
	archives_protect_file(name);
	if (store_examine(store, path, NULL) == PATH_FILE)
		ereport(ERROR,
				(errcode(ERRCODE_DUPLICATE_FILE), errmsg("file \"%s\" already exists", path),
				 errhint("Choose another path. If the file is left from a crash or a restore "
						 "and nothing needs it, remove it.")));
	store_forget_lookups();
	return (TableOptions){.lake = {.path = path, .store = store, .is_archive = true}};
}

/* The file is compared with the heap row by row, so it must have the heap's order. */
static uint64
write_in_order(Relation table, const char *path, ExportOptions *options)
{
	int level = use_portable_text();

	set_for_now("synchronize_seqscans", "off");
	set_for_now("enable_seqscan", "on");
	set_for_now("enable_indexscan", "off");
	set_for_now("enable_bitmapscan", "off");

	uint64 rows = export_table(table, path, options);

	AtEOXact_GUC(true, level);
	return rows;
}

static void
force_text(Relation table, const Bitmapset *columns, ExportOptions *options)
{
	for (int number = -1; (number = bms_next_member(columns, number)) >= 0;)
	{
		char *name = pstrdup(NameStr(*attnumAttName(table, number)));
		ListCell *cell;

		foreach (cell, options->force_text)
			if (strcmp(lfirst(cell), name) == 0)
				ereport(
					ERROR,
					(errcode(ERRCODE_DATA_EXCEPTION),
					 errmsg("cannot archive table \"%s\"", RelationGetRelationName(table)),
					 errdetail("Column \"%s\" does not read back as it was written, even as text.",
							   name)));
		options->force_text = lappend(options->force_text, name);
	}
}

static uint64
write_and_compare(Relation table, const TableOptions *file, ExportOptions *options)
{
	for (;;)
	{
		PendingFile *pending = pending_file_prepare(file->lake.store, file->lake.path);
		uint64 rows = write_in_order(table, path_for_user(file->lake.path), options);

		pending_file_add(pending);

		Caller caller = become_owner(table);
		Bitmapset *different = columns_that_differ(table, file);

		become_caller(caller);
		if (bms_is_empty(different))
			return rows;
		force_text(table, different, options);
		pending_file_remove();
	}
}

/*
 * Returns with the table locked against all use, and with just its rows in the file. Others go on
 * using the table during the first attempt. A lock that let them only read would be no better: a
 * transaction that reads and then writes would deadlock with the swap.
 */
static uint64
write_and_lock(Relation table, const TableOptions *file, ExportOptions *options)
{
	if (!changes_can_be_found(table))
		LockRelation(table, AccessExclusiveLock);
	for (;;)
	{
		bool was_locked = CheckRelationLockedByMe(table, AccessExclusiveLock, false);

		/* The statement's own snapshot lacks what was committed while it waited for a lock. */
		PushCopiedSnapshot(GetLatestSnapshot());

		uint64 rows = write_and_compare(table, file, options);

		LockRelation(table, AccessExclusiveLock);

		bool is_current = was_locked || !table_changed_since(table, GetActiveSnapshot());

		PopActiveSnapshot();
		if (is_current)
			return rows;
		pending_file_remove();
	}
}

static void
swap_for_file(Relation table, const TableOptions *file)
{
	CheckTableNotInUse(table, "sieve.archive()");
	/* The weaker lock did not keep others from making views. */
	require_no_obstacles(table);

	List *options = list_make2(
		makeDefElem("path", (Node *) makeString(path_for_user(file->lake.path)), -1),
		makeDefElem(HEAP_DEFINITION_OPTION, (Node *) makeString(definition_take(table)), -1));

	swap_to_foreign(table, store_server_name(file->lake.store), options);
}

PG_FUNCTION_INFO_V1(sieve_archive);

Datum
sieve_archive(PG_FUNCTION_ARGS)
{
	if (PG_ARGISNULL(0) || PG_ARGISNULL(1) || PG_ARGISNULL(2))
		ereport(ERROR, (errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
						errmsg("the table, path and options cannot be null")));

	ExportOptions options = parse_options(PG_GETARG_JSONB_P(2));
	Relation table = open_for_swap(PG_GETARG_OID(0), ShareUpdateExclusiveLock, "sieve.archive()");

	require_no_obstacles(table);
	/* Others cannot see that an archive uses a type until this transaction commits. */
	lock_column_types(table);

	TableOptions file = choose_destination(text_to_cstring(PG_GETARG_TEXT_PP(1)));
	uint64 rows = write_and_lock(table, &file, &options);

	swap_for_file(table, &file);
	ereport(NOTICE, (errmsg("the rows of \"%s\" are now in \"%s\", outside pg_dump and WAL backups",
							RelationGetRelationName(table), path_for_user(file.lake.path)),
					 errhint("Back the file up, and make sure that standby servers can read it.")));
	relation_close(table, NoLock);
	PG_RETURN_INT64((int64) rows);
}
