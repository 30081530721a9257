#include "codec/kernels.h"
#include "parquet/decode/bits.h"
#include "parquet/select/condition.h"
#include "parquet/select/value_test.h"

BoundsOutcome
condition_refresh(ColumnTest *condition)
{
	const ParquetPredicate *predicate = condition->predicate;
	BoundsOutcome outcome = outcome_of_nothing(predicate);

	if (condition->children == NULL)
		return condition->outcome;
	for (int i = 0; i < predicate->child_count; i++)
		outcome = outcome_fold(predicate, outcome, condition_refresh(&condition->children[i]));
	return condition->outcome = outcome;
}

void
condition_learn(ColumnTest *leaf, BoundsOutcome values)
{
	leaf->outcome =
		outcome_with_nulls(leaf->predicate, values, leaf->readers[0]->chunk->statistics.null_count);
}

bool
condition_test_dictionary(ColumnTest *leaf, Arena *arena)
{
	ChunkReader *reader = leaf->readers[0];
	Workspace *workspace = reader->workspace;
	const ChunkDictionary *dictionary = &reader->dictionary;
	uint8_t *verdicts = arena_take(arena, dictionary->size + CODEC_PADDING, workspace->fault);

	if (verdicts == NULL)
		return false;
	for (size_t done = 0; done < dictionary->size; done += PARQUET_BATCH_ROWS)
	{
		size_t count = smaller(dictionary->size - done, PARQUET_BATCH_ROWS);
		const uint8_t *values = (const uint8_t *) dictionary->values + done * reader->column->width;
		uint64_t matches[BATCH_WORDS];

		if (!values_test(workspace, leaf->predicate, reader->column, values, count, matches) ||
			!workspace_may_continue(workspace))
			return false;
		bits_to_bytes((const uint8_t *) matches, count, verdicts + done);
		leaf->entries_passing += (uint32_t) bitmap_count(matches, count);
	}
	leaf->verdicts = verdicts;
	return true;
}

static const void *
fetch_values(ChunkReader *reader, const PageSlice *slice)
{
	Workspace *workspace = reader->workspace;
	size_t size = slice->value_count * reader->column->width;

	chunk_forget_values(reader);
	if (buffer_reserve(workspace, &workspace->values, size) == NULL)
		return NULL;
	return chunk_slice_values(reader, slice, workspace->values.data);
}

/* Sets a bit for each of the slice's values that passes. */
static bool
test_slice_values(ColumnTest *leaf, Arena *arena, const PageSlice *slice, uint64_t *matches)
{
	const ParquetPredicate *predicate = leaf->predicate;
	ChunkReader *reader = leaf->readers[0];
	const void *values;

	if (slice->value_count == 0 || !predicate_tests_values(predicate))
	{
		bits_fill(matches, slice->value_count, predicate->kind != PREDICATE_IS_NULL);
		return true;
	}
	if (slice->page->form == PAGE_CODES)
		return (leaf->verdicts != NULL || condition_test_dictionary(leaf, arena)) &&
			   slice_test_codes(reader->workspace, slice, leaf->verdicts, reader->dictionary.size,
								matches);
	values = fetch_values(reader, slice);
	return values != NULL && values_test(reader->workspace, predicate, reader->column, values,
										 slice->value_count, matches);
}

static bool
test_column(ColumnTest *leaf, Arena *arena, const RowSelection *selection, uint64_t *matches)
{
	uint64_t value_bits[BATCH_WORDS + 1] = {0};
	uint64_t entry_bits[BATCH_WORDS];
	PageSlice slice;

	for (size_t done = 0; done < selection->count; done += slice.count)
	{
		if (!chunk_next_slice(leaf->readers[0], selection, done, &slice) ||
			!test_slice_values(leaf, arena, &slice, value_bits))
			return false;
		if (slice.present != NULL)
		{
			bitmap_expand(value_bits, slice.present, slice.count, entry_bits);
			if (predicate_keeps_nulls(leaf->predicate))
				for (size_t i = 0; i < WORDS(slice.count); i++)
					entry_bits[i] |= ~slice.present[i];
			bits_trim(entry_bits, slice.count);
		}
		bits_append(matches, done, slice.present != NULL ? entry_bits : value_bits, slice.count);
	}
	return true;
}

static void
fold_keys(const PageSlice *slice, const int64_t *keys, bool is_first, int64_t *combined)
{
	if (slice->present == NULL && is_first)
		memcpy(combined, keys, slice->count * sizeof(int64_t));
	else if (slice->present == NULL)
		for (size_t i = 0; i < slice->count; i++)
			combined[i] = filter_combine_keys(combined[i], keys[i]);
	else
		for (size_t i = 0; i < slice->count; i++)
		{
			int64_t key = bits_test(slice->present, i) ? *keys++ : 0;

			combined[i] = is_first ? key : filter_combine_keys(combined[i], key);
		}
}

