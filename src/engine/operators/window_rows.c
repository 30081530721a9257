/* Runs PostgreSQL's window node on one process's share of the sorted rows. */
#include "engine/operators/window.h"

#include "engine/slots.h"
#include "pg/plan_editor.h"

struct RowWindow
{
	CustomScanState feed; /* the node's input */
	Operator *owner;
	PlanState *node;
	Bitmapset *columns;
	RowDispenser dispenser;
	RowCollector collector;
	const RowBuffer *first_rows;
	int position;
	RowBatch *stored;
	bool has_run;
};

static Batch *
next_input(RowWindow *self)
{
	int limit = batch_next_size();
	int count = Min(self->first_rows->count - self->position, limit);

	if (count == 0)
		return operator_pull(self->owner, operator_input(self->owner, 0));
	batch_reset(&self->stored->batch, count);
	memcpy(self->stored->rows, self->first_rows->rows + self->position, count * sizeof(uint8 *));
	self->position += count;
	return &self->stored->batch;
}

static TupleTableSlot *
feed_next(CustomScanState *feed)
{
	RowWindow *self = (RowWindow *) feed;
	TupleTableSlot *slot = ExecClearTuple(feed->ss.ps.ps_ResultTupleSlot);

	if (dispenser_is_empty(&self->dispenser))
	{
		Batch *batch;

		dispenser_clear(&self->dispenser);
		batch = next_input(self);
		if (batch == NULL)
			return slot;
		dispenser_load(&self->dispenser, batch);
	}
	return dispenser_next(&self->dispenser, slot);
}

static void
feed_begin(CustomScanState *feed, EState *estate, int eflags)
{
}

static Node *
feed_create(CustomScan *plan)
{
	static const CustomExecMethods callbacks = {.CustomName = "SieveWindow",
												.BeginCustomScan = feed_begin,
												.ExecCustomScan = feed_next,
												.EndCustomScan = operator_end,
												.ReScanCustomScan = operator_no_rescan};

	return custom_state_create(sizeof(RowWindow), &callbacks);
}

/* The node is set up even if it never runs, so that it checks privileges when stock's would. */
RowWindow *
row_window_create(Operator *owner, WindowAgg *window, const RowFormat *format)
{
	static const CustomScanMethods feed_methods = {"SieveWindow", feed_create};
	WindowAgg *plan = memcpy(palloc(sizeof(WindowAgg)), window, sizeof(WindowAgg));
	CustomScan *feed = makeNode(CustomScan);
	List *targets = window->plan.targetlist;
	PlanState *node;
	RowWindow *self;

	feed->methods = &feed_methods;
	feed->custom_scan_tlist = list_truncate(list_copy(targets), format->columns.count);
	feed->scan.plan.targetlist = columns_as_targets(feed->custom_scan_tlist, INDEX_VAR);
	outerPlan(plan) = &feed->scan.plan;
	node = ExecInitNode(&plan->plan, owner->state->state, 0);

	self = (RowWindow *) outerPlanState(node);
	self->owner = owner;
	self->node = node;
	self->columns = bms_add_range(NULL, 0, list_length(targets) - 1);
	self->stored = row_batch_create(format);
	dispenser_init(&self->dispenser, format->columns);
	collector_init(&self->collector, columns_of(targets));
	return self;
}

void
row_window_start(RowWindow *self, const RowBuffer *first_rows)
{
	if (self->has_run)
		ExecReScan(self->node);
	self->has_run = true;
	self->first_rows = first_rows;
	self->position = 0;
	self->collector.has_ended = false;
	dispenser_clear(&self->dispenser);
}

Batch *
row_window_next(RowWindow *self)
{
	return collector_next(&self->collector, self->node, self->columns);
}

void
row_window_end(RowWindow *self)
{
	ExecEndNode(self->node);
}
