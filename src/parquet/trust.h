/* Which statistics to believe, by the file's writer and the column's type and order. */
#ifndef SIEVE_PARQUET_TRUST_H
#define SIEVE_PARQUET_TRUST_H

#include "parquet/metadata.h"

/* The members of the ColumnOrder union; ORDER_UNSTATED when the footer has none. */
typedef enum ColumnOrder
{
	ORDER_UNSTATED = -1,
	ORDER_BY_TYPE = 1,
	ORDER_IEEE_TOTAL = 2,
} ColumnOrder;

/* A set of the known defects and habits of a writer. */
typedef uint32_t WriterTraits;

extern WriterTraits writer_traits(const char *created_by);
/* Bytes by which a column chunk may be longer than its footer says. */
extern uint64_t writer_chunk_slack(WriterTraits traits);
extern bool writer_makes_one_page(WriterTraits traits, const ParquetChunk *chunk);
/* False when its bounds for this chunk are wrong, though right for others of the column. */
extern bool writer_bounds_chunk(WriterTraits traits, const ParquetChunk *chunk);

/* Sets the column's bounds_distrust and trusts_ fields. */
extern void trust_column(WriterTraits traits, int order, ParquetColumn *column);

/* Forgets bounds that cannot be right: of the wrong length, NaN, or inverted. */
extern void discard_implausible_bounds(const ParquetColumn *column, ParquetStatistics *statistics);

#endif
