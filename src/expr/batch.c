#include "expr/batch.h"

#include "utils/memutils.h"

#define LEAST_MEMORY_KEPT ((Size) 8 * 1024)
#define MOST_MEMORY_KEPT ((Size) 2 * 1024 * 1024)
#define HEAVY_BATCH ((Size) 8 * 1024 * 1024)
#define FIRST_BATCH_ROWS 16

/* They only steer the size of batches, so the queries of a process may share them. */
static int batch_size = BATCH_ROWS;
static Size heaviest_batch;

static uint64 last_serial;

void
batch_start_small(void)
{
	batch_size = FIRST_BATCH_ROWS / 2;
	heaviest_batch = 0;
}

int
batch_next_size(void)
{
	if (heaviest_batch > HEAVY_BATCH)
		batch_size = Max(batch_size / 4, 1);
	else if (heaviest_batch < HEAVY_BATCH / 2)
		batch_size = Min(2 * batch_size, BATCH_ROWS);
	heaviest_batch = 0;
	return batch_size;
}

static void
create_memory(Batch *batch, Size kept)
{
	batch->memory = GenerationContextCreate(batch->owner, "pg_sieve batch", kept,
											LEAST_MEMORY_KEPT * 8, MOST_MEMORY_KEPT);
	batch->memory_kept = kept;
}

void
batch_init_idle(Batch *batch, int width, BatchCompute *compute)
{
	*batch = batch_in_passing(width, 0, compute);
	batch->owner = CurrentMemoryContext;
	batch->memory = NULL;
}

void
batch_init(Batch *batch, int width, BatchCompute *compute)
{
	batch_init_idle(batch, width, compute);
	create_memory(batch, LEAST_MEMORY_KEPT);
}

void
batch_release(Batch *batch)
{
	if (batch->memory != NULL)
		MemoryContextDelete(batch->memory);
	batch->memory = NULL;
	batch->count = 0;
}

/* The memory that a batch needs is kept for the next, which then asks the system for none. */
Size
batch_reset(Batch *batch, int count)
{
	Size used = batch->memory != NULL ? MemoryContextMemAllocated(batch->memory, false) : 0;

	heaviest_batch = Max(heaviest_batch, used);
	if (batch->memory == NULL ||
		(used > batch->memory_kept && batch->memory_kept < MOST_MEMORY_KEPT))
	{
		batch_release(batch);
		create_memory(batch, Min(Max(MAXALIGN(used), LEAST_MEMORY_KEPT), MOST_MEMORY_KEPT));
	}
	else
		MemoryContextReset(batch->memory);
	memset(batch->columns, 0, batch->width * sizeof(Vector *));
	batch->count = count;
	batch->serial = ++last_serial;
	return used;
}

const Vector *
batch_column(Batch *batch, int column)
{
	Assert(column >= 0 && column < batch->width);
	if (batch->columns[column] == NULL)
	{
		MemoryContext caller = MemoryContextSwitchTo(batch->memory);
		Vector *vector = palloc(sizeof(Vector));

		*vector = batch->compute(batch, column, all_rows(batch->count));
		/* Another batch's constant may change while its readers' do not. */
		vector->is_constant = false;
		batch->columns[column] = vector;
		MemoryContextSwitchTo(caller);
	}
	return batch->columns[column];
}

Vector
batch_fetch(Batch *batch, int column, RowList rows)
{
	Vector vector;

	Assert(column >= 0 && column < batch->width && rows.count > 0);
	if (rows.rows == NULL && rows.count == batch->count)
		return *batch_column(batch, column);
	if (batch->columns[column] != NULL)
		return vector_gather(batch_column(batch, column), rows);
	vector = batch->compute(batch, column, rows);
	vector.is_constant = false;
	return vector;
}

static Vector
compute_picked(Batch *batch, int column, RowList rows)
{
	SubBatch *picked = (SubBatch *) batch;

	return batch_fetch(picked->base, column, row_list_pick(picked->rows, rows));
}

static Origin
trace_picked(Batch *batch, int column, RowList rows)
{
	SubBatch *picked = (SubBatch *) batch;

	return batch_trace(picked->base, column, row_list_pick(picked->rows, rows));
}

Batch
batch_in_passing(int width, int count, BatchCompute *compute)
{
	return (Batch){.compute = compute,
				   .count = count,
				   .width = width,
				   .columns = palloc0(width * sizeof(Vector *)),
				   .memory = CurrentMemoryContext,
				   .serial = ++last_serial};
}

Batch *
batch_pick(Batch *base, RowList rows)
{
	SubBatch *picked;

	if (rows.rows == NULL && rows.count == base->count)
		return base;
	picked = palloc(sizeof(SubBatch));
	*picked = (SubBatch){batch_in_passing(base->width, rows.count, compute_picked), base, rows};
	picked->batch.trace = trace_picked;
	picked->batch.serial = base->serial;
	return &picked->batch;
}

Batch *
batch_of_vectors(const Vector *vectors, int width, int count)
{
	Batch *batch = palloc(sizeof(Batch));

	*batch = batch_in_passing(width, count, NULL);
	for (int column = 0; column < width; column++)
		batch->columns[column] = &vectors[column];
	return batch;
}
