#include "expr/kernels/pattern.h"

#include "core/bytes_find.h"
#include "expr/kernels/characters.h"

/* Stands for "_" in a piece, since no text holds a zero byte. */
#define ANY_CHARACTER 0

/* What lies between two percent signs. */
typedef struct Piece
{
	Bytes text;
	bool has_wildcard;
} Piece;

struct Pattern
{
	bool is_utf8;
	int count;
	Bytes needle; /* the longest piece without a wildcard that is at neither end */
	Piece pieces[FLEXIBLE_ARRAY_MEMBER];
};

Pattern *
pattern_compile(Bytes source, bool is_prefix)
{
	uint8 *next = palloc(source.size);
	Size most_pieces = 2;

	for (size_t i = 0; i < source.size; i++)
		most_pieces += source.data[i] == '%';

	Pattern *pattern = palloc_extended(sizeof(Pattern) + most_pieces * sizeof(Piece),
									   MCXT_ALLOC_HUGE | MCXT_ALLOC_ZERO);
	Piece *piece = pattern->pieces;

	if (!can_count_characters(&pattern->is_utf8) && !is_prefix)
		return NULL;
	piece->text.data = next;
	for (size_t i = 0; i < source.size; i++)
	{
		uint8 byte = source.data[i];

		if (byte == '%' && !is_prefix)
		{
			(++piece)->text.data = next;
			continue;
		}
		if (byte == '_' && !is_prefix)
			byte = ANY_CHARACTER;
		else if (byte == '\\' && !is_prefix)
		{
			/* An escape at the end is an error, but only for some texts. */
			if (++i == source.size)
				return NULL;
			byte = source.data[i];
		}
		*next++ = byte;
		piece->has_wildcard |= byte == ANY_CHARACTER;
		piece->text.size++;
	}
	pattern->count = (int) (piece - pattern->pieces) + 1 + is_prefix;
	for (int i = 1; i < pattern->count - 1; i++)
		if (!pattern->pieces[i].has_wildcard && pattern->pieces[i].text.size > pattern->needle.size)
			pattern->needle = pattern->pieces[i].text;
	return pattern;
}

/* Each returns where the match ends, or NULL. */
static inline const uint8 *
match_start(const Piece *piece, const uint8 *text, const uint8 *end, bool is_utf8)
{
	const uint8 *wanted = piece->text.data;

	for (size_t i = 0; i < piece->text.size; i++)
	{
		if (text == end || (wanted[i] != *text && wanted[i] != ANY_CHARACTER))
			return NULL;
		text++;
		while (wanted[i] == ANY_CHARACTER && is_utf8 && text < end && continues_utf8(*text))
			text++;
	}
	return text;
}

static inline const uint8 *
match_anywhere(const Piece *piece, const uint8 *text, const uint8 *end, bool is_utf8)
{
	const uint8 *found = NULL;

	if (!piece->has_wildcard)
	{
		found = (const uint8 *) bytes_find((const char *) text, end - text,
										   bytes_chars(piece->text), piece->text.size);
		return found != NULL ? found + piece->text.size : NULL;
	}
	for (; found == NULL && text < end; text++)
		if (!is_utf8 || !continues_utf8(*text))
			found = match_start(piece, text, end, is_utf8);
	return found;
}

static inline bool
matches_end(const Piece *piece, const uint8 *text, const uint8 *end, bool is_utf8)
{
	const uint8 *wanted = piece->text.data;

	for (size_t i = piece->text.size; i-- > 0;)
	{
		if (end == text || (wanted[i] != end[-1] && wanted[i] != ANY_CHARACTER))
			return false;
		end--;
		while (wanted[i] == ANY_CHARACTER && is_utf8 && end > text && continues_utf8(*end))
			end--;
	}
	return true;
}

/* Taking the earliest match of each piece leaves the most room for the rest. */
bool
pattern_matches(const Pattern *pattern, Bytes string)
{
	const uint8 *text = (const uint8 *) bytes_chars(string);
	const uint8 *end = text + string.size;
	int last = pattern->count - 1;

	text = match_start(&pattern->pieces[0], text, end, pattern->is_utf8);
	if (last == 0)
		return text == end;
	for (int i = 1; i < last && text != NULL; i++)
		text = match_anywhere(&pattern->pieces[i], text, end, pattern->is_utf8);
	return text != NULL && matches_end(&pattern->pieces[last], text, end, pattern->is_utf8);
}

static inline const char *
end_of(Bytes string)
{
	return bytes_chars(string) + string.size;
}

/* How many strings lie one after another, with at most a length between, as in a Parquet page. */
static int
count_neighbours(const Bytes *strings, int count)
{
	int found = 1;

	while (found < count &&
		   (uintptr_t) bytes_chars(strings[found]) - (uintptr_t) end_of(strings[found - 1]) <=
			   sizeof(uint32))
		found++;
	return found;
}

static inline void
match_row(const Pattern *pattern, const Bytes *strings, int row, uint64 *matches)
{
	matches[row / 64] |= (uint64) pattern_matches(pattern, strings[row]) << row % 64;
}

/* One search through all of them passes over those that lack the needle. */
static void
match_neighbours(const Pattern *pattern, const Bytes *strings, int first, int last, uint64 *matches)
{
	const char *end = end_of(strings[last]);
	Bytes needle = pattern->needle;
	bool needle_decides =
		pattern->count == 3 && pattern->pieces[0].text.size + pattern->pieces[2].text.size == 0;

	for (int row = first; row <= last; row++)
	{
		const char *start = bytes_chars(strings[row]);
		const char *found = bytes_find(start, end - start, bytes_chars(needle), needle.size);

		if (found == NULL)
			return;
		while (end_of(strings[row]) < found + needle.size)
			row++;
		if (needle_decides && found >= bytes_chars(strings[row]))
			matches[row / 64] |= UINT64CONST(1) << row % 64;
		else
			match_row(pattern, strings, row, matches);
	}
}

void
pattern_match_all(const Pattern *pattern, const Bytes *strings, int count, uint64 *matches)
{
	memset(matches, 0, (count + 63) / 64 * sizeof(uint64));
	for (int row = 0, length; row < count; row += length)
	{
		length = pattern->needle.size > 1 ? count_neighbours(strings + row, count - row) : 1;
		if (length == 1)
			match_row(pattern, strings, row, matches);
		else
			match_neighbours(pattern, strings, row, row + length - 1, matches);
	}
}
