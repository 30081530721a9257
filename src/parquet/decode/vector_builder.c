#include "codec/kernels.h"
#include "parquet/decode/bits.h"
#include "parquet/decode/vector_builder.h"

/* Where to decode a slice's values: straight at their entries, unless NULLs lie between. */
static void *
room_for_values(Workspace *workspace, const PageSlice *slice, size_t width, void *entries)
{
	if (slice->present == NULL)
		return entries;
	return buffer_reserve(workspace, &workspace->values, slice->count * width);
}

/* Puts each value at its entry, and zeros at each NULL. */
static void
place_values(const PageSlice *slice, const void *values, size_t width, void *entries)
{
	if (slice->present != NULL)
		spread_values(values, width, slice->present, slice->count, entries);
	else if (values != entries)
		memcpy(entries, values, slice->count * width);
}

/* Returns the slice's entries: in its page, if that is allowed and they lie there, else as given.
 */
static const void *
decode_entries(ChunkReader *reader, const PageSlice *slice, bool may_stay_in_page, void *entries)
{
	size_t width = reader->column->width;
	size_t alignment = smaller(width & -width, sizeof(uint64_t));
	void *room = room_for_values(reader->workspace, slice, width, entries);
	const void *values = room;

	if (room != NULL && slice->value_count > 0)
		values = chunk_slice_values(reader, slice, room);
	if (values == NULL ||
		(may_stay_in_page && slice->present == NULL && (uintptr_t) values % alignment == 0))
		return values;
	place_values(slice, values, width, entries);
	return entries;
}

/* The bitmap is begun at the first NULL, so a column without any pays nothing for it. */
static bool
note_presence(Workspace *workspace, StoredVectorBuilder *builder, const PageSlice *slice,
			  size_t done)
{
	uint64_t all[BATCH_WORDS];

	if (builder->vector.present == NULL)
	{
		if (slice->present == NULL)
			return true;
		builder->vector.present = buffer_reserve(workspace, &builder->present, sizeof(all));
		if (builder->vector.present == NULL)
			return false;
		bits_fill(builder->present.data, done, true);
	}
	if (slice->present == NULL)
		bits_fill(all, slice->count, true);
	bits_append(builder->present.data, done, slice->present != NULL ? slice->present : all,
				slice->count);
	return true;
}

/* Leaves vector.codes NULL, and the work undone, if some page has values that are not codes. */
static bool
build_codes(StoredVectorBuilder *builder, ChunkReader *reader, const RowSelection *selection)
{
	Workspace *workspace = reader->workspace;
	const ChunkDictionary *dictionary = &reader->dictionary;
	uint32_t *codes = buffer_reserve(workspace, &builder->values, selection->count * 4);
	PageSlice slice;

	if (codes == NULL)
		return false;
	for (size_t done = 0; done < selection->count; done += slice.count)
	{
		uint32_t *room;

		if (!chunk_next_slice(reader, selection, done, &slice))
			return false;
		if (slice.value_count > 0 && slice.page->form != PAGE_CODES)
			return true;
		room = room_for_values(workspace, &slice, sizeof(uint32_t), codes + done);
		if (room == NULL ||
			(slice.value_count > 0 && !slice_codes(workspace, &slice, dictionary->size, room)) ||
			!note_presence(workspace, builder, &slice, done))
			return false;
		place_values(&slice, room, sizeof(uint32_t), codes + done);
	}
	builder->vector.codes = codes;
	builder->vector.values = dictionary->values;
	builder->vector.dictionary_size = dictionary->size;
	builder->vector.dictionary_id = dictionary->id;
	return true;
}

static bool
build_values(StoredVectorBuilder *builder, ChunkReader *reader, const RowSelection *selection)
{
	size_t width = reader->column->width;
	uint8_t *entries =
		buffer_reserve(reader->workspace, &builder->values, selection->count * width);
	PageSlice slice;

	builder->vector = (Vector){0};
	for (size_t done = 0; entries != NULL && done < selection->count; done += slice.count)
	{
		const void *decoded;

		if (!chunk_next_slice(reader, selection, done, &slice) ||
			!note_presence(reader->workspace, builder, &slice, done))
			return false;
		decoded =
			decode_entries(reader, &slice, slice.count == selection->count, entries + done * width);
		if (decoded == NULL)
			return false;
		if (done == 0)
			builder->vector.values = decoded;
	}
	return entries != NULL;
}

static bool
build_flat(StoredVectorBuilder *builder, ChunkReader *reader, const RowSelection *selection)
{
	const Page *first = chunk_page_of_row(reader, selection_row(selection, 0));

	if (first == NULL)
		return false;
	if (first->form == PAGE_CODES && reader->dictionary.size > 0 &&
		!build_codes(builder, reader, selection))
		return false;
	return builder->vector.codes != NULL || build_values(builder, reader, selection);
}

/* Lists the wanted entries of a nested column, and decodes them a page at a time. */
typedef struct NestedWalk
{
	StoredVectorBuilder *builder;
	ChunkReader *reader;
	Page *page;
	size_t listed;
	size_t decoded;
} NestedWalk;

