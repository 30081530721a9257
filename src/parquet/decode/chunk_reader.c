#include "codec/kernels.h"
#include "parquet/decode/chunk_reader.h"
#include "parquet/decode/page_budget.h"
#include "parquet/decode/prefixes.h"

#define SMALLEST_PAGE_TO_HOP (32 << 10)

static uint64_t
chunk_end(const ChunkReader *reader)
{
	return reader->chunk->pages.offset + reader->chunk->pages.length;
}

static uint64_t
page_end(const Page *page)
{
	return page->offset + (uint64_t) page->header.header_size + (uint64_t) page->header.stored_size;
}

static bool
is_data_page(const PageHeader *header)
{
	return header->type == PAGE_DATA || header->type == PAGE_DATA_V2;
}

static bool
page_starts_inside_row(const Page *page)
{
	return page->row_starts.data != NULL && *(const uint32_t *) page->row_starts.data > 0;
}

void
chunk_reader_init(ChunkReader *reader, Workspace *workspace, const ParquetRequest *request,
				  int row_group, int column)
{
	const ParquetRowGroup *group = &request->metadata->row_groups[row_group];
	const ParquetChunk *chunk = &group->chunks[column];

	*reader = (ChunkReader){
		.workspace = workspace,
		.column = &request->metadata->columns[column],
		.chunk = chunk,
		.row_count = group->row_count,
		.extents = {.workspace = workspace, .request = request},
		.piece_size = chunk->pages.length,
		.next_offset = chunk->pages.offset,
	};
}

void
chunk_reader_free(ChunkReader *reader)
{
	Page *pages = reader->pages.data;

	for (size_t i = 0; i < reader->page_count; i++)
		page_close(reader->workspace, &pages[i]);
	chunk_forget_values(reader);
	page_close(reader->workspace, &reader->dictionary.page);
	buffer_free(reader->workspace, &reader->dictionary.strings);
	buffer_free(reader->workspace, &reader->pages);
	extents_free(&reader->extents);
}

size_t
selection_find(const RowSelection *selection, size_t from, int64_t row)
{
	size_t end = selection->count;

	if (selection->rows == NULL)
		return smaller((uint64_t) (row - selection->base), end);
	if (selection_row(selection, end - 1) < row)
		return end;
	while (from < end)
	{
		size_t middle = (from + end) / 2;

		if (selection_row(selection, middle) < row)
			from = middle + 1;
		else
			end = middle;
	}
	return from;
}

static size_t
locate_row(const ChunkReader *reader, int64_t row)
{
	size_t low = 0;
	size_t high = reader->location_count;

	while (high - low > 1)
	{
		size_t middle = (low + high) / 2;

		if (reader->locations[middle].first_row <= row)
			low = middle;
		else
			high = middle;
	}
	return low;
}

bool
chunk_want_dictionary(ChunkReader *reader)
{
	const ParquetChunk *chunk = reader->chunk;
	uint64_t length = reader->locations != NULL ?
						  reader->locations[0].offset - chunk->pages.offset :
						  chunk->dictionary_length;

	return reader->dictionary.is_known ||
		   extents_want(&reader->extents, chunk->pages.offset, length);
}

/* Stays at least half a piece ahead of the pages that were found. */
static bool
want_next_piece(ChunkReader *reader)
{
	uint64_t from = larger(reader->wanted_until, reader->next_offset);

	if (reader->hops || from >= chunk_end(reader) ||
		from - reader->next_offset > reader->piece_size / 2)
		return true;
	reader->wanted_until = smaller(from + reader->piece_size, chunk_end(reader));
	return extents_want(&reader->extents, from, reader->wanted_until - from);
}

/* Do the rows lie in one or two of many pages, each much dearer to read than its header? */
static bool
is_worth_hopping(const ChunkReader *reader, const RowSelection *selection)
{
	const ParquetChunk *chunk = reader->chunk;

	if (selection->rows == NULL || reader->column->max_repetition > 0 || chunk->data_pages < 4 ||
		chunk->pages.length / (uint64_t) chunk->data_pages < SMALLEST_PAGE_TO_HOP ||
		extents_are_distant(&reader->extents))
		return false;
	return selection->count <= 2 || selection->rows[selection->count - 1] - selection->rows[0] <
										reader->row_count / chunk->data_pages;
}

