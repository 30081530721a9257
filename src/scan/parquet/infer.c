#include "postgres.h"

#include "access/htup_details.h"
#include "commands/defrem.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "lake/field_fit.h"
#include "lake/names.h"
#include "pg/compat.h"
#include "scan/parquet/infer.h"
#include "scan/parquet/options.h"
#include "types/parquet/inference.h"

#define PROGRESS_INTERVAL_MS 5000

typedef struct InferredColumn
{
	const char *name; /* as the first file that has it spells it */
	FieldType type;
	const char *first_path;
	int64 last_file; /* the latest file that had it */
	int32 duration_unit;
	bool has_mixed_units;
} InferredColumn;

/* The union of the files' top-level fields, in order of first appearance. */
typedef struct SchemaUnion
{
	MemoryContext context;
	List *columns;
	int64 files;
	TimestampTz last_report;
	const char *path;
} SchemaUnion;

static void
report_progress(SchemaUnion *schema)
{
	TimestampTz now = GetCurrentTimestamp();

	CHECK_FOR_INTERRUPTS();
	if (!TimestampDifferenceExceeds(schema->last_report, now, PROGRESS_INTERVAL_MS))
		return;
	ereport(NOTICE, (errmsg("read the schemas of " INT64_FORMAT " files so far", schema->files),
					 errhidecontext(true)));
	schema->last_report = now;
}

static bool
names_match(const char *a, const char *b)
{
	return name_match(name_to_utf8(a), name_to_utf8(b)) != NAME_DIFFERS;
}

/* Files mostly agree, so the search starts at the field's own position. */
static InferredColumn *
find_column(const SchemaUnion *schema, const char *name, int position, bool is_exact)
{
	int count = list_length(schema->columns);

	for (int i = 0; i < count; i++)
	{
		InferredColumn *column = list_nth(schema->columns, (position + i) % count);

		if (is_exact ? strcmp(column->name, name) == 0 :
					   column->last_file != schema->files && names_match(column->name, name))
			return column;
	}
	return NULL;
}

static void
add_column(SchemaUnion *schema, const char *name, FieldType type, int32 duration_unit)
{
	if (list_length(schema->columns) == MaxHeapAttributeNumber)
		ereport(ERROR,
				(errcode(ERRCODE_TOO_MANY_COLUMNS),
				 errmsg("tables can have at most %d columns", MaxHeapAttributeNumber),
				 errhint("Use CREATE FOREIGN TABLE to declare only the columns that you need.")));

	MemoryContext outer = MemoryContextSwitchTo(schema->context);
	InferredColumn *column = palloc(sizeof(InferredColumn));

	*column =
		(InferredColumn){pstrdup(name), type, pstrdup(schema->path), schema->files, duration_unit};
	schema->columns = lappend(schema->columns, column);
	MemoryContextSwitchTo(outer);
}

static void
widen_column(const SchemaUnion *schema, InferredColumn *column, FieldType type, int32 duration_unit)
{
	if (column->last_file == schema->files)
	{
		ereport(WARNING,
				(errcode(ERRCODE_DUPLICATE_COLUMN),
				 errmsg("file \"%s\" has more than one column \"%s\"", schema->path, column->name),
				 errdetail("Only the first is read.")));
		return;
	}
	if (!field_type_widen(&column->type, type))
		ereport(
			ERROR,
			(errcode(ERRCODE_DATATYPE_MISMATCH),
			 errmsg("column \"%s\" has types that do not go together", column->name),
			 errdetail("It is %s in \"%s\" but %s in \"%s\".",
					   format_type_be(field_type_declared(column->type).oid), column->first_path,
					   format_type_be(field_type_declared(type).oid), schema->path),
			 errhint("Use CREATE FOREIGN TABLE to declare it as text, or to leave it out.")));
	column->last_file = schema->files;
	if (column->duration_unit == 0)
		column->duration_unit = duration_unit;
	column->has_mixed_units |= duration_unit != 0 && duration_unit != column->duration_unit;
}

static void
name_file(void *schema)
{
	errcontext("schema of file \"%s\"", ((SchemaUnion *) schema)->path);
}

/* Exact names are matched first, so that "a" and "A" in one file stay two columns. */
static void
add_file(void *argument, const char *path, const ParquetMetadata *footer)
{
	SchemaUnion *schema = argument;
	ErrorContextCallback context = {error_context_stack, name_file, schema};
	Bitmapset *matched = NULL;

	report_progress(schema);
	schema->files++;
	schema->path = path;
	error_context_stack = &context;
	for (int pass = 0; pass < 2; pass++)
	{
		for (int i = 0; i < footer->root.child_count; i++)
		{
			if (bms_is_member(i, matched))
				continue;

			const ParquetField *field = &footer->root.children[i];
			char *name = text_from_utf8(bytes_of(field->name));
			InferredColumn *column = find_column(schema, name, i, true);
			int32 unit = footer->columns[field->first_column].duration_unit;

			if (column == NULL && pass > 0)
				column = find_column(schema, name, i, false);
			if (column != NULL)
			{
				widen_column(schema, column, parquet_field_type(footer, field), unit);
				matched = bms_add_member(matched, i);
			}
			else if (pass > 0)
				add_column(schema, name, parquet_field_type(footer, field), unit);
			pfree(name);
		}
	}
	bms_free(matched);
	error_context_stack = context.previous;
}

