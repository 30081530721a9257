#include "runtime/build.h"

#include "runtime/explain.h"
#include "runtime/nodes.h"
#include "runtime/stats.h"

/* What a worker tells the leader about each filter. */
typedef struct BuildReport
{
	int64 builds;
	FilterSummary summary;
} BuildReport;

void
build_start(BuildState *build)
{
	for (int i = 0; i < build->filter_count; i++)
		runtime_filter_start(build->filters[i]);
	build->phase = BUILD_RUNNING;
}

static void
build_add_keys(BuildState *build)
{
	const RowKeys *row = &build->row;

	for (int i = 0; i < build->filter_count; i++)
	{
		RuntimeFilter *filter = build->filters[i];
		int key = filter->spec->key;

		if (key == ALL_KEYS)
			key_set_builder_add(filter->builder, (Datum) 0, row_keys_combined(row));
		else
			key_set_builder_add(filter->builder, row->values[key], row->keys[key]);
	}
}

void
build_finish(BuildState *build)
{
	for (int i = 0; i < build->filter_count; i++)
		runtime_filter_finish(build->filters[i]);
	build->phase = BUILD_DONE;
}

void
build_share_filters(BuildState *build, bool is_merged)
{
	for (int i = 0; i < build->filter_count; i++)
		build->filters[i]->is_merged = is_merged;
}

void
build_fetch_filters(BuildState *build)
{
	for (int i = 0; i < build->filter_count; i++)
		runtime_filter_fetch(build->filters[i]);
}

void
build_withdraw_filters(BuildState *build)
{
	for (int i = 0; i < build->filter_count; i++)
	{
		runtime_filter_clear(build->filters[i]);
		if (build->filters[i]->is_merged)
			runtime_filter_clear_shared(build->filters[i]);
	}
}

static void
add_row(BuildState *build, TupleTableSlot *slot)
{
	ExprContext *context = build->node.ss.ps.ps_ExprContext;
	MemoryContext caller;

	ResetExprContext(context);
	context->ecxt_outertuple = slot;
	caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	if (row_keys_compute(&build->row, context))
		build_add_keys(build);
	MemoryContextSwitchTo(caller);
}

static TupleTableSlot *
build_next(CustomScanState *node)
{
	BuildState *build = (BuildState *) node;
	TupleTableSlot *slot;

	if (unlikely(build->phase == BUILD_WAITING))
		build_start(build);

	slot = ExecProcNode(outerPlanState(node));
	if (unlikely(build->phase == BUILD_DONE))
		return slot;
	if (!TupIsNull(slot))
		add_row(build, slot);
	else
		build_finish(build);
	return slot;
}

static void
build_begin(CustomScanState *node, EState *estate, int eflags)
{
	BuildState *build = (BuildState *) node;
	ListCell *cell;

	pass_through_begin(node, estate, eflags);
	build->spec = build_spec_unpack(((CustomScan *) node->ss.ps.plan)->custom_private);
	build->query = query_acquire(estate, &build->spec->query);
	row_keys_init(&build->row, build->spec->keys, &node->ss.ps);

	build->filters = palloc(list_length(build->spec->filters) * sizeof(RuntimeFilter *));
	foreach (cell, build->spec->filters)
	{
		FilterSpec *spec = lfirst(cell);
		RuntimeFilter *filter = runtime_filter_find(build->query, spec->id);

		filter->spec = spec;
		filter->codec = spec->key == ALL_KEYS ? NULL : &build->row.codecs[spec->key];
		build->filters[build->filter_count++] = filter;
	}
}

static void
build_rescan(CustomScanState *node)
{
	((BuildState *) node)->phase = BUILD_WAITING;
	pass_through_rescan(node);
}

static BuildReport
own_report(const RuntimeFilter *filter, bool with_summary)
{
	BuildReport report = {.builds = filter->builds};

	if (with_summary)
		filter_summarize(&report.summary, filter->set, filter->codec, filter->merged_from);
	return report;
}

static BuildReport
total_report(BuildState *build, int index, bool with_summary)
{
	BuildReport total = own_report(build->filters[index], with_summary);
	List *messages = query_received(build->query, build->node.ss.ps.plan->plan_node_id);
	ListCell *cell;

	foreach (cell, messages)
	{
		const BuildReport *report = (BuildReport *) ((Message *) lfirst(cell))->bytes + index;

		total.builds += report->builds;
		if (!total.summary.exists)
			total.summary = report->summary;
	}
	return total;
}

static void
build_end(CustomScanState *node)
{
	BuildState *build = (BuildState *) node;

	if (build->query->is_worker)
	{
		Size size = build->filter_count * sizeof(BuildReport);
		BuildReport *reports = palloc(size);

		for (int i = 0; i < build->filter_count; i++)
			reports[i] = own_report(build->filters[i], node->ss.ps.instrument != NULL);
		query_send(build->query, node->ss.ps.plan->plan_node_id, reports, size);
	}
	else if (node->ss.ps.state->es_epq_active == NULL)
		for (int i = 0; i < build->filter_count; i++)
			stats_count_filters(total_report(build, i, false).builds);

	pass_through_end(node);
	query_release(build->query);
}

void
build_explain_filters(BuildState *build, List *ancestors, ExplainState *es)
{
	explain_open_filters(es);
	for (int i = 0; i < build->filter_count; i++)
	{
		RuntimeFilter *filter = build->filters[i];
		List *keys = build->spec->keys;
		BuildReport total;

		if (filter->spec->key != ALL_KEYS)
			keys = list_make1(list_nth(keys, filter->spec->key));
		/* No scan has merged the partial filters if the hash table was empty. */
		runtime_filter_fetch(filter);
		total = total_report(build, i, true);

		explain_open_filter(filter->id, keys, build->node.ss.ps.plan, ancestors, es);
		explain_filter_summary(&total.summary, filter->spec, es);
		if (es->analyze && total.builds != 1)
			explain_filter_number("Builds", total.builds, es);
		explain_close_filter(es);
	}
	explain_close_filters(es);
}

static const CustomExecMethods build_exec_methods = {
	.CustomName = "SieveBuild",
	.BeginCustomScan = build_begin,
	.ExecCustomScan = build_next,
	.EndCustomScan = build_end,
	.ReScanCustomScan = build_rescan,
};

static Node *
build_create(CustomScan *plan)
{
	return custom_state_create(sizeof(BuildState), &build_exec_methods);
}

const CustomScanMethods sieve_build_methods = {"SieveBuild", build_create};
