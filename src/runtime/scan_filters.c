#include "runtime/consumer.h"

#include "access/xact.h"
#include "utils/datum.h"
#include "utils/memutils.h"

#include "runtime/hidden_counts.h"
#include "runtime/partitions.h"
#include "runtime/top.h"
#include "runtime/value/filter_value.h"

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
	probe_start_sampling(probe);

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
	/* The new version of a row may have a key that the first pass never saw. */
	consumer->spec = scan_spec_unpack(scan->ps.state->es_epq_active == NULL ? spec : NIL);
	consumer->query = query_acquire(scan->ps.state, &consumer->spec->query);
	consumer->filters.hides_counts = hidden_counts_register(consumer->query, scan);

	if (consumer->spec->late_gather_id >= 0)
		consumer->filters.late_workers =
			late_workers_find(consumer->query, consumer->spec->late_gather_id);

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

void
scan_filters_watch(ScanFilters *filters, void (*withdrawn)(ScanState *scan))
{
	Consumer *consumer = (Consumer *) filters;
	FilterWatcher *watcher = palloc(sizeof(FilterWatcher));

	*watcher = (FilterWatcher){withdrawn, consumer->scan};
	for (int i = 0; i < consumer->probe_count; i++)
	{
		RuntimeFilter *source = consumer->probes[i].source;

		if (source != NULL)
			source->watchers = lappend(source->watchers, watcher);
	}
}

/* A NULL filter makes might_contain() NULL for every row, so it counts as an empty one. */
static HeldSet *
hold_empty_set(const KeyCodec *codec, MemoryContext owner)
{
	HeldSet *held = held_set_create(owner);
	MemoryContext caller = MemoryContextSwitchTo(held->context);
	Size size;
	void *image = key_set_builder_finish(key_set_builder_create(codec, BLCKSZ, false), &size);

	held->set = key_set_open(image, size);
	MemoryContextSwitchTo(caller);
	return held;
}

/* The last value is let go only now, so that one that has not changed is not parsed again. */
static void
evaluate_value(Probe *probe)
{
	PlanState *state = &probe->consumer->scan->ps;
	MemoryContext owner = state->state->es_query_cxt;
	MemoryContext scratch = AllocSetContextCreate(owner, "pg_sieve value", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	HeldSet *last = probe->held;
	bool is_null;
	Datum value = ExecEvalExpr(probe->value, state->ps_ExprContext, &is_null);

	probe->held = is_null ? hold_empty_set(probe->row.codecs, owner) :
							filter_value_hold(value, probe->row.codecs, owner);
	probe->value_is_current = true;
	held_set_release(last);
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
}

static const KeySet *
fetch_set(Probe *probe)
{
	if (probe->source != NULL)
	{
		Assert(probe->held == NULL);
		probe->held = runtime_filter_hold(probe->source);
	}
	else if (!probe->value_is_current)
		evaluate_value(probe);
	return probe->held != NULL ? probe->held->set : NULL;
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
		   !partition_may_match(lineage, filter->columns[0], probe->held, &filter->codecs[0],
								probe->consumer->scan->ps.state->es_snapshot);
}

static void
activate_probe(Probe *probe, const KeySet *set)
{
	Consumer *consumer = probe->consumer;
	ScanFilters *filters = &consumer->filters;
	const Filter *keys = key_set_filter(set);

	probe->ready = probe->was_ready = true;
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

/* A scan whose filter has been withdrawn must be rescanned before it reads on. */
static inline bool
sets_are_current(const Consumer *consumer)
{
	for (int i = 0; i < consumer->probe_count; i++)
	{
		const Probe *probe = &consumer->probes[i];

		if (probe->source != NULL && probe->held != NULL &&
			(!probe->source->ready || probe->source->held != probe->held))
			return false;
	}
	return true;
}

int
scan_filters_refresh(ScanFilters *filters)
{
	Consumer *consumer = (Consumer *) filters;
	int changes = 0;

	Assert(sets_are_current(consumer));
	consumer->has_run = true;
	if (consumer->filters.late_workers != NULL)
		late_workers_check(consumer->filters.late_workers);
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
scan_filters_rescan(ScanFilters *filters)
{
	Consumer *consumer = (Consumer *) filters;

	for (int i = 0; i < consumer->probe_count; i++)
	{
		Probe *probe = &consumer->probes[i];

		probe->ready = false;
		probe->value_is_current &= consumer->scan->ps.chgParam == NULL;
		if (probe->source != NULL)
		{
			held_set_release(probe->held);
			probe->held = NULL;
			probe->filter.set = NULL;
		}
	}
	consumer->pending_count = consumer->probe_count;
	consumer->by_row_count = 0;
	filters->ready_count = 0;
	filters->rejects_all = false;
	filters->bound = NULL;
}
