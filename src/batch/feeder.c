#include "batch/feeder.h"

#include "executor/executor.h"
#include "utils/memutils.h"

struct Feeder
{
	List *streams;
	int row;
	Bitmapset *columns;
	TupleTableSlot *slot;
	MemoryContext row_memory;
};

Feeder *
feeder_create(List *streams, Bitmapset *columns, TupleTableSlot *slot)
{
	Feeder *feeder = palloc(sizeof(Feeder));

	*feeder = (Feeder){
		.streams = streams,
		.columns = columns,
		.slot = slot,
		.row_memory =
			AllocSetContextCreate(CurrentMemoryContext, "sieve fed row", ALLOCSET_SMALL_SIZES),
	};
	return feeder;
}

TupleTableSlot *
feeder_slot_like(PlanState *node)
{
	return MakeSingleTupleTableSlot(CreateTupleDescCopy(ExecGetResultType(node)), &TTSOpsVirtual);
}

static Rows *
find_rows(Feeder *feeder)
{
	while (feeder->streams != NIL)
	{
		Stream *stream = linitial(feeder->streams);

		if (feeder->row < stream->rows.count)
			return &stream->rows;
		feeder->row = 0;
		if (!stream->next(stream))
			feeder->streams = list_delete_first(feeder->streams);
	}
	return NULL;
}

TupleTableSlot *
feeder_next(Feeder *feeder)
{
	Rows *rows = find_rows(feeder);
	TupleTableSlot *slot = feeder->slot;
	MemoryContext caller;

	if (rows == NULL)
		return NULL;
	MemoryContextReset(feeder->row_memory);
	caller = MemoryContextSwitchTo(feeder->row_memory);
	ExecStoreAllNullTuple(slot);
	foreach_column (column, feeder->columns)
	{
		const Vector *vector = rows_column(rows, column);

		slot->tts_isnull[column] = vector_is_null(vector, feeder->row);
		if (!slot->tts_isnull[column])
			slot->tts_values[column] = vector_datum(vector, feeder->row);
	}
	MemoryContextSwitchTo(caller);
	feeder->row++;
	return slot;
}
