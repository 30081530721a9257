/* Builds a chunk's Bloom filter. */
#ifndef SIEVE_PARQUET_WRITE_BLOOM_FILTER_H
#define SIEVE_PARQUET_WRITE_BLOOM_FILTER_H

#include "parquet/write/values.h"

/* Adds its header and bits to the output. It is sized as if the values were distinct. */
extern void bloom_filter_write(Output *output, const ParquetColumn *column, PlainValues values);

#endif
