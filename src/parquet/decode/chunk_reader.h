/*
 * Finds and holds the pages of one column chunk. Rows are counted in the row group, and may be
 * visited in any order until they are released.
 */
#ifndef SIEVE_PARQUET_DECODE_CHUNK_READER_H
#define SIEVE_PARQUET_DECODE_CHUNK_READER_H

#include "parquet/decode/page.h"

/* Up to PARQUET_BATCH_ROWS rows to decode, or any number to prefetch. */
typedef struct RowSelection
{
	int64_t base;
	const uint32_t *rows; /* ascending distances from base, padded; NULL for the first count */
	size_t count;
} RowSelection;

typedef struct PageLocation
{
	uint64_t offset;
	int64_t first_row;
} PageLocation;

typedef struct ChunkDictionary
{
	Page page;
	WorkBuffer strings;
	const void *values; /* NULL when the chunk has no dictionary */
	uint32_t size;
	size_t longest; /* of its strings */
	uint64_t id;
	bool is_known;
	bool is_shed; /* and so to be loaded again for the next page of codes */
} ChunkDictionary;

typedef struct ChunkReader
{
	Workspace *workspace;
	const ParquetColumn *column;
	const ParquetChunk *chunk;
	int64_t row_count;
	Extents extents;
	ChunkDictionary dictionary;
	WorkBuffer string_blocks; /* see prefixes.h */

	/* From the offset index, if it was loaded; one more entry marks the end. */
	const PageLocation *locations;
	size_t location_count;
	uint64_t piece_size; /* without it the chunk is read in order, so many bytes at a time */
	uint64_t wanted_until;
	bool hops; /* or, for a few rows, from header to header */

	WorkBuffer pages; /* those found and not yet released */
	size_t page_count;
	size_t pages_found;
	size_t pages_opened;
	int64_t entries_found;
	uint64_t next_offset; /* of the first page not yet found */
	int64_t next_row;
	int64_t first_needed_row;

	/* See page_budget.h. */
	uint64_t budget;	 /* for the pages that are held or wanted; 0 for no limit */
	uint64_t bytes_held; /* at most */
	bool is_in_batch;	 /* a vector may point into any open page */
} ChunkReader;

extern void chunk_reader_init(ChunkReader *reader, Workspace *workspace,
							  const ParquetRequest *request, int row_group, int column);
extern void chunk_reader_free(ChunkReader *reader);

/* These only note what will be read; extents_start() starts it. */
extern bool chunk_want_dictionary(ChunkReader *reader);
extern bool chunk_want_rows(ChunkReader *reader, const RowSelection *selection);

/* Fills in reader->dictionary. */
extern bool chunk_load_dictionary(ChunkReader *reader);
/* Also after it was shed. */
extern bool chunk_restore_dictionary(ChunkReader *reader);

/* The page in which a row starts, with its header; NULL with a fault. Valid until the next call. */
extern Page *chunk_find_page(ChunkReader *reader, int64_t row);
/* Likewise, and open. */
extern Page *chunk_page_of_row(ChunkReader *reader, int64_t row);
/* The next page if it continues this one's last row, else NULL. */
extern bool chunk_continuation(ChunkReader *reader, const Page *page, Page **next);
/* Says that no earlier row will be asked for. */
extern void chunk_release_before(ChunkReader *reader, int64_t row);

/* For a flat column: the selection's rows, from its done-th on, that are read at once. */
extern bool chunk_next_slice(ChunkReader *reader, const RowSelection *selection, size_t done,
							 PageSlice *slice);
/* As slice_values(), for a page of any form. The slice must have a value. */
extern const void *chunk_slice_values(ChunkReader *reader, const PageSlice *slice, void *room);
/* Says that the values of earlier slices are no longer needed. */
extern void chunk_forget_values(ChunkReader *reader);

/* The index of the selection's first row at or after the given one, looking from an index on. */
extern size_t selection_find(const RowSelection *selection, size_t from, int64_t row);

static inline int64_t
selection_row(const RowSelection *selection, size_t index)
{
	return selection->base + (int64_t) (selection->rows != NULL ? selection->rows[index] : index);
}

#endif
