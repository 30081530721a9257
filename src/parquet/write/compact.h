/* Writes Thrift's compact protocol. A struct's fields must come in the order of their ids. */
#ifndef SIEVE_PARQUET_WRITE_COMPACT_H
#define SIEVE_PARQUET_WRITE_COMPACT_H

#include "parquet/thrift.h"
#include "parquet/write/output.h"

/* An open struct. One made with just its output is the outermost, or an element of a list. */
typedef struct Compact
{
	Output *output;
	int last_id;
} Compact;

extern void compact_bool(Compact *parent, int id, bool value);
extern void compact_i8(Compact *parent, int id, int8_t value);
extern void compact_i32(Compact *parent, int id, int64_t value);
extern void compact_i64(Compact *parent, int id, int64_t value);
extern void compact_binary(Compact *parent, int id, Bytes value);
extern Compact compact_struct(Compact *parent, int id);
extern void compact_end(Compact *open);
extern void compact_empty_struct(Compact *parent, int id);
/* A union whose member is an empty struct. */
extern void compact_choice(Compact *parent, int id, int member);

/* Its elements follow. */
extern void compact_list(Compact *parent, int id, ThriftType element, size_t count);
extern void compact_bool_element(Output *output, bool value);
extern void compact_integer_element(Output *output, int64_t value);
extern void compact_binary_element(Output *output, Bytes value);

extern void compact_varint(Output *output, uint64_t value);

#endif
