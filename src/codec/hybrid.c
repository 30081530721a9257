#include "codec/hybrid.h"

#include "codec/decompress.h"
#include "codec/kernel_set.h"
#include "codec/kernels.h"

/* Values that are unpacked at a time to be tested: a multiple of 64 that stays in the L1 cache. */
#define TEST_BLOCK 1024
/* With one value in so many wanted, unpacking all of them is faster than picking those out. */
#define DENSE_RATIO 12

bool
hybrid_start(HybridReader *reader, const uint8_t *bytes, size_t size, unsigned width)
{
	*reader = (HybridReader){.next = bytes, .end = bytes + size, .width = width};
	return width <= 32;
}

ALWAYS_INLINE bool
read_run_header(HybridReader *reader, uint32_t *header)
{
	*header = 0;
	for (unsigned shift = 0; shift < 32 && reader->next < reader->end; shift += 7)
	{
		uint8_t byte = *reader->next++;

		*header |= (uint32_t) (byte & 0x7F) << shift;
		if (byte < 0x80)
			return shift < 28 || byte < 0x10;
	}
	return false;
}

ALWAYS_INLINE bool
start_run(HybridReader *reader)
{
	uint32_t header;

	if (!read_run_header(reader, &header))
		return false;

	size_t available = (size_t) (reader->end - reader->next);
	uint64_t length = header >> 1;
	uint64_t size;

	reader->run_position = 0;
	reader->run_length = 0;
	reader->packed = NULL;
	reader->repeated = 0;
	if (header & 1)
	{
		size = length * reader->width;
		length *= 8;
		/* Some writers leave out the padding of the last run. */
		if (size > available)
		{
			size = available;
			length = size * 8 / reader->width;
		}
		if (reader->width > 0)
			reader->packed = reader->next;
	}
	else
	{
		size = (reader->width + 7) / 8;
		if (size > available)
			return false;
		reader->repeated = (uint32_t) (load32(reader->next) & low_bits(size * 8));
	}
	if (length > UINT32_MAX || reader->repeated > low_bits(reader->width))
		return false;
	reader->run_length = (uint32_t) length;
	reader->next += size;
	return true;
}

/* How many of the next count values are in one run; 0 when there is no next value. */
ALWAYS_INLINE size_t
values_in_run(HybridReader *reader, size_t count)
{
	while (reader->run_position == reader->run_length)
	{
		if (!start_run(reader))
			return 0;
	}
	return smaller(count, reader->run_length - reader->run_position);
}

bool
hybrid_skip(HybridReader *reader, size_t count)
{
	return hybrid_read_rows(reader, count, NULL, 0, NULL);
}

ALWAYS_INLINE void
repeat_value(uint32_t value, size_t count, uint32_t *values)
{
	uint32_t eight[8] = {value, value, value, value, value, value, value, value};

	for (size_t i = 0; i < count; i += 8)
		memcpy(values + i, eight, sizeof(eight));
}

/*
 * Keys that repeat a few times each, as those of an order's lines do, make many short runs of one
 * value. Their headers are one byte and so lie at fixed distances, and no load waits for another.
 */
typedef struct ShortRuns
{
	const uint8_t *next;
	const uint8_t *end;
	size_t stride;
	uint64_t mask;		/* of a header and its value */
	uint64_t forbidden; /* bits of those that a valid short run lacks */
} ShortRuns;

ALWAYS_INLINE ShortRuns
short_runs_of(const HybridReader *reader)
{
	size_t stride = 1 + (reader->width + 7) / 8;
	uint64_t mask = low_bits(8 * stride);

	return (ShortRuns){reader->next, reader->end, stride, mask,
					   mask & ~(low_bits(reader->width) << 8 | 0x7E)};
}

/* Takes the next run if it is short, and has at most so many values. */
ALWAYS_INLINE bool
take_short_run(ShortRuns *runs, size_t most, size_t *length, uint32_t *value)
{
	if (runs->next + runs->stride > runs->end)
		return false;

	uint64_t run = load64(runs->next) & runs->mask;

	*length = (uint8_t) run / 2;
	*value = (uint32_t) (run >> 8);
	if ((run & runs->forbidden) != 0 || *length > most)
		return false;
	runs->next += runs->stride;
	return true;
}

