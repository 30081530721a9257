/* A file that is being written. Private to this folder. */
#ifndef SIEVE_PARQUET_WRITE_FILE_STATE_H
#define SIEVE_PARQUET_WRITE_FILE_STATE_H

#include "codec/compress.h"
#include "parquet/write/dictionary.h"
#include "parquet/write/extremes.h"
#include "parquet/write/writer.h"

/* What the footer says of a column chunk. */
typedef struct ChunkSummary
{
	ParquetSpan pages;
	uint64_t dictionary_length; /* 0 without one */
	uint64_t uncompressed_size;
	int64_t row_count;
	int64_t entry_count;
	int64_t null_count;
	uint32_t distinct_count; /* 0 when unknown */
	uint32_t data_pages;
	Encoding encoding; /* of all of them */
	bool has_extremes;
	Extremes extremes;

	/* These are absent when their length is 0. The last two count from the first of their kind. */
	ParquetSpan bloom_filter;
	ParquetSpan column_index;
	ParquetSpan offset_index;
} ChunkSummary;

struct ParquetEncoder
{
	const FileLayout *layout;
	OutputMemory memory;
	Compressor compressor;
	DictionaryBuilder dictionary;
	Output page;		  /* before compression */
	Output compressed;	  /* and after */
	Output page_entries;  /* of the current chunk, for its page index */
	Output bloom_filters; /* of the current row group */
	Output unsent;		  /* empty between the calls of writer.h */
};

struct ParquetWriter
{
	ParquetEncoder *encoder;
	ParquetSink sink;
	uint64_t sent;
	Output chunks; /* a ChunkSummary for each column of each row group */
	Output column_indexes;
	Output offset_indexes;
	LeafValues leaves[];
};

static inline uint64_t
writer_position(const ParquetWriter *writer)
{
	return writer->sent + writer->encoder->unsent.size;
}

/* Gives the sink what has gathered, if that is at least so many bytes. */
static inline bool
writer_send(ParquetWriter *writer, size_t least, Fault *fault)
{
	Output *unsent = &writer->encoder->unsent;

	if (writer->encoder->memory.has_run_out)
		return OUT_OF_MEMORY(fault);
	if (unsent->size < least)
		return true;
	writer->sink.write(writer->sink.context, output_bytes(unsent));
	writer->sent += unsent->size;
	unsent->size = 0;
	return true;
}

#endif
