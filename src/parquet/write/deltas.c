#include "parquet/write/deltas.h"

#include "parquet/write/compact.h"

/* A block has a least delta, and each of its miniblocks a bit width for what exceeds that. */
#define MINIBLOCK_VALUES 256
#define MINIBLOCKS 4
#define BLOCK_VALUES (MINIBLOCKS * MINIBLOCK_VALUES)

Encoding
deltas_encoding(const ParquetColumn *column)
{
	if (column->physical == PARQUET_INT32 || column->physical == PARQUET_INT64)
		return ENCODING_DELTA_BINARY_PACKED;
	return column->physical == PARQUET_BYTE_ARRAY ? ENCODING_DELTA_LENGTH_BYTE_ARRAY :
													ENCODING_PLAIN;
}

static void
pack_miniblock(Output *output, const uint64_t *values, unsigned width)
{
	uint8_t *next = output_reserve(output, MINIBLOCK_VALUES / 8 * width);
	uint64_t word = 0;
	unsigned filled = 0;

	if (next == NULL || width == 0)
		return;
	output->size += MINIBLOCK_VALUES / 8 * width;
	for (size_t i = 0; i < MINIBLOCK_VALUES; i++)
	{
		word |= values[i] << filled;
		filled += width;
		if (filled < 64)
			continue;
		memcpy(next, &word, sizeof(word));
		next += sizeof(word);
		filled -= 64;
		word = filled > 0 ? values[i] >> (width - filled) : 0;
	}
}

static void
write_block(Output *output, const int64_t *deltas, size_t count)
{
	uint64_t excess[BLOCK_VALUES];
	uint8_t widths[MINIBLOCKS];
	int64_t least = deltas[0];

	for (size_t i = 1; i < count; i++)
		least = deltas[i] < least ? deltas[i] : least;
	for (size_t i = 0; i < count; i++)
		excess[i] = (uint64_t) deltas[i] - (uint64_t) least;
	memset(excess + count, 0, (BLOCK_VALUES - count) * sizeof(uint64_t));
	for (size_t mini = 0; mini < MINIBLOCKS; mini++)
	{
		uint64_t bits = 0;

		for (size_t i = 0; i < MINIBLOCK_VALUES; i++)
			bits |= excess[mini * MINIBLOCK_VALUES + i];
		widths[mini] = bits == 0 ? 0 : (uint8_t) (64 - __builtin_clzll(bits));
	}
	compact_integer_element(output, least);
	output_add(output, widths, sizeof(widths));
	for (size_t mini = 0; mini < MINIBLOCKS; mini++)
		pack_miniblock(output, excess + mini * MINIBLOCK_VALUES, widths[mini]);
}

/* The integer at *next, or the length of the string. Moves past it. */
static inline int64_t
take_number(ParquetPhysical physical, const uint8_t **next)
{
	int64_t number = physical == PARQUET_INT64 ? (int64_t) load64(*next) : (int32_t) load32(*next);

	*next += physical == PARQUET_INT64 ? sizeof(int64_t) : sizeof(int32_t);
	*next += physical == PARQUET_BYTE_ARRAY ? number : 0;
	return number;
}

/* Differences wrap around in the width of the type, which readers rely on. */
static inline __attribute__((always_inline)) void
write_numbers(Output *output, ParquetPhysical physical, PlainValues values)
{
	const uint8_t *next = values.bytes.data;
	int64_t last = values.count > 0 ? take_number(physical, &next) : 0;
	int64_t deltas[BLOCK_VALUES];

	compact_varint(output, BLOCK_VALUES);
	compact_varint(output, MINIBLOCKS);
	compact_varint(output, values.count);
	compact_integer_element(output, last);
	for (size_t done = 1; done < values.count; done += BLOCK_VALUES)
	{
		size_t count = smaller(values.count - done, BLOCK_VALUES);

		for (size_t i = 0; i < count; i++)
		{
			int64_t number = take_number(physical, &next);
			uint64_t delta = (uint64_t) number - (uint64_t) last;

			deltas[i] = physical == PARQUET_INT64 ? (int64_t) delta : (int32_t) delta;
			last = number;
		}
		write_block(output, deltas, count);
	}
}

void
deltas_write(Output *output, const ParquetColumn *column, PlainValues values)
{
	const uint8_t *next = values.bytes.data;

	if (column->physical == PARQUET_INT32)
		write_numbers(output, PARQUET_INT32, values);
	else if (column->physical == PARQUET_INT64)
		write_numbers(output, PARQUET_INT64, values);
	else
	{
		write_numbers(output, PARQUET_BYTE_ARRAY, values);
		for (size_t i = 0; i < values.count; i++)
		{
			Bytes string = plain_next(column, &next);

			output_add(output, string.data, string.size);
		}
	}
}
