/* Batches from a scan that has column vectors, cut to size and projected. */
#include "batch/chain.h"

#include "executor/executor.h"
#include "miscadmin.h"

#include "batch/expression.h"

typedef struct TableColumn
{
	bool type_known;
	ValueType type;
	bool was_read; /* in the source's current batch */
	BatchColumn values;
	uint64 source_dictionary;
	uint64 dictionary_id;
} TableColumn;

/* A slice of the source's batch, by table column. */
typedef struct Slice
{
	Rows rows;
	ScanState *scan;
	BatchSource *source;
	int first;
	int source_count;
	TableColumn *columns;
} Slice;

typedef struct ScanStream
{
	Stream stream;
	Slice slice;
	Expression **targets;
} ScanStream;

static void
read_column(Slice *slice, int index)
{
	TableColumn *column = &slice->columns[index];
	MemoryContext caller = MemoryContextSwitchTo(slice->scan->ps.state->es_query_cxt);

	if (!column->type_known)
		column->type = value_type(
			TupleDescAttr(slice->scan->ss_ScanTupleSlot->tts_tupleDescriptor, index)->atttypid);
	column->type_known = column->was_read = true;
	column->values = (BatchColumn){0};
	slice->source->read(slice->source, (AttrNumber) (index + 1), &column->values);
	MemoryContextSwitchTo(caller);

	if (column->values.codes != NULL && column->values.dictionary_id != column->source_dictionary)
	{
		column->source_dictionary = column->values.dictionary_id;
		column->dictionary_id = vector_new_dictionary_id();
	}
}

static Vector
slice_column(Rows *rows, int index)
{
	Slice *slice = (Slice *) rows;
	TableColumn *column = &slice->columns[index];
	Vector vector;

	if (!column->was_read)
		read_column(slice, index);
	vector = vector_import(&column->values, column->type, slice->first, rows->count);
	vector.dictionary_id = column->dictionary_id;
	return vector;
}

static void
next_source_batch(Slice *slice)
{
	Instrumentation *instrument = slice->scan->ps.instrument;

	if (instrument != NULL)
		InstrStartNode(instrument);
	slice->source_count = slice->source->next(slice->source);
	if (instrument != NULL)
		InstrStopNode(instrument, slice->source_count);

	slice->first = 0;
	for (int i = 0; i < slice->rows.width; i++)
		slice->columns[i].was_read = false;
}

static bool
scan_stream_next(Stream *stream)
{
	Slice *slice = &((ScanStream *) stream)->slice;

	CHECK_FOR_INTERRUPTS();
	slice->first += slice->rows.count;
	if (slice->first == slice->source_count)
		next_source_batch(slice);
	rows_reset(&slice->rows, Min(BATCH_ROWS, slice->source_count - slice->first));
	rows_reset(&stream->rows, slice->rows.count);
	return slice->rows.count > 0;
}

static Vector
project_column(Rows *rows, int column)
{
	ScanStream *self = (ScanStream *) rows;

	return expression_evaluate(self->targets[column], &self->slice.rows, NULL);
}

Stream *
scan_stream_open(Link *link, Bitmapset *columns)
{
	ScanStream *self = palloc0(sizeof(ScanStream));
	ScanState *scan = (ScanState *) link->node;
	List *targets = scan->ps.plan->targetlist;
	int table_width = scan->ss_ScanTupleSlot->tts_tupleDescriptor->natts;

	if (scan->ps.chgParam != NULL)
		ExecReScan(&scan->ps);

	rows_init(&self->stream.rows, list_length(targets), project_column);
	self->stream.next = scan_stream_next;
	self->targets = compile_targets(targets, columns, link->context);
	rows_init(&self->slice.rows, table_width, slice_column);
	self->slice.scan = scan;
	self->slice.source = link->source;
	self->slice.columns = palloc0(sizeof(TableColumn) * table_width);
	return &self->stream;
}
