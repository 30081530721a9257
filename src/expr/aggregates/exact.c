#include "expr/aggregates/exact.h"

#include "utils/fmgrprotos.h"

#include "pg/compat.h"
#include "types/decimal.h"

/* What a box holds. */
typedef struct BoxedExact
{
	int128 value;
	int32 scale; /* negative if it is the numeric that counts */
	char numeric[FLEXIBLE_ARRAY_MEMBER];
} BoxedExact;

Exact
exact_from_numeric(Datum numeric)
{
	Exact number = {0};

	numeric = PointerGetDatum(PG_DETOAST_DATUM_PACKED(numeric));
	if (!decimal_to_int128(numeric, &number.value, &number.scale))
		return (Exact){.numeric = numeric};
	return number;
}

Datum
exact_to_numeric(Exact number)
{
	if (number.numeric != 0)
		return number.numeric;
	return decimal_from_int128(number.value, number.scale, palloc(DECIMAL_INT128_SIZE));
}

Exact
exact_from_scaled(int128 value, int scale, int display_scale)
{
	if (display_scale != scale && value != 0)
		value /= decimal_power(scale - display_scale);
	return (Exact){.value = value, .scale = display_scale};
}

Exact
exact_from_vector(const Vector *vector, uint32 row)
{
	if (vector->form == VECTOR_DATUM)
		return exact_from_numeric(((const Datum *) vector->values)[row]);
	return exact_from_scaled(vector_decimal(vector, (int) row), vector->scale,
							 vector_display_scale(vector, (int) row));
}

/* Gives both values at the greater scale, unless one does not fit. */
static inline bool
align_scales(Exact a, Exact b, int128 *left, int128 *right)
{
	*left = a.value;
	*right = b.value;
	if (a.numeric != 0 || b.numeric != 0)
		return false;
	if (a.scale < b.scale)
		return !__builtin_mul_overflow(a.value, decimal_power(b.scale - a.scale), left);
	return a.scale == b.scale ||
		   !__builtin_mul_overflow(b.value, decimal_power(a.scale - b.scale), right);
}

Exact
exact_add(Exact a, Exact b)
{
	Exact sum = {.scale = Max(a.scale, b.scale)};
	int128 left;
	int128 right;

	if (align_scales(a, b, &left, &right) && !__builtin_add_overflow(left, right, &sum.value))
		return sum;
	return exact_from_numeric(
		DirectFunctionCall2(numeric_add, exact_to_numeric(a), exact_to_numeric(b)));
}

Exact
exact_multiply(Exact a, Exact b)
{
	Exact product = {.scale = a.scale + b.scale};

	if (a.numeric == 0 && b.numeric == 0 && product.scale <= DECIMAL_INT128_SCALE &&
		!__builtin_mul_overflow(a.value, b.value, &product.value))
		return product;
	return exact_from_numeric(
		DirectFunctionCall2(numeric_mul, exact_to_numeric(a), exact_to_numeric(b)));
}

int
exact_compare(Exact a, Exact b)
{
	int128 left;
	int128 right;

	if (align_scales(a, b, &left, &right))
		return (left > right) - (left < right);
	return DatumGetInt32(
		DirectFunctionCall2(numeric_cmp, exact_to_numeric(a), exact_to_numeric(b)));
}

Exact
exact_load(const uint64 *word)
{
	const Box *box = box_of(word);

	Assert(*word != 0);
	if (box == NULL)
		return (Exact){.value = (int64) *word >> EXACT_TAG_BITS, .scale = (uint8) *word >> 1};

	const BoxedExact *boxed = (const BoxedExact *) box->data;

	if (boxed->scale < 0)
		return (Exact){.numeric = PointerGetDatum(boxed->numeric)};
	return (Exact){.value = boxed->value, .scale = boxed->scale};
}

/* A word that has a box keeps it, so a sum that hovers about the limit allocates only once. */
void
exact_store(BoxStore *boxes, uint64 *word, Exact number)
{
	Size size = number.numeric != 0 ? VARSIZE_ANY(DatumGetPointer(number.numeric)) : 0;
	Box *box = box_of(word);
	BoxedExact *boxed;

	if (box == NULL && size == 0 && number.value == (int64) number.value &&
		exact_is_small((int64) number.value))
	{
		*word = exact_word((int64) number.value, exact_tag(number.scale));
		return;
	}
	if (box == NULL || box->size != offsetof(BoxedExact, numeric) + size)
		box = box_resize(boxes, word, offsetof(BoxedExact, numeric) + size);
	boxed = (BoxedExact *) box->data;
	boxed->value = number.value;
	boxed->scale = size == 0 ? number.scale : -1;
	if (size != 0)
		memcpy(boxed->numeric, DatumGetPointer(number.numeric), size);
}
