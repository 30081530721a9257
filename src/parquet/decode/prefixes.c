#include "parquet/decode/prefixes.h"

#define STRETCH_BYTES (8 << 20)

/* One for each value, and one more that marks the end. */
typedef struct PrefixedString
{
	uint64_t bytes_before; /* of the page's earlier strings, written out */
	uint32_t prefix_length;
	uint32_t suffix_start; /* in the page's bytes */
	/* The last string with a shorter prefix. Its suffix has the end of this one's prefix. */
	uint32_t donor;
} PrefixedString;

uint64_t
prefixes_stretch_bytes(const Workspace *workspace)
{
	return workspace->options.page_budget != 0 ? workspace->options.page_budget : STRETCH_BYTES;
}

bool
prefixes_index(Workspace *workspace, const uint32_t *prefixes, const uint32_t *suffixes,
			   const uint8_t *first_suffix, Page *page)
{
	uint32_t count = page->value_count;
	PrefixedString next = {.suffix_start = (uint32_t) (first_suffix - page->bytes)};
	PrefixedString *strings = buffer_reserve(workspace, &page->decoded, (count + 1) * sizeof(next));

	if (strings == NULL)
		return false;
	for (uint32_t i = 0; i < count; i++)
	{
		next.prefix_length = prefixes[i];
		next.donor = prefixes[i] > 0 ? i - 1 : i;
		while (prefixes[i] > 0 && prefixes[next.donor] >= prefixes[i])
			next.donor = strings[next.donor].donor;
		strings[i] = next;
		next.bytes_before += prefixes[i] + suffixes[i];
		next.suffix_start += suffixes[i];
		if (i % INTERRUPT_STRIDE == 0 && !workspace_may_continue(workspace))
			return false;
	}
	strings[count] = next;
	page->form = PAGE_PREFIXED;
	return true;
}

static uint64_t
bytes_before_row(const Page *page, int64_t row)
{
	return ((const PrefixedString *) page->decoded.data)[page_values_before_row(page, row)]
		.bytes_before;
}

int64_t
prefixes_stretch_end(const Workspace *workspace, const Page *page, int64_t row)
{
	uint64_t most = bytes_before_row(page, row) + prefixes_stretch_bytes(workspace);
	int64_t low = row + 1;
	int64_t high = page->first_row + page->row_count;

	while (low < high)
	{
		int64_t middle = low + (high - low + 1) / 2;

		if (bytes_before_row(page, middle) <= most)
			low = middle;
		else
			high = middle - 1;
	}
	return low;
}

static const PrefixedString *
slice_string(const PageSlice *slice, size_t index)
{
	return (const PrefixedString *) slice->page->decoded.data + slice->first_value +
		   (slice->indexes != NULL ? slice->indexes[index] : index);
}

static size_t
string_length(const PrefixedString *string)
{
	return string[1].bytes_before - string->bytes_before;
}

/* From its end to its start. Each donor gives at least a byte, so this is linear in the length. */
static void
write_out(const Page *page, const PrefixedString *string, uint8_t *output)
{
	for (size_t missing = string_length(string); missing > 0;)
	{
		memcpy(output + string->prefix_length, page->bytes + string->suffix_start,
			   missing - string->prefix_length);
		missing = string->prefix_length;
		string = (const PrefixedString *) page->decoded.data + string->donor;
	}
}

/* A block starts with the WorkBuffer of the one before. */
static uint8_t *
add_block(Workspace *workspace, const PageSlice *slice, WorkBuffer *blocks)
{
	WorkBuffer block = {0};
	uint64_t size = sizeof(block);
	uint64_t earlier = 0;

	for (const WorkBuffer *held = blocks; held->data != NULL; held = held->data)
		earlier += held->size;
	for (size_t i = 0; i < slice->value_count; i++)
		size += string_length(slice_string(slice, i));
	if (earlier + size > PARQUET_MAX_PAGE_BYTES)
	{
		(void) FAIL(workspace->fault, FAULT_LIMIT,
					"a row's strings take more than the limit of %d bytes", PARQUET_MAX_PAGE_BYTES);
		return NULL;
	}
	if (buffer_reserve(workspace, &block, size) == NULL)
		return NULL;
	*(WorkBuffer *) block.data = *blocks;
	*blocks = block;
	return (uint8_t *) block.data + sizeof(block);
}

const void *
prefixes_slice_values(Workspace *workspace, const ParquetColumn *column, const PageSlice *slice,
					  WorkBuffer *blocks, void *room)
{
	bool varies = column->physical == PARQUET_BYTE_ARRAY;
	uint8_t *output = varies ? add_block(workspace, slice, blocks) : room;

	if (output == NULL)
		return NULL;
	for (size_t i = 0; i < slice->value_count; i++)
	{
		const PrefixedString *string = slice_string(slice, i);

		write_out(slice->page, string, output);
		if (varies)
			((Bytes *) room)[i] = (Bytes){output, string_length(string)};
		output += string_length(string);
	}
	return workspace_may_continue(workspace) ? room : NULL;
}

void
prefixes_free_blocks(Workspace *workspace, WorkBuffer *blocks)
{
	while (blocks->data != NULL)
	{
		WorkBuffer earlier = *(const WorkBuffer *) blocks->data;

		buffer_free(workspace, blocks);
		*blocks = earlier;
	}
}