/* Both start between two runs, and return how many of the next count values they have passed. */
static size_t
read_short_runs(HybridReader *reader, size_t count, uint32_t *values)
{
	ShortRuns runs = short_runs_of(reader);
	size_t done = 0;
	size_t length;
	uint32_t value;

	for (; take_short_run(&runs, count - done, &length, &value); done += length)
	{
		repeat_value(value, 16, values + done);
		if (length > 16)
			repeat_value(value, length, values + done);
	}
	reader->next = runs.next;
	return done;
}

ALWAYS_INLINE size_t
skip_short_runs(HybridReader *reader, size_t count)
{
	ShortRuns runs = short_runs_of(reader);
	size_t left = count;
	size_t length;
	uint32_t value;

	while (take_short_run(&runs, left, &length, &value))
		left -= length;
	reader->next = runs.next;
	return count - left;
}

static void
unpack_from_run(const HybridReader *reader, size_t count, uint32_t *values)
{
	size_t position = reader->run_position;
	size_t width = reader->width;

	/* Only every eighth value starts on a byte. */
	for (; count > 0 && position % 8 != 0; count--, position++)
		*values++ = (uint32_t) (load_bits(reader->packed, position * width) & low_bits(width));
	codec_kernels->unpack32(reader->packed + position / 8 * width, reader->width, count, values);
}

bool
hybrid_read(HybridReader *reader, size_t count, uint32_t *values)
{
	for (size_t done = 0; done < count;)
	{
		size_t taken = values_in_run(reader, count - done);

		if (taken == 0)
			return false;
		if (reader->packed != NULL)
			unpack_from_run(reader, taken, values + done);
		else
			repeat_value(reader->repeated, taken, values + done);
		reader->run_position += (uint32_t) taken;
		done += taken;
		if (done < count && reader->packed == NULL)
			done += read_short_runs(reader, count - done, values + done);
	}
	return true;
}

static bool
read_dense_rows(HybridReader *reader, size_t count, const uint32_t *rows, size_t row_count,
				uint32_t *values)
{
	uint32_t block[4 * TEST_BLOCK + CODEC_PADDING / sizeof(uint32_t)];

	for (size_t done = 0, i = 0; done < count;)
	{
		size_t taken = smaller(count - done, (size_t) 4 * TEST_BLOCK);
		size_t end = i + count_rows_below(rows + i, smaller(row_count - i, taken), done + taken);

		if (!hybrid_read(reader, taken, block))
			return false;
#pragma GCC unroll 8
		for (; i < end; i++)
			values[i] = block[rows[i] - done];
		done += taken;
	}
	return true;
}

bool
hybrid_read_rows(HybridReader *reader, size_t count, const uint32_t *rows, size_t row_count,
				 uint32_t *values)
{
	size_t width = reader->width;
	uint64_t mask = low_bits(width);
	size_t i = 0;

	if (row_count == count)
		return hybrid_read(reader, count, values);
	if (row_count > count / DENSE_RATIO)
		return read_dense_rows(reader, count, rows, row_count, values);
	for (size_t done = 0; done < count;)
	{
		size_t taken = values_in_run(reader, count - done);
		const uint8_t *packed = reader->packed;
		size_t shift = reader->run_position - done;

		if (taken == 0)
			return false;
		done += taken;
		reader->run_position += (uint32_t) taken;
		for (; packed != NULL && i < row_count && rows[i] < done; i++)
			values[i] = (uint32_t) (load_bits(packed, (rows[i] + shift) * width) & mask);
		for (; i < row_count && rows[i] < done; i++)
			values[i] = reader->repeated;
		if (done < count && packed == NULL)
			done += skip_short_runs(reader, (i < row_count ? rows[i] : count) - done);
	}
	return true;
}

