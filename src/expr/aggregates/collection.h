/* All values of a group, kept in a box for its percentiles. */
#ifndef SIEVE_EXPR_AGGREGATES_COLLECTION_H
#define SIEVE_EXPR_AGGREGATES_COLLECTION_H

#include "expr/aggregates/accumulator.h"
#include "utils/sortsupport.h"

/*
 * Most of a percentile's time goes into moving its values, so they take the first form that holds
 * them all. Keys ascend as their values do.
 */
typedef enum CollectionForm
{
	COLLECTION_NARROW, /* 32-bit keys: whole numbers, or numerics times 10^scale */
	COLLECTION_WIDE,   /* 64-bit keys: the same, but a float's are made of its bits */
	COLLECTION_DATUMS, /* each aligned; what is passed by reference lies there itself */
} CollectionForm;

/* What the box holds. */
typedef struct Collection
{
	int32 form;
	int32 scale;
	char values[FLEXIBLE_ARRAY_MEMBER];
} Collection;

/* The details of the accumulator. */
typedef struct CollectionType
{
	bool has_keys; /* they may be ordered as integers, floats or numerics are */
	bool is_descending;
	bool by_value;
	SortSupportData order;
} CollectionType;

static inline Size
collection_key_size(int form)
{
	return form == COLLECTION_NARROW ? sizeof(int32) : sizeof(int64);
}

static inline int64
collection_key(const void *keys, int form, Size index)
{
	return form == COLLECTION_NARROW ? ((const int32 *) keys)[index] :
									   ((const int64 *) keys)[index];
}

/* The value that a key stands for. */
extern Datum collection_datum(const Accumulator *self, int form, int scale, int64 key);

#endif
