#include "runtime/runtime_filter.h"

#include "miscadmin.h"
#include "utils/memutils.h"
#include "utils/wait_event.h"

#include "pg/settings.h"

/* A smaller filter is probed faster in a process's own memory, whose pages may be huge. */
#define SMALLEST_LENT_FILTER ((Size) 1024 * 1024)

RuntimeFilter *
runtime_filter_find(QueryState *query, int id)
{
	if (query->filters[id] == NULL)
	{
		RuntimeFilter *filter = palloc0(sizeof(RuntimeFilter));

		filter->query = query;
		filter->id = id;
		query->filters[id] = filter;
	}
	return query->filters[id];
}

static void
drop_set_and_builder(RuntimeFilter *filter)
{
	held_set_release(filter->held);
	if (filter->context != NULL)
		MemoryContextDelete(filter->context);
	filter->ready = false;
	filter->held = NULL;
	filter->set = NULL;
	filter->context = NULL;
	filter->builder = NULL;
}

static void
start_builder(RuntimeFilter *filter)
{
	MemoryContext caller;

	drop_set_and_builder(filter);
	filter->context = AllocSetContextCreate(filter->query->estate->es_query_cxt, "pg_sieve filter",
											ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(filter->context);
	filter->builder = key_set_builder_create(filter->codec, (Size) sieve_filter_memory_kb * 1024,
											 filter->spec->keep_values);
	MemoryContextSwitchTo(caller);
}

/* Keeps only the image, since a builder can be many times its size. */
static const void *
hold_image(RuntimeFilter *filter, const void *image, Size size, bool borrows)
{
	HeldSet *held = held_set_create(filter->query->estate->es_query_cxt);

	if (!borrows)
		image = memcpy(MemoryContextAllocHuge(held->context, size), image, size);
	drop_set_and_builder(filter);
	filter->held = held;
	return image;
}

static void
open_image(RuntimeFilter *filter, const void *image, Size size)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->held->context);

	filter->set = filter->held->set = key_set_open(image, size);
	filter->ready = true;
	MemoryContextSwitchTo(caller);
}

static void *
finish_builder(RuntimeFilter *filter, Size *size)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->context);
	void *image = key_set_builder_finish(filter->builder, size);

	MemoryContextSwitchTo(caller);
	return image;
}

void
runtime_filter_start(RuntimeFilter *filter)
{
	SharedFilter *shared =
		filter->is_merged ? query_shared_filter(filter->query, filter->id) : NULL;

	start_builder(filter);
	if (shared != NULL)
	{
		LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
		Assert(shared->phase == SHARED_FILTER_BUILDING);
		shared->builders_started++;
		LWLockRelease(&shared->lock);
	}
}

static void
post_partial(RuntimeFilter *filter, SharedFilter *shared)
{
	MemoryContext caller = MemoryContextSwitchTo(filter->context);
	Size size;
	void *partial = key_set_builder_export(filter->builder, &size);
	dsa_pointer pointer = query_make_message(filter->query, partial, size);

	MemoryContextSwitchTo(caller);
	drop_set_and_builder(filter);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	Assert(shared->phase == SHARED_FILTER_BUILDING);
	Assert(shared->builders_finished < shared->builders_started);
	if (DsaPointerIsValid(pointer))
	{
		((Message *) dsa_get_address(filter->query->area, pointer))->next = shared->partials;
		shared->partials = pointer;
	}
	else
		shared->failed = true;
	if (shared->builders_finished++ == 0)
		filter->builds++;
	LWLockRelease(&shared->lock);
}

static void
publish(SharedFilter *shared, dsa_pointer complete, Size size)
{
	Assert(LWLockHeldByMeInMode(&shared->lock, LW_EXCLUSIVE));
	shared->phase = SHARED_FILTER_DONE;
	shared->complete = complete;
	if (size >= SMALLEST_LENT_FILTER && !DsaPointerIsValid(shared->lent))
		shared->lent = complete;
}

static bool
export_image(RuntimeFilter *filter, const void *image, Size size)
{
	SharedFilter *shared = query_shared_filter(filter->query, filter->id);
	dsa_pointer pointer;

	if (shared == NULL)
		return false;
	pointer = query_make_message(filter->query, image, size);
	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	Assert(shared->phase == SHARED_FILTER_BUILDING && shared->builders_started == 0);
	publish(shared, pointer, size);
	shared->builders_started = shared->builders_finished = 1;
	LWLockRelease(&shared->lock);
	return DsaPointerIsValid(pointer);
}

