/* Picks and rearranges the rows of vectors. */
#include "expr/vector.h"

#include "codec/decompress.h"
#include "codec/kernels.h"

#define ROW_PADDING (CODEC_PADDING / sizeof(uint32))

uint64
vector_new_dictionary_id(void)
{
	static uint64 last_id;

	return ++last_id;
}

static inline uint64
word_of_rows(const uint64 *bitmap, bool wanted, int word, int count)
{
	uint64 bits = wanted ? bitmap[word] : ~bitmap[word];

	return count - word * 64 < 64 ? bits & ((UINT64CONST(1) << (count % 64)) - 1) : bits;
}

/* May overwrite ROW_PADDING entries past the last. */
static int
list_padded(const uint64 *bitmap, bool wanted, int count, uint32 *rows)
{
	uint64 words[BITMAP_WORDS(BATCH_ROWS)];

	Assert(count <= BATCH_ROWS);
	for (int word = 0; word < BITMAP_WORDS(count); word++)
		words[word] = word_of_rows(bitmap, wanted, word, count);
	return count > 0 ? (int) bitmap_to_rows(words, count, 0, rows) : 0;
}

int
bitmap_list(const uint64 *bitmap, bool wanted, int count, uint32 *rows)
{
	uint32 padded[BATCH_ROWS + ROW_PADDING];
	int listed = list_padded(bitmap, wanted, count, padded);

	memcpy(rows, padded, listed * sizeof(uint32));
	return listed;
}

RowList
row_list_keep(RowList list, const uint64 *bitmap, bool wanted)
{
	uint32 *kept = palloc_values(uint32, list.count + ROW_PADDING);
	int count = list_padded(bitmap, wanted, list.count, kept);

	if (count == list.count)
		return list;
	for (int i = 0; list.rows != NULL && i < count; i++)
		kept[i] = list.rows[kept[i]];
	return (RowList){kept, count};
}

uint64 *
bitmap_from_flags(const uint8 *flags, int count)
{
	uint64 *bitmap = palloc_values(uint64, BITMAP_WORDS(count));

	for (int word = 0; word < BITMAP_WORDS(count); word++, flags += 64)
	{
		uint64 bits = 0;

		/* The product has the low bit of each byte in its top byte. */
#pragma GCC unroll 8
		for (int i = 0; i < 64; i += 8)
			bits |= load_little_endian(flags + i, 8) * UINT64CONST(0x0102040810204080) >> 56 << i;
		bitmap[word] = bits;
	}
	return bitmap;
}

const uint64 *
bitmap_unless_full(const uint64 *bitmap, int count)
{
	for (int word = 0; bitmap != NULL && word < BITMAP_WORDS(count); word++)
		if (word_of_rows(bitmap, false, word, count) != 0)
			return bitmap;
	return NULL;
}

const uint64 *
bitmap_intersect(const uint64 *a, const uint64 *b, int count)
{
	if (a == NULL || b == NULL)
		return a != NULL ? a : b;

	uint64 *both = palloc_values(uint64, BITMAP_WORDS(count));

	for (int word = 0; word < BITMAP_WORDS(count); word++)
		both[word] = a[word] & b[word];
	return both;
}

VECTORIZED uint64 *
vector_rows_with(const Vector *booleans, bool wanted, int count)
{
	uint64 *bitmap = palloc_values(uint64, BITMAP_WORDS(count));

	for (int first = 0; first < count; first += 64)
	{
		const int64 *values = (const int64 *) booleans->values + first;
		uint64 length = Min(count - first, 64);
		uint64 bits = 0;

		for (uint64 i = 0; i < length; i++)
			bits |= (uint64) (values[i] != 0) << i;
		bits = wanted ? bits : ~bits;
		bitmap[first / 64] =
			booleans->present != NULL ? bits & booleans->present[first / 64] : bits;
	}
	return bitmap;
}

#define GATHER(type, from, list)                                                                   \
	({                                                                                             \
		const type *source = (const type *) (from);                                                \
		type *gathered = palloc_values(type, (list).count);                                        \
                                                                                                   \
		for (int i = 0; i < (list).count; i++)                                                     \
			gathered[i] = source[(list).rows[i]];                                                  \
		gathered;                                                                                  \
	})

RowList
row_list_pick(RowList list, RowList positions)
{
	if (list.rows == NULL)
		return positions;
	if (positions.rows == NULL)
		return (RowList){list.rows, positions.count};
	return (RowList){GATHER(uint32, list.rows, positions), positions.count};
}

static const void *
gather_entries(const Vector *vector, RowList rows)
{
	StaticAssertStmt(sizeof(Bytes) == sizeof(int128) && sizeof(Datum) == sizeof(int64),
					 "there are two widths of value");
	if (vector->form == VECTOR_BYTES || vector->form == VECTOR_INT128)
		return GATHER(Bytes, vector->values, rows);
	return GATHER(int64, vector->values, rows);
}

VECTORIZED const uint64 *
bitmap_gather(const uint64 *bitmap, int first, RowList rows)
{
	if (bitmap == NULL)
		return NULL;
	if (rows.rows == NULL && first % 64 == 0)
		return bitmap_unless_full(bitmap + first / 64, rows.count);

	uint8 flags[BATCH_ROWS];

	if (rows.rows == NULL)
		for (int i = 0; i < rows.count; i++)
			flags[i] = bitmap_test(bitmap, first + i);
	else
		for (int i = 0; i < rows.count; i++)
			flags[i] = bitmap_test(bitmap, first + rows.rows[i]);
	memset(flags + rows.count, 0, -rows.count & 63);
	return bitmap_unless_full(bitmap_from_flags(flags, rows.count), rows.count);
}

Vector
vector_gather(const Vector *vector, RowList rows)
{
	Vector result = *vector;

	if (rows.rows == NULL)
		return result;
	result.present = bitmap_gather(vector->present, 0, rows);
	if (vector->codes != NULL)
		result.codes = GATHER(uint32, vector->codes, rows);
	else
		result.values = gather_entries(vector, rows);
	if (vector->display_scales != NULL)
		result.display_scales = GATHER(uint8, vector->display_scales, rows);
	return result;
}

Vector
vector_flatten(const Vector *vector, int count)
{
	if (vector->codes == NULL)
		return *vector;
	return (Vector){.form = vector->form,
					.values = gather_entries(vector, (RowList){vector->codes, count}),
					.present = vector->present};
}
