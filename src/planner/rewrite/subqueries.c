#include "planner/rewrite/subqueries.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "utils/lsyscache.h"

#include "planner/rewrite/aggregated.h"
#include "planner/rewrite/grouped.h"
#include "planner/rewrite/membership.h"
#include "planner/rewrite/picked.h"
#include "planner/rewrite/query_parts.h"
#include "planner/rewrite/query_traits.h"

static Node *
rewrite_link(const Site *site, SubLink *link, Use use)
{
	Query *subquery = castNode(Query, link->subselect);
	Expr *result = NULL;

	if (link->subLinkType == EXPR_SUBLINK)
	{
		List *columns = aggregated_rewrite(site, subquery);

		result = columns != NIL ? linitial_node(TargetEntry, columns)->expr :
								  picked_rewrite_scalar(site, subquery);
	}
	else if (link->subLinkType == EXISTS_SUBLINK)
		result = aggregated_rewrite_exists(site, subquery);
	else if (link->subLinkType == ANY_SUBLINK)
		result = membership_rewrite(site, link, use);
	return result != NULL ? (Node *) result : (Node *) link;
}

/* The part that is evaluated whatever the others are; the node itself if that goes for all. */
static Node *
unconditional_part(Node *node)
{
	if (IsA(node, CoalesceExpr))
		return linitial(((CoalesceExpr *) node)->args);
	if (IsA(node, CaseExpr))
		return (Node *) linitial_node(CaseWhen, ((CaseExpr *) node)->args)->expr;
	return node_is_strict(node) || IsA(node, NullTest) || IsA(node, BooleanTest) ||
				   IsA(node, NullIfExpr) || IsA(node, MinMaxExpr) || is_notclause(node) ?
			   node :
			   NULL;
}

/* The site of a node's parts. */
typedef struct Descent
{
	Site site;
	Node *exception; /* a part that is as certain as the node, though the others are not */
} Descent;

static Node *
descend(Node *node, const Descent *parent)
{
	Descent self = {parent->site};
	Node *part;

	if (node == NULL)
		return NULL;
	if (IsA(node, List) || IsA(node, CaseWhen))
		return expression_tree_mutator(node, descend, (void *) parent);
	self.site.is_certain |= node == parent->exception;
	if (IsA(node, SubLink))
		return rewrite_link(&self.site, (SubLink *) node, USE_VALUE);
	if ((part = unconditional_part(node)) != node)
	{
		self.exception = self.site.is_certain ? part : NULL;
		self.site.is_certain = false;
	}
	self.site.passes_null &= node_is_strict(node);
	return expression_tree_mutator(node, descend, &self);
}

static Node *
rewrite_value(Site site, Node *node)
{
	return descend(node, &(Descent){site});
}

static Node *rewrite_condition(Site site, Node *node, bool is_top);

/* Each arm of an OR matters only where those before it are not true. */
static Node *
rewrite_arms(Site site, BoolExpr *logic)
{
	List *arms = NIL;
	ListCell *cell;

	site.is_certain &= logic->boolop == OR_EXPR;
	site.passes_null = false;
	site.conditions = list_copy(site.conditions);
	foreach (cell, logic->args)
	{
		arms = lappend(arms, rewrite_condition(site, lfirst(cell), false));
		if (logic->boolop == OR_EXPR)
			site.conditions =
				lappend(site.conditions, make_boolean_test(lfirst(cell), IS_NOT_TRUE));
	}
	return (Node *) makeBoolExpr(logic->boolop, arms, logic->location);
}

/* PostgreSQL makes its own joins of EXISTS, NOT EXISTS and IN at the top of a WHERE clause. */
static Node *
rewrite_condition(Site site, Node *node, bool is_top)
{
	bool is_negated = is_notclause(node);
	SubLink *link = is_negated ? (SubLink *) get_notclausearg(node) : (SubLink *) node;
	Expr *result = NULL;

	check_stack_depth();
	if (!checkExprHasSubLink(node))
		return node;

	/* The planner would lift the arm's other conditions out of an OR, ahead of the subquery. */
	if (is_andclause(node) && condition_may_fail_as_join(node))
		return node;
	if (is_andclause(node) || is_orclause(node))
		return rewrite_arms(site, (BoolExpr *) node);
	if (!IsA(link, SubLink) || link->subLinkType == EXPR_SUBLINK)
		return rewrite_value(site, node);

	if (link->subLinkType == ANY_SUBLINK || link->subLinkType == ALL_SUBLINK)
		result = membership_as_exists(&site, link, is_negated);
	if (result != NULL)
	{
		site.statement->changes++;
		/* From a semi join the planner could learn that a key is constant, or equals another. */
		if (is_top && IsA(result, SubLink) && site.statement->may_confuse_keys)
			return (Node *) make_boolean_test(
				(Expr *) rewrite_link(&site, (SubLink *) result, USE_IF_TRUE), IS_TRUE);
		return rewrite_condition(site, (Node *) result, is_top);
	}
	if (!is_top)
		return is_negated ? rewrite_value(site, node) : rewrite_link(&site, link, USE_IF_TRUE);
	if (is_negated && link->subLinkType == ANY_SUBLINK)
		result = membership_rewrite(&site, link, USE_IF_FALSE);
	return result != NULL ? (Node *) result : node;
}

