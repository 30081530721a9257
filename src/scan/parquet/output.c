/* Hands out a batch's surviving rows, as datums or as column vectors. */
#include "postgres.h"

#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"

#include "codec/kernels.h"
#include "scan/parquet/table_scan.h"

/* Of a dictionary this small, datums are made for every entry, however few rows use it. */
#define SMALL_DICTIONARY 512

void
table_scan_reset_outputs(TableScan *scan)
{
	const VectorBuffer empty = {scan->reading_context};

	scan->verified_pages = PG_UINT64_MAX;
	for (int i = 0; i < scan->restrictions.column_count; i++)
	{
		ScanColumn *column = &scan->columns[i];

		column->dictionary_buffer = column->converted = column->gathered = empty;
		column->selected = column->presence = column->leaves = empty;
		column->datums = column->dictionary_datums_buffer = column->member_presence = empty;
	}
}

static const Vector *
decode_leaf(TableScan *scan, int request_index)
{
	Fault fault;
	const Vector *vector = parquet_scan_column(scan->reader, request_index, &fault);

	if (unlikely(vector == NULL))
		table_scan_raise(scan, &fault);
	return vector;
}

void
table_scan_verify(TableScan *scan)
{
	uint64 pages = parquet_scan_pages_opened(scan->reader);

	if (scan->verified_pages == pages && scan->verified_file == scan->file->serial)
		return;
	lake_file_verify(scan->file->file);
	scan->verified_pages = pages;
	scan->verified_file = scan->file->serial;
}

/* A leaf that no list encloses has one entry a row, so only its levels set it apart. */
static const Vector *
flatten_member(TableScan *scan, int position, const Vector *leaf)
{
	ScanColumn *column = &scan->columns[position];
	int defined =
		scan->file->file->footer->columns[scan->file->bindings[position].leaf].max_definition;
	size_t count = scan->batch.count;

	if (column->member_leaf.values != NULL)
		return &column->member_leaf;

	uint64 *present =
		vector_buffer_reserve(&column->member_presence, (count + 63) / 64 * sizeof(uint64));
	bool has_nulls = false;

	for (size_t first = 0; first < count; first += 64)
	{
		size_t rows = Min(count - first, 64);
		uint64 word = 0;

		for (size_t i = 0; i < rows; i++)
			word |= (uint64) (leaf->definitions[first + i] == defined) << i;
		present[first / 64] = word;
		has_nulls |= word != PG_UINT64_MAX >> (64 - rows);
	}
	column->member_leaf =
		(Vector){VECTOR_STORED, .values = leaf->values, .present = has_nulls ? present : NULL};
	return &column->member_leaf;
}

static const Vector *
decode_flat(TableScan *scan, int position)
{
	const Binding *binding = &scan->file->bindings[position];
	const Vector *vector = decode_leaf(scan, binding->request_index);

	table_scan_verify(scan);
	return binding->is_lone_member ? flatten_member(scan, position, vector) : vector;
}

void
table_scan_decode_all(TableScan *scan)
{
	BEGIN_SCAN_ERROR_CONTEXT(scan);
	for (int i = 0; i < scan->file->request.column_count; i++)
		decode_leaf(scan, i);
	table_scan_verify(scan);
	END_SCAN_ERROR_CONTEXT();
}

static Datum
nested_datum(TableScan *scan, int position, size_t row, bool *is_null)
{
	const Binding *binding = &scan->file->bindings[position];
	const LakeFile *file = scan->file->file;
	const ParquetField *field = &file->footer->root.children[binding->field];
	const Vector **leaves = vector_buffer_reserve(&scan->columns[position].leaves,
												  field->column_count * sizeof(Vector *));

	for (int i = 0; i < field->column_count; i++)
		leaves[i] = decode_leaf(scan, binding->request_index + i);
	table_scan_verify(scan);
	return nested_reader_datum(binding->nested, file, field, leaves, row, is_null);
}

static Datum
member_datum(TableScan *scan, int position, size_t row, bool *is_null)
{
	const Binding *binding = &scan->file->bindings[position];
	const ParquetMetadata *footer = scan->file->file->footer;
	const Vector *vector = decode_flat(scan, position);

	*is_null = !vector_is_present(vector, row);
	if (*is_null)
		return 0;
	return nested_reader_member_text(
		binding->nested, binding->leaf - footer->root.children[binding->field].first_column,
		parquet_value(vector, &footer->columns[binding->leaf], row));
}

