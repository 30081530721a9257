#include "planner/rewrite/cte_keys.h"

#include "access/table.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "pg/compat.h"
#include "pg/nodes.h"
#include "planner/rewrite/cte_readers.h"
#include "planner/rewrite/query_parts.h"
#include "planner/rewrite/query_traits.h"
#include "scan/parquet/fdw.h"

/* The small tables are read once more, so the largest must have this many times their rows. */
#define LEAST_SIZE_RATIO 10.0
/* A partition's files are not opened to count their rows: the planner may yet prune it. */
#define GUESSED_PARTITION_ROWS 1e6

/* A table whose keys are all that one reader can match. */
typedef struct KeySource
{
	const Query *query;
	RangeTblEntry *table;
	OpExpr *equality; /* the CTE's column is on the left; both sides refer to a first entry */
	List *conditions;
} KeySource;

static double
estimate_rows(const Query *query, RangeTblEntry *entry)
{
	double sum = 0;
	ListCell *cell;

	foreach (cell, entry_tables(entry))
	{
		Relation table = table_open_unless_busy(lfirst_oid(cell));

		if (table == NULL)
			continue;

		BlockNumber pages;
		double rows = table->rd_rel->reltuples;
		double visible;

		if (RELKIND_HAS_TABLE_AM(table->rd_rel->relkind))
			estimate_rel_size(table, NULL, &pages, &rows, &visible);
		else if (rows < 0 && fdw_owns_table(lfirst_oid(cell)))
			rows = lfirst_oid(cell) == entry->relid ?
					   fdw_estimate_rows(table, compat_entry_user(query, entry)) :
					   GUESSED_PARTITION_ROWS;
		if (table->rd_rel->relkind != RELKIND_PARTITIONED_TABLE)
			sum += Max(rows, 0);
		table_close(table, AccessShareLock);
	}
	return sum;
}

static bool
has_larger_table(Node *node, double *rows)
{
	ListCell *cell;

	if (node == NULL || !IsA(node, Query))
		return expression_tree_walker(node, has_larger_table, rows);
	foreach (cell, ((Query *) node)->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION &&
			lfirst_node(RangeTblEntry, cell)->inFromCl &&
			estimate_rows((Query *) node, lfirst(cell)) >= *rows)
			return true;
	return query_tree_walker((Query *) node, has_larger_table, rows, 0);
}

static bool
can_repeat(Node *condition, int index)
{
	return reads_only_entry(condition, index) && is_of_level(condition, 0) &&
		   !condition_may_fail(condition) && !contain_volatile_functions(condition);
}

static const Var *
operand_column(const OpExpr *test, int side)
{
	const Var *column = (const Var *) expression_without_relabeling(list_nth(test->args, side));

	return IsA(column, Var) && column->varlevelsup == 0 && column->varattno > 0 ? column : NULL;
}

/* NULL unless the condition joins the reader's column to a table that has conditions of its own. */
static KeySource *
source_of(const CteReference *reference, AttrNumber number, const OpExpr *test)
{
	if (!is_opclause(test) || list_length(test->args) != 2 || operand_column(test, 0) == NULL ||
		operand_column(test, 1) == NULL)
		return NULL;

	int side = (int) operand_column(test, 0)->varno == reference->index ? 0 : 1;
	const Var *column = operand_column(test, side);
	int index = (int) operand_column(test, 1 - side)->varno;
	KeySource source = {reference->query, rt_fetch(index, reference->query->rtable),
						(OpExpr *) over_first_entry((Node *) test)};
	ListCell *cell;

	if ((int) column->varno != reference->index || column->varattno != number ||
		source.table->rtekind != RTE_RELATION || source.table->securityQuals != NIL ||
		!entry_reads_repeatably(source.table) || !op_strict(test->opno) ||
		!op_hashjoinable(test->opno, exprType(linitial(test->args))) ||
		condition_may_fail((Node *) test) || (side == 1 && !commute_clause(source.equality)))
		return NULL;
	foreach (cell, reference->all_conditions)
		if (can_repeat(lfirst(cell), index))
			source.conditions = lappend(source.conditions, over_first_entry(lfirst(cell)));
	return source.conditions != NIL ? memcpy(palloc(sizeof(source)), &source, sizeof(source)) :
									  NULL;
}

static bool
compare_alike(const OpExpr *a, const OpExpr *b)
{
	return a->opno == b->opno && a->inputcollid == b->inputcollid &&
		   exprType(lsecond(a->args)) == exprType(lsecond(b->args)) &&
		   exprCollation(lsecond(a->args)) == exprCollation(lsecond(b->args));
}

/* One for each reader, or NIL. */
static List *
find_sources(List *references, AttrNumber column)
{
	List *sources = NIL;
	ListCell *cell;

	foreach (cell, references)
	{
		const CteReference *reference = lfirst(cell);
		KeySource *source = NULL;

		for (int i = 0; source == NULL && i < list_length(reference->all_conditions); i++)
			source = source_of(reference, column, list_nth(reference->all_conditions, i));
		if (source == NULL)
			return NIL;
		sources = lappend(sources, source);
		if (!compare_alike(source->equality, ((KeySource *) linitial(sources))->equality))
			return NIL;
	}
	return sources;
}

static Query *
select_keys(const KeySource *source)
{
	Query *keys = query_of_table(source->query, source->table);

	keys->jointree->quals = (Node *) make_ands_explicit(source->conditions);
	query_add_column(keys, lsecond(source->equality->args));
	return keys;
}

Expr *
cte_key_condition(Query *owner, List *references, AttrNumber column)
{
	List *sources = find_sources(references, column);
	List *branches = NIL;
	double rows = 0;
	ListCell *cell;

	foreach (cell, sources)
	{
		const KeySource *source = lfirst(cell);

		branches = lappend(branches, select_keys(source));
		rows += LEAST_SIZE_RATIO * estimate_rows(source->query, source->table);
	}
	if (sources == NIL || !has_larger_table((Node *) owner, &rows))
		return NULL;
	return make_in(((KeySource *) linitial(sources))->equality, query_union_all(branches));
}
