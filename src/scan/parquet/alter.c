/*
 * One event trigger runs before ALTER TABLE, which loads the library, and one after it. In between,
 * the object access hook notes each column that changes, in partitions and children too, while its
 * old definition can still be seen. The second trigger then writes options that tell how the files
 * have the column. Being options, they are dumped, restored and rolled back with the table.
 */
#include "postgres.h"

#include "access/table.h"
#include "access/xact.h"
#include "catalog/heap.h"
#include "catalog/objectaccess.h"
#include "commands/event_trigger.h"
#include "executor/executor.h"
#include "foreign/fdwapi.h"
#include "foreign/foreign.h"
#include "optimizer/optimizer.h"
#include "rewrite/rewriteHandler.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "pg/compat.h"
#include "scan/parquet/alter.h"
#include "scan/parquet/archives.h"
#include "scan/parquet/fdw.h"
#include "scan/parquet/stored_options.h"

typedef struct ColumnChange
{
	ObjectAccessType kind;
	SubTransactionId subtransaction;
	Oid table;
	AttrNumber column;

	/* As it was, unless it is being added. */
	char *name;
	char *name_in_files;
	SqlType type;
	bool was_inherited;
} ColumnChange;

static object_access_hook_type next_object_access_hook;
static List *changes; /* in the transaction's memory */

/* Until the command counter moves on, the caches have the column as it was. */
static void
describe_old_column(ColumnChange *change)
{
	HeapTuple tuple = SearchSysCacheAttNum(change->table, change->column);

	if (!HeapTupleIsValid(tuple))
		return;

	Form_pg_attribute attribute = (Form_pg_attribute) GETSTRUCT(tuple);
	const char *option = stored_option(change->table, change->column, "column_name");

	change->name = pstrdup(NameStr(attribute->attname));
	change->name_in_files = pstrdup(option != NULL ? option : change->name);
	change->type = (SqlType){attribute->atttypid, attribute->atttypmod};
	change->was_inherited = attribute->attinhcount > 0;
	ReleaseSysCache(tuple);
}

static void
note_change(ObjectAccessType kind, Oid catalog, Oid object, int column, void *argument)
{
	if (next_object_access_hook != NULL)
		next_object_access_hook(kind, catalog, object, column, argument);
	if (catalog != RelationRelationId || column <= 0 ||
		get_rel_relkind(object) != RELKIND_FOREIGN_TABLE)
		return;

	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	ColumnChange *change = palloc(sizeof(ColumnChange));

	*change = (ColumnChange){kind, GetCurrentSubTransactionId(), object, (AttrNumber) column};
	if (kind != OAT_POST_CREATE)
		describe_old_column(change);
	if (kind == OAT_POST_CREATE || change->name != NULL)
		changes = lappend(changes, change);
	MemoryContextSwitchTo(outer);
}

static void
forget_changes(XactEvent event, void *argument)
{
	changes = NIL;
}

static void
forget_aborted_changes(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
					   void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && changes != NIL &&
		   ((ColumnChange *) llast(changes))->subtransaction >= own)
		changes = list_delete_last(changes);
}

static void
set_retired(Oid table, char *name, bool retires)
{
	List *names = retired_names(table);
	StringInfoData text;
	ListCell *cell;

	foreach (cell, names)
		if (strcmp(lfirst(cell), name) == 0)
			names = foreach_delete_current(names, cell);
	if (retires && name[0] != '\0')
		names = lappend(names, name);

	initStringInfo(&text);
	foreach (cell, names)
		appendStringInfo(&text, "%s%s", text.len > 0 ? ", " : "", quote_identifier(lfirst(cell)));
	stored_option_set(table, InvalidAttrNumber, "retired_names", names != NIL ? text.data : NULL);
}

static bool
holds_file_name(const ColumnChange *change)
{
	const char *option = stored_option(change->table, InvalidAttrNumber, "filename_column");

	return option != NULL && strcmp(option, change->name) == 0;
}

static void
follow_rename(const ColumnChange *change, const char *name)
{
	bool is_back = strcmp(name, change->name_in_files) == 0;

	if (holds_file_name(change))
	{
		stored_option_set(change->table, InvalidAttrNumber, "filename_column", name);
		return;
	}
	stored_option_set(change->table, change->column, "column_name",
					  is_back ? NULL : change->name_in_files);
	set_retired(change->table, change->name_in_files, !is_back);
}

/* To drop a table's own column and add it again declares it anew, except in an archive. */
static void
follow_drop(const ColumnChange *change)
{
	if (holds_file_name(change))
		stored_option_set(change->table, InvalidAttrNumber, "filename_column", NULL);
	else
		set_retired(change->table, change->name_in_files,
					change->was_inherited || table_is_archived(change->table));
}

static void
follow_new_type(const ColumnChange *change, SqlType type)
{
	Datum value;
	bool is_null;
	Cast *cast;

	archives_protect_column(change->table, change->name, change->type, type);
	if (!missing_value_get(change->table, change->column, change->type, &value, &is_null) ||
		!cast_prepare(change->type, type, &cast))
		return;
	if (cast != NULL)
		value = cast_apply(cast, value, &is_null);
	missing_value_set(change->table, change->column, type.oid, value, is_null);
}

