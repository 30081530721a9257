/*
 * Rather than transform the conditions, we turn each partition value back into the range of source
 * values that it stands for. A bucket stands for no range, so the values that the conditions allow
 * are hashed instead.
 */
#include "postgres.h"

#include <math.h>

#include "mb/pg_wchar.h"
#include "utils/datetime.h"
#include "utils/memutils.h"

#include "lake/iceberg/prune.h"
#include "lake/names.h"

#define MAX_HASHED_VALUES 10000
#define MAX_YEARS_FROM_1970 300000

/* A bound of VALUE_NULL is unknown. */
typedef struct FieldBounds
{
	IcebergValue lower;
	IcebergValue upper;
	bool may_be_null;
	bool may_be_nan;
	bool is_all_null;
	bool is_constant;
} FieldBounds;

static FieldBounds
read_summary(FieldKind kind, const FieldSummary *summary)
{
	FieldBounds range = {
		.may_be_null = summary->may_be_null,
		.may_be_nan = summary->may_be_nan,
		.is_all_null = summary->is_all_null,
	};

	/* Iceberg's Java library has ordered UUIDs as signed numbers. */
	if (kind == FIELD_UUID && !bytes_equal(summary->lower, summary->upper))
		return range;
	if (!value_from_bound(kind, summary->lower, &range.lower))
		range.lower.form = VALUE_NULL;
	if (!value_from_bound(kind, summary->upper, &range.upper))
		range.upper.form = VALUE_NULL;
	return range;
}

static bool
is_nan(const IcebergValue *value)
{
	return value->form == VALUE_REAL && isnan(value->real);
}

static bool
bound_to_datum(const SchemaField *field, const IcebergValue *bound, Datum *datum)
{
	if (field->kind == FIELD_STRING && bound->form == VALUE_BYTES &&
		!text_is_usable_bound(bound->bytes))
		return false;
	return value_to_datum(field, bound, datum);
}

static void
set_range(IcebergScan *scan, int column, const SchemaField *field, const FieldBounds *values)
{
	ValueRange range = {
		.type = field_type(field),
		.typmod = field_typmod(field),
		.may_be_null = values->may_be_null,
		.may_have_values = !values->is_all_null,
		.may_be_nan = !values->is_all_null && kind_form(field->kind) == VALUE_REAL,
	};

	/* Early writers let NaN into the bounds, which leaves both in doubt. */
	if (!is_nan(&values->lower) && !is_nan(&values->upper))
	{
		range.may_be_nan &= values->may_be_nan;
		range.has_min = bound_to_datum(field, &values->lower, &range.min);
		range.has_max = bound_to_datum(field, &values->upper, &range.max);
	}
	range.is_constant =
		values->is_constant && (values->is_all_null || (range.has_min && range.has_max));
	request_set_range(scan->request, column, &range);
}

/* Upper bounds for all that is truncated to the prefix. One that is short was not truncated. */
static Bytes
bound_after_bytes(Bytes prefix, int32 width)
{
	if (prefix.size < (size_t) width)
		return prefix;
	while (prefix.size > 0 && prefix.data[prefix.size - 1] == 0xFF)
		prefix.size--;
	if (prefix.size == 0)
		return (Bytes){0};

	uint8 *bound = memcpy(palloc(prefix.size), prefix.data, prefix.size);

	bound[prefix.size - 1]++;
	return (Bytes){bound, prefix.size};
}

static Bytes
bound_after_text(Bytes prefix, int32 width)
{
	size_t last = 0;
	int32 characters = 0;

	if (!pg_verify_mbstr(PG_UTF8, bytes_chars(prefix), (int) prefix.size, true))
		return (Bytes){0};
	for (size_t i = 0; i < prefix.size; i += pg_utf_mblen(prefix.data + i))
	{
		last = i;
		characters++;
	}
	if (characters < width)
		return prefix;

	/* If the next code point is no character, the bound is dropped as invalid text. */
	uint8 *bound = memcpy(palloc(last + MAX_MULTIBYTE_CHAR_LEN), prefix.data, last);

	unicode_to_utf8(utf8_to_unicode(prefix.data + last) + 1, bound + last);
	return (Bytes){bound, last + pg_utf_mblen(bound + last)};
}

static void
undo_truncate(const BoundPartitionField *partition, FieldBounds *range)
{
	int32 width = partition->field->parameter;
	int128 upper = range->upper.integer;

	if (kind_form(partition->kind) == VALUE_BYTES)
	{
		Bytes *bound = &range->upper.bytes;

		*bound =
			(partition->kind == FIELD_STRING ? bound_after_text : bound_after_bytes)(*bound, width);
		if (bound->data == NULL)
			range->upper.form = VALUE_NULL;
		return;
	}

	/* Truncating the lowest integers wraps around to the highest. */
	bool may_have_wrapped = (upper > PG_INT32_MAX - width && upper <= PG_INT32_MAX) ||
							(upper > PG_INT64_MAX - width && upper <= PG_INT64_MAX);

	if (range->upper.form != VALUE_INTEGER || may_have_wrapped)
		range->lower.form = range->upper.form = VALUE_NULL;
	range->upper.integer += width - 1;
}

