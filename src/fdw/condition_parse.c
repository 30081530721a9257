/* Recognises conditions and evaluates their operands. */
#include "postgres.h"

#include "access/nbtree.h"
#include "catalog/pg_collation_d.h"
#include "catalog/pg_operator_d.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"

#include "fdw/cast.h"
#include "fdw/condition.h"
#include "fdw/text.h"

static bool
type_is_comparable(Oid type)
{
	return type_is_integer(type) || type_is_float(type) || type_is_text(type) || type == BOOLOID ||
		   type == NUMERICOID || type == BYTEAOID || type == UUIDOID || type == DATEOID ||
		   type == TIMEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID;
}

static Condition *
make_condition(AttrNumber column, Oid type, int outcomes)
{
	if (column <= 0 || !type_is_comparable(type))
		return NULL;

	Condition *condition = palloc0(sizeof(Condition));

	condition->kind = CONDITION_COMPARE;
	condition->column = column;
	condition->type = type;
	condition->outcomes = outcomes;
	return condition;
}

static Condition *
condition_on(Expr *column, int outcomes)
{
	while (IsA(column, RelabelType) && type_is_text(((RelabelType *) column)->resulttype))
		column = ((RelabelType *) column)->arg;
	if (!IsA(column, Var))
		return NULL;
	return make_condition(((Var *) column)->varattno, ((Var *) column)->vartype, outcomes);
}

static bool
is_operand(Expr *expression)
{
	return !contain_var_clause((Node *) expression) &&
		   !contain_volatile_functions((Node *) expression) &&
		   !contain_subplans((Node *) expression);
}

static Oid
compared_type(const Condition *condition)
{
	return type_is_text(condition->type) ? TEXTOID : condition->type;
}

static int
operator_outcomes(Oid operator, Oid family)
{
	static const int by_strategy[] = {
		[BTLessStrategyNumber] = OUTCOME_LESS,
		[BTLessEqualStrategyNumber] = OUTCOME_LESS | OUTCOME_EQUAL,
		[BTEqualStrategyNumber] = OUTCOME_EQUAL,
		[BTGreaterEqualStrategyNumber] = OUTCOME_GREATER | OUTCOME_EQUAL,
		[BTGreaterStrategyNumber] = OUTCOME_GREATER,
	};
	int strategy = get_op_opfamily_strategy(operator, family);

	if (strategy != InvalidStrategy)
		return by_strategy[strategy];
	if (get_op_opfamily_strategy(get_negator(operator), family) == BTEqualStrategyNumber)
		return OUTCOME_UNEQUAL;
	return 0;
}

