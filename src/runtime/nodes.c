#include "runtime/nodes.h"

#include "executor/executor.h"

#include "runtime/hidden_counts.h"
#include "runtime/late_workers.h"
#include "runtime/totals.h"

Node *
custom_state_create(Size size, const CustomExecMethods *methods)
{
	CustomScanState *node = palloc0(size);

	NodeSetTag(node, T_CustomScanState);
	node->methods = methods;
	return (Node *) node;
}

void
pass_through_begin(CustomScanState *node, EState *estate, int eflags)
{
	PlanState *state = &node->ss.ps;

	outerPlanState(state) = ExecInitNode(outerPlan(state->plan), estate, eflags);
	state->resultops = ExecGetResultSlotOps(outerPlanState(state), &state->resultopsfixed);
	state->resultopsset = true;
	state->ps_ProjInfo = NULL;
}

void
pass_through_rescan(CustomScanState *node)
{
	/* An input whose parameters changed is rescanned by its next fetch. */
	if (outerPlanState(node)->chgParam == NULL)
		ExecReScan(outerPlanState(node));
}

void
pass_through_end(CustomScanState *node)
{
	ExecEndNode(outerPlanState(node));
}

void
runtime_init(void)
{
	totals_init();
	late_workers_init();
	hidden_counts_init();
	RegisterCustomScanMethods(&sieve_join_methods);
	RegisterCustomScanMethods(&sieve_build_methods);
	RegisterCustomScanMethods(&sieve_filter_methods);
	RegisterCustomScanMethods(&sieve_top_methods);
}
