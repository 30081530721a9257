/* A file is its row groups, each followed by its Bloom filters, then the page index and the footer.
 */
#include "parquet/write/chunk.h"
#include "parquet/write/footer.h"

#define MAGIC "PAR1"

ParquetEncoder *
parquet_encoder_create(const FileLayout *layout, Allocator allocator)
{
	ParquetEncoder *encoder = host_allocate(&allocator, sizeof(ParquetEncoder));

	if (encoder == NULL)
		return NULL;

	Output empty = {&encoder->memory};

	*encoder = (ParquetEncoder){
		.layout = layout,
		.memory = {allocator},
		.compressor = {layout->codec, layout->compression_level},
		.dictionary = {.entries = empty, .codes = empty, .slots = empty},
		.page = empty,
		.compressed = empty,
		.page_entries = empty,
		.bloom_filters = empty,
		.unsent = empty,
	};
	return encoder;
}

void
parquet_encoder_free(ParquetEncoder *encoder)
{
	compressor_end(&encoder->compressor);
	output_free(&encoder->dictionary.entries);
	output_free(&encoder->dictionary.codes);
	output_free(&encoder->dictionary.slots);
	output_free(&encoder->page);
	output_free(&encoder->compressed);
	output_free(&encoder->page_entries);
	output_free(&encoder->bloom_filters);
	output_free(&encoder->unsent);
	host_release(&encoder->memory.allocator, encoder);
}

ParquetWriter *
parquet_writer_create(ParquetEncoder *encoder, ParquetSink sink)
{
	size_t count = (size_t) encoder->layout->column_count;
	ParquetWriter *writer = host_allocate(&encoder->memory.allocator,
										  sizeof(ParquetWriter) + count * sizeof(LeafValues));
	Output empty = {&encoder->memory};

	if (writer == NULL)
		return NULL;
	*writer = (ParquetWriter){encoder, sink, .chunks = empty, .column_indexes = empty,
							  .offset_indexes = empty};
	for (size_t i = 0; i < count; i++)
		writer->leaves[i] =
			(LeafValues){empty, empty, empty, encoder->layout->columns[i].max_repetition > 0};
	return writer;
}

void
parquet_writer_shrink(ParquetWriter *writer)
{
	for (int i = 0; i < writer->encoder->layout->column_count; i++)
	{
		output_free(&writer->leaves[i].definitions);
		output_free(&writer->leaves[i].repetitions);
		output_free(&writer->leaves[i].plain);
	}
}

void
parquet_writer_free(ParquetWriter *writer)
{
	parquet_writer_shrink(writer);
	output_free(&writer->chunks);
	output_free(&writer->column_indexes);
	output_free(&writer->offset_indexes);
	host_release(&writer->encoder->memory.allocator, writer);
}

LeafValues *
parquet_writer_leaves(ParquetWriter *writer)
{
	return writer->leaves;
}

static void
begin_file(ParquetWriter *writer)
{
	if (writer_position(writer) == 0)
		output_add(&writer->encoder->unsent, MAGIC, MAGIC_BYTES);
}

/* No reader is asked to take more than ours does. */
static bool
refuse_footer(Fault *fault)
{
	return FAIL(fault, FAULT_LIMIT, "it has too many row groups for a footer of %d MB",
				PARQUET_MAX_FOOTER_BYTES >> 20);
}

bool
parquet_writer_end_group(ParquetWriter *writer, int64_t row_count, Fault *fault)
{
	ParquetEncoder *encoder = writer->encoder;
	int count = encoder->layout->column_count;
	size_t size = (size_t) count * sizeof(ChunkSummary);
	ChunkSummary *chunks = output_reserve(&writer->chunks, size);

	if (chunks == NULL || encoder->memory.has_run_out)
		return OUT_OF_MEMORY(fault);
	if (writer->chunks.size > PARQUET_MAX_FOOTER_BYTES)
		return refuse_footer(fault);
	writer->chunks.size += size;
	begin_file(writer);
	encoder->bloom_filters.size = 0;
	for (int i = 0; i < count; i++)
	{
		LeafValues *leaf = &writer->leaves[i];

		chunks[i] = (ChunkSummary){.row_count = row_count};
		if (!chunk_write(writer, i, &chunks[i], fault))
			return false;
		leaf->definitions.size = leaf->repetitions.size = leaf->plain.size = 0;
	}
	for (int i = 0; i < count; i++)
		chunks[i].bloom_filter.offset += writer_position(writer);
	output_add(&encoder->unsent, encoder->bloom_filters.data, encoder->bloom_filters.size);
	return writer_send(writer, 1, fault);
}

bool
parquet_writer_finish(ParquetWriter *writer, Fault *fault)
{
	Output *unsent = &writer->encoder->unsent;

	begin_file(writer);

	uint64_t index_start = writer_position(writer);

	output_add(unsent, writer->column_indexes.data, writer->column_indexes.size);
	output_add(unsent, writer->offset_indexes.data, writer->offset_indexes.size);

	size_t footer_start = unsent->size;

	footer_write(unsent, writer, index_start);
	if (unsent->size - footer_start > PARQUET_MAX_FOOTER_BYTES)
		return refuse_footer(fault);
	output_add(unsent, &(uint32_t){(uint32_t) (unsent->size - footer_start)}, sizeof(uint32_t));
	output_add(unsent, MAGIC, MAGIC_BYTES);
	return writer_send(writer, 1, fault);
}