/* Moves to the first instant of a year, month, day or hour, in the source's unit. */
static void
move_to_period_start(const BoundPartitionField *partition, IcebergValue *period, int shift)
{
	Transform transform = partition->field->transform;
	int64 units_per_day = kind_units_per_day(partition->source->kind);
	int128 number = period->integer + shift;

	if (units_per_day == 0 || (transform == TRANSFORM_HOUR && units_per_day == 1))
		period->form = VALUE_NULL;
	else if (transform == TRANSFORM_HOUR)
		period->integer = number * (units_per_day / HOURS_PER_DAY);
	else if (transform == TRANSFORM_DAY)
		period->integer = number * units_per_day;
	else
	{
		int128 months = transform == TRANSFORM_YEAR ? number * MONTHS_PER_YEAR : number;
		int128 years = floor_divide(months, MONTHS_PER_YEAR);
		int month = (int) (months - years * MONTHS_PER_YEAR) + 1;

		if (1970 + years <= JULIAN_MINYEAR || years > MAX_YEARS_FROM_1970)
			period->form = VALUE_NULL;
		else
			period->integer =
				(int128) (date2j(1970 + (int) years, month, 1) - UNIX_EPOCH_JDATE) * units_per_day;
	}
}

static void
undo_time_transform(const BoundPartitionField *partition, FieldBounds *range)
{
	/* Iceberg's Java library before 0.11 put times before 1970 one period late. */
	move_to_period_start(partition, &range->lower, range->lower.integer <= 0 ? -1 : 0);
	move_to_period_start(partition, &range->upper, 1);
	range->upper.integer--;
}

static int
compare_buckets(const void *a, const void *b)
{
	return *(const int32 *) a - *(const int32 *) b;
}

static void
list_buckets(IcebergScan *scan, BoundPartitionField *partition)
{
	const LakePruner *pruner = scan->request->options.pruner;
	const SchemaField *source = partition->source;
	Datum *datums = NULL;
	int count = -1;

	if (kind_form(source->kind) != VALUE_REAL && source->kind != FIELD_BOOLEAN)
		count = pruner->list_values(pruner->argument, partition->column, field_type(source),
									field_typmod(source), MAX_HASHED_VALUES, &datums);
	if (partition->buckets != NULL)
		pfree(partition->buckets);
	partition->buckets = MemoryContextAlloc(scan->context, Max(count, 0) * sizeof(int32));
	partition->bucket_count = count < 0 ? -1 : 0;
	partition->buckets_version = scan->request->conditions_version;
	for (int i = 0; i < count; i++)
	{
		IcebergValue value;

		if (value_from_datum(source, datums[i], &value))
			partition->buckets[partition->bucket_count++] =
				(int32) (value_hash(source->kind, &value) & PG_INT32_MAX) %
				partition->field->parameter;
	}
	qsort(partition->buckets, Max(partition->bucket_count, 0), sizeof(int32), compare_buckets);
}

static bool
bucket_may_match(IcebergScan *scan, BoundPartitionField *partition, const FieldBounds *range)
{
	if (partition->buckets_version != scan->request->conditions_version)
		list_buckets(scan, partition);
	if (partition->bucket_count < 0 || range->lower.form == VALUE_NULL ||
		range->upper.form == VALUE_NULL)
		return true;

	int low = 0, high = partition->bucket_count;

	while (low < high)
	{
		int middle = (low + high) / 2;

		if (partition->buckets[middle] < range->lower.integer)
			low = middle + 1;
		else
			high = middle;
	}
	return low < partition->bucket_count && partition->buckets[low] <= range->upper.integer;
}

/* Sets the source column's range. False when the partition is ruled out already. */
static bool
apply_partition(IcebergScan *scan, BoundPartitionField *partition, FieldBounds range)
{
	const ValueRange *earlier = scan->request->ranges[partition->column];
	Transform transform = partition->field->transform;

	range.is_constant &= transform == TRANSFORM_IDENTITY || range.is_all_null;
	if (transform == TRANSFORM_BUCKET)
	{
		if (!bucket_may_match(scan, partition, &range))
			return false;
		range.lower.form = range.upper.form = VALUE_NULL;
	}
	else if (transform == TRANSFORM_TRUNCATE)
		undo_truncate(partition, &range);
	else if (transform != TRANSFORM_IDENTITY)
		undo_time_transform(partition, &range);

	/* Of two fields on one column, such as month and day, the later is mostly the finer. */
	if (earlier == NULL || (!earlier->is_constant && transform != TRANSFORM_BUCKET))
		set_range(scan, partition->column, partition->source, &range);
	return true;
}

