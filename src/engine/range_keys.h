/* A join's inequality between its two sides, as one between 64-bit integers. */
#ifndef SIEVE_ENGINE_RANGE_KEYS_H
#define SIEVE_ENGINE_RANGE_KEYS_H

#include "expr/vector.h"
#include "nodes/primnodes.h"

typedef struct RangeOperand
{
	Expr *value;
	Oid type;
	Oid compared_with; /* the other operand's type */
	int64 offset;	   /* added to the value without overflow */
} RangeOperand;

typedef struct RangeCondition
{
	RangeOperand probe;
	RangeOperand build;
	bool is_low;	/* the build side's operand is the lesser */
	bool is_exact;	/* otherwise the keys pass more pairs than the condition does */
	bool is_strict; /* only if exact */
} RangeCondition;

/* False unless it compares numbers or times of the two sides, which can be computed for any row. */
extern bool range_condition_parse(Expr *clause, RangeCondition *condition);
/* The key at a NULL means nothing. */
extern void range_keys(const RangeOperand *operand, const Vector *values, int count, int64 *keys);

#endif
