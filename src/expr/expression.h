/*
 * Evaluates a plan's expressions on batches, with the results and errors of PostgreSQL's own.
 *
 * A variable stands for the batch's column of that number, less one. A part that PostgreSQL would
 * not evaluate for a row, such as an arm of CASE, is not evaluated for it here.
 */
#ifndef SIEVE_EXPR_EXPRESSION_H
#define SIEVE_EXPR_EXPRESSION_H

#include "expr/batch.h"
#include "nodes/execnodes.h"

typedef struct Expression Expression;

/* What the expressions of one plan node share. */
typedef struct Evaluator
{
	PlanState *node;  /* supplies parameters, and owns subplans */
	int inner_offset; /* the column that the first INNER_VAR stands for */

	MemoryContext memory;	   /* for what is remembered from batch to batch */
	MemoryContext call_memory; /* NULL until evaluator_call_memory() */
	List *caching;			   /* the expressions that have a cache */
	uint64 epoch;			   /* changes when parameters may have */

	/*
	 * Tentative evaluation runs kernels only, and so raises no error and takes little time. Where
	 * it would take more, it sets has_given_up, and its result means nothing.
	 */
	bool is_tentative;
	bool has_given_up;
} Evaluator;

/*
 * Takes an expression or a list of them. False for a volatile or set-returning call, a system
 * column or whole row, and a function that looks at how a value is stored.
 */
extern bool expression_is_supported(Node *node);
/* Takes a query too. Vectors do not keep how a value was stored, on the way up to such a call. */
extern bool expression_reads_storage(Node *node);
/* Adds the columns that it reads from the outer input or scan, or else from the inner input. */
extern Bitmapset *expression_columns(Node *node, bool inner, Bitmapset *columns);
/* Does it read columns of that input, and none of the other? */
extern bool expression_reads_only(Node *node, bool inner);
/* With "of_executor", only those count that may change from one rescan to the next. */
extern bool expression_has_parameter(Node *node, bool of_executor);

extern Evaluator *evaluator_create(PlanState *node);
extern void evaluator_rescan(Evaluator *evaluator);
/* A node that has been rescanned is likely to be again, and so keeps its memory between runs. */
extern bool evaluator_was_rescanned(const Evaluator *evaluator);
/* Frees the vectors that its expressions keep. No vector of theirs may be in use. */
extern void evaluator_release(Evaluator *evaluator);
/* For the garbage of one call. */
extern MemoryContext evaluator_call_memory(Evaluator *evaluator);
extern int evaluator_column(const Evaluator *evaluator, const Var *variable);

/* Call at executor start, which is when privileges are checked. A TargetEntry is its expression. */
extern Expression *expression_compile(Evaluator *evaluator, Expr *source);
extern List *expression_compile_list(Evaluator *evaluator, List *sources);
/* Raises the error that PostgreSQL does if the user may not execute the function. */
extern void expression_check_function(Oid function);
extern ValueType expression_type(const Expression *expression);

/* One value for each listed row, in the current memory context. The list must not be empty. */
extern Vector expression_evaluate(Expression *expression, Batch *batch, RowList rows);
/* The listed rows that pass every condition of a list. Each sees only those that passed so far. */
extern RowList expression_select(List *conditions, Batch *batch, RowList rows);

#endif
