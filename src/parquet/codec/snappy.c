#include "parquet/codec/snappy.h"

#include "parquet/codec/kernel_set.h"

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

static bool
decode_element(CompressedPage *page)
{
	const uint8_t *in = page->input + page->consumed;
	uint8_t *out = page->output + page->produced;
	size_t available = page->input_size - page->consumed;
	size_t kind = in[0] & 3;
	size_t length = (in[0] >> 2) + 1;
	size_t header = kind == 0 ? (length > 60 ? length - 59 : 1) : kind == 3 ? 5 : kind + 1;
	size_t operand = load32(in + 1) & low_bits((header - 1) * 8);

	if (kind == 0 && length > 60)
		length = operand + 1;
	if (kind == 1)
	{
		length = (in[0] >> 2 & 7) + 4;
		operand |= (size_t) (in[0] >> 5) << 8;
	}

	size_t size = header + (kind == 0 ? length : 0);

	if (size > available || length > page->output_size - page->produced ||
		(kind != 0 && operand - 1 >= page->produced))
		return false;
	if (kind == 0)
		memcpy(out, in + header, length);
	for (size_t i = 0; kind != 0 && i < length; i++)
		out[i] = (out - operand)[i];
	page->consumed += size;
	page->produced += length;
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
	while (page->produced < wanted)
	{
		if (!decode_element(page))
			return false;
	}
	return page->produced < page->output_size || page->consumed == page->input_size;
}
