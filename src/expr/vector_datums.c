/* Between vectors and PostgreSQL's datums, and from the forms that scans give. */
#include "expr/vector.h"

#include "catalog/pg_type.h"
#include "port/pg_bitutils.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"
#include "types/decimal.h"

static const Bytes empty_string = {(const uint8 *) "", 0};

ValueType
value_type(Oid type)
{
	int16 length;
	bool by_value;

	switch (getBaseType(type))
	{
		case FLOAT4OID:
			return (ValueType){VALUE_FLOAT4, sizeof(float4)};
		case FLOAT8OID:
			return (ValueType){VALUE_FLOAT8, sizeof(float8)};
		case NUMERICOID:
			return (ValueType){VALUE_NUMERIC, -1};
		case TEXTOID:
		case VARCHAROID:
		case BPCHAROID:
		case BYTEAOID:
			return (ValueType){VALUE_STRING, -1};
		default:
			get_typlenbyval(type, &length, &by_value);
			return (ValueType){by_value ? VALUE_WORD : VALUE_OTHER, length};
	}
}

static inline bool
is_present(const uint64 *present, int row)
{
	return present == NULL || bitmap_test(present, row);
}

Vector
vector_of_nulls(ValueType type, int count)
{
	return vector_from_datums(type, palloc0(count * sizeof(Datum)), bitmap_create(count, false),
							  count);
}

Vector
vector_repeat(ValueType type, Datum value, int count)
{
	Vector one = vector_from_datums(type, &value, NULL, 1);

	return vector_gather(&one, (RowList){palloc0(count * sizeof(uint32)), count});
}

static Vector
decimals_as_datums(const int128 *values, const uint8 *scales, const uint64 *present, int count)
{
	Datum *datums = palloc_values(Datum, count);

	for (int row = 0; row < count; row++)
		datums[row] = decimal_from_int128(values[row], scales[row], palloc(DECIMAL_INT128_SIZE));
	return (Vector){.form = VECTOR_DATUM, .values = datums, .present = present};
}

Vector
vector_from_decimals(const int128 *values, const uint8 *scales, const uint64 *present, int count)
{
	Vector result = {.form = VECTOR_INT64, .values = values, .present = present};
	int64 *narrow = palloc_values(int64, count);
	bool is_mixed = false;

	for (int row = 0; row < count; row++)
		result.scale = Max(result.scale, scales[row]);
	for (int row = 0; row < count; row++)
		is_mixed |= scales[row] != result.scale && is_present(present, row);
	if (is_mixed)
	{
		int128 *raised = palloc_values(int128, count);

		for (int row = 0; row < count; row++)
			if (__builtin_mul_overflow(values[row], decimal_power(result.scale - scales[row]),
									   &raised[row]))
				return decimals_as_datums(values, scales, present, count);
		result.values = values = raised;
		result.display_scales = scales;
	}

	for (int row = 0; row < count; row++)
	{
		narrow[row] = (int64) values[row];
		if (narrow[row] != values[row])
			result.form = VECTOR_INT128;
	}
	if (result.form == VECTOR_INT64)
		result.values = narrow;
	return result;
}

/* The usual case, in which all have one scale and fit 64 bits. */
static bool
read_like_numerics(const Datum *datums, int count, Vector *result)
{
	int64 *values = palloc0(count * sizeof(int64));
	int common_scale = -1;

	for (int row = 0; row < count; row++)
	{
		int scale;

		if (!is_present(result->present, row))
			continue;
		if (!decimal_to_int64(datums[row], &values[row], &scale) ||
			(scale != common_scale && common_scale >= 0))
			return false;
		common_scale = scale;
	}
	result->form = VECTOR_INT64;
	result->values = values;
	result->scale = Max(common_scale, 0);
	return true;
}