static List *
conjuncts_of(Node *condition)
{
	List *conjuncts = NIL;
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(condition))
		return condition != NULL ? list_make1(condition) : NIL;
	foreach (cell, ((BoolExpr *) condition)->args)
		conjuncts = list_concat(conjuncts, conjuncts_of(lfirst(cell)));
	return conjuncts;
}

static bool
is_joined_by_planner(Node *condition)
{
	const SubLink *link =
		(SubLink *) (is_notclause(condition) ? (Node *) get_notclausearg(condition) : condition);

	return IsA(link, SubLink) && (link->subLinkType == EXISTS_SUBLINK ||
								  ((Node *) link == condition && link->subLinkType == ANY_SUBLINK &&
								   !contain_vars_of_level(link->subselect, 1)));
}

/* Lists the subqueries that are asked about each row, and not just once. */
static bool
collect_repeated(Node *node, List **links)
{
	const SubLink *link = (const SubLink *) node;

	if (node != NULL && IsA(node, SubLink) &&
		(link->testexpr != NULL || contain_vars_of_level(link->subselect, 1)))
		*links = lappend(*links, node);
	return node != NULL && !IsA(node, Query) &&
		   expression_tree_walker(node, collect_repeated, links);
}

static bool
has_failing_subquery(const Site *site, Node *condition, List *links)
{
	ListCell *cell;

	foreach (cell, links)
	{
		const SubLink *link = lfirst(cell);

		if (contain_vars_of_level(link->subselect, 1) &&
			(condition_may_fail_as_join(condition) || link_may_find_second_row(link) ||
			 query_may_fail(castNode(Query, link->subselect), site->queries)))
			return true;
	}
	return false;
}

static Node *
rewrite_conjunct(Site site, Node *conjunct, bool is_top)
{
	if (!checkExprHasSubLink(conjunct))
		return conjunct;
	site.conditions = list_delete_ptr(list_copy(site.conditions), conjunct);
	site.in_condition = site.passes_null = true;
	site.in_safe_condition = is_top && !condition_may_fail_as_join(conjunct);
	return rewrite_condition(site, conjunct, is_top);
}

/*
 * PostgreSQL tests the cheaper of two subqueries first, which may keep a row from the other. So one
 * that can fail now comes after all others. If there are two such, they all stay.
 */
static void
rewrite_where(Site site)
{
	List *others = NIL;
	List *repeated = NIL;
	List *failing = NIL;
	List *results = NIL;
	ListCell *cell;

	foreach (cell, site.conditions)
	{
		List *links = NIL;

		collect_repeated(lfirst(cell), &links);
		if (has_failing_subquery(&site, lfirst(cell), links))
			failing = lappend(failing, lfirst(cell));
		else if (links != NIL && !is_joined_by_planner(lfirst(cell)))
			repeated = lappend(repeated, lfirst(cell));
	}
	if (list_length(failing) > 1 ||
		(failing != NIL && repeated != NIL && is_joined_by_planner(linitial(failing))))
		return;
	if (failing == NIL || repeated == NIL)
		failing = repeated = NIL;

	foreach (cell, site.conditions)
		if (list_member_ptr(repeated, lfirst(cell)))
			others = lappend(others, rewrite_conjunct(site, lfirst(cell), false));
		else if (!list_member_ptr(failing, lfirst(cell)))
			results = lappend(results, rewrite_conjunct(site, lfirst(cell), true));
	if (failing != NIL)
		results = lappend(
			results, make_case(make_ands_explicit(others),
							   (Expr *) rewrite_conjunct(site, linitial(failing), false), NULL));
	if (results != NIL)
		site_query(&site)->jointree->quals = (Node *) make_ands_explicit(results);
}

