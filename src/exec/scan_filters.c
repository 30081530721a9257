#include "exec/consumer.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "base/settings.h"
#include "exec/partitions.h"
#include "exec/stats.h"
#include "exec/top.h"
#include "value/filter_value.h"

#define TRIAL_ROWS ((int64) 4096)
#define SHORTEST_REST (8 * TRIAL_ROWS)
#define LONGEST_REST (128 * TRIAL_ROWS)

/* Costs count probes of an integer column. This is about what a row costs in the join. */
#define COST_OF_JOINING 12.0
#define COST_OF_HASHING 2.0
#define COST_OF_EXPRESSION 2.0

List *
scan_filters_spec(List *fdw_private)
{
	return fdw_private != NIL && is_packed_scan_spec(llast(fdw_private)) ? llast(fdw_private) : NIL;
}

static double
probe_cost(const Probe *probe)
{
	double cost = 0;

	for (int i = 0; i < probe->row.count; i++)
		cost += key_codec_is_integer(&probe->row.codecs[i]) ? 1 : COST_OF_HASHING;
	return cost + (probe->spec->by_row ? COST_OF_EXPRESSION : 0);
}

static void
init_probe(Consumer *consumer, Probe *probe, const ProbeSpec *spec)
{
	PlanState *state = &consumer->scan->ps;

	probe->consumer = consumer;
	probe->spec = spec;
	if (spec->filter_id > 0)
		probe->source = runtime_filter_find(consumer->query, spec->filter_id);
	else
		probe->value = ExecInitExpr(spec->value, state);
	row_keys_init(&probe->row, spec->keys, spec->by_row ? state : NULL);
	probe->cost = probe_cost(probe);
	probe->next_rest = SHORTEST_REST;

	probe->filter.id = spec->filter_id;
	probe->filter.key_count = probe->row.count;
	probe->filter.codecs = probe->row.codecs;
	probe->filter.columns = palloc(probe->row.count * sizeof(AttrNumber));
	for (int i = 0; i < probe->row.count; i++)
		probe->filter.columns[i] = ((KeySpec *) list_nth(spec->keys, i))->column;
}

static void
init_bound(Consumer *consumer, const BoundSpec *spec)
{
	consumer->bound =
		(ScanBound){spec->column, spec->comparison, spec->collation, spec->keeps_nulls};
	consumer->filters.bound_column = spec->column;
	consumer->filters.bound_keeps_greatest = spec->descending;
}

ScanFilters *
scan_filters_create(ScanState *scan, List *spec)
{
	Consumer *consumer = palloc0(sizeof(Consumer));
	int count;

	consumer->scan = scan;
	consumer->spec = scan_spec_unpack(spec);
	consumer->query = query_acquire(scan->ps.state, &consumer->spec->query);

	count = list_length(consumer->spec->probes);
	consumer->probe_count = consumer->pending_count = count;
	consumer->probes = palloc0(count * sizeof(Probe));
	consumer->filters.ready = palloc(count * sizeof(ScanFilter *));
	consumer->by_row = palloc(count * sizeof(ScanFilter *));
	for (int i = 0; i < count; i++)
		init_probe(consumer, &consumer->probes[i], list_nth(consumer->spec->probes, i));
	init_bound(consumer, &consumer->spec->bound);
	return &consumer->filters;
}

/* A NULL filter makes might_contain() NULL for every row, so it counts as an empty one. */
static const KeySet *
open_value(Probe *probe)
{
	PlanState *state = &probe->consumer->scan->ps;
	const KeyCodec *codec = probe->row.codecs;
	MemoryContext caller;
	const KeySet *set;
	bool is_null;
	Datum value;

	if (probe->value_context == NULL)
		probe->value_context = AllocSetContextCreate(state->state->es_query_cxt, "pg_sieve filter",
													 ALLOCSET_DEFAULT_SIZES);
	MemoryContextReset(probe->value_context);
	caller = MemoryContextSwitchTo(probe->value_context);
	value = ExecEvalExpr(probe->value, state->ps_ExprContext, &is_null);
	if (is_null)
	{
		Size size;
		void *image = key_set_builder_finish(key_set_builder_create(codec, BLCKSZ, false), &size);

		set = key_set_open(image, size);
	}
	else
		set = filter_value_open(datumCopy(value, false, -1), codec);
	MemoryContextSwitchTo(caller);
	probe->value_is_current = true;
	return set;
}

static const KeySet *
fetch_set(Probe *probe)
{
	if (probe->source != NULL)
		return runtime_filter_fetch(probe->source);
	return probe->value_is_current ? probe->filter.set : open_value(probe);
}

