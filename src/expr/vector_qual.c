#include "expr/vector_qual.h"

#include "optimizer/clauses.h"

#define LONGEST_REST 1024

/* Neighbouring clauses on the same columns, such as the ends of a range, read them once. */
typedef struct Step
{
	List *conditions;
	Bitmapset *columns;

	/* After it has given up, it sits out some batches, twice as many each time in a row. */
	int rest_left;
	int next_rest;
} Step;

struct VectorQual
{
	Batch batch; /* some of the scan's rows */
	int first_row;
	Vector *columns;
	ValueType *types;

	ScanState *node;
	QualRows rows;
	ScanFilters *filters;
	Evaluator *evaluator;
	List *steps;
	bool has_all_clauses;
	uint32 *passed;
	int capacity;
};

static Vector
import_column(Batch *batch, int column, RowList rows)
{
	VectorQual *qual = (VectorQual *) batch;

	return vector_import(&qual->columns[column], qual->types[column], qual->first_row, rows);
}

static void
add_clause(VectorQual *qual, Expr *clause)
{
	TupleDesc descriptor = qual->node->ss_ScanTupleSlot->tts_tupleDescriptor;
	Bitmapset *columns = expression_columns((Node *) clause, false, NULL);
	Step *step = qual->steps != NIL ? llast(qual->steps) : NULL;

	if (step == NULL)
	{
		qual->evaluator = evaluator_create(&qual->node->ps);
		qual->columns = palloc_values(Vector, descriptor->natts);
		qual->types = palloc_values(ValueType, descriptor->natts);
		batch_init_idle(&qual->batch, descriptor->natts, import_column);
	}
	if (step == NULL || !bms_equal(columns, step->columns))
	{
		step = palloc0(sizeof(Step));
		step->columns = columns;
		qual->steps = lappend(qual->steps, step);
	}
	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		qual->types[column] = value_type(TupleDescAttr(descriptor, column)->atttypid);
	step->conditions = lappend(step->conditions, expression_compile(qual->evaluator, clause));
}

VectorQual *
vector_qual_create(ScanState *node, List *clauses, QualRows rows, ScanFilters *filters)
{
	VectorQual *qual = palloc(sizeof(VectorQual));
	ListCell *cell;

	*qual = (VectorQual){.node = node, .rows = rows, .filters = filters, .has_all_clauses = true};
	foreach (cell, clauses)
	{
		/* Of two copies of a hashed subplan, only one would learn that its parameters changed. */
		qual->has_all_clauses =
			expression_is_supported(lfirst(cell)) && !contain_subplans(lfirst(cell));
		if (!qual->has_all_clauses)
			break;
		add_clause(qual, lfirst(cell));
	}
	return qual;
}

void
vector_qual_rescan(VectorQual *qual)
{
	if (qual->evaluator != NULL)
		evaluator_rescan(qual->evaluator);
}

void
vector_qual_finish(VectorQual *qual)
{
	if (qual->passed == NULL || evaluator_was_rescanned(qual->evaluator))
		return;
	batch_release(&qual->batch);
	evaluator_release(qual->evaluator);
	pfree(qual->passed);
	qual->passed = NULL;
	qual->capacity = 0;
}

/* Lists the rows that pass, and returns their number; -1 if it gave up. */
static int
run_step(VectorQual *qual, const Step *step, int count)
{
	Evaluator *evaluator = qual->evaluator;
	int kept = 0;

	for (int column = -1; (column = bms_next_member(step->columns, column)) >= 0;)
		if (!qual->rows.read(qual->rows.scan, (AttrNumber) (column + 1), evaluator->is_tentative,
							 &qual->columns[column]))
			return -1;
	evaluator->has_given_up = false;
	for (qual->first_row = 0; qual->first_row < count; qual->first_row += BATCH_ROWS)
	{
		batch_reset(&qual->batch, Min(count - qual->first_row, BATCH_ROWS));

		MemoryContext caller = MemoryContextSwitchTo(qual->batch.memory);
		RowList rows =
			expression_select(step->conditions, &qual->batch, all_rows(qual->batch.count));
		uint32 *restrict passed = qual->passed + kept;
		uint32 first = qual->first_row;

		MemoryContextSwitchTo(caller);
		if (evaluator->has_given_up)
			return -1;
		for (int i = 0; i < rows.count; i++)
			passed[i] = first + row_at(rows, i);
		kept += rows.count;
	}
	return kept;
}

bool
vector_qual_apply(VectorQual *qual, int count, bool wants_all_rows)
{
	if (qual->steps == NIL)
		return qual->has_all_clauses;
	if (count > qual->capacity)
	{
		if (qual->passed != NULL)
			pfree(qual->passed);
		qual->capacity = Max(2 * count, BATCH_ROWS);
		qual->passed = MemoryContextAlloc(qual->evaluator->memory, qual->capacity * sizeof(uint32));
	}

	/* What will be tested again by row is worth only a kernel's time. */
	qual->evaluator->is_tentative = !wants_all_rows || !qual->has_all_clauses;
	for (int i = 0; i < list_length(qual->steps) && count > 0; i++)
	{
		Step *step = list_nth(qual->steps, i);

		if (qual->evaluator->is_tentative && step->rest_left > 0)
		{
			step->rest_left--;
			return false;
		}

		int kept = run_step(qual, step, count);

		if (kept < 0)
		{
			step->rest_left = step->next_rest;
			step->next_rest = Min(2 * step->next_rest + 1, LONGEST_REST);
			return false;
		}
		step->next_rest = 0;
		if (kept < count)
			qual->rows.keep(qual->rows.scan, qual->passed, kept);
		InstrCountFiltered1(qual->node, count - kept);
		qual->filters->counters[COUNT_ROWS_REMOVED_ON_VECTORS] += count - kept;
		count = kept;
	}
	return qual->has_all_clauses;
}
