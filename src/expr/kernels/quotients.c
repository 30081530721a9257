/* Divides numerics, and compares quotients without computing their digits. */
#include "expr/kernels/quotients.h"

#include <math.h>

#include "expr/kernels/comparisons.h"
#include "expr/kernels/scaled.h"

/* PostgreSQL stores a numeric in digits of four decimals, and gives a quotient at least four. */
#define DECIMALS_PER_DIGIT 4
#define QUOTIENT_DECIMALS 16

/* Far more than a quotient's rounding and a few operations on doubles can err by, as a share. */
#define QUOTIENT_TOLERANCE 1e-14

/* The power of 10,000 that a number's first stored digit stands for, and that digit. */
typedef struct LeadingDigit
{
	int weight;
	int digit;
} LeadingDigit;

static LeadingDigit
leading_digit(uint128 magnitude, int scale)
{
	uint64 high = (uint64) (magnitude >> 64);

	if (magnitude == 0)
		return (LeadingDigit){0, 0};

	/* 1233 / 4096 is the logarithm of 2, closely enough to be at most one too high. */
	int exponent =
		(high != 0 ? 64 + bit_length(high) : bit_length((uint64) magnitude)) * 1233 >> 12;

	exponent -= magnitude < (uint128) decimal_power(exponent);

	int weight = (exponent - scale) >> 2;
	int below = weight * DECIMALS_PER_DIGIT + scale;

	return (LeadingDigit){weight, (int) (below <= 0 ? (uint64) magnitude * decimal_powers[-below] :
										 high == 0 && below <= DECIMAL_INT64_SCALE ?
													  (uint64) magnitude / decimal_powers[below] :
													  magnitude / decimal_power(below))};
}

/* The quotient times 10^shift, rounded. What would overflow is divided in several steps. */
static bool
divide_shifted(int128 dividend, int128 divisor, int shift, int128 *quotient)
{
	int128 raised;
	int128 whole = 0;

	if (divisor < 0)
	{
		dividend = -dividend;
		divisor = -divisor;
	}
	if (shift < 0 && !scaled_multiply(divisor, decimal_power(-shift), &divisor))
		return false;
	shift = Max(shift, 0);
	while (unlikely(shift > DECIMAL_INT128_SCALE ||
					!scaled_multiply(dividend, decimal_power(shift), &raised)))
	{
		int step = Min(shift, 2 * DECIMALS_PER_DIGIT);

		if (__builtin_add_overflow(whole, dividend / divisor, &whole) ||
			!scaled_multiply(whole, decimal_power(step), &whole) ||
			!scaled_multiply(dividend % divisor, decimal_power(step), &dividend))
			return false;
		shift -= step;
	}
	return scaled_multiply(whole, decimal_power(shift), &whole) &&
		   !__builtin_add_overflow(whole, scaled_divide(raised, divisor, ROUND_NEAREST),
								   quotient) &&
		   scaled_is_valid(*quotient);
}

/* Each quotient has a scale of its own, which PostgreSQL's select_div_scale() defines. */
static inline int
quotient_scale(LeadingDigit above, LeadingDigit below, int shown)
{
	int weight = above.weight - below.weight - (above.digit <= below.digit);

	return Max(QUOTIENT_DECIMALS - weight * DECIMALS_PER_DIGIT, shown);
}

static pg_noinline bool
wide_quotient(Scaled a, Scaled b, int shown, Scaled *quotient)
{
	quotient->scale = quotient_scale(leading_digit(scaled_magnitude(a.value), a.scale),
									 leading_digit(scaled_magnitude(b.value), b.scale), shown);
	return b.value != 0 && quotient->scale <= DECIMAL_INT128_SCALE &&
		   divide_shifted(a.value, b.value, quotient->scale - a.scale + b.scale, &quotient->value);
}

/* The exponent of the greatest power of ten that is at most the number; 0 for zero. */
static inline int
word_exponent(uint64 magnitude)
{
	int exponent = bit_length(magnitude | 1) * 1233 >> 12;

	return exponent - ((magnitude | 1) < (uint64) decimal_power(exponent));
}

/* Has no branch, since the lengths of a column's numbers cannot be predicted. */
static inline LeadingDigit
word_leading_digit(uint64 magnitude, int exponent, int scale)
{
	int weight = (exponent - scale) >> 2;
	int below = weight * DECIMALS_PER_DIGIT + scale;
	int raise = -below & (below >> 31);

	return (LeadingDigit){weight & -(magnitude != 0), (int) (magnitude * decimal_powers[raise] /
															 decimal_powers[below + raise])};
}

