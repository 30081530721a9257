/* SieveRows: collects the rows of any plan into batches. Only the leader runs that plan. */
#include "engine/operator.h"

#include "engine/nodes.h"
#include "engine/slots.h"

typedef struct RowSource
{
	Operator base;
	RowCollector collector;
} RowSource;

static Batch *
rows_next(Operator *base)
{
	RowCollector *collector = &((RowSource *) base)->collector;

	if (outerPlanState(base->state) == NULL)
		return NULL;
	if (base->team->consider_workers != NULL)
		base->team->consider_workers(base->team, 0);
	if (collector->has_ended && !evaluator_was_rescanned(base->evaluator))
		batch_release(&collector->batch);
	return collector_next(collector, outerPlanState(base->state), base->needed);
}

static void
rows_release(Operator *base, bool is_last)
{
	((RowSource *) base)->collector.has_ended = false;
}

static const OperatorMethods rows_methods = {.next = rows_next, .release = rows_release};

/* A worker's copy of the node has no input. */
static void
rows_begin(CustomScanState *node, EState *estate, int eflags)
{
	RowSource *self = (RowSource *) node;

	operator_begin(&self->base, &rows_methods);
	outerPlanState(node) = ExecInitNode(outerPlan(node->ss.ps.plan), estate, eflags);
	operator_pass_columns(&self->base);
	self->base.needs_leader = true;
	collector_init(&self->collector, self->base.columns);
}

static const CustomExecMethods rows_exec_methods = {
	.CustomName = "SieveRows",
	.BeginCustomScan = rows_begin,
	.ExecCustomScan = operator_no_rows,
	.EndCustomScan = operator_end,
	.ReScanCustomScan = pass_through_rescan,
};

static Node *
rows_create(CustomScan *plan)
{
	return custom_state_create(sizeof(RowSource), &rows_exec_methods);
}

const CustomScanMethods sieve_rows_methods = {"SieveRows", rows_create};
