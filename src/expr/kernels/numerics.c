/* Arithmetic on numerics: in 64 bits if the whole batch allows it, and otherwise in 128. */
#include "expr/kernels/scaled.h"

/* A product shows the decimals of both its operands, and a sum those of the longer. */
static const uint8 *
combine_display_scales(const KernelCall *call, bool is_product)
{
	const Vector *a = &call->arguments[0];
	const Vector *b = &call->arguments[1];
	int full = is_product ? a->scale + b->scale : Max(a->scale, b->scale);
	bool is_mixed = false;

	if (a->display_scales == NULL && b->display_scales == NULL)
		return NULL;

	uint8 *scales = palloc(call->count);

	for (int row = 0; row < call->count; row++)
	{
		int left = vector_display_scale(a, row);
		int right = vector_display_scale(b, row);

		scales[row] = is_product ? left + right : Max(left, right);
		is_mixed |= scales[row] != full;
	}
	return is_mixed ? scales : NULL;
}

/* False if one overflows. */
VECTORIZED static bool
add_words(const int64 *a, const int64 *b, bool subtracts, int64 *restrict sums, int count)
{
	int64 overflows = 0;

	if (subtracts)
		for (int row = 0; row < count; row++)
		{
			sums[row] = (int64) ((uint64) a[row] - b[row]);
			overflows |= (a[row] ^ b[row]) & (a[row] ^ sums[row]);
		}
	else
		for (int row = 0; row < count; row++)
		{
			sums[row] = (int64) ((uint64) a[row] + b[row]);
			overflows |= (a[row] ^ sums[row]) & (b[row] ^ sums[row]);
		}
	return overflows >= 0;
}

/* The variant is the operator's character: '+', '-' or '%'. */
static bool
combine_at_one_scale(KernelCall *call, Vector *result)
{
	const Vector *a = &call->arguments[0];
	const Vector *b = &call->arguments[1];
	int128 a_factor = decimal_power(result->scale - a->scale);
	int128 b_factor = decimal_power(result->scale - b->scale);
	int128 *values = palloc_values(int128, call->count);

	for (int row = 0; row < call->count; row++)
	{
		int128 left;
		int128 right;
		int128 value = 0;
		bool is_served = scaled_multiply(vector_decimal(a, row), a_factor, &left) &&
						 scaled_multiply(vector_decimal(b, row), b_factor, &right);

		if (is_served && call->variant == '%')
		{
			is_served = right != 0;
			value = is_served ? left % right : 0;
		}
		else if (is_served)
			is_served =
				!__builtin_add_overflow(left, call->variant == '-' ? -right : right, &value);
		is_served = is_served && scaled_is_valid(value);
		values[row] = is_served ? value : 0;
		if (!is_served)
			decline(call, row);
	}
	scaled_store(result, values, call->count);
	return true;
}

static bool
combine(KernelCall *call, Vector *result)
{
	result->scale = Max(call->arguments[0].scale, call->arguments[1].scale);
	result->display_scales = combine_display_scales(call, false);

	const int64 *a = scaled_words(&call->arguments[0], result->scale, call->count);
	const int64 *b = scaled_words(&call->arguments[1], result->scale, call->count);

	if (a != NULL && b != NULL && call->variant != '%' &&
		add_words(a, b, call->variant == '-', result_values(call, result, VECTOR_INT64),
				  call->count))
		return true;
	return combine_at_one_scale(call, result);
}

static bool
multiply(KernelCall *call, Vector *result)
{
	const Vector *a = &call->arguments[0];
	const Vector *b = &call->arguments[1];

	result->scale = a->scale + b->scale;
	if (result->scale > DECIMAL_INT128_SCALE)
		return false;
	result->display_scales = combine_display_scales(call, true);
	if (a->form == VECTOR_INT64 && b->form == VECTOR_INT64 &&
		multiply_words(a->values, b->values, result_values(call, result, VECTOR_INT64),
					   call->count) <= 64)
		return true;

	int128 *products = palloc_values(int128, call->count);

	for (int row = 0; row < call->count; row++)
		if (!scaled_multiply(vector_decimal(a, row), vector_decimal(b, row), &products[row]) ||
			!scaled_is_valid(products[row]))
		{
			products[row] = 0;
			decline(call, row);
		}
	scaled_store(result, products, call->count);
	return true;
}

/* The variant says whether only negative values change. */
static bool
change_sign(KernelCall *call, Vector *result)
{
	int128 *values = palloc_values(int128, call->count);

	pass_through(call, result);
	for (int row = 0; row < call->count; row++)
	{
		int128 value = vector_decimal(result, row);

		values[row] = call->variant && value >= 0 ? value : -value;
	}
	scaled_store(result, values, call->count);
	return true;
}

const KernelEntry numeric_kernels[] = {
	{F_NUMERIC_ADD, '+', combine},
	{F_NUMERIC_SUB, '-', combine},
	{F_NUMERIC_MOD, '%', combine},
	{F_MOD_NUMERIC_NUMERIC, '%', combine},
	{F_NUMERIC_MUL, 0, multiply},
	{F_NUMERIC_UMINUS, false, change_sign},
	{F_NUMERIC_ABS, true, change_sign},
	{F_ABS_NUMERIC, true, change_sign},
	{0},
};