/* How many of them a column of that name would read, if it had no option. */
static int
count_fitting(List *columns, const char *name)
{
	LakeColumn column = {name, .may_be_cut = true};
	int count = 0;
	ListCell *cell;

	foreach (cell, columns)
		count += field_fit(&column, name_to_utf8(((LakeColumn *) lfirst(cell))->name)) != FIT_NONE;
	return count;
}

/* False unless a Hive key has the name of the files' column. */
static bool
give_type_to_key(List *keys, const LakeColumn *column)
{
	ListCell *cell;

	foreach (cell, keys)
	{
		LakeColumn *key = lfirst(cell);

		if (!names_match(key->name, column->name))
			continue;
		if (!OidIsValid(key->type))
			*key = (LakeColumn){key->name, column->type, column->typmod};
		return true;
	}
	return false;
}

/* Durations are read as the numbers that are stored, unless those count different units. */
static SqlType
type_for_all_files(const InferredColumn *column)
{
	FieldType type = column->type;

	if (column->has_mixed_units && type.element.oid == INT8OID)
		type.element.oid = INTERVALOID;
	return field_type_declared(type);
}

List *
infer_columns(LakeTable *table)
{
	SchemaUnion schema = {CurrentMemoryContext, .last_report = GetCurrentTimestamp()};
	List *described = lake_describe(table, add_file, &schema);
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, schema.columns)
	{
		const InferredColumn *inferred = lfirst(cell);
		SqlType type = type_for_all_files(inferred);
		LakeColumn *column = palloc(sizeof(LakeColumn));

		*column = (LakeColumn){inferred->name, type.oid, type.typmod};
		if (!give_type_to_key(described, column))
			columns = lappend(columns, column);
	}
	return list_concat(columns, described);
}

char *
infer_type_name(const LakeColumn *column)
{
	return format_type_extended(column->type, column->typmod,
								FORMAT_TYPE_TYPEMOD_GIVEN | FORMAT_TYPE_FORCE_QUALIFY);
}

bool
infer_needs_column_name(const char *name, const LakeColumn *column, List *columns)
{
	return !names_match(name, column->name) || count_fitting(columns, column->name) > 1;
}

static void
append_column_options(StringInfo command, const LakeColumn *column, bool needs_name)
{
	const char *inferred = inferred_type_option((SqlType){column->type, column->typmod});

	if (needs_name)
		appendStringInfo(command, " OPTIONS (column_name %s", quote_literal_cstr(column->name));
	if (inferred != NULL)
		appendStringInfo(command, "%sinferred %s", needs_name ? ", " : " OPTIONS (",
						 quote_literal_cstr(inferred));
	if (needs_name || inferred != NULL)
		appendStringInfoChar(command, ')');
}

static void
append_columns(StringInfo command, List *columns, const char *filename_column)
{
	List *taken = filename_column != NULL ? list_make1(pstrdup(filename_column)) : NIL;
	ListCell *cell;

	foreach (cell, columns)
	{
		const LakeColumn *column = lfirst(cell);
		char *name = lake_infer_name(column->name, taken);

		taken = lappend(taken, name);
		appendStringInfo(command, "%s%s %s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(name), infer_type_name(column));
		append_column_options(command, column, infer_needs_column_name(name, column, columns));
	}
	if (filename_column != NULL)
		appendStringInfo(command, "%s%s pg_catalog.text", columns != NIL ? ", " : "",
						 quote_identifier(filename_column));
}

char *
infer_table_definition(const RangeVar *table, const char *server, List *options)
{
	TableOptions parsed = table_options_check(options, server);
	StringInfoData command;
	ListCell *cell;

	initStringInfo(&command);
	appendStringInfo(&command, "CREATE FOREIGN TABLE %s (",
					 quote_qualified_identifier(table->schemaname, table->relname));
	append_columns(&command, infer_columns(lake_open(&parsed.lake)), parsed.filename_column);
	appendStringInfo(&command, ") SERVER %s OPTIONS (", quote_identifier(server));
	foreach (cell, options)
		appendStringInfo(&command, "%s%s %s", foreach_current_index(cell) > 0 ? ", " : "",
						 quote_identifier(lfirst_node(DefElem, cell)->defname),
						 quote_literal_cstr(defGetString(lfirst(cell))));
	appendStringInfoChar(&command, ')');
	return command.data;
}
