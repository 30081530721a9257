#include "parquet/write/index.h"

#include "parquet/write/compact.h"

typedef enum BoundaryOrder
{
	BOUNDS_UNORDERED,
	BOUNDS_ASCENDING,
	BOUNDS_DESCENDING,
} BoundaryOrder;

static BoundaryOrder
boundary_order(const ParquetColumn *column, const PageEntry *pages, size_t count)
{
	const Extremes *last = NULL;
	bool rises = false, falls = false;

	for (size_t i = 0; i < count; i++)
	{
		const Extremes *own = &pages[i].extremes;

		if (!pages[i].has_values)
			continue;
		if (last != NULL)
		{
			int min_order = extreme_compare(column, &own->min, &last->min);
			int max_order = extreme_compare(column, &own->max, &last->max);

			rises |= min_order > 0 || max_order > 0;
			falls |= min_order < 0 || max_order < 0;
		}
		last = own;
	}
	return !falls ? BOUNDS_ASCENDING : !rises ? BOUNDS_DESCENDING : BOUNDS_UNORDERED;
}

static ParquetSpan
write_column_index(Output *output, const ParquetColumn *column, const PageEntry *pages,
				   size_t count)
{
	size_t start = output->size;
	Compact index = {output};

	compact_list(&index, 1, THRIFT_BOOL, count);
	for (size_t i = 0; i < count; i++)
		compact_bool_element(output, !pages[i].has_values);
	compact_list(&index, 2, THRIFT_BINARY, count);
	for (size_t i = 0; i < count; i++)
		compact_binary_element(output, extreme_bytes(&pages[i].extremes.min));
	compact_list(&index, 3, THRIFT_BINARY, count);
	for (size_t i = 0; i < count; i++)
		compact_binary_element(output, extreme_bytes(&pages[i].extremes.max));
	compact_i32(&index, 4, boundary_order(column, pages, count));
	compact_list(&index, 5, THRIFT_I64, count);
	for (size_t i = 0; i < count; i++)
		compact_integer_element(output, pages[i].null_count);
	compact_end(&index);
	return (ParquetSpan){start, output->size - start};
}

static ParquetSpan
write_offset_index(Output *output, const PageEntry *pages, size_t count)
{
	size_t start = output->size;
	Compact index = {output};

	compact_list(&index, 1, THRIFT_STRUCT, count);
	for (size_t i = 0; i < count; i++)
	{
		Compact location = {output};

		compact_i64(&location, 1, (int64_t) pages[i].span.offset);
		compact_i32(&location, 2, (int64_t) pages[i].span.length);
		compact_i64(&location, 3, pages[i].first_row);
		compact_end(&location);
	}
	compact_end(&index);
	return (ParquetSpan){start, output->size - start};
}

static void
widen_extremes(const ParquetColumn *column, const Extremes *page, ChunkSummary *summary)
{
	Extremes *chunk = &summary->extremes;

	if (!summary->has_extremes || extreme_compare(column, &page->min, &chunk->min) < 0)
		chunk->min = page->min;
	if (!summary->has_extremes || extreme_compare(column, &page->max, &chunk->max) > 0)
		chunk->max = page->max;
	summary->has_extremes = true;
}

void
index_add_chunk(ParquetWriter *writer, const ParquetColumn *column, const PageEntry *pages,
				size_t count, ChunkSummary *summary)
{
	summary->data_pages = (uint32_t) count;
	summary->offset_index = write_offset_index(&writer->offset_indexes, pages, count);

	/* A column index has no way to say that one page's bounds are unknown. */
	for (size_t i = 0; i < count; i++)
		if (pages[i].has_values && !pages[i].has_extremes)
			return;
	for (size_t i = 0; i < count; i++)
		if (pages[i].has_values)
			widen_extremes(column, &pages[i].extremes, summary);
	summary->column_index = write_column_index(&writer->column_indexes, column, pages, count);
}
