/* Chooses how each part of an expression is evaluated. */
#include "expr/node.h"

#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"

typedef struct Compiler
{
	Evaluator *evaluator;
	bool is_in_memo;
} Compiler;

static Expression *compile(Compiler compiler, Expr *source);

static bool
reads_storage(Oid function, void *unused)
{
	return function == F_PG_COLUMN_SIZE || function == F_PG_COLUMN_COMPRESSION ||
		   function == F_PG_COLUMN_TOAST_CHUNK_ID;
}

static bool
is_unsupported(Node *node, void *unused)
{
	if (node == NULL)
		return false;
	if (IsA(node, Var))
		return ((Var *) node)->varattno <= 0;
	if (IsA(node, CurrentOfExpr) || check_functions_in_node(node, reads_storage, NULL))
		return true;
	return expression_tree_walker(node, is_unsupported, NULL);
}

static bool
search_for_storage(Node *node, void *unused)
{
	if (node != NULL && IsA(node, Query))
		return query_tree_walker((Query *) node, search_for_storage, NULL, 0);
	return node != NULL && (check_functions_in_node(node, reads_storage, NULL) ||
							expression_tree_walker(node, search_for_storage, NULL));
}

bool
expression_reads_storage(Node *node)
{
	return search_for_storage(node, NULL);
}

bool
expression_is_supported(Node *node)
{
	return !is_unsupported(node, NULL) && !contain_volatile_functions(node) &&
		   !expression_returns_set(node);
}

static List *
compile_list(Compiler compiler, List *sources)
{
	List *expressions = NIL;
	ListCell *cell;

	foreach (cell, sources)
		expressions = lappend(expressions, compile(compiler, lfirst(cell)));
	return expressions;
}

/* Stands for the value of an expression, in a batch that has it as the given column. */
static Expr *
stand_in(const Node *value, AttrNumber number)
{
	return (Expr *) makeVar(OUTER_VAR, number, exprType(value), exprTypmod(value),
							exprCollation(value), 0);
}

static bool
is_row_independent(Node *node)
{
	return expression_variables(node) == NIL;
}

static Expression *
compile_call(Compiler compiler, Expr *source, Oid function, Oid collation, List *arguments)
{
	KernelChoice choice = kernel_for_function(function, collation);

	if (choice.kernel == NULL)
		return NULL;
	return call_create(compiler.evaluator, source, function, collation, choice,
					   compile_list(compiler, arguments));
}

/* A subplan is compiled once, since EXPLAIN would list every copy. */
static Expression *
compile_array_test(Compiler compiler, ScalarArrayOpExpr *test)
{
	Node *array = lsecond(test->args);
	KernelChoice choice = kernel_for_array_test(test);
	ScalarArrayOpExpr *whole;

	if (choice.kernel == NULL || !is_row_independent(array) || contain_subplans(array))
		return NULL;
	whole = memcpy(palloc(sizeof(*test)), test, sizeof(*test));
	whole->args = list_make2(stand_in(linitial(test->args), 1), array);
	return compound_create(compiler.evaluator, &test->xpr, test->inputcollid, choice,
						   compile_list(compiler, test->args),
						   interpreted_create(compiler.evaluator, &whole->xpr));
}

/* NULL unless it compares a numeric quotient with a constant. */
static Expression *
compile_quotient_test(Compiler compiler, const OpExpr *test)
{
	KernelChoice choice;
	OpExpr *division = linitial(test->args);
	Const *limit = llast(test->args);

	if (!IsA(division, OpExpr) || division->opfuncid != F_NUMERIC_DIV || !IsA(limit, Const) ||
		limit->constisnull || (choice = kernel_for_quotient_test(test->opfuncid)).kernel == NULL)
		return NULL;

	List *arguments = compile_list(compiler, lappend(list_copy(division->args), limit));
	OpExpr *quotient = memcpy(palloc(sizeof(OpExpr)), division, sizeof(OpExpr));

	quotient->args =
		list_make2(stand_in(linitial(division->args), 1), stand_in(lsecond(division->args), 2));
	return compound_create(compiler.evaluator, &test->xpr, InvalidOid, choice, arguments,
						   compile_call(compiler, unconstify(Expr *, &test->xpr), test->opfuncid,
										InvalidOid, list_make2(quotient, limit)));
}

/* A WHEN of "CASE subject WHEN constant", over the subject as column 1; NULL for any other. */
static Expr *
over_subject(Expr *condition)
{
	OpExpr *test = (OpExpr *) copyObject(condition);
	Node **subject;

	if (!IsA(test, OpExpr) || list_length(test->args) != 2 || !IsA(lsecond(test->args), Const))
		return NULL;
	subject = (Node **) &linitial(test->args);
	if (IsA(*subject, RelabelType))
		subject = (Node **) &((RelabelType *) *subject)->arg;
	if (!IsA(*subject, CaseTestExpr))
		return NULL;
	*subject = (Node *) stand_in(*subject, 1);
	return &test->xpr;
}

