/* The Thrift header before each page. */
#ifndef SIEVE_PARQUET_DECODE_PAGE_HEADER_H
#define SIEVE_PARQUET_DECODE_PAGE_HEADER_H

#include "parquet/decode/extents.h"

/* Sizes and counts are checked: none is negative or past a limit. */
typedef struct PageHeader
{
	int32_t type;
	int32_t header_size;
	int32_t stored_size;
	int32_t uncompressed_size;
	int32_t entry_count; /* NULLs included */
	int32_t encoding;
	int32_t definition_encoding, repetition_encoding; /* version 1 */
	int32_t definition_size, repetition_size;		  /* version 2 */
	uint32_t checksum;
	bool has_checksum;
	bool is_compressed;
} PageHeader;

/* Reads the header at offset, of a page that must not run past end. */
extern bool page_header_read(Extents *extents, uint64_t offset, uint64_t end, PageHeader *header);

#endif
