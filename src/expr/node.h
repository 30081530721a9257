/* The kinds of compiled expression. Private to this folder. */
#ifndef SIEVE_EXPR_NODE_H
#define SIEVE_EXPR_NODE_H

#include "expr/expression.h"
#include "expr/kernels/kernel.h"

typedef Vector Evaluate(Expression *expression, Batch *batch, RowList rows);
typedef RowList Select(Expression *expression, Batch *batch, RowList rows);

/* Each kind embeds this. */
struct Expression
{
	Evaluate *evaluate;
	Select *select; /* NULL, or a faster way to the rows on which it is true */
	Evaluator *evaluator;
	MemoryContext cache; /* NULL before expression_cache(), and again after evaluator_release() */
	ValueType type;
	bool is_dear;			 /* it takes longer than looking up a remembered result */
	bool is_literal;		 /* a Const */
	bool follows_parameters; /* any other constant, which may change at a rescan */
};

extern void *expression_create(Size size, Evaluator *evaluator, const Expr *source,
							   Evaluate *evaluate, List *parts);
/* For vectors that it keeps from batch to batch, and can make again. */
extern MemoryContext expression_cache(Expression *expression);
/* Every Var in an expression. */
extern List *expression_variables(Node *node);
/* A bit for each of the listed rows, set if the condition is true on it. */
extern uint64 *expression_true_bits(Expression *condition, Batch *batch, RowList rows);

/* Call before code of PostgreSQL's that may fail or be slow. If true, give NULLs instead. */
static inline bool
evaluator_gives_up(Evaluator *evaluator)
{
	evaluator->has_given_up |= evaluator->is_tentative;
	return evaluator->is_tentative;
}

extern Expression *column_create(Evaluator *evaluator, const Var *variable);
extern Expression *constant_create(Evaluator *evaluator, Expr *source);
extern Expression *interpreted_create(Evaluator *evaluator, Expr *source);
extern Expression *memo_create(Expression *body, const Expr *source, const Var *variable);

extern Expression *call_create(Evaluator *evaluator, Expr *source, Oid function, Oid collation,
							   KernelChoice choice, List *arguments);
/* "whole" does the same as the kernel, if there is one, over a batch of the arguments. */
extern Expression *compound_create(Evaluator *evaluator, const Expr *source, Oid collation,
								   KernelChoice choice, List *arguments, Expression *whole);

extern Expression *logic_create(Evaluator *evaluator, const BoolExpr *source, List *arguments);
extern Expression *null_test_create(Evaluator *evaluator, const NullTest *source,
									Expression *argument);
/* With a subject, the conditions are over a batch whose one column is its value. */
extern Expression *case_create(Evaluator *evaluator, const Expr *source, Expression *subject,
							   List *conditions, List *results);
extern Expression *coalesce_create(Evaluator *evaluator, const Expr *source, List *arguments);
/* "equality" is over a batch whose two columns are the arguments' values. */
extern Expression *null_if_create(Evaluator *evaluator, const Expr *source, List *arguments,
								  Expression *equality);
/* Likewise. GREATEST or LEAST takes the second of two values where "order" is true. */
extern Expression *extreme_create(Evaluator *evaluator, const Expr *source, List *arguments,
								  Expression *order);
extern Expression *distinct_create(Evaluator *evaluator, const Expr *source, List *arguments,
								   Expression *equality);
extern Expression *boolean_test_create(Evaluator *evaluator, const BooleanTest *source,
									   Expression *argument);

#endif
