/* What all kinds of expression share, and the simplest kind: a column. */
#include "expr/node.h"

#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#define FIRST_EPOCH 1

typedef struct ColumnExpression
{
	Expression base;
	int column;
} ColumnExpression;

Evaluator *
evaluator_create(PlanState *node)
{
	Evaluator *evaluator = palloc(sizeof(Evaluator));

	*evaluator = (Evaluator){.node = node, .memory = CurrentMemoryContext, .epoch = FIRST_EPOCH};
	return evaluator;
}

void
evaluator_rescan(Evaluator *evaluator)
{
	evaluator->epoch++;
}

bool
evaluator_was_rescanned(const Evaluator *evaluator)
{
	return evaluator->epoch != FIRST_EPOCH;
}

void
evaluator_release(Evaluator *evaluator)
{
	ListCell *cell;

	foreach (cell, evaluator->caching)
	{
		Expression *expression = lfirst(cell);

		MemoryContextDelete(expression->cache);
		expression->cache = NULL;
	}
	list_free(evaluator->caching);
	evaluator->caching = NIL;
}

MemoryContext
expression_cache(Expression *expression)
{
	Evaluator *evaluator = expression->evaluator;

	if (expression->cache != NULL)
		return expression->cache;

	MemoryContext caller = MemoryContextSwitchTo(evaluator->memory);

	expression->cache =
		AllocSetContextCreate(evaluator->memory, "pg_sieve vectors", ALLOCSET_START_SMALL_SIZES);
	evaluator->caching = lappend(evaluator->caching, expression);
	MemoryContextSwitchTo(caller);
	return expression->cache;
}

MemoryContext
evaluator_call_memory(Evaluator *evaluator)
{
	if (evaluator->call_memory == NULL)
		evaluator->call_memory =
			AllocSetContextCreate(evaluator->memory, "pg_sieve call", ALLOCSET_DEFAULT_SIZES);
	return evaluator->call_memory;
}

int
evaluator_column(const Evaluator *evaluator, const Var *variable)
{
	return variable->varattno - 1 + (variable->varno == INNER_VAR ? evaluator->inner_offset : 0);
}

static bool
collect_variables(Node *node, List **variables)
{
	if (node != NULL && IsA(node, Var))
		*variables = lappend(*variables, node);
	return expression_tree_walker(node, collect_variables, variables);
}

List *
expression_variables(Node *node)
{
	List *variables = NIL;

	collect_variables(node, &variables);
	return variables;
}

Bitmapset *
expression_columns(Node *node, bool inner, Bitmapset *columns)
{
	List *variables = expression_variables(node);
	ListCell *cell;

	foreach (cell, variables)
		if ((lfirst_node(Var, cell)->varno == INNER_VAR) == inner)
			columns = bms_add_member(columns, lfirst_node(Var, cell)->varattno - 1);
	list_free(variables);
	return columns;
}

bool
expression_reads_only(Node *node, bool inner)
{
	return expression_columns(node, inner, NULL) != NULL &&
		   expression_columns(node, !inner, NULL) == NULL;
}

/* A subplan may read parameters that are not among its arguments. */
static bool
has_parameter(Node *node, const bool *of_executor)
{
	if (node != NULL && IsA(node, Param))
		return !*of_executor || ((Param *) node)->paramkind == PARAM_EXEC;
	return node != NULL && (IsA(node, SubPlan) ||
							expression_tree_walker(node, has_parameter, (void *) of_executor));
}

bool
expression_has_parameter(Node *node, bool of_executor)
{
	return has_parameter(node, &of_executor);
}

void *
expression_create(Size size, Evaluator *evaluator, const Expr *source, Evaluate *evaluate,
				  List *parts)
{
	Expression *expression = palloc0(size);
	ListCell *cell;

	expression->evaluate = evaluate;
	expression->evaluator = evaluator;
	expression->type = value_type(exprType((const Node *) source));
	foreach (cell, parts)
		expression->is_dear |= ((Expression *) lfirst(cell))->is_dear;
	return expression;
}

ValueType
expression_type(const Expression *expression)
{
	return expression->type;
}

Vector
expression_evaluate(Expression *expression, Batch *batch, RowList rows)
{
	Assert(rows.count > 0 && rows.count <= BATCH_ROWS);
	check_stack_depth();
	CHECK_FOR_INTERRUPTS();
	return expression->evaluate(expression, batch, rows);
}

uint64 *
expression_true_bits(Expression *condition, Batch *batch, RowList rows)
{
	Vector truth = expression_evaluate(condition, batch, rows);

	return vector_rows_with(&truth, true, rows.count);
}

RowList
expression_select(List *conditions, Batch *batch, RowList rows)
{
	for (int i = 0; i < list_length(conditions) && rows.count > 0; i++)
	{
		Expression *condition = list_nth(conditions, i);

		rows = condition->select != NULL ?
				   condition->select(condition, batch, rows) :
				   row_list_keep(rows, expression_true_bits(condition, batch, rows), true);
	}
	return rows;
}

static Vector
evaluate_column(Expression *expression, Batch *batch, RowList rows)
{
	return batch_fetch(batch, ((ColumnExpression *) expression)->column, rows);
}

Expression *
column_create(Evaluator *evaluator, const Var *variable)
{
	ColumnExpression *self =
		expression_create(sizeof(*self), evaluator, &variable->xpr, evaluate_column, NIL);

	self->column = evaluator_column(evaluator, variable);
	return &self->base;
}