static Vector
read_numerics(const Datum *datums, const uint64 *present, int count)
{
	Vector result = {.form = VECTOR_DATUM, .values = datums, .present = present};

	if (read_like_numerics(datums, count, &result))
		return result;

	int128 *values = palloc0(count * sizeof(int128));
	uint8 *scales = palloc(count);

	for (int row = 0; row < count; row++)
	{
		int scale = 0;

		if (is_present(present, row) && !decimal_to_int128(datums[row], &values[row], &scale))
			return result;
		scales[row] = scale;
	}
	return vector_from_decimals(values, scales, present, count);
}

static Vector
read_strings(const Datum *datums, const uint64 *present, int count)
{
	Bytes *strings = palloc_values(Bytes, count);

	for (int row = 0; row < count; row++)
	{
		const char *value = DatumGetPointer(datums[row]);

		if (!is_present(present, row))
			strings[row] = empty_string;
		else if (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value))
			return (Vector){.form = VECTOR_DATUM, .values = datums, .present = present};
		else
			strings[row] = (Bytes){(const uint8 *) VARDATA_ANY(value), VARSIZE_ANY_EXHDR(value)};
	}
	return (Vector){.form = VECTOR_BYTES, .values = strings, .present = present};
}

Vector
vector_from_datums(ValueType type, const Datum *datums, const uint64 *present, int count)
{
	Vector result = {.form = VECTOR_DATUM, .values = datums, .present = present};

	if (type.kind == VALUE_NUMERIC)
		return read_numerics(datums, present, count);
	if (type.kind == VALUE_STRING)
		return read_strings(datums, present, count);
	if (type.kind == VALUE_WORD)
	{
		int64 *words = palloc_values(int64, count);
		int unused_bits = 64 - 8 * type.length;

		for (int row = 0; row < count; row++)
			words[row] = (int64) ((uint64) datums[row] << unused_bits) >> unused_bits;
		result.form = VECTOR_INT64;
		result.values = words;
	}
	else if (type.kind != VALUE_OTHER)
	{
		double *reals = palloc_values(double, count);

		for (int row = 0; row < count; row++)
			reals[row] = type.kind == VALUE_FLOAT4 ? DatumGetFloat4(datums[row]) :
													 DatumGetFloat8(datums[row]);
		result.form = VECTOR_DOUBLE;
		result.values = reals;
	}
	return result;
}

Datum
vector_datum(const Vector *vector, ValueType type, int row)
{
	uint32 index = vector->codes != NULL ? vector->codes[row] : (uint32) row;

	if (vector->form == VECTOR_DATUM || type.kind == VALUE_WORD)
		return ((const Datum *) vector->values)[index];
	if (vector->form == VECTOR_BYTES)
	{
		Bytes string = ((const Bytes *) vector->values)[index];

		return PointerGetDatum(cstring_to_text_with_len(bytes_chars(string), (int) string.size));
	}
	if (vector->form == VECTOR_DOUBLE)
	{
		double real = ((const double *) vector->values)[index];

		return type.kind == VALUE_FLOAT4 ? Float4GetDatum((float4) real) : Float8GetDatum(real);
	}

	int scale = vector_display_scale(vector, row);
	int128 value = vector_decimal(vector, row);

	return decimal_from_int128(
		scale == vector->scale ? value : value / decimal_power(vector->scale - scale), scale,
		palloc(DECIMAL_INT128_SIZE));
}

const Datum *
vector_to_datums(const Vector *vector, ValueType type, int count)
{
	if ((vector->form == VECTOR_DATUM || type.kind == VALUE_WORD) && vector->codes == NULL &&
		vector->present == NULL)
		return vector->values;

	Datum *datums = palloc_values(Datum, count);

	for (int row = 0; row < count; row++)
		datums[row] = !vector_is_present(vector, row) ? 0 :
					  vector->is_constant && row > 0  ? datums[0] :
														vector_datum(vector, type, row);
	return datums;
}

VECTORIZED static const int64 *
widen(const int32 *values, RowList rows)
{
	int64 *words = palloc_values(int64, rows.count);

	if (rows.rows == NULL)
		for (int i = 0; i < rows.count; i++)
			words[i] = values[i];
	else
		for (int i = 0; i < rows.count; i++)
			words[i] = values[rows.rows[i]];
	return words;
}