void
runtime_filter_finish(RuntimeFilter *filter)
{
	Size size;
	void *image;

	Assert(filter->builder != NULL);
	if (filter->is_merged)
	{
		SharedFilter *shared = query_shared_filter(filter->query, filter->id);

		if (shared != NULL)
			post_partial(filter, shared);
		return;
	}

	/* What workers cannot have the leader may not use: they would split an aggregate's groups. */
	image = finish_builder(filter, &size);
	if (filter->spec->exported && filter->query->estate->es_use_parallel_mode &&
		!export_image(filter, image, size))
		return;
	open_image(filter, hold_image(filter, image, size, false), size);
	filter->merged_from = 1;
	filter->builds++;
}

static void
free_messages(dsa_area *area, dsa_pointer *head)
{
	while (DsaPointerIsValid(*head))
	{
		dsa_pointer pointer = *head;

		*head = ((Message *) dsa_get_address(area, pointer))->next;
		dsa_free(area, pointer);
	}
}

/* One process merges for all, so that every process gives a key the same verdict. */
static void
merge_partials(RuntimeFilter *filter, SharedFilter *shared)
{
	dsa_area *area = filter->query->area;
	MemoryContext caller;
	dsa_pointer complete;
	Size size;
	void *image;

	start_builder(filter);
	caller = MemoryContextSwitchTo(filter->context);
	for (dsa_pointer pointer = shared->partials; DsaPointerIsValid(pointer);)
	{
		Message *partial = dsa_get_address(area, pointer);

		CHECK_FOR_INTERRUPTS();
		key_set_builder_absorb(filter->builder, partial->bytes, partial->size);
		pointer = partial->next;
	}
	MemoryContextSwitchTo(caller);
	image = finish_builder(filter, &size);
	complete = query_make_message(filter->query, image, size);

	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	Assert(shared->phase == SHARED_FILTER_MERGING);
	free_messages(area, &shared->partials);
	publish(shared, complete, size);
	LWLockRelease(&shared->lock);
	ConditionVariableBroadcast(&shared->merged);
}

static void
merge_or_wait(RuntimeFilter *filter, SharedFilter *shared)
{
	for (;;)
	{
		bool must_wait;
		bool must_merge;

		LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
		must_wait = shared->phase == SHARED_FILTER_MERGING;
		must_merge = !must_wait && DsaPointerIsValid(shared->partials) && !shared->failed &&
					 shared->builders_finished == shared->builders_started;
		if (must_merge)
			shared->phase = SHARED_FILTER_MERGING;
		LWLockRelease(&shared->lock);

		if (!must_wait)
		{
			ConditionVariableCancelSleep();
			if (must_merge)
				merge_partials(filter, shared);
			return;
		}
		ConditionVariableSleep(&shared->merged, PG_WAIT_EXTENSION);
	}
}

void
runtime_filter_fetch(RuntimeFilter *filter)
{
	SharedFilter *shared;
	const void *bytes = NULL;
	Size size = 0;

	if (filter->ready || (filter->spec != NULL && !filter->is_merged))
		return;
	shared = query_shared_filter(filter->query, filter->id);
	if (shared == NULL)
		return;
	if (filter->spec != NULL)
		merge_or_wait(filter, shared);

	LWLockAcquire(&shared->lock, LW_SHARED);
	if (DsaPointerIsValid(shared->complete))
	{
		Message *image = dsa_get_address(filter->query->area, shared->complete);

		Assert(shared->phase == SHARED_FILTER_DONE && !shared->failed);
		size = image->size;
		bytes = hold_image(filter, image->bytes, size, shared->complete == shared->lent);
		filter->merged_from = shared->builders_finished;
	}
	LWLockRelease(&shared->lock);
	if (bytes != NULL)
		open_image(filter, bytes, size);
}

HeldSet *
runtime_filter_hold(RuntimeFilter *filter)
{
	runtime_filter_fetch(filter);
	if (!filter->ready)
		return NULL;
	filter->held->holders++;
	return filter->held;
}

void
runtime_filter_clear(RuntimeFilter *filter)
{
	ListCell *cell;

	foreach (cell, filter->watchers)
	{
		const FilterWatcher *watcher = lfirst(cell);

		watcher->withdrawn(watcher->scan);
	}
	filter->ready = false;
	if (filter->spec->exported)
		runtime_filter_clear_shared(filter);
}

void
runtime_filter_clear_shared(RuntimeFilter *filter)
{
	SharedFilter *shared = query_shared_filter(filter->query, filter->id);

	if (shared == NULL)
		return;
	LWLockAcquire(&shared->lock, LW_EXCLUSIVE);
	Assert(shared->phase != SHARED_FILTER_MERGING);
	shared->phase = SHARED_FILTER_BUILDING;
	free_messages(filter->query->area, &shared->partials);
	if (shared->complete == shared->lent)
		shared->complete = InvalidDsaPointer;
	free_messages(filter->query->area, &shared->complete);
	shared->builders_started = shared->builders_finished = 0;
	shared->failed = false;
	LWLockRelease(&shared->lock);
}
