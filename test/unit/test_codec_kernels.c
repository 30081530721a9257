/* The hybrid decoder and every kernel, in each instruction set, against plain loops. */
#include "memory_ledger.h"
#include "codec/hybrid.h"
#include "codec/kernel_set.h"
#include "codec/kernels.h"
#include "core/bytes_find.h"

#define MAX_VALUES 6000
#define MAX_RUN 600

static bool
bit_at(const void *bits, size_t position)
{
	return ((const uint8_t *) bits)[position / 8] >> (position % 8) & 1;
}

static uint64_t
value_at(const uint8_t *packed, unsigned width, size_t index)
{
	uint64_t value = 0;

	for (unsigned bit = 0; bit < width; bit++)
		value |= (uint64_t) bit_at(packed, index * width + bit) << bit;
	return value;
}

/* With no padding, and with garbage that a kernel must overwrite. */
static uint64_t *
dirty_bitmap(size_t count)
{
	size_t size = bitmap_words(count) * 8;

	return memset(malloc(size + (size == 0)), 0xFF, size);
}

static uint64_t *
random_bitmap(size_t count)
{
	static const uint64_t percents[] = {0, 1, 5, 30, 90, 100};
	uint64_t percent = percents[random_below(6)];
	uint64_t *bitmap = dirty_bitmap(count);

	for (size_t first = 0; first < count; first += 64)
	{
		uint64_t bits = 0;

		for (size_t i = 0; i < smaller(count - first, 64); i++)
			bits |= (uint64_t) (random_below(100) < percent) << i;
		bitmap[first / 64] = bits;
	}
	return bitmap;
}

static void
check_bitmap(const uint64_t *bitmap, const bool *expected, size_t count, size_t matches)
{
	for (size_t i = 0; i < bitmap_words(count) * 64; i++)
	{
		CHECK_EQ(bit_at(bitmap, i), i < count && expected[i]);
		matches -= bit_at(bitmap, i);
	}
	CHECK_EQ(matches, 0);
}

static void
unpacking(void)
{
	for (unsigned width = 0; width <= 64; width++)
	{
		size_t count = random_below(200);
		uint8_t *packed = padded_noise((count * width + 7) / 8);
		uint64_t *wide = padded_noise(count * 8);
		uint32_t *narrow = padded_noise(count * 4);

		unpack64(packed, width, count, wide);
		if (width <= 32)
			codec_kernels->unpack32(packed, width, count, narrow);
		for (size_t i = 0; i < count; i++)
			CHECK(wide[i] == value_at(packed, width, i) && (width > 32 || narrow[i] == wide[i]));
		free(narrow);
		free(wide);
		free(packed);
	}
}

static void
moving_values(void)
{
	for (size_t width = 1; width <= 17; width++)
	{
		size_t total = 4 + random_below(100);
		size_t count = total - 3;
		uint8_t *table = padded_noise(total * width);
		uint8_t *values = padded_noise(count * width);
		uint32_t *indexes = padded_noise(count * 4);
		int64_t *wide = padded_noise(count * 8);

		widen_int32(indexes, count, width % 2, wide);
		for (size_t i = 0; i < count; i++)
		{
			CHECK_EQ(wide[i], width % 2 ? (int64_t) indexes[i] : (int64_t) (int32_t) indexes[i]);
			indexes[i] %= total;
		}
		gather_values(table, width, indexes, count, values);
		for (size_t i = 0; i < count; i++)
			CHECK(memcmp(values + i * width, table + indexes[i] * width, width) == 0);
		join_byte_streams(table, total, width, 3, count, values);
		for (size_t i = 0; i < count * width; i++)
			CHECK_EQ(values[i], table[i % width * total + 3 + i / width]);
		CHECK(codes_are_below(indexes, count, (uint32_t) total));
		indexes[random_below(count)] = width % 2 ? (uint32_t) total : UINT32_MAX;
		CHECK(!codes_are_below(indexes, count, (uint32_t) total));
		free(wide);
		free(indexes);
		free(values);
		free(table);
	}
}

