#include "parquet/write/dictionary.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

/* With fewer repeats than this for each entry, compression does as well on the plain values. */
#define LEAST_REPEATS 5
/* A reader that wants one row still has to read all of the dictionary. */
#define MOST_ENTRY_BYTES ((size_t) 4 << 20)

typedef struct DictionarySlot
{
	uint64_t key;	 /* a number, or the hash of other bytes */
	uint32_t number; /* the entry's code plus one; 0 in an empty slot */
	uint32_t start;	 /* of the entry among the others */
} DictionarySlot;

static inline bool
is_entry(const DictionaryBuilder *dictionary, const ParquetColumn *column,
		 const DictionarySlot *slot, Bytes value)
{
	const uint8_t *entry = dictionary->entries.data + slot->start;

	return bytes_equal(plain_next(column, &entry), value);
}

/* "width" is that of a number, whose bits are compared: -0 is not 0. It is 0 for other bytes. */
static inline __attribute__((always_inline)) bool
assign_codes(DictionaryBuilder *dictionary, const ParquetColumn *column, PlainValues values,
			 size_t most_entries, int slot_bits, size_t width)
{
	DictionarySlot *slots = (DictionarySlot *) dictionary->slots.data;
	uint32_t *codes = (uint32_t *) dictionary->codes.data;
	size_t mask = ((size_t) 1 << slot_bits) - 1;
	const uint8_t *next = values.bytes.data;

	for (size_t i = 0; i < values.count; i++)
	{
		const uint8_t *start = next;
		Bytes value = width == 0 ? plain_next(column, &next) : (Bytes){0};
		uint64_t key = width == 0				 ? XXH3_64bits(value.data, value.size) :
					   width == sizeof(uint32_t) ? load32(start) :
												   load64(start);
		size_t place = (key ^ key >> 32) * 0x9E3779B97F4A7C15U >> (64 - slot_bits);

		next += width;
		while (slots[place].number != 0 &&
			   (slots[place].key != key ||
				(width == 0 && !is_entry(dictionary, column, &slots[place], value))))
			place = (place + 1) & mask;
		if (slots[place].number == 0)
		{
			size_t size = (size_t) (next - start);

			if (dictionary->entry_count == most_entries ||
				dictionary->entries.size + size > MOST_ENTRY_BYTES ||
				output_reserve(&dictionary->entries, size) == NULL)
				return false;
			slots[place] = (DictionarySlot){key, ++dictionary->entry_count,
											(uint32_t) dictionary->entries.size};
			output_add(&dictionary->entries, start, size);
		}
		codes[i] = slots[place].number - 1;
	}
	return true;
}

bool
dictionary_build(DictionaryBuilder *dictionary, const ParquetColumn *column, PlainValues values)
{
	size_t most_entries =
		smaller(values.count / LEAST_REPEATS, MOST_ENTRY_BYTES / sizeof(uint64_t));

	if (column->physical == PARQUET_BOOLEAN || most_entries == 0)
		return false;

	int slot_bits = 65 - __builtin_clzll(most_entries);
	size_t table_size = sizeof(DictionarySlot) << slot_bits;

	if (output_reserve(&dictionary->slots, table_size) == NULL ||
		output_reserve(&dictionary->codes, values.count * sizeof(uint32_t)) == NULL)
		return false;
	memset(dictionary->slots.data, 0, table_size);
	dictionary->entries.size = 0;
	dictionary->entry_count = 0;
	if (column->physical == PARQUET_BYTE_ARRAY || column->physical == PARQUET_FIXED_BYTES)
		return assign_codes(dictionary, column, values, most_entries, slot_bits, 0);
	if (column->width == sizeof(uint32_t))
		return assign_codes(dictionary, column, values, most_entries, slot_bits, sizeof(uint32_t));
	return assign_codes(dictionary, column, values, most_entries, slot_bits, sizeof(uint64_t));
}