/* Appends bits to a bitmap. */
typedef struct BitWriter
{
	uint64_t *next;
	uint64_t pending;
	size_t used;
} BitWriter;

/* At most 56 bits, with none set above count. */
ALWAYS_INLINE void
append_bits(BitWriter *writer, uint64_t bits, size_t count)
{
	writer->pending |= bits << writer->used;
	writer->used += count;
	if (writer->used >= 64)
	{
		*writer->next++ = writer->pending;
		writer->used -= 64;
		writer->pending = bits >> (count - writer->used);
	}
}

ALWAYS_INLINE void
append_repeated_bit(BitWriter *writer, bool bit, size_t count)
{
	uint64_t bits = bit ? UINT64_MAX : 0;

	writer->pending |= bits << writer->used;
	for (writer->used += count; writer->used >= 64; writer->used -= 64)
	{
		*writer->next++ = writer->pending;
		writer->pending = bits;
	}
	writer->pending &= low_bits(writer->used);
}

/* One-bit values, the levels of a flat nullable column, are a bitmap already. */
static bool
match_bits(HybridReader *reader, size_t count, uint32_t wanted, uint64_t *bitmap)
{
	BitWriter writer = {.next = bitmap};
	uint64_t flip = wanted == 0 ? UINT64_MAX : 0;

	while (count > 0)
	{
		size_t taken = values_in_run(reader, count);

		if (taken == 0)
			return false;
		if (reader->packed == NULL)
			append_repeated_bit(&writer, reader->repeated == wanted, taken);
		for (size_t i = 0; reader->packed != NULL && i < taken; i += 56)
		{
			size_t piece = smaller(taken - i, 56);
			uint64_t bits = load_bits(reader->packed, reader->run_position + i) ^ flip;

			append_bits(&writer, bits & low_bits(piece), piece);
		}
		reader->run_position += (uint32_t) taken;
		count -= taken;
	}
	if (writer.used > 0)
		*writer.next = writer.pending;
	return true;
}

/* Without verdicts, a value passes when it equals the operand; with them that is their number. */
static bool
test_values(HybridReader *reader, size_t count, const uint8_t *verdicts, uint32_t operand,
			uint64_t *bitmap)
{
	uint32_t values[TEST_BLOCK + CODEC_PADDING / sizeof(uint32_t)];

	for (size_t done = 0, taken; done < count; done += taken)
	{
		uint64_t *words = bitmap + done / 64;

		taken = values_in_run(reader, count - done);
		if (taken == 0)
			return false;
		taken -= taken % 64;
		if (taken > 0 && reader->packed == NULL)
		{
			uint32_t value = reader->repeated;

			if (verdicts != NULL && value >= operand)
				return false;
			memset(words, (verdicts != NULL ? verdicts[value] : value == operand) ? 0xFF : 0,
				   taken / 8);
			reader->run_position += (uint32_t) taken;
			continue;
		}
		taken = smaller(count - done, reader->packed != NULL ? TEST_BLOCK : 64);
		if (!hybrid_read(reader, taken, values))
			return false;
		if (verdicts == NULL)
			codec_kernels->match_range32(values, taken, operand, 0, words);
		else if (!codec_kernels->test_codes(values, taken, verdicts, operand, words))
			return false;
	}
	return true;
}

bool
hybrid_match(HybridReader *reader, size_t count, uint32_t wanted, uint64_t *bitmap, size_t *matches)
{
	bool is_valid = reader->width == 1 && wanted <= 1 ?
						match_bits(reader, count, wanted, bitmap) :
						test_values(reader, count, NULL, wanted, bitmap);

	*matches = is_valid ? bitmap_count(bitmap, count) : 0;
	return is_valid;
}

bool
hybrid_test(HybridReader *reader, size_t count, const uint8_t *verdicts, uint32_t code_count,
			uint64_t *bitmap, size_t *matches)
{
	bool is_valid =
		count == 0 || (code_count > 0 && test_values(reader, count, verdicts, code_count, bitmap));

	*matches = is_valid ? bitmap_count(bitmap, count) : 0;
	return is_valid;
}
