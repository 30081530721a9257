/*
 * The planner's half of SieveAgg. It goes beneath an Agg and that Agg's Sort, and the Agg is
 * changed to combine partial states. So order, equality, HAVING and spilling all stay PostgreSQL's.
 */
#include "batch/batch.h"

#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/planner.h"
#include "utils/guc.h"
#include "utils/plancache.h"

#include "base/settings.h"
#include "batch/chain.h"
#include "batch/expression.h"
#include "batch/transition.h"
#include "exec/nodes.h"
#include "exec/spec.h"
#include "plan/hazards.h"

/* Setting up costs about as much as this many rows save. */
#define MIN_ROWS 1000
/* Each group is aggregated a second time, at several times the cost of a row. */
#define MIN_ROWS_PER_GROUP 5

static bool batches_enabled = true;

/* The columns of a SieveAgg, as expressions over its input. */
typedef struct Outputs
{
	Plan *input;
	List *keys;
	List *aggregates; /* one for each transition state */
} Outputs;

static int
find_key(const Outputs *outputs, AttrNumber input_column)
{
	for (int i = 0; i < list_length(outputs->keys); i++)
		if (list_nth_node(Var, outputs->keys, i)->varattno == input_column)
			return i;
	return -1;
}

static int
find_aggregate(const Outputs *outputs, const Aggref *aggregate)
{
	for (int i = 0; i < list_length(outputs->aggregates); i++)
		if (list_nth_node(Aggref, outputs->aggregates, i)->aggtransno == aggregate->aggtransno)
			return i;
	return -1;
}

static void
add_key(Outputs *outputs, AttrNumber input_column)
{
	TargetEntry *entry = list_nth(outputs->input->targetlist, input_column - 1);

	if (find_key(outputs, input_column) < 0)
		outputs->keys = lappend(outputs->keys, makeVarFromTargetEntry(OUTER_VAR, entry));
}

/* A column that the Agg shows without grouping by it becomes one more key. True if unsupported. */
static bool
collect_outputs(Node *node, void *argument)
{
	Outputs *outputs = argument;
	Aggref *partial;

	if (node == NULL)
		return false;
	if (IsA(node, Var))
		add_key(outputs, ((Var *) node)->varattno);
	if (!IsA(node, Aggref))
		return IsA(node, GroupingFunc) || expression_tree_walker(node, collect_outputs, outputs);

	partial = (Aggref *) copyObject(node);
	if (!transition_is_supported(partial) ||
		!expression_is_supported((Node *) list_make2(partial->args, partial->aggfilter)))
		return true;
	if (partial->aggsplit == AGGSPLIT_SIMPLE)
		mark_partial_aggref(partial, AGGSPLIT_INITIAL_SERIAL);
	if (find_aggregate(outputs, partial) < 0)
		outputs->aggregates = lappend(outputs->aggregates, partial);
	return false;
}

static bool
find_outputs(Outputs *outputs, Agg *agg, Sort *sort)
{
	for (int i = 0; i < agg->numCols; i++)
		add_key(outputs, agg->grpColIdx[i]);
	for (int i = 0; sort != NULL && i < sort->numCols; i++)
		add_key(outputs, sort->sortColIdx[i]);
	return !collect_outputs((Node *) list_make2(agg->plan.targetlist, agg->plan.qual), outputs) &&
		   expression_is_supported((Node *) outputs->keys);
}

static bool
only_reads_columns(const Outputs *outputs)
{
	ListCell *cell;

	foreach (cell, outputs->aggregates)
	{
		Aggref *aggregate = lfirst(cell);

		if (aggregate->aggfilter != NULL ||
			(aggregate->args != NIL &&
			 !IsA(linitial_node(TargetEntry, aggregate->args)->expr, Var)))
			return false;
	}
	return true;
}

/*
 * A join may read one probe row, build, and stop if the table is empty. On batches it would have
 * read many, and so might meet an error that stock does not.
 */
static bool
may_fail_by_reading_ahead(PlannedStmt *statement, const Plan *node, const HashJoin *join)
{
	bool builds_first =
		node->parallel_aware ||
		(IsA(node, CustomScan) &&
		 join_spec_unpack(((const CustomScan *) node)->custom_private)->builds_first);

	return !builds_first &&
		   (join->join.jointype == JOIN_INNER || join->join.jointype == JOIN_SEMI) &&
		   plan_has_hazard(statement, outerPlan(join), HAZARD_FAILURE);
}

