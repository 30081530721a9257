/* One leaf column of a row group, as it is collected. */
#ifndef SIEVE_PARQUET_WRITE_VALUES_H
#define SIEVE_PARQUET_WRITE_VALUES_H

#include "parquet/format.h"
#include "parquet/metadata.h"
#include "parquet/write/output.h"

typedef struct LeafValues
{
	Output definitions; /* a byte for each entry */
	Output repetitions; /* likewise, inside a list */
	Output plain;		/* those that are not NULL, encoded as PLAIN; but a Boolean takes a byte */
	bool is_repeated;
} LeafValues;

/* Consecutive values of LeafValues.plain. */
typedef struct PlainValues
{
	Bytes bytes;
	size_t count;
} PlainValues;

static inline void
leaf_add_levels(LeafValues *leaf, uint8_t definition, uint8_t repetition)
{
	output_add_byte(&leaf->definitions, definition);
	if (leaf->is_repeated)
		output_add_byte(&leaf->repetitions, repetition);
}

static inline size_t
leaf_size(const LeafValues *leaf)
{
	return leaf->definitions.size + leaf->repetitions.size + leaf->plain.size;
}

static inline void
leaf_add_string(LeafValues *leaf, Bytes string)
{
	uint32_t length = (uint32_t) string.size;
	uint8_t *room = output_reserve(&leaf->plain, sizeof(length) + length);

	if (room == NULL)
		return;
	leaf->plain.size += sizeof(length) + length;
	memcpy(room, &length, sizeof(length));
	memcpy(room + sizeof(length), string.data, length);
}

/* The value at *next, less a string's length. Moves past it. */
static inline Bytes
plain_next(const ParquetColumn *column, const uint8_t **next)
{
	Bytes value = {*next, column->width};

	if (column->physical == PARQUET_BYTE_ARRAY)
		value = (Bytes){*next + sizeof(uint32_t), load32(*next)};
	*next = value.data + value.size;
	return value;
}

#endif
