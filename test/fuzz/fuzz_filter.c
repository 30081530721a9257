/* Whatever decodes as a filter must answer consistently, encode again, and merge. */
#include <string.h>

#include "check.h"
#include "filter/encoding.h"
#include "filter_keys.h"
#include "fuzz.h"

#define PROBES 100
#define MAX_LISTED_KEYS 100000

static Filter *
decode(const uint8_t *bytes, size_t size)
{
	ByteReader reader = {bytes, size, false};
	Fault fault = {0};
	Filter *filter = filter_decode(&reader, &counting_allocator, &fault);

	CHECK((filter == NULL) == (fault.kind != FAULT_NONE));
	return filter;
}

static ByteWriter
encode(const Filter *filter)
{
	ByteWriter counter = {0};

	filter_encode(filter, &counter);

	ByteWriter writer = {malloc(counter.size), 0};

	filter_encode(filter, &writer);
	CHECK_EQ(writer.size, counter.size);
	return writer;
}

static Filter *
merge_with_keys(const Filter *filter)
{
	static const int64_t keys[] = {-3, 100, 5000};
	FilterOptions options = {
		.ordered = filter_is_ordered(filter), .memory_limit = 1 << 16, .keeps_crowded = true};
	FilterBuilder *builder = builder_of(options, keys, sizeof(keys) / sizeof(keys[0]));

	filter_builder_add_filter(builder, filter);

	Filter *merged = filter_builder_finish(builder);

	filter_builder_destroy(builder);
	return merged;
}

/* Keys near both bounds, and some of the filter's own if it can list them. */
static void
choose_probes(const Filter *filter, int64_t *probes)
{
	uint64_t count = filter_key_count(filter);
	int64_t min;
	int64_t max;

	filter_bounds(filter, &min, &max);
	for (int i = 0; i < PROBES; i++)
		probes[i] = (int64_t) ((uint64_t) (i % 2 == 0 ? min : max) + i - PROBES / 2);
	if (filter_is_exact(filter) && count > 0 && count <= MAX_LISTED_KEYS)
	{
		int64_t *keys = malloc(count * sizeof(int64_t));

		filter_list_keys(filter, keys);
		for (int i = 0; i < PROBES / 2; i++)
		{
			probes[i] = keys[count * i / (PROBES / 2)];
			CHECK(filter_contains(filter, probes[i]));
		}
		free(keys);
	}
}

static void
check_answers(const Filter *filter, const Filter *copy, const Filter *merged)
{
	int64_t probes[PROBES];
	uint64_t matches[(PROBES + 63) / 64];

	choose_probes(filter, probes);
	filter_probe32(filter, probes, PROBES, matches);
	filter_probe64(filter, probes, PROBES, matches);
	for (int i = 0; i < PROBES; i++)
	{
		bool found = filter_contains(filter, probes[i]);
		bool near = filter_overlaps(filter, probes[i], probes[i]);

		CHECK_EQ(matches[i / 64] >> (i % 64) & 1, found);
		CHECK_EQ(filter_contains(copy, probes[i]), found);
		CHECK_EQ(filter_overlaps(copy, probes[i], probes[i]), near);
		if (found && near)
			CHECK(filter_contains(merged, probes[i]) &&
				  filter_overlaps(merged, probes[i], probes[i]));
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	filter_choose_kernels();

	Filter *filter = decode(data, size);

	if (filter != NULL)
	{
		ByteWriter bytes = encode(filter);
		Filter *copy = decode(bytes.bytes, bytes.size);
		Filter *merged = merge_with_keys(filter);

		CHECK(copy != NULL);
		check_answers(filter, copy, merged);
		host_release(&counting_allocator, merged);
		host_release(&counting_allocator, copy);
		host_release(&counting_allocator, filter);
		free(bytes.bytes);
	}
	CHECK_EQ(allocations.bytes, 0);
	return 0;
}

void
fuzz_seeds(void)
{
	for (int i = 0; i < 80; i++)
	{
		FilterOptions options = random_filter_options();
		size_t count = random_below(i % 8 == 0 ? 8000 : 200);
		int64_t *keys = random_keys(count);

		options.memory_limit = 4096;
		if (i % 4 == 1)
			options = (FilterOptions){options.ordered, 4096, count + 1, 0.01, false};

		Filter *filter = filter_of(options, keys, count);
		ByteWriter bytes = encode(filter);

		fuzz_add_seed(bytes.bytes, bytes.size);
		host_release(&counting_allocator, filter);
		free(bytes.bytes);
		free(keys);
	}
}
