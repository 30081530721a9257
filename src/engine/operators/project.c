/* SieveProject: conditions and expressions alone, for a subquery's scan or a Result. */
#include "engine/operators/inputs.h"

#include "executor/executor.h"

#include "engine/nodes.h"

typedef struct Projector
{
	Operator base;
	ExprState *gate; /* a condition without columns; the input is not read unless it holds */
	bool is_open;
} Projector;

static Batch *
project_next(Operator *base)
{
	Projector *self = (Projector *) base;

	self->is_open = self->is_open || ExecQualAndReset(self->gate, base->state->ps_ExprContext);
	return self->is_open ? operator_pull(base, operator_input(base, 0)) : NULL;
}

static void
project_release(Operator *base, bool is_last)
{
	((Projector *) base)->is_open = false;
}

static const OperatorMethods project_methods = {.next = project_next, .release = project_release};

static void
project_begin(CustomScanState *node, EState *estate, int eflags)
{
	Projector *self = (Projector *) node;
	Plan *plan = node->ss.ps.plan;
	Bitmapset *needed =
		expression_columns((Node *) list_make2(plan->targetlist, plan->qual), false, NULL);

	operator_begin(&self->base, &project_methods);
	self->base.needs_leader =
		input_add(&self->base, outerPlan(plan), &outerPlanState(node), eflags, needed)
			->needs_leader;
	self->gate = ExecInitQual(((CustomScan *) plan)->custom_exprs, &node->ss.ps);
	operator_compile(&self->base, plan->qual, plan->targetlist);
}

static void
project_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	List *gate = ((CustomScan *) node->ss.ps.plan)->custom_exprs;

	operator_explain_condition((Operator *) node, "One-Time Filter", gate, ancestors, es);
}

DEFINE_OPERATOR_NODE(sieve_project_methods, "SieveProject", Projector, project_begin,
					 project_explain);
