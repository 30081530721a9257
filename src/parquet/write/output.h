/* Bytes that grow. Once memory runs out nothing more is added, so a caller checks when it is done.
 */
#ifndef SIEVE_PARQUET_WRITE_OUTPUT_H
#define SIEVE_PARQUET_WRITE_OUTPUT_H

#include "core/bytes.h"

/* What buffers share. */
typedef struct OutputMemory
{
	Allocator allocator;
	bool has_run_out;
} OutputMemory;

/* Set the first, zero the rest. A word may be loaded from any place in the data. */
typedef struct Output
{
	OutputMemory *memory;
	uint8_t *data;
	size_t size;
	size_t capacity;
} Output;

extern bool output_grow(Output *output, size_t more);
/* Leaves it empty, and fit for use. */
extern void output_free(Output *output);

/* Room for so many more bytes, which are not yet counted in the size; or NULL. */
static inline void *
output_reserve(Output *output, size_t more)
{
	if (__builtin_expect(more >= output->capacity - output->size, 0) && !output_grow(output, more))
		return NULL;
	return output->data + output->size;
}

static inline void
output_add(Output *output, const void *bytes, size_t size)
{
	void *room = output_reserve(output, size);

	if (room == NULL || size == 0)
		return;
	output->size += size;
	memcpy(room, bytes, size);
}

static inline void
output_add_byte(Output *output, uint8_t byte)
{
	output_add(output, &byte, 1);
}

static inline Bytes
output_bytes(const Output *output)
{
	return (Bytes){output->data, output->size};
}

#endif
