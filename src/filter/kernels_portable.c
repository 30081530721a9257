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
	"portable", probe_bitmap32, probe_bitmap64, probe_bloom32, probe_bloom64, bloom_add, count_bits,
};
