/* Tests up to PARQUET_BATCH_ROWS values, none NULL, of a page or a dictionary. */
#ifndef SIEVE_PARQUET_SELECT_VALUE_TEST_H
#define SIEVE_PARQUET_SELECT_VALUE_TEST_H

#include "parquet/decode/workspace.h"

/* False for one that looks only at whether there is a value. */
static inline bool
predicate_tests_values(const ParquetPredicate *predicate)
{
	if (predicate->kind == PREDICATE_HOST)
		return predicate->test != NULL;
	return predicate->kind != PREDICATE_IS_NULL && predicate->kind != PREDICATE_IS_NOT_NULL;
}

extern bool values_test(Workspace *workspace, const ParquetPredicate *predicate,
						const ParquetColumn *column, const void *values, size_t count,
						uint64_t *matches);

/* Returns the keys in the workspace's scratch space, or NULL with a fault. */
extern const int64_t *values_to_keys(Workspace *workspace, const ParquetKey *key,
									 const ParquetColumn *column, const void *values, size_t count);

#endif
