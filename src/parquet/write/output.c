#include "parquet/write/output.h"

#define FIRST_CAPACITY 64
#define PADDING sizeof(uint64_t)

bool
output_grow(Output *output, size_t more)
{
	OutputMemory *memory = output->memory;
	size_t capacity = larger(output->size + more + FIRST_CAPACITY, 2 * output->capacity);
	uint8_t *data =
		memory->has_run_out ? NULL : host_allocate(&memory->allocator, capacity + PADDING);

	if (data == NULL)
	{
		memory->has_run_out = true;
		return false;
	}
	if (output->size > 0)
		memcpy(data, output->data, output->size);
	host_release(&memory->allocator, output->data);
	output->data = data;
	output->capacity = capacity;
	return true;
}

void
output_free(Output *output)
{
	host_release(&output->memory->allocator, output->data);
	*output = (Output){output->memory};
}
