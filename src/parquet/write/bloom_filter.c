#include "parquet/write/bloom_filter.h"

#include "core/hash.h"
#include "parquet/bloom_block.h"
#include "parquet/write/compact.h"

/* For at most 1% of false positives. */
#define BITS_PER_VALUE 11
/* Arrow takes only powers of two, and none above this. */
#define MAX_FILTER_SIZE ((size_t) 128 << 20)

static void
write_header(Output *output, size_t size)
{
	Compact header = {output};

	compact_i32(&header, 1, (int64_t) size);
	compact_choice(&header, 2, 1); /* split blocks */
	compact_choice(&header, 3, 1); /* xxHash */
	compact_choice(&header, 4, 1); /* uncompressed */
	compact_end(&header);
}

void
bloom_filter_write(Output *output, const ParquetColumn *column, PlainValues values)
{
	const uint8_t *next = values.bytes.data;
	size_t size = BLOCK_BYTES;

	while (size < MAX_FILTER_SIZE && size * 8 < values.count * BITS_PER_VALUE)
		size *= 2;
	write_header(output, size);

	uint8_t *bits = output_reserve(output, size);

	if (bits == NULL)
		return;
	memset(bits, 0, size);
	output->size += size;
	for (size_t i = 0; i < values.count; i++)
	{
		Bytes value = plain_next(column, &next);
		uint64_t hash = (uint64_t) bytes_hash(value.data, value.size);
		uint8_t *block = bits + bloom_block_start(hash, size);

		for (size_t word = 0; word < BLOCK_WORDS; word++, block += sizeof(uint32_t))
			memcpy(block, &(uint32_t){load32(block) | bloom_word_mask(hash, word)},
				   sizeof(uint32_t));
	}
}
