/*
 * The saved SQL is parsed, not run: only an index, its constraint or a trigger can come of it, and
 * only on this table, whatever that is called by now.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_tablespace.h"
#include "catalog/pg_trigger.h"
#include "commands/comment.h"
#include "commands/defrem.h"
#include "commands/event_trigger.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "parser/parse_utilcmd.h"
#include "tcop/tcopprot.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "copy/archive/parent_indexes.h"
#include "copy/archive/rebuild.h"
#include "copy/archive/renames.h"
#include "pg/compat.h"
#include "scan/parquet/stored_options.h"

/* InvalidOid for the database's own. */
static Oid
usable_tablespace(const Rebuild *rebuild, const char *name)
{
	Oid tablespace = name != NULL ? get_tablespace_oid(name, false) : MyDatabaseTableSpace;

	if (tablespace == MyDatabaseTableSpace)
		return InvalidOid;
	if (tablespace == GLOBALTABLESPACE_OID)
		document_raise_invalid("tablespace");
	if (compat_tablespace_aclcheck(tablespace, rebuild->caller, ACL_CREATE) != ACLCHECK_OK &&
		compat_tablespace_aclcheck(tablespace, GetUserId(), ACL_CREATE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_TABLESPACE, name);
	return tablespace;
}

HeapStorage
rebuild_storage(const Rebuild *rebuild)
{
	const char *method = document_text(rebuild->definition, "access_method");

	return (HeapStorage){
		get_table_am_oid(method != NULL ? method : "heap", false),
		usable_tablespace(rebuild, document_text(rebuild->definition, "tablespace")),
		document_flag(rebuild->definition, "unlogged") ? RELPERSISTENCE_UNLOGGED :
														 RELPERSISTENCE_PERMANENT,
	};
}

static void
alter(Oid relation, AlterTableCmd command)
{
	AlterTableStmt *statement = makeNode(AlterTableStmt);

	command.type = T_AlterTableCmd;
	statement->cmds = list_make1(copyObject(&command));
	EventTriggerAlterTableStart((Node *) statement);
	AlterTableInternal(relation, statement->cmds, false);
	EventTriggerAlterTableEnd();
	CommandCounterIncrement();
}

static void
set_replica_identity(Relation table, char kind, char *index)
{
	ReplicaIdentityStmt *identity = makeNode(ReplicaIdentityStmt);

	identity->identity_type = kind;
	identity->name = index;
	alter(RelationGetRelid(table),
		  (AlterTableCmd){.subtype = AT_ReplicaIdentity, .def = (Node *) identity});
}

void
rebuild_settings(const Rebuild *rebuild)
{
	Oid table = RelationGetRelid(rebuild->table);
	const char *identity = document_text(rebuild->definition, "replica_identity");
	List *options = list_concat(document_settings(rebuild->definition, "options", NULL),
								document_settings(rebuild->definition, "toast_options", "toast"));
	ListCell *cell;

	if (options != NIL)
		alter(table, (AlterTableCmd){.subtype = AT_SetRelOptions, .def = (Node *) options});
	if (identity != NULL &&
		(identity[0] == REPLICA_IDENTITY_FULL || identity[0] == REPLICA_IDENTITY_NOTHING))
		set_replica_identity(rebuild->table, identity[0], NULL);
	foreach (cell, document_settings(rebuild->definition, "compression", NULL))
	{
		const DefElem *setting = lfirst(cell);
		char *column = renamed_column(&rebuild->renames, setting->defname);

		if (column != NULL && TypeIsToastable(get_atttype(table, get_attnum(table, column))))
			alter(table, (AlterTableCmd){
							 .subtype = AT_SetCompression, .name = column, .def = setting->arg});
	}
}

static Node *
parse_statement(const char *sql)
{
	List *statements = pg_parse_query(sql);

	if (list_length(statements) != 1)
		document_raise_invalid("sql");
	return linitial_node(RawStmt, statements)->stmt;
}

/* As DROP COLUMN on the heap would have dropped it. */
static bool
follow_columns(const Rebuild *rebuild, Node *statement, const char *sql)
{
	if (apply_renames(rebuild->table, &rebuild->renames, statement))
		return true;
	ereport(NOTICE, (errmsg("leaving out what uses a column that has been dropped"),
					 errdetail_internal("%s", sql), errhidecontext(true)));
	return false;
}

static Node *
added_constraint(Node *statement)
{
	if (!IsA(statement, AlterTableStmt) || list_length(((AlterTableStmt *) statement)->cmds) != 1)
		document_raise_invalid("sql");

	const AlterTableCmd *command = linitial(((AlterTableStmt *) statement)->cmds);

	if (command->subtype != AT_AddConstraint)
		document_raise_invalid("sql");
	return command->def;
}

/* NULL if it uses a column that is gone. */
static IndexStmt *
parse_index(const Rebuild *rebuild, const char *sql)
{
	Oid table = RelationGetRelid(rebuild->table);
	Node *statement = parse_statement(sql);
	bool is_plain = IsA(statement, IndexStmt);
	List *before, *after;
	ListCell *cell;

	if (!follow_columns(rebuild, is_plain ? statement : added_constraint(statement), sql))
		return NULL;
	if (is_plain)
		return transformIndexStmt(table, (IndexStmt *) statement, sql);
	foreach (
		cell,
		transformAlterTableStmt(table, (AlterTableStmt *) statement, sql, &before, &after)->cmds)
		if (lfirst_node(AlterTableCmd, cell)->subtype == AT_AddIndex)
			return castNode(IndexStmt, lfirst_node(AlterTableCmd, cell)->def);
	document_raise_invalid("sql");
}

static void
mark_index(const Rebuild *rebuild, Oid index, JsonbContainer *saved)
{
	Oid constraint = get_index_constraint(index);
	ListCell *cell;

	if (OidIsValid(constraint))
		CreateComments(constraint, ConstraintRelationId, 0,
					   document_text(saved, "constraint_comment"));
	if (document_flag(saved, "clustered"))
		alter(RelationGetRelid(rebuild->table),
			  (AlterTableCmd){.subtype = AT_ClusterOn, .name = get_rel_name(index)});
	if (document_flag(saved, "replica_identity"))
		set_replica_identity(rebuild->table, REPLICA_IDENTITY_INDEX, get_rel_name(index));
	foreach (cell, document_settings(saved, "statistics", NULL))
	{
		DefElem *target = lfirst(cell);

		alter(index, (AlterTableCmd){
						 .subtype = AT_SetStatistics,
						 .num = pg_strtoint16(target->defname),
						 .def = (Node *) makeInteger(pg_strtoint32(defGetString(target))),
					 });
	}
}

/* Returns InvalidOid if it is left out. */
static Oid
create_index(const Rebuild *rebuild, JsonbContainer *saved, const char *sql)
{
	int level = use_portable_text();
	IndexStmt *statement = parse_index(rebuild, sql);

	AtEOXact_GUC(true, level);
	if (statement == NULL)
		return InvalidOid;
	if (statement->idxname != NULL &&
		OidIsValid(get_relname_relid(statement->idxname, RelationGetNamespace(rebuild->table))))
	{
		ereport(NOTICE, (errmsg("index \"%s\" gets another name, since its own has been taken",
								statement->idxname),
						 errhidecontext(true)));
		statement->idxname = NULL;
	}

	Oid tablespace = usable_tablespace(rebuild, document_text(saved, "tablespace"));

	statement->tableSpace =
		get_tablespace_name(OidIsValid(tablespace) ? tablespace : MyDatabaseTableSpace);
	statement->options = document_settings(saved, "options", NULL);
	statement->idxcomment = document_text(saved, "comment");
	statement->concurrent = false;

	Oid index = compat_define_index(RelationGetRelid(rebuild->table), statement).objectId;

	CommandCounterIncrement();
	mark_index(rebuild, index, saved);
	return index;
}

static void
create_trigger(const Rebuild *rebuild, JsonbContainer *saved, const char *sql)
{
	Node *statement = parse_statement(sql);
	const char *enabled = document_text(saved, "enabled");

	if (!IsA(statement, CreateTrigStmt))
		document_raise_invalid("sql");
	if (enabled == NULL || strlen(enabled) != 1 || strchr("ODRA", enabled[0]) == NULL)
		document_raise_invalid("enabled");
	if (!follow_columns(rebuild, statement, sql))
		return;

	ObjectAddress trigger = CreateTriggerFiringOn(
		(CreateTrigStmt *) statement, sql, RelationGetRelid(rebuild->table), InvalidOid, InvalidOid,
		InvalidOid, InvalidOid, InvalidOid, NULL, false, false, enabled[0]);

	CreateComments(trigger.objectId, TriggerRelationId, 0, document_text(saved, "comment"));
	CommandCounterIncrement();
}

static void
name_statement(void *sql)
{
	/* A position would be taken for one in the caller's query. */
	errposition(0);
	if (sql != NULL)
		errcontext("restoring from the table's option \"heap_definition\": %s", (char *) sql);
}

static char *
statement_of(JsonbContainer *saved)
{
	char *sql = document_text(saved, "sql");

	if (sql == NULL)
		document_raise_invalid("sql");
	return sql;
}

void
rebuild_objects(const Rebuild *rebuild)
{
	ErrorContextCallback context = {error_context_stack, name_statement};
	List *inherited = NIL;
	ListCell *cell;

	error_context_stack = &context;
	foreach (cell, document_objects(rebuild->definition, "indexes"))
	{
		context.arg = statement_of(lfirst(cell));

		Oid index = create_index(rebuild, lfirst(cell), context.arg);

		if (OidIsValid(index) && document_flag(lfirst(cell), "inherited"))
			inherited = lappend_oid(inherited, index);
	}

	int level = use_portable_text();

	foreach (cell, document_objects(rebuild->definition, "triggers"))
	{
		context.arg = statement_of(lfirst(cell));
		create_trigger(rebuild, lfirst(cell), context.arg);
	}
	AtEOXact_GUC(true, level);
	error_context_stack = context.previous;
	if (rebuild->table->rd_rel->relispartition)
		join_parent_indexes(rebuild->table, inherited);
}
