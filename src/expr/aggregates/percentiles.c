/* percentile_cont and percentile_disc, from the collection of a group's values. */
#include "expr/aggregates/collection.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "common/pg_prng.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "pg/compat.h"

/* Values between two looks for a cancel. */
#define STRIDE (1 << 20)
/* So many keys are drawn to choose a pivot, which aims so many of them past the wanted rank. */
#define PIVOT_SAMPLE 256
#define PIVOT_MARGIN 12

/* One group's values, while it is finished. */
typedef struct CollectedValues
{
	const Accumulator *accumulator;
	Collection *collection; /* its keys are in any order */
	Size count;
	Datum *sorted; /* if there are no keys */
} CollectedValues;

static bool
is_continuous(Oid final)
{
	return final == F_PERCENTILE_CONT_FLOAT8_FINAL || final == F_PERCENTILE_CONT_INTERVAL_FINAL ||
		   final == F_PERCENTILE_CONT_FLOAT8_MULTI_FINAL ||
		   final == F_PERCENTILE_CONT_INTERVAL_MULTI_FINAL;
}

/* Returns how many there are: 0 unless they are a constant, or a constant list without NULLs. */
static int
read_fractions(const Aggref *source, const Datum **fractions)
{
	const Const *constant = linitial(source->aggdirectargs);

	if (!IsA(constant, Const) || constant->constisnull)
		return 0;
	*fractions = &constant->constvalue;
	if (constant->constbyval)
		return 1;

	ArrayType *array = DatumGetArrayTypeP(constant->constvalue);

	*fractions = (const Datum *) ARR_DATA_PTR(array);
	if (ARR_NDIM(array) != 1 || ARR_HASNULL(array) || ARR_LBOUND(array)[0] != 1)
		return 0;
	return ARR_DIMS(array)[0];
}

static Node *
sorted_expression(const Aggref *source)
{
	return (Node *) linitial_node(TargetEntry, source->args)->expr;
}

bool
percentile_is_supported(const Aggref *source, Oid final_function)
{
	const Datum *fractions;
	int count;

	if (!is_continuous(final_function) && final_function != F_PERCENTILE_DISC_FINAL &&
		final_function != F_PERCENTILE_DISC_MULTI_FINAL)
		return false;
	count = read_fractions(source, &fractions);
	for (int i = 0; i < count; i++)
		if (!(DatumGetFloat8(fractions[i]) >= 0 && DatumGetFloat8(fractions[i]) <= 1))
			return false;
	return count > 0;
}

/* Moves the keys up to the limit to the front, and returns their number. */
#define PARTITION(type, start, count, limit)                                                       \
	({                                                                                             \
		type *keys = (type *) (start);                                                             \
		Size front = 0;                                                                            \
                                                                                                   \
		for (Size first = 0; first < (count); first += STRIDE)                                     \
		{                                                                                          \
			CHECK_FOR_INTERRUPTS();                                                                \
			for (Size i = first, end = Min(first + STRIDE, (count)); i < end; i++)                 \
			{                                                                                      \
				type key = keys[i];                                                                \
                                                                                                   \
				keys[i] = keys[front];                                                             \
				keys[front] = key;                                                                 \
				front += key <= (limit);                                                           \
			}                                                                                      \
		}                                                                                          \
		front;                                                                                     \
	})

static Size
partition(char *start, int form, Size count, int64 limit)
{
	return form == COLLECTION_NARROW ? PARTITION(int32, start, count, limit) :
									   PARTITION(int64, start, count, limit);
}

static int64 select_key(char *keys, int form, Size count, Size rank);

/* A pivot a little nearer the middle than the wanted key leaves that key in a small part. */
static int64
choose_pivot(const char *keys, int form, Size count, Size rank)
{
	int64 sample[PIVOT_SAMPLE];
	int size = count > (Size) 16 * PIVOT_SAMPLE ? PIVOT_SAMPLE : 1;
	Size place = rank * PIVOT_SAMPLE / count;

	for (int i = 0; i < size; i++)
		sample[i] = collection_key(keys, form, pg_prng_uint64(&pg_global_prng_state) % count);
	if (size == 1)
		return sample[0];
	return select_key((char *) sample, COLLECTION_WIDE, size,
					  place < PIVOT_SAMPLE / 2 ? place + PIVOT_MARGIN : place - PIVOT_MARGIN);
}

/* Quickselect. It leaves no greater key before the one that it finds, and no smaller one after. */
static int64
select_key(char *keys, int form, Size count, Size rank)
{
	for (;;)
	{
		int64 pivot = choose_pivot(keys, form, count, rank);
		Size front = partition(keys, form, count, pivot);

		if (front == count)
		{
			front = pivot > PG_INT64_MIN ? partition(keys, form, count, pivot - 1) : 0;
			if (rank >= front)
				return pivot;
		}
		if (rank < front)
		{
			count = front;
			continue;
		}
		keys += front * collection_key_size(form);
		count -= front;
		rank -= front;
	}
}

