/* Decodes a column for the rows of a batch. */
#ifndef SIEVE_PARQUET_DECODE_VECTOR_BUILDER_H
#define SIEVE_PARQUET_DECODE_VECTOR_BUILDER_H

#include "parquet/decode/chunk_reader.h"

/* Starts zeroed. The vector also points into the reader's pages and dictionary. */
typedef struct VectorBuilder
{
	ParquetVector vector;
	Buffer values; /* or codes */
	Buffer present;
	Buffer row_starts;
	Buffer definitions;
	Buffer repetitions;
	Buffer entries; /* of one page of a nested column, still to be decoded */
} VectorBuilder;

extern bool vector_build(VectorBuilder *builder, ChunkReader *reader, const Selection *selection);
extern void vector_builder_free(Workspace *workspace, VectorBuilder *builder);

#endif
