#include "parquet/decode/batch_size.h"
#include "parquet/decode/page_budget.h"
#include "parquet/decode/prefixes.h"

/* About what an element of a list takes beside its value, as levels and in the host's document. */
#define ELEMENT_OVERHEAD 24

/*
 * A long entry takes no room in a page, but does in each row that is copied from the batch. This
 * gives the most that one value of the batch's first page can take.
 */
static bool
find_value_size(ChunkReader *reader, const RowSelection *batch, uint64_t *size)
{
	*size = reader->column->width + (reader->column->max_repetition > 0 ? ELEMENT_OVERHEAD : 0);
	if (reader->column->physical != PARQUET_BYTE_ARRAY ||
		!(reader->chunk->encodings & DICTIONARY_ENCODINGS))
		return true;

	const Page *page = chunk_find_page(reader, selection_row(batch, 0));

	if (page == NULL || !encoding_uses_dictionary(page->header.encoding))
		return page != NULL;
	if (!chunk_restore_dictionary(reader))
		return false;
	*size += reader->dictionary.longest;
	return true;
}

/* One page may hold any number of elements, and hold most of them in a few of its rows. */
static bool
fit_lists(ChunkReader *reader, uint64_t most_values, RowSelection *batch)
{
	uint64_t values = 0;

	for (size_t i = 0; i < batch->count;)
	{
		const Page *page = chunk_find_page(reader, selection_row(batch, i));

		if (page == NULL)
			return false;

		size_t end = selection_find(batch, i, page->first_row + page->row_count);

		if (values + (uint64_t) page->header.entry_count <= most_values)
		{
			values += (uint64_t) page->header.entry_count;
			i = end;
			continue;
		}
		if ((page = chunk_page_of_row(reader, selection_row(batch, i))) == NULL)
			return false;
		for (const uint32_t *starts = page->row_starts.data; i < end; i++)
		{
			int64_t row = selection_row(batch, i) - page->first_row;

			values += starts[row + 1] - starts[row];
			if (values > most_values)
			{
				batch->count = larger(i, 1);
				return true;
			}
		}
	}
	return true;
}

static bool
fit_values(ChunkReader *reader, uint64_t bytes, RowSelection *batch)
{
	uint64_t size;

	if (!find_value_size(reader, batch, &size))
		return false;
	if ((uint64_t) reader->chunk->value_count <= bytes / size)
		return true;
	if (reader->column->max_repetition > 0)
		return fit_lists(reader, bytes / size, batch);
	batch->count = smaller(batch->count, 1 + bytes / size);
	return true;
}

/* A page with shared prefixes has its batches to itself, so only the first page matters. */
static bool
fit_prefixed_values(ChunkReader *reader, RowSelection *batch)
{
	int64_t row = selection_row(batch, 0);
	const Page *page = chunk_find_page(reader, row);

	if (page == NULL || page->header.encoding != ENCODING_DELTA_BYTE_ARRAY)
		return page != NULL;
	if ((page = chunk_page_of_row(reader, row)) == NULL)
		return false;
	if (page->form == PAGE_PREFIXED)
		batch->count = selection_find(batch, 0, prefixes_stretch_end(reader->workspace, page, row));
	return true;
}

/* What a page takes once it is open and its values are in a vector. */
static uint64_t
bytes_needed(const ChunkReader *reader, const PageHeader *header)
{
	/* Shared prefixes may stand for any number of bytes. */
	if (header->encoding == ENCODING_DELTA_BYTE_ARRAY)
		return PARQUET_MAX_PAGE_BYTES;
	return (uint64_t) header->stored_size + (uint64_t) header->uncompressed_size +
		   (reader->column->max_repetition > 0 ?
				(uint64_t) header->entry_count * reader->column->width :
				0);
}

static bool
fit_pages(ChunkReader *reader, uint64_t bytes, RowSelection *batch)
{
	int64_t row = selection_row(batch, 0);
	uint64_t total = 0;

	for (size_t fitting = 0; fitting < batch->count;)
	{
		const Page *page = chunk_find_page(reader, row);

		if (page == NULL)
			return false;
		if (total == 0)
			budget_make_room(reader, page);
		reader->is_in_batch = true;
		total += 1 + bytes_needed(reader, &page->header);
		row = page->first_row + page->row_count;
		if (total <= bytes || fitting == 0)
			fitting = selection_find(batch, fitting, row);
		if (total > bytes)
			batch->count = fitting;
		/* Without an offset index the pages between the rows are read too. */
		else if (reader->locations != NULL && fitting < batch->count)
			row = selection_row(batch, fitting);
	}
	return true;
}

bool
batch_fit_column(ChunkReader *reader, uint64_t bytes, RowSelection *batch)
{
	const ParquetChunk *chunk = reader->chunk;
	bool may_be_large = chunk->pages.length + chunk->uncompressed_size > bytes ||
						(chunk->encodings >> ENCODING_DELTA_BYTE_ARRAY & 1) != 0 ||
						(uint64_t) chunk->value_count >
							(uint64_t) reader->row_count + bytes / reader->column->width;

	chunk_release_before(reader, selection_row(batch, 0));
	reader->is_in_batch = !may_be_large;
	return (!may_be_large ||
			(fit_pages(reader, bytes, batch) && fit_prefixed_values(reader, batch))) &&
		   fit_values(reader, bytes, batch);
}
