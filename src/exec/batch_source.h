/*
 * A scan's surviving rows as column vectors, for a consumer that needs no tuples.
 *
 * A consumer pulls either batches or tuples between one (re)start of a scan and the next, never
 * both. It keeps the scan node's instrumentation; the scan keeps its own counters.
 */
#ifndef SIEVE_EXEC_BATCH_SOURCE_H
#define SIEVE_EXEC_BATCH_SOURCE_H

#include "postgres.h"

#include "nodes/execnodes.h"

typedef enum BatchForm
{
	/*
	 * Integers, dates and timestamps, by PostgreSQL's epoch and already known to be in the
	 * column type's range. Either width may serve any such type. For numeric, the value times
	 * 10^scale, where scale is also the display scale that the datum would have.
	 */
	BATCH_INT32,
	BATCH_INT64,
	BATCH_DOUBLE, /* double precision only */
	BATCH_BYTES,  /* BatchBytes: the payload of a text, varchar or bytea datum, already valid */
	BATCH_DATUM,  /* serves any type */
} BatchForm;

typedef struct BatchBytes
{
	const uint8 *data;
	uint32 length;
} BatchBytes;

/* One column of a batch. The source picks the form, and may pick another for the next batch. */
typedef struct BatchColumn
{
	BatchForm form;
	int scale;
	const void *values;	   /* one a row (anything at a NULL), or one a dictionary entry */
	const uint64 *present; /* bit i is set when row i is not NULL; NULL when all are */

	const uint32 *codes; /* NULL, or each row's index into values (anything at a NULL) */
	uint32 dictionary_size;
	uint64 dictionary_id; /* not 0, and in one scan never the same for different entries */
} BatchColumn;

typedef struct BatchSource BatchSource;

struct BatchSource
{
	/*
	 * Moves to the next rows that pass the runtime filters and all of the scan's conditions, and
	 * returns how many they are (any number; thousands are best), or 0 at the end.
	 */
	int (*next)(BatchSource *source);
	/*
	 * Describes one column of those rows, valid until the next call of next(). Called at most
	 * once a column and batch, and only for a user column that the scan's target list uses.
	 */
	void (*read)(BatchSource *source, AttrNumber table_column, BatchColumn *column);
};

/*
 * Returns NULL unless the node is the provider's own and can give batches. Called once, after
 * the node's Begin and before its first row; the consumer may still choose to pull tuples.
 */
typedef BatchSource *(*BatchProvider)(ScanState *scan);

/* Call at load. */
extern void batch_provider_register(BatchProvider provider);
/* NULL when no provider knows the node. */
extern BatchSource *batch_source_open(ScanState *scan);

#endif
