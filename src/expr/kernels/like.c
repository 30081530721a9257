/* LIKE, ILIKE and starts_with() of a constant pattern. */
#include "expr/kernels/characters.h"

#include "utils/formatting.h"

#include "expr/kernels/pattern.h"

#define LIKE_NEGATED 1
#define LIKE_ANY_CASE 2
#define LIKE_PREFIX 4

/* Gives the kernel's state, which points to a pattern or to NULL. */
static Pattern **
prepare_pattern(const KernelCall *call, Bytes source)
{
	MemoryContext caller = MemoryContextSwitchTo(call->state_memory);
	Pattern **state = palloc0(sizeof(Pattern *));

	if ((call->variant & LIKE_ANY_CASE) == 0)
		*state = pattern_compile(source, (call->variant & LIKE_PREFIX) != 0);
	else if (has_plain_cases(call->collation) && is_ascii(source))
		*state = pattern_compile(bytes_of(asc_tolower(bytes_chars(source), source.size)), false);
	MemoryContextSwitchTo(caller);
	return state;
}

static bool
like(KernelCall *call, Vector *result)
{
	const Bytes *strings = call->arguments[0].values;
	int64 *truth = result_values(call, result, VECTOR_INT64);
	bool is_negated = (call->variant & LIKE_NEGATED) != 0;
	uint64 matches[BITMAP_WORDS(BATCH_ROWS)];

	if (!call->arguments[1].is_constant)
		return false;
	if (call->state == NULL)
		call->state = prepare_pattern(call, *(const Bytes *) call->arguments[1].values);

	const Pattern *pattern = *(Pattern **) call->state;

	if (pattern == NULL)
		return false;
	if ((call->variant & LIKE_ANY_CASE) != 0 && (strings = change_cases(call, false)) == NULL)
		return false;
	pattern_match_all(pattern, strings, call->count, matches);
	for (int row = 0; row < call->count; row++)
		truth[row] = bitmap_test(matches, row) != is_negated;
	return true;
}

/* clang-format off */
#define LIKES(type) \
	{F_##type##LIKE, 0, like, KERNEL_BYTES_EQUAL}, \
	{F_##type##NLIKE, LIKE_NEGATED, like, KERNEL_BYTES_EQUAL}, \
	{F_##type##ICLIKE, LIKE_ANY_CASE, like, KERNEL_BYTES_EQUAL}, \
	{F_##type##ICNLIKE, LIKE_ANY_CASE | LIKE_NEGATED, like, KERNEL_BYTES_EQUAL}
/* clang-format on */

const KernelEntry like_kernels[] = {
	LIKES(TEXT),
	LIKES(BPCHAR),
	{F_STARTS_WITH, LIKE_PREFIX, like, KERNEL_BYTES_EQUAL},
	{0},
};
