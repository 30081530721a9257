/*
 * Which parts of a finished plan the engine runs.
 *
 * The choice comes first, and leaves a plan of PostgreSQL's own kinds of node, so that filters are
 * routed through it as through any other. The top of each engine is then a Gather, or a Result if
 * it has no workers. Lowering comes last, and puts the engine's nodes in their place.
 */
#ifndef SIEVE_PLANNER_ENGINE_ENGINE_PLAN_H
#define SIEVE_PLANNER_ENGINE_ENGINE_PLAN_H

#include "engine/nodes.h"
#include "pg/plan_editor.h"
#include "planner/rechecks.h"

/* How much dearer steering makes an index lookup: it runs by rows, and in the leader alone. */
#define INDEX_HANDICAP 8.0

/* The reasons for leaving a node to the row executor that several kinds of node share. */
#define REFUSAL_MAY_FAIL "it could fail on a row that is never asked for"
#define REFUSAL_FIRST_ROWS "only its first rows may be needed"
#define REFUSAL_IN_ORDER "its rows are already in order"
#define REFUSAL_KEY "the type or collation of a key is not supported"
#define REFUSAL_EXPRESSION "it has a volatile call, a whole row, a system column or a stored size"

/* What was seen, and what was changed, while PostgreSQL planned. */
typedef struct Steering
{
	bool drops_parallel_paths;
	bool favours_engine;
	bool raises_estimates;
	bool keeps_groups_sorted; /* so that a LIMIT spares the later ones */
	bool judges_estimates;	  /* only to set has_low_estimates */
	bool has_indexes;
	bool has_low_estimates;
	bool has_raised_estimates;
	List *judged_clauses;
	List *tables;  /* the Oid of each that PostgreSQL would scan in parallel */
	List *workers; /* and with how many */
} Steering;

/* How an engine's Sort serves the nodes above it. */
typedef struct SortUse
{
	int plan_node_id;
	int hashed_keys;
	RankLimit limit;
} SortUse;

/* A CTE whose readers are all operators of one engine, which then computes it too. */
typedef struct EngineCte
{
	int plan_id;
	List *readers; /* CteScan */
	Plan *top;
} EngineCte;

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
	Bitmapset *remembering_joins; /* see HashJoinSpec */

	List *sort_uses;
	List *shared_ctes;
	bool has_lowered;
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
	bool keeps_sort;	 /* a Sort here may be bounded, or be read backward or from a mark */
	bool null_ranks;	 /* a window above computes on rows past a run condition, and could fail */
	bool in_loop;
	bool in_subplan; /* which workers may run too */
} Demands;

/* What a node asks of an input that it reads whole, and in any order. */
static inline Demands
reading_all(Demands demands)
{
	return (Demands){.null_ranks = demands.null_ranks,
					 .in_loop = demands.in_loop,
					 .in_subplan = demands.in_subplan};
}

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

static inline Plan **
subplan_slot(const EnginePlan *engine, int plan_id)
{
	return (Plan **) &lfirst(list_nth_cell(engine->editor->statement->subplans, plan_id - 1));
}

/* choice.c */
extern void engine_choose(EnginePlan *engine, bool is_cursor);
extern void engine_note_refusal(EnginePlan *engine, const char *part, const char *refusal);
/* cost.c. In the units of PostgreSQL's own plans. */
extern Cost engine_plan_cost(const EnginePlan *engine);
/* Less than PostgreSQL says, if its plan looks up the rows that the engine would scan for. */
extern Cost rival_plan_cost(const EnginePlan *engine, PlannedStmt *rival);
/* Index scans, and the nested loops that drive them. */
extern bool plan_has_lookups(PlannedStmt *statement);
/* Would a lookup for every row of its files surely cost less than its scans of heap tables? */
extern bool plan_has_few_file_rows(PlannedStmt *statement);
/*
 * PostgreSQL charges in full for a window that ends at a bound on its ranks, and for a CTE beneath
 * a LIMIT. True if the plan has one that streams, so that its cost says nothing of its time.
 */
extern bool plan_stops_short_of_cost(PlannedStmt *statement);
/* Does it give its first rows at once, with no groups, windows, subqueries or loops over pairs? */
extern bool plan_only_fetches_rows(PlannedStmt *statement);
/* lowering.c */
extern void engine_lower(EnginePlan *engine);

/* support.c. NULL if the engine can run the node, and otherwise why not. */
extern const char *engine_refusal(const EnginePlan *engine, Plan *plan, Demands demands);
extern bool is_grouping_node(const Plan *plan);
/* Its Aggrefs, as often as they occur. */
extern List *aggregates_of(const Agg *agg);
/* True unless it is known that nothing can rely on the order of the node's rows. */
extern bool gives_order(const EnginePlan *engine, Plan *plan);
/* The node's inputs without those that the engine does not need, such as a Sort or Hash. */
extern List *engine_inputs(Plan *plan);
/* If a join can hash by the clause, its outer side is now on the left. */
extern bool is_hashable(OpExpr *clause);

/* ordering.c: sorts, and what reads sorted rows. */
extern bool is_distinct_on(const Plan *plan);
/* A Sort, a window or DISTINCT ON. */
extern bool is_ordering_node(const Plan *plan);
extern const char *ordering_refusal(Plan *plan, Demands demands);
/* Call for each such operator, from the top down. */
extern void ordering_note_use(EnginePlan *engine, Plan *plan, Demands demands);
extern const SortUse *sort_use(const EnginePlan *engine, const Plan *sort);

/* shared_ctes.c. "readers" are the CTE's scans that are inputs of one engine's operators. */
extern const char *cte_refusal(const EnginePlan *engine, List *readers, Demands demands);
/* NULL unless an engine computes that subplan. */
extern EngineCte *shared_cte(const EnginePlan *engine, int plan_id);
extern void shared_ctes_drop_initplans(const EnginePlan *engine);

/* reshape.c. Makes a node one of the kinds that lowering takes. */
extern Plan *engine_reshape(EnginePlan *engine, Plan *plan, Demands demands);

/* workers.c. Prepares the operators beneath a top for workers, and returns how many, or 0. */
extern int engine_plan_workers(EnginePlan *engine, Gather *top, Cost cost);

#endif