/* Returns the shape of the joins to run on batches, and the node beneath them. */
static List *
find_joins(PlannedStmt *statement, Plan *top, Plan **bottom, bool *shares_tables)
{
	List *shape = NIL;
	HashJoin *join;

	check_stack_depth();
	for (*bottom = top; (join = chain_find_join(*bottom)) != NULL; *bottom = outerPlan(join))
	{
		Plan *build = outerPlan(innerPlan(join));

		if (may_fail_by_reading_ahead(statement, *bottom, join))
			break;
		if (is_custom_node(build, &sieve_build_methods))
			build = outerPlan(build);
		*shares_tables |= join->join.plan.parallel_aware;
		shape = lappend(shape, find_joins(statement, build, &build, shares_tables));
	}
	return shape;
}

static bool
is_worthwhile(const Agg *agg, const Plan *input, const List *shape, const Plan *bottom)
{
	double rows = Max(input->plan_rows, bottom->plan_rows);

	if (shape == NIL && !IsA(bottom, ForeignScan) && !is_custom_node(bottom, &sieve_scan_methods))
		return false;
	/* Estimates of a join's groups run high, and a few cost little in any case. */
	return sieve_force ||
		   (rows >= MIN_ROWS && (double) agg->numGroups * MIN_ROWS_PER_GROUP <= rows);
}

static AggSplit
combining(AggSplit split)
{
	return split | AGGSPLITOP_COMBINE | AGGSPLITOP_DESERIALIZE;
}

static Node *
read_outputs(Node *node, void *argument)
{
	Outputs *outputs = argument;

	if (node != NULL && IsA(node, Var))
	{
		Var *var = (Var *) copyObject(node);

		var->varattno = (AttrNumber) (find_key(outputs, var->varattno) + 1);
		return (Node *) var;
	}
	if (node != NULL && IsA(node, Aggref))
	{
		Aggref *aggregate = (Aggref *) copyObject(node);
		int index = find_aggregate(outputs, aggregate);
		Aggref *partial = list_nth(outputs->aggregates, index);
		Var *state = makeVar(OUTER_VAR, (AttrNumber) (list_length(outputs->keys) + index + 1),
							 partial->aggtype, -1, partial->aggcollid, 0);

		aggregate->args = list_make1(makeTargetEntry((Expr *) state, 1, NULL, false));
		aggregate->aggfilter = NULL;
		aggregate->aggsplit = combining(aggregate->aggsplit);
		return (Node *) aggregate;
	}
	return expression_tree_mutator(node, read_outputs, outputs);
}

/* A target list of the expressions, or with a varno, of references to them. */
static List *
make_targets(List *expressions, int varno)
{
	List *targets = NIL;
	ListCell *cell;

	foreach (cell, expressions)
	{
		TargetEntry *entry =
			makeTargetEntry(lfirst(cell), (AttrNumber) (list_length(targets) + 1), NULL, false);

		if (varno != 0)
			entry->expr = (Expr *) makeVarFromTargetEntry(varno, entry);
		targets = lappend(targets, entry);
	}
	return targets;
}

static AttrNumber *
renumber_columns(const Outputs *outputs, const AttrNumber *columns, int count)
{
	AttrNumber *renumbered = palloc(sizeof(AttrNumber) * count);

	for (int i = 0; i < count; i++)
		renumbered[i] = (AttrNumber) (find_key(outputs, columns[i]) + 1);
	return renumbered;
}

/* The node now evaluates the Agg's arguments, or holds their results. */
static void
stand_beneath(Plan *plan, const Agg *agg, List *targets)
{
	plan->targetlist = targets;
	plan->plan_rows = Min(plan->plan_rows, Max((double) agg->numGroups, 1));
	plan->plan_width = agg->plan.plan_width;
	for (int param = -1; (param = bms_next_member(agg->plan.allParam, param)) >= 0;)
		plan_depend_on_param(plan, param);
}

