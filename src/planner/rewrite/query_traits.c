#include "planner/rewrite/query_traits.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/transam.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "storage/lmgr.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "expr/guards.h"
#include "expr/safety.h"
#include "pg/compat.h"
#include "planner/rewrite/query_parts.h"
#include "scan/parquet/fdw.h"
#include "types/cast.h"
#include "types/traits.h"

/* A copy may hold the copies of earlier rewrites, so that each would double the statement. */
#define MOST_SOURCES_REREAD 16
/* In nodes. A condition doubles with each subquery that uses its column twice. */
#define LARGEST_COLUMN 2000

static bool
has_other_variables(Node *node, int *level)
{
	return node != NULL &&
		   (IsA(node, Var) ? (int) ((Var *) node)->varlevelsup != *level :
							 IsA(node, SubLink) || IsA(node, Aggref) || IsA(node, GroupingFunc) ||
								 IsA(node, WindowFunc) ||
								 expression_tree_walker(node, has_other_variables, level));
}

bool
is_of_level(Node *node, int level)
{
	return contain_vars_of_level(node, level) && !has_other_variables(node, &level);
}

Bitmapset *
entries_read(Node *condition)
{
	Bitmapset *entries = NULL;
	ListCell *cell;

	foreach (cell, pull_vars_of_level(condition, 0))
		entries = bms_add_member(entries, (int) lfirst_node(Var, cell)->varno);
	return entries;
}

bool
reads_only_entry(Node *condition, int index)
{
	return bms_equal(entries_read(condition), bms_make_singleton(index));
}

bool
node_is_strict(Node *node)
{
	return IsA(node, TargetEntry) || IsA(node, RelabelType) || IsA(node, CoerceViaIO) ||
		   (IsA(node, OpExpr) && op_strict(((OpExpr *) node)->opno)) ||
		   (IsA(node, FuncExpr) && func_strict(((FuncExpr *) node)->funcid));
}

/* All zero if the table has been dropped. */
static FormData_pg_class
class_of(Oid table)
{
	HeapTuple tuple = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
	FormData_pg_class row = {0};

	if (HeapTupleIsValid(tuple))
	{
		memcpy(&row, GETSTRUCT(tuple), CLASS_TUPLE_SIZE);
		ReleaseSysCache(tuple);
	}
	return row;
}

/* Without locks, find_all_inheritors would fail on a child that is dropped meanwhile. */
List *
entry_tables(const RangeTblEntry *entry)
{
	List *tables = list_make1_oid(entry->relid);

	for (int i = 0; entry->inh && i < list_length(tables); i++)
	{
		FormData_pg_class parent = class_of(list_nth_oid(tables, i));
		List *children =
			parent.relhassubclass ? find_inheritance_children(parent.oid, NoLock) : NIL;

		/* Only a partition is sure to have one parent. */
		tables = parent.relkind == RELKIND_PARTITIONED_TABLE ?
					 list_concat(tables, children) :
					 list_concat_unique_oid(tables, children);
	}
	return tables;
}

Relation
table_open_unless_busy(Oid table)
{
	if (!ConditionalLockRelationOid(table, AccessShareLock))
		return NULL;

	Relation relation = try_table_open(table, NoLock);

	if (relation == NULL)
		UnlockRelationOid(table, AccessShareLock);
	return relation;
}

/* A sequence has no snapshot, and another wrapper may run a program or ask a server each time. */
static bool
reads_repeatably(Oid table)
{
	char kind = get_rel_relkind(table);

	if (kind != RELKIND_FOREIGN_TABLE)
		return kind != RELKIND_SEQUENCE;

	Relation relation = table_open_unless_busy(table);
	bool is_ours = relation != NULL && fdw_owns_table(table);

	if (relation != NULL)
		table_close(relation, AccessShareLock);
	return is_ours;
}

bool
entry_reads_repeatably(const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach (cell, entry_tables(entry))
		if (!reads_repeatably(lfirst_oid(cell)))
			return false;
	return entry->tablesample == NULL;
}

static bool
has_variables(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, Var) || IsA(node, SubLink) || IsA(node, CaseTestExpr) || IsA(node, Aggref) ||
			IsA(node, WindowFunc) || IsA(node, Param) || IsA(node, ReturningExpr) ||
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