/* False unless the operator is of the type's own B-tree family. */
static bool
set_comparison(Condition *condition, Oid operator, Oid collation)
{
	Oid left_type;

	if (!OidIsValid(operator))
		return false;
	op_input_types(operator, & left_type, &condition->value_type);
	if (left_type != compared_type(condition) || !type_is_comparable(condition->value_type))
		return false;
	condition->family = lookup_type_cache(left_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	condition->outcomes = operator_outcomes(operator, condition->family);
	condition->collation = collation;
	if (condition->outcomes == 0 || !type_is_text(left_type))
		return condition->outcomes != 0;
	if (!OidIsValid(collation))
		return false;

	bool is_equality =
		condition->outcomes == OUTCOME_EQUAL || condition->outcomes == OUTCOME_UNEQUAL;

	if (collation_is_bytewise(collation) ||
		(is_equality && get_collation_isdeterministic(collation)))
		condition->collation = C_COLLATION_OID;
	return true;
}

static Condition *
parse_comparison(Expr *column, Oid operator, Expr * operand, Oid collation)
{
	Condition *condition = condition_on(column, 0);

	if (condition == NULL || !is_operand(operand) ||
		!set_comparison(condition, operator, collation))
		return NULL;
	condition->operand = operand;
	return condition;
}

static Condition *
parse_pattern(ConditionKind kind, List *arguments, Oid collation)
{
	Condition *condition = condition_on(linitial(arguments), 0);

	if (condition == NULL || !is_operand(lsecond(arguments)) || !OidIsValid(collation) ||
		!get_collation_isdeterministic(collation))
		return NULL;
	condition->kind = kind;
	condition->operand = lsecond(arguments);
	condition->collation = C_COLLATION_OID;
	return condition;
}

static Condition *
parse_operator(OpExpr *clause)
{
	if (list_length(clause->args) != 2)
		return NULL;

	Oid function = get_opcode(clause->opno);
	Expr *left = linitial(clause->args);
	Expr *right = lsecond(clause->args);

	if (function == F_TEXTLIKE)
		return parse_pattern(CONDITION_LIKE, clause->args, clause->inputcollid);
	if (function == F_STARTS_WITH)
		return parse_pattern(CONDITION_STARTS_WITH, clause->args, clause->inputcollid);
	if (is_operand(left))
		return parse_comparison(right, get_commutator(clause->opno), left, clause->inputcollid);
	return parse_comparison(left, clause->opno, right, clause->inputcollid);
}

static Condition *
parse_list(ScalarArrayOpExpr *clause)
{
	Condition *condition = parse_comparison(linitial(clause->args), clause->opno,
											lsecond(clause->args), clause->inputcollid);

	if (condition == NULL ||
		condition->outcomes != (clause->useOr ? OUTCOME_EQUAL : OUTCOME_UNEQUAL))
		return NULL;
	/* Daylight saving can put such a list in another order than the column's. */
	if ((condition->type == TIMESTAMPTZOID) != (condition->value_type == TIMESTAMPTZOID))
		return NULL;
	condition->operand_is_array = true;
	return condition;
}

static Condition *
parse_null_test(Expr *column, bool is_null)
{
	Condition *condition = condition_on(column, is_null ? OUTCOME_EQUAL : OUTCOME_UNEQUAL);

	if (condition != NULL)
		condition->accepts_null = is_null;
	return condition;
}

static Condition *
parse_boolean(Expr *column, bool value, bool accepts_null)
{
	Condition *condition = parse_comparison(column, BooleanEqualOperator,
											(Expr *) makeBoolConst(value, false), InvalidOid);

	if (condition != NULL)
		condition->accepts_null = accepts_null;
	return condition;
}

static Condition *
parse_boolean_test(BooleanTest *clause)
{
	BoolTestType test = clause->booltesttype;

	if (test == IS_UNKNOWN || test == IS_NOT_UNKNOWN)
		return parse_null_test(clause->arg, test == IS_UNKNOWN);
	return parse_boolean(clause->arg, test == IS_TRUE || test == IS_NOT_FALSE,
						 test == IS_NOT_TRUE || test == IS_NOT_FALSE);
}

/* The planner has pushed every NOT down as far as it goes. */
static Condition *
parse_logic(BoolExpr *clause)
{
	if (clause->boolop == NOT_EXPR)
		return parse_boolean(linitial(clause->args), false, false);

	Condition *condition = palloc0(sizeof(Condition));
	ListCell *cell;

	condition->kind = clause->boolop == AND_EXPR ? CONDITION_AND : CONDITION_OR;
	foreach (cell, clause->args)
	{
		Condition *part = condition_parse(lfirst(cell));

		if (part == NULL)
			return NULL;
		if (condition->parts == NIL)
		{
			condition->column = part->column;
			condition->type = part->type;
		}
		else if (part->column != condition->column)
			condition->column = InvalidAttrNumber;
		condition->parts = lappend(condition->parts, part);
	}
	return condition;
}

Condition *
condition_parse(Expr *clause)
{
	check_stack_depth();
	switch (nodeTag(clause))
	{
		case T_Var:
			return parse_boolean(clause, true, false);
		case T_OpExpr:
			return parse_operator((OpExpr *) clause);
		case T_FuncExpr:
			if (((FuncExpr *) clause)->funcid != F_STARTS_WITH)
				return NULL;
			return parse_pattern(CONDITION_STARTS_WITH, ((FuncExpr *) clause)->args,
								 ((FuncExpr *) clause)->inputcollid);
		case T_ScalarArrayOpExpr:
			return parse_list((ScalarArrayOpExpr *) clause);
		case T_NullTest:
			return parse_null_test(((NullTest *) clause)->arg,
								   ((NullTest *) clause)->nulltesttype == IS_NULL);
		case T_BooleanTest:
			return parse_boolean_test((BooleanTest *) clause);
		case T_BoolExpr:
			return parse_logic((BoolExpr *) clause);
		default:
			return NULL;
	}
}

void
condition_initialize(Condition *condition, PlanState *scan)
{
	ListCell *cell;

	foreach (cell, condition->parts)
		condition_initialize(lfirst(cell), scan);
	condition->operand_state = ExecInitExpr(condition->operand, scan);
	if (OidIsValid(condition->family))
		fmgr_info(get_opfamily_proc(condition->family, compared_type(condition),
									condition->value_type, BTORDER_PROC),
				  &condition->compare);
}

/* A copy with no header tricks left, which outlives the expression's own memory. */
static Datum
copy_value(Datum value, Oid type)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	if (length == -1)
		return PointerGetDatum(PG_DETOAST_DATUM_COPY(value));
	return datumCopy(value, by_value, length);
}

