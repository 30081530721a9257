#include "copy/export_source.h"

#include "nodes/makefuncs.h"
#include "parser/analyze.h"
#include "rewrite/rewriteHandler.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

static Query *
rewrite(Query *query)
{
	if (query->utilityStmt != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("COPY (SELECT INTO) is not supported")));

	List *queries = QueryRewrite(query);

	if (list_length(queries) != 1 || linitial_node(Query, queries)->utilityStmt != NULL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("rules that do not leave exactly one query are not supported for "
							   "COPY")));
	query = linitial(queries);
	if (query->commandType != CMD_SELECT && query->returningList == NIL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("COPY query must have a RETURNING clause")));
	return query;
}

Query *
source_of_statement(RawStmt *statement, const char *text)
{
	return rewrite(parse_analyze_fixedparams(statement, text, NULL, 0, NULL));
}

static ResTarget *
column_target(Relation table, int attribute)
{
	ResTarget *target = makeNode(ResTarget);
	ColumnRef *column = makeNode(ColumnRef);

	column->fields = list_make1(
		makeString(pstrdup(NameStr(TupleDescAttr(table->rd_att, attribute - 1)->attname))));
	column->location = target->location = -1;
	target->val = (Node *) column;
	return target;
}

/* As a SELECT, it gets the checks of privileges and the row security that COPY has. */
Query *
source_of_table(Relation table, List *attributes)
{
	RangeVar *name = makeRangeVar(get_namespace_name(RelationGetNamespace(table)),
								  pstrdup(RelationGetRelationName(table)), -1);
	SelectStmt *select = makeNode(SelectStmt);
	RawStmt *statement = makeNode(RawStmt);
	ListCell *cell;

	name->inh = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE;
	select->fromClause = list_make1(name);
	foreach (cell, attributes)
		select->targetList = lappend(select->targetList, column_target(table, lfirst_int(cell)));
	statement->stmt = (Node *) select;

	Query *query = parse_analyze_fixedparams(statement, "", NULL, 0, NULL);

	/* The table's lock does not keep its schema from being renamed. */
	if (linitial_node(RangeTblEntry, query->rtable)->relid != RelationGetRelid(table))
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("relation referenced by COPY statement has changed")));
	return rewrite(query);
}