static int64_t
near_an_edge(void)
{
	static const int64_t edges[] = {0, INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};

	return (int64_t) ((uint64_t) edges[random_below(5)] + random_below(5) - 2);
}

static void
ranges(void)
{
	for (int round = 0; round < 300; round++)
	{
		size_t count = random_below(200);
		int64_t *wide = padded_noise(count * 8);
		int32_t *narrow = padded_noise(count * 4);
		uint64_t *bitmap = dirty_bitmap(count);
		int64_t low = near_an_edge();
		int64_t high = near_an_edge();
		bool expected[2][200];

		for (size_t i = 0; i < count; i++)
		{
			wide[i] = near_an_edge();
			narrow[i] = (int32_t) wide[i];
			expected[0][i] = wide[i] >= low && wide[i] <= high;
			expected[1][i] = narrow[i] >= (int32_t) low && narrow[i] <= (int32_t) high;
		}
		if (low <= high)
			check_bitmap(bitmap, expected[0], count, match_range64(wide, count, low, high, bitmap));
		if ((int32_t) low <= (int32_t) high)
			check_bitmap(bitmap, expected[1], count,
						 match_range32(narrow, count, (int32_t) low, (int32_t) high, bitmap));
		free(bitmap);
		free(narrow);
		free(wide);
	}
}

static void
bitmaps(void)
{
	for (int round = 0; round < 300; round++)
	{
		size_t count = round % 2 ? random_below(1500) : 64 * random_below(20);
		uint64_t *mask = random_bitmap(count);
		size_t set = bitmap_count(mask, count);
		uint64_t *value_bits = random_bitmap(set);
		uint64_t *expanded = dirty_bitmap(count);
		uint32_t *rows = padded_noise(set * 4);
		uint32_t *kept = padded_noise(count * 4);
		bool expected[1500];
		size_t seen = 0;

		for (size_t i = 0; i < count; i++)
			kept[i] = (uint32_t) i + 7;
		CHECK_EQ(bitmap_to_rows(mask, count, 7, rows), set);
		CHECK_EQ(bitmap_keep_rows(mask, count, kept, kept), set);
		bitmap_expand(value_bits, mask, count, expanded);
		for (size_t i = 0; i < count; i++)
		{
			expected[i] = bit_at(mask, i) && bit_at(value_bits, seen);
			if (!bit_at(mask, i))
				continue;
			CHECK(rows[seen] == i + 7 && kept[seen] == i + 7);
			seen++;
		}
		CHECK_EQ(seen, set);
		check_bitmap(expanded, expected, count, bitmap_count(value_bits, set));
		free(kept);
		free(rows);
		free(expanded);
		free(value_bits);
		free(mask);
	}
}

static void
spreading_among_nulls(void)
{
	for (size_t round = 0; round < 340; round++)
	{
		size_t width = 1 + round % 17;
		size_t count = random_below(300);
		uint64_t *present = random_bitmap(count);
		uint8_t *values = padded_noise(bitmap_count(present, count) * width);
		uint8_t *entries = padded_noise(count * width);

		spread_values(values, width, present, count, entries);
		for (size_t i = 0, next = 0; i < count * width; i++)
			CHECK_EQ(entries[i], bit_at(present, i / width) ? values[next++] : 0);
		free(entries);
		free(values);
		free(present);
	}
}

