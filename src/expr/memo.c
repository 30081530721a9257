/*
 * An expression of one column, evaluated once for each entry of the column's dictionary, or for
 * each value of an integer column within a window. Only values that rows really have are tried.
 */
#include "expr/node.h"

#include "catalog/pg_type_d.h"
#include "utils/datum.h"
#include "utils/memutils.h"

/* As dates, this is 22 years. */
#define WINDOW_SIZE 8192
/* Below this many rows, setting up costs more than it saves. */
#define FIRST_ROWS 256
#define MEMORY_LIMIT ((Size) 4 * 1024 * 1024)

typedef enum EntryState
{
	ENTRY_UNKNOWN,
	ENTRY_PRESENT,
	ENTRY_NULL,
} EntryState;

typedef struct MemoExpression
{
	Expression base;
	Expression *body;
	int column;
	bool is_over_words;
	int64 rows_seen; /* in seen_epoch */
	uint64 seen_epoch;

	uint64 epoch;
	uint64 input_id; /* of the column's dictionary; 1 for a window; 0 before either */
	uint64 window_start;
	bool is_spoilt; /* a result could not be kept, so none is until the dictionary changes */

	/* In the cache. The last entry is for NULL. */
	uint8 *states;
	Vector results;
	bool has_nulls;
	uint64 lent_to; /* the serial of the latest batch whose vectors point into the results */
} MemoExpression;

static void
start_afresh(MemoExpression *self, uint64 input_id, uint32 size)
{
	MemoryContext memory = expression_cache(&self->base);

	MemoryContextReset(memory);
	self->epoch = self->base.evaluator->epoch;
	self->input_id = input_id;
	self->is_spoilt = size > MEMORY_LIMIT / (2 * sizeof(Bytes));
	self->has_nulls = false;
	if (self->is_spoilt)
		return;
	self->states = MemoryContextAllocZero(memory, size + 1);
	self->results =
		(Vector){.scale = -1,
				 .values = MemoryContextAlloc(
					 memory, (size + 1) * (self->base.type.kind == VALUE_STRING ? sizeof(Bytes) :
																				  sizeof(int64))),
				 .dictionary_size = size + 1,
				 .dictionary_id = vector_new_dictionary_id()};
}

/* Each row's entry; NULL if the batch cannot be served. */
VECTORIZED static const uint32 *
find_entries(MemoExpression *self, const Vector *input, int count, uint64 serial)
{
	uint64 input_id = self->is_over_words ? 1 : input->dictionary_id;
	uint32 size = self->is_over_words ? WINDOW_SIZE : input->dictionary_size;
	const uint64 *words = input->values;
	uint64 outside = 0;

	if (!self->is_over_words && input->codes == NULL)
		return NULL;
	if (self->base.cache == NULL || self->input_id != input_id ||
		self->epoch != self->base.evaluator->epoch)
	{
		/* Other rows of the same batch may have come with another dictionary, and are in use. */
		if (self->lent_to == serial || (self->is_over_words && !vector_is_present(input, 0)))
			return NULL;
		start_afresh(self, input_id, size);
		self->window_start = self->is_over_words ? words[0] - WINDOW_SIZE / 2 : 0;
	}
	if (self->is_spoilt || (!self->is_over_words && input->present == NULL))
		return self->is_spoilt ? NULL : input->codes;

	uint32 *restrict entries = palloc_values(uint32, count);
	uint64 start = self->window_start;

	if (input->present == NULL)
	{
		for (int row = 0; row < count; row++)
		{
			entries[row] = (uint32) (words[row] - start);
			outside |= (words[row] - start) / WINDOW_SIZE;
		}
		return outside == 0 ? entries : NULL;
	}
	for (int row = 0; row < count; row++)
	{
		uint64 entry = self->is_over_words ? words[row] - start : input->codes[row];
		bool is_present = vector_is_present(input, row);

		outside |= is_present && entry >= size;
		entries[row] = is_present ? (uint32) entry : size;
	}
	return outside == 0 ? entries : NULL;
}

static Vector
evaluate_body(MemoExpression *self, const Vector *input, RowList rows)
{
	Vector picked = vector_gather(input, rows);
	Batch batch = {.count = rows.count, .width = self->column + 1};

	batch.columns = palloc0(batch.width * sizeof(Vector *));
	batch.columns[self->column] = &picked;
	return expression_evaluate(self->body, &batch, all_rows(rows.count));
}

