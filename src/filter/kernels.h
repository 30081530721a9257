/* The loops that filters spend their time in, once for each instruction set. */
#ifndef SIEVE_FILTER_KERNELS_H
#define SIEVE_FILTER_KERNELS_H

#include <string.h>

#include "filter/layout.h"

#define KERNEL_STEP 16
/* Keys hashed ahead of their lookups, so that the lookups' cache misses overlap. */
#define KERNEL_BATCH 256
/* A filter of more bytes is prefetched, this many keys ahead. */
#define PREFETCH_FROM_BYTES ((size_t) 512 * 1024)
#define PREFETCH_DISTANCE 32

#define KERNEL_INLINE static inline __attribute__((always_inline))

/* count is a multiple of KERNEL_STEP. A last, partial word of matches is zero on entry. */
typedef void ProbeKernel(const Filter *filter, const void *keys, size_t count, uint64_t *matches);

typedef struct FilterKernels
{
	const char *name;
	ProbeKernel *bitmap32; /* only for a bitmap whose bounds fit 32 bits */
	ProbeKernel *bitmap64;
	ProbeKernel *bloom32;
	ProbeKernel *bloom64;
	bool (*bloom_contains)(const BloomBlock *blocks, unsigned block_bits, int64_t key);
	void (*bloom_add)(BloomBlock *blocks, unsigned block_bits, const int64_t *keys, size_t count);
	uint64_t (*count_bits)(const void *words, size_t word_count);
} FilterKernels;

extern const FilterKernels *filter_kernels;
extern const FilterKernels filter_kernels_portable;

#if defined(__x86_64__)
extern const FilterKernels filter_kernels_avx2;
extern const FilterKernels filter_kernels_avx512;

/* Every CPU with AVX-512 has AVX2, and these gain nothing from wider vectors. */
extern bool bloom_contains_avx2(const BloomBlock *blocks, unsigned block_bits, int64_t key);
extern void bloom_add_avx2(BloomBlock *blocks, unsigned block_bits, const int64_t *keys,
						   size_t count);
extern uint64_t count_bits_popcnt(const void *words, size_t word_count);
#endif

KERNEL_INLINE int64_t
load_key(const void *keys, size_t width, size_t index)
{
	int32_t narrow;
	int64_t wide;

	if (width == sizeof(narrow))
	{
		memcpy(&narrow, (const char *) keys + index * width, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, (const char *) keys + index * width, sizeof(wide));
	return wide;
}

KERNEL_INLINE uint64_t
count_bits_in(const void *words, size_t word_count)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < word_count; i++)
		bits += __builtin_popcountll(load_key(words, sizeof(uint64_t), i));
	return bits;
}

KERNEL_INLINE bool
bitmap_contains(const uint64_t *words, int64_t base, uint32_t guard, int64_t key)
{
	uint64_t offset = key_distance(base, key);

	offset = offset < guard ? offset : guard;
	return words[offset / 64] >> (offset % 64) & 1;
}

/* A batch of hashed keys. Offsets are in bytes, with room to prefetch past the end. */
typedef struct HashedKeys
{
	_Alignas(64) uint32_t patterns[KERNEL_BATCH];
	uint32_t offsets[KERNEL_BATCH + PREFETCH_DISTANCE];
} HashedKeys;

KERNEL_INLINE void
prefetch_blocks(const Filter *filter, const uint32_t *offsets, size_t count)
{
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++)
		__builtin_prefetch((const char *) filter->words + offsets[i]);
}

/* Starts fetching the first blocks of a batch, if the filter is large; says whether it is. */
KERNEL_INLINE bool
begin_prefetching(const Filter *filter, HashedKeys *hashed, size_t count)
{
	if (filter->size <= PREFETCH_FROM_BYTES)
		return false;
	memset(&hashed->offsets[count], 0, PREFETCH_DISTANCE * sizeof(uint32_t));
	prefetch_blocks(filter, hashed->offsets, PREFETCH_DISTANCE);
	return true;
}

/* Defines NAME32 and NAME64 from an inline NAME that takes the width of a key. */
#define DEFINE_PROBE_KERNELS(attributes, name)                                                     \
	attributes static void name##32(const Filter *filter, const void *keys, size_t count,          \
									uint64_t *matches)                                             \
	{                                                                                              \
		name(filter, keys, sizeof(int32_t), count, matches);                                       \
	}                                                                                              \
	attributes static void name##64(const Filter *filter, const void *keys, size_t count,          \
									uint64_t *matches)                                             \
	{                                                                                              \
		name(filter, keys, sizeof(int64_t), count, matches);                                       \
	}

#endif