static Datum
flat_datum(TableScan *scan, int position, size_t row, bool *is_null)
{
	const Binding *binding = &scan->file->bindings[position];
	const Vector *vector = decode_flat(scan, position);
	const ParquetColumn *stored = &binding->converter->stored.column;

	return converter_datum(
		binding->converter,
		vector_is_present(vector, row) ? parquet_value(vector, stored, row) : NULL, is_null);
}

Datum
table_scan_datum(TableScan *scan, int column, size_t batch_row, bool *is_null)
{
	const Binding *binding = &scan->file->bindings[column];

	*is_null = binding->is_null;
	if (binding->converter == NULL && binding->nested == NULL)
		return binding->value;

	scan->converting_file = scan->file;
	scan->converting_column = column;

	Datum value = binding->nested == NULL ? flat_datum(scan, column, batch_row, is_null) :
				  binding->is_lone_member ? member_datum(scan, column, batch_row, is_null) :
											nested_datum(scan, column, batch_row, is_null);

	if (scan->columns[column].member != NULL && !binding->is_lone_member)
		value = member_of_document(scan->columns[column].member, value, is_null);
	scan->converting_file = NULL;
	return value;
}

static const void *
gather(const void *table, size_t width, const uint32 *indexes, int count, VectorBuffer *buffer)
{
	void *values = vector_buffer_reserve(buffer, count * width);

	gather_values(table, width, indexes, count, values);
	return values;
}

static uint64 *
clear_presence(ScanColumn *column, int count)
{
	size_t size = (count + 63) / 64 * sizeof(uint64);

	return memset(vector_buffer_reserve(&column->presence, size), 0, size);
}

/* Leaves out the rows that failed the late tests. */
static Vector
select_entries(const TableScan *scan, ScanColumn *column, const Vector *all, size_t width)
{
	Vector vector = *all;
	const uint32 *rows = scan->selection;

	if (rows == NULL)
		return vector;
	if (all->codes != NULL)
		vector.codes = gather(all->codes, sizeof(uint32), rows, scan->row_count, &column->selected);
	else
		vector.values = gather(all->values, width, rows, scan->row_count, &column->selected);
	if (all->present != NULL)
	{
		uint64 *present = clear_presence(column, scan->row_count);

		for (int i = 0; i < scan->row_count; i++)
			present[i / 64] |= (uint64) vector_is_present(all, rows[i]) << (i % 64);
		vector.present = present;
	}
	return vector;
}

/* A reader that is made anew counts its dictionaries from the start again. */
static uint64
dictionary_id(const TableScan *scan, const Vector *vector)
{
	return vector->dictionary_id + (scan->reader_serial << 40);
}

/* False when it holds a value that has no vector form. */
static bool
convert_dictionary(const TableScan *scan, ScanColumn *column, const Converter *converter,
				   const Vector *vector)
{
	uint64 id = dictionary_id(scan, vector);
	Vector *dictionary = &column->dictionary;

	if (dictionary->dictionary_id != id)
	{
		column->dictionary_datums = NULL;
		dictionary->dictionary_id = id;
		dictionary->dictionary_size = vector->dictionary_size;
		if (!converter_vector(converter, vector->values, vector->dictionary_size,
							  &column->dictionary_buffer, dictionary))
			dictionary->values = NULL;
	}
	return dictionary->values != NULL;
}

/* Are too few of the dictionary's entries wanted to make datums of them all? */
static bool
is_mostly_unused(const TableScan *scan, const ScanColumn *column, const Vector *vector)
{
	return vector->dictionary_size > Max(SMALL_DICTIONARY, 2 * (uint32) scan->row_count) &&
		   column->dictionary.dictionary_id != dictionary_id(scan, vector);
}

