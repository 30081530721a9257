/* Rows that one process keeps in its own memory, in the order in which they came. */
#ifndef SIEVE_ENGINE_ROW_BUFFER_H
#define SIEVE_ENGINE_ROW_BUFFER_H

#include "engine/row_format.h"
#include "table/block.h"

typedef struct RowBuffer
{
	const RowLayout *layout;
	uint8 **rows; /* the owner may reorder these, and shorten the list */
	int count;
	Size bytes; /* of all rows since it was last cleared */

	MemoryContext memory;
	int capacity;
	List *blocks;
	int blocks_used;
	RowBlock *block;
} RowBuffer;

extern void row_buffer_init(RowBuffer *buffer, const RowLayout *layout);
/* Each takes at most BATCH_ROWS rows. */
extern void row_buffer_copy(RowBuffer *buffer, uint8 *const *rows, int count);
extern void row_buffer_write(RowBuffer *buffer, const Cells *cells, int count);
/* Keeps the memory for the next rows. */
extern void row_buffer_clear(RowBuffer *buffer);
extern void row_buffer_release(RowBuffer *buffer);

#endif
