/* The least and greatest values of pages and chunks, in the order of the column's type. */
#ifndef SIEVE_PARQUET_WRITE_EXTREMES_H
#define SIEVE_PARQUET_WRITE_EXTREMES_H

#include "parquet/write/values.h"

#define MAX_EXTREME_SIZE 64

typedef struct Extreme
{
	uint8_t bytes[MAX_EXTREME_SIZE];
	uint8_t size;
	bool is_exact; /* otherwise it is a shorter string just beyond the value */
} Extreme;

typedef struct Extremes
{
	Extreme min;
	Extreme max;
} Extremes;

/* Of one value or more. False if they have no bounds that every reader would take rightly. */
extern bool extremes_find(const ParquetColumn *column, PlainValues values, Extremes *extremes);
extern int extreme_compare(const ParquetColumn *column, const Extreme *a, const Extreme *b);

static inline Bytes
extreme_bytes(const Extreme *extreme)
{
	return (Bytes){extreme->bytes, extreme->size};
}

#endif
