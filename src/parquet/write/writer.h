/*
 * Writes Parquet files. The caller collects a row group's values, and they are then encoded a
 * column at a time. After a failure or a jump, the encoder and its writers can only be freed.
 */
#ifndef SIEVE_PARQUET_WRITE_WRITER_H
#define SIEVE_PARQUET_WRITE_WRITER_H

#include "parquet/write/layout.h"
#include "parquet/write/values.h"

/* Working memory, which any number of open files may share. */
typedef struct ParquetEncoder ParquetEncoder;
typedef struct ParquetWriter ParquetWriter;

/* Where a file's bytes go, in pieces of about a megabyte. Both functions may jump. */
typedef struct ParquetSink
{
	void (*write)(void *context, Bytes bytes);
	void (*poll)(void *context); /* called after each page */
	void *context;
} ParquetSink;

/* Each is NULL for want of memory. The layout must outlast the encoder. */
extern ParquetEncoder *parquet_encoder_create(const FileLayout *layout, Allocator allocator);
extern ParquetWriter *parquet_writer_create(ParquetEncoder *encoder, ParquetSink sink);
/* Also frees what is not the allocator's: the state of a compression library. */
extern void parquet_encoder_free(ParquetEncoder *encoder);
extern void parquet_writer_free(ParquetWriter *writer);

/* One for each column. Add whole rows to them. */
extern LeafValues *parquet_writer_leaves(ParquetWriter *writer);
/* Writes the leaves, which hold so many rows and at least one, as a row group, and empties them. */
extern bool parquet_writer_end_group(ParquetWriter *writer, int64_t row_count, Fault *fault);
/* Frees the memory that empty leaves keep for the next row group. */
extern void parquet_writer_shrink(ParquetWriter *writer);
/* Writes the page index and the footer. */
extern bool parquet_writer_finish(ParquetWriter *writer, Fault *fault);

#endif