static void
split_aggregate(PlanEditor *editor, Agg *agg, Sort *sort, Outputs *outputs, List *shape,
				bool shares_tables)
{
	List *columns = list_concat_copy(outputs->keys, outputs->aggregates);
	CustomScan *node = plan_wrap(editor, sort != NULL ? &sort->plan.lefttree : &agg->plan.lefttree,
								 &sieve_agg_methods);

	node->custom_scan_tlist = make_targets(columns, 0);
	node->custom_private = shape;
	node->scan.plan.parallel_aware = shares_tables;
	stand_beneath(&node->scan.plan, agg, make_targets(columns, INDEX_VAR));
	if (sort != NULL)
	{
		sort->sortColIdx = renumber_columns(outputs, sort->sortColIdx, sort->numCols);
		stand_beneath(&sort->plan, agg, make_targets(columns, OUTER_VAR));
	}

	agg->grpColIdx = renumber_columns(outputs, agg->grpColIdx, agg->numCols);
	agg->plan.targetlist = (List *) read_outputs((Node *) agg->plan.targetlist, outputs);
	agg->plan.qual = (List *) read_outputs((Node *) agg->plan.qual, outputs);
	if (outputs->aggregates != NIL)
		agg->aggsplit = combining(agg->aggsplit);
}

static void
consider_aggregate(PlanEditor *editor, Agg *agg, bool is_read_whole)
{
	Outputs outputs = {.input = outerPlan(agg)};
	Sort *sort = NULL;
	Plan *bottom;
	bool shares_tables = false;
	List *shape;

	if (agg->groupingSets != NIL || DO_AGGSPLIT_COMBINE(agg->aggsplit))
		return;
	if (agg->aggstrategy == AGG_SORTED && agg->numCols > 0)
	{
		if (!IsA(outputs.input, Sort))
			return;
		sort = (Sort *) outputs.input;
		outputs.input = outerPlan(sort);
	}

	shape = find_joins(editor->statement, outputs.input, &bottom, &shares_tables);
	if (!is_worthwhile(agg, outputs.input, shape, bottom) || !find_outputs(&outputs, agg, sort))
		return;
	/* A sorted Agg that is stopped early never evaluates the later groups' arguments. */
	if (sort != NULL && !is_read_whole && !only_reads_columns(&outputs))
		return;
	split_aggregate(editor, agg, sort, &outputs, shape, shares_tables);
}

static bool
reads_input_whole(const Plan *plan, bool is_read_whole)
{
	switch (nodeTag(plan))
	{
		case T_Sort:
		case T_Hash:
			return true;
		case T_Agg:
			return is_read_whole || ((const Agg *) plan)->aggstrategy != AGG_SORTED;
		case T_Limit:
		case T_MergeJoin:
		case T_NestLoop:
		case T_WindowAgg:
			return false;
		default:
			return is_read_whole;
	}
}

static void
place_beneath(PlanEditor *editor, Plan *plan, bool is_read_whole)
{
	List *children = plan_child_slots(plan);
	ListCell *cell;

	check_stack_depth();
	foreach (cell, children)
		place_beneath(editor, *(Plan **) lfirst(cell), reads_input_whole(plan, is_read_whole));
	if (IsA(plan, Agg))
		consider_aggregate(editor, (Agg *) plan, is_read_whole);
}

void
batch_place_aggregates(PlanEditor *editor)
{
	ListCell *cell;

	/* Vectors hold 64-bit values as datums. */
	if (!batches_enabled || sizeof(Datum) != sizeof(int64) || !FLOAT8PASSBYVAL)
		return;
	place_beneath(editor, editor->statement->planTree, true);
	foreach (cell, editor->statement->subplans)
		if (lfirst(cell) != NULL)
			place_beneath(editor, lfirst(cell), false);
}

static void
assign_batches(bool value, void *extra)
{
	if (value != batches_enabled)
		ResetPlanCache();
}

void
batch_init(void)
{
	DefineCustomBoolVariable("sieve.batches", "Lets joins and aggregates work on batches of rows.",
							 NULL, &batches_enabled, true, PGC_USERSET, GUC_EXPLAIN, NULL,
							 assign_batches, NULL);
	RegisterCustomScanMethods(&sieve_agg_methods);
}
