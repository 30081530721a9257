/* Fetches chosen values from an open page. */
#include "codec/kernels.h"
#include "parquet/decode/bits.h"
#include "parquet/decode/page.h"

/* Strings are found a stretch at a time, while the decompressed bytes are still in the cache. */
#define STRING_STRETCH (64 << 10)

static inline uint32_t
values_before(const Page *page, uint32_t entry)
{
	uint64_t word = ((const uint64_t *) page->present.data)[entry / 64];

	return ((const uint32_t *) page->ranks.data)[entry / 64] +
		   (uint32_t) __builtin_popcountll(word & ((UINT64_C(1) << entry % 64) - 1));
}

static void
subtract_first(const uint32_t *restrict entries, size_t count, uint32_t *restrict indexes)
{
	uint32_t first = entries[0];

	/* Whole groups of eight, which the compiler vectorises; both lists are padded. */
	for (size_t done = 0; done < count; done += 8)
		for (size_t i = 0; i < 8; i++)
			indexes[done + i] = entries[done + i] - first;
}

bool
page_slice(Workspace *workspace, Page *page, int64_t shift, const uint32_t *entries, size_t count,
		   PageSlice *slice)
{
	uint32_t first = (uint32_t) (shift + (entries != NULL ? entries[0] : 0));
	bool has_nulls = page->present.data != NULL;

	*slice = (PageSlice){.page = page, .count = count, .value_count = count};
	slice->first_value = has_nulls ? values_before(page, first) : first;
	if (entries != NULL && entries[count - 1] - entries[0] != count - 1)
	{
		uint32_t *indexes =
			buffer_reserve(workspace, &workspace->indexes, PARQUET_BATCH_ROWS * 4UL);

		if (indexes == NULL)
			return false;
		if (has_nulls)
			slice->value_count =
				rank_positions(page->present.data, page->ranks.data, (uint32_t) shift, entries,
							   count, slice->first_value, workspace->present, indexes);
		else
			subtract_first(entries, count, indexes);
		slice->indexes = indexes;
	}
	else if (has_nulls)
	{
		bits_extract(page->present.data, first, count, workspace->present);
		slice->value_count = bitmap_count(workspace->present, count);
	}
	if (slice->value_count < count)
		slice->present = workspace->present;
	return true;
}

/* How many of the page's values lie between the slice's first and its last, inclusive. */
static uint32_t
slice_span(const PageSlice *slice)
{
	return slice->indexes != NULL ? slice->indexes[slice->value_count - 1] + 1 :
									(uint32_t) slice->value_count;
}

/* Brings the reader to the slice's start, and counts the slice as read. */
static bool
seek_codes(const PageSlice *slice)
{
	CodeCursor *cursor = &slice->page->codes;
	uint32_t distance;

	if (cursor->position > slice->first_value)
		*cursor = slice->page->first_needed_code;
	distance = slice->first_value - cursor->position;
	cursor->position = slice->first_value + slice_span(slice);
	return distance == 0 || hybrid_skip(&cursor->reader, distance);
}

uint32_t
page_values_before_row(const Page *page, int64_t row)
{
	uint32_t entry = (uint32_t) (row - page->first_row);

	if (entry == page->row_count)
		return page->value_count;
	if (page->row_starts.data != NULL)
		entry = ((const uint32_t *) page->row_starts.data)[entry];
	return page->present.data != NULL ? values_before(page, entry) : entry;
}

void
page_release_before(Page *page, int64_t row)
{
	if (page->is_open && page->form == PAGE_CODES && row > page->first_row &&
		page->codes.position <= page_values_before_row(page, row))
		page->first_needed_code = page->codes;
}

static bool
malformed_codes(Workspace *workspace)
{
	return CORRUPT(workspace->fault,
				   "a page's dictionary codes are malformed or outside the dictionary");
}

bool
slice_codes(Workspace *workspace, const PageSlice *slice, uint32_t dictionary_size, uint32_t *codes)
{
	HybridReader *reader = &slice->page->codes.reader;
	size_t count = slice->value_count;
	bool decoded = seek_codes(slice);

	if (decoded && slice->indexes == NULL)
		decoded = hybrid_read(reader, count, codes);
	else if (decoded)
		decoded = hybrid_read_rows(reader, slice_span(slice), slice->indexes, count, codes);
	return (decoded && codes_are_below(codes, count, dictionary_size)) ||
		   malformed_codes(workspace);
}

