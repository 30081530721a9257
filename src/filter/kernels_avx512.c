#include "filter/kernels.h"

#if defined(__x86_64__)

/* A test may supply emulated intrinsics instead, to run this file on any CPU. */
#ifndef AVX512
#include <immintrin.h>
#define AVX512 __attribute__((target("avx512f")))
#endif

/* Sixteen keys, as their low and high halves. */
typedef struct WideHalves
{
	__m512i low;
	__m512i high;
} WideHalves;

AVX512 KERNEL_INLINE __m512i
splat(uint32_t value)
{
	return _mm512_set1_epi32((int) value);
}

/* Loads sixteen keys less base. Narrow keys are reduced modulo 2^32; their high half is unset. */
AVX512 KERNEL_INLINE WideHalves
load_halves(const void *keys, size_t width, size_t index, int64_t base)
{
	const char *at = (const char *) keys + index * width;

	if (width == sizeof(int32_t))
		return (WideHalves){_mm512_sub_epi32(_mm512_loadu_si512(at), splat((uint32_t) base)),
							_mm512_setzero_si512()};

	__m512i a = _mm512_sub_epi64(_mm512_loadu_si512(at), _mm512_set1_epi64(base));
	__m512i b = _mm512_sub_epi64(_mm512_loadu_si512(at + 64), _mm512_set1_epi64(base));
	__m512i even = _mm512_set_epi32(30, 28, 26, 24, 22, 20, 18, 16, 14, 12, 10, 8, 6, 4, 2, 0);

	return (WideHalves){_mm512_permutex2var_epi32(a, even, b),
						_mm512_permutex2var_epi32(a, _mm512_add_epi32(even, splat(1)), b)};
}

AVX512 KERNEL_INLINE void
store_matches(uint64_t *matches, size_t index, uint16_t bits)
{
	memcpy((char *) matches + index / 8, &bits, sizeof(bits));
}

AVX512 KERNEL_INLINE void
probe_bitmap(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	int64_t base = bitmap_base(filter->min);
	__m512i guard = splat(bitmap_guard(filter));

	for (size_t i = 0; i < count; i += KERNEL_STEP)
	{
		WideHalves key = load_halves(keys, width, i, base);
		__m512i offsets = _mm512_mask_mov_epi32(_mm512_min_epu32(key.low, guard),
												_mm512_test_epi32_mask(key.high, key.high), guard);
		__m512i words = _mm512_i32gather_epi32(_mm512_srli_epi32(offsets, 5), filter->words, 4);
		__m512i bits = _mm512_srlv_epi32(words, _mm512_and_si512(offsets, splat(31)));

		store_matches(matches, i, _mm512_test_epi32_mask(bits, splat(1)));
	}
}

AVX512 KERNEL_INLINE __m512i
hash_round(__m512i hash, __m512i input)
{
	hash = _mm512_add_epi32(hash, _mm512_mullo_epi32(input, splat(XXH32_PRIME3)));
	return _mm512_mullo_epi32(_mm512_rol_epi32(hash, 17), splat(XXH32_PRIME4));
}

AVX512 KERNEL_INLINE __m512i
fold(__m512i hash, unsigned shift)
{
	return _mm512_xor_si512(hash, _mm512_srlv_epi32(hash, splat(shift)));
}

AVX512 KERNEL_INLINE void
hash_keys(const void *keys, size_t width, size_t count, unsigned block_bits, HashedKeys *hashed)
{
	for (size_t i = 0; i < count; i += KERNEL_STEP)
	{
		WideHalves key = load_halves(keys, width, i, 0);

		if (width == sizeof(int32_t))
			key.high = _mm512_sub_epi32(key.high, _mm512_srli_epi32(key.low, 31));

		__m512i hash = hash_round(hash_round(splat(XXH32_START_OF_8_BYTES), key.low), key.high);

		hash = _mm512_mullo_epi32(fold(hash, 15), splat(XXH32_PRIME2));
		hash = fold(_mm512_mullo_epi32(fold(hash, 13), splat(XXH32_PRIME3)), 16);
		_mm512_storeu_si512(&hashed->patterns[i], _mm512_add_epi32(hash, key.low));
		_mm512_storeu_si512(&hashed->offsets[i],
							_mm512_slli_epi32(_mm512_srlv_epi32(hash, splat(32 - block_bits)), 5));
	}
}

AVX512 KERNEL_INLINE __m512i
load_pair(const void *first, const void *second)
{
	return _mm512_inserti64x4(_mm512_castsi256_si512(_mm256_loadu_si256(first)),
							  _mm256_loadu_si256(second), 1);
}

/* Two keys share a vector. Each leaves a byte of its eight bits, which must all be set. */
AVX512 KERNEL_INLINE uint16_t
test_sixteen(const Filter *filter, const HashedKeys *hashed, size_t first)
{
	const char *blocks = (const char *) filter->words;
	const uint32_t *offsets = &hashed->offsets[first];
	__m512i salts = load_pair(bloom_salts, bloom_salts);
	__m512i patterns = _mm512_loadu_si512(&hashed->patterns[first]);
	__m512i pair = _mm512_set_epi32(1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0);
	uint16_t found[KERNEL_STEP / 2];

#pragma GCC unroll 8
	for (unsigned i = 0; i < KERNEL_STEP; i += 2)
	{
		__m512i pattern = _mm512_permutexvar_epi32(_mm512_add_epi32(pair, splat(i)), patterns);
		__m512i bits = _mm512_srli_epi32(_mm512_mullo_epi32(pattern, salts), 27);
		__m512i words = load_pair(blocks + offsets[i], blocks + offsets[i + 1]);

		found[i / 2] = _mm512_test_epi32_mask(_mm512_sllv_epi32(words, bits), splat(0x80000000U));
	}
	return (uint16_t) _mm_movemask_epi8(
		_mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *) found), _mm_set1_epi8(-1)));
}

AVX512 KERNEL_INLINE void
probe_bloom(const Filter *filter, const void *keys, size_t width, size_t count, uint64_t *matches)
{
	HashedKeys hashed;

	for (size_t first = 0; first < count; first += KERNEL_BATCH)
	{
		size_t batch = count - first < KERNEL_BATCH ? count - first : KERNEL_BATCH;

		hash_keys((const char *) keys + first * width, width, batch, filter->block_bits, &hashed);

		bool prefetching = begin_prefetching(filter, &hashed, batch);

		for (size_t i = 0; i < batch; i += KERNEL_STEP)
		{
			if (prefetching)
				prefetch_blocks(filter, &hashed.offsets[i + PREFETCH_DISTANCE], KERNEL_STEP);
			store_matches(matches, first + i, test_sixteen(filter, &hashed, i));
		}
	}
}

DEFINE_PROBE_KERNELS(AVX512, probe_bitmap)
DEFINE_PROBE_KERNELS(AVX512, probe_bloom)

const FilterKernels filter_kernels_avx512 = {
	.name = "avx512",
	.bitmap32 = probe_bitmap32,
	.bitmap64 = probe_bitmap64,
	.bloom32 = probe_bloom32,
	.bloom64 = probe_bloom64,
	.bloom_contains = bloom_contains_avx2,
	.bloom_add = bloom_add_avx2,
	.count_bits = count_bits_popcnt,
};

#endif
