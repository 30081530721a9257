#include "filter/encoding.h"

#include "filter/kernels.h"

/* Stored, so never renumbered. */
typedef enum FilterForm
{
	FORM_EMPTY = 0,
	FORM_LIST = 1,
	FORM_BITMAP = 2,
	FORM_BLOOM = 3,
	FORM_RANGE = 4,
} FilterForm;

/* Far enough below 2^64 that the counts of filters can be added. */
#define MAX_KEY_COUNT ((uint64_t) 1 << 48)

void
put_integer(ByteWriter *writer, uint64_t value, size_t width)
{
	for (size_t i = 0; writer->bytes != NULL && i < width; i++)
		writer->bytes[writer->size + i] = (uint8_t) (value >> 8 * i);
	writer->size += width;
}

void
put_bytes(ByteWriter *writer, const void *bytes, size_t size)
{
	if (writer->bytes != NULL)
		memcpy(writer->bytes + writer->size, bytes, size);
	writer->size += size;
}

const uint8_t *
take_bytes(ByteReader *reader, size_t size)
{
	const uint8_t *bytes = reader->next;

	if (size > reader->left)
	{
		reader->overrun = true;
		reader->left = 0;
		return NULL;
	}
	reader->next += size;
	reader->left -= size;
	return bytes;
}

uint64_t
take_integer(ByteReader *reader, size_t width)
{
	const uint8_t *bytes = take_bytes(reader, width);
	uint64_t value = 0;

	for (size_t i = 0; bytes != NULL && i < width; i++)
		value |= (uint64_t) bytes[i] << 8 * i;
	return value;
}

/* Converts between this machine's byte order and little-endian, in place. */
static void
swap_words(void *words, size_t size, size_t width)
{
	if (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__)
		return;
	for (uint8_t *word = words; word < (uint8_t *) words + size; word += width)
		for (size_t i = 0; i < width / 2; i++)
		{
			uint8_t byte = word[i];

			word[i] = word[width - 1 - i];
			word[width - 1 - i] = byte;
		}
}

static void
write_words(ByteWriter *writer, const void *words, size_t size, size_t width)
{
	put_bytes(writer, words, size);
	if (writer->bytes != NULL)
		swap_words(writer->bytes + writer->size - size, size, width);
}

/* The caller has seen that the bytes are there. */
static void
read_words(ByteReader *reader, void *words, size_t size, size_t width)
{
	memcpy(words, reader->next, size);
	take_bytes(reader, size);
	swap_words(words, size, width);
}

static void
write_varint(ByteWriter *writer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		put_integer(writer, value | 0x80, 1);
	put_integer(writer, value, 1);
}

/* Gives 0, which no gap between keys is, for a number that does not fit. */
static uint64_t
read_varint(ByteReader *reader)
{
	uint64_t value = 0;

	for (int shift = 0; shift < 64; shift += 7)
	{
		uint64_t byte = take_integer(reader, 1);

		if (shift == 63 && byte > 1)
			break;
		value |= (byte & 0x7F) << shift;
		if (byte < 0x80)
			return value;
	}
	return 0;
}

static void
write_gaps(ByteWriter *writer, const int64_t *keys, size_t count, int64_t *previous)
{
	for (size_t i = 0; i < count; *previous = keys[i++])
		if (keys[i] != *previous)
			write_varint(writer, key_distance(*previous, keys[i]));
}

static void
write_list(const Filter *filter, ByteWriter *writer)
{
	bool is_set = filter->kind == FILTER_SET;
	int64_t previous = is_set ? filter_set_keys(filter)[0] : filter->min;

	put_integer(writer, filter->key_count, 8);
	put_integer(writer, previous, 8);
	if (is_set)
	{
		write_gaps(writer, filter_set_keys(filter), filter->key_count, &previous);
		return;
	}
	for (size_t i = 0, words = bitmap_words(filter->min, filter->max); i < words; i++)
	{
		int64_t base = (int64_t) ((uint64_t) bitmap_base(filter->min) + 64 * i);
		int64_t keys[64];

		write_gaps(writer, keys, bitmap_list_keys(&filter->words[i], 1, base, keys), &previous);
	}
}