static bool
can_keep(const MemoExpression *self, const Vector *values)
{
	if (self->base.type.kind == VALUE_NUMERIC)
		return values->form == VECTOR_INT64 && values->display_scales == NULL &&
			   (self->results.scale < 0 || self->results.scale == values->scale);
	return self->base.type.kind != VALUE_STRING || values->form == VECTOR_BYTES;
}

static void
keep_result(MemoExpression *self, uint32 entry, const Vector *values, int row)
{
	bool is_present = vector_is_present(values, row);
	void *results = unconstify(void *, self->results.values);

	self->states[entry] = is_present ? ENTRY_PRESENT : ENTRY_NULL;
	self->has_nulls |= !is_present;
	if (values->form == VECTOR_BYTES)
	{
		Bytes string = ((const Bytes *) values->values)[row];

		string.data = memcpy(palloc(string.size), bytes_chars(string), string.size);
		((Bytes *) results)[entry] = string;
	}
	else if (values->form == VECTOR_DATUM && is_present)
		((Datum *) results)[entry] =
			datumCopy(((const Datum *) values->values)[row], false, self->base.type.length);
	else
		((int64 *) results)[entry] = ((const int64 *) values->values)[row];
}

static void
learn_entries(MemoExpression *self, const Vector *input, const uint32 *entries, int count)
{
	uint32 *unknown = palloc_values(uint32, count);
	uint8 *states = self->states;
	int unknown_count = 0;

	for (int row = 0; row < count; row++)
		if (unlikely(states[entries[row]] == ENTRY_UNKNOWN))
		{
			states[entries[row]] = ENTRY_NULL;
			unknown[unknown_count++] = row;
		}
	if (unknown_count == 0)
		return;

	/* Should the body fail, the entries just marked must not be trusted. */
	self->is_spoilt = true;

	Vector values = evaluate_body(self, input, (RowList){unknown, unknown_count});

	if (self->base.evaluator->has_given_up || !can_keep(self, &values) ||
		MemoryContextMemAllocated(self->base.cache, false) > MEMORY_LIMIT)
		return;
	values = vector_flatten(&values, unknown_count);

	MemoryContext caller = MemoryContextSwitchTo(self->base.cache);

	for (int i = 0; i < unknown_count; i++)
		keep_result(self, entries[unknown[i]], &values, i);
	MemoryContextSwitchTo(caller);
	self->results.form = values.form;
	self->results.scale = values.scale;
	self->is_spoilt = false;
}

static Vector
evaluate_memo(Expression *expression, Batch *batch, RowList rows)
{
	MemoExpression *self = (MemoExpression *) expression;
	Vector input = batch_fetch(batch, self->column, rows);
	const uint32 *entries = NULL;
	Vector result;

	self->rows_seen =
		self->rows_seen * (self->seen_epoch == expression->evaluator->epoch) + rows.count;
	self->seen_epoch = expression->evaluator->epoch;
	if (self->rows_seen >= FIRST_ROWS)
		entries = find_entries(self, &input, rows.count, batch->serial);
	if (entries != NULL)
		learn_entries(self, &input, entries, rows.count);
	if (entries == NULL || self->is_spoilt)
		return evaluate_body(self, &input, all_rows(rows.count));

	result = self->results;
	result.codes = entries;
	if (expression->type.kind < VALUE_STRING)
	{
		result = vector_flatten(&result, rows.count);
		result.scale = self->results.scale;
	}
	else
		self->lent_to = batch->serial;
	if (self->has_nulls)
	{
		uint64 *present = bitmap_create(rows.count, false);

		for (int row = 0; row < rows.count; row++)
			present[row / 64] |= (uint64) (self->states[entries[row]] == ENTRY_PRESENT)
								 << (row % 64);
		result.present = bitmap_unless_full(present, rows.count);
	}
	return result;
}

/* A window would span only milliseconds of it. */
static bool
is_too_fine(Oid type)
{
	return type == TIMESTAMPOID || type == TIMESTAMPTZOID || type == TIMEOID;
}

Expression *
memo_create(Expression *body, const Expr *source, const Var *variable)
{
	ValueKind kind = value_type(variable->vartype).kind;
	MemoExpression *self;

	if (kind < VALUE_STRING &&
		(kind != VALUE_WORD || !body->is_dear || is_too_fine(variable->vartype)))
		return body;
	self = expression_create(sizeof(*self), body->evaluator, source, evaluate_memo, NIL);
	self->body = body;
	self->column = evaluator_column(body->evaluator, variable);
	self->is_over_words = kind == VALUE_WORD;
	return &self->base;
}