/* Leaves the view's values NULL when the column has no vector form in this batch. */
static void
load_column(TableScan *scan, int position, bool for_datums)
{
	ScanColumn *column = &scan->columns[position];
	const Binding *binding = &scan->file->bindings[position];
	const Converter *converter = binding->converter;

	column->view = (Vector){VECTOR_DATUM};
	if (converter == NULL || converter->form == VECTOR_DATUM)
		return;

	size_t width = converter->stored.column.width;
	Vector vector = select_entries(scan, column, decode_flat(scan, position), width);
	Vector view = {0};

	if (vector.codes != NULL && vector.dictionary_size == 0)
		return;
	if (vector.codes != NULL && !(for_datums && is_mostly_unused(scan, column, &vector)) &&
		convert_dictionary(scan, column, converter, &vector))
	{
		view = column->dictionary;
		view.codes = vector.codes;
	}
	else
	{
		if (vector.codes != NULL)
			vector.values =
				gather(vector.values, width, vector.codes, scan->row_count, &column->gathered);
		if (!converter_vector(converter, vector.values, scan->row_count, &column->converted, &view))
			return;
	}
	view.present = vector.present;
	column->view = view;
}

const Datum *
table_scan_datums(TableScan *scan, int position, const uint64 **present)
{
	ScanColumn *column = &scan->columns[position];
	const Vector *view = &column->view;
	Oid type = column->member != NULL ? TEXTOID : scan->restrictions.columns[position].type;

	load_column(scan, position, true);
	*present = view->present;
	if (view->values == NULL)
		return NULL;
	if (view->codes == NULL)
		return vector_datums(view, scan->row_count, type, &column->datums);
	if (column->dictionary_datums == NULL)
		column->dictionary_datums =
			vector_datums(view, view->dictionary_size, type, &column->dictionary_datums_buffer);
	if (column->dictionary_datums == NULL)
		return NULL;
	return gather(column->dictionary_datums, sizeof(Datum), view->codes, scan->row_count,
				  &column->datums);
}

/* Putting a nested value together takes many times the room of the result, a varlena. */
static Datum
assemble_in_scratch(TableScan *scan, int position, size_t row, bool *is_null)
{
	MemoryContext outer = MemoryContextSwitchTo(scan->scratch_context);
	Datum value = table_scan_datum(scan, position, row, is_null);

	MemoryContextSwitchTo(outer);
	value = *is_null ? 0 : datumCopy(value, false, -1);
	MemoryContextReset(scan->scratch_context);
	return value;
}

static void
make_datum_vector(TableScan *scan, int position, Vector *vector)
{
	ScanColumn *column = &scan->columns[position];
	Datum *datums = vector_buffer_reserve(&column->converted, scan->row_count * sizeof(Datum));
	uint64 *present = clear_presence(column, scan->row_count);
	const Binding *binding = &scan->file->bindings[position];
	bool is_assembled = binding->nested != NULL && !binding->is_lone_member &&
						get_typlen(scan->restrictions.columns[position].type) == -1;
	MemoryContext outer = MemoryContextSwitchTo(scan->batch_context);

	for (int i = 0; i < scan->row_count; i++)
	{
		uint32 row = table_scan_batch_row(scan, i);
		bool is_null;

		CHECK_FOR_INTERRUPTS();
		datums[i] = is_assembled ? assemble_in_scratch(scan, position, row, &is_null) :
								   table_scan_datum(scan, position, row, &is_null);
		present[i / 64] |= (uint64) !is_null << (i % 64);
	}
	MemoryContextSwitchTo(outer);
	*vector = (Vector){VECTOR_DATUM, .values = datums, .present = present};
}

/* A constant is a dictionary of one entry. */
static void
make_constant_vector(TableScan *scan, int position, Vector *vector)
{
	static const uint32 first_entry[PARQUET_BATCH_ROWS + 16];
	const Binding *binding = &scan->file->bindings[position];

	*vector = (Vector){
		VECTOR_DATUM,
		.values = &binding->value,
		.codes = first_entry,
		.dictionary_size = 1,
		.dictionary_id = ~scan->file->serial,
	};
}

bool
table_scan_try_column(TableScan *scan, int column, Vector *vector)
{
	const Binding *binding = &scan->file->bindings[column];

	BEGIN_SCAN_ERROR_CONTEXT(scan);
	load_column(scan, column, false);
	*vector = scan->columns[column].view;
	if (binding->converter == NULL && binding->nested == NULL && !binding->is_null)
		make_constant_vector(scan, column, vector);
	END_SCAN_ERROR_CONTEXT();
	return vector->values != NULL;
}

void
table_scan_read_column(TableScan *scan, int column, Vector *vector)
{
	if (table_scan_try_column(scan, column, vector))
		return;
	BEGIN_SCAN_ERROR_CONTEXT(scan);
	make_datum_vector(scan, column, vector);
	END_SCAN_ERROR_CONTEXT();
}
