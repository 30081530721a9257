/*
 * A page of DELTA_BYTE_ARRAY strings that would be large with its shared prefixes written out.
 * It stays as it is stored, and strings are put together a stretch of rows at a time.
 */
#ifndef SIEVE_PARQUET_DECODE_PREFIXES_H
#define SIEVE_PARQUET_DECODE_PREFIXES_H

#include "parquet/decode/page.h"

/* The most bytes that are written out at once, unless a single row has more. */
extern uint64_t prefixes_stretch_bytes(const Workspace *workspace);

/* Gives the page the form PAGE_PREFIXED. The lengths must have been checked. */
extern bool prefixes_index(Workspace *workspace, const uint32_t *prefixes, const uint32_t *suffixes,
						   const uint8_t *first_suffix, Page *page);

/* The first row after the stretch that starts at the given one. */
extern int64_t prefixes_stretch_end(const Workspace *workspace, const Page *page, int64_t row);

/*
 * As slice_values(). Strings of varying length go into a new block, which is put at the head of the
 * list of blocks and lasts until that is freed.
 */
extern const void *prefixes_slice_values(Workspace *workspace, const ParquetColumn *column,
										 const PageSlice *slice, WorkBuffer *blocks, void *room);
extern void prefixes_free_blocks(Workspace *workspace, WorkBuffer *blocks);

#endif
