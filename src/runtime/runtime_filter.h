/* One filter's way from the processes that build it to those that use it. */
#ifndef SIEVE_RUNTIME_RUNTIME_FILTER_H
#define SIEVE_RUNTIME_RUNTIME_FILTER_H

#include "runtime/held_set.h"
#include "runtime/query.h"

/* A filter as one process sees it. */
typedef struct RuntimeFilter
{
	QueryState *query;
	int id;

	/* Set by the SieveBuild node, if this process has it. */
	const FilterSpec *spec;
	const KeyCodec *codec; /* NULL for a multi-column key */
	bool is_merged;		   /* other processes see part of the build side */

	MemoryContext context; /* holds the builder */
	KeySetBuilder *builder;
	HeldSet *held;
	const KeySet *set; /* of held; EXPLAIN shows it even when it is no longer ready */
	bool ready;
	int merged_from;
	int64 builds; /* that this process counts as its own */

	List *watchers; /* FilterWatcher */
} RuntimeFilter;

/* Told when this process withdraws the filter. */
typedef struct FilterWatcher
{
	void (*withdrawn)(ScanState *scan);
	ScanState *scan;
} FilterWatcher;

extern RuntimeFilter *runtime_filter_find(QueryState *query, int id);

/* The producer fills filter->builder between these two. */
extern void runtime_filter_start(RuntimeFilter *filter);
extern void runtime_filter_finish(RuntimeFilter *filter);

/* Makes the filter ready if it is complete. It never waits for a process that is still building. */
extern void runtime_filter_fetch(RuntimeFilter *filter);
/* Fetches the filter, and returns its set with one more holder; NULL if it is not ready. */
extern HeldSet *runtime_filter_hold(RuntimeFilter *filter);

/* Withdraws the filter from this process, or from the others. */
extern void runtime_filter_clear(RuntimeFilter *filter);
extern void runtime_filter_clear_shared(RuntimeFilter *filter);

#endif
