/* Bitmaps that are zero past their last bit, as in codec/kernels.h. */
#ifndef SIEVE_PARQUET_DECODE_BITS_H
#define SIEVE_PARQUET_DECODE_BITS_H

#include "parquet/decode/workspace.h"

static inline bool
bits_test(const uint64_t *bits, size_t index)
{
	return (bits[index / 64] >> (index % 64) & 1) != 0;
}

static inline void
bits_trim(uint64_t *bits, size_t count)
{
	if (count % 64 != 0)
		bits[count / 64] &= (UINT64_C(1) << count % 64) - 1;
}

static inline void
bits_fill(uint64_t *bits, size_t count, bool value)
{
	memset(bits, value ? 0xFF : 0, WORDS(count) * sizeof(uint64_t));
	bits_trim(bits, count);
}

static inline void
bits_and(uint64_t *bits, const uint64_t *other, size_t count)
{
	for (size_t i = 0; i < WORDS(count); i++)
		bits[i] &= other[i];
}

static inline void
bits_or(uint64_t *bits, const uint64_t *other, size_t count)
{
	for (size_t i = 0; i < WORDS(count); i++)
		bits[i] |= other[i];
}

/* Writes a byte of 0 or 1 for each bit, in whole groups of eight. */
static inline void
bits_to_bytes(const uint8_t *bits, size_t count, uint8_t *bytes)
{
	for (size_t done = 0; done < count; done += 8)
	{
		/* Byte i keeps bit i of its copy, and the sum carries a set bit to the top. */
		uint64_t own_bits = bits[done / 8] * 0x0101010101010101ULL & 0x8040201008040201ULL;
		uint64_t eight = (own_bits + 0x7F7F7F7F7F7F7F7FULL) >> 7 & 0x0101010101010101ULL;

		memcpy(bytes + done, &eight, sizeof(eight));
	}
}

/* Copies count bits, starting at bit first of the source. */
static inline void
bits_extract(const uint64_t *source, size_t first, size_t count, uint64_t *bits)
{
	unsigned shift = first % 64;
	size_t source_words = WORDS(shift + count);

	source += first / 64;
	for (size_t i = 0; i < WORDS(count); i++)
	{
		bits[i] = source[i] >> shift;
		if (shift != 0 && i + 1 < source_words)
			bits[i] |= source[i + 1] << (64 - shift);
	}
	bits_trim(bits, count);
}

/* Adds count bits to a bitmap that has length bits so far. */
static inline void
bits_append(uint64_t *bits, size_t length, const uint64_t *source, size_t count)
{
	unsigned shift = length % 64;
	size_t words = WORDS(shift + count);

	bits += length / 64;
	if (shift == 0)
	{
		memcpy(bits, source, WORDS(count) * sizeof(uint64_t));
		return;
	}
	for (size_t i = 0; i < WORDS(count); i++)
	{
		bits[i] |= source[i] << shift;
		if (i + 1 < words)
			bits[i + 1] = source[i] >> (64 - shift);
	}
}

#endif
