/* Iceberg's metadata file, and the JSON reader beneath it. */
#include "check.h"
#include "fuzz.h"
#include "iceberg_readers.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	BulkArena memory = {0};
	Allocator arena = bulk_allocator(&memory);
	Fault fault = {0};

	CHECK(read_whole_metadata((Bytes){data, size}, &arena, &fault) >= 0 ||
		  fault.kind != FAULT_NONE);
	bulk_free(&memory);
	return 0;
}

void
fuzz_seeds(void)
{
	static const char format_1[] =
		"{\"format-version\":1,\"location\":\"\\u00e9\\ud834\\udd1e\\n\",\"current-snapshot-id\":-1,"
		"\"partition-spec\":[{\"source-ids\":[2],\"transform\":\"truncate[4]\"}],"
		"\"schema\":{\"fields\":[{\"id\":1,\"name\":\"m\",\"type\":{\"type\":\"map\",\"key-id\":2,"
		"\"key\":\"decimal(9, 2)\",\"value-id\":3,\"value\":{\"type\":\"list\",\"element-id\":4,"
		"\"element\":{\"type\":\"struct\",\"fields\":[]}}}}]}}";

	fuzz_add_seed(format_1, sizeof(format_1) - 1);
	fuzz_add_seed_files(SAMPLE_TABLE "/metadata/*.json");
}
