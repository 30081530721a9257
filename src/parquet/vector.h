/* Decoded values of one column, for the rows of a batch. */
#ifndef SIEVE_PARQUET_VECTOR_H
#define SIEVE_PARQUET_VECTOR_H

#include "parquet/metadata.h"

/*
 * A flat column has an entry for each row. Arrays are aligned, and followed by 64 readable bytes.
 */
typedef struct ParquetVector
{
	const void *values;		 /* for each entry (zeros at a NULL), or for each dictionary entry */
	const uint64_t *present; /* bit i is set when entry i is not NULL; NULL when all are */

	const uint32_t *codes; /* NULL, or each entry's checked index into values (0 at a NULL) */
	uint32_t dictionary_size;
	uint64_t dictionary_id; /* not 0, and in one scan never the same for two dictionaries */

	/* Only for nested columns, which have no codes and no presence bitmap: see assemble.h. */
	const uint32_t *row_starts; /* row i has the entries from row_starts[i] to row_starts[i + 1] */
	const uint8_t *definitions;
	const uint8_t *repetitions;
} ParquetVector;

static inline bool
parquet_is_present(const ParquetVector *vector, size_t entry)
{
	return vector->present == NULL || (vector->present[entry / 64] >> (entry % 64) & 1) != 0;
}

static inline const void *
parquet_value(const ParquetVector *vector, const ParquetColumn *column, size_t entry)
{
	size_t index = vector->codes != NULL ? vector->codes[entry] : entry;

	return (const uint8_t *) vector->values + index * column->width;
}

/*
 * Does every stored value fit an int64_t, in its order? So it is for BOOLEAN, INT32, INT64 unless
 * unsigned, and decimals of up to 8 fixed bytes.
 */
extern bool parquet_column_is_integer(const ParquetColumn *column);
/* Widens values, or a bound, of such a column. They need no alignment and no padding. */
extern void parquet_widen(const ParquetColumn *column, const void *values, size_t count,
						  int64_t *integers);

#endif
