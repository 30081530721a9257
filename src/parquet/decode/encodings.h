/* Brings a page's values into one of the forms that can be read at any position. */
#ifndef SIEVE_PARQUET_DECODE_ENCODINGS_H
#define SIEVE_PARQUET_DECODE_ENCODINGS_H

#include "parquet/decode/page.h"

/* Plain and dictionary pages are left as they are; the others are decoded whole. */
extern bool encoding_prepare(Workspace *workspace, const ParquetColumn *column, Page *page);

#endif
