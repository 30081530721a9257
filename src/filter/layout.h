/* How a filter lies in memory. Private to this folder and its tests. */
#ifndef SIEVE_FILTER_LAYOUT_H
#define SIEVE_FILTER_LAYOUT_H

#include "filter/bloom.h"
#include "filter/cells.h"
#include "filter/filter.h"

#define SET_MAX_KEYS 2048
/* Offsets into a bitmap fit 31 bits. */
#define BITMAP_MAX_WORDS ((size_t) 1 << 24)

/*
 * A bitmap's words start at bitmap_base(min) and end with at least one zero bit, on which kernels
 * land every key out of range. A set is a Bloom filter followed by its keys in order. A Bloom
 * filter over ordered keys is followed by its cells.
 */
struct Filter
{
	uint8_t kind;
	bool ordered;
	uint8_t block_bits; /* log2 of the number of Bloom blocks */
	uint64_t size;
	uint64_t key_count;
	int64_t min; /* for hashes, the least and greatest 64-bit integers */
	int64_t max;
	CellGrid grid;
	uint64_t padding; /* aligning the filter aligns its blocks */
	uint64_t words[];
};

_Static_assert(sizeof(Filter) % FILTER_BEST_ALIGNMENT == 0, "blocks must follow on a boundary");

static inline uint64_t
key_distance(int64_t from, int64_t to)
{
	return (uint64_t) to - (uint64_t) from;
}

/* These two stop at the ends of the key space. */
static inline int64_t
key_plus(int64_t key, uint64_t distance)
{
	return distance > key_distance(key, INT64_MAX) ? INT64_MAX :
													 (int64_t) ((uint64_t) key + distance);
}

static inline int64_t
key_minus(int64_t key, uint64_t distance)
{
	return distance > key_distance(INT64_MIN, key) ? INT64_MIN :
													 (int64_t) ((uint64_t) key - distance);
}

static inline int64_t
bitmap_base(int64_t min)
{
	return (int64_t) ((uint64_t) min & ~(uint64_t) 63);
}

static inline uint64_t
bitmap_words(int64_t min, int64_t max)
{
	uint64_t last = key_distance(bitmap_base(min), max);

	return last / 64 + (last % 64 == 63 ? 2 : 1);
}

/*
 * A bitmap is exact and the cheapest to probe, so it may be much larger than a Bloom filter would
 * be. Past GENEROUS_BITMAP_WORDS it must be no larger than a list of its keys.
 */
#define FREE_BITMAP_WORDS 512
#define BITMAP_WORDS_PER_KEY 32
#define GENEROUS_BITMAP_WORDS ((uint64_t) 1 << 20)

static inline bool
bitmap_pays(int64_t min, int64_t max, uint64_t keys)
{
	uint64_t words = bitmap_words(min, max);

	if (words > GENEROUS_BITMAP_WORDS)
		return words <= BITMAP_MAX_WORDS && words <= keys;
	return words <= FREE_BITMAP_WORDS + BITMAP_WORDS_PER_KEY * keys;
}

static inline void
bitmap_add_keys(Filter *bitmap, const int64_t *keys, size_t count)
{
	int64_t base = bitmap_base(bitmap->min);

	for (size_t i = 0; i < count; i++)
	{
		uint64_t offset = key_distance(base, keys[i]);

		bitmap->words[offset / 64] |= (uint64_t) 1 << (offset % 64);
	}
}

/* The offset of the zero bit that follows the greatest key. */
static inline uint32_t
bitmap_guard(const Filter *filter)
{
	return (uint32_t) key_distance(bitmap_base(filter->min), filter->max) + 1;
}

static inline size_t
bitmap_list_keys(const uint64_t *words, size_t word_count, int64_t base, int64_t *keys)
{
	size_t count = 0;

	for (size_t i = 0; i < word_count; i++)
		for (uint64_t left = words[i]; left != 0; left &= left - 1)
			keys[count++] = (int64_t) ((uint64_t) base + i * 64 + __builtin_ctzll(left));
	return count;
}

static inline BloomBlock *
filter_blocks(const Filter *filter)
{
	return (BloomBlock *) filter->words;
}

static inline uint64_t *
filter_cells(const Filter *filter)
{
	return (uint64_t *) (filter_blocks(filter) + bloom_blocks(filter->block_bits));
}

static inline int64_t *
filter_set_keys(const Filter *filter)
{
	return (int64_t *) filter_cells(filter);
}

/* Allocates the filter that a header describes, with every word zero. NULL without memory. */
extern Filter *filter_allocate(const Allocator *allocator, const Filter *header);
/* The keys must be distinct and ascending. */
extern Filter *filter_make_set(const Allocator *allocator, bool ordered, const int64_t *keys,
							   size_t count);

#endif
