#include "filter/kernels.h"

#if defined(__x86_64__)

#include <immintrin.h>

#define AVX2 __attribute__((target("avx2,popcnt")))
#define LANES 8

/* Eight keys, as their low and high halves. */
typedef struct Halves
{
	__m256i low;
	__m256i high;
} Halves;

AVX2 KERNEL_INLINE __m256i
load(const void *address)
{
	return _mm256_loadu_si256(address);
}

AVX2 KERNEL_INLINE __m256i
splat(uint32_t value)
{
	return _mm256_set1_epi32((int) value);
}

/* Loads eight keys less base. Narrow keys are reduced modulo 2^32, then sign-extended. */
AVX2 KERNEL_INLINE Halves
load_halves(const void *keys, size_t width, size_t index, int64_t base)
{
	const __m128i *at = (const __m128i *) ((const char *) keys + index * width);

	if (width == sizeof(int32_t))
	{
		__m256i low = _mm256_sub_epi32(load(at), splat((uint32_t) base));

		return (Halves){low, _mm256_srai_epi32(low, 31)};
	}

	/* Shuffles stay within a 128-bit lane, so the loads put each pair in its lane. */
	__m256i bases = _mm256_set1_epi64x(base);
	__m256 a = _mm256_castsi256_ps(_mm256_sub_epi64(_mm256_loadu2_m128i(at + 2, at), bases));
	__m256 b = _mm256_castsi256_ps(_mm256_sub_epi64(_mm256_loadu2_m128i(at + 3, at + 1), bases));

	return (Halves){_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0x88)),
					_mm256_castps_si256(_mm256_shuffle_ps(a, b, 0xDD))};
}

AVX2 KERNEL_INLINE uint8_t
sign_bits(__m256i lanes)
{
	return (uint8_t) _mm256_movemask_ps(_mm256_castsi256_ps(lanes));
}

AVX2 KERNEL_INLINE __m256i
bitmap_offsets(const void *keys, size_t width, size_t index, int64_t base, __m256i guard)
{
	Halves offset = load_halves(keys, width, index, base);

	if (width == sizeof(int64_t))
	{
		__m256i near = _mm256_cmpeq_epi32(offset.high, _mm256_setzero_si256());

		offset.low = _mm256_blendv_epi8(guard, offset.low, near);
	}
	return _mm256_min_epu32(offset.low, guard);
}

AVX2 KERNEL_INLINE __m256i
splat_word(const Filter *filter, uint32_t index)
{
	return splat((uint32_t) load_key(filter->words, sizeof(uint32_t), index));
}

/* As fast as the gather instruction on Zen 3, and free of its microcode penalties elsewhere. */
AVX2 KERNEL_INLINE __m256i
gather_words(const Filter *filter, const uint32_t *at)
{
	__m256i a = _mm256_blend_epi32(splat_word(filter, at[0]), splat_word(filter, at[1]), 0x02);
	__m256i b = _mm256_blend_epi32(splat_word(filter, at[2]), splat_word(filter, at[3]), 0x08);
	__m256i c = _mm256_blend_epi32(splat_word(filter, at[4]), splat_word(filter, at[5]), 0x20);
	__m256i d = _mm256_blend_epi32(splat_word(filter, at[6]), splat_word(filter, at[7]), 0x80);

	return _mm256_blend_epi32(_mm256_blend_epi32(a, b, 0x0C), _mm256_blend_epi32(c, d, 0xC0), 0xF0);
}

AVX2 KERNEL_INLINE uint8_t
test_words(__m256i words, __m256i offsets)
{
	return sign_bits(_mm256_sllv_epi32(words, _mm256_andnot_si256(offsets, splat(31))));
}

/*
 * Keys in storage order mostly fall, eight at a time, within the 256 bits that end with the last
 * one's word; one load then serves them all. It may reach back into the filter's header.
 * Returns how many keys it got through before that stopped being so.
 */
