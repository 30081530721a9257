#include "engine/slots.h"

#include "utils/datum.h"

/* A batch ends early once its copies of values take this much. */
#define MOST_BYTES ((Size) 1024 * 1024)

static Vector
compute_column(Batch *batch, int column, RowList rows)
{
	RowCollector *self = (RowCollector *) batch;
	Vector datums = {
		.form = VECTOR_DATUM, .values = self->values[column], .present = self->present[column]};

	return vector_import(&datums, self->columns.types[column], 0, rows);
}

/* Returns the size of the copies. */
static Size
copy_row(RowCollector *self, TupleTableSlot *slot, const int *columns, int column_count)
{
	int row = self->batch.count++;
	Size size = 0;

	if (column_count > 0)
		slot_getsomeattrs(slot, columns[column_count - 1] + 1);
	for (int i = 0; i < column_count; i++)
	{
		int column = columns[i];
		ValueType type = self->columns.types[column];
		Datum value = slot->tts_isnull[column] ? 0 : slot->tts_values[column];

		if (slot->tts_isnull[column])
			bitmap_clear(self->present[column], row);
		else if (type.kind >= VALUE_NUMERIC)
		{
			MemoryContext caller = MemoryContextSwitchTo(self->batch.memory);

			value = datumCopy(value, false, type.length);
			size += datumGetSize(value, false, type.length);
			MemoryContextSwitchTo(caller);
		}
		self->values[column][row] = value;
	}
	return size;
}

void
collector_init(RowCollector *self, Columns columns)
{
	*self = (RowCollector){.columns = columns,
						   .values = palloc_values(Datum *, columns.count),
						   .present = palloc_values(uint64 *, columns.count)};
	batch_init_idle(&self->batch, columns.count, compute_column);
}

Batch *
collector_next(RowCollector *self, PlanState *source, const Bitmapset *needed)
{
	if (self->has_ended)
		return NULL;
	batch_reset(&self->batch, 0);

	MemoryContext caller = MemoryContextSwitchTo(self->batch.memory);
	int limit = batch_next_size();
	int *columns = palloc_values(int, self->columns.count);
	int column_count = 0;

	for (int column = -1; (column = bms_next_member(needed, column)) >= 0;)
	{
		columns[column_count++] = column;
		self->values[column] = palloc_values(Datum, limit);
		self->present[column] = bitmap_create(limit, true);
	}
	MemoryContextSwitchTo(caller);

	for (Size size = 0; self->batch.count < limit && size < MOST_BYTES && !self->has_ended;)
	{
		TupleTableSlot *slot = ExecProcNode(source);

		self->has_ended = TupIsNull(slot);
		if (!self->has_ended)
			size += copy_row(self, slot, columns, column_count);
	}
	return &self->batch;
}

void
dispenser_init(RowDispenser *self, Columns columns)
{
	*self = (RowDispenser){.columns = columns,
						   .datums = palloc_values(const Datum *, columns.count),
						   .present = palloc_values(const uint64 *, columns.count)};
	batch_init(&self->rows, 0, NULL);
}

void
dispenser_clear(RowDispenser *self)
{
	batch_reset(&self->rows, 0);
	self->next_row = 0;
}

void
dispenser_load(RowDispenser *self, Batch *batch)
{
	MemoryContext caller = MemoryContextSwitchTo(self->rows.memory);

	Assert(self->rows.count == 0);
	for (int column = 0; column < self->columns.count; column++)
	{
		const Vector *values = batch_column(batch, column);

		self->datums[column] = vector_to_datums(values, self->columns.types[column], batch->count);
		self->present[column] = values->present;
	}
	self->rows.count = batch->count;
	MemoryContextSwitchTo(caller);
}
