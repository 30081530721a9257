#include "parquet/write/extremes.h"

#include <math.h>

static Extreme
extreme_of(const void *value, size_t size)
{
	Extreme extreme = {.size = (uint8_t) smaller(size, MAX_EXTREME_SIZE)};

	extreme.is_exact = extreme.size == size;
	memcpy(extreme.bytes, value, extreme.size);
	return extreme;
}

#define DEFINE_INTEGER_FINDER(name, type)                                                          \
	static Extremes name(PlainValues values)                                                       \
	{                                                                                              \
		const type *numbers = (const type *) values.bytes.data;                                    \
		type min = numbers[0], max = numbers[0];                                                   \
                                                                                                   \
		for (size_t i = 1; i < values.count; i++)                                                  \
		{                                                                                          \
			min = numbers[i] < min ? numbers[i] : min;                                             \
			max = numbers[i] > max ? numbers[i] : max;                                             \
		}                                                                                          \
		return (Extremes){extreme_of(&(type){min}, sizeof(min)),                                   \
						  extreme_of(&(type){max}, sizeof(max))};                                  \
	}

DEFINE_INTEGER_FINDER(find_booleans, uint8_t)
DEFINE_INTEGER_FINDER(find_int32, int32_t)
DEFINE_INTEGER_FINDER(find_int64, int64_t)

static Extreme
real_extreme(const ParquetColumn *column, double value)
{
	float narrow = (float) value;

	return extreme_of(column->physical == PARQUET_FLOAT ? (void *) &narrow : (void *) &value,
					  column->width);
}

/* Bounds cannot speak of NaN, and some readers skip by them as if it were not there. */
static bool
find_reals(const ParquetColumn *column, PlainValues values, Extremes *extremes)
{
	double min = INFINITY, max = -INFINITY;

	for (size_t i = 0; i < values.count; i++)
	{
		double value = column->physical == PARQUET_FLOAT ? ((const float *) values.bytes.data)[i] :
														   ((const double *) values.bytes.data)[i];

		if (isnan(value))
			return false;
		min = value < min ? value : min;
		max = value > max ? value : max;
	}
	extremes->min = real_extreme(column, min == 0 ? -0.0 : min);
	extremes->max = real_extreme(column, max == 0 ? 0.0 : max);
	return true;
}

/* A decimal's first byte has the sign. */
static int
compare_bytes(const ParquetColumn *column, Bytes a, Bytes b)
{
	if (column->logical == LOGICAL_DECIMAL && a.data[0] != b.data[0])
		return (int8_t) a.data[0] - (int8_t) b.data[0];

	int order = memcmp(a.data, b.data, smaller(a.size, b.size));

	return order != 0 ? order : (a.size > b.size) - (a.size < b.size);
}

/* The first eight bytes as a number in the same order, which settles most comparisons. */
static inline uint64_t
prefix_of(Bytes value, uint64_t sign)
{
	uint64_t mask = value.size >= sizeof(uint64_t) ? UINT64_MAX : ~(UINT64_MAX >> 8 * value.size);

	return (__builtin_bswap64(load64(value.data)) & mask) ^ sign;
}

static bool
is_continuation(uint8_t byte)
{
	return (byte & 0xC0) == 0x80;
}

/* Text is cut between characters. */
static Extreme
shorten(const ParquetColumn *column, Bytes value)
{
	Extreme extreme = extreme_of(value.data, value.size);

	while (!extreme.is_exact && column->logical == LOGICAL_STRING && extreme.size > 0 &&
		   is_continuation(value.data[extreme.size]))
		extreme.size--;
	return extreme;
}

/* Makes a prefix greater than all that start with it. Text stays valid UTF-8. */
static bool
round_up(const ParquetColumn *column, Extreme *prefix)
{
	bool is_text = column->logical == LOGICAL_STRING;

	while (prefix->size > 0)
	{
		uint8_t *last = &prefix->bytes[prefix->size - 1];

		if (is_text ? *last != 0x7F && *last != 0xBF : *last != 0xFF)
		{
			++*last;
			return true;
		}
		do
			prefix->size--;
		while (is_text && prefix->size > 0 && is_continuation(prefix->bytes[prefix->size]));
	}
	return false;
}

static bool
find_bytes(const ParquetColumn *column, PlainValues values, Extremes *extremes)
{
	uint64_t sign = column->logical == LOGICAL_DECIMAL ? (uint64_t) 1 << 63 : 0;
	const uint8_t *next = values.bytes.data;
	Bytes min = plain_next(column, &next), max = min;
	uint64_t min_prefix = prefix_of(min, sign), max_prefix = min_prefix;

	for (size_t i = 1; i < values.count; i++)
	{
		Bytes value = plain_next(column, &next);
		uint64_t prefix = prefix_of(value, sign);

		/* A short value is all in its prefix and its size. */
		if (prefix < min_prefix ||
			(prefix == min_prefix &&
			 (value.size <= sizeof(prefix) ? value.size < min.size :
											 compare_bytes(column, value, min) < 0)))
		{
			min = value;
			min_prefix = prefix;
		}
		if (prefix > max_prefix ||
			(prefix == max_prefix &&
			 (value.size <= sizeof(prefix) ? value.size > max.size :
											 compare_bytes(column, value, max) > 0)))
		{
			max = value;
			max_prefix = prefix;
		}
	}
	*extremes = (Extremes){shorten(column, min), shorten(column, max)};
	return extremes->max.is_exact || round_up(column, &extremes->max);
}

bool
extremes_find(const ParquetColumn *column, PlainValues values, Extremes *extremes)
{
	switch (column->physical)
	{
		case PARQUET_BOOLEAN:
			*extremes = find_booleans(values);
			return true;
		case PARQUET_INT32:
			*extremes = find_int32(values);
			return true;
		case PARQUET_INT64:
			*extremes = find_int64(values);
			return true;
		case PARQUET_FLOAT:
		case PARQUET_DOUBLE:
			return find_reals(column, values, extremes);
		default:
			/* A bound must be a value of the type, and part of a document is not. */
			return column->logical != LOGICAL_JSON && find_bytes(column, values, extremes);
	}
}

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

int
extreme_compare(const ParquetColumn *column, const Extreme *a, const Extreme *b)
{
	switch (column->physical)
	{
		case PARQUET_INT32:
			return COMPARE((int32_t) load32(a->bytes), (int32_t) load32(b->bytes));
		case PARQUET_INT64:
			return COMPARE((int64_t) load64(a->bytes), (int64_t) load64(b->bytes));
		case PARQUET_FLOAT:
		case PARQUET_DOUBLE:
			return COMPARE(bytes_to_real(extreme_bytes(a)), bytes_to_real(extreme_bytes(b)));
		default:
			return compare_bytes(column, extreme_bytes(a), extreme_bytes(b));
	}
}