static void
ranking_among_nulls(void)
{
	for (int round = 0; round < 200; round++)
	{
		uint32_t shift = (uint32_t) random_below(100);
		uint64_t *present = random_bitmap(1100);
		uint64_t *wanted = random_bitmap(1000);
		uint32_t *positions = padded_noise(4000);
		size_t count = bitmap_to_rows(wanted, 1000, 0, positions);
		uint64_t *chosen = dirty_bitmap(count);
		uint32_t *list = padded_noise(count * 4);
		uint32_t before[1101] = {0};
		uint32_t ranks[1100 / 64 + 1];
		bool expected[1000];

		for (size_t i = 0; i < 1100; i++)
		{
			before[i + 1] = before[i] + bit_at(present, i);
			ranks[i / 64] = before[i - i % 64];
		}

		size_t found =
			rank_positions(present, ranks, shift, positions, count, before[shift], chosen, list);

		for (size_t i = 0, next = 0; i < count; i++)
			if ((expected[i] = bit_at(present, shift + positions[i])))
				CHECK_EQ(list[next++], before[shift + positions[i]] - before[shift]);
		check_bitmap(chosen, expected, count, found);
		free(list);
		free(chosen);
		free(positions);
		free(wanted);
		free(present);
	}
}

static void
ascii_strings(void)
{
	for (size_t size = 0; size < 300; size++)
	{
		uint8_t *bytes = memset(padded_noise(size), 'a', size);
		Bytes strings[] = {{NULL, 0}, {bytes, size}};

		CHECK_EQ(count_ascii_strings(strings, 2), 2);
		for (size_t i = 0; i < size; i++)
		{
			bytes[i] = random_below(2) ? 0 : (uint8_t) (0x80 + random_below(0x80));
			CHECK_EQ(count_ascii_strings(strings, 2), 1);
			bytes[i] = (uint8_t) (1 + random_below(0x7F));
		}
		free(bytes);
	}
}

static void
substrings(void)
{
	for (int round = 0; round < 5000; round++)
	{
		size_t size = random_below(100);
		size_t wanted_size = random_below(8);
		char *text = malloc(size + (size == 0));
		char wanted[8];

		for (size_t i = 0; i < size; i++)
			text[i] = (char) (0x7F + random_below(2));
		for (size_t i = 0; i < sizeof(wanted); i++)
			wanted[i] = (char) (0x7F + random_below(2));
		CHECK(bytes_find(text, size, wanted, wanted_size) ==
			  memmem(text, size, wanted, wanted_size));
		free(text);
	}
}

/* Writes a random run of values below limit, and returns their number. */
static size_t
put_run(uint8_t **at, unsigned width, uint64_t limit, uint32_t *values)
{
	bool is_packed = random_below(2);
	size_t length = random_below(random_below(2) ? MAX_RUN : 20);
	size_t count = is_packed ? length / 8 * 8 : length;
	size_t header = is_packed ? count / 4 + 1 : count * 2;
	size_t size = is_packed ? count * width / 8 : (width + 7) / 8;
	uint32_t repeated = (uint32_t) random_below(limit);

	for (; header >= 0x80; header >>= 7)
		*(*at)++ = (uint8_t) (header | 0x80);
	*(*at)++ = (uint8_t) header;
	memset(*at, 0, size);
	if (!is_packed)
		memcpy(*at, &repeated, size);
	for (size_t i = 0; i < count; i++)
	{
		values[i] = is_packed ? (uint32_t) random_below(limit) : repeated;
		for (size_t bit = 0; is_packed && bit < width; bit++)
			(*at)[(i * width + bit) / 8] |= (values[i] >> bit & 1) << ((i * width + bit) % 8);
	}
	*at += size;
	return count;
}

static void
check_reading(HybridReader *reader, const uint32_t *expected, size_t count)
{
	uint64_t *chosen = random_bitmap(count);
	uint32_t *rows = padded_noise(count * 4);
	size_t row_count = bitmap_to_rows(chosen, count, 0, rows);
	uint32_t *values = padded_noise(row_count * 4);

	CHECK(row_count == 0 ? hybrid_skip(reader, count) :
						   hybrid_read_rows(reader, count, rows, row_count, values));
	for (size_t i = 0; i < row_count; i++)
		CHECK_EQ(values[i], expected[rows[i]]);
	free(values);
	free(rows);
	free(chosen);
}

static size_t
count_left(HybridReader reader)
{
	size_t count = 0;

	while (hybrid_skip(&reader, 1))
		count++;
	return count;
}

