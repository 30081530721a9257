#include "engine/operators/group_cache.h"

#include "common/int.h"
#include "port/pg_bitutils.h"

#include "engine/cells.h"

#define MOST_PLACES (256 * 1024)
/* Clearing so many places takes about as long as hashing one row. */
#define PLACES_PER_ROW 16
#define LONGEST_REST 256
#define GOLDEN_RATIO UINT64CONST(0x9E3779B97F4A7C15)
#define FEWEST_SLOTS (4 * BATCH_ROWS)

/* A key's values count from 1, since 0 stands for NULL. */
typedef struct KeyDomain
{
	uint64 dictionary_id; /* 0 for integers */
	int scale;
	int64 lowest;
	uint64 size;
} KeyDomain;

struct GroupCache
{
	int key_count;
	KeyDomain *domains;
	uint8 **groups;
	Size room;
	bool is_valid;

	/* The hash table, with the number plus one of the group at each place. */
	uint64 *numbers;
	int bits; /* 0 while the numbers are places themselves */
	uint32 taken;
	int64 rows_seen;

	int64 credit; /* the places that may yet be cleared */
	int rest;	  /* batches that are not even looked at, after one that did not fit */
	int next_rest;
};

GroupCache *
group_cache_create(int key_count)
{
	GroupCache *cache = palloc(sizeof(GroupCache));

	*cache = (GroupCache){.key_count = key_count,
						  .domains = palloc0(key_count * sizeof(KeyDomain)),
						  .groups = palloc(1),
						  .numbers = palloc(1),
						  .next_rest = 1};
	return cache;
}

void
group_cache_forget(GroupCache *cache)
{
	cache->is_valid = false;
	memset(cache->domains, 0, cache->key_count * sizeof(KeyDomain));
}

static bool
is_all_null(const Vector *key, int count)
{
	uint32 rows[BATCH_ROWS];

	return key->present != NULL && key->present[0] << (64 - Min(count, 64)) == 0 &&
		   bitmap_list(key->present, true, count, rows) == 0;
}

/* Widens the domain to hold the key's values. False if none can. */
static bool
fit_domain(GroupCache *cache, KeyDomain *domain, const Vector *key, int count)
{
	int64 lowest = PG_INT64_MAX;
	int64 highest = PG_INT64_MIN;

	if (key->codes != NULL)
	{
		cache->is_valid &=
			domain->dictionary_id == key->dictionary_id && domain->size >= key->dictionary_size;
		if (!cache->is_valid)
			*domain = (KeyDomain){key->dictionary_id, .size = key->dictionary_size};
		return true;
	}
	if (key->form != VECTOR_INT64)
		return false;
	words_widen_range(key->values, key->present, count, &lowest, &highest);
	if (lowest < PG_INT64_MIN / 4 || highest > PG_INT64_MAX / 4)
		return false;
	if (domain->dictionary_id == 0 && domain->scale == key->scale && domain->size > 0)
	{
		int64 last = domain->lowest + (int64) domain->size - 1;
		int64 slack = (int64) domain->size / 4;

		if (lowest >= domain->lowest && highest <= last)
			return true;
		lowest = lowest < domain->lowest ? lowest - slack : domain->lowest;
		highest = highest > last ? highest + slack : last;
	}
	*domain = (KeyDomain){.scale = key->scale, .lowest = lowest, .size = highest - lowest + 1};
	cache->is_valid = false;
	return true;
}

static bool
clear_places(GroupCache *cache, uint64 places)
{
	if ((int64) places > cache->credit)
		return false;
	cache->credit -= (int64) places;
	if (places > cache->room)
		cache->groups = repalloc(cache->groups, (cache->room = places) * sizeof(uint8 *));
	memset(cache->groups, 0, places * sizeof(uint8 *));
	return cache->is_valid = true;
}

/* A full table starts again, larger, unless few rows have found their group in it. */
static bool
prepare_table(GroupCache *cache, const Vector *keys, int count)
{
	uint64 numbers = 1;
	bool has_strings = false;

	for (int i = 0; i < cache->key_count; i++)
	{
		has_strings |= keys[i].codes != NULL;
		if (pg_mul_u64_overflow(numbers, cache->domains[i].size + 1, &numbers))
			return false;
	}
	if (!has_strings)
		return false;
	if (cache->is_valid && cache->bits > 0 && 2 * (cache->taken + count) <= 1U << cache->bits)
		return true;
	if (cache->is_valid && cache->bits > 0 && 1 << cache->bits == MOST_PLACES &&
		cache->rows_seen < 2 * (int64) cache->taken)
	{
		cache->next_rest = LONGEST_REST;
		return false;
	}

	Size slots =
		cache->is_valid && cache->bits > 0 ? Min(8 << cache->bits, MOST_PLACES) : FEWEST_SLOTS;

	if (!clear_places(cache, slots))
		return false;
	cache->numbers =
		memset(repalloc(cache->numbers, slots * sizeof(uint64)), 0, slots * sizeof(uint64));
	cache->bits = pg_leftmost_one_pos64(slots);
	cache->rows_seen = cache->taken = 0;
	return true;
}

