/* Gets a Parquet file's footer, from the cache or in one or two asynchronous reads. */
#ifndef SIEVE_LAKE_FOOTER_H
#define SIEVE_LAKE_FOOTER_H

#include "lake/file.h"
#include "parquet/metadata.h"

/* Set file and may_take_whole, and zero the rest. Results last as the current context does. */
typedef struct FooterRead
{
	OpenFile *file;
	bool may_take_whole; /* a small file is read in one piece, kept in bytes, and closed */
	Read *read;			 /* the owner releases it */
	const uint8 *bytes;
	uint64 bytes_read;
	const ParquetMetadata *footer;
} FooterRead;

/* True if the footer was cached. Otherwise call footer_start(). */
extern bool footer_find(FooterRead *state);
extern void footer_start(FooterRead *state, ReadQueue *queue, void *tag);
/* Waits for the read. False when the footer is so large that another read was started. */
extern bool footer_continue(FooterRead *state, ReadQueue *queue);

/* All of the above. The queue may be NULL. */
extern const ParquetMetadata *footer_read(OpenFile *file, ReadQueue *queue);

#endif
