/*
 * The three delta encodings, whose varints are Thrift's. Each function decodes all of a page's
 * values into its decoded buffer, which is already large enough. The one for prefixes reserves
 * that buffer itself, or leaves the page in the form PAGE_PREFIXED.
 */
#ifndef SIEVE_PARQUET_DECODE_DELTA_H
#define SIEVE_PARQUET_DECODE_DELTA_H

#include "parquet/decode/page.h"
#include "parquet/thrift.h"

extern bool delta_decode_integers(Workspace *workspace, const ParquetColumn *column, Thrift *input,
								  Page *page);
extern bool delta_decode_lengths(Workspace *workspace, const ParquetColumn *column, Thrift *input,
								 Page *page);
extern bool delta_decode_prefixes(Workspace *workspace, const ParquetColumn *column, Thrift *input,
								  Page *page);

#endif