static bool
rules_out_partition(const Probe *probe)
{
	const ScanFilter *filter = &probe->filter;
	List *lineage = probe->consumer->spec->lineage;

	/* A serializable transaction must meet the conflicts that it would have met. */
	if (IsolationIsSerializable() && !IsA(probe->consumer->scan, ForeignScanState))
		return false;
	return lineage != NIL && filter->may_skip && filter->columns[0] > 0 &&
		   !partition_may_match(lineage, filter->columns[0], filter->set, &filter->codecs[0]);
}

static void
activate_probe(Probe *probe, const KeySet *set)
{
	Consumer *consumer = probe->consumer;
	ScanFilters *filters = &consumer->filters;
	const Filter *keys = key_set_filter(set);

	probe->ready = true;
	probe->filter.set = set;
	probe->filter.may_skip =
		probe->filter.key_count == 1 && (!probe->spec->pinned || filter_is_exact(keys));
	consumer->pending_count--;
	consumer->order_is_stale = true;

	if (probe->spec->by_row)
		consumer->by_row[consumer->by_row_count++] = &probe->filter;
	else
		filters->ready[filters->ready_count++] = &probe->filter;

	if (filters->rejects_all)
		return;
	if (filter_kind(keys) == FILTER_EMPTY)
		filters->rejects_all = true;
	else if (rules_out_partition(probe))
	{
		filters->rejects_all = true;
		filters->counters[COUNT_PARTITIONS_SKIPPED]++;
	}
	if (filters->rejects_all)
		probe->report.units_skipped++;
}

static double
reward(const ScanFilter *filter)
{
	const Probe *probe = (const Probe *) filter;

	return (1 - probe->pass_rate) / probe->cost;
}

static void
sort_by_reward(ScanFilter **filters, int count)
{
	for (int i = 1; i < count; i++)
	{
		ScanFilter *moving = filters[i];
		int place = i;

		for (; place > 0 && reward(filters[place - 1]) < reward(moving); place--)
			filters[place] = filters[place - 1];
		filters[place] = moving;
	}
}

/* The value is copied, since the next row may displace it. */
static bool
refresh_bound(Consumer *consumer)
{
	EState *estate = consumer->scan->ps.state;
	const TopBound *top = top_bound(estate, consumer->spec->bound.param);
	MemoryContext caller;

	if (top->version == 0 || top->version == consumer->bound_version)
		return false;
	if (!top->by_value && consumer->bound_version != 0)
		pfree(DatumGetPointer(consumer->bound.value));
	caller = MemoryContextSwitchTo(estate->es_query_cxt);
	consumer->bound.value = datumCopy(top->value, top->by_value, top->length);
	MemoryContextSwitchTo(caller);
	consumer->bound_version = top->version;
	consumer->filters.bound = &consumer->bound;
	return true;
}

int
scan_filters_refresh(ScanFilters *filters)
{
	Consumer *consumer = (Consumer *) filters;
	int changes = 0;

	consumer->has_run = true;
	for (int i = 0; consumer->pending_count > 0 && i < consumer->probe_count; i++)
	{
		Probe *probe = &consumer->probes[i];
		const KeySet *set = probe->ready ? NULL : fetch_set(probe);

		if (set != NULL)
		{
			activate_probe(probe, set);
			changes |= FILTERS_CHANGED;
		}
	}
	if (consumer->order_is_stale)
	{
		sort_by_reward(filters->ready, filters->ready_count);
		sort_by_reward(consumer->by_row, consumer->by_row_count);
		consumer->order_is_stale = false;
	}
	if (consumer->bound.column > 0 && refresh_bound(consumer))
		changes |= BOUND_CHANGED;
	return changes;
}

bool
scan_filter_wanted(ScanFilter *filter, int64 rows)
{
	Probe *probe = (Probe *) filter;

	if (probe->rest_left <= 0)
		return true;
	probe->rest_left -= rows;
	probe->report.rows_untested += rows;
	return false;
}

static void
judge_trial(Probe *probe)
{
	probe->pass_rate = (double) probe->trial_passed / (double) probe->trial_rows;
	probe->trial_rows = probe->trial_passed = 0;
	probe->consumer->order_is_stale = probe->consumer->probe_count > 1;

	if (sieve_force || probe->spec->pinned || reward(&probe->filter) * COST_OF_JOINING >= 1)
		probe->next_rest = SHORTEST_REST;
	else
	{
		probe->rest_left = probe->next_rest;
		probe->next_rest = Min(2 * probe->next_rest, LONGEST_REST);
	}
}

