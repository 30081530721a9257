#include "codec/hybrid_encode.h"

#include <string.h>

#define GROUP 8 /* values are packed so many at a time */
/* A shorter run saves too few bytes to repay breaking up the packed values around it. */
#define SHORTEST_RUN 32
#define MAX_HEADER_SIZE 5

#define SPECIALIZED static inline __attribute__((always_inline))

size_t
hybrid_bound(size_t count, unsigned width)
{
	size_t runs = 2 * (count / SHORTEST_RUN + 1);

	return (count / GROUP + 1) * width + runs * MAX_HEADER_SIZE + sizeof(uint64_t);
}

SPECIALIZED uint32_t
value_at(const void *values, size_t size, size_t index)
{
	return size == 1 ? ((const uint8_t *) values)[index] : ((const uint32_t *) values)[index];
}

static uint8_t *
put_header(uint8_t *output, size_t header)
{
	for (; header >= 0x80; header >>= 7)
		*output++ = (uint8_t) (header | 0x80);
	*output++ = (uint8_t) header;
	return output;
}

/* Fills the last group with zeros. */
SPECIALIZED uint8_t *
pack(const void *values, size_t size, size_t from, size_t to, unsigned width, uint8_t *output)
{
	uint8_t *end = output + (to - from + GROUP - 1) / GROUP * width;
	uint64_t bits = 0;
	unsigned filled = 0;

	for (size_t i = from; i < to; i++)
	{
		bits |= (uint64_t) value_at(values, size, i) << filled;
		filled += width;
		memcpy(output, &bits, sizeof(bits));
		output += filled / 8;
		bits >>= filled / 8 * 8;
		filled %= 8;
	}
	output += filled > 0;
	memset(output, 0, (size_t) (end - output));
	return end;
}

SPECIALIZED uint8_t *
put_packed(const void *values, size_t size, size_t from, size_t to, unsigned width, uint8_t *output)
{
	if (from == to)
		return output;
	output = put_header(output, (to - from + GROUP - 1) / GROUP << 1 | 1);
	return pack(values, size, from, to, width, output);
}

/* Are the values from "first" on, so many of them, all the same? */
SPECIALIZED bool
is_run(const void *values, size_t size, size_t first, size_t count)
{
	const uint8_t *start = (const uint8_t *) values + first * size;

	return value_at(values, size, first) == value_at(values, size, first + count - 1) &&
		   memcmp(start, start + size, (count - 1) * size) == 0;
}

SPECIALIZED size_t
encode(const void *values, size_t size, size_t count, unsigned width, uint8_t *output)
{
	uint8_t *next = output;
	size_t written = 0;

	/* Only the last packed run may end inside a group, so a run is looked for after each group. */
	for (size_t at = 0; at + SHORTEST_RUN <= count;)
	{
		if (!is_run(values, size, at, SHORTEST_RUN))
		{
			at += GROUP;
			continue;
		}

		uint32_t value = value_at(values, size, at);
		size_t end = at + SHORTEST_RUN;

		while (end + SHORTEST_RUN <= count && is_run(values, size, end - 1, SHORTEST_RUN + 1))
			end += SHORTEST_RUN;
		while (end < count && value_at(values, size, end) == value)
			end++;
		next = put_packed(values, size, written, at, width, next);
		next = put_header(next, (end - at) << 1);
		memcpy(next, &value, sizeof(value));
		next += (width + 7) / 8;
		written = at = end;
	}
	return (size_t) (put_packed(values, size, written, count, width, next) - output);
}

size_t
hybrid_encode_levels(const uint8_t *levels, size_t count, unsigned width, uint8_t *output)
{
	return encode(levels, sizeof(*levels), count, width, output);
}

size_t
hybrid_encode_codes(const uint32_t *codes, size_t count, unsigned width, uint8_t *output)
{
	return encode(codes, sizeof(*codes), count, width, output);
}

size_t
pack_booleans(const uint8_t *values, size_t count, uint8_t *output)
{
	return (size_t) (pack(values, sizeof(*values), 0, count, 1, output) - output);
}