static void
write_extent(const Filter *filter, ByteWriter *writer)
{
	put_integer(writer, filter->key_count < MAX_KEY_COUNT ? filter->key_count : MAX_KEY_COUNT, 8);
	put_integer(writer, filter->min, 8);
	put_integer(writer, filter->max, 8);
}

static void
write_bloom(const Filter *filter, ByteWriter *writer)
{
	put_integer(writer, filter->block_bits, 1);
	put_integer(writer, filter->grid.shift, 1);
	put_integer(writer, filter->grid.words, 2);
	put_integer(writer, filter->grid.base, 8);
	write_words(writer, filter_blocks(filter), bloom_bytes(filter->block_bits), sizeof(uint32_t));
	write_words(writer, filter_cells(filter), filter->grid.words * sizeof(uint64_t),
				sizeof(uint64_t));
}

static FilterForm
form_of(const Filter *filter)
{
	switch (filter_kind(filter))
	{
		case FILTER_BITMAP:
			/* A sparse bitmap's gaps take a byte or two each. */
			return filter->key_count < 4 * bitmap_words(filter->min, filter->max) ? FORM_LIST :
																					FORM_BITMAP;
		case FILTER_SET:
			return FORM_LIST;
		case FILTER_BLOOM:
			return FORM_BLOOM;
		case FILTER_RANGE:
			return FORM_RANGE;
		default:
			return FORM_EMPTY;
	}
}

void
filter_encode(const Filter *filter, ByteWriter *writer)
{
	FilterForm form = form_of(filter);

	put_integer(writer, form, 1);
	put_integer(writer, filter->ordered, 1);
	if (form == FORM_LIST)
		write_list(filter, writer);
	else if (form != FORM_EMPTY)
		write_extent(filter, writer);
	if (form == FORM_BITMAP)
		write_words(writer, filter->words, filter->size - sizeof(Filter), sizeof(uint64_t));
	else if (form == FORM_BLOOM)
		write_bloom(filter, writer);
}

typedef struct Decoder
{
	ByteReader *reader;
	const Allocator *allocator;
	Fault *fault;
	Filter *filter;
} Decoder;

static bool
malformed(Decoder *decoder, const char *reason)
{
	return FAIL(decoder->fault, FAULT_CORRUPT, "%s",
				decoder->reader->overrun ? "it ends too soon" : reason);
}

static bool
out_of_memory(Decoder *decoder)
{
	return FAIL(decoder->fault, FAULT_NO_MEMORY, "out of memory");
}

static bool
allocate(Decoder *decoder, const Filter *header)
{
	decoder->filter = filter_allocate(decoder->allocator, header);
	return decoder->filter != NULL || out_of_memory(decoder);
}

static bool
read_keys(Decoder *decoder, int64_t *keys, uint64_t count)
{
	keys[0] = (int64_t) take_integer(decoder->reader, 8);
	for (uint64_t i = 1; i < count; i++)
	{
		uint64_t gap = read_varint(decoder->reader);

		if (gap == 0 || gap > key_distance(keys[i - 1], INT64_MAX))
			return malformed(decoder, "its keys do not ascend");
		keys[i] = key_plus(keys[i - 1], gap);
	}
	return true;
}

/* The size of the result is bounded by that of the input, as the bitmap's is by its key count. */
static bool
make_exact(Decoder *decoder, Filter *header, const int64_t *keys)
{
	header->kind = FILTER_BITMAP;
	header->min = keys[0];
	header->max = keys[header->key_count - 1];
	if (!header->ordered || !bitmap_pays(header->min, header->max, header->key_count))
	{
		decoder->filter =
			filter_make_set(decoder->allocator, header->ordered, keys, header->key_count);
		return decoder->filter != NULL || out_of_memory(decoder);
	}
	if (!allocate(decoder, header))
		return false;
	bitmap_add_keys(decoder->filter, keys, header->key_count);
	return true;
}

static bool
read_list(Decoder *decoder, Filter *header)
{
	header->key_count = take_integer(decoder->reader, 8);
	if (header->key_count == 0 || header->key_count > decoder->reader->left)
		return malformed(decoder, "its key count is wrong");

	int64_t *keys = host_allocate(decoder->allocator, header->key_count * sizeof(int64_t));

	if (keys == NULL)
		return out_of_memory(decoder);

	bool made = read_keys(decoder, keys, header->key_count) && make_exact(decoder, header, keys);

	host_release(decoder->allocator, keys);
	return made;
}

