/* Writes what hybrid.h reads. Values must fit the width, which is from 1 to 32. */
#ifndef SIEVE_CODEC_HYBRID_ENCODE_H
#define SIEVE_CODEC_HYBRID_ENCODE_H

#include "core/host.h"

/* The room that the output needs. */
extern size_t hybrid_bound(size_t count, unsigned width);

/* Each returns the size of its output. */
extern size_t hybrid_encode_levels(const uint8_t *levels, size_t count, unsigned width,
								   uint8_t *output);
extern size_t hybrid_encode_codes(const uint32_t *codes, size_t count, unsigned width,
								  uint8_t *output);
/* Bit packing alone, of bytes that are 0 or 1. */
extern size_t pack_booleans(const uint8_t *values, size_t count, uint8_t *output);

static inline unsigned
hybrid_width(uint32_t greatest)
{
	return 32 - (unsigned) __builtin_clz(greatest | 1);
}

#endif
