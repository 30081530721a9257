/* Recognises the clauses that are conditions. */
#include "postgres.h"

#include "catalog/pg_collation_d.h"
#include "catalog/pg_operator_d.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "expr/condition.h"
#include "expr/expression.h"
#include "expr/safety.h"
#include "types/cast.h"

static Condition *
make_condition(AttrNumber column, Oid type, int outcomes)
{
	if (column <= 0 || !type_has_plain_order(type))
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

/* False unless the operator is of the type's own B-tree family. */
static bool
set_comparison(Condition *condition, Oid operator, Oid collation)
{
	Oid left_type;

	if (!OidIsValid(operator))
		return false;
	op_input_types(operator, & left_type, &condition->value_type);
	if (left_type != condition_compared_type(condition) ||
		!type_has_plain_order(condition->value_type))
		return false;
	condition->family = lookup_type_cache(left_type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	condition->outcomes = operator_outcomes(operator);
	condition->collation = collation;
	if (condition->outcomes == 0 || !type_traits(left_type)->is_collatable)
		return condition->outcomes != 0;
	if (!OidIsValid(collation))
		return false;
	if (operator_compare_method(operator, collation) != COMPARE_BY_FUNCTION)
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

static Condition *
make_logic(BoolExprType operation)
{
	Condition *condition = palloc0(sizeof(Condition));

	condition->kind = operation == AND_EXPR ? CONDITION_AND : CONDITION_OR;
	return condition;
}

static void
add_part(Condition *condition, Condition *part)
{
	if (condition->parts == NIL)
	{
		condition->column = part->column;
		condition->type = part->type;
	}
	else if (part->column != condition->column)
		condition->column = InvalidAttrNumber;
	condition->parts = lappend(condition->parts, part);
}

/* The planner has pushed every NOT down as far as it goes. */
static Condition *
parse_logic(BoolExpr *clause)
{
	if (clause->boolop == NOT_EXPR)
		return parse_boolean(linitial(clause->args), false, false);

	Condition *condition = make_logic(clause->boolop);
	ListCell *cell;

	foreach (cell, clause->args)
	{
		Condition *part = condition_parse(lfirst(cell));

		if (part == NULL)
			return NULL;
		add_part(condition, part);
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

/*
 * Operands are computed before any row asks for them, as the planner has done for those without
 * parameters. A subquery is run early as it is for an index, but not if AND or OR may spare it.
 */
static bool
has_safe_operands(const Condition *condition, bool may_be_spared)
{
	Node *operand = (Node *) condition->operand;
	ListCell *cell;

	foreach (cell, condition->parts)
		if (!has_safe_operands(lfirst(cell), may_be_spared))
			return false;
	if (may_be_spared && expression_has_parameter(operand, true))
		return false;
	return !expression_has_parameter(operand, false) || !expression_may_fail(operand);
}

static Condition *
imply_bounds(Expr *expression, Oid operator, Expr * operand)
{
	int outcomes = OidIsValid(operator) ? operator_outcomes(operator) : 0;
	Condition *condition = make_logic(AND_EXPR);
	Oid type;

	if (outcomes == 0 || outcomes == OUTCOME_UNEQUAL || !is_operand(operand))
		return NULL;
	op_input_types(operator, & type, &condition->value_type);
	condition->monotone = monotone_parse(expression, condition->value_type);
	if (condition->monotone == NULL || condition->monotone->column->varattno <= 0)
		return NULL;
	condition->family = lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
	condition->outcomes = outcomes;
	condition->operand = operand;
	for (int i = 0; i < 2; i++)
	{
		Condition *part = condition_on((Expr *) condition->monotone->column, OUTCOME_UNEQUAL);

		part->family = lookup_type_cache(part->type, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
		part->value_type = part->type;
		add_part(condition, part);
	}
	return has_safe_operands(condition, false) ? condition : NULL;
}

static Condition *
imply_by_list(ScalarArrayOpExpr *clause)
{
	if (!clause->useOr || operator_outcomes(clause->opno) != OUTCOME_EQUAL)
		return NULL;

	Condition *condition =
		imply_bounds(linitial(clause->args), clause->opno, lsecond(clause->args));

	/* Daylight saving can change the list's order as it is cast. */
	if (condition == NULL || (condition->monotone->compared_type == TIMESTAMPTZOID &&
							  condition->value_type != TIMESTAMPTZOID))
		return NULL;
	condition->operand_is_array = true;
	return condition;
}

static Condition *
imply_by_logic(BoolExpr *clause)
{
	Condition *condition = make_logic(clause->boolop);
	ListCell *cell;

	foreach (cell, clause->args)
	{
		Condition *part = condition_implied_by(lfirst(cell));

		if (part != NULL && has_safe_operands(part, true))
			add_part(condition, part);
		else if (clause->boolop == OR_EXPR)
			return NULL;
	}
	return condition->parts != NIL ? condition : NULL;
}

Condition *
condition_implied_by(Expr *clause)
{
	Condition *exact = condition_parse(clause);
	OpExpr *test = (OpExpr *) clause;

	if (exact != NULL)
		return exact;
	if (is_andclause(clause) || is_orclause(clause))
		return imply_by_logic((BoolExpr *) clause);
	if (IsA(clause, ScalarArrayOpExpr))
		return imply_by_list((ScalarArrayOpExpr *) clause);
	if (!IsA(clause, OpExpr) || list_length(test->args) != 2)
		return NULL;
	if (is_operand(linitial(test->args)))
		return imply_bounds(lsecond(test->args), get_commutator(test->opno), linitial(test->args));
	return imply_bounds(linitial(test->args), test->opno, lsecond(test->args));
}

Condition *
condition_from_bound(const ScanBound *bound, Oid type)
{
	Condition *condition = make_condition(bound->column, type, 0);

	if (condition == NULL || !set_comparison(condition, bound->operator, bound->collation))
		return NULL;
	condition->accepts_null = bound->keeps_nulls;
	condition_initialize(condition, NULL);
	condition_set_operand(condition, bound->value, false);
	return condition;
}
