#include "postgres.h"

#include "catalog/heap.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "utils/rel.h"

#include "copy/archive/renames.h"
#include "scan/parquet/options.h"

List *
renames_of(Relation table)
{
	List *renames = NIL;

	for (int number = 1; number <= RelationGetNumberOfAttributes(table); number++)
	{
		if (TupleDescAttr(RelationGetDescr(table), number - 1)->attisdropped)
			continue;

		char *now = pstrdup(NameStr(*attnumAttName(table, number)));
		char *then = pstrdup(table_column_of(table, (AttrNumber) number).name);

		renames = lappend(renames, makeDefElem(then, (Node *) makeString(now), -1));
	}
	return renames;
}

char *
renamed_column(List *renames, const char *name)
{
	ListCell *cell;

	foreach (cell, renames)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return SystemAttributeByName(name) != NULL ? pstrdup(name) : NULL;
}

/* These return true, as a walker does to stop, at a column that is gone. */

static bool
edit_name(char **name, List *renames)
{
	return *name != NULL && (*name = renamed_column(renames, *name)) == NULL;
}

static bool
edit_names(List *names, List *renames)
{
	ListCell *cell;

	foreach (cell, names)
		if (edit_name(&lfirst_node(String, cell)->sval, renames))
			return true;
	return false;
}

static bool
edit_node(Node *node, void *renames)
{
	if (node == NULL)
		return false;
	if (IsA(node, ColumnRef))
	{
		Node *last = llast(((ColumnRef *) node)->fields);

		return IsA(last, String) && edit_name(&((String *) last)->sval, renames);
	}
	if (IsA(node, IndexElem))
		return edit_name(&((IndexElem *) node)->name, renames) ||
			   edit_node(((IndexElem *) node)->expr, renames);
	return raw_expression_tree_walker(node, edit_node, renames);
}

bool
rename_columns_in(List *renames, Node *statement)
{
	if (IsA(statement, IndexStmt))
	{
		IndexStmt *index = (IndexStmt *) statement;
		List *parts =
			list_make3(index->indexParams, index->indexIncludingParams, index->whereClause);

		return !edit_node((Node *) parts, renames);
	}
	if (IsA(statement, Constraint))
	{
		Constraint *constraint = (Constraint *) statement;

		return !edit_names(list_concat_copy(constraint->keys, constraint->including), renames) &&
			   !edit_node((Node *) list_make2(constraint->exclusions, constraint->where_clause),
						  renames);
	}

	CreateTrigStmt *trigger = castNode(CreateTrigStmt, statement);

	return !edit_names(trigger->columns, renames) && !edit_node(trigger->whenClause, renames);
}