bool
chunk_want_rows(ChunkReader *reader, const RowSelection *selection)
{
	const ParquetChunk *chunk = reader->chunk;

	if (reader->locations == NULL)
	{
		reader->hops = is_worth_hopping(reader, selection);
		return want_next_piece(reader);
	}

	for (size_t done = 0, wanted = 0; done < selection->count;)
	{
		size_t index = locate_row(reader, selection_row(selection, done));
		const PageLocation *location = &reader->locations[index];
		/* Writers fall back from a dictionary, and never return to it. */
		bool is_coded = chunk->dictionary_has_all || (int64_t) index < chunk->coded_pages;

		wanted += location[1].offset - location->offset;
		if (reader->budget != 0 && wanted > reader->budget)
			break;
		if ((is_coded && !chunk_want_dictionary(reader)) ||
			!extents_want(&reader->extents, location->offset,
						  location[1].offset - location->offset))
			return false;
		done = selection_find(selection, done, location[1].first_row);
	}
	return true;
}

static bool
open_page(ChunkReader *reader, Page *page)
{
	if (reader->chunk->codec > CODEC_LZ4_RAW)
		return FAIL(reader->workspace->fault, FAULT_UNSUPPORTED, "unknown compression codec %d",
					reader->chunk->codec);
	page->header.is_compressed |= reader->chunk->compresses_every_page;
	return page_open(&reader->extents, reader->column, (Codec) reader->chunk->codec, page);
}

static bool
decode_dictionary(ChunkReader *reader, ChunkDictionary *dictionary)
{
	Workspace *workspace = reader->workspace;
	Page *page = &dictionary->page;
	PageSlice all = {.page = page, .value_count = (size_t) page->header.entry_count};
	size_t width = reader->column->width;

	if (!open_page(reader, page))
		return false;
	dictionary->size = page->value_count;
	dictionary->id = ++workspace->last_dictionary_id;
	if (page->form == PAGE_STRINGS &&
		buffer_reserve(workspace, &dictionary->strings, dictionary->size * width) == NULL)
		return false;
	dictionary->values = slice_values(workspace, &all, width, dictionary->strings.data);
	if (dictionary->values == NULL)
		return false;
	for (uint32_t i = 0; page->form == PAGE_STRINGS && i < dictionary->size; i++)
		dictionary->longest =
			larger(dictionary->longest, ((const Bytes *) dictionary->values)[i].size);
	return true;
}

bool
chunk_load_dictionary(ChunkReader *reader)
{
	ChunkDictionary *dictionary = &reader->dictionary;
	Page *page = &dictionary->page;

	if (dictionary->is_known)
		return true;
	reader->workspace->column = reader->column;
	page->offset = reader->chunk->pages.offset;
	if (!chunk_want_dictionary(reader) ||
		!page_header_read(&reader->extents, page->offset, chunk_end(reader), &page->header))
		return false;
	dictionary->is_known = true;
	if (page->header.type != PAGE_DICTIONARY)
		return true;
	reader->next_offset = larger(reader->next_offset, page_end(page));
	return decode_dictionary(reader, dictionary);
}

bool
chunk_restore_dictionary(ChunkReader *reader)
{
	uint32_t size = reader->dictionary.size;

	if (!reader->dictionary.is_shed)
		return chunk_load_dictionary(reader);

	/* Conditions keep a verdict for each of the entries that it had. */
	reader->dictionary = (ChunkDictionary){0};
	return chunk_load_dictionary(reader) &&
		   (reader->dictionary.size == size ||
			CORRUPT(reader->workspace->fault, "a dictionary changed while it was read"));
}

static bool
open_data_page(ChunkReader *reader, Page *page)
{
	Workspace *workspace = reader->workspace;

	if (!open_page(reader, page))
		return false;
	budget_add_page(reader, page);
	reader->pages_opened += !page->was_open;
	workspace->options.counters->pages_read += !page->was_open;
	if (page->form != PAGE_CODES)
		return true;
	return chunk_restore_dictionary(reader) &&
		   (reader->dictionary.values != NULL ||
			CORRUPT(workspace->fault, "a page needs a dictionary that its column chunk lacks"));
}

