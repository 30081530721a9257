#include "engine/row_buffer.h"

#include "utils/memutils.h"

#define BLOCK_SIZE (32 * 1024)

void
row_buffer_init(RowBuffer *buffer, const RowLayout *layout)
{
	*buffer = (RowBuffer){.layout = layout,
						  .memory = AllocSetContextCreate(CurrentMemoryContext, "pg_sieve rows",
														  ALLOCSET_SMALL_SIZES)};
}

/* A row that is too long for the usual block has one of its own, which is not used again. */
static pg_noinline uint8 *
reserve_in_new_block(RowBuffer *buffer, uint32 size)
{
	uint32 block_size = size > BLOCK_SIZE / 4 ? sizeof(RowBlock) + size : BLOCK_SIZE;
	MemoryContext caller = MemoryContextSwitchTo(buffer->memory);
	RowBlock *block;

	if (block_size != BLOCK_SIZE || buffer->blocks_used == list_length(buffer->blocks))
		buffer->blocks = list_insert_nth(buffer->blocks, buffer->blocks_used,
										 palloc_extended(block_size, MCXT_ALLOC_HUGE));
	MemoryContextSwitchTo(caller);
	block = block_init(list_nth(buffer->blocks, buffer->blocks_used++), block_size);
	if (block_size == BLOCK_SIZE)
		buffer->block = block;
	return block_reserve(block, size);
}

static inline uint8 *
reserve(RowBuffer *buffer, uint32 size)
{
	uint8 *row = block_reserve(buffer->block, size);

	buffer->bytes += size;
	return likely(row != NULL) ? row : reserve_in_new_block(buffer, size);
}

static uint8 **
extend(RowBuffer *buffer, int count)
{
	Assert(count <= BATCH_ROWS);
	if (buffer->count + count > buffer->capacity)
	{
		buffer->capacity = Max(2 * buffer->capacity, BATCH_ROWS);
		buffer->rows = buffer->rows == NULL ?
						   MemoryContextAlloc(buffer->memory, buffer->capacity * sizeof(uint8 *)) :
						   repalloc_huge(buffer->rows, buffer->capacity * sizeof(uint8 *));
	}
	buffer->count += count;
	return buffer->rows + buffer->count - count;
}

void
row_buffer_copy(RowBuffer *buffer, uint8 *const *rows, int count)
{
	const RowLayout layout = *buffer->layout;
	uint8 **copies = extend(buffer, count);

	for (int i = 0; i < count; i++)
	{
		uint32 size = row_size(&layout, rows[i]);

		copies[i] = reserve(buffer, size);
		row_copy(copies[i], rows[i], size);
	}
}

void
row_buffer_write(RowBuffer *buffer, const Cells *cells, int count)
{
	const uint32 *sizes = measure_rows(buffer->layout, cells, count);
	uint32 size = buffer->layout->size;
	uint8 **rows = extend(buffer, count);

	for (int i = 0; i < count; i++)
		rows[i] = reserve(buffer, sizes != NULL ? sizes[i] : size);
	rows_write(buffer->layout, cells, rows, count);
}

void
row_buffer_clear(RowBuffer *buffer)
{
	ListCell *cell;

	foreach (cell, buffer->blocks)
		if (((RowBlock *) lfirst(cell))->size != BLOCK_SIZE)
		{
			pfree(lfirst(cell));
			buffer->blocks = foreach_delete_current(buffer->blocks, cell);
		}
	buffer->count = buffer->blocks_used = 0;
	buffer->bytes = 0;
	buffer->block = NULL;
}

void
row_buffer_release(RowBuffer *buffer)
{
	MemoryContextReset(buffer->memory);
	*buffer = (RowBuffer){.layout = buffer->layout, .memory = buffer->memory};
}
