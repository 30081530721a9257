#include "planner/rewrite/query_parts.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_clause.h"
#include "parser/parse_oper.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"

#include "expr/guards.h"
#include "expr/safety.h"

AttrNumber
query_add_column(Query *query, Expr *expression)
{
	AttrNumber number = (AttrNumber) (list_length(query->targetList) + 1);

	query->targetList =
		lappend(query->targetList,
				makeTargetEntry(expression, number, psprintf("column%d", number), false));
	return number;
}

AttrNumber
query_add_group(Query *query, Expr *expression)
{
	AttrNumber number = query_add_column(query, expression);
	SortGroupClause *clause = makeNode(SortGroupClause);

	get_sort_group_operators(exprType((Node *) expression), false, true, false, &clause->sortop,
							 &clause->eqop, NULL, &clause->hashable);
	clause->tleSortGroupRef = assignSortGroupRef(llast(query->targetList), query->targetList);
	query->groupClause = lappend(query->groupClause, clause);
	return number;
}

int
query_add_subquery(Query *query, Query *subquery)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	ListCell *cell;

	entry->rtekind = RTE_SUBQUERY;
	entry->subquery = subquery;
	entry->inFromCl = true;
	entry->eref = makeAlias("subquery", NIL);
	foreach (cell, subquery->targetList)
	{
		TargetEntry *column = lfirst(cell);

		if (!column->resjunk)
			entry->eref->colnames = lappend(
				entry->eref->colnames,
				makeString(pstrdup(column->resname != NULL ? column->resname : "?column?")));
	}
	query->rtable = lappend(query->rtable, entry);
	return list_length(query->rtable);
}

static Node *
reference_to(int index)
{
	RangeTblRef *reference = makeNode(RangeTblRef);

	reference->rtindex = index;
	return (Node *) reference;
}

Query *
query_over(Query *subquery)
{
	Query *query = makeNode(Query);

	IncrementVarSublevelsUp((Node *) subquery, 1, 1);
	query->commandType = CMD_SELECT;
	query->jointree =
		makeFromExpr(list_make1(reference_to(query_add_subquery(query, subquery))), NULL);
	return query;
}

Var *
query_column(const Query *query, int index, AttrNumber column)
{
	return makeVarFromTargetEntry(
		index, get_tle_by_resno(rt_fetch(index, query->rtable)->subquery->targetList, column));
}

int
query_left_join(Query *query, int index, List *conditions)
{
	RangeTblEntry *entry = makeNode(RangeTblEntry);
	JoinExpr *join = makeNode(JoinExpr);
	List *sources = query->jointree->fromlist;

	entry->rtekind = RTE_JOIN;
	entry->jointype = join->jointype = JOIN_LEFT;
	entry->eref = makeAlias("unnamed_join", NIL);
	entry->inFromCl = true;
	query->rtable = lappend(query->rtable, entry);

	join->larg =
		list_length(sources) == 1 ? linitial(sources) : (Node *) makeFromExpr(sources, NULL);
	join->rarg = reference_to(index);
	join->quals = (Node *) make_ands_explicit(conditions);
	join->rtindex = list_length(query->rtable);
	query->jointree->fromlist = list_make1(join);
	return join->rtindex;
}

Expr *
make_null_test(Expr *argument, NullTestType type)
{
	NullTest *test = makeNode(NullTest);

	test->arg = argument;
	test->nulltesttype = type;
	test->location = -1;
	return (Expr *) test;
}

Expr *
make_exists(Query *subquery)
{
	SubLink *link = makeNode(SubLink);

	link->subLinkType = EXISTS_SUBLINK;
	link->subselect = (Node *) subquery;
	link->location = -1;
	return (Expr *) link;
}

/* One that is computed once gives all its rows to a reader, whatever that reader's conditions. */
static bool
cte_may_fail(const RangeTblEntry *entry, List *queries)
{
	List *around = list_copy_tail(queries, (int) entry->ctelevelsup);
	ListCell *cell;

	foreach (cell, linitial_node(Query, around)->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (strcmp(cte->ctename, entry->ctename) == 0 && !cte->cterecursive)
			return cte->ctematerialized != CTEMaterializeAlways &&
				   (cte->ctematerialized == CTEMaterializeNever || cte->cterefcount < 2) &&
				   query_may_fail(castNode(Query, cte->ctequery), around);
	}
	return true;
}

static bool
has_variables(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Var) || IsA(node, SubLink) || IsA(node, CaseTestExpr) ||
							IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, Param) ||
							expression_tree_walker(node, has_variables, NULL));
}

/* The planner will compute it, and whatever fails then fails in PostgreSQL's plan too. */
static bool
is_folded(Node *node)
{
	return (IsA(node, OpExpr) || IsA(node, FuncExpr) || IsA(node, CoerceViaIO) ||
			IsA(node, ArrayCoerceExpr)) &&
		   !has_variables(node, NULL) && !contain_mutable_functions(node);
}

static bool
search_condition(Node *node, bool *reads_results)
{
	if (node != NULL && IsA(node, SubLink) && *reads_results)
		return search_condition((Node *) ((Query *) ((SubLink *) node)->subselect)->targetList,
								reads_results) ||
			   search_condition(((SubLink *) node)->testexpr, reads_results);
	if (node == NULL || IsA(node, Query) || is_folded(node))
		return false;
	return (IsA(node, SubLink) ? ((SubLink *) node)->subLinkType == EXPR_SUBLINK :
								 expression_node_may_fail(node)) ||
		   expression_tree_walker(without_guarded_divisions(node), search_condition, reads_results);
}

bool
condition_may_fail(Node *condition)
{
	return search_condition(condition, &(bool){false});
}

bool
condition_may_fail_as_join(Node *condition)
{
	return search_condition(condition, &(bool){true});
}

static bool
part_may_fail(Node *node, List *queries)
{
	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	if (node == NULL || IsA(node, RangeTblRef))
		return false;
	if (IsA(node, Query))
		return query_may_fail((Query *) node, queries);
	if (IsA(node, RangeTblEntry))
		return entry->rtekind == RTE_CTE && cte_may_fail(entry, queries);

	if (is_folded(node))
		return false;
	if (!IsA(node, FromExpr) && !IsA(node, JoinExpr) && !IsA(node, SetOperationStmt) &&
		!IsA(node, CommonTableExpr) && expression_node_may_fail(node))
		return true;
	return expression_tree_walker(without_guarded_divisions(node), part_may_fail, queries);
}

bool
query_may_fail(Query *query, List *parents)
{
	return query_tree_walker(query, part_may_fail, lcons(query, list_copy(parents)),
							 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
}