static int
compare_datums(const void *a, const void *b, void *order)
{
	return ApplySortComparator(*(const Datum *) a, false, *(const Datum *) b, false, order);
}

/* Lists the datums if there is somewhere to put them, and returns their number. */
static Size
list_datums(const Accumulator *self, const Box *box, Datum *datums)
{
	bool by_value = ((const CollectionType *) self->details)->by_value;
	Size count = 0;

	for (const char *next = box->data + sizeof(Collection); next < box->data + box->size; count++)
	{
		Datum value = by_value ? *(const Datum *) next : PointerGetDatum(next);

		if (datums != NULL)
			datums[count] = value;
		next += MAXALIGN(datumGetSize(value, by_value, self->type.length));
	}
	return count;
}

static CollectedValues
open_sample(const Accumulator *self, Box *box)
{
	CollectedValues sample = {self, (Collection *) box->data};

	sample.count = (box->size - sizeof(Collection)) / collection_key_size(sample.collection->form);
	if (sample.collection->form != COLLECTION_DATUMS)
		return sample;
	sample.count = list_datums(self, box, NULL);
	sample.sorted = palloc_extended(sample.count * sizeof(Datum), MCXT_ALLOC_HUGE);
	list_datums(self, box, sample.sorted);
	qsort_interruptible(sample.sorted, sample.count, sizeof(Datum), compare_datums,
						&((CollectionType *) self->details)->order);
	return sample;
}

static Datum
value_at(const CollectedValues *sample, Size rank)
{
	const Accumulator *self = sample->accumulator;
	const CollectionType *type = self->details;
	Collection *all = sample->collection;

	if (sample->sorted != NULL)
		return datumCopy(sample->sorted[rank], type->by_value, self->type.length);
	return collection_datum(self, all->form, all->scale,
							select_key(all->values, all->form, sample->count,
									   type->is_descending ? sample->count - 1 - rank : rank));
}

/* Call right after value_at() of the same rank. */
static Datum
value_after(const CollectedValues *sample, Size rank)
{
	const Collection *all = sample->collection;
	bool is_descending = ((const CollectionType *) sample->accumulator->details)->is_descending;
	Size first = is_descending ? 0 : rank + 1;
	int64 mask = is_descending ? -1 : 0;
	int64 least = PG_INT64_MAX;

	if (sample->sorted != NULL)
		return value_at(sample, rank + 1);
	for (Size i = 0; i < sample->count - 1 - rank; i++)
		least = Min(least, collection_key(all->values, all->form, first + i) ^ mask);
	return collection_datum(sample->accumulator, all->form, all->scale, least ^ mask);
}

static Datum
percentile(const CollectedValues *sample, double fraction, bool continuous)
{
	if (!continuous)
		return value_at(sample, (Size) Max(ceil(fraction * (double) sample->count), 1) - 1);

	double position = fraction * (double) (sample->count - 1);
	double share = position - floor(position);
	Datum low = value_at(sample, (Size) position);

	if (share == 0)
		return low;

	Datum high = value_after(sample, (Size) position);

	if (sample->accumulator->type.kind == VALUE_FLOAT8)
		return Float8GetDatum(DatumGetFloat8(low) +
							  share * (DatumGetFloat8(high) - DatumGetFloat8(low)));

	Datum gap = DirectFunctionCall2(interval_mi, high, low);

	return DirectFunctionCall2(interval_pl,
							   DirectFunctionCall2(interval_mul, gap, Float8GetDatum(share)), low);
}

static Datum
group_result(const Aggregate *self, Box *box)
{
	bool continuous = is_continuous(self->recipe.final_function);
	CollectedValues sample = open_sample(self->accumulators[0], box);
	const Datum *fractions = NULL;
	int count = read_fractions(self->source, &fractions);
	Datum *values = palloc_values(Datum, count);
	Oid type = exprType(sorted_expression(self->source));
	int16 length;
	bool by_value;
	char alignment;

	for (int i = 0; i < count; i++)
		values[i] = percentile(&sample, DatumGetFloat8(fractions[i]), continuous);
	if (sample.sorted != NULL)
		pfree(sample.sorted);
	if (linitial_node(Const, self->source->aggdirectargs)->constbyval)
		return values[0];
	get_typlenbyvalalign(type, &length, &by_value, &alignment);
	return PointerGetDatum(construct_array(values, count, type, length, by_value, alignment));
}

Vector
finish_percentile(Aggregate *self, GroupList groups, int count)
{
	Datum *results = palloc0(count * sizeof(Datum));
	uint64 *present = bitmap_create(count, true);

	for (int i = 0; i < count; i++)
	{
		Box *box = box_of(aggregate_state(self, 0, groups, i));

		if (box != NULL)
			results[i] = group_result(self, box);
		else
			bitmap_clear(present, i);
	}
	return vector_from_datums(self->type, results, bitmap_unless_full(present, count), count);
}
