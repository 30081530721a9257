/* Finishes the aggregates of integers and numerics, with the digits that PostgreSQL gives. */
#include "expr/aggregates/accumulator.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/numeric.h"

#include "expr/aggregates/exact.h"
#include "expr/kernels/quotients.h"
#include "types/decimal.h"

/* False if the group's result is NULL. */
typedef bool ExactResult(const Aggregate *self, GroupList groups, int row, Exact *result);

static Vector
collect_results(const Aggregate *self, GroupList groups, int count, ExactResult *result_of)
{
	const int128 limit = decimal_power(DECIMAL_INT128_SCALE);
	int128 *values = palloc_values(int128, count);
	uint8 *scales = palloc(count);
	uint64 *present = bitmap_create(count, true);
	Datum *datums = NULL;

	for (int i = 0; i < count; i++)
	{
		Exact result = {0};

		CHECK_FOR_INTERRUPTS();
		if (!result_of(self, groups, i, &result))
			bitmap_clear(present, i);
		values[i] = result.value;
		scales[i] = result.scale;
		if (result.numeric == 0 && result.value < limit && result.value > -limit)
			continue;
		if (datums == NULL)
			datums = palloc0(count * sizeof(Datum));
		datums[i] = datumCopy(exact_to_numeric(result), false, -1);
	}
	if (datums == NULL)
		return vector_from_decimals(values, scales, bitmap_unless_full(present, count), count);
	for (int i = 0; i < count; i++)
		if (datums[i] == 0)
			datums[i] = exact_to_numeric((Exact){.value = values[i], .scale = scales[i]});
	return (Vector){
		.form = VECTOR_DATUM, .values = datums, .present = bitmap_unless_full(present, count)};
}

static bool
stored_value(const Aggregate *self, GroupList groups, int row, Exact *result)
{
	const uint64 *word = aggregate_state(self, 0, groups, row);

	if (*word == 0)
		return false;
	*result = exact_load(word);
	return true;
}

/* The usual case, in which all states are small and have one scale, or are empty. */
static bool
read_like_words(const Aggregate *self, GroupList groups, int count, Vector *result)
{
	int64 *values = palloc_values(int64, count);
	uint64 *present = bitmap_create(count, true);
	uint8 tag = 0;

	for (int i = 0; i < count; i++)
	{
		int64 word = *(const int64 *) aggregate_state(self, 0, groups, i);

		values[i] = word >> EXACT_TAG_BITS;
		if (word == 0)
			bitmap_clear(present, i);
		else if ((word & 1) == 0 || (tag != 0 && (uint8) word != tag))
			return false;
		else
			tag = (uint8) word;
	}
	*result = (Vector){.form = VECTOR_INT64,
					   .scale = tag >> 1,
					   .values = values,
					   .present = bitmap_unless_full(present, count)};
	return true;
}

Vector
finish_decimal(Aggregate *self, GroupList groups, int count)
{
	Vector result;

	if (read_like_words(self, groups, count, &result))
		return result;
	return collect_results(self, groups, count, stored_value);
}

Vector
finish_integer_sum(Aggregate *self, GroupList groups, int count)
{
	Vector result = finish_decimal(self, groups, count);

	if (result.form != VECTOR_INT64)
		ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE), errmsg("bigint out of range"));
	return result;
}

static Datum
numeric_of(int128 integer)
{
	return exact_to_numeric((Exact){.value = integer});
}

static Exact
divide_by_count(Exact dividend, int128 count)
{
	Scaled quotient;

	if (dividend.numeric == 0 && dividend.value < decimal_power(DECIMAL_INT128_SCALE) &&
		dividend.value > -decimal_power(DECIMAL_INT128_SCALE) &&
		scaled_quotient((Scaled){dividend.value, dividend.scale}, (Scaled){count}, dividend.scale,
						&quotient))
		return (Exact){.value = quotient.value, .scale = quotient.scale};
	return exact_from_numeric(
		DirectFunctionCall2(numeric_div, exact_to_numeric(dividend), numeric_of(count)));
}

