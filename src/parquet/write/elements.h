/* The schema as a footer lists it. A list takes the standard three levels. */
#ifndef SIEVE_PARQUET_WRITE_ELEMENTS_H
#define SIEVE_PARQUET_WRITE_ELEMENTS_H

#include "parquet/write/compact.h"
#include "parquet/write/layout.h"

/* Each writes a list as the parent's field. */
extern void elements_write_schema(Compact *parent, int id, const FileLayout *layout);
extern void elements_write_path(Compact *parent, int id, const FileLayout *layout, int column);

#endif