static bool
rewrite_arguments(Node *node, const Site *site)
{
	Aggref *aggregate = (Aggref *) node;
	Site filtered = *site;

	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, rewrite_arguments, (void *) site);
	if (aggregate->agglevelsup == 0)
	{
		filtered.is_certain &= aggregate->aggfilter == NULL;
		aggregate->args = (List *) rewrite_value(filtered, (Node *) aggregate->args);
		aggregate->aggfilter = (Expr *) rewrite_value(*site, (Node *) aggregate->aggfilter);
	}
	return false;
}

static Node *
replace_key(Node *node, List *old_and_new)
{
	if (equal(node, linitial(old_and_new)))
		return copyObjectImpl(lsecond(old_and_new));
	return expression_tree_mutator(node, replace_key, old_and_new);
}

/* The select list and HAVING may repeat a key, and must do so exactly. */
static void
rewrite_keys(const Site *site)
{
	Query *query = site_query(site);
	ListCell *cell;

	foreach (cell, query->groupClause)
	{
		Node *key = get_sortgroupclause_expr(lfirst(cell), query->targetList);

		if (!checkExprHasSubLink(key))
			continue;

		List *old_and_new = list_make2(key, rewrite_value(*site, key));

		query->targetList = (List *) replace_key((Node *) query->targetList, old_and_new);
		query->havingQual = replace_key(query->havingQual, old_and_new);
	}
}

/* Under a LIMIT, PostgreSQL computes what it does not sort by only for the rows that it returns. */
static void
rewrite_columns(Site site)
{
	Query *query = site_query(&site);
	ListCell *cell;

	site.is_certain &= !query->hasTargetSRFs;
	foreach (cell, query->targetList)
	{
		TargetEntry *column = lfirst(cell);

		if (query->limitCount == NULL || column->ressortgroupref != 0)
			column->expr = (Expr *) rewrite_value(site, (Node *) column->expr);
		else if (query->sortClause != NIL && !condition_may_fail_as_join((Node *) column->expr))
		{
			Site late = site;

			late.is_certain = false;
			column->expr = (Expr *) rewrite_value(late, (Node *) column->expr);
		}
	}
}

/* The rows for which a LATERAL subquery runs are certain only if it is all that follows them. */
static Site
site_of_lateral(Site site, List *sources, bool is_last)
{
	Query *query = site_query(&site);
	Relids left = sources_entries(sources);
	ListCell *cell;

	site.sources = sources;
	site.in_condition = true;
	site.is_certain &= is_last;
	foreach (cell, make_ands_implicit((Expr *) query->jointree->quals))
	{
		const OpExpr *test = lfirst(cell);

		if (bms_is_subset(entries_read(lfirst(cell)), left))
			site.conditions = lappend(site.conditions, lfirst(cell));
		else if (!is_opclause(test) ||
				 op_hashjoinable(test->opno, exprType(linitial(test->args))) ||
				 checkExprHasSubLink(lfirst(cell)))
			site.is_certain = false;
	}
	return site;
}

/* The entry keeps its place and its columns. An aggregate takes them from a join to its left. */
static void
rewrite_lateral(Site site, List **sources, const Node *right, bool is_last)
{
	Query *query = site_query(&site);
	List *whole = query->jointree->fromlist;
	RangeTblEntry *entry = IsA(right, RangeTblRef) ?
							   rt_fetch(((const RangeTblRef *) right)->rtindex, query->rtable) :
							   NULL;
	Query *rows;
	List *columns;

	if (entry == NULL || !entry->lateral || entry->rtekind != RTE_SUBQUERY ||
		entry->security_barrier)
		return;
	site = site_of_lateral(site, *sources, is_last);
	query->jointree->fromlist = list_copy(*sources);
	columns = aggregated_rewrite(&site, entry->subquery);
	*sources = query->jointree->fromlist;
	query->jointree->fromlist = whole;
	if (columns != NIL)
	{
		IncrementVarSublevelsUp((Node *) columns, 1, 0);
		entry->subquery = query_of_columns(NIL);
		entry->subquery->targetList = columns;
	}
	else if ((rows = picked_rewrite_lateral(&site, entry->subquery)) != NULL)
		entry->subquery = rows;
}