bool
slice_test_codes(Workspace *workspace, const PageSlice *slice, const uint8_t *verdicts,
				 uint32_t dictionary_size, uint64_t *matches)
{
	size_t count = slice->value_count;
	uint32_t *codes;
	size_t passed;

	if (slice->indexes == NULL)
		return (seek_codes(slice) && hybrid_test(&slice->page->codes.reader, count, verdicts,
												 dictionary_size, matches, &passed)) ||
			   malformed_codes(workspace);

	codes = buffer_reserve(workspace, &workspace->codes, PARQUET_BATCH_ROWS * sizeof(uint32_t));
	if (codes == NULL || !slice_codes(workspace, slice, dictionary_size, codes))
		return false;
	for (size_t done = 0; done < count; done += 64)
	{
		uint64_t word = 0;

		for (size_t i = smaller(count - done, 64); i-- > 0;)
			word = word * 2 + verdicts[codes[done + i]];
		matches[done / 64] = word;
	}
	return true;
}

/* Extends the page's offsets, and its decompressed bytes, to hold its first count strings. */
static bool
find_strings(Workspace *workspace, Page *page, uint32_t count)
{
	uint32_t *offsets = page->decoded.data;
	const uint8_t *bytes = page->bytes;
	size_t size = page->data.output_size;
	size_t found = page->strings_found;
	size_t position = offsets[found];

	while (found < count)
	{
		size_t stretch_end = smaller(position + STRING_STRETCH, size);

		if (!page_decompress(workspace, page, larger(stretch_end, position + 4)) ||
			!workspace_may_continue(workspace))
			return false;

		/* While strings are equally long, as keys often are, no load waits for the one before. */
		for (size_t step = 4 + (size_t) load32(bytes + position);
			 found < count && position + 4 <= stretch_end && load32(bytes + position) == step - 4;)
		{
			position += step;
			offsets[++found] = (uint32_t) position;
		}
		while (found < count && position + 4 <= stretch_end)
		{
			position += 4 + (size_t) load32(bytes + position);
			offsets[++found] = (uint32_t) position;
		}
	}
	page->strings_found = (uint32_t) found;
	return page_decompress(workspace, page, position);
}

static const void *
slice_strings(Workspace *workspace, const PageSlice *slice, Bytes *values)
{
	Page *page = slice->page;
	const uint32_t *offsets = (const uint32_t *) page->decoded.data + slice->first_value;
	const uint32_t *indexes = slice->indexes;
	const uint8_t *after_length = page->bytes + 4;
	size_t count = slice->value_count;

	if (!find_strings(workspace, page, slice->first_value + slice_span(slice)))
		return NULL;
	for (size_t i = 0; i < count; i++)
	{
		const uint32_t *offset = offsets + (indexes != NULL ? indexes[i] : i);
		uint32_t start = offset[0];
		uint32_t end = offset[1];

		values[i].data = after_length + start;
		values[i].size = end - start - 4;
	}
	return values;
}

const void *
slice_values(Workspace *workspace, const PageSlice *slice, size_t width, void *room)
{
	Page *page = slice->page;
	size_t start = page->values_start + slice->first_value * width;
	size_t end = start + slice_span(slice) * width;

	if (page->form == PAGE_STRINGS)
		return slice_strings(workspace, slice, room);

	/* A dictionary must outlive the input, and a long stretch must heed interrupts. */
	if (page->header.type != PAGE_DICTIONARY && end > page->data.produced &&
		end - page->data.produced <= PAGE_DECOMPRESSION_STRIDE)
		return decompress_values(&page->data, start, width, slice->indexes, slice->value_count,
								 room, workspace->fault);

	if (!page_decompress(workspace, page, end))
		return NULL;
	if (slice->indexes == NULL)
		return page->bytes + start;
	gather_values(page->bytes + start, width, slice->indexes, slice->value_count, room);
	return room;
}
