/*
 * One page, decompressed only as far as it is needed. It has an entry for each level, and a value
 * for each entry that is not NULL. Values can be fetched in any order.
 */
#ifndef SIEVE_PARQUET_DECODE_PAGE_H
#define SIEVE_PARQUET_DECODE_PAGE_H

#include "parquet/decode/level_stream.h"
#include "parquet/decode/page_header.h"

/* So many bytes are decompressed between two looks for an interrupt. */
#define PAGE_DECOMPRESSION_STRIDE (4 << 20)

typedef enum PageForm
{
	PAGE_ARRAY,	   /* values in vector form */
	PAGE_STRINGS,  /* byte arrays, each after its length */
	PAGE_CODES,	   /* indexes into the dictionary */
	PAGE_PREFIXED, /* see prefixes.h */
} PageForm;

typedef struct CodeCursor
{
	HybridReader reader;
	uint32_t position;
} CodeCursor;

typedef struct Page
{
	uint64_t offset;
	int64_t first_row; /* the first that starts in it, counted in the row group */
	int64_t row_count;
	bool has_header;
	bool is_open;
	bool was_open; /* before it was shed */
	bool is_shed;  /* its stored bytes were let go too */
	PageHeader header;

	CompressedPage data; /* read it through bytes, which is its input when not compressed */
	const uint8_t *bytes;
	size_t values_start;
	uint32_t value_count;
	PageForm form;
	uint32_t strings_found; /* PAGE_STRINGS: the offsets in decoded are known up to this one */
	CodeCursor codes;		/* PAGE_CODES */
	CodeCursor first_needed_code;

	WorkBuffer joined; /* the stored bytes, if they lay in several reads */
	WorkBuffer decompressed;
	WorkBuffer decoded;		/* the values of an encoding with no random access, or string offsets */
	WorkBuffer string_heap; /* for DELTA_BYTE_ARRAY */
	WorkBuffer present;		/* a bit for each entry; no data when none is NULL */
	WorkBuffer ranks;		/* how many values come before each word of present */
	WorkBuffer row_starts;	/* each row's first entry, and then the number of entries */
	Levels definitions;		/* in a nested column */
	Levels repetitions;		/* in a repeated one */
} Page;

/* Some entries of a page, and the values of those that are not NULL. */
typedef struct PageSlice
{
	Page *page;
	size_t count;
	const uint64_t *present; /* NULL when all are */
	size_t value_count;
	uint32_t first_value;
	const uint32_t *indexes; /* each value's distance from the first; NULL when consecutive */
} PageSlice;

/*
 * Reads a page whose header is known, verifies its checksum and decodes its levels. In a repeated
 * column it sets row_count. A dictionary page stays valid after its extents are released.
 */
extern bool page_open(Extents *extents, const ParquetColumn *column, Codec codec, Page *page);
/* Also for a page that is not, or only partly, open. */
extern void page_close(Workspace *workspace, Page *page);

/* How many of an open page's values come before a row, which may be the one after its last. */
extern uint32_t page_values_before_row(const Page *page, int64_t row);

/* Says that no earlier row will be asked for, which shortens the way back among its codes. */
extern void page_release_before(Page *page, int64_t row);

extern bool page_decompress_further(Workspace *workspace, Page *page, size_t size);

/* Makes the first size bytes valid; the page must have so many. */
static inline bool
page_decompress(Workspace *workspace, Page *page, size_t size)
{
	return size <= page->data.produced || page_decompress_further(workspace, page, size);
}

/* Makes room in decoded for all of the page's values. NULL with a fault. */
static inline void *
page_reserve_decoded(Workspace *workspace, const ParquetColumn *column, Page *page)
{
	size_t size = (size_t) page->value_count * column->width;

	if (size <= PARQUET_MAX_PAGE_BYTES)
		return buffer_reserve(workspace, &page->decoded, size);
	(void) FAIL(workspace->fault, FAULT_LIMIT, "a page decodes to more than the limit of %d bytes",
				PARQUET_MAX_PAGE_BYTES);
	return NULL;
}

/* From here on it passes for a plain page that was never compressed. */
static inline void
page_use_decoded(Page *page, size_t size)
{
	page->bytes = page->decoded.data;
	page->values_start = 0;
	page->data.produced = page->data.output_size = size;
}

/*
 * Selects count entries, at most PARQUET_BATCH_ROWS: shift + entries[i], which ascend, or with no
 * list shift + i. The slice uses the workspace's scratch space.
 */
extern bool page_slice(Workspace *workspace, Page *page, int64_t shift, const uint32_t *entries,
					   size_t count, PageSlice *slice);

/* For PAGE_CODES. The codes are checked against the dictionary's size. */
extern bool slice_codes(Workspace *workspace, const PageSlice *slice, uint32_t dictionary_size,
						uint32_t *codes);
/* Sets bit i when the verdict, 0 or 1, on value i's code is 1. */
extern bool slice_test_codes(Workspace *workspace, const PageSlice *slice, const uint8_t *verdicts,
							 uint32_t dictionary_size, uint64_t *matches);
/* For PAGE_ARRAY and PAGE_STRINGS. The values are in the page if they lie in a row, else in room.
 */
extern const void *slice_values(Workspace *workspace, const PageSlice *slice, size_t width,
								void *room);

#endif
