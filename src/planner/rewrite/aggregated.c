#include "planner/rewrite/aggregated.h"

#include "access/transam.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/fmgroids.h"

#include "pg/compat.h"
#include "planner/rewrite/decorrelation.h"
#include "planner/rewrite/query_parts.h"
#include "planner/rewrite/query_traits.h"

typedef struct Aggregated
{
	const Site *site;
	List *aggregates; /* as the subquery had them; now its first columns */
	Decorrelated joined;
} Aggregated;

/* Any other built-in aggregate is NULL when there are no rows, but for the hypothetical ones. */
static bool
is_count(const Aggref *aggregate)
{
	return aggregate->aggfnoid == F_COUNT_ || aggregate->aggfnoid == F_COUNT_ANY ||
		   aggregate->aggfnoid == F_REGR_COUNT;
}

/* Lists the aggregates. True if the expression has something else that belongs to the subquery. */
static bool
has_foreign_parts(Node *node, List **aggregates)
{
	const Aggref *aggregate = (const Aggref *) node;

	if (node == NULL || !IsA(node, Aggref))
		return node != NULL && (IsA(node, Var) || IsA(node, SubLink) || IsA(node, GroupingFunc) ||
								compat_wraps_aggregate(node) || IsA(node, ReturningExpr) ||
								expression_tree_walker(node, has_foreign_parts, aggregates));
	*aggregates = list_append_unique(*aggregates, node);
	return aggregate->agglevelsup > 0 || aggregate->aggfnoid >= FirstGenbkiObjectId ||
		   aggregate->aggkind == AGGKIND_HYPOTHETICAL ||
		   (aggregate->aggdirectargs != NIL && !is_folded_list(aggregate->aggdirectargs));
}

/* Anything that is not NULL when there are no rows becomes a node that is not strict. */
static Node *
without_rows(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Aggref) && !is_count((Aggref *) node))
		return (Node *) makeNullConst(exprType(node), -1, InvalidOid);
	return expression_tree_mutator(node, without_rows, NULL);
}

static Node *
read_aggregates(Node *node, Aggregated *self)
{
	AttrNumber number = 1;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_mutator(node, read_aggregates, self);
	while (!equal(node, list_nth(self->aggregates, number - 1)))
		number++;
	if (!is_count((Aggref *) node))
		return (Node *) decorrelated_value(&self->joined, self->site, number);
	return (Node *) make_coalesce(decorrelated_column(&self->joined, number), make_bigint(0));
}

/* A copy without columns; NULL if it has more to it than FROM and WHERE. */
static Query *
copy_rows(const Query *subquery)
{
	Query *copy;

	if (subquery->groupClause != NIL || subquery->havingQual != NULL ||
		subquery->limitOffset != NULL || subquery->limitCount != NULL)
		return NULL;
	copy = copyObjectImpl(subquery);
	copy->targetList = copy->sortClause = copy->distinctClause = NIL;
	copy->hasDistinctOn = false;
	return copy;
}

List *
aggregated_rewrite(const Site *site, const Query *subquery)
{
	Node *columns = (Node *) subquery->targetList;
	Aggregated self = {site};
	Query *copy;
	ListCell *cell;

	if (!subquery->hasAggs || subquery->sortClause != NIL || query_has_constant_column(subquery) ||
		has_foreign_parts(columns, &self.aggregates) || (copy = copy_rows(subquery)) == NULL)
		return NIL;
	foreach (cell, self.aggregates)
		query_add_column(copy, copyObjectImpl(lfirst(cell)));
	if (!decorrelate(&self.joined, site, copy, ROWS_AGGREGATED,
					 !contain_nonstrict_functions(without_rows(columns, NULL))))
		return NIL;
	copy->groupClause = self.joined.key_clauses;
	decorrelated_join(&self.joined, site);
	return (List *) read_aggregates(columns, &self);
}

static Expr *
make_count(void)
{
	Aggref *count = makeNode(Aggref);

	count->aggfnoid = F_COUNT_;
	count->aggtype = INT8OID;
	count->aggstar = true;
	count->aggkind = AGGKIND_NORMAL;
	count->aggsplit = AGGSPLIT_SIMPLE;
	count->aggno = count->aggtransno = count->location = -1;
	return (Expr *) count;
}

Expr *
aggregated_rewrite_exists(const Site *site, const Query *subquery)
{
	Query *copy = subquery->hasAggs ? NULL : copy_rows(subquery);
	Decorrelated self;

	if (copy == NULL)
		return NULL;
	query_add_column(copy, make_count());
	if (!decorrelate(&self, site, copy, ROWS_COUNTED, false))
		return NULL;
	copy->groupClause = self.key_clauses;
	copy->hasAggs = self.is_filtered;
	if (!self.is_filtered)
		linitial_node(TargetEntry, copy->targetList)->expr = make_bigint(1);
	decorrelated_join(&self, site);
	if (!self.is_filtered)
		return decorrelated_is_found(&self);
	return make_boolean_test(make_bigint_above(decorrelated_column(&self, 1), 0), IS_TRUE);
}
