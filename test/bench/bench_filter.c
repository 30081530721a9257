/* Probes and builds of each kind of filter, with each instruction set that this CPU has. */
#include <time.h>

#include "check.h"
#include "filter/kernels.h"
#include "filter_keys.h"

#define BATCH ((size_t) 2048)
#define ROUNDS 60
#define MAX_SETS 3

typedef struct Case
{
	const char *name;
	size_t width;
	size_t keys;
	uint64_t range; /* of the keys and of the probes, of which one in 50 is a key */
	size_t probes;
	bool in_order;
} Case;

/* A small filter is probed with keys that stay in cache, as a decoded page does. */
static const Case cases[] = {
	{"bitmap", 4, 8000, 200000, 8 * BATCH, false},
	{"bitmap", 8, 8000, 200000, 8 * BATCH, false},
	{"bitmap", 8, 300000, 30000000, 256 * BATCH, false},
	{"bitmap", 4, 8000, 200000, 8 * BATCH, true},
	{"bitmap", 8, 300000, 30000000, 256 * BATCH, true},
	{"set", 8, 1000, INT64_MAX, 8 * BATCH, false},
	{"bloom", 4, 8000, INT32_MAX, 8 * BATCH, false},
	{"bloom", 8, 8000, INT64_MAX, 8 * BATCH, false},
	{"bloom", 8, 100000, INT64_MAX, 16 * BATCH, false},
	{"bloom", 8, 4000000, INT64_MAX, 256 * BATCH, false},
};

static const FilterOptions options = {.ordered = true, .memory_limit = (size_t) 128 << 20};
static const FilterKernels *sets[MAX_SETS] = {&filter_kernels_portable};
static int set_count = 1;

static double
now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double) now.tv_sec * 1e9 + (double) now.tv_nsec;
}

static double
least(double best, double sample)
{
	return best == 0 || sample < best ? sample : best;
}

/* Virtual machines have no cycle counter, but a shift and a dependent xor take a cycle each. */
static double
cycle_ns(void)
{
	const int steps = 1000000;
	double best = 0;

	for (int round = 0; round < ROUNDS; round++)
	{
		uint64_t chain = random_u64();
		double start = now_ns();

#pragma GCC unroll 16
		for (int i = 0; i < steps; i++)
		{
			chain ^= chain >> 7;
			__asm__ volatile("" : "+r"(chain));
		}
		best = least(best, (now_ns() - start) / (2.0 * steps));
	}
	return best;
}

static char *
make_probes(const Case *test, const int64_t *keys)
{
	char *probes = malloc(test->probes * test->width);

	for (size_t i = 0; i < test->probes; i++)
	{
		int64_t wide = random_below(50) == 0 ? keys[random_below(test->keys)] :
											   (int64_t) random_below(test->range);

		if (test->in_order)
			wide = (int64_t) (i * 4 + random_below(4));

		int32_t narrow = (int32_t) wide;

		memcpy(probes + i * test->width, test->width == 8 ? (void *) &wide : &narrow, test->width);
	}
	return probes;
}

static size_t
probes_a_round(const Case *test)
{
	return test->probes < 64 * BATCH ? 64 * BATCH : test->probes;
}

static double
time_probes(const Case *test, const Filter *filter, const char *probes, size_t *passed)
{
	size_t total = probes_a_round(test);
	uint64_t matches[BATCH / 64];
	double start = now_ns();

	*passed = 0;
	for (size_t done = 0; done < total; done += BATCH)
		*passed += (test->width == 8 ? filter_probe64 : filter_probe32)(
			filter, probes + done % test->probes * test->width, BATCH, matches);
	return (now_ns() - start) / (double) total;
}

/* The least that any probe must do: read a position, then load from the filter there. */
static double
time_bare_loads(const Case *test, const Filter *filter)
{
	uint32_t *positions = calloc(test->probes, sizeof(uint32_t));
	size_t words = (filter_size(filter) - sizeof(Filter)) / sizeof(uint64_t);
	size_t repeats = probes_a_round(test) / test->probes;
	double best = 0;

	for (size_t i = 0; i < test->probes; i++)
		positions[i] = test->in_order ? i / 16 % words : random_below(words);
	for (int round = 0; round < ROUNDS; round++)
	{
		double start = now_ns();

		for (size_t repeat = 0; repeat < repeats; repeat++)
#pragma GCC unroll 16
			for (size_t i = 0; i < test->probes; i++)
				__asm__ volatile("" : : "r"(filter->words[positions[i]]));
		best = least(best, (now_ns() - start) / (double) probes_a_round(test));
	}
	free(positions);
	return best;
}

/* Returns the filter on the boundary that a scan would have it on. */
static Filter *
time_build(const Case *test, const int64_t *keys, double *ns_a_key)
{
	Filter *filter = NULL;

	filter_kernels = sets[set_count - 1];
	for (int round = 0; round < 3; round++)
	{
		host_release(&counting_allocator, filter);

		double start = now_ns();

		filter = filter_of(options, keys, test->keys);
		*ns_a_key = least(*ns_a_key, (now_ns() - start) / (double) test->keys);
	}

	Filter *aligned = aligned_alloc(64, (filter_size(filter) + 63) / 64 * 64);

	memcpy(aligned, filter, filter_size(filter));
	host_release(&counting_allocator, filter);
	return aligned;
}

static void
measure(const Case *test, double cycle)
{
	int64_t *keys = calloc(test->keys, sizeof(int64_t));
	double best[MAX_SETS] = {0};
	size_t passed[MAX_SETS] = {0};
	double build = 0;

	for (size_t i = 0; i < test->keys; i++)
		keys[i] = (int64_t) random_below(test->range);

	Filter *filter = time_build(test, keys, &build);
	char *probes = make_probes(test, keys);

	CHECK(strcmp(filter_kind_name(filter_kind(filter)), test->name) == 0);
	for (int turn = 0; turn < ROUNDS * set_count; turn++)
	{
		int set = turn % set_count;

		filter_kernels = sets[set];
		best[set] = least(best[set], time_probes(test, filter, probes, &passed[set]));
		CHECK_EQ(passed[set], passed[0]);
	}

	printf("| %s | int%zu, %s | %zu | %zu | %.1f |", test->name, 8 * test->width,
		   test->in_order ? "in order" : "scattered", test->keys, filter_size(filter) / 1024,
		   build);
	for (int set = 0; set < set_count; set++)
		printf(" %.0f (%.2f) |", 1000 / best[set], best[set] / cycle);
	printf(" %.2f |\n", time_bare_loads(test, filter) / cycle);
	free(probes);
	free(filter);
	free(keys);
}

int
main(void)
{
#if defined(__x86_64__)
	if (__builtin_cpu_supports("avx2"))
		sets[set_count++] = &filter_kernels_avx2;
	if (__builtin_cpu_supports("avx512f"))
		sets[set_count++] = &filter_kernels_avx512;
#endif
	random_restart();

	double cycle = cycle_ns();

	printf("Filter probes: millions of keys a second (cycles a key at %.1f GHz). The limit, for\n"
		   "scattered keys, is the cycles of one bare load a key from the same memory.\n\n"
		   "| Filter | Probes | Keys | kB | Build, ns a key |",
		   1 / cycle);
	for (int set = 0; set < set_count; set++)
		printf(" %s |", sets[set]->name);
	printf(" Limit |\n| --- | --- | ---: | ---: | ---: | ---: |");
	for (int set = 0; set < set_count; set++)
		printf(" ---: |");
	printf("\n");
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++)
		measure(&cases[i], cycle);
	return 0;
}
