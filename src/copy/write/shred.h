/* Takes values apart into the leaf columns of a row group. */
#ifndef SIEVE_COPY_WRITE_SHRED_H
#define SIEVE_COPY_WRITE_SHRED_H

#include "copy/write/schema.h"

#include "core/vector.h"
#include "parquet/write/values.h"

/*
 * These add to a file's leaves, and leave garbage in the current memory context. Each returns NULL,
 * or for a value that its Parquet type cannot hold a sentence that says why. The leaves are then of
 * no further use.
 */
extern const char *shred_datum(LeafValues *leaves, ExportField *field, Datum value, bool is_null);
/* The vector is as expr/vector.h describes. */
extern const char *shred_vector(LeafValues *leaves, ExportField *field, const Vector *vector,
								int count);

/* An output function's text in UTF-8, in a form that any session reads back as the same value. */
extern Bytes portable_text(FmgrInfo *output, Datum value);

#endif
