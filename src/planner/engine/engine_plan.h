/*
 * Which parts of a finished plan the engine runs.
 *
 * The choice comes first, and leaves a plan of PostgreSQL's own kinds of node, so that filters are
 * routed through it as through any other. The top of each engine is then a Gather, or a Result if
 * it has no workers. Lowering comes last, and puts the engine's nodes in their place.
 */
#ifndef SIEVE_PLANNER_ENGINE_ENGINE_PLAN_H
#define SIEVE_PLANNER_ENGINE_ENGINE_PLAN_H

#include "pg/plan_editor.h"
#include "planner/rechecks.h"

/* How much dearer steering makes an index lookup: it runs by rows, and in the leader alone. */
#define INDEX_HANDICAP 8.0

/* What was seen, and what was changed, while PostgreSQL planned. */
typedef struct Steering
{
	bool drops_parallel_paths;
	bool favours_engine;
	bool has_handicapped; /* some table has an index */
	List *tables;		  /* the Oid of each that PostgreSQL would scan in parallel */
	List *workers;		  /* and with how many */
} Steering;

typedef struct EnginePlan
{
	PlanEditor *editor;
	const Steering *steering;
	bool allows_workers;
	Rechecks rechecks;

	/* By node id. */
	Bitmapset *operators;
	Bitmapset *tops;
	Bitmapset *peeking_joins;

	List *refusals;
	List *initplans; /* SubPlan, those that the leader runs */
} EnginePlan;

/* What the nodes above one ask of it. */
typedef struct Demands
{
	bool order;
	bool may_stop_early; /* so rows that nobody asked for must not raise errors */
	bool stops_soon;	 /* and then batches would be wasted */
	bool is_limited;	 /* it feeds the Sort of ORDER BY ... LIMIT */
	bool branch_order;	 /* a hashed SetOp needs all of one branch before the other */
	bool in_loop;
	bool in_subplan; /* which workers may run too */
} Demands;

static inline bool
is_engine_operator(const EnginePlan *engine, const Plan *plan)
{
	return bms_is_member(plan->plan_node_id, engine->operators);
}

static inline bool
is_engine_top(const EnginePlan *engine, const Plan *plan)
{
	return bms_is_member(plan->plan_node_id, engine->tops);
}

/* choice.c */
extern void engine_choose(EnginePlan *engine, bool is_cursor);
/* cost.c. In the units of PostgreSQL's own plans. */
extern Cost engine_plan_cost(const EnginePlan *engine);
/* lowering.c */
extern void engine_lower(EnginePlan *engine);

/* support.c. NULL if the engine can run the node, and otherwise why not. */
extern const char *engine_refusal(const EnginePlan *engine, Plan *plan, Demands demands);
extern bool is_grouping_node(const Plan *plan);
/* The node's inputs without those that the engine does not need, such as a Sort or Hash. */
extern List *engine_inputs(Plan *plan);

/* reshape.c. Makes a node one of the kinds that lowering takes. */
extern Plan *engine_reshape(EnginePlan *engine, Plan *plan);

/* workers.c. Prepares the operators beneath a top for workers, and returns how many, or 0. */
extern int engine_plan_workers(EnginePlan *engine, Gather *top);

#endif