/* Rows were skipped on the index's word, so a page that contradicts it is an error. */
static bool
contradicts_index(const ChunkReader *reader)
{
	return CORRUPT(reader->workspace->fault, "a page disagrees with the offset index");
}

static bool
read_indexed_header(ChunkReader *reader, Page *page)
{
	const PageLocation *location = &reader->locations[locate_row(reader, page->first_row)];

	if (!extents_want(&reader->extents, page->offset, location[1].offset - page->offset) ||
		!page_header_read(&reader->extents, page->offset, chunk_end(reader), &page->header))
		return false;
	page->has_header = true;
	if (!is_data_page(&page->header) ||
		(reader->column->max_repetition == 0 && page->header.entry_count != page->row_count))
		return contradicts_index(reader);
	return true;
}

static Page *
add_page(ChunkReader *reader)
{
	Page *pages =
		buffer_grow(reader->workspace, &reader->pages, (reader->page_count + 1) * sizeof(Page));

	if (pages == NULL)
		return NULL;
	pages[reader->page_count] = (Page){.first_row = reader->next_row};
	return &pages[reader->page_count++];
}

static bool
find_indexed_page(ChunkReader *reader)
{
	const PageLocation *location;
	Page *page = add_page(reader);

	if (page == NULL)
		return false;
	location =
		&reader
			 ->locations[locate_row(reader, (int64_t) larger((uint64_t) reader->next_row,
															 (uint64_t) reader->first_needed_row))];
	page->offset = location->offset;
	page->first_row = location->first_row;
	page->row_count = location[1].first_row - location->first_row;
	reader->next_offset = location[1].offset;
	reader->next_row = location[1].first_row;
	return true;
}

static void
drop_unneeded_pages(ChunkReader *reader)
{
	Page *pages = reader->pages.data;
	size_t dropped = 0;

	while (dropped < reader->page_count &&
		   pages[dropped].first_row + pages[dropped].row_count <= reader->first_needed_row)
		page_close(reader->workspace, &pages[dropped++]);
	if (dropped == 0)
		return;
	reader->page_count -= dropped;
	memmove(pages, pages + dropped, reader->page_count * sizeof(Page));
	extents_release(&reader->extents, 0,
					reader->page_count > 0 ? pages[0].offset : reader->next_offset);
}

/* Reads the next header, which need not be a data page's. */
static bool
find_next_page(ChunkReader *reader)
{
	Workspace *workspace = reader->workspace;
	uint64_t offset;
	PageHeader header;
	Page *page;

	if (!workspace_may_continue(workspace) || !want_next_piece(reader) ||
		(!reader->hops && !chunk_load_dictionary(reader)))
		return false;
	offset = reader->next_offset;
	if (offset >= chunk_end(reader))
		return CORRUPT(workspace->fault, "a column chunk has fewer rows than its row group");
	if (!page_header_read(&reader->extents, offset, chunk_end(reader), &header))
		return false;
	reader->next_offset += (uint64_t) header.header_size + (uint64_t) header.stored_size;
	if (header.type == PAGE_DICTIONARY && offset != reader->chunk->pages.offset)
		return CORRUPT(workspace->fault, "a dictionary is not the first page of its column chunk");
	if (!is_data_page(&header) || header.entry_count == 0)
		return true;

	if ((page = add_page(reader)) == NULL)
		return false;
	page->offset = offset;
	page->header = header;
	page->has_header = true;
	page->row_count = header.entry_count;
	reader->pages_found++;
	reader->entries_found += header.entry_count;

	/* Only its levels tell how many rows a page of a repeated column has. */
	if (reader->column->max_repetition > 0 && !open_data_page(reader, page))
		return false;
	if (reader->pages_found == 1 && page_starts_inside_row(page))
		return CORRUPT(workspace->fault, "a column chunk starts in the middle of a row");
	reader->next_row += page->row_count;
	if (reader->next_row > reader->row_count)
		return CORRUPT(workspace->fault, "a column chunk has more rows than its row group");
	budget_add_page(reader, page);
	drop_unneeded_pages(reader);
	if (reader->page_count > 0)
		budget_make_room(reader, (Page *) reader->pages.data + reader->page_count - 1);
	return true;
}

