/*
 * SieveTopN: beneath the Sort of ORDER BY ... LIMIT n, it drops the rows whose first key is worse
 * than n that this process has seen, before their other columns are computed. It also tells scans.
 */
#include "engine/operators/inputs.h"

#include "engine/nodes.h"
#include "runtime/top.h"
#include "types/decimal.h"
#include "types/traits.h"

typedef struct TopN
{
	Operator base;
	TopSpec *spec;
	TopKeys *best;
	ValueType type;
	int direction; /* 1 or -1 if keys are in the order of numbers or its reverse; else 0 */
	int64 rows_passed;
	Batch scratch;
} TopN;

/* The nth best key, as the vector has its numbers. */
static bool
worst_as_integer(const TopN *self, const Vector *keys, int64 *worst)
{
	Datum bound = top_keys_bound(self->best)->value;

	if (self->direction == 0 || keys->form != VECTOR_INT64)
		return false;
	if (self->type.kind == VALUE_NUMERIC)
		return keys->scale <= DECIMAL_INT64_SCALE && decimal_at_scale(bound, keys->scale, worst);
	*worst = *(const int64 *) vector_from_datums(self->type, &bound, NULL, 1).values;
	return true;
}

/* Leaves out only rows that are surely worse. */
static RowList
candidates(const TopN *self, const Vector *keys, int count)
{
	const int64 *values = keys->values;
	uint32 *rows;
	int64 worst;
	int kept = 0;

	if (top_keys_bound(self->best)->version == 0 || !worst_as_integer(self, keys, &worst))
		return all_rows(count);
	rows = palloc_values(uint32, count);
	for (int row = 0; row < count; row++)
	{
		rows[kept] = row;
		kept += (self->direction > 0 ? values[row] <= worst : values[row] >= worst) ||
				!vector_is_present(keys, row);
	}
	return (RowList){rows, kept};
}

static Batch *
top_n_next(Operator *base)
{
	TopN *self = (TopN *) base;
	Batch *batch = operator_pull(base, operator_input(base, 0));

	batch_reset(&self->scratch, 0);
	if (batch == NULL || !top_keys_are_useful(self->best))
		return batch;
	MemoryContextSwitchTo(self->scratch.memory);

	const Vector *keys = batch_column(batch, self->spec->column - 1);
	RowList rows = candidates(self, keys, batch->count);
	Datum *datums = palloc_values(Datum, rows.count);
	uint32 *kept = palloc_values(uint32, rows.count);
	int count = 0;

	for (int i = 0; i < rows.count; i++)
	{
		bool is_null = !vector_is_present(keys, row_at(rows, i));

		datums[count] = is_null ? 0 : vector_datum(keys, self->type, (int) row_at(rows, i));
		if (top_keys_admit(self->best, datums[count], is_null))
		{
			top_keys_offer(self->best, datums[count], is_null);
			kept[count++] = row_at(rows, i);
		}
	}

	/*
	 * So far only rows that the Sort would ignore are gone, so it breaks ties as it would without
	 * us. But where rows come in the worst order, nearly each is the best so far.
	 */
	if (count > batch->count / 2 && self->rows_passed > TOP_MAX_ROWS / 4)
	{
		int passed = count;

		count = 0;
		for (int i = 0; i < passed; i++)
			if (top_keys_admit(self->best, datums[i], !vector_is_present(keys, kept[i])))
				kept[count++] = kept[i];
	}
	self->rows_passed += count;
	return batch_pick(batch, (RowList){kept, count});
}

static void
top_n_release(Operator *base, bool is_last)
{
	top_keys_reset(((TopN *) base)->best);
	((TopN *) base)->rows_passed = 0;
}

static const OperatorMethods top_n_methods = {.next = top_n_next, .release = top_n_release};

static void
top_n_begin(CustomScanState *node, EState *estate, int eflags)
{
	TopN *self = (TopN *) node;
	Plan *plan = node->ss.ps.plan;
	CompareMethod method;

	operator_begin(&self->base, &top_n_methods);
	self->spec = top_spec_unpack(((CustomScan *) plan)->custom_private);
	self->best = top_keys_create(&node->ss.ps, self->spec);
	self->base.needs_leader =
		input_add(&self->base, outerPlan(plan), &outerPlanState(node), eflags, all_columns(plan))
			->needs_leader;
	operator_pass_columns(&self->base);
	self->type = self->base.columns.types[self->spec->column - 1];
	method = operator_compare_method(self->spec->sort_operator, self->spec->collation);
	if (method == COMPARE_AS_INTEGERS || method == COMPARE_AS_NUMERICS)
		self->direction = operator_outcomes(self->spec->sort_operator) == OUTCOME_LESS ? 1 : -1;
	batch_init(&self->scratch, 0, NULL);
}

DEFINE_OPERATOR_NODE(sieve_top_n_methods, "SieveTopN", TopN, top_n_begin, NULL);
