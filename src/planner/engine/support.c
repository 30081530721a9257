/* Which nodes the engine can run. */
#include "planner/engine/engine_plan.h"

#include "catalog/pg_aggregate.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "engine/cells.h"
#include "engine/range_keys.h"
#include "expr/aggregates/aggregates.h"
#include "expr/safety.h"
#include "pg/compat.h"
#include "pg/nodes.h"
#include "pg/settings.h"
#include "planner/hazards.h"
#include "planner/keys.h"
#include "planner/placement.h"

/* With a smaller inner side, to read all of it costs little beside the outer rows. */
#define LOOP_RATIO 100.0

bool
is_grouping_node(const Plan *plan)
{
	return IsA(plan, Agg) || IsA(plan, Group) || IsA(plan, SetOp) ||
		   (IsA(plan, Unique) && !is_distinct_on(plan));
}

static bool
is_sort(const Plan *plan)
{
	return IsA(plan, Sort) || IsA(plan, IncrementalSort);
}

/* A node with initplans stays, since others may read their results. */
static Plan *
beneath_cache(Plan *plan)
{
	return (IsA(plan, Hash) || IsA(plan, Material)) && plan->initPlan == NIL ? plan->lefttree :
																			   plan;
}

static bool
sorts_for_grouping(const Plan *plan)
{
	const Agg *agg = (const Agg *) plan;

	return is_grouping_node(plan) && is_sort(plan->lefttree) && plan->lefttree->initPlan == NIL &&
		   (!IsA(plan, Agg) || agg->aggstrategy != AGG_HASHED);
}

/* NULL unless a Sort is all there is between a merge join and its input. */
static Plan *
beneath_sort(Plan *plan)
{
	plan = beneath_cache(plan);
	return IsA(plan, Sort) && plan->initPlan == NIL ? plan->lefttree : NULL;
}

List *
engine_inputs(Plan *plan)
{
	if (IsA(plan, MergeJoin))
		return list_make2(beneath_sort(plan->lefttree), beneath_sort(plan->righttree));
	if (IsA(plan, HashJoin) || IsA(plan, NestLoop))
		return list_make2(plan->lefttree, beneath_cache(plan->righttree));
	if (IsA(plan, SetOp) && plan->righttree != NULL)
		return list_make2(plan->lefttree, plan->righttree);
	if (IsA(plan, Append))
		return ((Append *) plan)->appendplans;
	if (IsA(plan, SubqueryScan))
		return list_make1(((SubqueryScan *) plan)->subplan);
	if (is_scan(plan))
		return NIL;
	return list_make1(sorts_for_grouping(plan) ? plan->lefttree->lefttree : plan->lefttree);
}

static bool
has_stripped_order(const EnginePlan *engine)
{
	return engine->steering->favours_engine && !engine->steering->keeps_groups_sorted &&
		   enable_hashagg;
}

/* "ctes" are those that were searched before, and gave none. */
static bool
search_for_order(const EnginePlan *engine, Plan *plan, Bitmapset **ctes)
{
	int cte = IsA(plan, CteScan) ? ((CteScan *) plan)->ctePlanId : 0;
	ListCell *cell;

	check_stack_depth();
	switch (nodeTag(plan))
	{
		case T_SeqScan:
		case T_BitmapHeapScan:
		case T_HashJoin:
			return false;
		case T_ForeignScan:
			return !is_parquet_scan(plan);
		case T_Agg:
			return ((Agg *) plan)->aggstrategy == AGG_SORTED && !has_stripped_order(engine);
		case T_Group:
			return !has_stripped_order(engine);
		case T_SetOp:
			return ((SetOp *) plan)->strategy == SETOP_SORTED;
		case T_CteScan:
			if (bms_is_member(cte, *ctes))
				return false;
			*ctes = bms_add_member(*ctes, cte);
			return search_for_order(engine, *subplan_slot(engine, cte), ctes);
		case T_Result:
		case T_NestLoop:
		case T_Material:
			return plan->lefttree != NULL && search_for_order(engine, plan->lefttree, ctes);
		case T_SubqueryScan:
		case T_Append:
			foreach (cell, engine_inputs(plan))
				if (search_for_order(engine, lfirst(cell), ctes))
					return true;
			return false;
		default:
			return true;
	}
}

