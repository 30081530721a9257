/* What a rewrite must know of a query and its parts before it moves or repeats them. */
#ifndef SIEVE_PLANNER_REWRITE_QUERY_TRAITS_H
#define SIEVE_PLANNER_REWRITE_QUERY_TRAITS_H

#include "postgres.h"

#include "nodes/parsenodes.h"
#include "utils/relcache.h"

/* Has it columns of this level, and no others, nor a subquery, an aggregate or a window? */
extern bool is_of_level(Node *node, int level);
/* Are its columns of the current level all from this entry? It must have some. */
extern bool reads_only_entry(Node *condition, int index);
/* The indexes of the entries whose columns it has, at the current level. */
extern Bitmapset *entries_read(Node *condition);
/* Is it NULL if one of its arguments is? Looks at the node alone. */
extern bool node_is_strict(Node *node);
/* Will the planner make constants of them? */
extern bool is_folded_list(List *expressions);
/* Has it a column or an aggregate of the current level, a window or a subquery? */
extern bool depends_on_row(Node *value);
/*
 * Might the planner make a constant of the column? If a rewrite let it merge the query with a
 * reader, it would compute "1 / column" at once, even in an arm of a CASE that no row takes.
 */
extern bool column_may_be_constant(const TargetEntry *column);
extern bool query_has_constant_column(const Query *query);
/* False unless the planner will make it a constant that is not NULL. */
extern bool constant_bigint(Node *expression, int64 *value);

/*
 * The Oids of the entry's table and of its children. Those are not locked, and may be gone: a query
 * must neither wait for a partition that the planner will prune, nor keep a lock on it.
 */
extern List *entry_tables(const RangeTblEntry *entry);
/* NULL if it is gone, or if its lock would take a wait. Close it with AccessShareLock. */
extern Relation table_open_unless_busy(Oid table);
extern bool entry_reads_repeatably(const RangeTblEntry *entry);

/* Does not look inside subqueries. */
extern bool condition_may_fail(Node *condition);
/* The same, once the results of its subqueries have taken their places. */
extern bool condition_may_fail_as_join(Node *condition);
/* "parents" are the queries around it, the nearest first. */
extern bool query_may_fail(Query *query, List *parents);
/* Could a condition on a column of the first query fail, or grow huge, on its way to the tables? */
extern bool column_resists_conditions(List *queries, AttrNumber number);
/* Could a LATERAL item of the first query fail, or one of the queries around it? */
extern bool laterals_may_fail(List *queries);
/* Has it a column or an aggregate of one of so many queries around it? */
extern bool query_is_correlated(Query *query, int levels);
extern bool query_is_grouped(const Query *query);
/*
 * False with grouping sets, or if HAVING may tell apart the keys of one group. Version 18 then
 * needs the query in its own form, to keep such a condition from moving to WHERE.
 */
extern bool query_has_plain_groups(const Query *query);
/* Is it only FROM, WHERE and a select list, with perhaps an order or a plain DISTINCT? */
extern bool query_only_selects(const Query *query);
/* Has a table in the FROM clause of the first query an index? The others are around it. */
extern bool query_has_indexes(List *queries);
/* For a copy of parts of the first query of the list: the same rows again, cheaply and no error? */
extern bool query_can_be_read_again(Query *copy, List *queries);
/* Would copies of it give the same rows, if its CTEs do not know of them? */
extern bool subquery_can_be_repeated(Query *subquery, List *parents);
/* Is it certain that PostgreSQL computes all rows of the first query? The others are around it. */
extern bool query_is_read_whole(List *queries);

/* Is it a scalar subquery that may raise that error for one outer row, and not for another? */
extern bool link_may_find_second_row(const SubLink *link);
/* Could a condition anywhere in it fail, or a column of a subquery that a condition may read? */
extern bool statement_filters_may_fail(Query *statement);
/*
 * Has one of its tables a virtual generated column that could fail, or be constant? The planner has
 * yet to put in the expression, so the other tests here take it for a stored column.
 */
extern bool statement_columns_may_fail(Query *statement);
/* Has it a recursive CTE that may have no end but for a LIMIT? */
extern bool statement_may_cut_recursion(Query *statement);
/*
 * Has it grouping sets before version 18? The planner then takes two keys that it finds equal for
 * one, and does not sort by a key that it finds constant, though a set makes either NULL. So it
 * must learn no more of the keys than it does in PostgreSQL's plan.
 */
extern bool statement_may_confuse_keys(Query *statement);
/* The same, for keys that are not plain columns. */
extern bool statement_may_confuse_computed_keys(Query *statement);
/* Has it, at any level, a value that may show the order of rows, as array_agg does? */
extern bool query_shows_order(Query *query);

typedef enum SourceOrder
{
	SOURCE_UNORDERED, /* a table, a join or groups */
	SOURCE_LISTED,	  /* by a function, VALUES or UNION ALL */
	SOURCE_SORTED,	  /* by the ORDER BY of a subquery, a view or a CTE */
} SourceOrder;

/* The order in which the first query gets its rows. The others are around it. */
extern SourceOrder query_source_order(List *queries);

#endif
