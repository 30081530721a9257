#include "engine/range_keys.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "common/int.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "utils/builtins.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "engine/sort/order.h"
#include "expr/expression.h"
#include "expr/safety.h"
#include "types/cast.h"
#include "types/decimal.h"

/* Up to here a double holds every integer. */
#define EXACT_DOUBLE ((int64) 1 << 53)

static bool
has_range_keys(Oid type)
{
	return type_is_integer(type) || type == FLOAT4OID || type == FLOAT8OID || type == NUMERICOID ||
		   type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID;
}

/* 1 for a sum of integers or of a date and an integer, -1 for a difference, and otherwise 0. */
static int
sign_of_offset(Oid function)
{
	switch (function)
	{
		case F_INT4PL:
		case F_INT8PL:
		case F_INT24PL:
		case F_INT84PL:
		case F_DATE_PLI:
			return 1;
		case F_INT4MI:
		case F_INT8MI:
		case F_INT24MI:
		case F_INT84MI:
		case F_DATE_MII:
			return -1;
		default:
			return 0;
	}
}

/* These overflow only for a time that is thousands of years away. */
static bool
adds_interval(Oid function)
{
	return function == F_DATE_PL_INTERVAL || function == F_DATE_MI_INTERVAL ||
		   function == F_TIMESTAMP_PL_INTERVAL || function == F_TIMESTAMP_MI_INTERVAL ||
		   function == F_TIMESTAMPTZ_PL_INTERVAL || function == F_TIMESTAMPTZ_MI_INTERVAL;
}

static bool
parse_operand(Expr *source, Oid type, Oid compared_with, RangeOperand *operand)
{
	OpExpr *sum = (OpExpr *) source;
	const Const *step = IsA(sum, OpExpr) ? llast(sum->args) : NULL;
	Expr *may_fail = source;

	*operand = (RangeOperand){source, type, compared_with};
	if (step != NULL && IsA(step, Const) && !step->constisnull)
	{
		if (adds_interval(sum->opfuncid))
			may_fail = linitial(sum->args);
		else if (sign_of_offset(sum->opfuncid) != 0 && step->consttype == INT4OID)
		{
			may_fail = operand->value = linitial(sum->args);
			operand->offset =
				sign_of_offset(sum->opfuncid) * (int64) DatumGetInt32(step->constvalue);
		}
	}
	return has_range_keys(type) && !expression_may_fail((Node *) may_fail);
}

/* An index of the build side may outlast a change of parameters. */
bool
range_condition_parse(Expr *clause, RangeCondition *condition)
{
	OpExpr *test = (OpExpr *) clause;
	Oid types[2];

	if (!IsA(test, OpExpr) || list_length(test->args) != 2 || test->opno >= FirstGenbkiObjectId)
		return false;
	op_input_types(test->opno, &types[0], &types[1]);

	int build = expression_reads_only(linitial(test->args), true) ? 0 : 1;
	int probe = 1 - build;

	if (!expression_reads_only(list_nth(test->args, build), true) ||
		!expression_reads_only(list_nth(test->args, probe), false) ||
		expression_has_parameter(list_nth(test->args, build), true) ||
		!parse_operand(list_nth(test->args, build), types[build], types[probe],
					   &condition->build) ||
		!parse_operand(list_nth(test->args, probe), types[probe], types[build], &condition->probe))
		return false;

	int strategy = get_op_opfamily_strategy(
		test->opno, lookup_type_cache(types[0], TYPECACHE_BTREE_OPFAMILY)->btree_opf);

	condition->is_low = (strategy < BTEqualStrategyNumber) == (build == 0);
	condition->is_exact =
		types[0] != NUMERICOID && condition->build.offset == 0 && condition->probe.offset == 0;
	condition->is_strict = condition->is_exact && (strategy == BTLessStrategyNumber ||
												   strategy == BTGreaterStrategyNumber);
	return strategy != InvalidStrategy && strategy != BTEqualStrategyNumber;
}

static int64
float_key(double value)
{
	int64 bits;

	memcpy(&bits, &value, sizeof(bits));
	return ordered_float(bits);
}

/* Both ways give the nearest double, so the keys are in order whichever way each was made. */
static int64
numeric_key(const Vector *values, int row)
{
	int64 scaled = values->form == VECTOR_INT64 ? ((const int64 *) values->values)[row] : 0;

	if (values->form == VECTOR_INT64 && values->scale <= DECIMAL_INT64_SCALE &&
		scaled > -EXACT_DOUBLE && scaled < EXACT_DOUBLE)
		return float_key((double) scaled / (double) decimal_powers[values->scale]);
	return float_key(DatumGetFloat8(DirectFunctionCall1(
		numeric_float8_no_overflow, vector_datum(values, value_type(NUMERICOID), row))));
}

/* Converts as PostgreSQL's comparison does. An overflow lies just short of the infinity. */
static int64
time_key(const RangeOperand *operand, int64 value)
{
	int overflow = 0;

	if (operand->type == TIMESTAMPOID)
		value = timestamp2timestamptz_opt_overflow(value, &overflow);
	else if (operand->compared_with == TIMESTAMPOID)
		value = date2timestamp_opt_overflow((DateADT) value, &overflow);
	else
		value = date2timestamptz_opt_overflow((DateADT) value, &overflow);
	return value - overflow;
}

static int64
word_key(const RangeOperand *operand, int64 value)
{
	if (operand->type == DATEOID)
		return DATE_NOT_FINITE(value) ?
				   value :
				   Max(Min(value + operand->offset, DATEVAL_NOEND), DATEVAL_NOBEGIN);
	if (pg_add_s64_overflow(value, operand->offset, &value))
		return operand->offset > 0 ? PG_INT64_MAX : PG_INT64_MIN;
	return value;
}

static void
convert_times(const RangeOperand *operand, const Vector *values, int count, int64 *keys)
{
	int64 latest = 0;
	int64 latest_key = time_key(operand, latest);

	for (int row = 0; row < count; row++)
	{
		if (keys[row] != latest && vector_is_present(values, row))
		{
			latest = keys[row];
			latest_key = time_key(operand, latest);
		}
		keys[row] = latest_key;
	}
}

void
range_keys(const RangeOperand *operand, const Vector *values, int count, int64 *keys)
{
	for (int row = 0; row < count; row++)
		if (operand->type == NUMERICOID)
			keys[row] = vector_is_present(values, row) ? numeric_key(values, row) : 0;
		else if (values->form == VECTOR_DOUBLE)
			keys[row] = float_key(((const double *) values->values)[row]);
		else
			keys[row] = word_key(operand, ((const int64 *) values->values)[row]);

	if (operand->type != operand->compared_with &&
		(operand->type == DATEOID ||
		 (operand->type == TIMESTAMPOID && operand->compared_with == TIMESTAMPTZOID)))
		convert_times(operand, values, count, keys);
}
