/* Judges values, and ranges of values, by a condition. */
#include "postgres.h"

#include "utils/fmgrprotos.h"

#include "expr/condition.h"
#include "types/cast.h"

static inline bool
is_logic(const Condition *condition)
{
	return condition->kind == CONDITION_AND || condition->kind == CONDITION_OR;
}

static inline Outcome
outcome_of(int order)
{
	return order < 0 ? OUTCOME_LESS : order > 0 ? OUTCOME_GREATER : OUTCOME_EQUAL;
}

static int
compare_with(Condition *condition, Datum value, int position)
{
	return DatumGetInt32(FunctionCall2Coll(&condition->compare, condition->collation, value,
										   condition->values[position]));
}

/* Returns how many of the condition's values are below the given one, and an outcome. */
static int
search_values(Condition *condition, Datum value, Outcome *outcome)
{
	int low = 0;
	int high = condition->value_count;

	*outcome = OUTCOME_LESS;
	while (low < high && *outcome != OUTCOME_EQUAL)
	{
		int middle = low + (high - low) / 2;

		*outcome = outcome_of(compare_with(condition, value, middle));
		if (*outcome == OUTCOME_LESS)
			high = middle;
		else
			low = middle + (*outcome == OUTCOME_GREATER);
	}
	return low;
}

static int
compare_text_with_prefix(const Condition *condition, Datum value)
{
	const char *text = DatumGetPointer(value);
	Datum prefix = condition->values[0];

	return compare_bytes(VARDATA_ANY(text),
						 Min(VARSIZE_ANY_EXHDR(text), VARSIZE_ANY_EXHDR(DatumGetPointer(prefix))),
						 prefix);
}

bool
condition_accepts(Condition *condition, Datum value)
{
	Outcome outcome;

	if (condition->accepts_nothing)
		return false;
	if (condition->kind == CONDITION_COMPARE)
	{
		search_values(condition, value, &outcome);
		return (condition->outcomes & outcome) != 0;
	}
	if (condition->pattern == 0)
		return pattern_matches(condition->matcher,
							   (Bytes){(const uint8 *) VARDATA_ANY(DatumGetPointer(value)),
									   VARSIZE_ANY_EXHDR(DatumGetPointer(value))});
	return DatumGetBool(
		DirectFunctionCall2Coll(textlike, condition->collation, value, condition->pattern));
}

bool
condition_accepts_null(const Condition *condition)
{
	return condition->accepts_null && !condition->accepts_nothing;
}

bool
condition_is_bytewise(const Condition *condition)
{
	return condition->follows_bounds && condition->pattern == 0;
}

static inline bool
comparison_accepts_bytes(const Condition *condition, const char *bytes, size_t length)
{
	Outcome outcome = OUTCOME_LESS;

	for (int low = 0, high = condition->value_count; low < high && outcome != OUTCOME_EQUAL;)
	{
		int middle = low + (high - low) / 2;

		outcome = outcome_of(compare_bytes(bytes, length, condition->values[middle]));
		if (outcome == OUTCOME_LESS)
			high = middle;
		else
			low = middle + 1;
	}
	return (condition->outcomes & outcome) != 0;
}

void
condition_test_strings(const Condition *condition, const Bytes *strings, int count, uint64 *matches)
{
	if (condition->kind != CONDITION_COMPARE && !condition->accepts_nothing)
	{
		pattern_match_all(condition->matcher, strings, count, matches);
		return;
	}
	memset(matches, 0, (count + 63) / 64 * sizeof(uint64));
	for (int i = 0; i < count && !condition->accepts_nothing; i++)
		matches[i / 64] |=
			(uint64) comparison_accepts_bytes(condition, bytes_chars(strings[i]), strings[i].size)
			<< i % 64;
}

/* May one of the condition's values lie within the bounds? */
static bool
some_value_within(Condition *condition, const ValueRange *range)
{
	Outcome outcome = OUTCOME_LESS;
	int first = range->has_min ? search_values(condition, range->min, &outcome) : 0;

	if (outcome == OUTCOME_EQUAL)
		return true;
	return first < condition->value_count &&
		   (!range->has_max || compare_with(condition, range->max, first) >= 0);
}

/* Are the bounds both equal to one of the condition's values? */
static bool
one_value_fills(Condition *condition, const ValueRange *range)
{
	Outcome outcome;

	if (!range->has_min || !range->has_max)
		return false;

	int position = search_values(condition, range->min, &outcome);

	return outcome == OUTCOME_EQUAL && compare_with(condition, range->max, position) == 0;
}

static bool
bounds_may_match(Condition *condition, const ValueRange *range)
{
	if (condition->kind != CONDITION_COMPARE)
		return (!range->has_min || compare_text_with_prefix(condition, range->min) <= 0) &&
			   (!range->has_max || compare_text_with_prefix(condition, range->max) >= 0);
	if (condition->outcomes == OUTCOME_EQUAL)
		return some_value_within(condition, range);
	if (condition->outcomes == OUTCOME_UNEQUAL)
		return !one_value_fills(condition, range);
	if ((condition->outcomes & OUTCOME_LESS) != 0)
		return !range->has_min || condition_accepts(condition, range->min);
	return !range->has_max || condition_accepts(condition, range->max);
}

bool
condition_may_match_range(Condition *condition, const ValueRange *range)
{
	if (condition->accepts_nothing)
		return false;
	if (range == NULL || (range->may_be_null && condition->accepts_null))
		return true;
	if (range->is_constant)
		return !range->may_be_null && condition_accepts(condition, range->min);
	if (range->may_be_nan && condition->needs_nan)
		return true;
	return range->may_have_values &&
		   (!condition->follows_bounds || bounds_may_match(condition, range));
}

bool
condition_may_match(Condition *condition, const ValueRange *const *ranges)
{
	bool needs_all = condition->kind == CONDITION_AND;
	ListCell *cell;

	if (!is_logic(condition))
		return condition_may_match_range(condition, ranges[condition->column]);
	foreach (cell, condition->parts)
		if (condition_may_match(lfirst(cell), ranges) != needs_all)
			return !needs_all;
	return needs_all;
}

/* Appends to values, which has room for limit; false when they are unknown or do not fit. */
static bool
collect_values(const Condition *condition, int limit, Datum *values, int *count)
{
	int start = *count;
	ListCell *cell;

	if (is_logic(condition))
	{
		bool needs_all = condition->kind == CONDITION_OR;

		foreach (cell, condition->parts)
		{
			if (collect_values(lfirst(cell), limit, values, count) != needs_all)
				return !needs_all;
			*count = needs_all ? *count : start;
		}
		return needs_all;
	}
	if (condition->accepts_nothing)
		return true;
	if (condition->outcomes != OUTCOME_EQUAL || condition->accepts_null ||
		!condition->follows_bounds || condition->value_count > limit - start ||
		!types_share_values(condition->value_type, condition->type))
		return false;
	for (int i = 0; i < condition->value_count; i++)
	{
		values[*count] = condition->values[i];
		*count += cast_exactly(condition->value_type, condition->type, &values[*count]);
	}
	return true;
}

int
condition_list_values(const Condition *condition, int limit, Datum **values)
{
	int count = 0;

	*values = palloc(limit * sizeof(Datum));
	return collect_values(condition, limit, *values, &count) ? count : -1;
}

Bitmapset *
condition_columns(const Condition *condition, Bitmapset *columns)
{
	ListCell *cell;

	if (!is_logic(condition))
		return bms_add_member(columns, condition->column);
	foreach (cell, condition->parts)
		columns = condition_columns(lfirst(cell), columns);
	return columns;
}
