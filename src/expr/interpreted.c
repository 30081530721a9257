/* Expressions that PostgreSQL's interpreter evaluates: for each row, or once for all. */
#include "expr/node.h"

#include "executor/executor.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "nodes/nodeFuncs.h"
#include "utils/memutils.h"

#include "expr/safety.h"

/* A column of the batch, and where the interpreter looks for it. */
typedef struct SlotColumn
{
	int column;
	ValueType type;
	Datum *value;
	bool *is_null;
} SlotColumn;

typedef struct Interpreted
{
	Expression base;
	ExprState *state;
	ExprContext context;
	SlotColumn *inputs;
	int input_count;
} Interpreted;

typedef struct ConstantExpression
{
	Interpreted interpreted; /* has no state for a Const */
	uint64 epoch;			 /* in which the value was computed; 0 before */
	Datum value;
	bool is_null;
	bool may_fail;
	MemoryContext memory; /* of a computed value */
	Vector vector;		  /* in the cache */
	int length;			  /* of the vector */
} ConstantExpression;

/* The result is copied to the current memory context. */
static Datum
interpret(Interpreted *self, bool *is_null)
{
	Datum value = ExecEvalExprSwitchContext(self->state, &self->context, is_null);

	if (*is_null)
		return 0;
	return self->base.type.kind >= VALUE_NUMERIC ? datumCopy(value, false, self->base.type.length) :
												   value;
}

static Vector
evaluate_rows(Expression *expression, Batch *batch, RowList rows)
{
	if (evaluator_gives_up(expression->evaluator))
		return vector_of_nulls(expression->type, rows.count);

	Interpreted *self = (Interpreted *) expression;
	Vector *inputs = palloc_values(Vector, self->input_count);
	Datum *results = palloc_values(Datum, rows.count);
	uint64 *present = bitmap_create(rows.count, true);

	for (int i = 0; i < self->input_count; i++)
		inputs[i] = batch_fetch(batch, self->inputs[i].column, rows);
	for (int row = 0; row < rows.count; row++)
	{
		MemoryContext caller = MemoryContextSwitchTo(self->context.ecxt_per_tuple_memory);
		bool is_null;

		CHECK_FOR_INTERRUPTS();
		for (int i = 0; i < self->input_count; i++)
		{
			const SlotColumn *input = &self->inputs[i];

			*input->is_null = !vector_is_present(&inputs[i], row);
			*input->value = *input->is_null ? 0 : vector_datum(&inputs[i], input->type, row);
		}
		MemoryContextSwitchTo(caller);
		results[row] = interpret(self, &is_null);
		if (is_null)
			bitmap_clear(present, row);
		ResetExprContext(&self->context);
	}
	return vector_from_datums(expression->type, results, bitmap_unless_full(present, rows.count),
							  rows.count);
}

/* A slot in which only the variables of one input have a type or a value. */
static TupleTableSlot *
make_slot(Interpreted *self, List *variables, bool inner)
{
	Bitmapset *columns = expression_columns((Node *) variables, inner, NULL);
	TupleTableSlot *slot;
	ListCell *cell;

	if (columns == NULL)
		return NULL;
	slot = MakeSingleTupleTableSlot(CreateTemplateTupleDesc(bms_prev_member(columns, -1) + 1),
									&TTSOpsVirtual);
	foreach (cell, variables)
	{
		const Var *variable = lfirst(cell);
		int index = variable->varattno - 1;

		if ((variable->varno == INNER_VAR) != inner || !bms_is_member(index, columns))
			continue;
		columns = bms_del_member(columns, index);
		TupleDescInitEntry(slot->tts_tupleDescriptor, variable->varattno, NULL, variable->vartype,
						   variable->vartypmod, 0);
		self->inputs[self->input_count++] = (SlotColumn){
			evaluator_column(self->base.evaluator, variable), value_type(variable->vartype),
			&slot->tts_values[index], &slot->tts_isnull[index]};
	}
	return ExecStoreVirtualTuple(slot);
}

