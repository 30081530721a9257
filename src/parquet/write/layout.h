/* What the files of one export have in common. */
#ifndef SIEVE_PARQUET_WRITE_LAYOUT_H
#define SIEVE_PARQUET_WRITE_LAYOUT_H

#include "codec/decompress.h"
#include "parquet/metadata.h"

typedef struct SortingColumn
{
	int column;
	bool is_descending;
	bool has_nulls_first;
} SortingColumn;

/*
 * The schema has structs, lists and primitives, all of them nullable. Times are in microseconds,
 * integers are signed, and decimals are not of type BYTE_ARRAY.
 */
typedef struct FileLayout
{
	ParquetField root;
	const ParquetColumn *columns;
	int column_count;
	const bool *has_bloom_filter; /* for each column; NULL if none has */
	const SortingColumn *order;	  /* that the rows come in */
	int order_length;
	Codec codec;
	int compression_level;
	bool allows_deltas; /* the encodings, which some older readers lack */
	const char *created_by;
} FileLayout;

#endif
