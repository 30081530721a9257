/* Reads a heap or Parquet scan in its node's place, a slice of its rows at a time. */
#include "engine/operators/inputs.h"

#include "runtime/batch_source.h"

typedef struct ReadColumn
{
	ValueType type;
	Vector values;
	uint64 serial; /* of the scan's batch that they are of */

	/* A scan's dictionary ids are its own, and an Append mixes scans. */
	uint64 scan_dictionary_id;
	uint64 dictionary_id;
} ReadColumn;

typedef struct ScanReader
{
	Operator base;
	BatchSource *source;
	ReadColumn *columns;
	Batch slice;
	uint64 serial;
	int first; /* the slice's first row, of so many: */
	int count;
} ScanReader;

static void
read_column(ScanReader *self, int index)
{
	ReadColumn *column = &self->columns[index];
	MemoryContext caller = MemoryContextSwitchTo(self->base.state->state->es_query_cxt);

	self->source->read(self->source, (AttrNumber) (index + 1), &column->values);
	MemoryContextSwitchTo(caller);
	column->serial = self->serial;
	if (column->values.codes == NULL)
		return;
	if (column->values.dictionary_id != column->scan_dictionary_id)
		column->dictionary_id = vector_new_dictionary_id();
	column->scan_dictionary_id = column->values.dictionary_id;
	column->values.dictionary_id = column->dictionary_id;
}

static Vector
compute_column(Batch *batch, int index, RowList rows)
{
	ScanReader *self = (ScanReader *) ((char *) batch - offsetof(ScanReader, slice));
	ReadColumn *column = &self->columns[index];

	if (column->serial != self->serial)
		read_column(self, index);
	return vector_import(&column->values, column->type, self->first, rows);
}

static Batch *
scan_next(Operator *base)
{
	ScanReader *self = (ScanReader *) base;
	ScanProgress *progress = self->source->progress;

	if (progress != NULL)
		progress->is_watched = base->team->consider_workers != NULL;
	if (base->team->consider_workers != NULL)
		base->team->consider_workers(base->team, progress != NULL ? progress->time_left : 0);
	self->first += self->slice.count;
	batch_reset(&self->slice, 0);
	if (self->first >= self->count)
	{
		self->count = self->source->next(self->source);
		self->first = 0;
		self->serial++;
	}

	int size = batch_next_size();

	self->slice.count = Min(self->count - self->first, size);
	if (self->count == 0 && !evaluator_was_rescanned(base->evaluator))
		batch_release(&self->slice);
	return self->count > 0 ? &self->slice : NULL;
}

static void
scan_release(Operator *base, bool is_last)
{
	((ScanReader *) base)->count = 0;
}

static const OperatorMethods scan_methods = {.next = scan_next, .release = scan_release};

Operator *
scan_operator_create(PlanState *state, const Bitmapset *needed)
{
	BatchSource *source = batch_source_open((ScanState *) state);

	if (source == NULL)
		return NULL;

	ScanReader *self = palloc0(sizeof(ScanReader));
	TupleDesc descriptor = ((ScanState *) state)->ss_ScanTupleSlot->tts_tupleDescriptor;
	List *targets = NIL;
	Bitmapset *read;

	operator_init(&self->base, state, &scan_methods);
	self->source = source;
	self->columns = palloc0(descriptor->natts * sizeof(ReadColumn));
	for (int i = 0; i < list_length(source->targets); i++)
		targets = lappend(targets, bms_is_member(i, needed) ? list_nth(source->targets, i) : NULL);
	read = expression_columns((Node *) targets, false, NULL);
	for (int index = -1; (index = bms_next_member(read, index)) >= 0;)
		self->columns[index].type = value_type(TupleDescAttr(descriptor, index)->atttypid);
	batch_init_idle(&self->slice, descriptor->natts, compute_column);
	operator_compile(&self->base, NIL, targets);
	return &self->base;
}
