/*
 * Reads a struct as a composite value, and a list as an array whose elements are converted one by
 * one, to any depth. A struct's fields are matched with attributes by name.
 */
#ifndef SIEVE_SCAN_PARQUET_RECORDS_H
#define SIEVE_SCAN_PARQUET_RECORDS_H

#include "postgres.h"

#include "lake/lake.h"
#include "parquet/vector.h"

typedef struct RecordReader RecordReader;

/* NULL where jsonb, or an array of the stored type, can be built and cast instead. */
extern RecordReader *record_reader_create(const LakeFile *file, const ParquetField *field,
										  SqlType declared);
/* The arguments are those of parquet_assemble(). */
extern Datum record_reader_datum(RecordReader *reader, const LakeFile *file,
								 const ParquetField *field, const Vector *const *vectors,
								 uint32 *cursors, size_t row, bool *is_null);

#endif
