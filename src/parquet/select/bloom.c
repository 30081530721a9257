#include "parquet/select/bloom.h"
#include "parquet/bloom_block.h"
#include "parquet/thrift.h"

#define HEADER_GUESS 64
/* A filter this small comes whole with its header, which saves a round trip. */
#define SMALL_FILTER 2048
#define SMALL_DISTANT_FILTER (256 << 10)

/* Lists the stored integers that can pass; false when they are many, or cannot be known. */
static bool
list_filter_values(const ParquetPredicate *predicate, int64_t *values, size_t *count)
{
	const ParquetKey *key = predicate->keys;
	int64_t multiplier = key->multiplier > 1 ? key->multiplier : 1;
	size_t key_count = filter_key_count(predicate->filter);

	if (key->divisor > 1 || !filter_is_exact(predicate->filter) ||
		key_count > PARQUET_MAX_CANDIDATES)
		return false;
	filter_list_keys(predicate->filter, values);
	*count = 0;
	for (size_t i = 0; i < key_count; i++)
	{
		int64_t scaled = (int64_t) ((uint64_t) values[i] - (uint64_t) key->offset);

		if (scaled % multiplier == 0)
			values[(*count)++] = scaled / multiplier;
	}
	return true;
}

static bool
list_integers(const ParquetPredicate *predicate, int64_t *values, size_t *count)
{
	uint64_t spread = (uint64_t) predicate->high - (uint64_t) predicate->low;

	if (predicate->kind == PREDICATE_RANGE && spread < PARQUET_MAX_CANDIDATES)
	{
		for (*count = 0; *count <= spread; ++*count)
			values[*count] = (int64_t) ((uint64_t) predicate->low + *count);
		return true;
	}
	if (predicate->kind == PREDICATE_SET && predicate->member_count <= PARQUET_MAX_CANDIDATES)
	{
		for (*count = 0; *count < predicate->member_count; ++*count)
			values[*count] = predicate->members[*count];
		return true;
	}
	return predicate->kind == PREDICATE_FILTER && predicate->keys[0].kind == PARQUET_KEY_INTEGER &&
		   list_filter_values(predicate, values, count);
}

/* A value that is too wide for the column is cut short, which can only add a false positive. */
static int64_t
hash_integer(const ParquetColumn *column, int64_t value)
{
	uint64_t big_endian = __builtin_bswap64((uint64_t) value);

	if (column->physical != PARQUET_FIXED_BYTES)
		return bytes_hash(&value, column->width);
	return bytes_hash((const uint8_t *) (&big_endian + 1) - column->width, column->width);
}

static bool
list_hashes(const ParquetPredicate *predicate, const ParquetColumn *column, int64_t *hashes,
			size_t *count)
{
	if (predicate->probes_only || column->physical == PARQUET_BOOLEAN)
		return false;
	if (list_integers(predicate, hashes, count))
	{
		for (size_t i = 0; i < *count; i++)
			hashes[i] = hash_integer(column, hashes[i]);
		return true;
	}
	*count = predicate->candidate_count;
	if (predicate->candidates == NULL || *count > PARQUET_MAX_CANDIDATES)
		return false;
	for (size_t i = 0; i < *count; i++)
		hashes[i] = bytes_hash(predicate->candidates[i].data, predicate->candidates[i].size);
	return true;
}

/* The bytes from the filter's start to the footer. */
static uint64_t
room_for_filter(const ChunkReader *reader)
{
	return reader->extents.request->metadata->footer_offset - reader->chunk->bloom_filter.offset;
}

static uint64_t
first_read_size(const ChunkReader *reader)
{
	uint64_t length = reader->chunk->bloom_filter.length;
	uint64_t small = extents_are_distant(&reader->extents) ? SMALL_DISTANT_FILTER : SMALL_FILTER;

	if (length > 0 && length <= small)
		return length;
	return smaller(room_for_filter(reader), HEADER_GUESS);
}

