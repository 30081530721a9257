/* Any other built-in aggregate, through the functions that pg_aggregate names. */
#include "expr/aggregates/accumulator.h"

#include "access/htup_details.h"
#include "catalog/pg_aggregate.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "parser/parse_agg.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/syscache.h"

#include "pg/compat.h"

typedef struct TransitionState
{
	Datum value; /* in a flat state, unless it is a plain value, it refers to a box */
	bool is_started;
	bool is_null;
} TransitionState;

typedef struct Transition
{
	FormData_pg_aggregate catalog;
	int argument_count;
	Oid argument_types[FUNC_MAX_ARGS];
	Oid state_type;
	int16 length;
	bool by_value; /* as the type "internal" is, though it is a pointer */
	NullableDatum initial;

	ValueType *value_types; /* of the arguments */
	FunctionCallInfo advance;
	FunctionCallInfo combine;
	FunctionCallInfo serialize;
	FunctionCallInfo deserialize;
	MemoryContext call_memory;

	/* The functions ask an Agg node for the memory of their states, and for nothing else. */
	AggState node;
	ExprContext state_context;
} Transition;

static Transition *
read_catalog(const Aggref *source)
{
	Transition *self = palloc0(sizeof(Transition));
	HeapTuple tuple = SearchSysCache1(AGGFNOID, ObjectIdGetDatum(source->aggfnoid));
	Datum literal;

	if (!HeapTupleIsValid(tuple))
		elog(ERROR, "cache lookup failed for aggregate %u", source->aggfnoid);
	memcpy(&self->catalog, GETSTRUCT(tuple), sizeof(self->catalog));
	self->argument_count = get_aggregate_argtypes((Aggref *) source, self->argument_types);
	self->state_type = resolve_aggregate_transtype(source->aggfnoid, self->catalog.aggtranstype,
												   self->argument_types, self->argument_count);
	get_typlenbyval(self->state_type, &self->length, &self->by_value);
	literal = SysCacheGetAttr(AGGFNOID, tuple, Anum_pg_aggregate_agginitval, &self->initial.isnull);
	if (!self->initial.isnull)
	{
		Oid input;
		Oid parameter;

		getTypeInputInfo(self->state_type, &input, &parameter);
		self->initial.value =
			OidInputFunctionCall(input, TextDatumGetCString(literal), parameter, -1);
	}
	ReleaseSysCache(tuple);
	return self;
}

/*
 * array_agg serializes elements that are passed by reference with their type's send function. That
 * may be missing, or convert to the client's encoding, and the receiver may refuse a stored value.
 */
static bool
is_serialized_exactly(const Transition *self, const Aggref *source)
{
	return OidIsValid(self->catalog.aggserialfn) &&
		   (!type_is_array(source->aggtype) || get_typbyval(self->argument_types[0]));
}

bool
transition_can_combine(const Aggref *source)
{
	Transition *self = read_catalog(source);
	bool can_combine = OidIsValid(self->catalog.aggcombinefn) && self->state_type != RECORDOID &&
					   self->state_type != RECORDARRAYOID;

	if (self->state_type == INTERNALOID)
		can_combine &= is_serialized_exactly(self, source);
	pfree(self);
	return can_combine;
}

bool
transition_keeps_values(const Aggref *source)
{
	Transition *self = read_catalog(source);
	bool keeps_values = self->state_type == XMLOID ||
						(self->state_type == INTERNALOID && source->aggtype != INTERVALOID &&
						 source->aggtype != NUMERICOID);

	pfree(self);
	return keeps_values;
}

static FunctionCallInfo
prepare_call(Transition *self, Expr *expression, Oid collation)
{
	const FuncExpr *source = castNode(FuncExpr, expression);
	FmgrInfo *function = palloc(sizeof(FmgrInfo));
	FunctionCallInfo call = palloc0(SizeForFunctionCallInfo(list_length(source->args)));

	fmgr_info(source->funcid, function);
	fmgr_info_set_expr((Node *) expression, function);
	InitFunctionCallInfoData(*call, function, list_length(source->args), collation,
							 (Node *) &self->node, NULL);
	return call;
}

