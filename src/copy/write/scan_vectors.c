#include "copy/write/scan_vectors.h"

#include "miscadmin.h"

#include "expr/vector.h"
#include "runtime/batch_source.h"

struct ScanVectors
{
	BatchSource *source;
	EState *executor;
	int width;
	AttrNumber *attributes;
	ValueType *types;
	Vector *batch; /* of so many rows, of which so many have been given out: */
	int count;
	int taken;
};

ScanVectors *
scan_vectors_open(QueryDesc *query)
{
	if (query->plannedstmt->parallelModeNeeded || query->planstate->instrument != NULL ||
		(!IsA(query->planstate, ForeignScanState) && !IsA(query->planstate, CustomScanState)))
		return NULL;

	BatchSource *source = batch_source_open((ScanState *) query->planstate);
	int width = query->tupDesc->natts;

	if (source == NULL || list_length(source->targets) != width)
		return NULL;

	ScanVectors *scan = palloc(sizeof(ScanVectors));
	Bitmapset *seen = NULL;

	*scan = (ScanVectors){source,
						  query->estate,
						  width,
						  palloc_values(AttrNumber, width),
						  palloc_values(ValueType, width),
						  palloc_values(Vector, width)};
	for (int i = 0; i < width; i++)
	{
		const Var *column = (const Var *) list_nth_node(TargetEntry, source->targets, i)->expr;

		/* A source gives each column only once. */
		if (!IsA(column, Var) || column->varattno <= 0 || bms_is_member(column->varattno, seen))
			return NULL;
		seen = bms_add_member(seen, column->varattno);
		scan->attributes[i] = column->varattno;
		scan->types[i] = value_type(column->vartype);
	}
	query->estate->es_direction = ForwardScanDirection;
	return scan;
}

static void
read_batch(ScanVectors *scan)
{
	MemoryContext caller = MemoryContextSwitchTo(scan->executor->es_query_cxt);

	scan->count = scan->source->next(scan->source);
	scan->taken = 0;
	for (int i = 0; i < scan->width && scan->count > 0; i++)
		scan->source->read(scan->source, scan->attributes[i], &scan->batch[i]);
	scan->executor->es_processed += scan->count;
	MemoryContextSwitchTo(caller);
}

int
scan_vectors_next(ScanVectors *scan, int most, const Vector **vectors)
{
	CHECK_FOR_INTERRUPTS();
	if (scan->taken == scan->count)
		read_batch(scan);

	int count = Min(scan->count - scan->taken, Min(most, BATCH_ROWS));
	Vector *slices = palloc_values(Vector, scan->width);

	for (int i = 0; i < scan->width && count > 0; i++)
		slices[i] = vector_import(&scan->batch[i], scan->types[i], scan->taken, all_rows(count));
	scan->taken += count;
	*vectors = slices;
	return count;
}
