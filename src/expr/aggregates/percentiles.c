/* percentile_cont and percentile_disc, from the collection of a group's values. */
#include "expr/aggregates/ranking.h"

#include <math.h>

#include "catalog/pg_type.h"
#include "nodes/nodeFuncs.h"
#include "utils/array.h"
#include "utils/float.h"
#include "utils/fmgroids.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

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

bool
percentile_is_supported(const Aggref *source, Oid final_function)
{
	const Datum *fractions;
	int count;

	if (!is_continuous(final_function) && final_function != F_PERCENTILE_DISC_FINAL &&
		final_function != F_PERCENTILE_DISC_MULTI_FINAL)
		return false;

	/* Values whose collations conflict are an error only once there is one to sort. */
	if (type_is_collatable(exprType(aggregate_argument(source))) &&
		!OidIsValid(exprCollation(aggregate_argument(source))))
		return false;
	count = read_fractions(source, &fractions);
	for (int i = 0; i < count; i++)
		if (!(DatumGetFloat8(fractions[i]) >= 0 && DatumGetFloat8(fractions[i]) <= 1))
			return false;
	return count > 0;
}

static Datum
percentile(RankedValues *ranking, double fraction, bool continuous)
{
	if (!continuous)
		return ranking_value(ranking, (Size) Max(ceil(fraction * (double) ranking->count), 1) - 1);

	double position = fraction * (double) (ranking->count - 1);
	double share = position - floor(position);
	Datum low = ranking_value(ranking, (Size) position);

	if (share == 0)
		return low;

	Datum high = ranking_value_after(ranking, (Size) position);

	if (ranking->accumulator->type.kind == VALUE_FLOAT8)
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
	RankedValues ranking = ranking_begin(self->accumulators[0], box);
	const Datum *fractions = NULL;
	int count = read_fractions(self->source, &fractions);
	Datum *values = palloc_values(Datum, count);
	Oid type = exprType(aggregate_argument(self->source));
	int16 length;
	bool by_value;
	char alignment;

	for (int i = 0; i < count; i++)
		values[i] = percentile(&ranking, DatumGetFloat8(fractions[i]), continuous);
	ranking_end(&ranking);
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
