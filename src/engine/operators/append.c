/* SieveAppend: partitions or the branches of UNION ALL, which all processes read in one order. */
#include "engine/operators/inputs.h"

#include "engine/nodes.h"

typedef struct Appender
{
	Operator base;
	int current;
} Appender;

static Batch *
append_next(Operator *base)
{
	Appender *self = (Appender *) base;

	for (; self->current < list_length(base->inputs); self->current++)
	{
		Batch *batch = operator_pull(base, operator_input(base, self->current));

		if (batch != NULL)
			return batch;
	}
	return NULL;
}

static void
append_release(Operator *base, bool is_last)
{
	((Appender *) base)->current = 0;
}

static const OperatorMethods append_methods = {.next = append_next, .release = append_release};

/* The first branch is the outer plan, where EXPLAIN looks for the names of columns. */
static void
append_begin(CustomScanState *node, EState *estate, int eflags)
{
	Operator *base = (Operator *) node;
	Plan *plan = node->ss.ps.plan;
	ListCell *cell;

	operator_begin(base, &append_methods);
	input_add(base, outerPlan(plan), &outerPlanState(node), eflags, all_columns(plan));
	foreach (cell, ((CustomScan *) plan)->custom_plans)
	{
		PlanState *branch;

		input_add(base, lfirst(cell), &branch, eflags, all_columns(plan));
		node->custom_ps = lappend(node->custom_ps, branch);
	}
	foreach (cell, base->inputs)
		base->needs_leader |= ((Operator *) lfirst(cell))->needs_leader;
	operator_pass_columns(base);
}

DEFINE_OPERATOR_NODE(sieve_append_methods, "SieveAppend", Appender, append_begin, NULL);