static pg_attribute_always_inline bool
find_quotient(Scaled a, Scaled b, int shown, Scaled *quotient)
{
	if (unlikely(a.value != (int64) a.value || b.value != (int64) b.value || b.value == 0))
		return wide_quotient(a, b, shown, quotient);

	uint64 a_sign = (uint64) ((int64) a.value >> 63);
	uint64 b_sign = (uint64) ((int64) b.value >> 63);
	uint64 above = ((uint64) a.value ^ a_sign) - a_sign;
	uint64 below = ((uint64) b.value ^ b_sign) - b_sign;
	int exponent = word_exponent(above);
	int scale = quotient_scale(word_leading_digit(above, exponent, a.scale),
							   word_leading_digit(below, word_exponent(below), b.scale), shown);
	int shift = scale - a.scale + b.scale;
	int128 sign = (int64) (a_sign ^ b_sign);

	if (unlikely(shift < 0 || exponent + shift >= DECIMAL_INT128_SCALE ||
				 scale > DECIMAL_INT128_SCALE))
		return wide_quotient(a, b, shown, quotient);

	int128 magnitude = (int128) ((above * (uint128) decimal_power(shift) + below / 2) / below);

	*quotient = (Scaled){(magnitude ^ sign) - sign, scale};
	return true;
}

bool
scaled_quotient(Scaled dividend, Scaled divisor, int shown, Scaled *quotient)
{
	return find_quotient(dividend, divisor, shown, quotient);
}

static bool
divide(KernelCall *call, Vector *result)
{
	const Vector a = call->arguments[0];
	const Vector b = call->arguments[1];
	int128 *quotients = palloc_values(int128, call->count);
	uint8 *scales = palloc(call->count);

	for (int row = 0; row < call->count; row++)
	{
		Scaled quotient;

		if (!vector_is_present(result, row) ||
			!find_quotient((Scaled){vector_decimal(&a, row), a.scale},
						   (Scaled){vector_decimal(&b, row), b.scale},
						   Max(vector_display_scale(&a, row), vector_display_scale(&b, row)),
						   &quotient))
		{
			quotient = (Scaled){0};
			decline(call, row);
		}
		quotients[row] = quotient.value;
		scales[row] = quotient.scale;
	}
	*result = vector_from_decimals(quotients, scales, call->present, call->count);
	return true;
}

static inline double
approximate(const Vector *numerics, int row)
{
	return numerics->form == VECTOR_INT64 ? (double) ((const int64 *) numerics->values)[row] :
											(double) ((const int128 *) numerics->values)[row];
}

/*
 * A quotient is rounded to 16 significant digits or more, so doubles tell on which side of the
 * limit it lies unless it is very near. With a limit of zero they always do.
 */
bool
compare_quotients(KernelCall *call, Vector *result)
{
	const Vector a = call->arguments[0];
	const Vector b = call->arguments[1];
	const Vector *constant = &call->arguments[2];
	double limit = approximate(constant, 0) / (double) decimal_power(constant->scale) *
				   (double) decimal_power(a.scale) / (double) decimal_power(b.scale);
	double low = limit - fabs(limit) * QUOTIENT_TOLERANCE;
	double high = limit + fabs(limit) * QUOTIENT_TOLERANCE;
	int64 *truth = result_values(call, result, VECTOR_INT64);
	int outcomes = call->variant;

	StaticAssertStmt(OUTCOME_LESS == 1 && OUTCOME_EQUAL == 2 && OUTCOME_GREATER == 4,
					 "an outcome's bit is found by shifting");
	for (int row = 0, count = call->count; row < count; row++)
	{
		double divisor = approximate(&b, row);
		double quotient = approximate(&a, row) / (divisor != 0 ? divisor : 1);
		int place = (quotient >= low) + (quotient > high);

		truth[row] = outcomes >> place & 1;
		if (unlikely(((place == 1) & (limit != 0)) | (divisor == 0)))
			decline(call, row);
	}
	return true;
}

const KernelEntry quotient_kernels[] = {{F_NUMERIC_DIV, 0, divide, KERNEL_DEAR}, {0}};
