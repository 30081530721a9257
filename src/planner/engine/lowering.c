/* Puts the engine's nodes in place of those that were chosen for it. */
#include "planner/engine/engine_plan.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
#include "parser/parsetree.h"

#include "engine/row_format.h"
#include "expr/expression.h"
#include "pg/expression_set.h"
#include "pg/settings.h"
#include "planner/hazards.h"
#include "planner/keys.h"
#include "runtime/nodes.h"
#include "runtime/spec.h"

/* In units of parallel_setup_cost. */
#define SURELY_LONG 110.0
#define LONGEST_HEAD_START 4

#define MOST_SUBQUERIES_WRITTEN_OUT 4

static void lower_rows(EnginePlan *engine, Plan **slot);
static Plan *lower_input(EnginePlan *engine, Plan *plan);

static CustomScan *
replace(const Plan *plan, const CustomScanMethods *methods)
{
	CustomScan *node = makeNode(CustomScan);

	node->scan.plan = *plan;
	NodeSetTag(node, T_CustomScan);
	node->methods = methods;
	return node;
}

/* "wrapper" is the SieveJoin above it, or NULL. */
static Plan *
lower_join(EnginePlan *engine, HashJoin *join, const CustomScan *wrapper)
{
	Plan *plan = &join->join.plan;
	CustomScan *node =
		replace(plan, wrapper != NULL ? &sieve_join_methods : &sieve_hash_join_methods);
	Plan **build = &outerPlan(innerPlan(plan));
	HashJoinSpec spec = {
		.type = join->join.jointype,
		.is_unique = join->join.inner_unique,
		.peeks = bms_is_member(plan->plan_node_id, engine->peeking_joins),
		.remembers_peek = bms_is_member(plan->plan_node_id, engine->remembering_joins),
		.change_param =
			wrapper != NULL ? join_spec_unpack(wrapper->custom_private)->change_param : -1,
		.clauses = join->hashclauses,
		.residual = join->join.joinqual};

	if (wrapper != NULL)
		outerPlan(*build) = lower_input(engine, outerPlan(*build));
	else
		*build = lower_input(engine, *build);
	outerPlan(node) = lower_input(engine, outerPlan(plan));
	innerPlan(node) = *build;
	node->custom_private = hash_join_spec_pack(&spec);
	return (Plan *) node;
}

static Node *
refer_to_outputs(Node *node, ExpressionSet *outputs)
{
	if (node == NULL || !(IsA(node, Aggref) || IsA(node, GroupingFunc) || IsA(node, Var)))
		return expression_tree_mutator(node, refer_to_outputs, outputs);

	int index = expression_set_add(outputs, node);

	return (Node *) makeVar(INDEX_VAR, (AttrNumber) (index + 1), exprType(node), exprTypmod(node),
							exprCollation(node), 0);
}

/* Returns the indexes of the node's first keys, and adds those that are new. */
static List *
add_keys(AggSpec *spec, const Agg *agg, int count)
{
	List *indexes = NIL;

	for (int i = 0; i < count; i++)
	{
		int index = 0;

		while (index < list_length(spec->keys) &&
			   list_nth_int(spec->keys, index) != agg->grpColIdx[i] - 1)
			index++;
		if (index == list_length(spec->keys))
		{
			spec->keys = lappend_int(spec->keys, agg->grpColIdx[i] - 1);
			spec->operators = lappend_oid(spec->operators, agg->grpOperators[i]);
			spec->collations = lappend_oid(spec->collations, agg->grpCollations[i]);
		}
		indexes = lappend_int(indexes, index);
	}
	return indexes;
}

/* A node that hashes has one set. In one that sorts, each set is a prefix of its keys. */
static AggSpec
describe_groups(Agg *top)
{
	AggSpec spec = {.is_plain = top->aggstrategy == AGG_PLAIN};
	ListCell *cell;
	ListCell *set;

	if (top->groupingSets == NIL)
	{
		add_keys(&spec, top, top->numCols);
		return spec;
	}
	foreach (cell, lcons(top, list_copy(top->chain)))
	{
		Agg *agg = lfirst(cell);

		if (agg->aggstrategy == AGG_HASHED || agg->aggstrategy == AGG_MIXED)
			spec.sets = lappend(spec.sets, add_keys(&spec, agg, agg->numCols));
		else
			foreach (set, agg->groupingSets)
				spec.sets = lappend(spec.sets, add_keys(&spec, agg, list_length(lfirst(set))));
	}
	return spec;
}