static bool
read_extent(Decoder *decoder, Filter *header, FilterKind kind)
{
	header->kind = kind;
	header->key_count = take_integer(decoder->reader, 8);
	header->min = (int64_t) take_integer(decoder->reader, 8);
	header->max = (int64_t) take_integer(decoder->reader, 8);
	if (header->key_count == 0 || header->key_count > MAX_KEY_COUNT)
		return malformed(decoder, "its key count is wrong");
	if (header->ordered ? header->min > header->max :
						  header->min != INT64_MIN || header->max != INT64_MAX)
		return malformed(decoder, "its bounds are wrong");
	return true;
}

static bool
bitmap_matches_header(const Filter *bitmap, size_t words)
{
	size_t first = key_distance(bitmap_base(bitmap->min), bitmap->min);
	size_t guard = bitmap_guard(bitmap);

	return filter_contains(bitmap, bitmap->min) && filter_contains(bitmap, bitmap->max) &&
		   (first == 0 || !bits_any(bitmap->words, 0, first - 1)) &&
		   !bits_any(bitmap->words, guard, words * 64 - 1) &&
		   filter_kernels->count_bits(bitmap->words, words) == bitmap->key_count;
}

static bool
read_bitmap(Decoder *decoder, Filter *header)
{
	uint64_t words = bitmap_words(header->min, header->max);

	if (words > BITMAP_MAX_WORDS || words > decoder->reader->left / sizeof(uint64_t))
		return malformed(decoder, "its bitmap has the wrong size");
	if (!allocate(decoder, header))
		return false;
	read_words(decoder->reader, decoder->filter->words, words * sizeof(uint64_t), sizeof(uint64_t));
	return bitmap_matches_header(decoder->filter, words) ||
		   malformed(decoder, "its bitmap disagrees with its bounds or key count");
}

static bool
read_bloom(Decoder *decoder, Filter *header)
{
	ByteReader *reader = decoder->reader;
	CellGrid *grid = &header->grid;

	header->block_bits = take_integer(reader, 1);
	grid->shift = take_integer(reader, 1);
	grid->words = take_integer(reader, 2);
	grid->base = (int64_t) take_integer(reader, 8);

	size_t cell_bytes = grid->words * sizeof(uint64_t);

	if (grid->shift > 63 || grid->words > CELLS_MAX_WORDS || (grid->words > 0) != header->ordered)
		return malformed(decoder, "its cells are wrong");
	if (header->block_bits > BLOOM_MAX_BLOCK_BITS ||
		bloom_bytes(header->block_bits) + cell_bytes > reader->left)
		return malformed(decoder, "its Bloom filter has the wrong size");
	if (!allocate(decoder, header))
		return false;
	read_words(reader, filter_blocks(decoder->filter), bloom_bytes(header->block_bits),
			   sizeof(uint32_t));
	read_words(reader, filter_cells(decoder->filter), cell_bytes, sizeof(uint64_t));
	return true;
}

static bool
read_filter(Decoder *decoder)
{
	uint64_t form = take_integer(decoder->reader, 1);
	uint64_t ordered = take_integer(decoder->reader, 1);
	Filter header = {.kind = FILTER_EMPTY, .ordered = ordered == 1};

	if (ordered > 1)
		return malformed(decoder, "its flags are unknown");
	switch (form)
	{
		case FORM_EMPTY:
			return allocate(decoder, &header);
		case FORM_LIST:
			return read_list(decoder, &header);
		case FORM_BITMAP:
			return read_extent(decoder, &header, FILTER_BITMAP) && read_bitmap(decoder, &header);
		case FORM_BLOOM:
			return read_extent(decoder, &header, FILTER_BLOOM) && read_bloom(decoder, &header);
		case FORM_RANGE:
			return read_extent(decoder, &header, FILTER_RANGE) && allocate(decoder, &header);
		default:
			return malformed(decoder, "its form is unknown");
	}
}

Filter *
filter_decode(ByteReader *reader, const Allocator *allocator, Fault *fault)
{
	Decoder decoder = {reader, allocator, fault, NULL};

	if (read_filter(&decoder) && (!reader->overrun || malformed(&decoder, "it ends too soon")))
		return decoder.filter;
	host_release(allocator, decoder.filter);
	return NULL;
}
