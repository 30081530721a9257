#include <limits.h>
#include <math.h>
#include <stdlib.h>

#include "parquet/format.h"
#include "parquet/trust.h"
#include "parquet/vector.h"

enum
{
	WRONG_FLOAT_BOUNDS = 1 << 0,
	WRONG_UNSIGNED_BOUNDS = 1 << 1,
	WRONG_WIDE_DECIMAL_BOUNDS = 1 << 2, /* those stored as bytes */
	WRONG_BYTES_BOUNDS = 1 << 3,
	WRONG_DICTIONARY_BOUNDS = 1 << 4,
	WRONG_NULL_COUNTS = 1 << 5,
	SHORT_CHUNK_SIZES = 1 << 6,
	/* Follows the type's order in min_value and max_value even where it does not say so. */
	ORDERS_BY_TYPE = 1 << 7,
	ONE_PAGE_A_CHUNK = 1 << 8,
	WRONG_CATEGORY_STATISTICS = 1 << 9, /* of strings that were an Arrow dictionary array */
	WRONG_DECIMAL_BOUNDS = 1 << 10,
	WRONG_VARYING_DECIMAL_BOUNDS = 1 << 11, /* those stored as BYTE_ARRAY */
	WRONG_HALF_FLOAT_BOUNDS = 1 << 12,
	WRONG_BOUNDS = 1 << 13,
	STORES_NAT = 1 << 14,
	PREDATES_SPARK3 = 1 << 15,
	COMPRESSES_EVERY_PAGE = 1 << 16,	/* whatever the page's header says */
	BOUNDS_IN_MILLISECONDS = 1 << 17,	/* of timestamps, whatever their unit */
	INDEXES_VALUES_AS_ROWS = 1 << 18,	/* in the offset index of a list */
	MERGES_PREFIXES_AS_EQUAL = 1 << 19, /* when it makes a chunk's bounds of its pages' */
};

#define EVERY_VERSION LONG_MAX

/* An offset index that is shorter has room for only one page. */
#define SMALLEST_INDEX_OF_TWO_PAGES 17

#define SIGNED_COMPARISON (WRONG_UNSIGNED_BOUNDS | WRONG_WIDE_DECIMAL_BOUNDS | WRONG_BYTES_BOUNDS)