static Plan *
lower_aggregate(EnginePlan *engine, Agg *agg)
{
	CustomScan *node = replace(&agg->plan, &sieve_agg_methods);
	Plan *plan = &node->scan.plan;
	AggSpec spec = describe_groups(agg);
	ExpressionSet outputs = {0};
	ListCell *cell;

	/* The aggregates come first. */
	foreach (cell, aggregates_of(agg))
		expression_set_add(&outputs, lfirst(cell));
	plan->targetlist = (List *) refer_to_outputs((Node *) plan->targetlist, &outputs);
	plan->qual = (List *) refer_to_outputs((Node *) plan->qual, &outputs);
	foreach (cell, outputs.members)
		node->custom_scan_tlist =
			lappend(node->custom_scan_tlist,
					makeTargetEntry(lfirst(cell), (AttrNumber) (foreach_current_index(cell) + 1),
									NULL, false));
	node->custom_private = agg_spec_pack(&spec);
	outerPlan(plan) = lower_input(engine, outerPlan(plan));
	return plan;
}

static Plan *
lower_append(EnginePlan *engine, Append *append)
{
	CustomScan *node = replace(&append->plan, &sieve_append_methods);
	ListCell *cell;

	node->custom_relids = append->apprelids;
	foreach (cell, append->appendplans)
		if (foreach_current_index(cell) == 0)
			outerPlan(node) = lower_input(engine, lfirst(cell));
		else
			node->custom_plans = lappend(node->custom_plans, lower_input(engine, lfirst(cell)));
	return (Plan *) node;
}

static int
subquery_depth(Plan *plan)
{
	int depth = 0;
	ListCell *cell;

	check_stack_depth();
	foreach (cell, plan_child_slots(plan))
	{
		int below = subquery_depth(*(Plan **) lfirst(cell));

		depth = Max(depth, below);
	}
	return depth + IsA(plan, SubqueryScan);
}

/*
 * EXPLAIN writes out an input's column where it is used, so the text may double with each subquery.
 * Far up, the columns keep their names, if EXPLAIN needs no SubqueryScan to find those.
 */
static bool
keeps_column_names(const EnginePlan *engine, Scan *scan)
{
	const Alias *names = rt_fetch(scan->scanrelid, engine->editor->statement->rtable)->eref;
	ListCell *cell;

	foreach (cell, pull_var_clause((Node *) plan_expressions(&scan->plan), 0))
		if (lfirst_node(Var, cell)->vartype == RECORDOID ||
			lfirst_node(Var, cell)->varattno > list_length(names->colnames))
			return false;
	return subquery_depth(&scan->plan) > MOST_SUBQUERIES_WRITTEN_OUT;
}

static Plan *
lower_projection(EnginePlan *engine, Plan *old)
{
	CustomScan *node = replace(old, &sieve_project_methods);
	Plan *plan = &node->scan.plan;

	if (IsA(old, SubqueryScan))
	{
		int varno = (int) ((Scan *) old)->scanrelid;

		if (!keeps_column_names(engine, (Scan *) old))
		{
			plan->targetlist = (List *) expression_over_input((Expr *) plan->targetlist, varno);
			plan->qual = (List *) expression_over_input((Expr *) plan->qual, varno);
		}
		outerPlan(plan) = ((SubqueryScan *) old)->subplan;
	}
	else if (IsA(old, Result))
		node->custom_exprs = (List *) ((Result *) old)->resconstantqual;
	outerPlan(plan) = lower_input(engine, outerPlan(plan));
	return plan;
}

/* A copy of PostgreSQL's node that only describes it. */
static Plan *
description_of(const Plan *plan, Size size)
{
	Plan *copy = memcpy(palloc(size), plan, size);

	copy->lefttree = NULL;
	copy->qual = copy->initPlan = NIL;
	return copy;
}