AVX2 KERNEL_INLINE size_t
probe_clustered(const Filter *filter, const void *keys, size_t width, size_t count, uint8_t *out)
{
	const char *windows = (const char *) filter->words - (LANES - 1) * sizeof(uint32_t);
	int64_t base = bitmap_base(filter->min);
	uint32_t guard = bitmap_guard(filter);
	size_t i = 0;

	for (; i < count; i += LANES)
	{
		__m256i offsets = bitmap_offsets(keys, width, i, base, splat(guard));
		uint64_t last = key_distance(base, load_key(keys, width, i + LANES - 1));
		uint32_t window = (uint32_t) (last < guard ? last : guard) / 32;
		__m256i lanes =
			_mm256_sub_epi32(_mm256_srli_epi32(offsets, 5), splat(window - (LANES - 1)));

		if (!_mm256_testc_si256(splat(LANES - 1), lanes))
			break;
		out[i / LANES] = test_words(
			_mm256_permutevar8x32_epi32(load(windows + window * sizeof(uint32_t)), lanes), offsets);
	}
	return i;
}

AVX2 KERNEL_INLINE void
probe_scattered(const Filter *filter, const void *keys, size_t width, size_t count, uint8_t *out)
{
	int64_t base = bitmap_base(filter->min);
	__m256i guard = splat(bitmap_guard(filter));
	_Alignas(32) uint32_t indexes[KERNEL_BATCH];
	__m256i offsets[KERNEL_BATCH / LANES];

	for (size_t i = 0; i < count / LANES; i++)
	{
		offsets[i] = bitmap_offsets(keys, width, i * LANES, base, guard);
		_mm256_store_si256((__m256i *) indexes + i, _mm256_srli_epi32(offsets[i], 5));
	}
	for (size_t i = 0; filter->size > PREFETCH_FROM_BYTES && i < count / LANES; i++)
#pragma GCC unroll 8
		for (size_t lane = 0; lane < LANES; lane++)
			__builtin_prefetch((const uint32_t *) filter->words + indexes[i * LANES + lane]);
	for (size_t i = 0; i < count / LANES; i++)
		out[i] = test_words(gather_words(filter, &indexes[i * LANES]), offsets[i]);
}

AVX2 KERNEL_INLINE void
probe_bitmap(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	const char *bytes = keys;
	uint8_t *out = (uint8_t *) matches;

	for (size_t done = 0; done < count;)
	{
		done +=
			probe_clustered(filter, bytes + done * width, width, count - done, out + done / LANES);

		size_t batch = count - done < KERNEL_BATCH ? count - done : KERNEL_BATCH;

		probe_scattered(filter, bytes + done * width, width, batch, out + done / LANES);
		done += batch;
	}
}

AVX2 KERNEL_INLINE __m256i
hash_round(__m256i hash, __m256i input)
{
	hash = _mm256_add_epi32(hash, _mm256_mullo_epi32(input, splat(XXH32_PRIME3)));
	hash = _mm256_or_si256(_mm256_slli_epi32(hash, 17), _mm256_srli_epi32(hash, 15));
	return _mm256_mullo_epi32(hash, splat(XXH32_PRIME4));
}

AVX2 KERNEL_INLINE __m256i
fold(__m256i hash, int shift)
{
	return _mm256_xor_si256(hash, _mm256_srli_epi32(hash, shift));
}

/* In two passes, because one long chain of multiplies would fill the scheduler and stall it. */
AVX2 KERNEL_INLINE void
hash_keys(const void *keys, size_t width, size_t count, unsigned block_bits, HashedKeys *hashed)
{
	__m256i *patterns = (__m256i *) hashed->patterns;
	__m256i *offsets = (__m256i *) hashed->offsets;
	__m256i shift = splat(32 - block_bits);

	for (size_t i = 0; i < count / LANES; i++)
	{
		Halves key = load_halves(keys, width, i * LANES, 0);

		patterns[i] = key.low;
		offsets[i] = hash_round(hash_round(splat(XXH32_START_OF_8_BYTES), key.low), key.high);
	}
	for (size_t i = 0; i < count / LANES; i++)
	{
		__m256i hash = _mm256_mullo_epi32(fold(offsets[i], 15), splat(XXH32_PRIME2));

		hash = fold(_mm256_mullo_epi32(fold(hash, 13), splat(XXH32_PRIME3)), 16);
		patterns[i] = _mm256_add_epi32(hash, patterns[i]);
		offsets[i] = _mm256_slli_epi32(_mm256_srlv_epi32(hash, shift), 5);
	}
}

AVX2 KERNEL_INLINE __m256i
block_bits_of(uint32_t pattern)
{
	return _mm256_srli_epi32(_mm256_mullo_epi32(splat(pattern), load(bloom_salts)), 27);
}

