/* Finds a chunk's distinct values, if they are few enough to be worth a dictionary. */
#ifndef SIEVE_PARQUET_WRITE_DICTIONARY_H
#define SIEVE_PARQUET_WRITE_DICTIONARY_H

#include "parquet/write/values.h"

typedef struct DictionaryBuilder
{
	Output entries; /* encoded as PLAIN */
	uint32_t entry_count;
	Output codes; /* a uint32_t for each value */
	Output slots; /* of the hash table */
} DictionaryBuilder;

/* False if it would not pay, or memory ran out. */
extern bool dictionary_build(DictionaryBuilder *dictionary, const ParquetColumn *column,
							 PlainValues values);

#endif
