#include "postgres.h"

#include "access/htup_details.h"
#include "catalog/heap.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_relation.h"
#include "parser/parse_type.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "copy/archive/renames.h"
#include "scan/parquet/options.h"

typedef struct TypeRename
{
	List *then; /* its schema's name and its own */
	List *now;
} TypeRename;

typedef struct NewNames
{
	const Renames *renames;
	char *table; /* NULL in a trigger, whose rows are OLD and NEW */
} NewNames;

static List *
column_renames(Relation table)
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
renamed_column(const Renames *renames, const char *name)
{
	ListCell *cell;

	foreach (cell, renames->columns)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return SystemAttributeByName(name) != NULL ? pstrdup(name) : NULL;
}

static char *
required_text(JsonbContainer *saved, const char *key)
{
	char *text = document_text(saved, key);

	if (text == NULL)
		document_raise_invalid("types");
	return text;
}

static Oid
innermost_type(Oid type)
{
	while (OidIsValid(get_element_type(type = getBaseType(type))))
		type = get_element_type(type);
	return type;
}

static List *
type_names(Oid type)
{
	Type row = typeidType(type);
	char *schema = get_namespace_name(((Form_pg_type) GETSTRUCT(row))->typnamespace);
	List *names = list_make2(makeString(schema), makeString(typeTypeName(row)));

	ReleaseSysCache(row);
	return names;
}

/* An archive's column keeps any type that is not built in, so it shows what that is called now. */
Renames
renames_of(Relation table, JsonbContainer *definition)
{
	Renames renames = {column_renames(table)};
	Oid id = RelationGetRelid(table);
	ListCell *cell;

	foreach (cell, document_objects(definition, "types"))
	{
		const char *column = renamed_column(&renames, required_text(lfirst(cell), "column"));

		if (column == NULL)
			continue;

		TypeRename *rename = palloc(sizeof(TypeRename));

		rename->then = list_make2(makeString(required_text(lfirst(cell), "schema")),
								  makeString(required_text(lfirst(cell), "name")));
		rename->now = type_names(innermost_type(get_atttype(id, get_attnum(id, column))));
		renames.types = lappend(renames.types, rename);
	}
	return renames;
}

static void
edit_type(TypeName *name, const Renames *renames)
{
	ListCell *cell;

	foreach (cell, renames->types)
	{
		const TypeRename *rename = lfirst(cell);

		if (!equal(name->names, rename->then))
			continue;
		name->names = rename->now;
		return;
	}
}

/* These return true, as a walker does to stop, at a column that is gone. */

static bool
edit_name(char **name, const Renames *renames)
{
	return *name != NULL && (*name = renamed_column(renames, *name)) == NULL;
}

static bool
edit_names(List *names, const Renames *renames)
{
	ListCell *cell;

	foreach (cell, names)
		if (edit_name(&lfirst_node(String, cell)->sval, renames))
			return true;
	return false;
}

static bool
edit_reference(ColumnRef *reference, const NewNames *names)
{
	Node *last = llast(reference->fields);

	if (IsA(last, String))
		return edit_name(&((String *) last)->sval, names->renames);
	/* The whole row, as in "sales.*". */
	if (names->table != NULL)
		reference->fields = list_make2(makeString(names->table), last);
	return false;
}

static bool
edit_node(Node *node, void *argument)
{
	const NewNames *names = argument;

	if (node == NULL)
		return false;
	if (IsA(node, TypeName))
		edit_type((TypeName *) node, names->renames);
	if (IsA(node, ColumnRef))
		return edit_reference((ColumnRef *) node, names);
	if (IsA(node, IndexElem))
		return edit_name(&((IndexElem *) node)->name, names->renames) ||
			   edit_node(((IndexElem *) node)->expr, argument);
	return raw_expression_tree_walker(node, edit_node, argument);
}

bool
apply_renames(Relation table, const Renames *renames, Node *statement)
{
	NewNames names = {renames, pstrdup(RelationGetRelationName(table))};

	if (IsA(statement, IndexStmt))
	{
		IndexStmt *index = (IndexStmt *) statement;
		List *parts =
			list_make3(index->indexParams, index->indexIncludingParams, index->whereClause);

		return !edit_node((Node *) parts, &names);
	}
	if (IsA(statement, Constraint))
	{
		Constraint *constraint = (Constraint *) statement;

		return !edit_names(list_concat_copy(constraint->keys, constraint->including), renames) &&
			   !edit_node((Node *) list_make2(constraint->exclusions, constraint->where_clause),
						  &names);
	}

	CreateTrigStmt *trigger = castNode(CreateTrigStmt, statement);

	names.table = NULL;
	return !edit_names(trigger->columns, renames) && !edit_node(trigger->whenClause, &names);
}
