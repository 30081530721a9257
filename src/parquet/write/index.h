/* The page index: where each page is, and the bounds of its values. */
#ifndef SIEVE_PARQUET_WRITE_INDEX_H
#define SIEVE_PARQUET_WRITE_INDEX_H

#include "parquet/write/file_state.h"

typedef struct PageEntry
{
	ParquetSpan span;
	int64_t first_row;
	int64_t null_count;
	bool has_values;
	bool has_extremes;
	Extremes extremes; /* zeroed in a page of NULLs */
} PageEntry;

/* Also gives the summary what follows from the pages. */
extern void index_add_chunk(ParquetWriter *writer, const ParquetColumn *column,
							const PageEntry *pages, size_t count, ChunkSummary *summary);

#endif
