/*
 * An integer or numeric as a state of one word. A small one is in the word itself: 56 bits of value
 * above a tag that holds its display scale. Any other is in a box.
 */
#ifndef SIEVE_EXPR_AGGREGATES_EXACT_H
#define SIEVE_EXPR_AGGREGATES_EXACT_H

#include "expr/aggregates/box.h"
#include "expr/vector.h"

#define EXACT_TAG_BITS 8

/* Either value / 10^scale, or a numeric that has no such form. */
typedef struct Exact
{
	int128 value;
	int scale;
	Datum numeric; /* 0 for the first form */
} Exact;

extern Exact exact_from_numeric(Datum numeric);
extern Datum exact_to_numeric(Exact number);
/* From a value at a vector's scale, whose digits past the display scale are zeros. */
extern Exact exact_from_scaled(int128 value, int scale, int display_scale);
extern Exact exact_from_vector(const Vector *vector, uint32 row);

extern Exact exact_add(Exact a, Exact b);
extern Exact exact_multiply(Exact a, Exact b);
extern int exact_compare(Exact a, Exact b);

/* The word must not be 0. The result may point into its box. */
extern Exact exact_load(const uint64 *word);
extern void exact_store(BoxStore *boxes, uint64 *word, Exact number);

static inline uint8
exact_tag(int scale)
{
	return scale << 1 | 1;
}

static inline bool
exact_is_small(int64 value)
{
	return (int64) ((uint64) value << EXACT_TAG_BITS) >> EXACT_TAG_BITS == value;
}

static inline uint64
exact_word(int64 value, uint8 tag)
{
	return (uint64) value << EXACT_TAG_BITS | tag;
}

#endif