static bool
prepare(GroupCache *cache, const Vector *keys, int count)
{
	uint64 places = 1;

	for (int i = 0; i < cache->key_count; i++)
	{
		KeyDomain *domain = &cache->domains[i];

		if (keys[i].values == NULL && keys[i].codes == NULL)
		{
			cache->is_valid &= domain->size == 0;
			*domain = (KeyDomain){0};
		}
		else if (!is_all_null(&keys[i], count) && !fit_domain(cache, domain, &keys[i], count))
			return false;
		places = Min(places * (Min(domain->size, MOST_PLACES) + 1), MOST_PLACES + 1);
	}
	if (places > MOST_PLACES)
		return prepare_table(cache, keys, count);
	cache->is_valid &= cache->bits == 0;
	cache->bits = 0;
	return cache->is_valid || clear_places(cache, places);
}

VECTORIZED static void
add_wide_key(const KeyDomain *domain, const Vector *key, int count, uint64 *restrict numbers)
{
	const int64 *values = key->values;
	const uint32 *codes = key->codes;
	uint64 base = domain->size + 1;
	uint64 origin = (uint64) domain->lowest - 1;

	if (key->present != NULL)
		for (int row = 0; row < count; row++)
			numbers[row] = numbers[row] * base + (!bitmap_test(key->present, row) ? 0 :
												  codes != NULL					  ? codes[row] + 1 :
																  values[row] - origin);
	else if (codes != NULL)
		for (int row = 0; row < count; row++)
			numbers[row] = numbers[row] * base + codes[row] + 1;
	else
		for (int row = 0; row < count; row++)
			numbers[row] = numbers[row] * base + (values[row] - origin);
}

static void
locate_in_table(GroupCache *cache, const Vector *keys, int count, uint32 *places)
{
	uint64 numbers[BATCH_ROWS];
	uint32 mask = (1U << cache->bits) - 1;

	memset(numbers, 0, count * sizeof(uint64));
	for (int i = 0; i < cache->key_count; i++)
		if (cache->domains[i].size > 0)
			add_wide_key(&cache->domains[i], &keys[i], count, numbers);
	for (int row = 0; row < count; row++)
	{
		places[row] = (uint32) (numbers[row] * GOLDEN_RATIO >> (64 - cache->bits));
		__builtin_prefetch(&cache->numbers[places[row]]);
	}
	for (int row = 0; row < count; row++)
	{
		uint32 place = places[row];

		while (cache->numbers[place] != numbers[row] + 1 && cache->numbers[place] != 0)
			place = (place + 1) & mask;
		cache->taken += cache->numbers[place] == 0;
		cache->numbers[place] = numbers[row] + 1;
		places[row] = place;
	}
	cache->rows_seen += count;
}

VECTORIZED static void
add_key(const KeyDomain *domain, const Vector *key, int count, uint32 *restrict places)
{
	const int64 *values = key->values;
	const uint32 *codes = key->codes;
	uint32 base = domain->size + 1;
	uint32 origin = (uint32) domain->lowest - 1;

	if (key->present != NULL)
		for (int row = 0; row < count; row++)
			places[row] = places[row] * base + (!bitmap_test(key->present, row) ? 0 :
												codes != NULL					? codes[row] + 1 :
																(uint32) values[row] - origin);
	else if (codes != NULL)
		for (int row = 0; row < count; row++)
			places[row] = places[row] * base + codes[row] + 1;
	else
		for (int row = 0; row < count; row++)
			places[row] = places[row] * base + ((uint32) values[row] - origin);
}

/*
 * The keys as the cache sees them. If one has too many values for a dictionary, the number of its
 * row in a join's table stands for it. The other keys from that row then have no values, and are
 * not read.
 */
static Vector *
read_keys(const GroupCache *cache, Batch *batch, const int *columns)
{
	Vector *keys = palloc0(cache->key_count * sizeof(Vector));
	Origin *origins = palloc_values(Origin, cache->key_count);

	for (int i = 0; i < cache->key_count; i++)
		origins[i] = batch_trace(batch, columns[i], all_rows(0));
	for (int i = 0; i < cache->key_count; i++)
	{
		int first = 0;

		while (first < cache->key_count &&
			   !(origins[first].is_varied && origins[first].table_id == origins[i].table_id))
			first++;
		if (first == cache->key_count)
			keys[i] = *batch_column(batch, columns[i]);
		else if (first == i)
			keys[i] =
				(Vector){.codes = batch_trace(batch, columns[i], all_rows(batch->count)).numbers,
						 .dictionary_size = origins[i].row_count,
						 .dictionary_id = origins[i].table_id};
	}
	return keys;
}

uint8 **
group_cache_locate(GroupCache *cache, Batch *batch, const int *columns, uint32 *places)
{
	int count = batch->count;
	Vector *keys;

	cache->credit = Min(cache->credit + (int64) count * PLACES_PER_ROW, 4 * MOST_PLACES);
	if (cache->rest > 0)
	{
		cache->rest--;
		return NULL;
	}
	keys = read_keys(cache, batch, columns);
	if (!prepare(cache, keys, count))
	{
		group_cache_forget(cache);
		cache->rest = cache->next_rest;
		cache->next_rest = Min(2 * cache->next_rest, LONGEST_REST);
		return NULL;
	}
	if (cache->bits > 0)
	{
		locate_in_table(cache, keys, count, places);
		return cache->groups;
	}
	memset(places, 0, count * sizeof(uint32));
	for (int i = 0; i < cache->key_count; i++)
		if (cache->domains[i].size > 0)
			add_key(&cache->domains[i], &keys[i], count, places);
	return cache->groups;
}