/* The numbers are those of issues in each writer's own tracker. */
static const struct
{
	const char *name; /* the first word of created_by */
	long before_version;
	WriterTraits traits;
} writers[] = {
	/*
	 * Calls pages with NaN NULL, merges bounds as if signed (15323, 29347), miscounts (29321), and
	 * kept "9" as the maximum though a later page had "99" (25886). It gives no version.
	 */
	{"Polars", EVERY_VERSION,
	 WRONG_FLOAT_BOUNDS | WRONG_UNSIGNED_BOUNDS | WRONG_WIDE_DECIMAL_BOUNDS | WRONG_NULL_COUNTS |
		 MERGES_PREFIXES_AS_EQUAL | ORDERS_BY_TYPE},
	/* Polars' earlier writer, which gives no version, lost the maximum of integers too (7842). */
	{"Arrow2", EVERY_VERSION, WRONG_BOUNDS | WRONG_NULL_COUNTS},

	/* Takes a category's bounds in the order of its categories. */
	{"fastparquet-python", EVERY_VERSION, WRONG_DICTIONARY_BOUNDS | STORES_NAT},

	/* PARQUET-251 and 686; a page that starts with NaN is left out of the bounds (1246). */
	{"parquet-mr", WRITER_VERSION(1, 10, 0), SIGNED_COMPARISON | WRONG_FLOAT_BOUNDS},
	/* Counts too few NULLs, as StarRocks (78329) and Doris (67573) found. */
	{"parquet-mr", WRITER_VERSION(1, 10, 0), WRONG_NULL_COUNTS},
	/* Leaves the dictionary page's header out of the chunk's size. */
	{"parquet-mr", WRITER_VERSION(1, 2, 9), SHORT_CHUNK_SIZES},
	{"parquet-mr", WRITER_VERSION(1, 11, 0), PREDATES_SPARK3},

	/* Arrow has called itself parquet-cpp-arrow since version 4. */
	{"parquet-cpp", WRITER_VERSION(1, 3, 0), SIGNED_COMPARISON},
	{"parquet-cpp", WRITER_VERSION(1, 4, 0), WRONG_FLOAT_BOUNDS},
	{"parquet-cpp", EVERY_VERSION, WRONG_WIDE_DECIMAL_BOUNDS | WRONG_CATEGORY_STATISTICS},
	/* Marks pages of version 2 as not compressed (ARROW-10353). */
	{"parquet-cpp", EVERY_VERSION, COMPRESSES_EVERY_PAGE},
	{"parquet-cpp-arrow", WRITER_VERSION(4, 0, 0), WRONG_WIDE_DECIMAL_BOUNDS},
	/* Counts no NULLs (ARROW-12513), and then only looks at the first array (15042). */
	{"parquet-cpp-arrow", WRITER_VERSION(11, 0, 0), WRONG_CATEGORY_STATISTICS},

	/* NaN (256) and strings (641); NULLs and pages (306, 2015, 2046); cut bounds (5075). */
	{"parquet-rs", WRITER_VERSION(5, 2, 0), WRONG_FLOAT_BOUNDS | WRONG_BYTES_BOUNDS},
	{"parquet-rs", WRITER_VERSION(19, 0, 0), WRONG_NULL_COUNTS},
	{"parquet-rs", WRITER_VERSION(30, 0, 0), WRONG_UNSIGNED_BOUNDS},
	{"parquet-rs", WRITER_VERSION(50, 0, 0), WRONG_WIDE_DECIMAL_BOUNDS | WRONG_HALF_FLOAT_BOUNDS},
	/* Compares them as unsigned bytes (10860, 11073). */
	{"parquet-rs", EVERY_VERSION, WRONG_VARYING_DECIMAL_BOUNDS | ORDERS_BY_TYPE},

	{"DuckDB", WRITER_VERSION(1, 0, 0), WRONG_UNSIGNED_BOUNDS | WRONG_NULL_COUNTS},
	{"DuckDB", EVERY_VERSION, ORDERS_BY_TYPE | ONE_PAGE_A_CHUNK},

	/* Compared decimals as unsigned (83754). */
	{"ClickHouse", WRITER_VERSION(25, 9, 0), WRONG_DECIMAL_BOUNDS},
	/* Stores a decimal's bounds as floating-point numbers (38). */
	{"hyparquet", EVERY_VERSION, WRONG_DECIMAL_BOUNDS},
	/* Kept bounds in a buffer that the next page overwrote (54). */
	{"github.com/segmentio/parquet-go", EVERY_VERSION,
	 WRONG_BYTES_BOUNDS | WRONG_WIDE_DECIMAL_BOUNDS},
	{"github.com/parquet-go/parquet-go", WRITER_VERSION(0, 20, 0),
	 WRONG_BYTES_BOUNDS | WRONG_WIDE_DECIMAL_BOUNDS},
	/* Let NaN into the bounds (459). */
	{"github.com/segmentio/parquet-go", EVERY_VERSION, WRONG_FLOAT_BOUNDS},
	{"github.com/parquet-go/parquet-go", WRITER_VERSION(0, 28, 0), WRONG_FLOAT_BOUNDS},
	/*
	 * Two libraries of this name give no version. Fraugster's miscounts (69). In Xitongsys's a NaN
	 * resets the bounds, and a page's first row is the number of values before it.
	 */
	{"parquet-go", WRITER_VERSION(1, 0, 0),
	 WRONG_NULL_COUNTS | WRONG_FLOAT_BOUNDS | INDEXES_VALUES_AS_ROWS},
	/* Arrow's: unsigned numbers among NULLs (209), and bounds in a buffer that was freed (917). */
	{"parquet-go", WRITER_VERSION(18, 1, 0), WRONG_UNSIGNED_BOUNDS},
	{"parquet-go", WRITER_VERSION(18, 7, 0),
	 WRONG_BYTES_BOUNDS | WRONG_WIDE_DECIMAL_BOUNDS | WRONG_HALF_FLOAT_BOUNDS},

	/* Its ParquetPlainEncoder heeds the unit in values, but not in statistics. */
	{"Parquet.Net", EVERY_VERSION, BOUNDS_IN_MILLISECONDS},
	/* NaN (6542). */
	{"impala", WRITER_VERSION(3, 0, 0), WRONG_FLOAT_BOUNDS},
};

long
writer_parse_version(const char *text)
{
	long version = 0;

	text += *text == 'v';
	for (int part = 0; part < 3; part++)
	{
		char *end;

		version = version * 1000 + (long) smaller(strtoul(text, &end, 10), 999);
		text = *end == '.' ? end + 1 : "";
	}
	return version;
}

