#include "parquet/decode/batch_size.h"
#include "parquet/decode/page_budget.h"
#include "parquet/decode/prefixes.h"

/* A long entry takes no room in a page, but does in each row that is copied from the batch. */
static bool
fit_dictionary_values(ChunkReader *reader, uint64_t bytes, RowSelection *batch)
{
	const ParquetChunk *chunk = reader->chunk;

	if (reader->column->physical != PARQUET_BYTE_ARRAY ||
		!(chunk->encodings & DICTIONARY_ENCODINGS))
		return true;

	const Page *page = chunk_find_page(reader, selection_row(batch, 0));

	if (page == NULL || !encoding_uses_dictionary(page->header.encoding))
		return page != NULL;
	if (!chunk_restore_dictionary(reader))
		return false;

	uint64_t values_per_row = (uint64_t) (chunk->value_count / reader->row_count);

	batch->count = smaller(batch->count, 1 + bytes / (reader->dictionary.longest + 1) /
												 larger(values_per_row, 1));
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
		   fit_dictionary_values(reader, bytes, batch);
}
