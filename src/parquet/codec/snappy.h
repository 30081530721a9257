/* A Snappy decoder for the short literals and matches that columns of numbers compress to. */
#ifndef SIEVE_PARQUET_CODEC_SNAPPY_H
#define SIEVE_PARQUET_CODEC_SNAPPY_H

#include "parquet/codec/decompress.h"

/* Reads the size that a block declares. Returns the bytes that this takes, or 0 if it is invalid.
 */
extern size_t snappy_read_size(const uint8_t *input, size_t input_size, size_t *output_size);

/* decompress_prefix() for a wanted size within the page. False when the data is corrupt. */
extern bool snappy_decode(CompressedPage *page, size_t wanted);

#define SNAPPY_BATCH_BYTES 1024

extern void snappy_prepare_avx2(void);
extern size_t snappy_batch_avx2(CompressedPage *page, size_t size);

#endif
