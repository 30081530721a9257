/* Cells from which a value comes back exactly as it was. */
#include "engine/cells.h"

#include "access/detoast.h"
#include "utils/datum.h"

#include "pg/compat.h"
#include "types/decimal.h"

CellKind
value_cell_kind(ValueType type)
{
	if (type.kind >= VALUE_NUMERIC)
		return CELL_TAGGED;
	return type.kind == VALUE_WORD && type.length <= 4 ? CELL_32 : CELL_64;
}

static Cells
string_cells(const Vector *vector, int count)
{
	const Bytes *strings = vector->values;
	int64 *words = palloc_values(int64, count);
	bool has_long = false;

	for (int row = 0; row < count; row++)
	{
		words[row] = string_word(strings[row]);
		has_long |= strings[row].size > LONGEST_INLINE;
	}
	return (Cells){words, has_long ? strings : NULL, vector->present};
}

/* False unless all have one display scale, and fit. */
static bool
inline_numerics(const Vector *vector, int count, int64 *words)
{
	const int64 *values = vector->values;
	uint64 excess = 0;

	if (vector->form != VECTOR_INT64 || vector->display_scales != NULL)
		return false;
	for (int row = 0; row < count; row++)
	{
		words[row] = inline_numeric(values[row], vector->scale);
		excess |= ((uint64) values[row] + (UINT64CONST(1) << 55)) >> 56;
	}
	return excess == 0;
}

static bool
inline_decimal(const Vector *vector, int row, int64 *word)
{
	int scale = vector_display_scale(vector, row);
	int128 value = vector_decimal(vector, row);

	if (scale != vector->scale)
		value /= decimal_power(vector->scale - scale);
	*word = inline_numeric((int64) value, scale);
	return fits_inline(value);
}

/* A pointer to this process's memory would mean nothing later, or to another process. */
static Bytes
datum_bytes(Datum datum, ValueType type)
{
	struct varlena *value = (struct varlena *) DatumGetPointer(datum);

	if (type.length == -1 && VARATT_IS_EXTERNAL(value) && !VARATT_IS_EXTERNAL_ONDISK(value))
		value = detoast_external_attr(value);
	return (Bytes){(const uint8 *) value, datumGetSize(PointerGetDatum(value), false, type.length)};
}

Cells
value_cells(const Vector *vector, ValueType type, int count)
{
	Vector flat = vector_flatten(vector, count);

	if (type.kind < VALUE_NUMERIC)
		return (Cells){.words = flat.values, .present = flat.present};
	if (flat.form == VECTOR_BYTES)
		return string_cells(&flat, count);

	int64 *words = palloc_values(int64, count);

	if (inline_numerics(&flat, count, words))
		return (Cells){.words = words, .present = flat.present};

	Bytes *tails = palloc_values(Bytes, count);

	for (int row = 0; row < count; row++)
		if (!vector_is_present(&flat, row))
			words[row] = 0;
		else if (flat.form == VECTOR_DATUM || !inline_decimal(&flat, row, &words[row]))
		{
			words[row] = TAG_DATUM;
			tails[row] = datum_bytes(vector_datum(&flat, type, row), type);
		}
	return (Cells){words, tails, flat.present};
}

static Cells
read_words(const RowLayout *layout, int column, uint8 *const *rows, int count)
{
	int64 *words = palloc_values(int64, count);
	uint64 *present = palloc_values(uint64, BITMAP_WORDS(count));
	bool has_nulls = rows_read(&layout->columns[column], rows, count, words, present);

	return (Cells){.words = words, .present = has_nulls ? present : NULL};
}

Cells
read_cells(const RowLayout *layout, int column, uint8 *const *rows, int count)
{
	Cells cells = read_words(layout, column, rows, count);
	Bytes *tails = NULL;

	for (int row = 0; layout->columns[column].kind == CELL_TAGGED && row < count; row++)
		if ((uint8) cells.words[row] >= TAG_TAIL)
		{
			if (tails == NULL)
				tails = palloc_values(Bytes, count);
			tails[row] = row_tail_value(layout, column, rows[row]);
		}
	cells.tails = tails;
	return cells;
}

static Vector
read_datums(const RowLayout *layout, int column, ValueType type, uint8 *const *rows, Cells cells,
			int count)
{
	Datum *datums = palloc_values(Datum, count);

	for (int row = 0; row < count; row++)
	{
		uint8 tag = (uint8) cells.words[row];

		if (cells.present != NULL && !bitmap_test(cells.present, row))
			datums[row] = 0;
		else if (tag == TAG_DATUM)
			datums[row] = PointerGetDatum(row_tail_value(layout, column, rows[row]).data);
		else if (type.kind == VALUE_NUMERIC)
			datums[row] =
				decimal_from_int128(cells.words[row] >> 8, tag, palloc(DECIMAL_INT128_SIZE));
		else
			datums[row] = vector_datum(
				&(Vector){.form = VECTOR_BYTES,
						  .values = (Bytes[]){string_in_row(layout, column, rows[row])}},
				type, 0);
	}
	return vector_from_datums(type, datums, cells.present, count);
}

static Vector
read_numerics(Cells cells, int count)
{
	int64 *values = palloc_values(int64, count);
	uint8 scale = 0;
	bool is_mixed = false;

	for (int row = 0; row < count; row++)
	{
		values[row] = cells.words[row] >> 8;
		scale = Max(scale, (uint8) cells.words[row]);
	}
	for (int row = 0; row < count; row++)
		is_mixed |= (uint8) cells.words[row] != scale &&
					(cells.present == NULL || bitmap_test(cells.present, row));
	if (!is_mixed)
		return (Vector){
			.form = VECTOR_INT64, .scale = scale, .values = values, .present = cells.present};

	int128 *wide = palloc_values(int128, count);
	uint8 *scales = palloc(count);

	for (int row = 0; row < count; row++)
	{
		wide[row] = values[row];
		scales[row] = (uint8) cells.words[row];
	}
	return vector_from_decimals(wide, scales, cells.present, count);
}

Vector
read_values(const RowLayout *layout, int column, ValueType type, uint8 *const *rows, int count)
{
	Cells cells = read_words(layout, column, rows, count);
	bool has_datums = type.kind == VALUE_OTHER;

	if (type.kind < VALUE_NUMERIC)
		return (Vector){.form = type.kind == VALUE_WORD ? VECTOR_INT64 : VECTOR_DOUBLE,
						.values = cells.words,
						.present = cells.present};
	for (int row = 0; row < count; row++)
		has_datums |= (uint8) cells.words[row] == TAG_DATUM;
	if (has_datums)
		return read_datums(layout, column, type, rows, cells, count);
	if (type.kind == VALUE_NUMERIC)
		return read_numerics(cells, count);

	Bytes *strings = palloc_values(Bytes, count);

	for (int row = 0; row < count; row++)
		strings[row] = string_in_row(layout, column, rows[row]);
	return (Vector){.form = VECTOR_BYTES, .values = strings, .present = cells.present};
}

VECTORIZED void
words_widen_range(const int64 *words, const uint64 *present, int count, int64 *lowest,
				  int64 *highest)
{
	int64 least = *lowest;
	int64 most = *highest;

	if (present == NULL)
		for (int row = 0; row < count; row++)
		{
			least = Min(least, words[row]);
			most = Max(most, words[row]);
		}
	else
		for (int row = 0; row < count; row++)
			if (bitmap_test(present, row))
			{
				least = Min(least, words[row]);
				most = Max(most, words[row]);
			}
	*lowest = least;
	*highest = most;
}
