#include "planner/statement.h"

#include "postgres.h"

#include "access/parallel.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "storage/sinval.h"

#include "expr/expression.h"
#include "expr/safety.h"
#include "pg/settings.h"
#include "planner/engine/steering.h"
#include "planner/hazards.h"
#include "planner/member_pushdown.h"
#include "planner/planner.h"
#include "planner/rewrite/ctes.h"
#include "planner/rewrite/null_safe_joins.h"
#include "planner/rewrite/query_traits.h"
#include "planner/rewrite/subqueries.h"
#include "planner/survey.h"

/* Beneath these, no engine would be chosen, and planning again would cost more than it gains. */
#define SMALLEST_COST 100.0
#define SMALLEST_REPLANNED_COST 2000.0
/* Planning a table or partition takes about as long as the engine saves of this much work. */
#define REPLANNING_COST_PER_TABLE 20.0

#define REFUSAL_LOOKUPS "its index lookups would lose their workers"

typedef struct PlanCandidate
{
	PlanEditor editor;
	Steering steering;
	EnginePlan engine;
	uint64 catalog_changes; /* before it was planned */
} PlanCandidate;

static const Steering for_engine = {
	.drops_parallel_paths = true, .favours_engine = true, .raises_estimates = true};

static planner_hook_type next_planner_hook;

static bool
is_cursor(const PlanRequest *request)
{
	return (request->cursor_options & (CURSOR_OPT_FAST_PLAN | CURSOR_OPT_SCROLL)) != 0;
}

static bool
allows_workers(const PlanRequest *request, Query *query)
{
	return (request->cursor_options & CURSOR_OPT_PARALLEL_OK) != 0 && IsUnderPostmaster &&
		   query->commandType == CMD_SELECT && max_parallel_workers_per_gather > 0 &&
		   !IsParallelWorker() && max_parallel_hazard(query) != PROPARALLEL_UNSAFE;
}

static void
make_plan(PlanCandidate *candidate, const PlanRequest *request, Query *query, Steering steering)
{
	*candidate =
		(PlanCandidate){.steering = steering, .catalog_changes = SharedInvalidMessageCounter};
	candidate->engine = (EnginePlan){&candidate->editor, &candidate->steering};
	candidate->editor.statement = plan_with_steering(request, query, &candidate->steering);
	members_push_down(candidate->editor.statement);
	candidate->engine.rechecks = rechecks_find(candidate->editor.statement);
}

/* For sieve.debug: why the engine runs none of it. Returns false. */
static bool
refuse(PlanCandidate *candidate, const char *reason)
{
	if (sieve_debug)
		engine_note_refusal(&candidate->engine, "statement", reason);
	return false;
}

/* True if the engine runs some of it. "query" is one that has not been planned. */
static bool
choose_engines(PlanCandidate *candidate, const PlanRequest *request, Query *query)
{
	if (candidate->engine.rechecks.has_foreign_nodes)
		return refuse(candidate, "it changes or locks rows, and has another extension's node");
	if (expression_reads_storage((Node *) query))
		return refuse(candidate, "it asks how a value is stored");
	candidate->engine.allows_workers =
		candidate->steering.tables != NIL && allows_workers(request, query);
	engine_choose(&candidate->engine, is_cursor(request));
	return candidate->engine.tops != NULL;
}

/* No engine runs beneath PostgreSQL's Gather, so a plan that has one stays as it is. */
static void
choose_engines_unless_parallel(PlanCandidate *stock, const PlanRequest *request, Query *query,
							   const char *reason)
{
	if (stock->editor.statement->parallelModeNeeded)
		refuse(stock, reason);
	else
		choose_engines(stock, request, query);
}

static PlannedStmt *
finish(PlanCandidate *candidate)
{
	PlannedStmt *statement = candidate->editor.statement;
	ListCell *cell;

	if (sieve_debug)
		foreach (cell, candidate->engine.refusals)
			ereport(NOTICE, (errmsg("left to the row executor: %s", strVal(lfirst(cell)))));
	if (candidate->engine.rechecks.has_foreign_nodes)
		return statement;
	plan_place_filters(&candidate->engine);
	engine_lower(&candidate->engine);
	plan_finish_editing(&candidate->editor);
	return statement;
}

static Cost
cost_of(const PlanCandidate *candidate)
{
	return candidate->editor.statement->planTree->total_cost;
}

static bool
is_mostly_planning(const PlanCandidate *candidate)
{
	int tables = list_length(candidate->editor.statement->rtable);

	return cost_of(candidate) < REPLANNING_COST_PER_TABLE * tables && !sieve_force;
}