/* Near a change of the clocks, a later timestamp can be an earlier timestamptz. */
static bool
clocks_change_near(TimestampTz moment)
{
	const pg_time_t margin = (pg_time_t) 2 * SECS_PER_DAY;
	long offset;
	int is_dst;
	pg_time_t change;

	if (TIMESTAMP_NOT_FINITE(moment))
		return false;

	pg_time_t start = timestamptz_to_time_t(moment) - margin;
	int found =
		pg_next_dst_boundary(&start, &offset, &is_dst, &change, &offset, &is_dst, session_timezone);

	return found < 0 || (found > 0 && change <= start + 2 * margin);
}

static void
set_value(Condition *condition, Datum value)
{
	condition->values = palloc(sizeof(Datum));
	condition->values[0] = copy_value(value, condition->value_type);
	condition->value_count = 1;
	if (condition->type == TIMESTAMPOID && condition->value_type == TIMESTAMPTZOID)
		condition->follows_bounds = !clocks_change_near(DatumGetTimestampTz(value));
}

typedef struct ValueOrder
{
	FmgrInfo compare;
	Oid collation;
} ValueOrder;

static int
compare_values(const void *a, const void *b, void *argument)
{
	ValueOrder *order = argument;

	CHECK_FOR_INTERRUPTS();
	return DatumGetInt32(FunctionCall2Coll(&order->compare, order->collation, *(const Datum *) a,
										   *(const Datum *) b));
}

static void
set_list(Condition *condition, Datum array)
{
	Oid type = condition->value_type;
	ValueOrder order = {.collation = condition->collation};
	ArrayIterator elements = array_create_iterator(DatumGetArrayTypeP(array), 0, NULL);
	List *values = NIL;
	Datum value;
	bool is_null;

	while (array_iterate(elements, &value, &is_null))
	{
		if (!is_null)
			values = lappend(values, DatumGetPointer(copy_value(value, type)));
		else if (condition->outcomes == OUTCOME_UNEQUAL)
			condition->accepts_nothing = true;
	}
	condition->values = palloc(list_length(values) * sizeof(Datum));
	for (int i = 0; i < list_length(values); i++)
		condition->values[condition->value_count++] = PointerGetDatum(list_nth(values, i));
	fmgr_info(get_opfamily_proc(condition->family, type, type, BTORDER_PROC), &order.compare);
	qsort_arg(condition->values, condition->value_count, sizeof(Datum), compare_values, &order);

	/* NULL <> ALL ('{}') is true. */
	condition->accepts_null = condition->outcomes == OUTCOME_UNEQUAL && values == NIL;
}

static void
set_pattern(Condition *condition, Datum pattern)
{
	char *prefix = TextDatumGetCString(pattern);
	const char *rest = prefix + strlen(prefix);
	int length = 0;

	if (condition->kind == CONDITION_STARTS_WITH)
		length = (int) (rest - prefix);
	else
	{
		for (rest = prefix; *rest != '\0' && *rest != '%' && *rest != '_'; rest++)
		{
			if (*rest == '\\' && *++rest == '\0')
				break;
			prefix[length++] = *rest;
		}
	}

	bool is_prefix_only = condition->kind == CONDITION_STARTS_WITH || strcmp(rest, "%") == 0;

	condition->values = palloc(2 * sizeof(Datum));
	condition->values[0] = PointerGetDatum(cstring_to_text_with_len(prefix, length));
	condition->values[1] = copy_value(pattern, TEXTOID);
	condition->value_count = is_prefix_only ? 1 : 2;
}

static void
set_operand(Condition *condition, Datum value, bool is_null)
{
	condition->value_count = 0;
	condition->accepts_nothing = is_null;
	condition->follows_bounds =
		!type_is_text(condition->type) || condition->collation == C_COLLATION_OID;
	if (is_null)
		return;
	if (condition->kind != CONDITION_COMPARE)
		set_pattern(condition, value);
	else if (condition->operand_is_array)
		set_list(condition, value);
	else
		set_value(condition, value);
}

void
condition_evaluate(Condition *condition, ExprContext *context)
{
	ListCell *cell;
	bool is_null;

	foreach (cell, condition->parts)
		condition_evaluate(lfirst(cell), context);
	condition->follows_bounds = true;
	if (condition->operand != NULL)
	{
		Datum value = ExecEvalExpr(condition->operand_state, context, &is_null);

		set_operand(condition, value, is_null);
	}
}

Condition *
condition_from_bound(const ScanBound *bound, Oid type)
{
	Condition *condition = make_condition(bound->column, type, 0);

	if (condition == NULL || !set_comparison(condition, bound->operator, bound->collation))
		return NULL;
	condition->accepts_null = bound->keeps_nulls;
	condition_initialize(condition, NULL);
	set_operand(condition, bound->value, false);
	return condition;
}