static const AlterTableCmd *
find_command(const Node *statement, AlterTableType kind, const char *column)
{
	ListCell *cell;

	if (!IsA(statement, AlterTableStmt))
		return NULL;
	foreach (cell, ((const AlterTableStmt *) statement)->cmds)
	{
		const AlterTableCmd *command = lfirst(cell);

		if (command->subtype == kind &&
			strcmp(kind == AT_AddColumn ? castNode(ColumnDef, command->def)->colname :
										  command->name,
				   column) == 0)
			return command;
	}
	return NULL;
}

/* A SET DEFAULT in the same statement is only for later rows, yet it is what the catalog has. */
static Node *
default_when_added(Relation table, Form_pg_attribute attribute, const Node *statement)
{
	const char *name = NameStr(attribute->attname);
	const AlterTableCmd *addition = find_command(statement, AT_AddColumn, name);
	ListCell *cell;

	if (addition == NULL || find_command(statement, AT_ColumnDefault, name) == NULL)
		return build_column_default(table, attribute->attnum);
	foreach (cell, castNode(ColumnDef, addition->def)->constraints)
		if (lfirst_node(Constraint, cell)->contype == CONSTR_DEFAULT)
			return cookDefault(make_parsestate(NULL),
							   copyObject(lfirst_node(Constraint, cell)->raw_expr),
							   attribute->atttypid, attribute->atttypmod, name, '\0');
	return get_typdefault(attribute->atttypid);
}

static void
keep_default(Relation table, Form_pg_attribute attribute, const Node *statement)
{
	Expr *expression = (Expr *) default_when_added(table, attribute, statement);
	EState *estate = CreateExecutorState();
	Datum value = 0;
	bool is_null = true;

	if (expression != NULL)
		expression = expression_planner(expression);
	if (contain_volatile_functions((Node *) expression) || contain_var_clause((Node *) expression))
		ereport(
			WARNING,
			(errmsg("column \"%s\" of foreign table \"%s\" is null for files that lack it",
					NameStr(attribute->attname), RelationGetRelationName(table)),
			 errdetail("Its default differs from row to row, and the files are not rewritten.")));
	else if (expression != NULL)
		value = ExecEvalExpr(ExecPrepareExpr(expression, estate), GetPerTupleExprContext(estate),
							 &is_null);
	missing_value_set(RelationGetRelid(table), attribute->attnum, attribute->atttypid, value,
					  is_null);
	FreeExecutorState(estate);
}

/* Options that the statement itself gives the column stand. */
static void
follow_addition(Relation table, Form_pg_attribute attribute, const Node *statement)
{
	Oid id = RelationGetRelid(table);
	AttrNumber column = attribute->attnum;
	const char *name = NameStr(attribute->attname);

	/* Whatever an archive's file has under such a name belongs to another column. */
	if (stored_option(id, column, "column_name") == NULL &&
		(name_is_retired(id, name) || table_is_archived(id)))
		stored_option_set(id, column, "column_name", psprintf("%s#%d", name, column));
	if (stored_option(id, column, "missing_value") == NULL &&
		stored_option(id, column, "optional") == NULL)
		keep_default(table, attribute, statement);
}

static void
follow_change(const ColumnChange *change, const Node *statement)
{
	Relation table = table_open(change->table, NoLock);
	/* A copy, since each option that is written renews the table's descriptor. */
	FormData_pg_attribute now;

	memcpy(&now, TupleDescAttr(RelationGetDescr(table), change->column - 1),
		   ATTRIBUTE_FIXED_PART_SIZE);
	if (change->kind == OAT_DROP)
		follow_drop(change);
	else if (!now.attisdropped && change->kind == OAT_POST_CREATE)
		follow_addition(table, &now, statement);
	else if (!now.attisdropped && strcmp(change->name, NameStr(now.attname)) != 0)
		follow_rename(change, NameStr(now.attname));
	else if (!now.attisdropped &&
			 (change->type.oid != now.atttypid || change->type.typmod != now.atttypmod))
		follow_new_type(change, (SqlType){now.atttypid, now.atttypmod});
	table_close(table, NoLock);
}

PG_FUNCTION_INFO_V1(sieve_follow_alter);

Datum
sieve_follow_alter(PG_FUNCTION_ARGS)
{
	if (!CALLED_AS_EVENT_TRIGGER(fcinfo))
		ereport(ERROR, (errcode(ERRCODE_E_R_I_E_EVENT_TRIGGER_PROTOCOL_VIOLATED),
						errmsg("function was not called by an event trigger")));

	const EventTriggerData *event = (EventTriggerData *) fcinfo->context;
	List *noted = changes;
	ListCell *cell;

	if (strcmp(event->event, "ddl_command_end") != 0)
	{
		archives_protect_types(event->parsetree);
		PG_RETURN_VOID();
	}
	changes = NIL;
	foreach (cell, noted)
	{
		const ColumnChange *change = lfirst(cell);

		if (fdw_owns_table(change->table))
			follow_change(change, event->parsetree);
	}
	PG_RETURN_VOID();
}

void
alter_init(void)
{
	next_object_access_hook = object_access_hook;
	object_access_hook = note_change;
	RegisterXactCallback(forget_changes, NULL);
	RegisterSubXactCallback(forget_aborted_changes, NULL);
}
