/* Whether workers may share an engine's work, and how many. */
#include "planner/engine/engine_plan.h"

#include "catalog/pg_class.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "port/pg_bitutils.h"
#include "utils/lsyscache.h"

#include "planner/hazards.h"

/* In units of parallel_setup_cost. */
#define LEAST_COST 2.0
/* Costs are those of rows, and Parquet is read so much faster. */
#define LEAST_COST_OF_FILES 20.0

typedef struct Survey
{
	const EnginePlan *engine;
	List *operators;
	Bitmapset *params;
	Bitmapset *local_params; /* that a subplan sets for its own test */
	int workers;
	int large_scans;
	bool has_large_heap;
} Survey;

static bool
is_restricted(Oid function, void *unused)
{
	return func_parallel(function) != PROPARALLEL_SAFE;
}

static bool
needs_leader(Node *node, Survey *survey)
{
	ListCell *cell;

	if (node == NULL)
		return false;
	if (IsA(node, CoerceToDomain) || IsA(node, NextValueExpr) ||
		check_functions_in_node(node, is_restricted, NULL) ||
		(IsA(node, SubPlan) && !((SubPlan *) node)->parallel_safe))
		return true;
	if (IsA(node, SubPlan))
		foreach (cell, ((SubPlan *) node)->paramIds)
			survey->local_params = bms_add_member(survey->local_params, lfirst_int(cell));
	if (IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		survey->params = bms_add_member(survey->params, ((Param *) node)->paramid);
	return expression_tree_walker(node, needs_leader, survey);
}

static void
count_workers(Survey *survey, const Scan *scan)
{
	const Steering *steering = survey->engine->steering;
	Oid table = rt_fetch(scan->scanrelid, survey->engine->editor->statement->rtable)->relid;
	int workers = 0;

	for (int i = 0; i < list_length(steering->tables); i++)
		if (list_nth_oid(steering->tables, i) == table)
			workers = Max(workers, list_nth_int(steering->workers, i));
	survey->workers = Max(survey->workers, workers);
	survey->large_scans += workers > 0;
	survey->has_large_heap |= workers > 0 && IsA(scan, SeqScan);
}

static bool
is_parallel_safe(Survey *survey, Plan *plan)
{
	List *inputs = plan_child_slots(plan);
	ListCell *cell;

	check_stack_depth();
	survey->operators = lappend(survey->operators, plan);
	if (needs_leader((Node *) plan_expressions(plan), survey))
		return false;
	if (IsA(plan, CteScan))
	{
		Plan *body = *subplan_slot(survey->engine, ((CteScan *) plan)->ctePlanId);

		return list_member_ptr(survey->operators, body) || is_parallel_safe(survey, body);
	}
	if (is_scan(plan))
		count_workers(survey, (Scan *) plan);
	foreach (cell, inputs)
	{
		Plan *input = *(Plan **) lfirst(cell);

		if ((IsA(input, Hash) || is_engine_operator(survey->engine, input)) &&
			!is_parallel_safe(survey, input))
			return false;
	}
	return true;
}

/* The leader computes them all before any row is read, needed or not. */
static bool
can_send_params(const Survey *survey)
{
	Bitmapset *missing = bms_copy(survey->params);
	ListCell *cell;
	ListCell *param;

	foreach (cell, survey->engine->initplans)
	{
		SubPlan *initplan = lfirst(cell);

		if (!bms_overlap_list(missing, initplan->setParam))
			continue;
		if (initplan_may_fail(survey->engine->editor->statement, initplan))
			return false;
		foreach (param, initplan->setParam)
			missing = bms_del_member(missing, lfirst_int(param));
	}
	return bms_is_empty(missing);
}

/* Workers could not fetch a toasted value of one. */
static bool
reads_temporary_table(const PlannedStmt *statement)
{
	ListCell *cell;

	foreach (cell, statement->rtable)
		if (lfirst_node(RangeTblEntry, cell)->rtekind == RTE_RELATION &&
			get_rel_persistence(lfirst_node(RangeTblEntry, cell)->relid) == RELPERSISTENCE_TEMP)
			return true;
	return false;
}

int
engine_plan_workers(EnginePlan *engine, Gather *top, Cost cost)
{
	PlannedStmt *statement = engine->editor->statement;
	Survey survey = {engine};
	ListCell *cell;

	if (cost < LEAST_COST * parallel_setup_cost || !is_parallel_safe(&survey, outerPlan(top)) ||
		survey.workers == 0 ||
		(!survey.has_large_heap && cost < LEAST_COST_OF_FILES * parallel_setup_cost))
		return 0;
	survey.params = bms_del_members(survey.params, survey.local_params);
	if (!can_send_params(&survey) || reads_temporary_table(statement))
		return 0;

	foreach (cell, survey.operators)
	{
		Plan *plan = lfirst(cell);

		plan->parallel_aware = is_scan(plan) && !IsA(plan, CteScan);
		top->plan.initPlan = list_concat(top->plan.initPlan, plan->initPlan);
		plan->initPlan = NIL;
	}
	top->initParam = survey.params;
	statement->parallelModeNeeded = true;
	return Min(Max(survey.workers, pg_leftmost_one_pos32(survey.large_scans) + 1),
			   max_parallel_workers_per_gather);
}
