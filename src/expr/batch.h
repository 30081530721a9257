/* Rows whose columns are worked out only when, and only for the rows that, someone asks. */
#ifndef SIEVE_EXPR_BATCH_H
#define SIEVE_EXPR_BATCH_H

#include "expr/vector.h"

typedef struct Batch Batch;

/* Allocates in the current memory context. */
typedef Vector BatchCompute(Batch *batch, int column, RowList rows);

/* The rows of a join's table that a column's values are read from. */
typedef struct Origin
{
	uint64 table_id; /* 0 if none is known; no dictionary has the same id */
	uint32 row_count;
	bool is_varied;		   /* the column has too many values for a dictionary */
	const uint32 *numbers; /* of each listed row */
} Origin;

/* The list may be empty. Allocates in the current memory context. */
typedef Origin BatchTrace(Batch *batch, int column, RowList rows);

/* Columns count from 0. Whoever supplies compute() embeds this in a structure of their own. */
struct Batch
{
	BatchCompute *compute;
	BatchTrace *trace; /* may be NULL */
	int count;		   /* at most BATCH_ROWS */
	int width;
	const Vector **columns; /* those that have been computed for every row */
	MemoryContext memory;	/* holds them; NULL while the batch is idle */
	MemoryContext owner;
	Size memory_kept; /* by a reset */
	uint64 serial;	  /* new at each reset; a batch of picked rows has that of its base */
};

/* Some rows of another batch. */
typedef struct SubBatch
{
	Batch batch;
	Batch *base;
	RowList rows;
} SubBatch;

extern void batch_init(Batch *batch, int width, BatchCompute *compute);
/* An idle batch has no memory until it is reset. A table's partitions may be thousands. */
extern void batch_init_idle(Batch *batch, int width, BatchCompute *compute);
/* Makes it idle. */
extern void batch_release(Batch *batch);
/* Forgets the columns and frees their memory. Returns about how much that was. */
extern Size batch_reset(Batch *batch, int count);

/*
 * How many rows a source should put in its next batch. Values may be of any size, so batches start
 * small, grow while they take little memory, and shrink when they take much.
 */
extern int batch_next_size(void);
extern void batch_start_small(void);

/* A whole column, valid until the batch is reset. */
extern const Vector *batch_column(Batch *batch, int column);
/* The result may be in the current memory context. */
extern Vector batch_fetch(Batch *batch, int column, RowList rows);

static inline Origin
batch_trace(Batch *batch, int column, RowList rows)
{
	return batch->trace != NULL ? batch->trace(batch, column, rows) : (Origin){0};
}

/* Each of these lives in the current memory context, and is never reset. */
extern Batch batch_in_passing(int width, int count, BatchCompute *compute);
extern Batch *batch_pick(Batch *base, RowList rows);
extern Batch *batch_of_vectors(const Vector *vectors, int width, int count);

#endif
