/* Divisions that a CASE or NULLIF keeps from a zero divisor. */
#ifndef SIEVE_EXPR_GUARDS_H
#define SIEVE_EXPR_GUARDS_H

#include "postgres.h"

#include "nodes/primnodes.h"

/* For the divisor of a numeric division. */
extern bool divisor_is_never_zero(Node *divisor);
/*
 * What a search for failures should descend into, in place of the node. For a CASE that is a list
 * of its parts, in which each division that its conditions make safe is a COALESCE of the operands.
 */
extern Node *without_guarded_divisions(Node *node);

#endif
