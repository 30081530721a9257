/* The order of stored rows, whose key cells are the sort keys. */
#ifndef SIEVE_ENGINE_SORT_ORDER_H
#define SIEVE_ENGINE_SORT_ORDER_H

#include "engine/row_format.h"
#include "nodes/plannodes.h"
#include "types/traits.h"
#include "utils/sortsupport.h"

typedef struct OrderKey
{
	CompareMethod method;
	ValueType type;
	Oid sort_operator;
	Oid collation; /* "C" wherever the bytes decide */
	bool descending;
	bool nulls_first;
	SortSupportData support;
} OrderKey;

typedef struct RowOrder
{
	const RowLayout *layout;
	OrderKey *keys;
	int key_count;
} RowOrder;

/* order.c. Only types whose comparison cannot fail, since other pairs meet than in PostgreSQL. */
extern bool order_key_is_supported(Oid type, Oid sort_operator, Oid collation);
/* Sets the format's keys too. Its columns are set, and it has not been arranged. */
extern RowOrder row_order_create(const Sort *sort, RowFormat *format);
extern void order_key_prepare(const OrderKey *key, SortSupport support, bool abbreviates);
/* Returns the first key that differs, or key_count, and sets the sign of a - b. */
extern int row_order_difference(const RowOrder *order, const uint8 *a, const uint8 *b, int *sign);

/*
 * codes.c. Gives each listed row a number, at codes[its index], that is in the key's order and
 * equal just for equal values. Returns how many bits the numbers take, or -1 if they would have to
 * come from sorting the key's values and "may_rank" is false.
 */
extern int order_codes(const RowOrder *order, int key, uint8 *const *rows, RowList picks,
					   bool may_rank, uint64 *codes);

/* radix.c. It needs about SORT_BYTES_PER_ROW of the current memory context for each row. */
#define SORT_BYTES_PER_ROW 48
#define MOST_SORTED_ROWS (1 << 23)
extern void sort_rows(const RowOrder *order, uint8 **rows, int count);

static inline int
row_order_compare(const RowOrder *order, const uint8 *a, const uint8 *b)
{
	int sign;

	row_order_difference(order, a, b, &sign);
	return sign;
}

/* A double's bits as an integer in PostgreSQL's order of floats. */
static inline int64
ordered_float(int64 bits)
{
	int64 infinity = INT64CONST(0x7FF) << 52;
	int64 magnitude = bits & PG_INT64_MAX;

	return magnitude > infinity ? infinity + 1 : bits < 0 ? -magnitude : magnitude;
}

#endif
