/*
 * Every kernel against filter_contains(), and so against the others. The AVX-512 kernels also run
 * on SIMDe's emulation of their instructions, which needs no such CPU.
 */
#include "check.h"
#include "filter/kernels.h"
#include "filter_keys.h"

#if defined(__x86_64__)
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

#ifndef _mm512_i32gather_epi32
static simde__m512i
gather_words(simde__m512i indexes, const void *base, int scale)
{
	int32_t lanes[16];

	memcpy(lanes, &indexes, sizeof(lanes));
	for (int i = 0; i < 16; i++)
		memcpy(&lanes[i], (const char *) base + (ptrdiff_t) lanes[i] * scale, sizeof(int32_t));
	return simde_mm512_loadu_si512(lanes);
}
#define _mm512_i32gather_epi32 gather_words /* NOLINT(bugprone-reserved-identifier) */
#endif

#define AVX512
#define filter_kernels_avx512 emulated_avx512
#include "filter/kernels_avx512.c" /* NOLINT(bugprone-suspicious-include) */
#undef filter_kernels_avx512
#endif

#define MAX_PROBES 700

static int64_t
random_probe(const int64_t *keys, size_t count)
{
	uint64_t key = count > 0 ? (uint64_t) keys[random_below(count)] : 0;

	switch (random_below(5))
	{
		case 0:
			return (int64_t) random_u64();
		case 1:
			return (int64_t) (key + random_below(200) - 100);
		case 2:
			return (int64_t) (key ^ 1ULL << random_below(64));
		default:
			return (int64_t) key;
	}
}

/* The buffers are misaligned and just large enough, so that ASan sees any overrun. */
static void
check_probes(const Filter *filter, const int64_t *keys, size_t key_count, size_t width)
{
	size_t count = random_below(MAX_PROBES);
	size_t words = (count + 63) / 64;
	char *buffer = malloc(1 + count * width);
	uint64_t *matches = malloc(words * sizeof(uint64_t) + (words == 0));
	size_t expected = 0;
	uint64_t run_length = random_below(2) == 0 ? 1 : 200;
	uint64_t step = 2 + random_below(70);
	int64_t wide = random_probe(keys, key_count);

	random_fill(matches, words * sizeof(uint64_t));
	for (size_t i = 0; i < count; i++)
	{
		/* Some runs ascend slowly, as keys in storage order do. */
		wide = random_below(run_length) == 0 ? random_probe(keys, key_count) :
											   key_plus(wide, random_below(step));

		int32_t narrow = (int32_t) wide;

		memcpy(buffer + 1 + i * width, width == sizeof(wide) ? (void *) &wide : &narrow, width);
	}

	size_t passed = (width == sizeof(int64_t) ? filter_probe64 : filter_probe32)(filter, buffer + 1,
																				 count, matches);

	for (size_t i = 0; i < words * 64; i++)
	{
		bool wanted = i < count && filter_contains(filter, load_key(buffer + 1, width, i));

		CHECK_EQ(matches[i / 64] >> (i % 64) & 1, wanted);
		expected += wanted;
	}
	CHECK_EQ(passed, expected);
	free(matches);
	free(buffer);
}

static void
check_kernels(const FilterKernels *kernels)
{
	for (int round = 0; round < 250; round++)
	{
		FilterOptions options = random_filter_options();
		size_t count = random_below((size_t) 1 << random_below(15));
		int64_t *keys = random_keys(count);

		/* Large enough to be prefetched. */
		if (round % 50 == 0)
			options = (FilterOptions){true, (size_t) 1 << 24, 600000, 0.01, false};

		filter_kernels = &filter_kernels_portable;

		Filter *reference = filter_of(options, keys, count);

		filter_kernels = kernels;

		Filter *filter = filter_of(options, keys, count);

		CHECK_EQ(filter_size(filter), filter_size(reference));
		CHECK(memcmp(filter, reference, filter_size(filter)) == 0);
		for (int i = 0; i < 6; i++)
			check_probes(filter, keys, count, i % 2 == 0 ? sizeof(int32_t) : sizeof(int64_t));
		host_release(&counting_allocator, reference);
		host_release(&counting_allocator, filter);
		free(keys);
	}
}

static void
portable_kernels_agree(void)
{
	check_kernels(&filter_kernels_portable);
}

#if defined(__x86_64__)
static void
avx2_kernels_agree(void)
{
	check_kernels(&filter_kernels_avx2);
}

static void
avx512_kernels_agree(void)
{
	check_kernels(&filter_kernels_avx512);
}

static void
emulated_avx512_kernels_agree(void)
{
	FilterKernels kernels = emulated_avx512;

	kernels.bloom_contains = filter_kernels_portable.bloom_contains;
	kernels.bloom_add = filter_kernels_portable.bloom_add;
	kernels.count_bits = filter_kernels_portable.count_bits;
	check_kernels(&kernels);
}
#endif

int
main(void)
{
	RUN(portable_kernels_agree);
#if defined(__x86_64__)
	RUN(emulated_avx512_kernels_agree);
	if (__builtin_cpu_supports("avx2"))
		RUN(avx2_kernels_agree);
	if (__builtin_cpu_supports("avx512f"))
		RUN(avx512_kernels_agree);
#endif
	return 0;
}
