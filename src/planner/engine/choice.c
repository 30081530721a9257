/* Walks a plan from the top, and gives the engine the largest subtrees that repay it. */
#include "planner/engine/engine_plan.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/optimizer.h"

#include "expr/safety.h"
#include "pg/settings.h"
#include "planner/hazards.h"

/* Less work than this, a few thousand rows, does not repay setting up an engine. */
#define SMALLEST_WORK 100.0
/* Beneath a nested loop that costs this much, a wrong estimate could cost far more. */
#define RISKY_LOOP_COST 1000.0
/* A scan alone gains only from workers, and only if few of its rows cross to the leader. */
#define LEAST_COST_PER_ROW 0.05

/* An input of an operator that reads a CTE. */
typedef struct CteInput
{
	CteScan *scan;
	Demands demands;
} CteInput;

typedef struct Chooser
{
	EnginePlan *engine;
	Bitmapset *visited;	  /* subplans */
	Demands *of_subplans; /* by plan id, for those that are visited after the main plan */
	List *cte_readers;	  /* of the engine being chosen */
} Chooser;

static void visit_rows(Chooser *chooser, Plan **slot, Demands demands, const Plan *parent);

static Demands
demands_of_operator(const Plan *plan, int input, Demands demands)
{
	if (is_grouping_node(plan) || IsA(plan, Sort) || (is_join(plan) && input == 1))
		return reading_all(demands);
	demands.order &= !is_join(plan);
	demands.keeps_sort &= !is_join(plan) && !is_ordering_node(plan);
	return demands;
}

static Demands
demands_of_row_node(const Plan *plan, Plan **slot, Demands demands)
{
	bool is_inner = slot == &plan->righttree;

	switch (nodeTag(plan))
	{
		case T_Sort:
		case T_Hash:
			return reading_all(demands);
		case T_Agg:
			if (((const Agg *) plan)->aggstrategy != AGG_SORTED)
				demands = reading_all(demands);
			demands.order = true;
			demands.keeps_sort = false;
			return demands;
		case T_Limit:
			demands.may_stop_early = demands.stops_soon = demands.keeps_sort = true;
			break;
		case T_MergeJoin:
			demands.may_stop_early = demands.keeps_sort = true;
			break;
		case T_WindowAgg:
			if (window_stops_reading((const WindowAgg *) plan))
				demands.may_stop_early = demands.stops_soon = true;
			demands.null_ranks |=
				plan->qual != NIL && expression_may_fail((Node *) plan->targetlist);
			demands.keeps_sort = false;
			break;
		case T_Unique:
		case T_Group:
			demands.keeps_sort = false;
			break;
		case T_NestLoop:
		case T_RecursiveUnion:
			demands.in_loop |= is_inner;
			demands.may_stop_early |= is_inner;
			demands.stops_soon |= is_inner;
			return demands;
		case T_SetOp:
			demands.branch_order = true;
			demands.may_stop_early |= is_inner;
			break;
		case T_Append:
			demands.branch_order = false;
			return demands;
		case T_HashJoin:
			demands.may_stop_early |= may_read_one_probe_row((const HashJoin *) plan);
			return demands;
		case T_Result:
		case T_SubqueryScan:
		case T_Material:
			return demands;
		default:
			break;
	}
	demands.order = true;
	return demands;
}

typedef struct Gain
{
	Cost work;
	bool has_table; /* a join, an aggregate or a sort */
} Gain;

static void
add_gain(const EnginePlan *engine, Plan *plan, Demands demands, Gain *gain)
{
	ListCell *cell;

	check_stack_depth();
	gain->work += plan->total_cost;
	gain->has_table |= is_grouping_node(plan) || is_join(plan) || IsA(plan, Sort);
	if (IsA(plan, NestLoop) && plan->total_cost >= RISKY_LOOP_COST)
		gain->work += SMALLEST_WORK;
	foreach (cell, engine_inputs(plan))
	{
		Plan *input = lfirst(cell);
		Demands below = demands_of_operator(plan, foreach_current_index(cell), demands);

		gain->work -= input->total_cost;
		if (gain->has_table && gain->work >= input->total_cost + SMALLEST_WORK)
			return;
		if (engine_refusal(engine, input, below) == NULL)
			add_gain(engine, input, below, gain);
		else
			gain->work -= input->plan_rows * cpu_operator_cost;
	}
}