/* Overwrites what a scan left at NULLs, in a copy. */
static pg_attribute_always_inline const void *
blank_nulls(const void *values, Size size, const void *blank, const uint64 *present, int count)
{
	if (present == NULL)
		return values;

	char *copy = memcpy(palloc(count * size), values, count * size);
	RowList nulls = row_list_keep(all_rows(count), present, false);

	FOR_EACH_ROW(row, nulls, memcpy(copy + row * size, blank, size));
	return copy;
}

/* -1 if all are NULL. */
static int
first_present(const uint64 *present, int count)
{
	for (int word = 0; word < BITMAP_WORDS(count); word++)
		if (present[word] != 0)
		{
			int row = word * 64 + pg_rightmost_one_pos64(present[word]);

			return row < count ? row : -1;
		}
	return -1;
}

static Vector
narrow_numerics(Vector numerics, int count)
{
	const int128 *values = numerics.values;
	int64 *words = palloc_values(int64, count);

	for (int row = 0; row < count; row++)
		if ((words[row] = (int64) values[row]) != values[row])
			return numerics;
	numerics.form = VECTOR_INT64;
	numerics.values = words;
	return numerics;
}

/* A column may declare more decimals than an integer form can have. */
static Vector
numerics_as_datums(const Vector *numerics, int count)
{
	Datum *datums = palloc_values(Datum, count);

	for (int row = 0; row < count; row++)
		datums[row] = decimal_from_int128(vector_decimal(numerics, row), numerics->scale,
										  palloc(DECIMAL_INT128_SIZE));
	return (Vector){.form = VECTOR_DATUM, .values = datums, .present = numerics->present};
}

static Vector
import_values(const Vector *column, ValueType type, int first, RowList rows, const uint64 *present)
{
	static const int128 zero;
	Size size = column->form == VECTOR_BYTES || column->form == VECTOR_INT128 ? 16 : 8;
	Vector result = {.form = column->form, .scale = column->scale};

	if (column->form == VECTOR_INT32)
	{
		result.form = VECTOR_INT64;
		result.values = widen((const int32 *) column->values + first, rows);
	}
	else
	{
		result.values = (const char *) column->values + first * size;
		result = vector_gather(&result, rows);
	}
	if (column->form == VECTOR_DATUM)
		return vector_from_datums(type, result.values, present, rows.count);

	result.present = present;
	if (column->form == VECTOR_BYTES)
		result.values =
			blank_nulls(result.values, sizeof(Bytes), &empty_string, present, rows.count);
	else if (size == sizeof(int64))
		result.values = blank_nulls(result.values, sizeof(int64), &zero, present, rows.count);
	else
		result.values = blank_nulls(result.values, sizeof(int128), &zero, present, rows.count);
	if (type.kind == VALUE_NUMERIC && result.scale > DECIMAL_INT128_SCALE)
		return numerics_as_datums(&result, rows.count);
	return result.form == VECTOR_INT128 ? narrow_numerics(result, rows.count) : result;
}

Vector
vector_import(const Vector *column, ValueType type, int first, RowList rows)
{
	const uint64 *present = bitmap_gather(column->present, first, rows);
	RowList codes;

	if (column->codes == NULL)
		return import_values(column, type, first, rows, present);

	codes = row_list_pick((RowList){column->codes + first, rows.count}, rows);
	if (present != NULL)
	{
		int row = first_present(present, rows.count);

		if (row < 0)
			return vector_of_nulls(type, rows.count);
		codes.rows = blank_nulls(codes.rows, sizeof(uint32), &codes.rows[row], present, rows.count);
	}
	if (type.kind != VALUE_OTHER && column->form != VECTOR_BYTES)
		return import_values(column, type, 0, codes, present);
	return (Vector){.form = column->form,
					.values = column->values,
					.present = present,
					.codes = codes.rows,
					.dictionary_size = column->dictionary_size,
					.dictionary_id = column->dictionary_id};
}
