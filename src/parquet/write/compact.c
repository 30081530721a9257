#include "parquet/write/compact.h"

#define LONG_LIST 15

void
compact_varint(Output *output, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		output_add_byte(output, (uint8_t) (value | 0x80));
	output_add_byte(output, (uint8_t) value);
}

/* Parquet's ids are all within 15 of the one before, so the short form serves. */
static void
put_field(Compact *parent, int id, ThriftType type)
{
	output_add_byte(parent->output, (uint8_t) ((id - parent->last_id) << 4 | (int) type));
	parent->last_id = id;
}

void
compact_bool_element(Output *output, bool value)
{
	output_add_byte(output, value ? THRIFT_BOOL : THRIFT_FALSE);
}

void
compact_integer_element(Output *output, int64_t value)
{
	compact_varint(output, (uint64_t) value << 1 ^ (uint64_t) (value >> 63));
}

void
compact_binary_element(Output *output, Bytes value)
{
	compact_varint(output, value.size);
	output_add(output, value.data, value.size);
}

void
compact_bool(Compact *parent, int id, bool value)
{
	put_field(parent, id, value ? THRIFT_BOOL : THRIFT_FALSE);
}

void
compact_i8(Compact *parent, int id, int8_t value)
{
	put_field(parent, id, THRIFT_I8);
	output_add_byte(parent->output, (uint8_t) value);
}

void
compact_i32(Compact *parent, int id, int64_t value)
{
	put_field(parent, id, THRIFT_I32);
	compact_integer_element(parent->output, (int32_t) value);
}

void
compact_i64(Compact *parent, int id, int64_t value)
{
	put_field(parent, id, THRIFT_I64);
	compact_integer_element(parent->output, value);
}

void
compact_binary(Compact *parent, int id, Bytes value)
{
	put_field(parent, id, THRIFT_BINARY);
	compact_binary_element(parent->output, value);
}

Compact
compact_struct(Compact *parent, int id)
{
	put_field(parent, id, THRIFT_STRUCT);
	return (Compact){parent->output};
}

void
compact_end(Compact *open)
{
	output_add_byte(open->output, THRIFT_STOP);
}

void
compact_empty_struct(Compact *parent, int id)
{
	Compact empty = compact_struct(parent, id);

	compact_end(&empty);
}

void
compact_choice(Compact *parent, int id, int member)
{
	Compact choice = compact_struct(parent, id);

	compact_empty_struct(&choice, member);
	compact_end(&choice);
}

void
compact_list(Compact *parent, int id, ThriftType element, size_t count)
{
	put_field(parent, id, THRIFT_LIST);
	output_add_byte(parent->output, (uint8_t) (smaller(count, LONG_LIST) << 4 | element));
	if (count >= LONG_LIST)
		compact_varint(parent->output, count);
}