static void
check_testing(HybridReader reader, const uint32_t *values, size_t count, uint32_t limit)
{
	HybridReader copies[] = {reader, reader};
	uint32_t wanted = (uint32_t) random_below(limit + 1);
	uint8_t *verdicts = padded_noise(limit);
	uint64_t *bitmap = dirty_bitmap(count);
	bool expected[2][MAX_VALUES];
	uint32_t largest = 0;
	size_t matches;

	for (size_t code = 0; code < limit; code++)
		verdicts[code] &= 1;
	for (size_t i = 0; i < count; i++)
	{
		expected[0][i] = values[i] == wanted;
		expected[1][i] = verdicts[values[i]];
		largest = values[i] > largest ? values[i] : largest;
	}
	CHECK(hybrid_match(&reader, count, wanted, bitmap, &matches));
	check_bitmap(bitmap, expected[0], count, matches);
	CHECK(hybrid_test(&copies[0], count, verdicts, limit, bitmap, &matches));
	check_bitmap(bitmap, expected[1], count, matches);
	CHECK_EQ(hybrid_test(&copies[1], count, verdicts, largest, bitmap, &matches), count == 0);
	CHECK_EQ(count_left(reader), count_left(copies[0]));
	free(bitmap);
	free(verdicts);
}

static void
hybrid_streams(void)
{
	static uint8_t encoded[MAX_VALUES * 8];
	static uint32_t values[MAX_VALUES];

	for (unsigned round = 0; round < 400; round++)
	{
		unsigned width = round % 3 ? round / 3 % 33 : 1;
		uint64_t limit = round % 2 ? low_bits(width) + 1 : 1 + random_below(low_bits(width) + 1);
		uint8_t *at = encoded;
		size_t total = 0;
		HybridReader reader;

		while (total < MAX_VALUES - MAX_RUN)
			total += put_run(&at, width, limit, values + total);

		uint8_t *bytes = padded_copy(encoded, (size_t) (at - encoded));

		CHECK(hybrid_start(&reader, bytes, (size_t) (at - encoded), width));
		for (size_t done = 0, count; done < total; done += count)
		{
			count = smaller(random_below(random_below(2) ? 6000 : 70), total - done);
			if (width <= 14)
				check_testing(reader, values + done, count, (uint32_t) limit);
			check_reading(&reader, values + done, count);
		}
		CHECK(!hybrid_skip(&reader, 1));
		free(bytes);
	}
}

static bool
can_read(const char *bytes, size_t size, unsigned width, size_t count)
{
	uint8_t *copy = padded_copy(bytes, size);
	uint32_t *values = padded_noise(count * 4);
	HybridReader reader;
	bool is_read = hybrid_start(&reader, copy, size, width) && hybrid_read(&reader, count, values);

	free(values);
	free(copy);
	return is_read;
}

static void
malformed_hybrid_streams(void)
{
	CHECK(can_read("\x03\xAA\xBB", 3, 3, 5));
	CHECK(!can_read("\x03\xAA\xBB", 3, 3, 6));
	CHECK(can_read("\x04\x07", 2, 3, 2));
	CHECK(!can_read("\x04\x08", 2, 3, 2));
	CHECK(!can_read("\x04\x07", 2, 9, 2));
	CHECK(!can_read("\x04\x07", 2, 33, 2));
	CHECK(!can_read("\x80\x80", 2, 1, 1));
	CHECK(!can_read("\x82\x80\x80\x80\x10\x01", 6, 1, 1));
}

int
main(void)
{
	const KernelSet *sets[] = {&codec_portable_kernels, codec_avx2_kernels()};

	for (size_t i = 0; i < 2 && sets[i] != NULL; i++)
	{
		codec_kernels = sets[i];
		RUN(unpacking);
		RUN(moving_values);
		RUN(ranges);
		RUN(bitmaps);
		RUN(spreading_among_nulls);
		RUN(ranking_among_nulls);
		RUN(ascii_strings);
		RUN(hybrid_streams);
		RUN(malformed_hybrid_streams);
	}
	RUN(substrings);
	return 0;
}
