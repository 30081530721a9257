#include "parquet/codec/snappy.h"

#include "parquet/codec/kernel_set.h"

/* A batch that ends sooner does not repay its set-up. */
#define FEW_ELEMENTS 16

typedef struct SnappyElement
{
	bool is_literal;
	size_t size;   /* in the input; a literal's bytes come last */
	size_t length; /* in the output */
	size_t offset;
} SnappyElement;

ALWAYS_INLINE SnappyElement
snappy_read_element(const uint8_t *input)
{
	size_t upper = input[0] >> 2;
	size_t operand = load32(input + 1);

	switch (input[0] & 3)
	{
		case 0:
			if (upper < 60)
				return (SnappyElement){true, upper + 2, upper + 1, 0};
			operand &= low_bits((upper - 59) * 8);
			return (SnappyElement){true, upper - 57 + operand, operand + 1, 0};
		case 1:
			return (SnappyElement){false, 2, (upper & 7) + 4, (upper >> 3) << 8 | (operand & 0xFF)};
		case 2:
			return (SnappyElement){false, 3, upper + 1, operand & 0xFFFF};
		default:
			return (SnappyElement){false, 5, upper + 1, operand};
	}
}

size_t
snappy_read_size(const uint8_t *input, size_t input_size, size_t *output_size)
{
	uint64_t size = 0;

	for (size_t i = 0; i < smaller(input_size, 5); i++)
	{
		size |= (uint64_t) (input[i] & 0x7F) << (7 * i);
		if (input[i] < 0x80)
		{
			*output_size = size;
			return size <= UINT32_MAX ? i + 1 : 0;
		}
	}
	return 0;
}

/* Copies sixteen bytes at a time where it can, and so up to fifteen too many. */
ALWAYS_INLINE void
copy_match(uint8_t *out, size_t offset, size_t length)
{
	const uint8_t *from = out - offset;
	const uint8_t *end = out + length;

	/* Each round doubles the repeated pattern, and with it the distance. */
	while (out - from < 16 && out < end)
	{
		memmove(out, from, 16);
		out += out - from;
	}
	for (; out < end; out += 16, from += 16)
		memcpy(out, from, 16);
}

/* Decodes one element at a time until wanted bytes exist or count elements are done. */
static bool
decode_elements(CompressedPage *page, size_t wanted, size_t count)
{
	const uint8_t *input = page->input;
	uint8_t *output = page->output;
	size_t input_size = page->input_size;
	size_t output_size = page->output_size;
	size_t consumed = page->consumed;
	size_t produced = page->produced;

	for (; produced < wanted && count > 0; count--)
	{
		SnappyElement element = snappy_read_element(input + consumed);
		const uint8_t *literal = input + consumed + element.size - element.length;

		if (element.size > input_size - consumed || element.length > output_size - produced)
			return false;
		if (element.is_literal && element.length <= 16)
			memcpy(output + produced, literal, 16);
		else if (element.is_literal)
			memcpy(output + produced, literal, element.length);
		else if (element.offset - 1 < produced)
			copy_match(output + produced, element.offset, element.length);
		else
			return false;
		consumed += element.size;
		produced += element.length;
	}
	page->consumed = consumed;
	page->produced = produced;
	return true;
}

/* What a batch parses past its end is wasted, so each is sized by how far the last one got. */
static bool
decode_batches(CompressedPage *page, size_t wanted)
{
	size_t size = SNAPPY_BATCH_BYTES;

	while (page->produced < wanted)
	{
		size_t start = page->consumed;
		size_t count = codec_kernels->snappy_batch(page, size);
		size_t used = page->consumed - start;

		if (used < size && !decode_elements(page, wanted, count < FEW_ELEMENTS ? FEW_ELEMENTS : 1))
			return false;
		size = smaller(SNAPPY_BATCH_BYTES, (used / 64 + 1) * 128);
	}
	return true;
}

bool
snappy_decode(CompressedPage *page, size_t wanted)
{
	if (page->consumed == 0)
	{
		size_t size;

		page->consumed = snappy_read_size(page->input, page->input_size, &size);
		if (page->consumed == 0 || size != page->output_size)
			return false;
	}
	if (codec_kernels->snappy_batch != NULL ? !decode_batches(page, wanted) :
											  !decode_elements(page, wanted, SIZE_MAX))
		return false;
	return page->produced < page->output_size || page->consumed == page->input_size;
}
