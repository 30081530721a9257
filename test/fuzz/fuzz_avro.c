/* Avro containers, read as a manifest list and as manifests of data and of deletes. */
#include "check.h"
#include "fuzz.h"
#include "iceberg_readers.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static PartitionField fields[] = {{1000, 2, TRANSFORM_IDENTITY, 0},
									  {1001, 3, TRANSFORM_MONTH, 0},
									  {1002, 1, TRANSFORM_BUCKET, 2}};
	static IcebergSpec specs[] = {{0, 0, fields}, {1, 1, fields}, {2, 2, fields + 1}};
	static const TableMetadata table = {.spec_count = 3, .specs = specs};
	BulkArena memory = {0};
	Allocator arena = bulk_allocator(&memory);
	Bytes contents = bulk_copy(&arena, data, size);
	Fault fault;

	read_whole_manifest_list(contents, &arena, &fault);
	for (int holds_deletes = 0; holds_deletes <= 1; holds_deletes++)
	{
		ManifestFile manifest = {.spec_id = MANIFEST_UNKNOWN, .holds_deletes = holds_deletes};

		read_whole_manifest(contents, &manifest, &table, &arena, &fault);
	}
	bulk_free(&memory);
	return 0;
}

void
fuzz_seeds(void)
{
	fuzz_add_seed_files(SAMPLE_TABLE "/metadata/*.avro");
}
