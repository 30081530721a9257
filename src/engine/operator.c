#include "engine/operator.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "utils/ruleutils.h"

void
operator_init(Operator *self, PlanState *state, const OperatorMethods *methods)
{
	self->state = state;
	self->methods = methods;
	self->evaluator = evaluator_create(state);
}

/* The executor has compiled the expressions for rows, and EXPLAIN would list their subplans. */
void
operator_begin(Operator *self, const OperatorMethods *methods)
{
	self->node.ss.ps.subPlan = NIL;
	operator_init(self, &self->node.ss.ps, methods);
}

static Vector
compute_target(Batch *batch, int column, RowList rows)
{
	Operator *self = (Operator *) ((char *) batch - offsetof(Operator, output));

	if (self->source_columns[column] >= 0)
		return batch_fetch(self->raw, self->source_columns[column],
						   row_list_pick(self->rows, rows));

	Batch *picked = batch_pick(self->raw, row_list_pick(self->rows, rows));

	/* A column that the expression uses twice is then computed once, however deep the plan. */
	return expression_evaluate(self->targets[column], picked, all_rows(rows.count));
}

static Origin
trace_target(Batch *batch, int column, RowList rows)
{
	Operator *self = (Operator *) ((char *) batch - offsetof(Operator, output));

	if (self->source_columns[column] < 0)
		return (Origin){0};
	return batch_trace(self->raw, self->source_columns[column], row_list_pick(self->rows, rows));
}

void
operator_compile(Operator *self, List *conditions, List *targets)
{
	self->conditions = expression_compile_list(self->evaluator, conditions);
	self->columns = columns_of(self->state->plan->targetlist);
	self->targets = palloc0(self->columns.count * sizeof(Expression *));
	self->source_columns = palloc_values(int, self->columns.count);
	for (int i = 0; i < self->columns.count; i++)
	{
		TargetEntry *target = list_nth(targets, i);
		const Var *column = target != NULL && IsA(target->expr, Var) ? (Var *) target->expr : NULL;

		self->source_columns[i] = column != NULL ? evaluator_column(self->evaluator, column) : -1;
		if (target != NULL && column == NULL)
			self->targets[i] = expression_compile(self->evaluator, target->expr);
	}
	batch_init_idle(&self->output, self->columns.count, compute_target);
	self->output.trace = trace_target;
}

void
operator_pass_columns(Operator *self)
{
	self->columns = columns_of(self->state->plan->targetlist);
}

static Batch *
next_output(Operator *self)
{
	while (!self->is_finished && !team_is_cancelled(self->team))
	{
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(self->state->state->es_query_cxt);
		if (self->targets != NULL)
			batch_reset(&self->output, 0);
		self->raw = self->methods->next(self);
		if (self->raw == NULL || team_is_cancelled(self->team))
			break;

		self->rows = all_rows(self->raw->count);
		if (self->rows.count == 0)
			continue;
		if (self->targets == NULL)
			return self->raw;
		MemoryContextSwitchTo(self->output.memory);
		self->rows = expression_select(self->conditions, self->raw, self->rows);
		InstrCountFiltered1(self->state, self->raw->count - self->rows.count);
		self->output.count = self->rows.count;
		if (self->rows.count > 0)
			return &self->output;
	}
	self->is_finished = true;
	if (!evaluator_was_rescanned(self->evaluator))
	{
		/* A team may be cancelled while the output's memory is the current one. */
		MemoryContextSwitchTo(self->state->state->es_query_cxt);
		batch_release(&self->output);
		evaluator_release(self->evaluator);
	}
	return NULL;
}

static void
rescan_now(Operator *self)
{
	ListCell *cell;

	check_stack_depth();
	self->params_changed = self->state->chgParam != NULL;
	ExecReScan(self->state);
	evaluator_rescan(self->evaluator);
	self->is_finished = false;
	if (self->methods->rescan != NULL)
	{
		self->methods->rescan(self);
		return;
	}
	operator_release(self, true);
	foreach (cell, self->inputs)
		operator_rescan(lfirst(cell));
}