void
scan_filter_tested(ScanFilter *filter, int64 rows, int64 passed)
{
	Probe *probe = (Probe *) filter;

	probe->report.rows_tested += rows;
	probe->report.rows_removed += rows - passed;
	probe->consumer->filters.counters[COUNT_ROWS_REMOVED] += rows - passed;
	probe->trial_rows += rows;
	probe->trial_passed += passed;
	if (probe->trial_rows >= TRIAL_ROWS)
		judge_trial(probe);
}

void
scan_filter_skipped(ScanFilter *filter, int64 rows)
{
	Probe *probe = (Probe *) filter;

	probe->report.units_skipped++;
	probe->report.rows_removed += rows;
	probe->consumer->filters.counters[COUNT_ROWS_REMOVED] += rows;
}

bool
consumer_passes_row(Consumer *consumer, ExprContext *context)
{
	MemoryContext caller = MemoryContextSwitchTo(context->ecxt_per_tuple_memory);
	bool passes = true;

	for (int i = 0; passes && i < consumer->by_row_count; i++)
	{
		Probe *probe = (Probe *) consumer->by_row[i];

		if (!scan_filter_wanted(&probe->filter, 1))
			continue;
		passes = row_keys_compute(&probe->row, context) &&
				 filter_contains(key_set_filter(probe->filter.set), row_keys_combined(&probe->row));
		scan_filter_tested(&probe->filter, 1, passes);
	}
	MemoryContextSwitchTo(caller);
	ResetExprContext(context);
	return passes;
}

void
scan_filters_set_note(ScanFilters *filters, const void *note, Size size)
{
	Consumer *consumer = (Consumer *) filters;

	if (!consumer->query->is_worker)
		query_send(consumer->query, consumer->scan->ps.plan->plan_node_id, note, size);
}

const void *
scan_filters_get_note(ScanFilters *filters, Size *size)
{
	Consumer *consumer = (Consumer *) filters;
	List *notes = consumer->query->is_worker ?
					  query_received(consumer->query, consumer->scan->ps.plan->plan_node_id) :
					  NIL;

	if (notes == NIL)
		return NULL;
	*size = ((Parcel *) linitial(notes))->size;
	return ((Parcel *) linitial(notes))->bytes;
}

void
scan_filters_rescan(ScanFilters *filters)
{
	Consumer *consumer = (Consumer *) filters;

	for (int i = 0; i < consumer->probe_count; i++)
	{
		consumer->probes[i].ready = false;
		consumer->probes[i].value_is_current &= consumer->scan->ps.chgParam == NULL;
	}
	consumer->pending_count = consumer->probe_count;
	consumer->by_row_count = 0;
	filters->ready_count = 0;
	filters->rejects_all = false;
	filters->bound = NULL;
}

ScanReport *
consumer_own_report(Consumer *consumer)
{
	ScanReport *report = palloc(scan_report_size(consumer));

	memcpy(report->counters, consumer->filters.counters, sizeof(report->counters));
	for (int i = 0; i < consumer->probe_count; i++)
	{
		const Probe *probe = &consumer->probes[i];
		const RuntimeFilter *source = probe->source;

		report->probes[i] = probe->report;
		if (consumer->scan->ps.instrument != NULL && probe->filter.set != NULL)
			filter_summarize(&report->probes[i].summary,
							 source != NULL ? source->set : probe->filter.set,
							 probe->row.count == 1 ? probe->row.codecs : NULL,
							 source != NULL ? source->merged_from : 1);
	}
	return report;
}

int64
scan_filters_total(ScanFilters *filters, int counter)
{
	Consumer *consumer = (Consumer *) filters;
	List *parcels = query_received(consumer->query, consumer->scan->ps.plan->plan_node_id);
	int64 total = filters->counters[counter];
	ListCell *cell;

	if (!consumer->query->is_worker)
		foreach (cell, parcels)
			total += ((ScanReport *) ((Parcel *) lfirst(cell))->bytes)->counters[counter];
	return total;
}

void
scan_filters_end(ScanFilters *filters)
{
	Consumer *consumer = (Consumer *) filters;

	if (!consumer->query->is_worker)
	{
		int64 totals[COUNT_SCAN_DEFINED];

		for (int i = 0; i < COUNT_SCAN_DEFINED; i++)
			totals[i] = scan_filters_total(filters, i);
		stats_count_scan(totals);
	}
	else if (consumer->has_run)
		query_send(consumer->query, consumer->scan->ps.plan->plan_node_id,
				   consumer_own_report(consumer), scan_report_size(consumer));
	query_release(consumer->query);
}