bool
is_folded_list(List *expressions)
{
	return !has_variables((Node *) expressions, NULL) &&
		   !contain_mutable_functions((Node *) expressions);
}

bool
depends_on_row(Node *value)
{
	return contain_vars_of_level(value, 0) || contain_aggs_of_level(value, 0) ||
		   contain_windowfuncs(value) || checkExprHasSubLink(value);
}

static bool
is_null_constant(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Const))
		return ((Const *) node)->constisnull;
	return node != NULL && (IsA(node, List) || node_is_strict(node)) &&
		   expression_tree_walker(node, is_null_constant, NULL);
}

/* Does it still depend on the row once the planner has dropped the parts that constants decide? */
static bool
survives_folding(Node *node, void *unused)
{
	const CaseExpr *choice = (const CaseExpr *) node;
	ListCell *cell;

	check_stack_depth();
	if (node == NULL)
		return false;
	if (IsA(node, Var) || IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, WindowFunc) ||
		IsA(node, SubLink))
		return depends_on_row(node);
	if (IsA(node, CoalesceExpr))
		return survives_folding(linitial(((CoalesceExpr *) node)->args), NULL);
	if (IsA(node, CaseExpr))
		return survives_folding((Node *) choice->arg, NULL) ||
			   survives_folding((Node *) linitial_node(CaseWhen, choice->args)->expr, NULL);
	if (!IsA(node, BoolExpr) && !IsA(node, RowExpr))
		return !(node_is_strict(node) && is_null_constant(node, NULL)) &&
			   expression_tree_walker(node, survives_folding, NULL);

	/* One constant may decide an AND or an OR, and a reader may take one field of a row. */
	foreach (cell, IsA(node, RowExpr) ? ((RowExpr *) node)->args : ((BoolExpr *) node)->args)
		if (!survives_folding(lfirst(cell), NULL))
			return false;
	return true;
}

bool
column_may_be_constant(const TargetEntry *column)
{
	return !survives_folding((Node *) column->expr, NULL);
}

bool
query_has_constant_column(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->targetList)
		if (column_may_be_constant(lfirst(cell)))
			return true;
	return false;
}

bool
constant_bigint(Node *expression, int64 *value)
{
	const Const *constant;

	if (!is_folded_list(list_make1(expression)))
		return false;
	constant = (const Const *) eval_const_expressions(NULL, expression);
	if (!IsA(constant, Const) || constant->consttype != INT8OID || constant->constisnull)
		return false;
	*value = DatumGetInt64(constant->constvalue);
	return true;
}

