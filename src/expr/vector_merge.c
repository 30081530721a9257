/* Puts together the values that different ways of evaluation gave to different rows. */
#include "expr/vector.h"

#include "types/decimal.h"

/* The value is that of the part's entry i. */
#define SCATTER(type, to, part, value)                                                             \
	do                                                                                             \
	{                                                                                              \
		const RowList targets = (part)->rows;                                                      \
		int i = 0;                                                                                 \
                                                                                                   \
		FOR_EACH_ROW(row, targets, (((type *) (to))[row] = (value), i++));                         \
	} while (0)

static const uint64 *
merge_presence(const VectorPart *parts, int part_count, int count)
{
	uint8 flags[BATCH_ROWS];

	memset(flags, 0, TYPEALIGN(64, count));
	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		const uint64 *present = part->vector.present;

		if (present == NULL)
			SCATTER(uint8, flags, part, 1);
		else
			SCATTER(uint8, flags, part, bitmap_test(present, i));
	}
	return memchr(flags, 0, count) != NULL ? bitmap_from_flags(flags, count) : NULL;
}

static void
merge_datums(ValueType type, const VectorPart *parts, int part_count, int count, Vector *result)
{
	Datum *values = palloc0(count * sizeof(Datum));

	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		const Datum *datums = vector_to_datums(&part->vector, type, part->rows.count);

		SCATTER(Datum, values, part, datums[i]);
	}
	*result = vector_from_datums(type, values, result->present, count);
}

static void
merge_strings(const VectorPart *parts, int part_count, int count, Vector *result)
{
	Bytes *values = palloc_values(Bytes, count);

	for (int row = 0; row < count; row++)
		values[row] = bytes_of("");
	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		const Bytes *strings = vector_flatten(&part->vector, part->rows.count).values;

		SCATTER(Bytes, values, part, strings[i]);
	}
	result->form = VECTOR_BYTES;
	result->values = values;
}

/* Serves all values of 64 bits. False if a numeric outgrows them at the common scale. */
static bool
merge_words(const VectorPart *parts, int part_count, int count, Vector *result)
{
	int64 *values = palloc0(count * sizeof(int64));
	bool overflows = false;

	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		const int64 *words = part->vector.values;
		int raise = result->scale - part->vector.scale;

		if (part->vector.form == VECTOR_INT128 || raise > DECIMAL_INT64_SCALE)
			return false;

		int64 factor = decimal_powers[raise];
		int64 raised = 0;

		if (raise == 0)
			SCATTER(int64, values, part, words[i]);
		else if (part->vector.is_constant)
		{
			overflows |= __builtin_mul_overflow(words[0], factor, &raised);
			SCATTER(int64, values, part, raised);
		}
		else
			SCATTER(int64, values, part,
					(overflows |= __builtin_mul_overflow(words[i], factor, &raised), raised));
	}
	result->values = values;
	return !overflows;
}

static bool
merge_wide_numerics(const VectorPart *parts, int part_count, int count, Vector *result)
{
	int128 *values = palloc0(count * sizeof(int128));
	bool overflows = false;

	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		int128 factor = decimal_power(result->scale - part->vector.scale);

		for (int i = 0; i < part->rows.count; i++)
			overflows |= __builtin_mul_overflow(vector_decimal(&part->vector, i), factor,
												&values[row_at(part->rows, i)]);
	}
	result->form = VECTOR_INT128;
	result->values = values;
	return !overflows;
}

static bool
merge_numerics(const VectorPart *parts, int part_count, int count, Vector *result)
{
	bool is_mixed = false;

	for (const VectorPart *part = parts; part < parts + part_count; part++)
	{
		is_mixed |=
			part->vector.display_scales != NULL || part->vector.scale != parts->vector.scale;
		result->scale = Max(result->scale, part->vector.scale);
	}
	if (is_mixed)
	{
		uint8 *scales = palloc0(count);

		for (const VectorPart *part = parts; part < parts + part_count; part++)
		{
			const uint8 *own = part->vector.display_scales;
			uint8 common = part->vector.scale;

			SCATTER(uint8, scales, part, own != NULL ? own[i] : common);
		}
		result->display_scales = scales;
	}
	return merge_words(parts, part_count, count, result) ||
		   merge_wide_numerics(parts, part_count, count, result);
}

Vector
vector_merge(ValueType type, const VectorPart *parts, int part_count, int count)
{
	Vector result = {.form = VECTOR_INT64, .present = merge_presence(parts, part_count, count)};
	bool needs_datums = type.kind == VALUE_OTHER;

	for (int i = 0; i < part_count; i++)
		needs_datums |= parts[i].vector.form == VECTOR_DATUM;

	if (needs_datums ||
		(type.kind == VALUE_NUMERIC && !merge_numerics(parts, part_count, count, &result)))
		merge_datums(type, parts, part_count, count, &result);
	else if (type.kind == VALUE_STRING)
		merge_strings(parts, part_count, count, &result);
	else if (type.kind != VALUE_NUMERIC)
	{
		result.form = type.kind == VALUE_WORD ? VECTOR_INT64 : VECTOR_DOUBLE;
		merge_words(parts, part_count, count, &result);
	}
	return result;
}