static void *
prepare_transition(const Accumulator *accumulator, const Aggref *source)
{
	Transition *self = read_catalog(source);
	Oid collation = source->inputcollid;
	Expr *call;

	NodeSetTag(&self->node, T_AggState);
	self->node.curaggcontext = &self->state_context;
	self->state_context.ecxt_per_tuple_memory = accumulator->boxes->memory;
	self->call_memory =
		AllocSetContextCreate(CurrentMemoryContext, "pg_sieve transition", ALLOCSET_DEFAULT_SIZES);
	self->value_types = palloc_values(ValueType, self->argument_count);
	for (int i = 0; i < self->argument_count; i++)
		self->value_types[i] = value_type(self->argument_types[i]);

	build_aggregate_transfn_expr(self->argument_types, self->argument_count, 0, source->aggvariadic,
								 self->state_type, collation, self->catalog.aggtransfn, InvalidOid,
								 &call, NULL);
	self->advance = prepare_call(self, call, collation);
	if (OidIsValid(self->catalog.aggcombinefn))
	{
		build_aggregate_transfn_expr(&self->state_type, 1, 0, false, self->state_type, collation,
									 self->catalog.aggcombinefn, InvalidOid, &call, NULL);
		self->combine = prepare_call(self, call, collation);
	}
	if (OidIsValid(self->catalog.aggserialfn))
	{
		build_aggregate_serialfn_expr(self->catalog.aggserialfn, &call);
		self->serialize = prepare_call(self, call, InvalidOid);
		build_aggregate_deserialfn_expr(self->catalog.aggdeserialfn, &call);
		self->deserialize = prepare_call(self, call, InvalidOid);
	}
	return self;
}

static inline bool
is_plain_value(const Transition *self)
{
	return self->by_value && self->state_type != INTERNALOID;
}

static NullableDatum
invoke(FunctionCallInfo call)
{
	NullableDatum result;

	call->isnull = false;
	result.value = FunctionCallInvoke(call);
	result.isnull = call->isnull;
	return result;
}

static void
replace_state(Accumulator *accumulator, TransitionState *state, NullableDatum next)
{
	const Transition *self = accumulator->details;
	bool had_value = state->is_started && !state->is_null;

	if (next.isnull)
		next.value = 0;
	if (!self->by_value && next.value != state->value)
	{
		MemoryContext caller = MemoryContextSwitchTo(accumulator->boxes->memory);

		if (!next.isnull)
			next.value = datumCopy(next.value, false, self->length);
		if (had_value)
			pfree(DatumGetPointer(state->value));
		MemoryContextSwitchTo(caller);
	}
	accumulator->boxes->is_used |= !is_plain_value(self);
	*state = (TransitionState){next.value, true, next.isnull};
}

/* Calls the transition or the combining function, whose arguments after the state are set. */
static void
step(Accumulator *accumulator, TransitionState *state, FunctionCallInfo call)
{
	const Transition *self = accumulator->details;
	bool is_strict = call->flinfo->fn_strict;

	for (int i = 1; is_strict && i < call->nargs; i++)
		if (call->args[i].isnull)
			return;
	if (!state->is_started && is_strict && self->initial.isnull)
	{
		replace_state(accumulator, state, call->args[1]);
		return;
	}
	if (!state->is_started)
		replace_state(accumulator, state, self->initial);
	call->args[0] = (NullableDatum){state->value, state->is_null};
	if (!is_strict || !state->is_null)
		replace_state(accumulator, state, invoke(call));
}

static void
advance_row(Accumulator *accumulator, void *state, const Vector *arguments, int row)
{
	Transition *self = accumulator->details;
	MemoryContext caller = MemoryContextSwitchTo(self->call_memory);

	CHECK_FOR_INTERRUPTS();
	for (int i = 0; i < self->argument_count; i++)
		self->advance->args[i + 1] =
			vector_is_present(&arguments[i], row) ?
				(NullableDatum){vector_datum(&arguments[i], self->value_types[i], row), false} :
				(NullableDatum){0, true};
	step(accumulator, state, self->advance);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->call_memory);
}

static void
advance_run(Accumulator *self, void *state, const Vector *arguments, RowList rows)
{
	FOR_EACH_ROW(row, rows, advance_row(self, state, arguments, (int) row));
}

static void
advance_each(Accumulator *self, GroupList groups, const Vector *arguments, RowList rows)
{
	FOR_EACH_ROW(row, rows,
				 advance_row(self, groups.rows[row] + groups.offset, arguments, (int) row));
}