static bool
allows_one_row(const SubLink *link)
{
	return link->subLinkType == EXPR_SUBLINK || link->subLinkType == ROWCOMPARE_SUBLINK;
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
	return (IsA(node, SubLink) ? allows_one_row((SubLink *) node) :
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
is_computed_once(const CommonTableExpr *cte, int readers)
{
	return cte->ctematerialized == CTEMaterializeAlways ||
		   (cte->ctematerialized == CTEMaterializeDefault && readers > 1);
}

/* Does one of the queries have the CTE in its FROM clause, and need all its rows? */
static bool
cte_is_read_whole(const CommonTableExpr *cte, List *queries)
{
	ListCell *cell;

	for (; queries != NIL; queries = list_copy_tail(queries, 1))
		foreach (cell, linitial_node(Query, queries)->rtable)
		{
			const RangeTblEntry *entry = lfirst(cell);

			if (entry->rtekind == RTE_CTE &&
				query_cte(list_nth(queries, (int) entry->ctelevelsup), entry) == cte &&
				query_is_read_whole(queries))
				return true;
		}
	return false;
}

typedef struct FailureSearch
{
	List *queries; /* the current one first */
	List **ctes;   /* those that were searched */
} FailureSearch;

static bool part_may_fail(Node *node, FailureSearch *search);

/* Even one that is computed once computes only the rows that a reader asks for. */
static bool
cte_may_fail(const RangeTblEntry *entry, const FailureSearch *search)
{
	FailureSearch around = {list_copy_tail(search->queries, (int) entry->ctelevelsup),
							search->ctes};
	CommonTableExpr *cte = query_cte(linitial(around.queries), entry);

	if (cte == NULL || cte->cterecursive)
		return true;
	if (list_member_ptr(*search->ctes, cte) ||
		(is_computed_once(cte, cte->cterefcount) && cte_is_read_whole(cte, search->queries)))
		return false;
	*search->ctes = lappend(*search->ctes, cte);
	return part_may_fail(cte->ctequery, &around);
}

static bool
parts_may_fail(Query *query, FailureSearch search)
{
	ListCell *cell;

	foreach (cell, query->windowClause)
	{
		const WindowClause *window = lfirst(cell);

		if (frame_offsets_may_fail(window->startOffset, window->endOffset))
			return true;
	}
	return query_tree_walker(query, part_may_fail, &search,
							 QTW_EXAMINE_RTES_BEFORE | QTW_IGNORE_JOINALIASES);
}

static bool
part_may_fail(Node *node, FailureSearch *search)
{
	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	if (node == NULL || IsA(node, RangeTblRef))
		return false;
	if (IsA(node, Query))
		return parts_may_fail(
			(Query *) node, (FailureSearch){lcons(node, list_copy(search->queries)), search->ctes});
	if (IsA(node, RangeTblEntry))
		return entry->rtekind == RTE_CTE && cte_may_fail(entry, search);

	if (is_folded(node))
		return false;
	if (!IsA(node, FromExpr) && !IsA(node, JoinExpr) && !IsA(node, SetOperationStmt) &&
		!IsA(node, CommonTableExpr) && expression_node_may_fail(node))
		return true;
	return expression_tree_walker(without_guarded_divisions(node), part_may_fail, search);
}

bool
query_may_fail(Query *query, List *parents)
{
	return part_may_fail((Node *) query, &(FailureSearch){parents, &(List *){NIL}});
}

bool
laterals_may_fail(List *queries)
{
	ListCell *cell;

	for (List *around = queries; around != NIL; around = list_copy_tail(around, 1))
		foreach (cell, linitial_node(Query, around)->rtable)
		{
			RangeTblEntry *entry = lfirst(cell);
			FailureSearch search = {around, &(List *){NIL}};

			if (entry->lateral && !list_member_ptr(queries, entry->subquery) &&
				range_table_entry_walker(entry, part_may_fail, &search, 0))
				return true;
		}
	return false;
}

bool
query_has_plain_groups(const Query *query)
{
	ListCell *cell;

	foreach (cell, query->havingQual != NULL ? query->groupClause : NIL)
	{
		Node *key = get_sortgroupclause_expr(lfirst(cell), query->targetList);
		Oid type = getBaseType(exprType(key));

		if ((type_traits(type) == NULL && !type_is_enum(type)) ||
			(OidIsValid(exprCollation(key)) && !get_collation_isdeterministic(exprCollation(key))))
			return false;
	}
	return query->groupingSets == NIL;
}

bool
query_is_correlated(Query *query, int levels)
{
	for (int level = 1; level <= levels; level++)
		if (contain_vars_of_level((Node *) query, level) ||
			contain_aggs_of_level((Node *) query, level))
			return true;
	return false;
}

bool
query_is_grouped(const Query *query)
{
	return query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL ||
		   query->havingQual != NULL;
}

bool
query_only_selects(const Query *query)
{
	return query->setOperations == NULL && query->cteList == NIL && !query_is_grouped(query) &&
		   !query->hasWindowFuncs && !query->hasTargetSRFs && !query->hasDistinctOn &&
		   query->limitOffset == NULL && query->limitCount == NULL;
}

static bool
entry_has_indexes(const RangeTblEntry *entry)
{
	ListCell *cell;

	foreach (cell, entry_tables(entry))
		if (class_of(lfirst_oid(cell)).relhasindex)
			return true;
	return false;
}

/* The query of a subquery, or of a CTE that the planner will merge, and those around it; or NIL. */
static List *
merged_queries(const RangeTblEntry *entry, List *queries)
{
	if (entry->rtekind == RTE_SUBQUERY)
		return lcons(entry->subquery, list_copy(queries));
	if (entry->rtekind != RTE_CTE)
		return NIL;
	queries = list_copy_tail(queries, (int) entry->ctelevelsup);

	const CommonTableExpr *cte = query_cte(linitial(queries), entry);

	return cte == NULL || cte->cterecursive || is_computed_once(cte, cte->cterefcount) ?
			   NIL :
			   lcons(cte->ctequery, queries);
}

bool
query_has_indexes(List *queries)
{
	ListCell *cell;

	check_stack_depth();
	foreach (cell, linitial_node(Query, queries)->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);
		List *merged = merged_queries(entry, queries);

		if (entry->rtekind == RTE_RELATION ? entry_has_indexes(entry) :
											 merged != NIL && query_has_indexes(merged))
			return true;
	}
	return false;
}

typedef struct ColumnTrace
{
	List *queries; /* the current one first */
	int *nodes;	   /* met so far */
} ColumnTrace;

static bool search_column(ColumnTrace search, AttrNumber number);

/* An aggregate or a window is computed before any condition on it. */
static bool
value_resists(Node *node, ColumnTrace *search)
{
	const Var *column = (const Var *) node;

	if (node == NULL || IsA(node, Aggref) || IsA(node, WindowFunc) || is_folded(node))
		return false;
	if (++*search->nodes > LARGEST_COLUMN)
		return true;
	if (!IsA(node, Var))
		return expression_node_may_fail(node) ||
			   expression_tree_walker(without_guarded_divisions(node), value_resists, search);

	List *queries = list_copy_tail(search->queries, (int) column->varlevelsup);
	const RangeTblEntry *entry = rt_fetch(column->varno, linitial_node(Query, queries)->rtable);
	List *merged = merged_queries(entry, queries);

	if (merged != NIL)
		return column->varattno <= 0 ||
			   search_column((ColumnTrace){merged, search->nodes}, column->varattno);
	if (entry->rtekind == RTE_JOIN && column->varattno > 0)
		return value_resists(list_nth(entry->joinaliasvars, column->varattno - 1),
							 &(ColumnTrace){queries, search->nodes});
	return entry->rtekind != RTE_RELATION && entry->rtekind != RTE_CTE;
}

static bool
search_column(ColumnTrace search, AttrNumber number)
{
	Query *query = linitial(search.queries);
	Node *value = (Node *) get_tle_by_resno(query->targetList, number)->expr;
	ListCell *cell;

	check_stack_depth();
	if (query->setOperations == NULL)
		return value_resists(compat_expand_group_keys(query, value), &search);
	foreach (cell, query->rtable)
	{
		List *branch = merged_queries(lfirst(cell), search.queries);

		if (branch != NIL && search_column((ColumnTrace){branch, search.nodes}, number))
			return true;
	}
	return false;
}

bool
column_resists_conditions(List *queries, AttrNumber number)
{
	return search_column((ColumnTrace){queries, &(int){0}}, number);
}

typedef struct Rereading
{
	List *queries;	 /* the current one first */
	int new_readers; /* that a CTE will know of */
	int *sources;
} Rereading;

static bool resists_second_reading(Node *node, Rereading *reading);

/* Which rows a LIMIT keeps, or what a window makes of them, may depend on how ties fall. */
static bool
query_resists_second_reading(Query *query, Rereading reading)
{
	return query->limitCount != NULL || query->limitOffset != NULL || query->hasDistinctOn ||
		   query->hasWindowFuncs ||
		   query_tree_walker(query, resists_second_reading, &reading, QTW_EXAMINE_RTES_BEFORE);
}

static bool
resists_second_reading(Node *node, Rereading *reading)
{
	const RangeTblEntry *entry = (const RangeTblEntry *) node;

	if (node != NULL && IsA(node, Query))
		return query_resists_second_reading((Query *) node,
											(Rereading){lcons(node, list_copy(reading->queries)),
														reading->new_readers, reading->sources});
	if (node == NULL || !IsA(node, RangeTblEntry))
		return expression_tree_walker(node, resists_second_reading, reading);
	if (entry->rtekind == RTE_SUBQUERY)
		return entry->lateral && entry->subquery->jointree->fromlist != NIL;
	if (entry->rtekind != RTE_JOIN && entry->inFromCl && ++*reading->sources > MOST_SOURCES_REREAD)
		return true;
	if (entry->rtekind == RTE_CTE)
	{
		Rereading around = {list_copy_tail(reading->queries, (int) entry->ctelevelsup), 0,
							reading->sources};
		const CommonTableExpr *cte = query_cte(linitial(around.queries), entry);

		return !is_computed_once(cte, cte->cterefcount + reading->new_readers) &&
			   resists_second_reading(cte->ctequery, &around);
	}
	return entry->rtekind == RTE_RELATION && !entry_reads_repeatably(entry);
}

bool
query_can_be_read_again(Query *copy, List *queries)
{
	return !parts_may_fail(copy, (FailureSearch){queries, &(List *){NIL}}) &&
		   !query_resists_second_reading(copy, (Rereading){queries, 1, &(int){0}});
}

bool
subquery_can_be_repeated(Query *subquery, List *parents)
{
	return !resists_second_reading((Node *) subquery, &(Rereading){parents, 0, &(int){0}});
}

static bool
is_equated(Node *node, Var *column)
{
	const OpExpr *test = (const OpExpr *) node;

	if (is_opclause(node) && op_mergejoinable(test->opno, exprType(linitial(test->args))) &&
		list_member(pull_vars_of_level(node, 0), column))
		return true;
	return expression_tree_walker(node, is_equated, column);
}

/* False unless only a sort of all its rows can put the query in the order of this expression. */
static bool
needs_sort(const Query *query, Node *key)
{
	const Var *column = (const Var *) key;

	if (!IsA(key, Var) || column->varlevelsup > 0 || column->varattno <= 0)
		return contain_aggs_of_level(key, 0);

	const RangeTblEntry *entry = rt_fetch(column->varno, query->rtable);

	if (is_equated((Node *) query->jointree, (Var *) key))
		return false;
	if (entry->rtekind == RTE_SUBQUERY)
		return entry->subquery->sortClause == NIL && entry->subquery->distinctClause == NIL &&
			   !entry->subquery->hasWindowFuncs &&
			   IsA(get_tle_by_resno(entry->subquery->targetList, column->varattno)->expr, Aggref);
	return entry->rtekind == RTE_RELATION && !has_subclass(entry->relid) &&
		   !entry_has_indexes(entry);
}

static bool
limit_spares_no_row(const Query *query)
{
	int64 count;

	return query->limitCount == NULL ||
		   (query->sortClause != NIL && constant_bigint(query->limitCount, &count) && count > 0 &&
			needs_sort(query,
					   get_sortgroupclause_expr(linitial(query->sortClause), query->targetList)));
}

static bool
has_conditional_part(Node *node, void *unused)
{
	return node != NULL &&
		   (IsA(node, CaseExpr) || IsA(node, CoalesceExpr) || IsA(node, BoolExpr) ||
			IsA(node, SubLink) || IsA(node, WindowFunc) || IsA(node, RowCompareExpr) ||
			(IsA(node, Aggref) && ((Aggref *) node)->aggfilter != NULL) ||
			expression_tree_walker(node, has_conditional_part, NULL));
}

/* Does it compute every row of its one subquery, and for each row all the columns that it uses? */
static bool
reads_subquery_whole(const Query *query)
{
	const List *sources = query->jointree->fromlist;

	return (query->commandType == CMD_SELECT || query->commandType == CMD_INSERT) &&
		   !query->hasSubLinks && query->cteList == NIL && list_length(sources) == 1 &&
		   IsA(linitial(sources), RangeTblRef) && query->jointree->quals == NULL &&
		   query->havingQual == NULL && !query->hasTargetSRFs && query->limitCount == NULL &&
		   !has_conditional_part((Node *) query->targetList, NULL);
}

/* The planner moves such a part of HAVING to WHERE. */
static bool
has_condition_on_keys(Node *having)
{
	ListCell *cell;

	check_stack_depth();
	if (!is_andclause(having) && !is_orclause(having) && !is_notclause(having))
		return having != NULL && !contain_aggs_of_level(having, 0) && !checkExprHasSubLink(having);
	foreach (cell, ((BoolExpr *) having)->args)
		if (has_condition_on_keys(lfirst(cell)))
			return true;
	return false;
}

bool
query_is_read_whole(List *queries)
{
	ListCell *cell;

	if (has_condition_on_keys(linitial_node(Query, queries)->havingQual))
		return false;
	for_each_from (cell, queries, 1)
		if (!reads_subquery_whole(lfirst(cell)))
			return false;
	return limit_spares_no_row(linitial(queries));
}

static bool
gives_at_most_one_row(const Query *query)
{
	int64 count;

	if (query->limitCount != NULL && query->limitOption != LIMIT_OPTION_WITH_TIES &&
		constant_bigint(query->limitCount, &count) && count <= 1)
		return true;
	return query->hasAggs && query->groupClause == NIL && query->groupingSets == NIL &&
		   !query->hasTargetSRFs;
}

bool
link_may_find_second_row(const SubLink *link)
{
	return allows_one_row(link) && contain_vars_of_level(link->subselect, 1) &&
		   !gives_at_most_one_row(castNode(Query, link->subselect));
}

static bool
may_find_second_row(Node *node, void *unused)
{
	return node != NULL && ((IsA(node, SubLink) && link_may_find_second_row((SubLink *) node)) ||
							expression_tree_walker(node, may_find_second_row, NULL));
}

static bool
filters_may_fail(Node *node, List *unfiltered)
{
	Query *query = (Query *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return condition_may_fail_as_join(query->havingQual) ||
			   (!list_member_ptr(unfiltered, query) &&
				condition_may_fail_as_join((Node *) query->targetList)) ||
			   may_find_second_row((Node *) query->jointree, NULL) ||
			   query_tree_walker(query, filters_may_fail, unfiltered, 0);
	if ((IsA(node, FromExpr) && condition_may_fail_as_join(((FromExpr *) node)->quals)) ||
		(IsA(node, JoinExpr) && condition_may_fail_as_join(((JoinExpr *) node)->quals)) ||
		(IsA(node, RangeTblFunction) && condition_may_fail(((RangeTblFunction *) node)->funcexpr)))
		return true;
	return expression_tree_walker(node, filters_may_fail, unfiltered);
}

/* The entry of its one FROM item that is not LATERAL, or NULL. */
static const RangeTblEntry *
only_source(const Query *query)
{
	Bitmapset *entries = sources_entries(query->jointree->fromlist);
	const RangeTblEntry *source = NULL;

	for (int index = -1; (index = bms_next_member(entries, index)) >= 0;)
	{
		const RangeTblEntry *entry = rt_fetch(index, query->rtable);

		if (entry->rtekind == RTE_JOIN || entry->lateral)
			continue;
		if (source != NULL)
			return NULL;
		source = entry;
	}
	return source;
}

bool
statement_filters_may_fail(Query *statement)
{
	List *unfiltered = list_make1(statement);
	const RangeTblEntry *source;

	while (reads_subquery_whole(llast(unfiltered)) &&
		   (source = only_source(llast(unfiltered))) != NULL && source->rtekind == RTE_SUBQUERY)
		unfiltered = lappend(unfiltered, source->subquery);
	return filters_may_fail((Node *) statement, unfiltered);
}

static bool
has_failing_virtual_column(Oid relation)
{
	Relation table = table_open(relation, NoLock);
	TupleDesc columns = RelationGetDescr(table);
	bool may_fail = false;

	for (int i = 0; i < columns->natts; i++)
		if (compat_is_virtual(TupleDescAttr(columns, i)))
		{
			Node *value = build_column_default(table, i + 1);

			may_fail |= condition_may_fail(value) || !survives_folding(value, NULL);
		}
	table_close(table, NoLock);
	return may_fail;
}

static bool
reads_failing_virtual_column(List *queries, void *unused)
{
	ListCell *cell;

	foreach (cell, linitial_node(Query, queries)->rtable)
	{
		const RangeTblEntry *entry = lfirst(cell);

		if (entry->rtekind == RTE_RELATION && entry->inFromCl &&
			has_failing_virtual_column(entry->relid))
			return true;
	}
	return false;
}

bool
statement_columns_may_fail(Query *statement)
{
	return statement_visit_queries(statement, reads_failing_virtual_column, NULL);
}

static bool
has_recursion(List *queries, void *unused)
{
	return linitial_node(Query, queries)->hasRecursive;
}

static bool
takes_first_rows(List *queries, void *unused)
{
	const Query *query = linitial(queries);

	return query->limitCount != NULL && query->sortClause == NIL && !query_is_grouped(query);
}

bool
statement_may_cut_recursion(Query *statement)
{
	return statement_visit_queries(statement, has_recursion, NULL) &&
		   statement_visit_queries(statement, takes_first_rows, NULL);
}

static bool
may_confuse_keys(List *queries, void *unused)
{
	const Query *query = linitial(queries);

	return query->groupingSets != NIL && query->groupClause != NIL &&
		   !compat_has_group_entry(query);
}

bool
statement_may_confuse_keys(Query *statement)
{
	return statement_visit_queries(statement, may_confuse_keys, NULL);
}

static bool
may_confuse_computed_keys(List *queries, void *unused)
{
	const Query *query = linitial(queries);
	ListCell *cell;

	foreach (cell, may_confuse_keys(queries, NULL) ? query->groupClause : NIL)
		if (!IsA(get_sortgroupclause_expr(lfirst(cell), query->targetList), Var))
			return true;
	return false;
}

bool
statement_may_confuse_computed_keys(Query *statement)
{
	return statement_visit_queries(statement, may_confuse_computed_keys, NULL);
}

/* Of the built-in aggregates, those that give a number do not care. A user's first(x) may. */
static bool
aggregate_shows_order(Node *call, Oid function)
{
	Oid type = exprType(call);

	return function >= FirstGenbkiObjectId ||
		   (expression_node_may_fail(call) && !type_is_integer(type) && type != NUMERICOID &&
			type != FLOAT8OID && type != FLOAT4OID && type != INTERVALOID);
}

static bool
window_shows_order(WindowFunc *call, const Query *query)
{
	const WindowClause *window = list_nth(query->windowClause, (int) call->winref - 1);

	return window->orderClause == NIL && window->partitionClause == NIL &&
		   (!call->winagg || (window->frameOptions & FRAMEOPTION_ROWS) != 0 ||
			aggregate_shows_order((Node *) call, call->winfnoid));
}

static bool
search_for_order(Node *node, Query *query)
{
	const Aggref *aggregate = (const Aggref *) node;
	const SubLink *link = (const SubLink *) node;

	if (node == NULL)
		return false;
	if (IsA(node, Query))
		return query_shows_order((Query *) node);
	return (IsA(node, Aggref) && aggregate->aggorder == NIL &&
			aggregate_shows_order(node, aggregate->aggfnoid)) ||
		   (IsA(node, WindowFunc) && window_shows_order((WindowFunc *) node, query)) ||
		   (IsA(node, SubLink) && link->subLinkType == ARRAY_SUBLINK &&
			castNode(Query, link->subselect)->sortClause == NIL) ||
		   expression_tree_walker(node, search_for_order, query);
}

bool
query_shows_order(Query *query)
{
	return query_tree_walker(query, search_for_order, query, 0);
}

SourceOrder
query_source_order(List *queries)
{
	const RangeTblEntry *source = only_source(linitial(queries));
	Query *rows;

	check_stack_depth();
	if (source == NULL || source->rtekind == RTE_RELATION || source->self_reference)
		return SOURCE_UNORDERED;
	if (source->rtekind == RTE_CTE)
	{
		queries = list_copy_tail(queries, (int) source->ctelevelsup);
		rows = castNode(Query, query_cte(linitial(queries), source)->ctequery);
	}
	else if (source->rtekind == RTE_SUBQUERY)
		rows = source->subquery;
	else
		return SOURCE_LISTED;

	if (rows->sortClause != NIL)
		return SOURCE_SORTED;
	if (query_is_grouped(rows))
		return SOURCE_UNORDERED;
	if (rows->hasTargetSRFs || rows->setOperations != NULL)
		return SOURCE_LISTED;
	return query_source_order(lcons(rows, list_copy(queries)));
}
