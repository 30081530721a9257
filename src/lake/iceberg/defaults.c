#include "postgres.h"

#include "catalog/pg_type.h"
#include "utils/array.h"
#include "utils/formatting.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "lake/iceberg/defaults.h"
#include "lake/iceberg/values.h"
#include "lake/names.h"
#include "types/time_unit.h"

static void append_json(StringInfo output, const SchemaField *field, const Json *value);

static bool
is_null(const Json *value)
{
	return value->kind == JSON_KIND_NULL;
}

/* What PostgreSQL's input function takes. */
static char *
primitive_text(const SchemaField *field, const Json *value)
{
	char *text = pnstrdup(bytes_chars(value->text), value->text.size);

	if (field->kind == FIELD_BINARY)
		return psprintf("\\x%s", asc_tolower(text, strlen(text)));
	if (kind_units_per_day(field->kind) > 1)
		drop_nanoseconds(text);
	return text;
}

/* A struct's default is keyed by field id, and leaves the rest to the fields' own defaults. */
static void
append_struct(StringInfo output, const SchemaField *field, const Json *value)
{
	for (int i = 0; i < field->child_count; i++)
	{
		const SchemaField *child = &field->children[i];
		const Json *member = json_member(value, psprintf("%d", child->id));

		appendStringInfoString(output, i > 0 ? "," : "");
		escape_json(output, pnstrdup(bytes_chars(child->name), child->name.size));
		appendStringInfoChar(output, ':');
		append_json(output, child, member != NULL ? member : child->initial_default);
	}
}

static void
append_map(StringInfo output, const SchemaField *field, const Json *value)
{
	const Json *keys = json_member(value, "keys");
	const Json *values = json_member(value, "values");
	const Json *next_value = values != NULL ? values->first : NULL;

	FOR_EACH_JSON(key, keys)
	{
		appendStringInfoString(output, key != keys->first ? "," : "");
		escape_json(output, primitive_text(&field->children[0], key));
		appendStringInfoChar(output, ':');
		append_json(output, &field->children[1], next_value);
		next_value = next_value != NULL ? next_value->next : NULL;
	}
}

static void
append_json(StringInfo output, const SchemaField *field, const Json *value)
{
	if (value == NULL || is_null(value))
		appendStringInfoString(output, "null");
	else if (field->kind == FIELD_LIST)
	{
		appendStringInfoChar(output, '[');
		FOR_EACH_JSON(element, value)
		{
			appendStringInfoString(output, element != value->first ? "," : "");
			append_json(output, &field->children[0], element);
		}
		appendStringInfoChar(output, ']');
	}
	else if (field->kind == FIELD_STRUCT || field->kind == FIELD_MAP)
	{
		appendStringInfoChar(output, '{');
		(field->kind == FIELD_STRUCT ? append_struct : append_map)(output, field, value);
		appendStringInfoChar(output, '}');
	}
	else if (value->kind != JSON_KIND_STRING || field->kind == FIELD_DECIMAL)
		appendStringInfoString(output, primitive_text(field, value));
	else
		escape_json(output, primitive_text(field, value));
}

char *
field_default_json(const SchemaField *field)
{
	StringInfoData output;

	initStringInfo(&output);
	append_json(&output, field, field->initial_default);
	return output.data;
}

static Datum
read_datum(const SchemaField *field, const char *text)
{
	Oid function, parameter;

	getTypeInputInfo(field_type(field), &function, &parameter);
	return OidInputFunctionCall(function, text_from_utf8(bytes_of(text)), parameter,
								field_typmod(field));
}

static Datum
read_array(const SchemaField *element_field, const Json *list)
{
	Oid type = field_type(element_field);
	ArrayBuildState *array = initArrayResult(type, CurrentMemoryContext, false);

	FOR_EACH_JSON(element, list)
	{
		Datum datum = is_null(element) ?
						  0 :
						  read_datum(element_field, primitive_text(element_field, element));

		accumArrayResult(array, datum, is_null(element), type, CurrentMemoryContext);
	}
	return makeArrayResult(array, CurrentMemoryContext);
}

static void
describe_default(void *path)
{
	errcontext("default value in Iceberg metadata \"%s\"", (const char *) path);
}

LakeSource
field_default(const IcebergTable *iceberg, const SchemaField *field)
{
	const Json *value = field->initial_default;
	LakeSource source = {.field = -1, .type = field_type(field), .is_null = value == NULL};
	ErrorContextCallback context = {error_context_stack, describe_default,
									unconstify(char *, iceberg->metadata_path)};

	if (value == NULL)
		return source;
	error_context_stack = &context;
	if (source.type == JSONBOID)
		source.value = read_datum(field, field_default_json(field));
	else if (field->kind == FIELD_LIST)
		source.value = read_array(&field->children[0], value);
	else
		source.value = read_datum(field, primitive_text(field, value));
	error_context_stack = context.previous;
	return source;
}