static const Box *
flatten_transition(Accumulator *accumulator, void *own)
{
	const Transition *self = accumulator->details;
	const TransitionState *state = own;
	Datum value = state->value;

	if (!state->is_started || state->is_null || is_plain_value(self))
		return NULL;
	if (self->state_type == INTERNALOID)
	{
		self->serialize->args[0] = (NullableDatum){value, false};
		value = invoke(self->serialize).value;
	}
	else if (self->length == -1)
		value = PointerGetDatum(PG_DETOAST_DATUM(value));

	Size size = datumGetSize(value, false, self->by_value ? -1 : self->length);
	Box *box = palloc_extended(sizeof(Box) + size, MCXT_ALLOC_HUGE);

	box->size = size;
	memcpy(box->data, DatumGetPointer(value), size);
	return box;
}

static void
combine_transitions(Accumulator *accumulator, GroupList groups, GroupList flat, int count)
{
	Transition *self = accumulator->details;
	MemoryContext caller = MemoryContextSwitchTo(self->call_memory);

	for (int i = 0; i < count; i++)
	{
		const TransitionState *other = group_state(flat, i);
		NullableDatum value = {other->value, false};

		CHECK_FOR_INTERRUPTS();
		if (!other->is_started || other->is_null)
			continue;
		if (!is_plain_value(self))
			value.value = PointerGetDatum(box_of((const uint64 *) &other->value)->data);
		if (self->state_type == INTERNALOID)
		{
			self->deserialize->args[0] = value;
			value = invoke(self->deserialize);
		}
		self->combine->args[1] = value;
		step(accumulator, group_state(groups, i), self->combine);
		MemoryContextReset(self->call_memory);
	}
	MemoryContextSwitchTo(caller);
}

const AccumulatorMethods transition_methods = {.size = sizeof(TransitionState),
											   .takes_nulls = true,
											   .follows_catalog = true,
											   .prepare = prepare_transition,
											   .add_run = advance_run,
											   .add_each = advance_each,
											   .combine = combine_transitions,
											   .flatten = flatten_transition};

static FunctionCallInfo
prepare_final(const Aggregate *aggregate, Transition *self)
{
	MemoryContext caller = MemoryContextSwitchTo(aggregate->memory);
	const Aggref *source = aggregate->source;
	Oid function = aggregate->recipe.final_function;
	FunctionCallInfo call;
	Expr *expression;

	build_aggregate_finalfn_expr(self->argument_types, get_func_nargs(function), self->state_type,
								 source->aggtype, source->inputcollid, function, &expression);
	call = prepare_call(self, expression, source->inputcollid);
	for (int i = 1; i < call->nargs; i++)
		call->args[i].isnull = true;
	MemoryContextSwitchTo(caller);
	return call;
}

Vector
finish_transition(Aggregate *aggregate, GroupList groups, int count)
{
	Transition *self = aggregate->accumulators[0]->details;
	ValueKind kind = aggregate->type.kind;
	bool by_value = kind == VALUE_WORD || kind == VALUE_FLOAT4 || kind == VALUE_FLOAT8;
	Datum *results = palloc0(count * sizeof(Datum));
	uint64 *present = bitmap_create(count, true);

	if (aggregate->details == NULL && OidIsValid(aggregate->recipe.final_function))
		aggregate->details = prepare_final(aggregate, self);
	for (int i = 0; i < count; i++)
	{
		const TransitionState *state = aggregate_state(aggregate, 0, groups, i);
		NullableDatum value =
			state->is_started ? (NullableDatum){state->value, state->is_null} : self->initial;
		FunctionCallInfo final = aggregate->details;

		CHECK_FOR_INTERRUPTS();
		if (final != NULL && !(value.isnull && final->flinfo->fn_strict))
		{
			MemoryContext caller = MemoryContextSwitchTo(self->call_memory);

			final->args[0] = value;
			value = invoke(final);
			MemoryContextSwitchTo(caller);
		}
		if (value.isnull)
			bitmap_clear(present, i);
		else
			results[i] = datumCopy(value.value, by_value, aggregate->type.length);
		MemoryContextReset(self->call_memory);
	}
	return vector_from_datums(aggregate->type, results, bitmap_unless_full(present, count), count);
}