static bool
is_restricted(const IcebergScan *scan, const BoundPartitionField *partition)
{
	return partition->column >= 0 && scan->request->columns[partition->column].is_restricted;
}

static BoundPartitionField
bind_partition_field(const IcebergScan *scan, const PartitionField *field)
{
	BoundPartitionField bound = {field, .kind = FIELD_UNSUPPORTED, .column = -1};

	bound.source = table_find_field(scan->table->metadata, scan->table->schema, field->source_id);
	if (bound.source == NULL || kind_form(bound.source->kind) == VALUE_NULL ||
		field->transform == TRANSFORM_VOID || field->transform == TRANSFORM_UNKNOWN)
	{
		bound.source = NULL;
		return bound;
	}
	bound.kind = field->transform == TRANSFORM_IDENTITY || field->transform == TRANSFORM_TRUNCATE ?
					 bound.source->kind :
					 FIELD_INT;
	for (int i = 0; i < scan->request->options.column_count; i++)
		if (scan->fields[i] != NULL && scan->fields[i]->id == field->source_id)
			bound.column = i;
	return bound;
}

BoundPartitionField *
iceberg_bind_spec(IcebergScan *scan, const IcebergSpec *spec)
{
	BoundPartitionField **bound = &scan->specs[spec - scan->table->metadata->specs];

	if (*bound == NULL)
	{
		*bound = MemoryContextAlloc(scan->context, spec->field_count * sizeof(BoundPartitionField));
		for (int i = 0; i < spec->field_count; i++)
			(*bound)[i] = bind_partition_field(scan, &spec->fields[i]);
	}
	return *bound;
}

bool
manifest_may_match(IcebergScan *scan, const ManifestFile *manifest)
{
	const IcebergSpec *spec = table_find_spec(scan->table->metadata, manifest->spec_id);
	bool may_match = true;

	if (!scan->request->has_conditions || spec == NULL ||
		manifest->summary_count != spec->field_count)
		return true;

	BoundPartitionField *partitions = iceberg_bind_spec(scan, spec);
	MemoryContext outer = MemoryContextSwitchTo(scan->request->scratch);

	for (int i = 0; i < spec->field_count; i++)
	{
		if (!is_restricted(scan, &partitions[i]))
			continue;

		const FieldSummary *summary = &manifest->summaries[i];
		FieldBounds range = read_summary(partitions[i].kind, summary);

		range.is_constant = !summary->may_be_null && kind_form(partitions[i].kind) != VALUE_REAL &&
							bytes_equal(summary->lower, summary->upper);
		may_match &= apply_partition(scan, &partitions[i], range);
	}
	may_match &= request_may_match(scan->request);
	MemoryContextSwitchTo(outer);
	MemoryContextReset(scan->request->scratch);
	return may_match;
}

static bool
partition_may_match(IcebergScan *scan, const IcebergSpec *spec)
{
	BoundPartitionField *partitions = iceberg_bind_spec(scan, spec);
	Bytes tuple = iceberg_last_partition(scan);
	bool may_match = true;

	for (int i = 0; i < spec->field_count; i++)
	{
		IcebergValue value = value_decode(&tuple);
		bool is_null = value.form == VALUE_NULL;
		FieldBounds range = {value, value, .may_be_null = is_null, .is_all_null = is_null,
							 .is_constant = true};

		if (is_restricted(scan, &partitions[i]))
			may_match &= apply_partition(scan, &partitions[i], range);
	}
	return request_may_match(scan->request) && may_match;
}

static bool
metrics_may_match(IcebergScan *scan, Bytes path, int metrics_count)
{
	for (int i = 0; i < metrics_count; i++)
	{
		const SchemaField *field = scan->fields[scan->metrics_columns[i]];
		FieldBounds range = read_summary(field->kind, &scan->metrics[i].summary);

		/* Many writers give a row group with NaN no bounds, and pyiceberg merges the others'. */
		if (kind_form(field->kind) == VALUE_REAL && range.may_be_nan)
			range.lower.form = range.upper.form = VALUE_NULL;
		if (kind_form(field->kind) != VALUE_NULL)
			set_range(scan, scan->metrics_columns[i], field, &range);
	}
	if (request_restricts_path(scan->request))
		request_set_path(scan->request, iceberg_local_path(scan->table, path));
	return request_may_match(scan->request);
}

bool
data_file_may_match(IcebergScan *scan, const IcebergSpec *spec, Bytes path, int metrics_count)
{
	if (!scan->request->has_conditions)
		return true;

	MemoryContext outer = MemoryContextSwitchTo(scan->request->scratch);
	bool may_match =
		partition_may_match(scan, spec) && metrics_may_match(scan, path, metrics_count);

	MemoryContextSwitchTo(outer);
	MemoryContextReset(scan->request->scratch);
	return may_match;
}
