#include "planner/rewrite/cte_readers.h"

#include "access/stratnum.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/prep.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "planner/rewrite/cte_keys.h"
#include "planner/rewrite/query_parts.h"
#include "planner/rewrite/query_traits.h"

/* A longer condition costs more to plan, and to test on each row, than it is likely to save. */
#define MOST_PARTS 100

typedef struct CteSearch
{
	const CommonTableExpr *cte;
	int level;
	List *references;
} CteSearch;

static List *
conjuncts(Node *conditions)
{
	return make_ands_implicit(canonicalize_qual((Expr *) copyObjectImpl(conditions), false));
}

/*
 * False unless the entry is in this part of FROM. "above" are the conditions that the part's rows
 * must pass. They say nothing of a side that a join fills with NULLs.
 */
static bool
find_conditions(Node *from, int index, List *above, List **found)
{
	ListCell *cell;

	check_stack_depth();
	if (IsA(from, RangeTblRef))
	{
		*found = above;
		return ((RangeTblRef *) from)->rtindex == index;
	}
	if (IsA(from, FromExpr))
	{
		above = list_concat_copy(above, conjuncts(((FromExpr *) from)->quals));
		foreach (cell, ((FromExpr *) from)->fromlist)
			if (find_conditions(lfirst(cell), index, above, found))
				return true;
		return false;
	}

	JoinExpr *join = castNode(JoinExpr, from);
	List *own = conjuncts(join->quals);
	List *both = join->jointype == JOIN_INNER ? list_concat_copy(above, own) : NIL;
	bool is_left = join->jointype == JOIN_LEFT;
	bool is_right = join->jointype == JOIN_RIGHT;

	return find_conditions(join->larg, index,
						   is_left	? above :
						   is_right ? own :
									  both,
						   found) ||
		   find_conditions(join->rarg, index,
						   is_left	? own :
						   is_right ? above :
									  both,
						   found);
}

static CteReference *
describe_reference(const Query *query, int index)
{
	CteReference *reference = palloc0(sizeof(CteReference));
	ListCell *cell;

	*reference = (CteReference){query, index};
	if (!find_conditions((Node *) query->jointree, index, NIL, &reference->all_conditions))
		reference->all_conditions = NIL;
	foreach (cell, reference->all_conditions)
		if (reads_only_entry(lfirst(cell), index))
			reference->conditions = lappend(reference->conditions, lfirst(cell));
	return reference;
}

static bool
find_references(Node *node, CteSearch *search)
{
	Query *query = (Query *) node;
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, find_references, search);
	search->level++;
	foreach (cell, query->rtable)
	{
		RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_CTE && (int) entry->ctelevelsup == search->level &&
			strcmp(entry->ctename, search->cte->ctename) == 0)
			search->references = lappend(
				search->references, describe_reference(query, foreach_current_index(cell) + 1));
	}
	query_tree_walker(query, find_references, search, 0);
	search->level--;
	return false;
}

List *
cte_references(Query *owner, const CommonTableExpr *cte)
{
	CteSearch search = {cte, -1};

	find_references((Node *) owner, &search);
	return search.references;
}

static bool
is_column(Node *node, AttrNumber number)
{
	const Var *column = (const Var *) expression_without_relabeling((Expr *) node);

	return IsA(column, Var) && column->varattno == number && column->varlevelsup == 0;
}

static bool
varies(Node *node, void *unused)
{
	return node != NULL && (IsA(node, Var) || IsA(node, SubLink) || IsA(node, Aggref) ||
							IsA(node, GroupingFunc) || expression_tree_walker(node, varies, NULL));
}

/* It may move beneath a grouping, so it must not tell apart values that the grouping does not. */
static bool
compares(Oid operator, Oid collation, List *operands, AttrNumber number)
{
	int side = is_column(linitial(operands), number) ? 0 : 1;
	Node *column;

	if (list_length(operands) != 2 || !is_column(list_nth(operands, side), number) ||
		varies(list_nth(operands, 1 - side), NULL))
		return false;
	column = (Node *) expression_without_relabeling(list_nth(operands, side));
	return collation == exprCollation(column) &&
		   op_in_opfamily(operator,
						  lookup_type_cache(exprType(column), TYPECACHE_BTREE_OPFAMILY)->btree_opf);
}

/* A condition on the one column that follows from the given one, or NULL. */
static Expr *
implied_condition(Expr *condition, AttrNumber number)
{
	const OpExpr *test = (const OpExpr *) condition;
	const ScalarArrayOpExpr *among = (const ScalarArrayOpExpr *) condition;
	List *parts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (is_andclause(condition) || is_orclause(condition))
	{
		foreach (cell, ((BoolExpr *) condition)->args)
		{
			Expr *part = implied_condition(lfirst(cell), number);

			if (part != NULL)
				parts = list_append_unique(parts, part);
			if ((part == NULL && is_orclause(condition)) || list_length(parts) > MOST_PARTS)
				return NULL;
		}
		return parts == NIL			   ? NULL :
			   list_length(parts) == 1 ? linitial(parts) :
			   is_andclause(condition) ? make_andclause(parts) :
										 make_orclause(parts);
	}
	if ((IsA(condition, OpExpr) && compares(test->opno, test->inputcollid, test->args, number)) ||
		(IsA(condition, ScalarArrayOpExpr) && is_column(linitial(among->args), number) &&
		 compares(among->opno, among->inputcollid, among->args, number)))
		return condition_may_fail((Node *) condition) ? NULL : condition;
	return NULL;
}

/* A condition for each column, since only those can pass a grouping or a join on their own. */
bool
cte_restrict(List *queries, CommonTableExpr *cte)
{
	Query *owner = linitial(queries);
	List *body = lcons(cte->ctequery, list_copy(queries));
	AttrNumber width = (AttrNumber) list_length(cte->ctecoltypes);
	List *references = cte_references(owner, cte);
	List *alternatives = NIL;
	List *conditions = NIL;
	Expr *keys = NULL;
	Query *outer;
	ListCell *cell;

	foreach (cell, references)
		alternatives =
			lappend(alternatives, make_ands_explicit(((CteReference *) lfirst(cell))->conditions));
	for (AttrNumber column = 1; column <= width; column++)
	{
		if (column_resists_conditions(body, column))
			continue;

		Expr *condition = implied_condition(make_orclause(alternatives), column);

		if (condition != NULL)
			conditions = lappend(conditions, over_first_entry((Node *) condition));
		else if (keys == NULL)
			keys = cte_key_condition(owner, references, column);
	}
	if (keys != NULL)
		conditions = lappend(conditions, keys);
	if (conditions == NIL)
		return false;

	outer = query_over(castNode(Query, cte->ctequery));
	for (AttrNumber column = 1; column <= width; column++)
		query_add_column(outer, (Expr *) query_column(outer, 1, column));
	outer->jointree->quals = (Node *) make_ands_explicit(conditions);
	outer->hasSubLinks = keys != NULL;
	cte->ctequery = (Node *) outer;
	return true;
}