static bool
average(const Aggregate *self, GroupList groups, int row, Exact *result)
{
	int64 rows = *(const int64 *) aggregate_state(self, 1, groups, row);
	Exact sum;

	if (!stored_value(self, groups, row, &sum))
		return false;
	*result = divide_by_count(sum, rows);
	return true;
}

Vector
finish_average(Aggregate *self, GroupList groups, int count)
{
	return collect_results(self, groups, count, average);
}

static int
compare_numerics(Datum a, Datum b)
{
	return DatumGetInt32(DirectFunctionCall2(numeric_cmp, a, b));
}

/*
 * A standard deviation has its variance's scale, and sqrt() may give more digits. Rounding those
 * again errs only if they were rounded up to exactly a half.
 */
static Datum
numeric_square_root(Datum variance)
{
	Datum scale = DirectFunctionCall1(numeric_scale, variance);
	Datum root = DirectFunctionCall1(numeric_sqrt, variance);
	Datum nearest = DirectFunctionCall2(numeric_round, root, scale);
	Datum lower = DirectFunctionCall2(numeric_trunc, root, scale);

	if (compare_numerics(DirectFunctionCall2(numeric_sub, nearest, root),
						 DirectFunctionCall2(numeric_sub, root, lower)) == 0 &&
		compare_numerics(DirectFunctionCall2(numeric_mul, root, root), variance) > 0)
		return lower;
	return nearest;
}

/*
 * The root's digits are those of sqrt(value * 10^scale). That product may outgrow 128 bits, but its
 * distance from the square of a close guess does not, and so comes out right though both wrap.
 */
static Exact
square_root(Exact variance)
{
	double guess = sqrt((double) variance.value * (double) decimal_power(variance.scale));

	if (variance.numeric != 0 || !(guess >= 1 && guess < 0x1p84))
		return exact_from_numeric(numeric_square_root(exact_to_numeric(variance)));

	uint128 square = (uint128) variance.value * decimal_power(variance.scale);
	int128 root = (int128) guess;

	root += (int64) ((double) (int128) (square - (uint128) root * root) / (2 * guess));
	for (;;)
	{
		int128 rest = (int128) (square - (uint128) root * root);

		if (rest <= root && rest > -root)
			return (Exact){.value = root, .scale = variance.scale};
		root += rest > 0 ? 1 : -1;
	}
}

static bool
variance(const Aggregate *self, GroupList groups, int row, Exact *result)
{
	Oid final = self->recipe.final_function;
	bool is_root = final == F_NUMERIC_STDDEV_SAMP || final == F_NUMERIC_POLY_STDDEV_SAMP ||
				   final == F_NUMERIC_STDDEV_POP || final == F_NUMERIC_POLY_STDDEV_POP;
	bool is_sample = final == F_NUMERIC_STDDEV_SAMP || final == F_NUMERIC_POLY_STDDEV_SAMP ||
					 final == F_NUMERIC_VAR_SAMP || final == F_NUMERIC_POLY_VAR_SAMP;
	int128 rows = *(const int64 *) aggregate_state(self, 1, groups, row);

	if (rows <= is_sample)
		return false;

	Exact sum = exact_load(aggregate_state(self, 0, groups, row));
	Exact squares = exact_load(aggregate_state(self, 2, groups, row));
	Exact spread = exact_add(exact_multiply(squares, (Exact){.value = rows}),
							 exact_multiply(exact_multiply(sum, sum), (Exact){.value = -1}));

	/* After a NaN or an infinity, both terms are one, and their difference is NaN. */
	if (spread.numeric != 0 && numeric_is_nan(DatumGetNumeric(spread.numeric)))
		*result = spread;
	else if (exact_compare(spread, (Exact){0}) > 0)
	{
		spread = divide_by_count(spread, rows * (rows - is_sample));
		*result = is_root ? square_root(spread) : spread;
	}
	else
		*result = (Exact){0};
	return true;
}

Vector
finish_variance(Aggregate *self, GroupList groups, int count)
{
	return collect_results(self, groups, count, variance);
}
