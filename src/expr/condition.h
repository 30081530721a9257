/*
 * The WHERE clauses that a scan understands: a column compared with values that stay the same
 * during the scan, and AND and OR of those. A condition accepts a row when the clause is true.
 * None raises an error that depends on a row, so they may be tried in any order.
 */
#ifndef SIEVE_EXPR_CONDITION_H
#define SIEVE_EXPR_CONDITION_H

#include "postgres.h"

#include "nodes/execnodes.h"

#include "expr/kernels/pattern.h"
#include "expr/monotone.h"
#include "pg/compat.h"
#include "runtime/scan_filters.h"
#include "types/cast.h"
#include "types/range.h"
#include "types/traits.h"

typedef enum ConditionKind
{
	CONDITION_AND,
	CONDITION_OR,
	CONDITION_COMPARE,
	CONDITION_LIKE,
	CONDITION_STARTS_WITH,
} ConditionKind;

typedef struct Condition
{
	ConditionKind kind;
	List *parts;	   /* of AND and OR */
	AttrNumber column; /* InvalidAttrNumber when there are several */
	Oid type;		   /* the column's */

	/* IN is EQUAL to one of several values, NOT IN is UNEQUAL to all, and NULL tests have none. */
	int outcomes;
	Expr *operand; /* NULL for a NULL test */
	bool operand_is_array;
	Oid family;
	Oid value_type;
	Oid collation;
	bool accepts_null;
	/* If set, this is what is compared, and the parts of AND are the bounds that follow. */
	Monotone *monotone;

	/* Set by conditions_evaluate(). */
	ExprState *operand_state;
	FmgrInfo compare;
	bool accepts_nothing; /* the operand is NULL */
	bool follows_bounds;  /* a range of the column, text by its bytes, bounds the outcomes */
	Datum *values;		  /* ascending; for a pattern, the text before its first wildcard */
	Pattern *matcher;
	Datum pattern; /* 0 unless there is no matcher for it */
	int value_count;
	bool needs_nan; /* it accepts NaN, and so does every condition that must hold with it */
} Condition;

/* NULL when the clause is of another form. */
extern Condition *condition_parse(Expr *clause);
/*
 * A condition that holds wherever the clause does, and perhaps elsewhere; NULL if none is known.
 * For one, "ts::date = d" implies a range of ts.
 */
extern Condition *condition_implied_by(Expr *clause);
/* The bound of ORDER BY ... LIMIT, ready for use; NULL when it is of another form. */
extern Condition *condition_from_bound(const ScanBound *bound, Oid type);

/* Gets the operands ready to be evaluated. */
extern void condition_initialize(Condition *condition, PlanState *scan);
/* Finds the operands of conditions that must all hold. They stay in the current memory context. */
extern void conditions_evaluate(List *conditions, ExprContext *context);

/* These take no AND or OR. */
extern void condition_set_operand(Condition *condition, Datum value, bool is_null);
extern bool condition_accepts(Condition *condition, Datum value);
extern bool condition_accepts_null(const Condition *condition);
/* Can condition_test_strings() judge a text or bytea value by its bytes alone? */
extern bool condition_is_bytewise(const Condition *condition);
/* Sets a bit for each string that passes, and clears the rest of the last word. */
extern void condition_test_strings(const Condition *condition, const Bytes *strings, int count,
								   uint64 *matches);
extern bool condition_may_match_range(Condition *condition, const ValueRange *range);

/* Values of the column's type, one of which every accepted row holds; -1 if unknown or many. */
extern int condition_list_values(const Condition *condition, int limit, Datum **values);

/* May a row be accepted? Ranges are by column number, of the column's type, or NULL if unknown. */
extern bool condition_may_match(Condition *condition, const ValueRange *const *ranges);

extern Bitmapset *condition_columns(const Condition *condition, Bitmapset *columns);

static inline Oid
condition_compared_type(const Condition *condition)
{
	return type_is_text(condition->type) ? TEXTOID : condition->type;
}

/* Like memcmp(), between bytes and a text or bytea datum. */
static inline int
compare_bytes(const char *bytes, size_t length, Datum value)
{
	size_t other_length = VARSIZE_ANY_EXHDR(DatumGetPointer(value));
	int order = memcmp(bytes, VARDATA_ANY(DatumGetPointer(value)), Min(length, other_length));

	return order != 0 ? order : (length > other_length) - (length < other_length);
}

#endif
