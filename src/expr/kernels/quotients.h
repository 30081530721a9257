/* Division of numerics, for the aggregates that end with one. */
#ifndef SIEVE_EXPR_KERNELS_QUOTIENTS_H
#define SIEVE_EXPR_KERNELS_QUOTIENTS_H

#include "postgres.h"

/* The number value / 10^scale. */
typedef struct Scaled
{
	int128 value;
	int scale;
} Scaled;

/*
 * As numeric_div(), where "shown" is the greater of the operands' display scales. False if the
 * divisor is zero or the quotient has more than 38 digits.
 */
extern bool scaled_quotient(Scaled dividend, Scaled divisor, int shown, Scaled *quotient);

#endif