static Expression *
compile_case(Compiler compiler, CaseExpr *source)
{
	List *conditions = NIL;
	List *results = NIL;
	ListCell *cell;

	foreach (cell, source->args)
	{
		CaseWhen *arm = lfirst(cell);

		conditions = lappend(conditions, source->arg != NULL ? over_subject(arm->expr) : arm->expr);
		results = lappend(results, arm->result);
		if (llast(conditions) == NULL)
			return NULL;
	}
	return case_create(compiler.evaluator, &source->xpr,
					   source->arg != NULL ? compile(compiler, source->arg) : NULL,
					   compile_list(compiler, conditions),
					   compile_list(compiler, lappend(results, source->defresult)));
}

static Expression *
compile_null_if(Compiler compiler, NullIfExpr *source)
{
	OpExpr *equality = memcpy(palloc(sizeof(OpExpr)), source, sizeof(OpExpr));

	if (!func_strict(source->opfuncid))
		return NULL;
	NodeSetTag(equality, T_OpExpr);
	equality->opresulttype = BOOLOID;
	equality->opcollid = InvalidOid;
	equality->args =
		list_make2(stand_in(linitial(source->args), 1), stand_in(lsecond(source->args), 2));
	return null_if_create(compiler.evaluator, &source->xpr, compile_list(compiler, source->args),
						  compile(compiler, &equality->xpr));
}

/* NULL if the node is left to the interpreter. */
static Expression *
compile_node(Compiler compiler, Expr *source)
{
	Evaluator *evaluator = compiler.evaluator;
	OpExpr *operation = (OpExpr *) source;
	FuncExpr *call = (FuncExpr *) source;
	NullTest *test = (NullTest *) source;
	Expression *compound;

	switch (nodeTag(source))
	{
		case T_OpExpr:
			set_opfuncid(operation);
			compound = compile_quotient_test(compiler, operation);
			if (compound != NULL)
				return compound;
			return compile_call(compiler, source, operation->opfuncid, operation->inputcollid,
								operation->args);
		case T_FuncExpr:
			return compile_call(compiler, source, call->funcid, call->inputcollid, call->args);
		case T_ScalarArrayOpExpr:
			return compile_array_test(compiler, (ScalarArrayOpExpr *) source);
		case T_BoolExpr:
			return logic_create(evaluator, (BoolExpr *) source,
								compile_list(compiler, ((BoolExpr *) source)->args));
		case T_NullTest:
			return test->argisrow ? NULL :
									null_test_create(evaluator, test, compile(compiler, test->arg));
		case T_CaseExpr:
			return compile_case(compiler, (CaseExpr *) source);
		case T_CoalesceExpr:
			return coalesce_create(evaluator, source,
								   compile_list(compiler, ((CoalesceExpr *) source)->args));
		case T_NullIfExpr:
			return compile_null_if(compiler, operation);
		default:
			return NULL;
	}
}

static Expr *
without_labels(Expr *source)
{
	if (IsA(source, TargetEntry))
		source = ((TargetEntry *) source)->expr;
	while (IsA(source, RelabelType))
	{
		Expr *argument = ((RelabelType *) source)->arg;
		ValueType from = value_type(exprType((Node *) argument));
		ValueType to = value_type(exprType((Node *) source));

		if (from.kind != to.kind || from.length != to.length)
			break;
		source = argument;
	}
	return source;
}

/* The one column that all of the variables are, or NULL. */
static const Var *
only_variable(List *variables)
{
	const Var *first = linitial(variables);
	ListCell *cell;

	foreach (cell, variables)
		if (lfirst_node(Var, cell)->varno != first->varno ||
			lfirst_node(Var, cell)->varattno != first->varattno)
			return NULL;
	return first;
}

static Expression *
compile(Compiler compiler, Expr *source)
{
	check_stack_depth();
	source = without_labels(source);
	if (IsA(source, Var))
		return column_create(compiler.evaluator, (Var *) source);

	List *variables = expression_variables((Node *) source);

	if (variables == NIL)
		return constant_create(compiler.evaluator, source);

	bool is_trivial = IsA(source, NullTest) && IsA(((NullTest *) source)->arg, Var);
	const Var *remembered = compiler.is_in_memo || is_trivial ? NULL : only_variable(variables);
	Expression *expression;

	list_free(variables);
	compiler.is_in_memo |= remembered != NULL;
	expression = compile_node(compiler, source);
	if (expression == NULL)
		expression = interpreted_create(compiler.evaluator, source);
	return remembered != NULL ? memo_create(expression, source, remembered) : expression;
}

Expression *
expression_compile(Evaluator *evaluator, Expr *source)
{
	return compile((Compiler){evaluator}, source);
}

List *
expression_compile_list(Evaluator *evaluator, List *sources)
{
	return compile_list((Compiler){evaluator}, sources);
}
