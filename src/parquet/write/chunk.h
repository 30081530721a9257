/* Encodes one column of a row group as pages. */
#ifndef SIEVE_PARQUET_WRITE_CHUNK_H
#define SIEVE_PARQUET_WRITE_CHUNK_H

#include "parquet/write/file_state.h"

/* The summary starts zeroed. Its Bloom filter is placed among those of the row group. */
extern bool chunk_write(ParquetWriter *writer, int column, ChunkSummary *summary, Fault *fault);

#endif
