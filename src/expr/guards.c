#include "expr/guards.h"

#include "access/stratnum.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

#include "types/cast.h"
#include "types/decimal.h"

/* The expressions that are known not to be zero, in an arm of a CASE. */
typedef struct Guards
{
	List *positive;
	List *nonzero;
} Guards;

/* These casts keep a number's value. */
static Node *
without_widening(Node *node)
{
	const FuncExpr *cast = (const FuncExpr *) node;

	if (IsA(node, FuncExpr) && (cast->funcid == F_NUMERIC_INT2 || cast->funcid == F_NUMERIC_INT4 ||
								cast->funcid == F_NUMERIC_INT8))
		return linitial(cast->args);
	return node;
}

static bool
is_zero(Node *node)
{
	const Const *constant = (const Const *) without_widening(node);

	if (!IsA(constant, Const) || constant->constisnull)
		return false;
	if (constant->consttype != NUMERICOID)
		return type_is_integer(constant->consttype) && constant->constvalue == 0;

	DecimalDigits digits = decimal_digits(constant->constvalue);

	return digits.count == 0 && digits.special == 0;
}

/* The B-tree strategy by which an operator of numbers compares its operand with zero, or 0. */
static int
compares_with_zero(Oid operator, List * operands)
{
	Oid type = list_length(operands) == 2 ? exprType(linitial(operands)) : InvalidOid;

	if ((type != NUMERICOID && !type_is_integer(type)) || !is_zero(lsecond(operands)))
		return 0;
	return get_op_opfamily_strategy(operator,
									lookup_type_cache(type, TYPECACHE_BTREE_OPFAMILY)->btree_opf);
}

bool
divisor_is_never_zero(Node *divisor)
{
	const NullIfExpr *guard = (const NullIfExpr *) without_widening(divisor);

	if (IsA(guard, NullIfExpr))
		return compares_with_zero(guard->opno, guard->args) == BTEqualStrategyNumber;
	return IsA(guard, Const) && !is_zero(divisor);
}

/* "tested" is what a CASE with an operand compares. */
static Guards
add_guard(Guards guards, Expr *condition, Expr *tested, bool holds)
{
	const OpExpr *test = (const OpExpr *) condition;
	Node *operand;
	ListCell *cell;

	if (holds ? is_andclause(condition) : is_orclause(condition))
		foreach (cell, ((BoolExpr *) condition)->args)
			guards = add_guard(guards, lfirst(cell), tested, holds);
	if (!IsA(test, OpExpr))
		return guards;
	operand = without_widening(linitial(test->args));
	if (IsA(operand, CaseTestExpr) && tested != NULL)
		operand = without_widening((Node *) tested);

	if (holds && compares_with_zero(test->opno, test->args) == BTGreaterStrategyNumber)
		guards.positive = lappend(list_copy(guards.positive), operand);
	else if (compares_with_zero(holds ? get_negator(test->opno) : test->opno, test->args) ==
			 BTEqualStrategyNumber)
		guards.nonzero = lappend(list_copy(guards.nonzero), operand);
	return guards;
}

/* An integer divided by -1 may overflow. */
static bool
is_guarded(const OpExpr *call, const Guards *guards)
{
	Oid function = get_opcode(call->opno);
	Node *divisor = without_widening(llast(call->args));

	if (function == F_NUMERIC_DIV && list_member(guards->nonzero, divisor))
		return true;
	return (function == F_NUMERIC_DIV || function == F_INT4DIV || function == F_INT8DIV ||
			function == F_INT84DIV || function == F_INT48DIV) &&
		   list_member(guards->positive, divisor);
}

/* An aggregate's argument is computed whatever arm it is in. */
static Node *
drop_divisions(Node *node, Guards *guards)
{
	if (node == NULL || IsA(node, Aggref) || IsA(node, WindowFunc) || IsA(node, SubLink) ||
		IsA(node, SubPlan))
		return node;
	if (IsA(node, OpExpr) && is_guarded((OpExpr *) node, guards))
	{
		CoalesceExpr *operands = makeNode(CoalesceExpr);

		operands->coalescetype = exprType(node);
		operands->args = (List *) drop_divisions((Node *) ((OpExpr *) node)->args, guards);
		return (Node *) operands;
	}
	return expression_tree_mutator(node, drop_divisions, guards);
}

Node *
without_guarded_divisions(Node *node)
{
	const CaseExpr *choice = (const CaseExpr *) node;
	Guards passed = {0};
	List *parts;
	ListCell *cell;

	if (node == NULL || !IsA(node, CaseExpr))
		return node;
	parts = list_make1(choice->arg);
	foreach (cell, choice->args)
	{
		CaseWhen *arm = lfirst(cell);
		Guards taken = add_guard(passed, arm->expr, choice->arg, true);

		parts = lappend(parts, drop_divisions((Node *) arm->expr, &passed));
		parts = lappend(parts, drop_divisions((Node *) arm->result, &taken));
		passed = add_guard(passed, arm->expr, choice->arg, false);
	}
	return (Node *) lappend(parts, drop_divisions((Node *) choice->defresult, &passed));
}