Batch *
operator_next(Operator *self)
{
	Instrumentation *instrument = self->state->instrument;
	MemoryContext caller = CurrentMemoryContext;
	Batch *batch;

	check_stack_depth();
	if (unlikely(self->state->chgParam != NULL))
	{
		MemoryContextSwitchTo(self->state->state->es_query_cxt);
		rescan_now(self);
	}
	if (instrument != NULL)
		InstrStartNode(instrument);
	batch = next_output(self);
	if (instrument != NULL)
		InstrStopNode(instrument, batch != NULL ? batch->count : 0);
	MemoryContextSwitchTo(caller);
	return batch;
}

void
operator_release(Operator *self, bool is_last)
{
	if (self->team != NULL && self->methods->release != NULL)
		self->methods->release(self, is_last);
}

/*
 * As in the executor, a change of parameters takes effect at the next fetch. Nodes that share a
 * hashed subplan rely on that, since the first to run it would hide the change from the others.
 * Shared state, though, must be reset before workers start.
 */
void
operator_rescan(Operator *self)
{
	if (self->state->chgParam == NULL || self->team == NULL || self->team->size > 1)
		rescan_now(self);
}

List *
operator_tree(Operator *self, List *operators)
{
	ListCell *cell;

	check_stack_depth();
	operators = lappend(operators, self);
	foreach (cell, self->inputs)
		operators = operator_tree(lfirst(cell), operators);
	return operators;
}

TupleTableSlot *
operator_no_rows(CustomScanState *node)
{
	elog(ERROR, "%s gives only batches", node->methods->CustomName);
}

void
operator_no_rescan(CustomScanState *node)
{
	ListCell *cell;

	/* The executor tells only a node's outer and inner inputs of a change. */
	foreach (cell, node->custom_ps)
		if (node->ss.ps.chgParam != NULL)
			UpdateChangedParamSet(lfirst(cell), node->ss.ps.chgParam);
}

void
operator_end(CustomScanState *node)
{
	ListCell *cell;

	ExecEndNode(outerPlanState(node));
	ExecEndNode(innerPlanState(node));
	foreach (cell, node->custom_ps)
		ExecEndNode(lfirst(cell));
}

static char *
deparse(const Operator *self, Node *expression, List *ancestors, ExplainState *es)
{
	List *context = set_deparse_context_plan(es->deparse_cxt, self->state->plan, ancestors);

	return deparse_expression(expression, context, list_length(es->rtable) > 1 || es->verbose,
							  false);
}

char *
operator_column_name(const Operator *self, int column, List *ancestors, ExplainState *es)
{
	TargetEntry *entry = list_nth(outerPlan(self->state->plan)->targetlist, column);

	return deparse(self, (Node *) makeVarFromTargetEntry(OUTER_VAR, entry), ancestors, es);
}

void
operator_explain_condition(const Operator *self, const char *label, List *conditions,
						   List *ancestors, ExplainState *es)
{
	if (conditions != NIL)
		ExplainPropertyText(
			label, deparse(self, (Node *) make_ands_explicit(conditions), ancestors, es), es);
}

void
operator_explain_usage(const Operator *self, ExplainState *es)
{
	const Usage *usage = self->usage;

	if (!es->analyze || usage == NULL)
		return;
	ExplainPropertyUInteger("Peak Memory Usage", "kB",
							(usage->memory.peak + usage->private_peak + 1023) / 1024, es);
	if (usage->bytes_spilled > 0 || es->format != EXPLAIN_FORMAT_TEXT)
		ExplainPropertyUInteger("Disk Usage", "kB", (usage->bytes_spilled + 1023) / 1024, es);
}

Partitions
operator_partitions(const Operator *self, const RowLayout *layout, Partition *parts, int bits,
					int stream)
{
	return (Partitions){.team = self->team,
						.usage = self->usage,
						.layout = layout,
						.parts = parts,
						.bits = bits,
						.buffer_room = team_process_memory(self->team) / 2,
						.name = {self->state->plan->plan_node_id, stream}};
}