/* NULL if an engine should start at a node that it supports. */
static const char *
top_refusal(const EnginePlan *engine, Plan *plan, Demands demands, const Plan *parent)
{
	PlannedStmt *statement = engine->editor->statement;
	bool streams = !is_grouping_node(plan);
	Gain gain = {0};

	if (streams && !is_ordering_node(plan) && demands.stops_soon)
		return REFUSAL_FIRST_ROWS;
	add_gain(engine, plan, demands, &gain);
	if (gain.work < SMALLEST_WORK && !sieve_force)
		return "it has too little to do";

	/* Other parents may ask a scan for columns that it has not read. */
	if (!gain.has_table &&
		(parent == NULL || !(IsA(parent, Sort) || IsA(parent, Hash)) ||
		 (!demands.is_limited && (!engine->steering->drops_parallel_paths ||
								  plan->total_cost < LEAST_COST_PER_ROW * plan->plan_rows))))
		return "it only passes rows on";

	/* PostgreSQL computes sorted groups one at a time. */
	if ((streams || gives_order(engine, plan)) && demands.may_stop_early &&
		may_fail_after_first_row(statement, plan, NULL))
		return REFUSAL_MAY_FAIL;
	if (plan_has_hazard(statement, plan, HAZARD_VOLATILE))
		return "a volatile function is called beneath it";
	return NULL;
}

static const char *
node_name(const Plan *plan)
{
	switch (nodeTag(plan))
	{
		case T_HashJoin:
		case T_MergeJoin:
		case T_NestLoop:
			return "join";
		case T_Agg:
		case T_Group:
		case T_Unique:
			return "grouping";
		case T_Sort:
		case T_IncrementalSort:
			return "sort";
		case T_WindowAgg:
			return "window";
		case T_SetOp:
		case T_RecursiveUnion:
			return "set operation";
		case T_Append:
		case T_MergeAppend:
			return "append";
		case T_CteScan:
			return "CTE scan";
		case T_ProjectSet:
			return "set-returning function";
		default:
			return is_scan(plan) ? "scan" : NULL;
	}
}

void
engine_note_refusal(EnginePlan *engine, const char *part, const char *refusal)
{
	engine->refusals =
		list_append_unique(engine->refusals, makeString(psprintf("%s (%s)", part, refusal)));
}

static void
note_refusal(EnginePlan *engine, const Plan *plan, const char *refusal)
{
	if (node_name(plan) != NULL)
		engine_note_refusal(engine, node_name(plan), refusal);
}

static bool
has_correlated_subquery(Node *node, void *unused)
{
	return node != NULL && ((IsA(node, SubPlan) && ((SubPlan *) node)->parParam != NIL) ||
							expression_tree_walker(node, has_correlated_subquery, NULL));
}

static void
note_subqueries(EnginePlan *engine)
{
	ListCell *cell;

	foreach (cell, plan_list_all_nodes(engine->editor->statement))
		if (has_correlated_subquery((Node *) plan_expressions(lfirst(cell)), NULL))
			engine_note_refusal(engine, "subquery",
								"a join in its place could be slower, or differ");
}

static void
visit_subplan(Chooser *chooser, int plan_id, Demands demands)
{
	Plan **slot = subplan_slot(chooser->engine, plan_id);

	if (*slot == NULL || bms_is_member(plan_id, chooser->visited))
		return;
	chooser->visited = bms_add_member(chooser->visited, plan_id);
	demands.order = demands.may_stop_early = true;
	visit_rows(chooser, slot, demands, NULL);
}

static void
visit_initplans(Chooser *chooser, const Plan *plan, Demands demands)
{
	ListCell *cell;

	chooser->engine->initplans = list_concat(chooser->engine->initplans, plan->initPlan);
	foreach (cell, plan->initPlan)
	{
		SubPlan *initplan = lfirst(cell);

		demands.stops_soon = initplan->subLinkType == EXISTS_SUBLINK;
		demands.keeps_sort = false;
		if (initplan->subLinkType == CTE_SUBLINK)
			chooser->of_subplans[initplan->plan_id] = demands;
		else
			visit_subplan(chooser, initplan->plan_id, demands);
	}
}

static void
visit_row_inputs(Chooser *chooser, Plan *plan, Demands demands)
{
	List *inputs = plan_child_slots(plan);
	ListCell *cell;

	visit_initplans(chooser, plan, demands);
	foreach (cell, inputs)
	{
		Demands below = demands_of_row_node(plan, lfirst(cell), demands);

		below.is_limited = IsA(plan, Sort) && demands.stops_soon;
		visit_rows(chooser, lfirst(cell), below, plan);
	}
}

static void
visit_operator(Chooser *chooser, Plan **slot, Demands demands)
{
	EnginePlan *engine = chooser->engine;
	Plan *plan = *slot = engine_reshape(engine, *slot, demands);
	List *inputs = is_join(plan) ? list_make2(&plan->lefttree, &plan->righttree->lefttree) :
								   plan_child_slots(plan);
	ListCell *cell;

	check_stack_depth();
	engine->operators = bms_add_member(engine->operators, plan->plan_node_id);
	if (is_ordering_node(plan))
		ordering_note_use(engine, plan, demands);
	visit_initplans(chooser, plan, demands);
	foreach (cell, inputs)
	{
		Plan **input = lfirst(cell);
		Demands below = demands_of_operator(plan, foreach_current_index(cell), demands);
		const char *refusal = engine_refusal(engine, *input, below);

		if (refusal == NULL)
			visit_operator(chooser, input, below);
		else if (IsA(*input, CteScan))
		{
			CteInput *reader = palloc(sizeof(CteInput));

			*reader = (CteInput){(CteScan *) *input, below};
			chooser->cte_readers = lappend(chooser->cte_readers, reader);
			visit_initplans(chooser, *input, below);
		}
		else
		{
			note_refusal(engine, *input, refusal);
			visit_row_inputs(chooser, *input, below);
		}
	}
}

