#include "codec/kernels.h"
#include "parquet/decode/bits.h"
#include "parquet/decode/delta.h"
#include "parquet/decode/encodings.h"

#define TYPE(name) (1U << PARQUET_##name)

typedef bool (*Decoder)(Workspace *workspace, const ParquetColumn *column, Thrift *input,
						Page *page);

static bool
too_few_values(Workspace *workspace)
{
	return CORRUPT(workspace->fault, "a page has fewer values than its header says");
}

static bool
decode_plain_booleans(Workspace *workspace, const ParquetColumn *column, Thrift *input, Page *page)
{
	if (thrift_left(input) < (page->value_count + 7) / 8)
		return too_few_values(workspace);
	bits_to_bytes(input->next, page->value_count, page->decoded.data);
	return true;
}

static bool
decode_rle_booleans(Workspace *workspace, const ParquetColumn *column, Thrift *input, Page *page)
{
	HybridReader reader;

	if (thrift_left(input) < 4 || load32(input->next) > thrift_left(input) - 4)
		return too_few_values(workspace);
	hybrid_start(&reader, input->next + 4, load32(input->next), 1);
	for (size_t done = 0; done < page->value_count; done += PARQUET_BATCH_ROWS)
	{
		size_t step = smaller(page->value_count - done, PARQUET_BATCH_ROWS);
		uint64_t bits[BATCH_WORDS];
		size_t matches;

		if (!hybrid_match(&reader, step, 1, bits, &matches))
			return too_few_values(workspace);
		bits_to_bytes((const uint8_t *) bits, step, (uint8_t *) page->decoded.data + done);
		if (!workspace_may_continue(workspace))
			return false;
	}
	return true;
}

static bool
decode_byte_streams(Workspace *workspace, const ParquetColumn *column, Thrift *input, Page *page)
{
	size_t count = page->value_count;

	/* With bytes to spare, it would be a guess where each stream starts. */
	if (thrift_left(input) != count * column->width)
		return CORRUPT(workspace->fault, "a page's byte streams do not match its number of values");
	for (size_t done = 0; done < count; done += INTERRUPT_STRIDE)
	{
		join_byte_streams(input->next, count, column->width, done,
						  smaller(count - done, INTERRUPT_STRIDE),
						  (uint8_t *) page->decoded.data + done * column->width);
		if (!workspace_may_continue(workspace))
			return false;
	}
	return true;
}

static const struct
{
	uint32_t types;
	Decoder decode;
} decoders[] = {
	[ENCODING_PLAIN] = {TYPE(BOOLEAN), decode_plain_booleans},
	[ENCODING_RLE] = {TYPE(BOOLEAN), decode_rle_booleans},
	[ENCODING_DELTA_BINARY_PACKED] = {TYPE(INT32) | TYPE(INT64), delta_decode_integers},
	[ENCODING_DELTA_LENGTH_BYTE_ARRAY] = {TYPE(BYTE_ARRAY), delta_decode_lengths},
	[ENCODING_DELTA_BYTE_ARRAY] = {TYPE(BYTE_ARRAY) | TYPE(FIXED_BYTES), delta_decode_prefixes},
	[ENCODING_BYTE_STREAM_SPLIT] = {TYPE(INT32) | TYPE(INT64) | TYPE(FLOAT) | TYPE(DOUBLE) |
										TYPE(FIXED_BYTES),
									decode_byte_streams},
};

static bool
decode_whole(Workspace *workspace, const ParquetColumn *column, int32_t encoding, Page *page)
{
	Thrift input;

	if ((size_t) encoding >= LENGTH_OF(decoders) || parquet_encoding_name(encoding) == NULL)
		return FAIL(workspace->fault, FAULT_UNSUPPORTED, "a page has the unknown encoding %d",
					encoding);
	if ((decoders[encoding].types >> column->physical & 1) == 0)
		return CORRUPT(workspace->fault, "a page of type %s has the encoding %s",
					   parquet_physical_name(column->physical), parquet_encoding_name(encoding));
	if ((encoding != ENCODING_DELTA_BYTE_ARRAY &&
		 page_reserve_decoded(workspace, column, page) == NULL) ||
		!page_decompress(workspace, page, page->data.output_size))
		return false;

	input =
		thrift_open(page->bytes + page->values_start, page->data.output_size - page->values_start);
	if (!decoders[encoding].decode(workspace, column, &input, page))
		return false;
	if (page->form == PAGE_ARRAY)
		page_use_decoded(page, (size_t) page->value_count * column->width);
	return true;
}

static bool
prepare_plain(Workspace *workspace, const ParquetColumn *column, Page *page)
{
	bool has_lengths = column->physical == PARQUET_BYTE_ARRAY;
	size_t least_width = has_lengths ? sizeof(uint32_t) : column->width;
	uint32_t *offsets;

	if (page->value_count * least_width > page->data.output_size - page->values_start)
		return too_few_values(workspace);
	if (!has_lengths)
		return true;

	page->form = PAGE_STRINGS;
	offsets = buffer_reserve(workspace, &page->decoded, (page->value_count + 1) * sizeof(uint32_t));
	if (offsets != NULL)
		offsets[0] = (uint32_t) page->values_start;
	return offsets != NULL;
}

static bool
prepare_codes(Workspace *workspace, Page *page)
{
	const uint8_t *codes = page->bytes + page->values_start;
	size_t size = page->data.output_size - page->values_start;

	if (!page_decompress(workspace, page, page->data.output_size))
		return false;
	if (size == 0 || !hybrid_start(&page->codes.reader, codes + 1, size - 1, codes[0]))
		return CORRUPT(workspace->fault, "a page's dictionary codes are malformed");
	page->form = PAGE_CODES;
	page->first_needed_code = page->codes;
	return true;
}

bool
encoding_prepare(Workspace *workspace, const ParquetColumn *column, Page *page)
{
	int32_t encoding = page->header.encoding;

	if (page->header.type == PAGE_DICTIONARY)
	{
		if (encoding != ENCODING_PLAIN && !encoding_uses_dictionary(encoding))
			return FAIL(workspace->fault, FAULT_UNSUPPORTED,
						"a dictionary has the unknown encoding %d", encoding);
		encoding = ENCODING_PLAIN;
	}

	page->form = PAGE_ARRAY;
	if (page->value_count == 0)
		return true;
	if (encoding_uses_dictionary(encoding))
		return prepare_codes(workspace, page);
	if (encoding == ENCODING_PLAIN && column->physical != PARQUET_BOOLEAN)
		return prepare_plain(workspace, column, page);
	return decode_whole(workspace, column, encoding, page);
}