WriterTraits
writer_traits(const char *created_by)
{
	size_t length = strcspn(created_by, " ");
	const char *text = strstr(created_by, " version ");
	/* A writer that gives no version counts as the oldest. */
	long version = text != NULL ? writer_parse_version(text + strlen(" version ")) : 0;
	WriterTraits traits = 0;

	for (size_t i = 0; i < LENGTH_OF(writers); i++)
		if (strncmp(created_by, writers[i].name, length) == 0 && writers[i].name[length] == '\0' &&
			version < writers[i].before_version)
			traits |= writers[i].traits;
	return traits;
}

bool
writer_predates_spark3(WriterTraits traits)
{
	return (traits & PREDATES_SPARK3) != 0;
}

uint64_t
writer_chunk_slack(WriterTraits traits)
{
	return traits & SHORT_CHUNK_SIZES ? 100 : 0;
}

bool
writer_makes_one_page(WriterTraits traits, const ParquetChunk *chunk)
{
	return chunk->data_pages < 0 ? (traits & ONE_PAGE_A_CHUNK) != 0 : chunk->data_pages == 1;
}

static bool
may_have_several_pages(const ParquetChunk *chunk)
{
	return chunk->offset_index.length == 0 ||
		   chunk->offset_index.length >= SMALLEST_INDEX_OF_TWO_PAGES;
}

void
distrust_chunk(WriterTraits traits, const ParquetColumn *column, ParquetChunk *chunk)
{
	bool may_be_category = column->physical == PARQUET_BYTE_ARRAY && !column->is_never_category &&
						   (traits & WRONG_CATEGORY_STATISTICS) != 0;

	chunk->compresses_every_page = (traits & COMPRESSES_EVERY_PAGE) != 0;
	if ((traits & INDEXES_VALUES_AS_ROWS) != 0 && column->max_repetition > 0)
		chunk->offset_index = chunk->column_index = (ParquetSpan){0};
	if ((traits & MERGES_PREFIXES_AS_EQUAL) != 0 && column->physical == PARQUET_BYTE_ARRAY &&
		may_have_several_pages(chunk))
		chunk->statistics.min = chunk->statistics.max = (Bytes){0};
	if ((chunk->encodings & DICTIONARY_ENCODINGS) == 0)
		return;
	if (may_be_category)
		chunk->statistics.null_count = -1;
	if (may_be_category || (traits & WRONG_DICTIONARY_BOUNDS) != 0)
		chunk->statistics.min = chunk->statistics.max = (Bytes){0};
}

static bool
is_bytes(const ParquetColumn *column)
{
	return column->physical == PARQUET_BYTE_ARRAY || column->physical == PARQUET_FIXED_BYTES;
}

static bool
is_float(const ParquetColumn *column)
{
	return column->physical == PARQUET_FLOAT || column->physical == PARQUET_DOUBLE ||
		   column->logical == LOGICAL_FLOAT16;
}

/* Is the column's order other than that of signed numbers, which every writer gets right? */
static bool
has_own_order(const ParquetColumn *column)
{
	return is_bytes(column) || (column->is_unsigned && column->bit_width >= 32);
}

static WriterTraits
defects_that_apply(const ParquetColumn *column)
{
	WriterTraits defects = WRONG_BOUNDS | (is_float(column) ? WRONG_FLOAT_BOUNDS : 0);

	if (column->logical == LOGICAL_FLOAT16)
		defects |= WRONG_HALF_FLOAT_BOUNDS;
	if (column->logical == LOGICAL_TIMESTAMP && column->unit != PARQUET_MILLISECONDS)
		defects |= BOUNDS_IN_MILLISECONDS;
	if (column->logical == LOGICAL_DECIMAL)
		return defects | WRONG_DECIMAL_BOUNDS | (is_bytes(column) ? WRONG_WIDE_DECIMAL_BOUNDS : 0) |
			   (column->physical == PARQUET_BYTE_ARRAY ? WRONG_VARYING_DECIMAL_BOUNDS : 0);
	if (is_bytes(column))
		return defects | WRONG_BYTES_BOUNDS;
	return defects | (has_own_order(column) ? WRONG_UNSIGNED_BOUNDS : 0);
}