static bool
grow_nested(NestedWalk *walk, size_t count)
{
	Workspace *workspace = walk->reader->workspace;
	StoredVectorBuilder *builder = walk->builder;
	size_t width = walk->reader->column->width;

	if (count * width > PARQUET_MAX_PAGE_BYTES)
		return FAIL(workspace->fault, FAULT_LIMIT,
					"the lists of a batch of rows take more than the limit of %d bytes",
					PARQUET_MAX_PAGE_BYTES);
	return buffer_grow(workspace, &builder->values, count * width) != NULL &&
		   buffer_grow(workspace, &builder->definitions, count) != NULL &&
		   buffer_grow(workspace, &builder->repetitions, count) != NULL;
}

static bool
decode_listed(NestedWalk *walk)
{
	Workspace *workspace = walk->reader->workspace;
	StoredVectorBuilder *builder = walk->builder;
	const uint32_t *entries = builder->entries.data;
	size_t width = walk->reader->column->width;
	size_t count = walk->listed;
	PageSlice slice;

	if (count == 0)
		return true;
	if (!grow_nested(walk, walk->decoded + count) ||
		!page_slice(workspace, walk->page, 0, entries, count, &slice) ||
		decode_entries(walk->reader, &slice, false,
					   (uint8_t *) builder->values.data + walk->decoded * width) == NULL ||
		!levels_copy(workspace, &walk->page->definitions, entries, count,
					 (uint8_t *) builder->definitions.data + walk->decoded) ||
		!levels_copy(workspace, &walk->page->repetitions, entries, count,
					 (uint8_t *) builder->repetitions.data + walk->decoded))
		return false;
	walk->decoded += count;
	walk->listed = 0;
	return workspace_may_continue(workspace);
}

static bool
list_entries(NestedWalk *walk, uint32_t first, uint32_t end)
{
	uint32_t *entries = walk->builder->entries.data;

	/* Growing step by step to the size of a long list would take twice the room. */
	if (end - first > PARQUET_BATCH_ROWS &&
		!grow_nested(walk, walk->decoded + walk->listed + (end - first)))
		return false;
	for (uint32_t entry = first; entry < end; entry++)
	{
		if (walk->listed == PARQUET_BATCH_ROWS && !decode_listed(walk))
			return false;
		entries[walk->listed++] = entry;
	}
	return true;
}

/* A row that reaches the end of a version 1 page may go on in the next. */
static bool
list_continuations(NestedWalk *walk)
{
	do
	{
		if (!decode_listed(walk) || !chunk_continuation(walk->reader, walk->page, &walk->page))
			return false;
		if (walk->page != NULL && !list_entries(walk, 0, *(uint32_t *) walk->page->row_starts.data))
			return false;
	} while (walk->page != NULL && walk->page->row_count == 0);
	return true;
}

static bool
list_row(NestedWalk *walk, int64_t row)
{
	const uint32_t *starts;
	uint32_t index;

	if (walk->page == NULL || row >= walk->page->first_row + walk->page->row_count)
	{
		if (!decode_listed(walk) || (walk->page = chunk_page_of_row(walk->reader, row)) == NULL)
			return false;
	}
	starts = walk->page->row_starts.data;
	index = (uint32_t) (row - walk->page->first_row);
	if (starts == NULL)
		return list_entries(walk, index, index + 1);
	return list_entries(walk, starts[index], starts[index + 1]) &&
		   (index + 1 < walk->page->row_count || list_continuations(walk));
}

static bool
build_nested(StoredVectorBuilder *builder, ChunkReader *reader, const RowSelection *selection)
{
	Workspace *workspace = reader->workspace;
	NestedWalk walk = {.builder = builder, .reader = reader};
	uint32_t *starts = buffer_reserve(workspace, &builder->row_starts, (selection->count + 1) * 4);

	if (starts == NULL ||
		buffer_reserve(workspace, &builder->entries, PARQUET_BATCH_ROWS * 4UL) == NULL)
		return false;
	starts[0] = 0;
	for (size_t i = 0; i < selection->count; i++)
	{
		if (!list_row(&walk, selection_row(selection, i)))
			return false;
		starts[i + 1] = (uint32_t) (walk.decoded + walk.listed);
	}
	if (!decode_listed(&walk))
		return false;

	builder->vector.values = builder->values.data;
	builder->vector.row_starts = starts;
	builder->vector.definitions = builder->definitions.data;
	builder->vector.repetitions = builder->repetitions.data;
	return true;
}

bool
vector_build(StoredVectorBuilder *builder, ChunkReader *reader, const RowSelection *selection)
{
	builder->vector = (Vector){0};
	chunk_forget_values(reader);
	chunk_release_before(reader, selection_row(selection, 0));
	return reader->column->is_nested ? build_nested(builder, reader, selection) :
									   build_flat(builder, reader, selection);
}

void
vector_builder_free(Workspace *workspace, StoredVectorBuilder *builder)
{
	buffer_free(workspace, &builder->values);
	buffer_free(workspace, &builder->present);
	buffer_free(workspace, &builder->row_starts);
	buffer_free(workspace, &builder->definitions);
	buffer_free(workspace, &builder->repetitions);
	buffer_free(workspace, &builder->entries);
}