/* While the first plan waited for the lock on a table's child, the children may have changed. */
static bool
reads_same_tables(const PlanCandidate *a, const PlanCandidate *b)
{
	if (a->catalog_changes == SharedInvalidMessageCounter)
		return true;

	List *tables[] = {list_copy(a->editor.statement->relationOids),
					  list_copy(b->editor.statement->relationOids)};

	for (size_t i = 0; i < lengthof(tables); i++)
	{
		list_sort(tables[i], list_oid_cmp);
		list_deduplicate_oid(tables[i]);
	}
	return equal(tables[0], tables[1]);
}

static bool
rewrite(Query *query, QuerySurvey survey, bool *kept_lookup)
{
	/* A join may hash the CTE's rows, which means reading them all. */
	if (statement_may_cut_recursion(query))
		return false;

	bool has_changed = null_safe_joins_rewrite(query, kept_lookup);

	if (!survey.has_subqueries || statement_columns_may_fail(query))
		return has_changed;
	has_changed |= ctes_rewrite(query);
	return subqueries_rewrite(query, kept_lookup) || has_changed;
}

/* Plans with joins in place of the subqueries that "rival" looks up. True if that is cheaper. */
static bool
try_joins(PlanCandidate *ours, const PlanCandidate *rival, const PlanRequest *request, Query *query,
		  QuerySurvey survey)
{
	Query *copy = copyObject(query);

	rewrite(copy, survey, NULL);
	make_plan(ours, request, copy, for_engine);
	return reads_same_tables(rival, ours) && choose_engines(ours, request, query) &&
		   (sieve_force || engine_plan_cost(&ours->engine) < engine_plan_cost(&rival->engine));
}

/* Costs compare only if they come from the same estimates. "query" has not been planned. */
static bool
is_cheaper(const PlanCandidate *ours, const PlanCandidate *stock, const PlanRequest *request,
		   const Query *query)
{
	Cost cost = engine_plan_cost(&ours->engine);
	bool wins = cost < rival_plan_cost(&ours->engine, stock->editor.statement);
	PlanCandidate fair;

	if (wins || !ours->steering.has_raised_estimates)
		return wins;
	make_plan(&fair, request, (Query *) copyObjectImpl(query),
			  (Steering){.raises_estimates = true});
	return cost < rival_plan_cost(&ours->engine, fair.editor.statement);
}

/* True if PostgreSQL would look up a file's keys in a heap table faster than "ours" scans it. */
static bool
try_lookups(PlanCandidate *stock, const PlanCandidate *ours, const PlanRequest *request,
			Query *query)
{
	if (sieve_force || !ours->steering.has_indexes || cost_of(ours) < SMALLEST_REPLANNED_COST ||
		is_mostly_planning(ours) || !plan_has_few_file_rows(ours->editor.statement))
		return false;
	make_plan(stock, request, copyObject(query), (Steering){0});
	if (!plan_has_lookups(stock->editor.statement) || !reads_same_tables(ours, stock) ||
		is_cheaper(ours, stock, request, query))
		return false;
	choose_engines_unless_parallel(stock, request, query, REFUSAL_LOOKUPS);
	return true;
}

/* Files have no indexes, so a plan for the engine is nearly always the better one. */
static PlannedStmt *
plan_for_files(const PlanRequest *request, Query *query, QuerySurvey survey)
{
	Query *copy = copyObject(query);
	bool kept_lookup = false;
	/* A recheck runs a subquery again for the new row, but would keep the old match of a join. */
	bool is_rewritten = !survey.may_recheck_rows && rewrite(copy, survey, &kept_lookup);
	PlanCandidate candidate;
	PlanCandidate joined;
	PlanCandidate stock;
	bool has_engine;

	make_plan(&candidate, request, copy, for_engine);
	has_engine = choose_engines(&candidate, request, query);
	if (kept_lookup && try_joins(&joined, &candidate, request, query, survey))
		return finish(try_lookups(&stock, &joined, request, query) ? &stock : &joined);
	if (has_engine && !survey.may_recheck_rows && try_lookups(&stock, &candidate, request, query))
		return finish(&stock);
	if (!has_engine && candidate.steering.tables != NIL && !is_rewritten)
	{
		List *refusals = candidate.engine.refusals;

		make_plan(&candidate, request, query, (Steering){0});
		candidate.engine.refusals = refusals;
	}
	return finish(&candidate);
}

/* Plans a copy of the query without workers. True if the engine's plan is the better one. */
static bool
try_plan(PlanCandidate *ours, const PlanCandidate *stock, const PlanRequest *request, Query *query,
		 Query *copy, Steering steering)
{
	make_plan(ours, request, copy, steering);
	if (steering.keeps_groups_sorted && limited_grouping(ours->editor.statement) == NIL)
		return refuse(ours, "it could fail on a row that is never asked for");
	if (!reads_same_tables(stock, ours))
		return refuse(ours, "its tables changed while it was planned");
	return choose_engines(ours, request, query) &&
		   (sieve_force || is_cheaper(ours, stock, request, query) ||
			refuse(ours, "PostgreSQL's parallel plan is expected to be faster"));
}