/* Returns NULL unless the engine that is being chosen computes the CTE. */
static EngineCte *
share_cte(Chooser *chooser, int plan_id, Demands of_top)
{
	EnginePlan *engine = chooser->engine;
	Demands demands = reading_all(of_top);
	EngineCte *cte = palloc0(sizeof(EngineCte));
	const char *refusal;
	ListCell *cell;

	cte->plan_id = plan_id;
	demands.stops_soon = true;
	foreach (cell, chooser->cte_readers)
	{
		CteInput *reader = lfirst(cell);

		if (reader->scan->ctePlanId != plan_id)
			continue;
		cte->readers = lappend(cte->readers, reader->scan);
		demands.order |= reader->demands.order;
		demands.may_stop_early |= reader->demands.may_stop_early;
		demands.stops_soon &= reader->demands.stops_soon;
	}
	if (cte->readers == NIL)
		return NULL;
	refusal = cte_refusal(engine, cte->readers, demands);
	if (refusal != NULL)
	{
		note_refusal(engine, linitial(cte->readers), refusal);
		return NULL;
	}

	foreach (cell, cte->readers)
		engine->operators =
			bms_add_member(engine->operators, ((Plan *) lfirst(cell))->plan_node_id);
	engine->shared_ctes = lappend(engine->shared_ctes, cte);
	chooser->visited = bms_add_member(chooser->visited, plan_id);
	visit_operator(chooser, subplan_slot(engine, plan_id), demands);
	return cte;
}

static void
add_top(EnginePlan *engine, Plan **slot, Demands demands, List *ctes)
{
	Gather *gather = makeNode(Gather);
	Cost cost = (*slot)->total_cost;
	ListCell *cell;

	/* A CTE's cost is counted at the node that has it as an initplan, which may be farther up. */
	foreach (cell, ctes)
		cost =
			Max(cost, (*subplan_slot(engine, ((EngineCte *) lfirst(cell))->plan_id))->total_cost);
	plan_wrap_in(engine->editor, slot, &gather->plan);
	if (engine->allows_workers && !demands.in_loop && !demands.in_subplan)
		gather->num_workers = engine_plan_workers(engine, gather, cost);
	if (gather->num_workers == 0)
	{
		*slot = outerPlan(gather);
		plan_wrap_in(engine->editor, slot, &makeNode(Result)->plan);
	}
	engine->tops = bms_add_member(engine->tops, (*slot)->plan_node_id);
	foreach (cell, ctes)
		((EngineCte *) lfirst(cell))->top = *slot;
}

/* A CTE reads only those that were planned before it. */
static void
choose_engine(Chooser *chooser, Plan **slot, Demands demands)
{
	List *outer_readers = chooser->cte_readers;
	List *ctes = NIL;

	chooser->cte_readers = NIL;
	visit_operator(chooser, slot, demands);
	for (int id = list_length(chooser->engine->editor->statement->subplans); id > 0; id--)
	{
		EngineCte *cte = share_cte(chooser, id, demands);

		if (cte != NULL)
			ctes = lappend(ctes, cte);
	}
	chooser->cte_readers = outer_readers;
	add_top(chooser->engine, slot, demands, ctes);
}

static void
visit_rows(Chooser *chooser, Plan **slot, Demands demands, const Plan *parent)
{
	EnginePlan *engine = chooser->engine;
	const char *refusal = engine_refusal(engine, *slot, demands);

	check_stack_depth();
	if (refusal == NULL)
		refusal = top_refusal(engine, *slot, demands, parent);
	if (refusal != NULL)
	{
		note_refusal(engine, *slot, refusal);
		visit_row_inputs(chooser, *slot, demands);
		return;
	}
	choose_engine(chooser, slot, demands);
}

/* A client may fetch a statement's first rows only, and nothing says so beforehand. */
void
engine_choose(EnginePlan *engine, bool is_cursor)
{
	PlannedStmt *statement = engine->editor->statement;
	int count = list_length(statement->subplans);
	Chooser chooser = {engine, .of_subplans = palloc((count + 1) * sizeof(Demands))};

	if (count > 0)
		note_subqueries(engine);
	for (int plan_id = 1; plan_id <= count; plan_id++)
		chooser.of_subplans[plan_id] = (Demands){.stops_soon = true, .in_subplan = true};
	visit_rows(&chooser, &statement->planTree,
			   (Demands){.order = true,
						 .may_stop_early = true,
						 .stops_soon = is_cursor,
						 .keeps_sort = is_cursor},
			   NULL);
	for (int plan_id = count; plan_id > 0; plan_id--)
		visit_subplan(&chooser, plan_id, chooser.of_subplans[plan_id]);
}