static Plan *
lower_sort(EnginePlan *engine, Plan *sort)
{
	CustomScan *node = replace(sort, &sieve_sort_methods);
	const SortUse *use = sort_use(engine, sort);

	node->custom_private = sort_spec_pack(
		&(SortSpec){(Sort *) description_of(sort, sizeof(Sort)), use->hashed_keys, use->limit});
	outerPlan(node) = lower_input(engine, outerPlan(sort));
	return (Plan *) node;
}

static Node *
refer_to_window(Node *node, List **columns)
{
	TargetEntry *column = NULL;

	if (node != NULL && IsA(node, Var))
		column = list_nth(*columns, ((Var *) node)->varattno - 1);
	else if (node != NULL && IsA(node, WindowFunc))
		column = tlist_member((Expr *) node, *columns);
	else
		return expression_tree_mutator(node, refer_to_window, columns);
	if (column == NULL)
	{
		column =
			makeTargetEntry((Expr *) node, (AttrNumber) (list_length(*columns) + 1), NULL, false);
		*columns = lappend(*columns, column);
	}
	return (Node *) makeVarFromTargetEntry(INDEX_VAR, column);
}

/* EXPLAIN can print a window function only at PostgreSQL's own node. */
static Node *
as_plain_call(Node *node, void *unused)
{
	const WindowFunc *call = (const WindowFunc *) node;

	if (node == NULL || !IsA(node, WindowFunc))
		return expression_tree_mutator(node, as_plain_call, NULL);
	return (Node *) makeFuncExpr(call->winfnoid, call->wintype, call->args, call->wincollid,
								 call->inputcollid, COERCE_EXPLICIT_CALL);
}

/* The topmost window of a query has the run conditions of the others among its conditions. */
static Plan *
lower_window(EnginePlan *engine, WindowAgg *old)
{
	CustomScan *node = replace(&old->plan, &sieve_window_methods);
	Plan *plan = &node->scan.plan;
	WindowAgg *window = (WindowAgg *) description_of(&old->plan, sizeof(WindowAgg));
	List *columns = columns_as_targets(outerPlan(plan)->targetlist, OUTER_VAR);

	window->runCondition = window->runConditionOrig = NIL;
	if (old->topWindow)
		window->runCondition = (List *) refer_to_window(
			(Node *) expression_expand((Expr *) old->runCondition, plan->targetlist), &columns);
	plan->qual = list_concat_copy(window->runCondition,
								  (List *) refer_to_window((Node *) plan->qual, &columns));
	plan->targetlist = (List *) refer_to_window((Node *) plan->targetlist, &columns);
	window->plan.targetlist = columns;
	node->custom_private = list_make1(window);
	node->custom_scan_tlist = (List *) as_plain_call((Node *) columns, NULL);
	outerPlan(plan) = lower_input(engine, outerPlan(plan));
	return plan;
}

/* The first reader takes the CTE's plan out of the statement's subplans. */
static Plan *
lower_cte_scan(EnginePlan *engine, CteScan *scan)
{
	CustomScan *node = replace(&scan->scan.plan, &sieve_cte_methods);
	RangeTblEntry *entry = rt_fetch(scan->scan.scanrelid, engine->editor->statement->rtable);
	Plan **slot = subplan_slot(engine, scan->ctePlanId);
	Plan *body = *slot;
	Bitmapset *columns = NULL;
	ListCell *cell;

	foreach (cell, shared_cte(engine, scan->ctePlanId)->readers)
		columns = expression_columns((Node *) plan_expressions(lfirst(cell)), false, columns);
	node->custom_relids = bms_make_singleton((int) scan->scan.scanrelid);
	node->custom_private =
		cte_spec_pack(&(CteSpec){scan->cteParam, column_list(columns), makeString(entry->ctename)});
	*slot = NULL;
	if (body != NULL)
		outerPlan(node) = lower_input(engine, body);
	return (Plan *) node;
}

