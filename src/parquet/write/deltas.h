/* The delta encodings: of integers, and of the lengths of strings. */
#ifndef SIEVE_PARQUET_WRITE_DELTAS_H
#define SIEVE_PARQUET_WRITE_DELTAS_H

#include "parquet/write/values.h"

/* The one that suits the column, or PLAIN if there is none. */
extern Encoding deltas_encoding(const ParquetColumn *column);
extern void deltas_write(Output *output, const ParquetColumn *column, PlainValues values);

#endif
