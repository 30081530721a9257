#include "planner/survey.h"

#include "access/table.h"
#include "catalog/pg_class.h"
#include "nodes/nodeFuncs.h"
#include "parser/parsetree.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/nodes.h"
#include "scan/parquet/fdw.h"

static bool survey_query(Query *query, QuerySurvey *survey);

static bool
survey_node(Node *node, QuerySurvey *survey)
{
	if (node != NULL && IsA(node, Query))
		return survey_query((Query *) node, survey);
	return expression_tree_walker(node, survey_node, survey);
}

static bool
locks_rows(Node *node, void *unused)
{
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, locks_rows, NULL);
	return ((Query *) node)->rowMarks != NIL ||
		   query_tree_walker((Query *) node, locks_rows, NULL, QTW_IGNORE_JOINALIASES);
}

static bool
is_primary_key(const Query *query, const Var *column)
{
	RangeTblEntry *entry = rt_fetch(column->varno, query->rtable);
	Relation table;
	bool is_key = false;

	if (entry->rtekind != RTE_RELATION)
		return false;
	table = table_open(entry->relid, NoLock);
	if (OidIsValid(table->rd_pkindex))
	{
		Relation index = RelationIdGetRelation(table->rd_pkindex);

		is_key = RelationIsValid(index) && index->rd_index->indnkeyatts == 1 &&
				 index->rd_index->indkey.values[0] == column->varattno;
		if (RelationIsValid(index))
			RelationClose(index);
	}
	table_close(table, NoLock);
	return is_key;
}

static bool
picks_one_row(const Query *query, Node *condition)
{
	const OpExpr *test = (const OpExpr *) condition;
	ListCell *cell;

	if (is_andclause(condition))
		foreach (cell, ((BoolExpr *) condition)->args)
			if (picks_one_row(query, lfirst(cell)))
				return true;
	if (!is_opclause(condition) || list_length(test->args) != 2)
		return false;

	const Var *column = (const Var *) expression_without_relabeling(linitial(test->args));
	const Node *value = lsecond(test->args);

	return IsA(column, Var) && column->varlevelsup == 0 &&
		   (IsA(value, Const) || IsA(value, Param)) && is_primary_key(query, column) &&
		   get_oprrest(test->opno) == F_EQSEL;
}

static bool
survey_query(Query *query, QuerySurvey *survey)
{
	int sources = 0;
	ListCell *cell;

	survey->may_recheck_rows |=
		query->rowMarks != NIL || query->hasModifyingCTE ||
		(query->commandType != CMD_SELECT && query->commandType != CMD_INSERT);
	survey->has_subqueries |= query->hasSubLinks || query->cteList != NIL;
	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		sources += entry->rtekind != RTE_JOIN && entry->inFromCl;
		survey->has_subqueries |= entry->lateral;
		if (entry->rtekind == RTE_SUBQUERY)
			survey_query(entry->subquery, survey);
		else if (entry->rtekind == RTE_RELATION && entry->relkind == RELKIND_FOREIGN_TABLE)
			*(fdw_owns_table(entry->relid) ? &survey->reads_parquet :
											 &survey->reads_other_wrapper) = true;
	}
	survey_node((Node *) query->cteList, survey);
	if (query->hasSubLinks)
		survey_node((Node *) list_make3(query->targetList, query->jointree, query->havingQual),
					survey);

	survey->is_analytical =
		survey->is_analytical || query->hasAggs || query->groupClause != NIL ||
		query->groupingSets != NIL || query->distinctClause != NIL ||
		query->setOperations != NULL || query->hasWindowFuncs ||
		((sources > 1 || query->hasSubLinks || query->sortClause != NIL) &&
		 (survey->reads_parquet || !picks_one_row(query, query->jointree->quals)));
	return false;
}

QuerySurvey
query_survey(Query *query)
{
	QuerySurvey survey = {0};

	survey_query(query, &survey);

	/* The survey leaves out some subqueries, as in VALUES, a policy or a call in FROM. */
	if (survey.is_analytical && survey.has_subqueries)
		survey.may_recheck_rows |= locks_rows((Node *) query, NULL);
	return survey;
}
