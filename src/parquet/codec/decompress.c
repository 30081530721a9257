#include "parquet/codec/decompress.h"

#include "parquet/codec/kernel_set.h"
#include "parquet/codec/kernels.h"
#include "parquet/codec/libraries.h"
#include "parquet/codec/snappy.h"

struct Decompressor
{
	Allocator allocator;
};

Decompressor *
decompressor_create(const Allocator *allocator, Fault *fault)
{
	Decompressor *decompressor = host_allocate(allocator, sizeof(Decompressor));

	if (decompressor == NULL)
		fault_describe(fault, FAULT_NO_MEMORY, "no memory for a decompressor");
	else
		decompressor->allocator = *allocator;
	return decompressor;
}

void
decompressor_destroy(Decompressor *decompressor)
{
	Allocator allocator = decompressor->allocator;

	host_release(&allocator, decompressor);
}

const char *
codec_name(Codec codec)
{
	static const char *const names[] = {"uncompressed", "snappy", "gzip", "lzo",
										"brotli",		"lz4",	  "zstd", "lz4_raw"};

	if (codec == CODEC_DEFLATE)
		return "deflate";
	return (unsigned) codec <= CODEC_LZ4_RAW ? names[codec] : "unknown";
}

static bool
report(CodecResult result, Codec codec, Fault *fault)
{
	switch (result)
	{
		case RESULT_DONE:
			return true;
		case RESULT_NO_MEMORY:
			return FAIL(fault, FAULT_NO_MEMORY, "no memory to decompress %s data",
						codec_name(codec));
		case RESULT_UNSUPPORTED:
			return FAIL(fault, FAULT_UNSUPPORTED, "compression codec %d (%s) is not supported",
						(int) codec, codec_name(codec));
		default:
			return FAIL(fault, FAULT_CORRUPT, "%s data is corrupt or not of its declared size",
						codec_name(codec));
	}
}

static CodecResult
copy_page(CompressedPage *page)
{
	if (page->input_size != page->output_size)
		return RESULT_CORRUPT;
	memmove(page->output, page->input, page->input_size);
	page->consumed = page->produced = page->input_size;
	return RESULT_DONE;
}

/* Only our own Snappy decoder stops early. */
static CodecResult
decompress_page(CompressedPage *page, size_t wanted)
{
	if (page->codec == CODEC_SNAPPY)
		return snappy_decode(page, wanted) ? RESULT_DONE : RESULT_CORRUPT;
	if (page->codec == CODEC_UNCOMPRESSED)
		return copy_page(page);

	CodecResult result = decompress_with_library(page);

	return result == RESULT_DONE && page->produced != page->output_size ? RESULT_CORRUPT : result;
}

bool
decompress_prefix(Decompressor *decompressor, CompressedPage *page, size_t wanted, Fault *fault)
{
	(void) decompressor;
	wanted = smaller(wanted, page->output_size);
	if (page->produced >= wanted)
		return true;

	CodecResult result = decompress_page(page, wanted);

	if (result != RESULT_DONE)
		page->consumed = page->produced = 0;
	return report(result, page->codec, fault);
}

bool
decompress_gather(Decompressor *decompressor, CompressedPage *page, size_t start, size_t width,
				  const uint32_t *rows, size_t count, void *values, Fault *fault)
{
	if (count == 0 || width == 0)
		return true;
	if (start > page->output_size || rows[count - 1] >= (page->output_size - start) / width)
		return FAIL(fault, FAULT_CORRUPT, "a page is too short for its values");
	if (!decompress_prefix(decompressor, page, start + (rows[count - 1] + (size_t) 1) * width,
						   fault))
		return false;
	gather_values(page->output + start, width, rows, count, values);
	return true;
}

/* Snappy declares its size. For the others this is a first guess. */
static CodecResult
guess_size(CompressedPage *page, size_t limit)
{
	if (page->codec == CODEC_UNCOMPRESSED)
		page->output_size = page->input_size;
	else if (page->codec != CODEC_SNAPPY)
		page->output_size = smaller(page->input_size * 8 + 4096, limit);
	else if (snappy_read_size(page->input, page->input_size, &page->output_size) == 0)
		return RESULT_CORRUPT;
	return page->output_size <= limit ? RESULT_DONE : RESULT_NO_ROOM;
}

static CodecResult
decompress_growing(const Allocator *allocator, CompressedPage *page, size_t limit)
{
	bool is_sized = page->codec == CODEC_SNAPPY || page->codec == CODEC_UNCOMPRESSED;

	for (;;)
	{
		page->output = host_allocate(allocator, page->output_size + CODEC_PADDING);
		if (page->output == NULL)
			return RESULT_NO_MEMORY;

		CodecResult result =
			is_sized ? decompress_page(page, page->output_size) : decompress_with_library(page);

		if (result != RESULT_DONE)
			host_release(allocator, page->output);
		if (result != RESULT_NO_ROOM || page->output_size == limit)
			return result;
		page->output_size = smaller(page->output_size * 4, limit);
	}
}

uint8_t *
decompress_unsized(Decompressor *decompressor, Codec codec, const uint8_t *input, size_t input_size,
				   size_t limit, size_t *output_size, Fault *fault)
{
	CompressedPage page = {.codec = codec, .input = input, .input_size = input_size};
	CodecResult result = guess_size(&page, limit);

	if (result == RESULT_DONE)
		result = decompress_growing(&decompressor->allocator, &page, limit);
	if (result == RESULT_NO_ROOM)
	{
		fault_describe(fault, FAULT_LIMIT, "a %s block is larger than the limit of %zu bytes",
					   codec_name(codec), limit);
		return NULL;
	}
	*output_size = page.produced;
	return report(result, codec, fault) ? page.output : NULL;
}
