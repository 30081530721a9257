#include "filter/bloom.h"

#include <math.h>

#include "filter/kernels.h"

#define BLOCK_BITS (8 * sizeof(BloomBlock))
#define ROOMY_BYTES ((size_t) 256 * 1024)
#define ROOMY_BITS_PER_KEY 16 /* 0.13% */
#define TIGHT_BITS_PER_KEY 11 /* 0.8% */

/*
 * A probe passes with probability (1 - (31/32)^k)^8 in a block of k keys, and k is Poisson.
 * The sum stops where the tail no longer matters.
 */
double
bloom_expected_rate(uint64_t keys, unsigned block_bits)
{
	double load = (double) keys / (double) bloom_blocks(block_bits);

	if (load > 500)
		return 1;

	double weight = exp(-load);
	double clear = 1;
	double rate = 0;

	for (int k = 1; k < 2 * load + 40; k++)
	{
		weight *= load / k;
		clear *= 31.0 / 32;
		rate += weight * pow(1 - clear, BLOOM_BLOCK_WORDS);
	}
	return rate;
}

unsigned
bloom_bits_for_rate(uint64_t keys, double rate)
{
	unsigned bits = 0;

	while (bits <= BLOOM_MAX_BLOCK_BITS && bloom_expected_rate(keys, bits) > rate)
		bits++;
	return bits;
}

unsigned
bloom_preferred_bits(uint64_t keys)
{
	unsigned bits = 0;

	for (; bits < BLOOM_MAX_BLOCK_BITS; bits++)
	{
		unsigned per_key =
			bloom_bytes(bits) < ROOMY_BYTES ? ROOMY_BITS_PER_KEY : TIGHT_BITS_PER_KEY;

		if (keys <= (BLOCK_BITS << bits) / per_key)
			break;
	}
	return bits;
}

/* After n keys a bit is still clear with probability exp(-n / (32 * blocks)). */
uint64_t
bloom_estimate_keys(const BloomBlock *blocks, unsigned block_bits)
{
	double total = (double) (BLOCK_BITS << block_bits);
	double clear = total - (double) filter_kernels->count_bits(blocks, bloom_bytes(block_bits) / 8);

	return (uint64_t) (total / BLOOM_BLOCK_WORDS * log(total / (clear < 1 ? 1 : clear)) + 0.5);
}

void
bloom_merge(BloomBlock *target, unsigned target_bits, const BloomBlock *source,
			unsigned source_bits)
{
	unsigned finer = target_bits > source_bits ? target_bits : source_bits;

	for (size_t i = 0; i < bloom_blocks(finer); i++)
	{
		BloomBlock from = source[i >> (finer - source_bits)];
		BloomBlock *to = &target[i >> (finer - target_bits)];

		for (int word = 0; word < BLOOM_BLOCK_WORDS; word++)
			to->words[word] |= from.words[word];
	}
}
