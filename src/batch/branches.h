/* CASE, COALESCE, AND and OR on batches. Each part sees only the rows that PostgreSQL would give
 * it. */
#ifndef SIEVE_BATCH_BRANCHES_H
#define SIEVE_BATCH_BRANCHES_H

#include "batch/expression.h"

/* The parts of such an expression, in order; NIL for any other. */
extern List *branches_find(const Expr *source);
/* The parts are those, compiled. */
extern Vector branches_evaluate(const Expr *source, ValueType type, List *parts, Rows *outer,
								Rows *inner);

#endif
