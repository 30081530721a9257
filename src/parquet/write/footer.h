/* Writes a file's FileMetaData. */
#ifndef SIEVE_PARQUET_WRITE_FOOTER_H
#define SIEVE_PARQUET_WRITE_FOOTER_H

#include "parquet/write/file_state.h"

/* The column indexes are at index_start, and the offset indexes follow them. */
extern void footer_write(Output *output, const ParquetWriter *writer, uint64_t index_start);

#endif