static const char *
reason_to_distrust(WriterTraits traits, int order, const ParquetColumn *column)
{
	if (column->physical == PARQUET_INT96 || column->logical == LOGICAL_INTERVAL ||
		column->logical == LOGICAL_NULL || column->logical == LOGICAL_OTHER)
		return "the type has no defined order";
	if (traits & defects_that_apply(column))
		return "this writer's bounds for the type are known to be wrong";
	if (order == ORDER_UNSTATED)
		return has_own_order(column) && !(traits & ORDERS_BY_TYPE) ?
				   "the file does not state the column's order" :
				   NULL;
	if (order == ORDER_BY_TYPE || (order == ORDER_IEEE_TOTAL && is_float(column)))
		return NULL;
	return "the column's order is unknown";
}

static bool
may_be_pandas_time(const ParquetColumn *column)
{
	return column->physical == PARQUET_INT96 ||
		   (column->physical == PARQUET_INT64 &&
			(column->logical == LOGICAL_TIMESTAMP || column->logical == LOGICAL_TIME));
}

void
trust_column(WriterTraits traits, int order, ParquetColumn *column)
{
	column->bounds_distrust = reason_to_distrust(traits, order, column);
	column->trusts_page_bounds = column->bounds_distrust == NULL;
	column->trusts_old_bounds = column->bounds_distrust == NULL && !has_own_order(column);
	column->has_nat =
		(traits & STORES_NAT) != 0 && column->max_definition == 0 && may_be_pandas_time(column);
	column->trusts_null_counts = !(traits & WRONG_NULL_COUNTS) && !column->has_nat;
}

/* A number in the bound's order: the value itself, except for a FLOAT16. */
static double
float_rank(const ParquetColumn *column, const uint8_t *bound)
{
	if (column->physical == PARQUET_FLOAT)
	{
		float value;

		memcpy(&value, bound, sizeof(value));
		return value;
	}
	if (column->physical == PARQUET_DOUBLE)
	{
		double value;

		memcpy(&value, bound, sizeof(value));
		return value;
	}

	int magnitude = (bound[1] & 0x7F) << 8 | bound[0];

	if (magnitude > 0x7C00)
		return NAN;
	return bound[1] & 0x80 ? -magnitude : magnitude;
}

/* Byte i of a big-endian two's complement number, once it is extended to the given length. */
static uint8_t
extended_byte(const Bytes *number, uint32_t length, uint32_t i)
{
	uint32_t missing = length - number->size;

	if (i >= missing)
		return number->data[i - missing];
	return number->data[0] & 0x80 ? 0xFF : 0;
}

static bool
decimal_is_above(const Bytes *a, const Bytes *b)
{
	uint32_t length = (uint32_t) larger(a->size, b->size);

	for (uint32_t i = 0; i < length; i++)
	{
		int sign = i == 0 ? 0x80 : 0;
		int difference =
			(extended_byte(a, length, i) ^ sign) - (extended_byte(b, length, i) ^ sign);

		if (difference != 0)
			return difference > 0;
	}
	return false;
}

static bool
is_above(const ParquetColumn *column, const Bytes *a, const Bytes *b)
{
	int order;

	if (is_float(column))
		return float_rank(column, a->data) > float_rank(column, b->data);
	if (parquet_column_is_integer(column) || column->julian_zone != NULL)
	{
		int64_t first, second;

		parquet_widen(column, a->data, 1, &first);
		parquet_widen(column, b->data, 1, &second);
		return first > second;
	}
	if (column->physical == PARQUET_INT64)
		return load64(a->data) > load64(b->data);
	if (column->logical == LOGICAL_DECIMAL)
		return decimal_is_above(a, b);
	order = memcmp(a->data, b->data, smaller(a->size, b->size));
	return order > 0 || (order == 0 && a->size > b->size);
}

static bool
is_plausible(const ParquetColumn *column, const Bytes *bound)
{
	if (bound->data == NULL)
		return true;
	if (column->physical == PARQUET_BYTE_ARRAY)
		return bound->size > 0 || column->logical != LOGICAL_DECIMAL;
	if (bound->size != column->width)
		return false;
	if (column->physical == PARQUET_BOOLEAN)
		return bound->data[0] <= 1;
	return !is_float(column) || !isnan(float_rank(column, bound->data));
}

/* One bad bound discredits the other: a writer that kept a NaN compared other values with it. */
void
discard_implausible_bounds(const ParquetColumn *column, ParquetStatistics *statistics)
{
	Bytes *min = &statistics->min;
	Bytes *max = &statistics->max;

	if (!is_plausible(column, min) || !is_plausible(column, max) ||
		(min->data != NULL && max->data != NULL && is_above(column, min, max)))
		*min = *max = (Bytes){0};
}
