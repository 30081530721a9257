/* Reads a SieveBuild's input in its place, and gives the join's filters their keys. */
#include "engine/operators/inputs.h"

#include "miscadmin.h"
#include "utils/memutils.h"

#include "core/hash.h"
#include "runtime/build.h"

typedef struct FilterBuild
{
	Operator base;
	BuildState *build;
	List *keys;
	Batch scratch;
} FilterBuild;

/* A key's values, which may be NULL if no filter keeps them, and what a filter holds of them. */
typedef struct EncodedKeys
{
	const Datum *values;
	const int64 *keys;
} EncodedKeys;

static bool
keeps_values(const BuildState *build, int key)
{
	for (int i = 0; i < build->filter_count; i++)
		if (build->filters[i]->spec->key == key && build->filters[i]->spec->keep_values)
			return true;
	return false;
}

/* A toasted value is fetched for a moment only. */
static EncodedKeys
encode_keys(FilterBuild *self, int index, const Vector *vector, int count)
{
	const KeyCodec *codec = &self->build->row.codecs[index];
	MemoryContext garbage = evaluator_call_memory(self->base.evaluator);
	int64 *keys;
	const Datum *values;

	if (key_codec_is_integer(codec) && codec->encoding != KEY_UINT32)
		return (EncodedKeys){NULL, vector->values};
	keys = palloc_values(int64, count);
	if (codec->encoding == KEY_VARLENA && vector->form == VECTOR_BYTES &&
		!keeps_values(self->build, index))
	{
		const Bytes *strings = vector_flatten(vector, count).values;

		for (int row = 0; row < count; row++)
			keys[row] = bytes_hash(strings[row].data, strings[row].size);
		return (EncodedKeys){NULL, keys};
	}

	values = vector_to_datums(vector, expression_type(list_nth(self->keys, index)), count);
	for (int row = 0; row < count; row++)
	{
		MemoryContext caller = MemoryContextSwitchTo(garbage);

		CHECK_FOR_INTERRUPTS();
		keys[row] = key_encode(codec, values[row]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(garbage);
	}
	return (EncodedKeys){values, keys};
}

/* Like the join, it leaves the later keys of a row alone once one is NULL. */
static void
add_batch(FilterBuild *self, Batch *batch)
{
	int key_count = list_length(self->keys);
	Vector *vectors = palloc_values(Vector, key_count);
	EncodedKeys *encoded = palloc_values(EncodedKeys, key_count);
	RowList rows = all_rows(batch->count);

	for (int key = 0; key < key_count; key++)
	{
		vectors[key] = expression_evaluate(list_nth(self->keys, key), batch, rows);
		if (vectors[key].present == NULL)
			continue;

		uint32 *positions = palloc_values(uint32, rows.count);
		RowList kept = {positions, bitmap_list(vectors[key].present, true, rows.count, positions)};

		if (kept.count == 0)
			return;
		for (int earlier = 0; earlier <= key; earlier++)
			vectors[earlier] = vector_gather(&vectors[earlier], kept);
		rows = row_list_pick(rows, kept);
	}
	for (int key = 0; key < key_count; key++)
		encoded[key] = encode_keys(self, key, &vectors[key], rows.count);

	for (int i = 0; i < self->build->filter_count; i++)
	{
		RuntimeFilter *filter = self->build->filters[i];
		EncodedKeys added = encoded[Max(filter->spec->key, 0)];

		if (filter->spec->key == ALL_KEYS)
		{
			int64 *combined = palloc_values(int64, rows.count);

			memcpy(combined, encoded[0].keys, rows.count * sizeof(int64));
			for (int key = 1; key < key_count; key++)
				for (int row = 0; row < rows.count; row++)
					combined[row] = filter_combine_keys(combined[row], encoded[key].keys[row]);
			added = (EncodedKeys){NULL, combined};
		}
		key_set_builder_add_many(filter->builder, added.values, added.keys, rows.count);
	}
}

static Batch *
filter_build_next(Operator *base)
{
	FilterBuild *self = (FilterBuild *) base;
	Batch *batch;

	if (self->build->phase == BUILD_WAITING)
		build_start(self->build);
	batch = operator_drain(operator_input(base, 0));
	batch_reset(&self->scratch, 0);
	MemoryContextSwitchTo(self->scratch.memory);
	if (batch != NULL)
		add_batch(self, batch);
	else if (!team_is_cancelled(base->team))
		build_finish(self->build);
	return batch;
}

static const OperatorMethods filter_build_methods = {.next = filter_build_next};

static List *
key_expressions(const PlanState *state)
{
	List *expressions = NIL;
	ListCell *cell;

	foreach (cell, ((const BuildState *) state)->spec->keys)
		expressions = lappend(expressions, ((KeySpec *) lfirst(cell))->expression);
	return expressions;
}

Bitmapset *
filter_build_columns(PlanState *state, Bitmapset *needed)
{
	return expression_columns((Node *) key_expressions(state), false, bms_copy(needed));
}

Operator *
filter_build_create(PlanState *state, Operator *input)
{
	FilterBuild *self = palloc0(sizeof(FilterBuild));

	operator_init(&self->base, state, &filter_build_methods);
	self->base.inputs = list_make1(input);
	self->base.needs_leader = input->needs_leader;
	self->build = (BuildState *) state;
	self->keys = expression_compile_list(self->base.evaluator, key_expressions(state));
	batch_init(&self->scratch, 0, NULL);
	operator_pass_columns(&self->base);
	return &self->base;
}