/* The signs of the result are the key's eight bits. */
AVX2 KERNEL_INLINE __m256i
test_one(const Filter *filter, const HashedKeys *hashed, size_t i)
{
	return _mm256_sllv_epi32(load((const char *) filter->words + hashed->offsets[i]),
							 block_bits_of(hashed->patterns[i]));
}

/* Packing keeps signs: each key ends with four bytes in each 128-bit lane. */
AVX2 KERNEL_INLINE __m256i
test_four(const Filter *filter, const HashedKeys *hashed, size_t i)
{
	return _mm256_packs_epi16(
		_mm256_packs_epi32(test_one(filter, hashed, i), test_one(filter, hashed, i + 1)),
		_mm256_packs_epi32(test_one(filter, hashed, i + 2), test_one(filter, hashed, i + 3)));
}

AVX2 KERNEL_INLINE uint8_t
test_eight(const Filter *filter, const HashedKeys *hashed, size_t i)
{
	__m256i a = test_four(filter, hashed, i);
	__m256i b = test_four(filter, hashed, i + 4);
	__m256i both =
		_mm256_and_si256(_mm256_blend_epi32(a, b, 0xF0), _mm256_permute2x128_si256(a, b, 0x21));
	__m256i signs = splat(0x80808080U);

	return sign_bits(_mm256_cmpeq_epi32(_mm256_and_si256(both, signs), signs));
}

AVX2 KERNEL_INLINE void
probe_bloom(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	uint8_t *out = (uint8_t *) matches;
	HashedKeys hashed;

	for (size_t first = 0; first < count; first += KERNEL_BATCH)
	{
		size_t batch = count - first < KERNEL_BATCH ? count - first : KERNEL_BATCH;

		hash_keys((const char *) keys + first * width, width, batch, filter->block_bits, &hashed);

		bool prefetching = begin_prefetching(filter, &hashed, batch);

		for (size_t i = 0; i < batch; i += LANES)
		{
			if (prefetching)
				prefetch_blocks(filter, &hashed.offsets[i + PREFETCH_DISTANCE], LANES);
			*out++ = test_eight(filter, &hashed, i);
		}
	}
}

DEFINE_PROBE_KERNELS(AVX2, probe_bitmap)
DEFINE_PROBE_KERNELS(AVX2, probe_bloom)

AVX2 bool
bloom_contains_avx2(const BloomBlock *blocks, unsigned block_bits, int64_t key)
{
	uint32_t hash = bloom_hash(key);
	__m256i block = load(&blocks[bloom_block_of(hash, block_bits)]);

	return sign_bits(_mm256_sllv_epi32(block, block_bits_of(bloom_pattern(hash, key)))) == 0xFF;
}

AVX2 void
bloom_add_avx2(BloomBlock *blocks, unsigned block_bits, const int64_t *keys, size_t count)
{
	size_t whole = count - count % LANES;
	HashedKeys hashed;

	for (size_t first = 0; first < whole; first += KERNEL_BATCH)
	{
		size_t batch = whole - first < KERNEL_BATCH ? whole - first : KERNEL_BATCH;

		hash_keys(keys + first, sizeof(int64_t), batch, block_bits, &hashed);
		for (size_t i = 0; i < batch; i++)
		{
			/* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): set as vectors */
			__m256i *block = (__m256i *) ((char *) blocks + hashed.offsets[i]);
			__m256i bits = _mm256_srlv_epi32(splat(0x80000000U), block_bits_of(hashed.patterns[i]));

			_mm256_storeu_si256(block, _mm256_or_si256(load(block), bits));
		}
	}
	filter_kernels_portable.bloom_add(blocks, block_bits, keys + whole, count - whole);
}

AVX2 uint64_t
count_bits_popcnt(const void *words, size_t word_count)
{
	return count_bits_in(words, word_count);
}

const FilterKernels filter_kernels_avx2 = {
	.name = "avx2",
	.bitmap32 = probe_bitmap32,
	.bitmap64 = probe_bitmap64,
	.bloom32 = probe_bloom32,
	.bloom64 = probe_bloom64,
	.bloom_contains = bloom_contains_avx2,
	.bloom_add = bloom_add_avx2,
	.count_bits = count_bits_popcnt,
};

#endif
