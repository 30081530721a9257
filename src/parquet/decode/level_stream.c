#include "parquet/decode/level_stream.h"
#include "codec/kernels.h"

#define STRETCH_LENGTH (256 << 10)

bool
levels_malformed(Workspace *workspace)
{
	return CORRUPT(workspace->fault, "a page's levels are malformed");
}

bool
levels_open(Workspace *workspace, const LevelStream *stream, size_t count, Levels *levels)
{
	uint64_t budget = workspace->options.page_budget;
	size_t length = budget != 0 ? 64 * WORDS(budget) : STRETCH_LENGTH;

	levels_close(workspace, levels);
	*levels = (Levels){*stream, count, length};
	if (buffer_reserve(workspace, &levels->stretch, smaller(count, length)) == NULL)
		return false;
	if (count <= length || stream->maximum == 0)
		return true;

	size_t readers = count / length + 2;
	HybridReader *starts =
		buffer_reserve(workspace, &levels->starts, readers * sizeof(HybridReader) + stream->size);

	if (starts == NULL)
		return false;
	levels->stream.bytes = memcpy(starts + readers, stream->bytes, stream->size);
	return true;
}

/* Unlike every other packing in Parquet, this one starts from the most significant bit. */
static void
unpack_deprecated(const LevelStream *stream, size_t first, size_t count, uint32_t *levels)
{
	unsigned width = level_width(stream);

	for (size_t i = 0; i < count; i++)
	{
		size_t bit = (first + i) * width;

		levels[i] = __builtin_bswap32(load32(stream->bytes + bit / 8)) << bit % 8 >> (32 - width);
	}
}

static bool
write_out(Workspace *workspace, const Levels *levels, size_t first, size_t count)
{
	const LevelStream *stream = &levels->stream;
	uint32_t *wide = buffer_reserve(workspace, &workspace->codes, PARQUET_BATCH_ROWS * 4UL);
	uint8_t *bytes = levels->stretch.data;
	HybridReader *starts = levels->starts.data;
	size_t index = first / levels->stretch_length;
	bool is_packed = stream->encoding == ENCODING_BIT_PACKED;
	HybridReader reader;

	if (wide == NULL)
		return false;
	if (index == 0)
		hybrid_start(&reader, stream->bytes, stream->size, level_width(stream));
	else
		reader = starts[index];
	for (size_t done = 0; done < count; done += PARQUET_BATCH_ROWS)
	{
		size_t step = smaller(count - done, PARQUET_BATCH_ROWS);

		if (is_packed)
			unpack_deprecated(stream, first + done, step, wide);
		if ((!is_packed && !hybrid_read(&reader, step, wide)) ||
			!codes_are_below(wide, step, stream->maximum + 1U))
			return levels_malformed(workspace);
		for (size_t i = 0; i < step; i++)
			bytes[done + i] = (uint8_t) wide[i];
	}
	if (starts != NULL)
		starts[index + 1] = reader;
	return true;
}

bool
levels_load(Workspace *workspace, Levels *levels, size_t entry)
{
	if (entry >= levels->first && entry < levels->end)
		return true;

	size_t first = entry - entry % levels->stretch_length;
	size_t count = smaller(levels->count - first, levels->stretch_length);

	levels->first = levels->end = first;
	if (levels->stream.maximum == 0)
		memset(levels->stretch.data, 0, count);
	else if (!write_out(workspace, levels, first, count))
		return false;
	levels->end += count;
	return workspace_may_continue(workspace);
}

bool
levels_copy(Workspace *workspace, Levels *levels, const uint32_t *entries, size_t count,
			uint8_t *copies)
{
	if (levels->stream.maximum == 0)
	{
		memset(copies, 0, count);
		return true;
	}
	for (size_t i = 0; i < count;)
	{
		if (!levels_load(workspace, levels, entries[i]))
			return false;

		const uint8_t *bytes = levels->stretch.data;

		for (size_t first = levels->first, end = levels->end; i < count && entries[i] < end; i++)
			copies[i] = bytes[entries[i] - first];
	}
	return true;
}

void
levels_close(Workspace *workspace, Levels *levels)
{
	buffer_free(workspace, &levels->stretch);
	buffer_free(workspace, &levels->starts);
	*levels = (Levels){0};
}
