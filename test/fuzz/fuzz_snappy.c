/* Our Snappy decoder must accept, refuse and produce what libsnappy does. */
#include "check.h"
#include "fuzz.h"
#include "snappy_samples.h"

#define SEED_ROWS 1500

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	snappy_check_block(data, size);
	return 0;
}

void
fuzz_seeds(void)
{
	static uint8_t bytes[SEED_ROWS * MAX_SAMPLE_ROW_BYTES];

	for (int i = 0; i < 40; i++)
	{
		size_t size;
		uint8_t *block = i < SHAPE_COUNT ?
							 snappy_compressed(bytes, sample_column(i, SEED_ROWS, bytes), &size) :
							 snappy_random_block(100 + random_below(12000), &size);

		fuzz_add_seed(block, size);
		free(block);
	}
}