bool
gives_order(const EnginePlan *engine, Plan *plan)
{
	Bitmapset *ctes = NULL;

	return search_for_order(engine, plan, &ctes);
}

static bool
collect_aggregates(Node *node, List **aggregates)
{
	if (node == NULL || !IsA(node, Aggref))
		return expression_tree_walker(node, collect_aggregates, aggregates);
	*aggregates = lappend(*aggregates, node);
	return false;
}

List *
aggregates_of(const Agg *agg)
{
	List *aggregates = NIL;

	collect_aggregates((Node *) list_make2(agg->plan.targetlist, agg->plan.qual), &aggregates);
	return aggregates;
}

static bool
keys_are_supported(int count, const Oid *operators, const Oid *collations)
{
	for (int i = 0; i < count; i++)
		if (key_method(operators[i], collations[i]) == KEYS_AS_HASHES)
			return false;
	return true;
}

static bool
distinct_is_supported(const Aggref *aggregate)
{
	return list_length(aggregate->args) == 1 &&
		   key_method(linitial_node(SortGroupClause, aggregate->aggdistinct)->eqop,
					  exprCollation((Node *) linitial_node(TargetEntry, aggregate->args)->expr)) !=
			   KEYS_AS_HASHES;
}

/* Such as array_agg. People feed it from a sorted subquery, and expect that order. */
static bool
shows_order(const Aggref *aggregate)
{
	return !aggregate_can_combine(aggregate) ||
		   (aggregate->aggkind == AGGKIND_NORMAL && aggregate_keeps_values(aggregate));
}

static const char *
aggregates_refusal(const EnginePlan *engine, Agg *agg)
{
	Plan *input = linitial(engine_inputs(&agg->plan));
	ListCell *cell;

	foreach (cell, aggregates_of(agg))
	{
		Aggref *aggregate = lfirst(cell);

		if (!expression_is_supported((Node *) list_make2(aggregate->args, aggregate->aggfilter)))
			return REFUSAL_EXPRESSION;
		if (!aggregate_is_supported(aggregate))
			return "an aggregate is user-defined, or sorts its input";
		if (aggregate->aggdistinct != NIL && !distinct_is_supported(aggregate))
			return "an aggregate's DISTINCT is on a row, or on a type that is not supported";
		if (shows_order(aggregate) &&
			(agg->numCols == 0 || agg->groupingSets != NIL || gives_order(engine, input) ||
			 (input != outerPlan(agg) && ((Sort *) outerPlan(agg))->numCols > agg->numCols)))
			return "an aggregate shows the order of its rows";
	}
	return NULL;
}

/* A sort for a window or DISTINCT ON is shared out only if nothing above relies on its order. */
static bool
is_sorted_beneath(Plan *plan)
{
	while (IsA(plan, SubqueryScan))
		plan = ((SubqueryScan *) plan)->subplan;
	if (!IsA(plan, WindowAgg) && !is_distinct_on(plan))
		return false;
	return IsA(outerPlan(plan), Sort) || is_sorted_beneath(outerPlan(plan));
}

static const char *
grouping_refusal(const EnginePlan *engine, Plan *plan)
{
	Agg *agg = (Agg *) plan;
	GroupKeys keys = group_keys(plan);
	ListCell *cell;

	if (IsA(plan, Agg) && agg->aggsplit != AGGSPLIT_SIMPLE)
		return "it is one half of an aggregate";
	if (!IsA(plan, Agg) || agg->aggstrategy == AGG_SORTED)
	{
		if (!enable_hashagg)
			return "enable_hashagg is off";
		if (!is_sort(outerPlan(plan)) && gives_order(engine, outerPlan(plan)) &&
			!is_sorted_beneath(outerPlan(plan)))
			return REFUSAL_IN_ORDER;
	}
	if (!IsA(plan, Agg))
		return keys_are_supported(keys.count, keys.operators, keys.collations) ? NULL : REFUSAL_KEY;

	foreach (cell, lcons(agg, list_copy(agg->chain)))
	{
		Agg *set = lfirst(cell);

		if (!keys_are_supported(set->numCols, set->grpOperators, set->grpCollations))
			return REFUSAL_KEY;
	}
	return aggregates_refusal(engine, agg);
}

