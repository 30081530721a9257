/* Calls of strict functions that have a kernel. What it declines goes to the function itself. */
#include "expr/node.h"

#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "pg/compat.h"

typedef struct CallExpression
{
	Expression base;
	List *arguments;
	Kernel *kernel;
	KernelCall call;
	uint64 epoch; /* of the kernel's state; 0 if no parameter can change it */
	FmgrInfo function;
	FunctionCallInfo info;
	Expression *whole; /* stands in for the function, if the kernel is not one function's */
} CallExpression;

void
expression_check_function(Oid function)
{
	AclResult result = compat_function_aclcheck(function, GetUserId(), ACL_EXECUTE);

	if (result != ACLCHECK_OK)
		aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
	InvokeFunctionExecuteHook(function);
}

static ValueType
argument_type(const CallExpression *self, int index)
{
	return ((Expression *) list_nth(self->arguments, index))->type;
}

/* A toasted argument is fetched for one row at a time. */
static Vector
call_function(CallExpression *self, const Vector *arguments, RowList rows)
{
	MemoryContext caller = CurrentMemoryContext;
	MemoryContext scratch = evaluator_call_memory(self->base.evaluator);
	ValueType type = self->base.type;
	Datum *results = palloc0(rows.count * sizeof(Datum));
	uint64 *present = bitmap_create(rows.count, false);
	FunctionCallInfo info = self->info;

	for (int i = 0; i < rows.count; i++)
	{
		uint32 row = row_at(rows, i);

		if (self->call.present != NULL && !bitmap_test(self->call.present, row))
			continue;
		CHECK_FOR_INTERRUPTS();
		MemoryContextSwitchTo(scratch);
		for (int a = 0; a < info->nargs; a++)
			info->args[a].value = vector_datum(&arguments[a], argument_type(self, a), (int) row);
		info->isnull = false;

		Datum result = FunctionCallInvoke(info);

		MemoryContextSwitchTo(caller);
		if (!info->isnull)
		{
			results[i] = datumCopy(result, type.kind < VALUE_NUMERIC, type.length);
			bitmap_set(present, i);
		}
		if (i % 64 == 63 || MemoryContextMemAllocated(scratch, false) > ALLOCSET_DEFAULT_INITSIZE)
			MemoryContextReset(scratch);
	}
	MemoryContextReset(scratch);
	return vector_from_datums(type, results, bitmap_unless_full(present, rows.count), rows.count);
}

static Vector
evaluate_without_kernel(CallExpression *self, const Vector *arguments, RowList rows)
{
	if (self->whole != NULL)
		return expression_evaluate(
			self->whole, batch_of_vectors(arguments, self->call.argument_count, self->call.count),
			rows);
	if (evaluator_gives_up(self->base.evaluator))
		return vector_of_nulls(self->base.type, rows.count);
	return call_function(self, arguments, rows);
}

static void
renew_state(CallExpression *self)
{
	Evaluator *evaluator = self->base.evaluator;

	if (self->epoch == evaluator->epoch || self->epoch == 0)
		return;
	MemoryContextReset(self->call.state_memory);
	self->call.state = NULL;
	self->epoch = evaluator->epoch;
}

static Vector
evaluate_call(Expression *expression, Batch *batch, RowList rows)
{
	CallExpression *self = (CallExpression *) expression;
	KernelCall *call = &self->call;
	Vector *arguments = palloc_values(Vector, call->argument_count);
	const uint64 *present = NULL;
	bool is_served = true;

	for (int i = 0; i < call->argument_count; i++)
	{
		Vector argument = expression_evaluate(list_nth(self->arguments, i), batch, rows);

		arguments[i] = vector_flatten(&argument, rows.count);
		present = bitmap_intersect(present, argument.present, rows.count);
		is_served &= argument.form != VECTOR_DATUM || argument_type(self, i).kind == VALUE_OTHER;
		is_served &= !argument.is_constant || argument.present == NULL;
	}

	Vector result = {.present = present};

	renew_state(self);
	call->arguments = arguments;
	call->count = rows.count;
	call->present = present;
	call->declined = palloc_values(uint32, rows.count);
	call->declined_count = 0;
	if (!is_served || self->kernel == NULL || !self->kernel(call, &result))
		return evaluate_without_kernel(self, arguments, all_rows(rows.count));
	result.is_constant = false;
	if (call->declined_count == 0)
		return result;

	RowList declined = {call->declined, call->declined_count};
	VectorPart parts[] = {{result, all_rows(rows.count)},
						  {evaluate_without_kernel(self, arguments, declined), declined}};

	return vector_merge(expression->type, parts, lengthof(parts), rows.count);
}

static CallExpression *
create(Evaluator *evaluator, const Expr *source, KernelChoice choice, List *arguments)
{
	CallExpression *self =
		expression_create(sizeof(*self), evaluator, source, evaluate_call, arguments);
	ListCell *cell;

	self->arguments = arguments;
	self->kernel = choice.kernel;
	self->base.is_dear |= choice.is_dear || choice.kernel == NULL;
	self->call.variant = choice.variant;
	self->call.argument_count = list_length(arguments);
	self->call.state_memory = evaluator->memory;
	foreach (cell, arguments)
		if (((Expression *) lfirst(cell))->follows_parameters)
			self->epoch = evaluator->epoch;
	if (self->epoch != 0)
		self->call.state_memory =
			AllocSetContextCreate(evaluator->memory, "pg_sieve kernel", ALLOCSET_SMALL_SIZES);
	return self;
}

Expression *
call_create(Evaluator *evaluator, Expr *source, Oid function, Oid collation, KernelChoice choice,
			List *arguments)
{
	CallExpression *self = create(evaluator, source, choice, arguments);
	int count = list_length(arguments);

	expression_check_function(function);
	self->call.collation = collation;
	fmgr_info(function, &self->function);
	fmgr_info_set_expr((Node *) source, &self->function);
	self->info = palloc0(SizeForFunctionCallInfo(count));
	InitFunctionCallInfoData(*self->info, &self->function, count, collation, NULL, NULL);
	return &self->base;
}

Expression *
compound_create(Evaluator *evaluator, const Expr *source, Oid collation, KernelChoice choice,
				List *arguments, Expression *whole)
{
	CallExpression *self = create(evaluator, source, choice, arguments);

	self->call.collation = collation;
	self->whole = whole;
	return &self->base;
}
