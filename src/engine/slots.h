/* Between batches and the slots of PostgreSQL's executor. */
#ifndef SIEVE_ENGINE_SLOTS_H
#define SIEVE_ENGINE_SLOTS_H

#include "engine/row_format.h"
#include "executor/executor.h"

/* Collects a plan's rows. */
typedef struct RowCollector
{
	Batch batch;
	Columns columns;
	Datum **values;
	uint64 **present;
	bool has_ended;
} RowCollector;

/* Gives a batch's rows one at a time. */
typedef struct RowDispenser
{
	Batch rows; /* holds the datums */
	Columns columns;
	const Datum **datums;
	const uint64 **present;
	int next_row;
} RowDispenser;

extern void collector_init(RowCollector *self, Columns columns);
/* NULL at the end. Only the needed columns may be asked of the batch. */
extern Batch *collector_next(RowCollector *self, PlanState *source, const Bitmapset *needed);

extern void dispenser_init(RowDispenser *self, Columns columns);
/* Forgets the rows that are left. Call it before the batch that they came from is reset. */
extern void dispenser_clear(RowDispenser *self);
extern void dispenser_load(RowDispenser *self, Batch *batch);

static inline bool
dispenser_is_empty(const RowDispenser *self)
{
	return self->next_row == self->rows.count;
}

/* The slot is virtual, and empty. */
static inline TupleTableSlot *
dispenser_next(RowDispenser *self, TupleTableSlot *slot)
{
	int row = self->next_row++;

	for (int column = 0; column < self->columns.count; column++)
	{
		const uint64 *present = self->present[column];

		slot->tts_values[column] = self->datums[column][row];
		slot->tts_isnull[column] = present != NULL && !bitmap_test(present, row);
	}
	return ExecStoreVirtualTuple(slot);
}

#endif
