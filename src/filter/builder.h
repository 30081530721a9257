/*
 * Collects keys, and then chooses the kind of filter that suits the keys it has really seen.
 *
 * Running out of memory while collecting is not an error: the result is then a range.
 */
#ifndef SIEVE_FILTER_BUILDER_H
#define SIEVE_FILTER_BUILDER_H

#include "filter/filter.h"

typedef struct FilterOptions
{
	bool ordered;		 /* false when the keys are hashes */
	size_t memory_limit; /* for the builder and the filter together; at least 4 kB */

	/* With a count, the result is a Bloom filter sized for that count and rate. */
	uint64_t expected_keys;
	double false_positive_rate;

	/* Keep a Bloom filter that was added at its size, even if it passes more than 1%. */
	bool keeps_crowded;
} FilterOptions;

typedef struct FilterBuilder FilterBuilder;

/* A builder starts with this, so that adding a key can be inlined. */
typedef struct FilterInbox
{
	int64_t *next;
	int64_t *end;
} FilterInbox;

/* The bytes of the Bloom filter that a count and a rate ask for; SIZE_MAX past any limit. */
extern size_t filter_size_for_rate(uint64_t keys, double false_positive_rate);

/* Functions that return memory return NULL when the allocator has none. */
extern FilterBuilder *filter_builder_create(const Allocator *allocator, FilterOptions options);
extern void filter_builder_destroy(FilterBuilder *builder);

extern void filter_builder_empty_inbox(FilterBuilder *builder);

static inline void
filter_builder_add(FilterBuilder *builder, int64_t key)
{
	FilterInbox *inbox = (FilterInbox *) builder;

	*inbox->next++ = key;
	if (inbox->next == inbox->end)
		filter_builder_empty_inbox(builder);
}

/* Adds all that a filter may hold. Its keys must be ordered if the builder's are. */
extern void filter_builder_add_filter(FilterBuilder *builder, const Filter *filter);

/*
 * A flat partial filter, for a builder with the same options to absorb from an 8-byte boundary.
 * Unlike a finished filter it loses nothing, so the merged filter is sized for all the keys.
 */
extern void *filter_builder_export(FilterBuilder *builder, size_t *size);
extern void filter_builder_absorb(FilterBuilder *builder, const void *partial);

/* The builder stays usable. */
extern Filter *filter_builder_finish(FilterBuilder *builder);

#endif