bool
bloom_want_header(ColumnTest *leaf, Arena *arena)
{
	ChunkReader *reader = leaf->readers[0];
	int64_t hashes[PARQUET_MAX_CANDIDATES];

	if (reader->chunk->bloom_filter.offset == 0 ||
		!list_hashes(leaf->predicate, reader->column, hashes, &leaf->hash_count))
		return true;
	leaf->hashes =
		arena_copy(arena, hashes, leaf->hash_count * sizeof(int64_t), reader->workspace->fault);
	return leaf->hashes != NULL &&
		   extents_want(&reader->extents, reader->chunk->bloom_filter.offset,
						first_read_size(reader));
}

/* Returns no span for a filter that is malformed, or of another algorithm, hash or compression. */
static ParquetSpan
parse_header(const ChunkReader *reader, const uint8_t *bytes)
{
	Thrift thrift = thrift_open(bytes, first_read_size(reader));
	unsigned usual_choices = 0;
	uint64_t header_size;
	int32_t size = 0;

	for (ThriftField field = {0}; thrift_next_field(&thrift, &field);)
	{
		if (thrift_key(&field) == FIELD(1, I32))
			size = thrift_i32(&thrift);
		else if (field.type == THRIFT_STRUCT && field.id >= 2 && field.id <= 4)
			usual_choices += thrift_union_member(&thrift) == 1;
		else
			thrift_skip(&thrift, &field);
	}
	header_size = (uint64_t) (thrift.next - bytes);
	if (thrift.status != THRIFT_OK || usual_choices != 3 || size <= 0 || size % BLOCK_BYTES != 0 ||
		header_size + (uint64_t) size > room_for_filter(reader))
		return (ParquetSpan){0};
	return (ParquetSpan){reader->chunk->bloom_filter.offset + header_size, (uint64_t) size};
}

static uint64_t
block_offset(const ColumnTest *leaf, uint64_t hash)
{
	return leaf->bloom_bits.offset + bloom_block_start(hash, leaf->bloom_bits.length);
}

bool
bloom_want_blocks(ColumnTest *leaf, Arena *arena)
{
	ChunkReader *reader = leaf->readers[0];
	WorkBuffer spare = {0};
	const uint8_t *header;

	if (leaf->hashes == NULL)
		return true;
	header = extents_get(&reader->extents, reader->chunk->bloom_filter.offset,
						 first_read_size(reader), &spare);
	if (header != NULL)
		leaf->bloom_bits = parse_header(reader, header);
	buffer_free(reader->workspace, &spare);
	if (header == NULL)
		return false;
	for (size_t i = 0; leaf->bloom_bits.length > 0 && i < leaf->hash_count; i++)
		if (!extents_want(&reader->extents, block_offset(leaf, leaf->hashes[i]), BLOCK_BYTES))
			return false;
	return true;
}

static bool
block_has(const uint8_t *block, uint64_t hash)
{
	for (size_t i = 0; i < BLOCK_WORDS; i++)
		if ((load32(block + 4 * i) & bloom_word_mask(hash, i)) == 0)
			return false;
	return true;
}

bool
bloom_check(ColumnTest *leaf, Arena *arena)
{
	ChunkReader *reader = leaf->readers[0];
	bool is_found = false;

	if (leaf->bloom_bits.length == 0)
		return true;
	for (size_t i = 0; i < leaf->hash_count && !is_found; i++)
	{
		WorkBuffer spare = {0};
		const uint8_t *block =
			extents_get(&reader->extents, block_offset(leaf, leaf->hashes[i]), BLOCK_BYTES, &spare);

		is_found = block != NULL && block_has(block, leaf->hashes[i]);
		buffer_free(reader->workspace, &spare);
		if (block == NULL)
			return false;
	}
	if (!is_found)
		condition_learn(leaf, PASSES_NONE);
	return true;
}
