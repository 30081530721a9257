/* The layout of Parquet's split-block Bloom filters: a hash sets one bit in each word of a block.
 */
#ifndef SIEVE_PARQUET_BLOOM_BLOCK_H
#define SIEVE_PARQUET_BLOOM_BLOCK_H

#include "core/host.h"

#define BLOCK_WORDS 8
#define BLOCK_BYTES 32

/* Where the hash's block starts in a filter of so many bytes. */
static inline uint64_t
bloom_block_start(uint64_t hash, uint64_t filter_size)
{
	return ((hash >> 32) * (filter_size / BLOCK_BYTES) >> 32) * BLOCK_BYTES;
}

static inline uint32_t
bloom_word_mask(uint64_t hash, size_t word)
{
	static const uint32_t salts[BLOCK_WORDS] = {0x47b6137bU, 0x44974d91U, 0x8824ad5bU, 0xa2b7289dU,
												0x705495c7U, 0x2df1424bU, 0x9efc4947U, 0x5c6bfb31U};

	return 1U << ((uint32_t) hash * salts[word] >> 27);
}

#endif