/* The plan that PostgreSQL itself makes without workers. */
static bool
try_without_workers(PlanCandidate *ours, const PlanCandidate *stock, const PlanRequest *request,
					Query *query)
{
	Steering steering = {
		.drops_parallel_paths = true,
		.keeps_groups_sorted = limit_spares_failing_groups(stock->editor.statement),
	};

	return try_plan(ours, stock, request, query, copyObject(query), steering);
}

/* False if steering could raise an error that PostgreSQL's plan does not. */
static bool
choose_steering(PlannedStmt *stock, Steering *steering)
{
	List *grouping = limited_grouping(stock);

	*steering = for_engine;
	steering->keeps_groups_sorted = errors_depend_on_plan(stock, NIL);
	return !steering->keeps_groups_sorted ||
		   (grouping != NIL && !errors_depend_on_plan(stock, grouping));
}

/*
 * SELECT INTO, an SQL function or a client's limit on rows may take just the first row of an ORDER
 * BY, and the planner is not told. An index gives that row at once, and a sort would gain little
 * even if all were read.
 */
static bool
may_end_early(PlannedStmt *stock, const Query *query)
{
	return plan_stops_short_of_cost(stock) ||
		   (query->sortClause != NIL && plan_only_fetches_rows(stock));
}

/* What to plan in the steered way. NULL if that would give PostgreSQL's plan again. */
static Query *
query_to_steer(const PlanCandidate *stock, Query *query, QuerySurvey survey)
{
	bool may_change = steering_may_change(stock->editor.statement, &stock->steering);
	Query *copy = copyObject(query);

	return rewrite(copy, survey, NULL) || may_change ? copy : NULL;
}

/*
 * Where another order of joins, or another way to a table's rows, could raise an error that
 * PostgreSQL's plan does not, the second plan is just the one that it makes without workers. That
 * one is also tried if the steered plan loses, unless index lookups would lose their workers.
 */
static PlannedStmt *
plan_for_tables(const PlanRequest *request, Query *query, QuerySurvey survey)
{
	/* Another wrapper may ask its server for estimates. */
	bool may_replan = !survey.reads_other_wrapper && !survey.may_recheck_rows;
	Query *spare = copyObject(query);
	PlanCandidate stock;
	PlanCandidate second;
	Steering steering;
	bool steers;
	Query *steered;

	make_plan(&stock, request, query, (Steering){.judges_estimates = true});
	if (cost_of(&stock) < SMALLEST_COST && !sieve_force)
	{
		refuse(&stock, "it has too little to do");
		return finish(&stock);
	}
	if (!sieve_force && may_end_early(stock.editor.statement, spare))
	{
		choose_engines_unless_parallel(&stock, request, spare, REFUSAL_FIRST_ROWS);
		return finish(&stock);
	}

	if (is_mostly_planning(&stock))
	{
		choose_engines_unless_parallel(&stock, request, spare,
									   "planning it again would take too long");
		return finish(&stock);
	}

	steers = may_replan && (cost_of(&stock) >= SMALLEST_REPLANNED_COST || sieve_force) &&
			 !is_cursor(request) && choose_steering(stock.editor.statement, &steering);
	steered = steers ? query_to_steer(&stock, spare, survey) : NULL;
	if (steered != NULL && try_plan(&second, &stock, request, spare, steered, steering))
		return finish(&second);
	if (!stock.editor.statement->parallelModeNeeded)
		choose_engines(&stock, request, spare);
	else if (!may_replan)
		refuse(&stock, "it has PostgreSQL's workers, and cannot be planned again");
	else if (steers && plan_has_lookups(stock.editor.statement))
		refuse(&stock, REFUSAL_LOOKUPS);
	else if (try_without_workers(&second, &stock, request, spare))
		return finish(&second);
	else
		stock.engine.refusals = second.engine.refusals;
	return finish(&stock);
}

static PlannedStmt *
plan_statement(Query *query, const char *text, int cursor_options, ParamListInfo parameters)
{
	PlanRequest request = {next_planner_hook != NULL ? next_planner_hook : standard_planner, text,
						   cursor_options, parameters};
	QuerySurvey survey = sieve_enabled && sieve_batches ? query_survey(query) : (QuerySurvey){0};
	PlanCandidate stock;

	if (!survey.is_analytical)
	{
		make_plan(&stock, &request, query, (Steering){0});
		return finish(&stock);
	}
	if (survey.reads_parquet && !survey.reads_other_wrapper && !is_cursor(&request) &&
		!contain_volatile_functions((Node *) query) && !expression_hashes_wrongly((Node *) query))
		return plan_for_files(&request, query, survey);
	return plan_for_tables(&request, query, survey);
}

void
statement_planner_init(void)
{
	steering_init();
	next_planner_hook = planner_hook;
	planner_hook = plan_statement;
}
