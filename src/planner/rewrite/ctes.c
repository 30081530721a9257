#include "planner/rewrite/ctes.h"

#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/safety.h"
#include "planner/rewrite/cte_readers.h"
#include "planner/rewrite/query_parts.h"

/* Storing and reading rows costs about what joining them again does, up to so many times. */
#define MOST_JOIN_READERS 3

static bool
compares_with_constant(Node *condition)
{
	const OpExpr *test = (const OpExpr *) condition;

	return is_opclause(condition) && list_length(test->args) == 2 &&
		   IsA(strip_implicit_coercions(linitial(test->args)), Var) &&
		   !contain_var_clause(lsecond(test->args));
}

/* A condition on the reader alone will move into the CTE, ahead of the CTE's own. */
static bool
picks_constant_safely(const CteReference *reference)
{
	bool picks_constant = false;
	ListCell *cell;

	foreach (cell, reference->conditions)
	{
		if (condition_may_fail(lfirst(cell)))
			return false;
		picks_constant |= compares_with_constant(lfirst(cell));
	}
	foreach (cell, reference->query->jointree->fromlist)
		if (!IsA(lfirst(cell), RangeTblRef))
			return false;
	return picks_constant;
}

static bool
is_union_all(const Query *query)
{
	const SetOperationStmt *top = (const SetOperationStmt *) query->setOperations;

	return top != NULL && top->op == SETOP_UNION && top->all;
}

/* Reading another CTE or a subquery again may cost any amount. */
static bool
only_joins_tables(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind != RTE_RELATION &&
			lfirst_node(RangeTblEntry, cell)->rtekind != RTE_JOIN)
			return false;
	return !query->hasAggs && query->groupClause == NIL && query->distinctClause == NIL &&
		   !query->hasWindowFuncs && !query->hasSubLinks && query->sortClause == NIL;
}

static bool
reads_sample_or_limit(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Query))
		return ((Query *) node)->limitCount != NULL || ((Query *) node)->limitOffset != NULL ||
			   ((Query *) node)->hasDistinctOn || ((Query *) node)->hasWindowFuncs ||
			   query_tree_walker((Query *) node, reads_sample_or_limit, NULL, 0);
	return node != NULL && (IsA(node, TableSampleClause) ||
							expression_tree_walker(node, reads_sample_or_limit, NULL));
}

/* Sums of floats, or the order of an array, could differ between two readers that are compared. */
static bool
aggregates_inexactly(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, aggregates_inexactly, NULL, 0);
	if (node != NULL && IsA(node, Aggref) && expression_node_may_fail(node))
		return true;
	return expression_tree_walker(node, aggregates_inexactly, NULL);
}

static bool
conditions_may_fail(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_tree_walker((Query *) node, conditions_may_fail, NULL, 0);
	if ((IsA(node, FromExpr) && condition_may_fail(((FromExpr *) node)->quals)) ||
		(IsA(node, JoinExpr) && condition_may_fail(((JoinExpr *) node)->quals)))
		return true;
	return expression_tree_walker(node, conditions_may_fail, NULL);
}

/* Every reader must get the same rows each time, and no condition may meet a new row. */
static bool
should_inline(Query *owner, const CommonTableExpr *cte)
{
	Query *body = castNode(Query, cte->ctequery);
	ListCell *cell;

	if (cte->ctematerialized != CTEMaterializeDefault ||
		reads_sample_or_limit((Node *) body, NULL) || aggregates_inexactly((Node *) body, NULL))
		return false;
	if (only_joins_tables(body))
		return cte->cterefcount <= MOST_JOIN_READERS && !query_may_fail(body, list_make1(owner)) &&
			   !conditions_may_fail((Node *) owner, NULL);
	if (!is_union_all(body))
		return false;
	foreach (cell, cte_references(owner, cte))
		if (!picks_constant_safely(lfirst(cell)))
			return false;
	return true;
}

static bool
rewrite_ctes(Node *node, bool *has_changed)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, rewrite_ctes, has_changed);
	foreach (cell, query->cteList)
	{
		CommonTableExpr *cte = lfirst(cell);

		if (cte->cterefcount < 2 || cte->cterecursive ||
			cte->ctematerialized == CTEMaterializeNever ||
			castNode(Query, cte->ctequery)->commandType != CMD_SELECT ||
			castNode(Query, cte->ctequery)->rowMarks != NIL)
			continue;
		if (should_inline(query, cte))
		{
			cte->ctematerialized = CTEMaterializeNever;
			*has_changed = true;
		}
		else
			*has_changed |= cte_restrict(query, cte);
	}
	return query_tree_walker(query, rewrite_ctes, has_changed, 0);
}

bool
ctes_rewrite(Query *query)
{
	bool has_changed = false;

	rewrite_ctes((Node *) query, &has_changed);
	return has_changed;
}
