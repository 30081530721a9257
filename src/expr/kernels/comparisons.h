/* For the tables of kernels whose variant is the set of outcomes that makes them true. */
#ifndef SIEVE_EXPR_KERNELS_COMPARISONS_H
#define SIEVE_EXPR_KERNELS_COMPARISONS_H

#include "expr/kernels/family.h"
#include "types/traits.h"

/* clang-format off */
#define EQUALITIES(prefix, suffix, kernel, flags) \
	{F_##prefix##EQ##suffix, OUTCOME_EQUAL, kernel, flags}, \
	{F_##prefix##NE##suffix, OUTCOME_UNEQUAL, kernel, flags}
#define INEQUALITIES(prefix, suffix, kernel, flags) \
	{F_##prefix##LT##suffix, OUTCOME_LESS, kernel, flags}, \
	{F_##prefix##LE##suffix, OUTCOME_LESS | OUTCOME_EQUAL, kernel, flags}, \
	{F_##prefix##GT##suffix, OUTCOME_GREATER, kernel, flags}, \
	{F_##prefix##GE##suffix, OUTCOME_GREATER | OUTCOME_EQUAL, kernel, flags}
#define COMPARISONS(prefix, suffix, kernel) \
	EQUALITIES(prefix, suffix, kernel, 0), INEQUALITIES(prefix, suffix, kernel, 0)
/* clang-format on */

extern void compare_words(const int64 *a, const int64 *b, int outcomes, int64 *restrict truth,
						  int count);
extern Kernel compare_quotients;

#endif