static void
prepare(Interpreted *self, Expr *source)
{
	PlanState *node = self->base.evaluator->node;

	self->state = ExecInitExpr(source, node);
	self->context =
		(ExprContext){.type = T_ExprContext,
					  .ecxt_per_query_memory = node->state->es_query_cxt,
					  .ecxt_per_tuple_memory = evaluator_call_memory(self->base.evaluator),
					  .ecxt_param_exec_vals = node->state->es_param_exec_vals,
					  .ecxt_param_list_info = node->state->es_param_list_info,
					  .ecxt_estate = node->state};
}

Expression *
interpreted_create(Evaluator *evaluator, Expr *source)
{
	Interpreted *self = expression_create(sizeof(*self), evaluator, source, evaluate_rows, NIL);
	List *variables = expression_variables((Node *) source);

	prepare(self, source);
	self->base.is_dear = true;
	self->inputs = palloc_values(SlotColumn, list_length(variables));
	self->context.ecxt_outertuple = make_slot(self, variables, false);
	self->context.ecxt_scantuple = self->context.ecxt_outertuple;
	self->context.ecxt_innertuple = make_slot(self, variables, true);
	return &self->base;
}

static void
compute_constant(ConstantExpression *self)
{
	Expression *base = &self->interpreted.base;

	if (self->memory == NULL)
		self->memory = AllocSetContextCreate(base->evaluator->memory, "pg_sieve constant",
											 ALLOCSET_SMALL_SIZES);
	MemoryContextReset(self->memory);
	MemoryContextReset(expression_cache(base));

	MemoryContext caller = MemoryContextSwitchTo(self->memory);

	self->value = interpret(&self->interpreted, &self->is_null);
	if (!self->is_null && base->type.kind >= VALUE_NUMERIC && base->type.length == -1)
		self->value = PointerGetDatum(PG_DETOAST_DATUM(self->value));
	MemoryContextSwitchTo(caller);
	ResetExprContext(&self->interpreted.context);
	self->epoch = base->evaluator->epoch;
	self->length = 0;
}

static bool
awaits_subquery(Node *node, const ParamExecData *parameters)
{
	if (node != NULL && IsA(node, Param) && ((Param *) node)->paramkind == PARAM_EXEC)
		return parameters[((Param *) node)->paramid].execPlan != NULL;
	return expression_tree_walker(node, awaits_subquery, (void *) parameters);
}

static bool
may_fail_now(const ConstantExpression *self)
{
	return self->may_fail || awaits_subquery((Node *) self->interpreted.state->expr,
											 self->interpreted.context.ecxt_param_exec_vals);
}

/* It is computed when a row first needs it, so it fails only where PostgreSQL's would. */
static Vector
evaluate_constant(Expression *expression, Batch *batch, RowList rows)
{
	ConstantExpression *self = (ConstantExpression *) expression;

	if (self->interpreted.state != NULL && self->epoch != expression->evaluator->epoch)
	{
		if (may_fail_now(self) && evaluator_gives_up(expression->evaluator))
			return vector_of_nulls(expression->type, rows.count);
		compute_constant(self);
	}
	if (expression->cache == NULL || self->length < rows.count)
	{
		MemoryContext caller = MemoryContextSwitchTo(expression_cache(expression));

		self->length = rows.count <= BATCH_ROWS / 16 ? BATCH_ROWS / 16 : BATCH_ROWS;
		self->vector = self->is_null ? vector_of_nulls(expression->type, self->length) :
									   vector_repeat(expression->type, self->value, self->length);
		self->vector.is_constant = true;
		MemoryContextSwitchTo(caller);
	}
	return self->vector;
}

Expression *
constant_create(Evaluator *evaluator, Expr *source)
{
	ConstantExpression *self =
		expression_create(sizeof(*self), evaluator, source, evaluate_constant, NIL);

	self->interpreted.base.is_literal = IsA(source, Const);
	self->interpreted.base.follows_parameters = !IsA(source, Const);
	if (IsA(source, Const))
	{
		self->value = ((Const *) source)->constvalue;
		self->is_null = ((Const *) source)->constisnull;
	}
	else
	{
		self->may_fail = expression_may_fail((Node *) source);
		prepare(&self->interpreted, source);
	}
	return &self->interpreted.base;
}
