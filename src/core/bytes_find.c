#include "core/bytes_find.h"

#ifdef __SSE2__

#include <emmintrin.h>

#define LANE 16
/* Beyond this, false starts could make the search quadratic, which memmem() is not. */
#define LONGEST_WANTED 64

static inline __m128i
equal_bytes(const char *text, __m128i byte)
{
	return _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *) text), byte);
}

static inline unsigned
find_byte(const char *text, __m128i byte)
{
	return (unsigned) _mm_movemask_epi8(equal_bytes(text, byte));
}

/* In a long text false starts cost more than the search, so the middle byte is tested too. */
static inline size_t
skip_blocks(const char *text, size_t starts, const char *wanted, size_t last)
{
	__m128i first_byte = _mm_set1_epi8(wanted[0]);
	__m128i middle_byte = _mm_set1_epi8(wanted[last / 2]);
	__m128i last_byte = _mm_set1_epi8(wanted[last]);
	size_t done = 0;

	for (; done + 2 * LANE <= starts; done += LANE)
	{
		const char *at = text + done;

		if (_mm_movemask_epi8(equal_bytes(at, first_byte) & equal_bytes(at + last, last_byte) &
							  equal_bytes(at + last / 2, middle_byte)) != 0)
			break;
	}
	return done;
}

/* Compares only where the first and the last byte both match, trying sixteen starts at a time. */
const char *
bytes_find(const char *text, size_t size, const char *wanted, size_t wanted_size)
{
	if (wanted_size == 0 || wanted_size > LONGEST_WANTED || size < wanted_size)
		return memmem(text, size, wanted, wanted_size);

	size_t last = wanted_size - 1;
	size_t starts = size - last;

	if (size < LANE)
	{
		for (const char *at = text; at < text + starts; at++)
			if ((at[0] == wanted[0]) & (at[last] == wanted[last]) && memcmp(at, wanted, last) == 0)
				return at;
		return NULL;
	}

	__m128i first_byte = _mm_set1_epi8(wanted[0]);
	__m128i last_byte = _mm_set1_epi8(wanted[last]);
	/* With fewer starts, the load of last bytes is moved back so that it ends with the text. */
	size_t lacking = LANE - smaller(starts, LANE);

	for (size_t done = 0; done < starts; done += LANE)
	{
		done += skip_blocks(text + done, starts - done, wanted, last);

		const char *at = text + smaller(done, starts + lacking - LANE);
		unsigned found =
			find_byte(at, first_byte) & find_byte(at + last - lacking, last_byte) >> lacking;

		for (; found != 0; found &= found - 1)
			if (memcmp(at + __builtin_ctz(found), wanted, last) == 0)
				return at + __builtin_ctz(found);
	}
	return NULL;
}

#else

const char *
bytes_find(const char *text, size_t size, const char *wanted, size_t wanted_size)
{
	return memmem(text, size, wanted, wanted_size);
}

#endif