static bool
pairs_may_fail(List *conditions)
{
	RangeCondition range;
	ListCell *cell;

	foreach (cell, conditions)
		if (expression_may_fail(lfirst(cell)) &&
			!(range_condition_parse(lfirst(cell), &range) && range.is_exact))
			return true;
	return false;
}

/* Could a batch hold a failing row that PostgreSQL's join stops short of? */
static bool
spares_failing_rows(PlannedStmt *statement, Join *join)
{
	JoinType type = join->jointype;
	bool stops_at_first = type == JOIN_SEMI || type == JOIN_ANTI || join->inner_unique;
	ListCell *cell;

	/* A nested loop reads its inner side only as far as the first match. */
	if (IsA(join, NestLoop))
		return stops_at_first && (pairs_may_fail(join->joinqual) ||
								  plan_has_hazard(statement, innerPlan(join), HAZARD_FAILURE));

	/* A merge join tries pairs in its own order, and needs no inner row for keys that are NULL. */
	if (IsA(join, MergeJoin))
		return (stops_at_first && expression_may_fail((Node *) join->joinqual)) ||
			   (type != JOIN_FULL && type != JOIN_RIGHT &&
				plan_has_hazard(statement, innerPlan(join), HAZARD_FAILURE));

	/* With no probe row, PostgreSQL may hash nothing. */
	foreach (cell, ((HashJoin *) join)->hashclauses)
		if (comparison_lacks_collation(lfirst(cell)))
			return true;

	/* A right semi join tests no further pair of a row that has matched, and a batch has many. */
	if (type == JOIN_RIGHT_SEMI && expression_may_fail((Node *) join->joinqual))
		return true;
	return may_read_one_probe_row((HashJoin *) join) &&
		   plan_has_hazard(statement, innerPlan(join), HAZARD_FAILURE) &&
		   may_fail_after_first_row(statement, outerPlan(join), outerPlan(innerPlan(join)));
}

static bool
setop_keys_are_supported(int count, const AttrNumber *columns, const Oid *operators,
						 const Oid *collations)
{
	return count > 0 && keys_are_supported(count, operators, collations);
}

static const char *
set_operation_refusal(PlannedStmt *statement, SetOp *node)
{
	if (node->cmd != SETOPCMD_INTERSECT && node->cmd != SETOPCMD_EXCEPT)
		return "it keeps duplicates";
	if (!enable_hashagg || (node->strategy == SETOP_SORTED && innerPlan(node) != NULL))
		return REFUSAL_IN_ORDER;

	/* One with two inputs does not read the second if the first is empty. */
	if (innerPlan(node) != NULL && plan_has_hazard(statement, innerPlan(node), HAZARD_FAILURE))
		return REFUSAL_MAY_FAIL;
	return setop_keys_are_supported(compat_setop_keys(node)) ? NULL : REFUSAL_KEY;
}

/* With one inequality, most rows match at once. The engine would read the inner side whole. */
static bool
may_match_at_once(Join *join)
{
	OpExpr *test = list_length(join->joinqual) == 1 ? linitial(join->joinqual) : NULL;

	return IsA(join, NestLoop) && join->jointype == JOIN_SEMI && !sieve_force && test != NULL &&
		   IsA(test, OpExpr) && get_oprrest(test->opno) != F_EQSEL &&
		   innerPlan(join)->startup_cost < innerPlan(join)->total_cost / LOOP_RATIO &&
		   innerPlan(join)->plan_rows > LOOP_RATIO * outerPlan(join)->plan_rows;
}

static const char *
join_refusal(const EnginePlan *engine, Join *join)
{
	if (IsA(join, NestLoop) && ((NestLoop *) join)->nestParams != NIL)
		return "it looks up the matches of each row";
	if (may_match_at_once(join))
		return "it may find each match in the first rows";
	if (IsA(join, NestLoop) && !enable_hashjoin)
		return "enable_hashjoin is off";
	if (!expression_is_supported((Node *) join->joinqual) ||
		(IsA(join, HashJoin) &&
		 !expression_is_supported((Node *) ((HashJoin *) join)->hashclauses)))
		return REFUSAL_EXPRESSION;
	if (spares_failing_rows(engine->editor->statement, join))
		return REFUSAL_MAY_FAIL;
	return NULL;
}