static Plan *
lower_input(EnginePlan *engine, Plan *plan)
{
	check_stack_depth();
	if (is_custom_node(plan, &sieve_join_methods) && is_engine_operator(engine, outerPlan(plan)))
		return lower_join(engine, (HashJoin *) outerPlan(plan), (CustomScan *) plan);
	if (!is_engine_operator(engine, plan))
	{
		lower_rows(engine, &plan);
		return (Plan *) plan_wrap(engine->editor, &plan, &sieve_rows_methods);
	}
	switch (nodeTag(plan))
	{
		case T_HashJoin:
			return lower_join(engine, (HashJoin *) plan, NULL);
		case T_Agg:
			return lower_aggregate(engine, (Agg *) plan);
		case T_Append:
			return lower_append(engine, (Append *) plan);
		case T_Result:
		case T_SubqueryScan:
		case T_Unique: /* the Sort has kept the first rows */
			return lower_projection(engine, plan);
		case T_Sort:
			return lower_sort(engine, plan);
		case T_WindowAgg:
			return lower_window(engine, (WindowAgg *) plan);
		case T_CteScan:
			return lower_cte_scan(engine, (CteScan *) plan);
		default:
			return plan;
	}
}

/* A filter or a bound may leave little of the planned work. */
static bool
may_skip(Plan *plan)
{
	ListCell *cell;

	if (is_custom_node(plan, &sieve_join_methods) ||
		(is_custom_node(plan, &sieve_top_methods) &&
		 top_spec_unpack(((CustomScan *) plan)->custom_private)->param >= 0))
		return true;
	foreach (cell, plan_child_slots(plan))
		if (may_skip(*(Plan **) lfirst(cell)))
			return true;
	return false;
}

/* A worker that comes just before the end only delays it, so a short plan waits the longest. */
static int
head_start(Plan *top)
{
	double shortness;

	if (sieve_force || parallel_setup_cost == 0)
		return 0;
	shortness = SURELY_LONG * parallel_setup_cost / Max(top->total_cost, 1);
	if (shortness <= 1)
		return may_skip(outerPlan(top));
	return (int) Min(shortness + 0.5, LONGEST_HEAD_START);
}

/* "plan" is a Gather, or anything else for an engine without workers. */
static Plan *
lower_top(EnginePlan *engine, Plan *plan)
{
	CustomScan *node = replace(plan, &sieve_batch_methods);
	Plan **root = &outerPlan(node);
	EngineSpec spec = {.is_first = !engine->has_lowered, .refusals = engine->refusals};

	if (IsA(plan, Gather))
	{
		spec.workers = ((Gather *) plan)->num_workers;
		spec.head_start = head_start(plan);
		spec.worker_node_id = plan_new_node_id(engine->editor);
		spec.sent_params = column_list(((Gather *) plan)->initParam);
	}
	engine->refusals = NIL;
	engine->has_lowered = true;
	node->custom_private = engine_spec_pack(&spec);
	if (is_custom_node(*root, &sieve_top_methods))
	{
		((CustomScan *) *root)->methods = &sieve_top_n_methods;
		root = &outerPlan(*root);
	}
	*root = lower_input(engine, *root);
	return (Plan *) node;
}

static bool
starts_engine(const EnginePlan *engine, const Plan *plan)
{
	return is_engine_operator(engine,
							  is_custom_node(plan, &sieve_join_methods) ? outerPlan(plan) : plan);
}

static void
lower_rows(EnginePlan *engine, Plan **slot)
{
	Plan *plan = *slot;
	ListCell *cell;

	check_stack_depth();

	/* A SieveFilter has come between two operators. */
	if (starts_engine(engine, plan))
		plan_wrap_in(engine->editor, slot, &makeNode(Result)->plan);
	if (*slot != plan || is_engine_top(engine, plan))
	{
		*slot = lower_top(engine, *slot);
		return;
	}
	foreach (cell, plan_child_slots(plan))
		lower_rows(engine, lfirst(cell));
}

void
engine_lower(EnginePlan *engine)
{
	PlannedStmt *statement = engine->editor->statement;

	if (engine->tops == NULL)
		return;
	shared_ctes_drop_initplans(engine);
	lower_rows(engine, &statement->planTree);
	for (int plan_id = 1; plan_id <= list_length(statement->subplans); plan_id++)
		if (*subplan_slot(engine, plan_id) != NULL && shared_cte(engine, plan_id) == NULL)
			lower_rows(engine, subplan_slot(engine, plan_id));

	/* The engine compiles expressions that it never runs by rows. */
	statement->jitFlags = 0;
}
