#include "filter/kernels.h"

KERNEL_INLINE void
probe_bitmap(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	int64_t base = bitmap_base(filter->min);
	uint32_t guard = bitmap_guard(filter);

	for (size_t first = 0; first < count; first += 64)
	{
		uint64_t word = 0;

#pragma GCC unroll 4
		for (size_t i = count - first < 64 ? count : first + 64; i-- > first;)
			word = 2 * word + bitmap_contains(filter->words, base, guard, load_key(keys, width, i));
		matches[first / 64] = word;
	}
}

KERNEL_INLINE bool
words_contain(const BloomBlock *block, uint32_t pattern, int first)
{
	uint32_t all = UINT32_MAX;

#pragma GCC unroll 4
	for (int word = first; word < first + BLOOM_BLOCK_WORDS / 2; word++)
		all &= block->words[word] << bloom_bit(pattern, word);
	return all >> 31;
}

/* Half a block turns away nearly every absent key, so the branch is well predicted. */
static inline bool
bloom_contains(const BloomBlock *blocks, unsigned block_bits, int64_t key)
{
	uint32_t hash = bloom_hash(key);
	uint32_t pattern = bloom_pattern(hash, key);
	const BloomBlock *block = &blocks[bloom_block_of(hash, block_bits)];

	return words_contain(block, pattern, 0) && words_contain(block, pattern, BLOOM_BLOCK_WORDS / 2);
}

KERNEL_INLINE void
probe_bloom(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	const BloomBlock *blocks = filter_blocks(filter);
	unsigned block_bits = filter->block_bits;

	for (size_t first = 0; first < count; first += 64)
	{
		size_t end = count - first < 64 ? count : first + 64;
		uint64_t word = 0;

		if (filter->size > PREFETCH_FROM_BYTES)
			for (size_t i = end; i-- > first;)
				__builtin_prefetch(
					&blocks[bloom_block_of(bloom_hash(load_key(keys, width, i)), block_bits)]);
		for (size_t i = end; i-- > first;)
			word = 2 * word + bloom_contains(blocks, block_bits, load_key(keys, width, i));
		matches[first / 64] = word;
	}
}

DEFINE_PROBE_KERNELS(, probe_bitmap)
DEFINE_PROBE_KERNELS(, probe_bloom)

static void
bloom_add(BloomBlock *blocks, unsigned block_bits, const int64_t *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
	{
		uint32_t hash = bloom_hash(keys[i]);
		uint32_t pattern = bloom_pattern(hash, keys[i]);
		BloomBlock *block = &blocks[bloom_block_of(hash, block_bits)];

		for (int word = 0; word < BLOOM_BLOCK_WORDS; word++)
			block->words[word] |= 0x80000000U >> bloom_bit(pattern, word);
	}
}

static uint64_t
count_bits(const void *words, size_t word_count)
{
	return count_bits_in(words, word_count);
}

const FilterKernels filter_kernels_portable = {
	.name = "portable",
	.bitmap32 = probe_bitmap32,
	.bitmap64 = probe_bitmap64,
	.bloom32 = probe_bloom32,
	.bloom64 = probe_bloom64,
	.bloom_contains = bloom_contains,
	.bloom_add = bloom_add,
	.count_bits = count_bits,
};