/* A key is computed for rows that are in no pair. */
bool
is_hashable(OpExpr *clause)
{
	if (!IsA(clause, OpExpr) || list_length(clause->args) != 2 || !op_strict(clause->opno) ||
		!op_hashjoinable(clause->opno, exprType(linitial(clause->args))) ||
		contain_subplans((Node *) clause) || expression_may_fail((Node *) clause))
		return false;
	if (expression_reads_only(linitial(clause->args), false))
		return expression_reads_only(lsecond(clause->args), true);
	return expression_reads_only(linitial(clause->args), true) &&
		   expression_reads_only(lsecond(clause->args), false) && commute_clause(clause);
}

/* With two sorts it reads both inputs whole, as a hash join does. */
static const char *
merge_join_refusal(const EnginePlan *engine, MergeJoin *join)
{
	ListCell *cell;

	if (list_member_ptr(engine_inputs(&join->join.plan), NULL))
		return REFUSAL_IN_ORDER;
	if (!enable_hashjoin)
		return "enable_hashjoin is off";
	foreach (cell, join->mergeclauses)
		if (!is_hashable(lfirst(cell)))
			return "a key cannot be hashed";
	return expression_is_supported((Node *) join->mergeclauses) ?
			   join_refusal(engine, &join->join) :
			   REFUSAL_EXPRESSION;
}

static const char *
kind_refusal(const EnginePlan *engine, Plan *plan)
{
	static const char *const no_operator = "the engine has no such operator";

	switch (nodeTag(plan))
	{
		case T_SeqScan:
			return is_heap_scan(engine->editor, plan) ? NULL : no_operator;
		case T_ForeignScan:
			return is_parquet_scan(plan) ? NULL : no_operator;
		case T_HashJoin:
		case T_NestLoop:
			return join_refusal(engine, (Join *) plan);
		case T_MergeJoin:
			return merge_join_refusal(engine, (MergeJoin *) plan);
		case T_Agg:
		case T_Group:
		case T_Unique:
			return grouping_refusal(engine, plan);
		case T_SetOp:
			return set_operation_refusal(engine->editor->statement, (SetOp *) plan);
		case T_Append:
			if (compat_append_prunes((Append *) plan))
				return "it prunes partitions as it runs";
			return ((Append *) plan)->nasyncplans > 0 ? "its branches run asynchronously" : NULL;
		case T_Result:
			if (plan->lefttree == NULL)
				return no_operator;
			return expression_is_supported(((Result *) plan)->resconstantqual) ? NULL :
																				 REFUSAL_EXPRESSION;
		case T_SubqueryScan:
			return plan->async_capable ? no_operator : NULL;
		default:
			return no_operator;
	}
}

/* Rows in order come to the leader alone, and these pass them on as they come. */
static bool
keeps_order(const Plan *plan)
{
	return is_ordering_node(plan) || IsA(plan, Result) || IsA(plan, SubqueryScan);
}

/* An operator reads its aggregates as columns, which EXPLAIN cannot print in such a node. */
static bool
has_wrapped_aggregate(Node *node, void *unused)
{
	return node != NULL && (compat_wraps_aggregate(node) ||
							expression_tree_walker(node, has_wrapped_aggregate, NULL));
}

const char *
engine_refusal(const EnginePlan *engine, Plan *plan, Demands demands)
{
	const char *refusal =
		is_ordering_node(plan) ? ordering_refusal(plan, demands) : kind_refusal(engine, plan);

	if (refusal != NULL)
		return refusal;
	if (is_ordering_node(plan) && !IsA(plan, Sort) &&
		engine_refusal(engine, outerPlan(plan), reading_all(demands)))
		return "the engine does not sort its rows";
	if (is_rechecked(&engine->rechecks, plan))
		return "its rows may be rechecked after a concurrent update";
	if ((demands.order && !keeps_order(plan) && gives_order(engine, plan)) ||
		(demands.branch_order && (IsA(plan, Append) || IsA(plan, Result))))
		return "the order of its rows may matter";
	if (!expression_is_supported((Node *) plan->targetlist) ||
		(is_scan(plan) ? contain_volatile_functions((Node *) plan->qual) :
						 !expression_is_supported((Node *) plan->qual)))
		return REFUSAL_EXPRESSION;
	if (has_wrapped_aggregate((Node *) list_make2(plan->targetlist, plan->qual), NULL))
		return "it has JSON_ARRAYAGG or JSON_OBJECTAGG";
	return NULL;
}