/* Only along the left edge of the joins, where all that an entry may refer to is on its left. */
static void
rewrite_joined_laterals(Site site, Node *node, bool is_last)
{
	JoinExpr *join = (JoinExpr *) node;
	List *left;

	check_stack_depth();
	if (!IsA(node, JoinExpr) || (join->jointype != JOIN_INNER && join->jointype != JOIN_LEFT))
		return;
	rewrite_joined_laterals(site, join->larg, false);
	left = list_make1(join->larg);
	rewrite_lateral(site, &left, join->rarg,
					is_last &&
						(join->quals == NULL || equal(join->quals, makeBoolConst(true, false))));
	join->larg = linitial(left);
}

static void
rewrite_laterals(Site site)
{
	FromExpr *from = site_query(&site)->jointree;
	List *sources = list_make1(linitial(from->fromlist));
	ListCell *cell;

	rewrite_joined_laterals(site, linitial(sources), list_length(from->fromlist) == 1);
	for_each_from (cell, from->fromlist, 1)
	{
		rewrite_lateral(site, &sources, lfirst(cell), lnext(from->fromlist, cell) == NULL);
		sources = lappend(sources, lfirst(cell));
	}
	from->fromlist = sources;
}

/* PostgreSQL keeps the order of a query's one source, which a join would not. */
static bool
must_keep_order(const Site *site, bool stops_early)
{
	const Query *query = site_query(site);
	SourceOrder order = query_source_order(site->queries);

	if (site->statement->shows_order || stops_early)
		return order != SOURCE_UNORDERED;
	return order == SOURCE_SORTED && query->sortClause == NIL && !query_is_grouped(query);
}

static void
rewrite_query(Rewriting *statement, List *queries, bool stops_early)
{
	Query *query = linitial(queries);
	Site site = {statement, queries, .is_certain = query_is_read_whole(queries)};

	if (must_keep_order(&site, stops_early))
		return;
	rewrite_laterals(site);
	if (!query->hasSubLinks)
		return;
	site.sources = list_copy(query->jointree->fromlist);
	site.conditions = conjuncts_of(query->jointree->quals);

	/* PostgreSQL tests a table's conditions before a LATERAL item sees its rows. A join may not. */
	if (!laterals_may_fail(queries))
		rewrite_where(site);
	if (!query_is_grouped(query))
	{
		rewrite_columns(site);
		return;
	}
	if (query_has_plain_groups(query))
		rewrite_keys(&site);
	rewrite_arguments((Node *) list_make2(query->targetList, query->havingQual), &site);

	/* Once it is divided, the planner merges it with the query that reads it. */
	bool has_reader = list_length(queries) > 1;

	if (has_reader && statement->may_confuse_keys)
		return;

	Query *divided = grouped_divide(query, has_reader);
	int changes = statement->changes;

	if (divided != NULL)
		rewrite_query(statement, lcons(divided, list_copy_tail(queries, 1)), false);
	if (statement->changes > changes)
		*query = *divided;
}

typedef struct Scope
{
	Rewriting *statement;
	List *queries;
	bool stops_early; /* a LIMIT or EXISTS takes only the first rows that a scan finds */
} Scope;

static bool
rewrite_queries(Node *node, const Scope *parent)
{
	Query *query = (Query *) node;
	Scope self = *parent;

	if (node != NULL && IsA(node, SubLink))
		self.stops_early = ((SubLink *) node)->subLinkType == EXISTS_SUBLINK;
	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, rewrite_queries, &self);

	self.queries = lcons(query, list_copy(self.queries));
	self.stops_early = (self.stops_early || query->limitCount != NULL) &&
					   query->sortClause == NIL && !query_is_grouped(query);
	if (query_has_plain_groups(query))
		query_expand_group_keys(query);
	query_tree_walker(query, rewrite_queries, &self, 0);

	/* A join may hash the outer rows, and so test their conditions on all of them. */
	if (query->commandType == CMD_SELECT && query->jointree->fromlist != NIL &&
		(!self.stops_early || self.statement->has_safe_filters))
		rewrite_query(self.statement, self.queries, self.stops_early);
	return false;
}

bool
subqueries_rewrite(Query *query, bool *kept_lookup)
{
	Rewriting statement = {kept_lookup, !statement_filters_may_fail(query),
						   query_shows_order(query), statement_may_confuse_keys(query)};

	rewrite_queries((Node *) query, &(Scope){&statement});
	return statement.changes > 0;
}