/* Folds one column into the rows' keys, and sets a bit for each row in which it is not NULL. */
static bool
add_key_column(const ColumnTest *leaf, int index, const RowSelection *selection, int64_t *combined,
			   uint64_t *present)
{
	ChunkReader *reader = leaf->readers[index];
	uint64_t all[BATCH_WORDS];
	PageSlice slice;

	for (size_t done = 0; done < selection->count; done += slice.count)
	{
		const void *values;
		const int64_t *keys = combined;

		if (!chunk_next_slice(reader, selection, done, &slice))
			return false;
		if (slice.value_count > 0 &&
			((values = fetch_values(reader, &slice)) == NULL ||
			 (keys = values_to_keys(reader->workspace, &leaf->predicate->keys[index],
									reader->column, values, slice.value_count)) == NULL))
			return false;
		fold_keys(&slice, keys, index == 0, combined + done);
		bits_fill(all, slice.count, true);
		bits_append(present, done, slice.present != NULL ? slice.present : all, slice.count);
	}
	return true;
}

static bool
test_combined_keys(const ColumnTest *leaf, const RowSelection *selection, uint64_t *matches)
{
	Workspace *workspace = leaf->readers[0]->workspace;
	size_t count = selection->count;
	int64_t *combined = buffer_reserve(workspace, &workspace->combined_keys, count * 8);
	uint64_t bits[BATCH_WORDS];

	if (combined == NULL)
		return false;
	bits_fill(matches, count, true);
	for (int key = 0; key < leaf->reader_count; key++)
	{
		if (!add_key_column(leaf, key, selection, combined, bits))
			return false;
		bits_and(matches, bits, count);
	}
	filter_probe64(leaf->predicate->filter, combined, count, bits);
	bits_and(matches, bits, count);
	return true;
}

static bool
test_children(ColumnTest *condition, Arena *arena, const RowSelection *selection, uint64_t *matches)
{
	bool needs_all = condition->predicate->kind == PREDICATE_ALL;
	size_t count = selection->count;
	uint64_t bits[BATCH_WORDS];

	bits_fill(matches, count, needs_all);
	for (int i = 0; i < condition->predicate->child_count; i++)
	{
		if (!condition_test_rows(&condition->children[i], arena, selection, bits))
			return false;
		if (needs_all)
			bits_and(matches, bits, count);
		else
			bits_or(matches, bits, count);
		if (bitmap_count(matches, count) == (needs_all ? 0 : count))
			break;
	}
	return true;
}

bool
condition_test_rows(ColumnTest *condition, Arena *arena, const RowSelection *selection,
					uint64_t *matches)
{
	if (condition->outcome != PASSES_SOME)
	{
		bits_fill(matches, selection->count, condition->outcome == PASSES_ALL);
		return true;
	}
	if (condition->children != NULL)
		return test_children(condition, arena, selection, matches);
	if (!workspace_may_continue(condition->readers[0]->workspace))
		return false;
	if (condition->reader_count > 1)
		return test_combined_keys(condition, selection, matches);
	return test_column(condition, arena, selection, matches);
}

/*
 * Decompression counts for little: unless hardly a row is left, a page costs as much to decompress
 * for the last condition as for the first.
 */
static double
column_cost(const ParquetPredicate *predicate, const ChunkReader *reader)
{
	const ParquetChunk *chunk = reader->chunk;
	double cost = reader->column->physical == PARQUET_BYTE_ARRAY ? 6 : 0.5;

	if (chunk->dictionary_has_all)
		return 0.7;
	if (predicate->kind == PREDICATE_HOST ||
		(predicate->kind == PREDICATE_FILTER && predicate->keys[0].kind == PARQUET_KEY_HOST))
		cost += 4;
	if (chunk->pages.length < chunk->uncompressed_size / 10 * 9)
		cost += 0.1 * (double) chunk->uncompressed_size / (double) reader->row_count;
	return cost;
}

double
condition_cost(const ColumnTest *condition)
{
	double cost = condition->reader_count > 1 ? 3 : 0;

	if (condition->outcome != PASSES_SOME)
		return 0;
	for (int i = 0; condition->children != NULL && i < condition->predicate->child_count; i++)
		cost += condition_cost(&condition->children[i]);
	for (int i = 0; i < condition->reader_count; i++)
		cost += column_cost(condition->predicate, condition->readers[i]);
	return cost;
}