Page *
chunk_find_page(ChunkReader *reader, int64_t row)
{
	Page *page;
	size_t count;

	reader->workspace->column = reader->column;
	while (reader->next_row <= row)
		if (!(reader->locations != NULL ? find_indexed_page(reader) : find_next_page(reader)))
			return NULL;

	/* The last page that starts no later than the row. */
	page = reader->pages.data;
	for (count = reader->page_count; count > 1; count -= count / 2)
		if (page[count / 2].first_row <= row)
			page += count / 2;

	return page->has_header || read_indexed_header(reader, page) ? page : NULL;
}

Page *
chunk_page_of_row(ChunkReader *reader, int64_t row)
{
	Page *page = chunk_find_page(reader, row);

	if (page == NULL || page->is_open)
		return page;

	int64_t row_count = page->row_count;

	budget_make_room(reader, page);
	if (!open_data_page(reader, page))
		return NULL;
	/* A page of a repeated column is still closed only if the offset index found it. */
	if (page->row_count != row_count || page_starts_inside_row(page))
	{
		contradicts_index(reader);
		return NULL;
	}
	return page;
}

bool
chunk_continuation(ChunkReader *reader, const Page *page, Page **next)
{
	size_t index = (size_t) (page - (const Page *) reader->pages.data) + 1;

	*next = NULL;
	if (reader->locations != NULL || reader->column->max_repetition == 0)
		return true;
	while (index == reader->page_count && reader->next_offset < chunk_end(reader) &&
		   (reader->next_row < reader->row_count ||
			reader->entries_found < reader->chunk->value_count))
		if (!find_next_page(reader))
			return false;
	if (index < reader->page_count)
	{
		Page *following = (Page *) reader->pages.data + index;

		if (page_starts_inside_row(following))
			*next = following;
	}
	return true;
}

void
chunk_release_before(ChunkReader *reader, int64_t row)
{
	reader->first_needed_row = row;
	drop_unneeded_pages(reader);
	if (reader->page_count > 0)
		page_release_before(reader->pages.data, row);
	else if (reader->locations != NULL)
		extents_release(&reader->extents, reader->locations[0].offset,
						reader->locations[locate_row(reader, row)].offset);
}

bool
chunk_next_slice(ChunkReader *reader, const RowSelection *selection, size_t done, PageSlice *slice)
{
	Page *page = chunk_page_of_row(reader, selection_row(selection, done));
	int64_t shift;
	int64_t end_row;
	size_t count;

	if (page == NULL)
		return false;
	shift = selection->base - page->first_row + (selection->rows != NULL ? 0 : (int64_t) done);
	end_row = page->form == PAGE_PREFIXED ?
				  prefixes_stretch_end(reader->workspace, page, selection_row(selection, done)) :
				  page->first_row + page->row_count;
	count = selection_find(selection, done, end_row) - done;
	if (!page_slice(reader->workspace, page, shift,
					selection->rows != NULL ? selection->rows + done : NULL, count, slice))
		return false;
	return true;
}

const void *
chunk_slice_values(ChunkReader *reader, const PageSlice *slice, void *room)
{
	Workspace *workspace = reader->workspace;
	uint32_t *codes;

	if (slice->page->form == PAGE_PREFIXED)
		return prefixes_slice_values(workspace, reader->column, slice, &reader->string_blocks,
									 room);
	if (slice->page->form != PAGE_CODES)
		return slice_values(workspace, slice, reader->column->width, room);
	codes = buffer_reserve(workspace, &workspace->codes, PARQUET_BATCH_ROWS * sizeof(uint32_t));
	if (codes == NULL || !slice_codes(workspace, slice, reader->dictionary.size, codes))
		return NULL;
	gather_values(reader->dictionary.values, reader->column->width, codes, slice->value_count,
				  room);
	return room;
}

void
chunk_forget_values(ChunkReader *reader)
{
	prefixes_free_blocks(reader->workspace, &reader->string_blocks);
}
