#include "postgres.h"

#include <math.h>

#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datetime.h"
#include "utils/json.h"
#include "utils/jsonb.h"
#include "utils/lsyscache.h"
#include "utils/numeric.h"

#include "lake/names.h"
#include "parquet/assemble.h"
#include "pg/compat.h"
#include "pg/fault.h"
#include "scan/parquet/nested.h"
#include "scan/parquet/records.h"
#include "types/parquet/converter.h"
#include "types/parquet/inference.h"

/* From a leaf's stored type to the one that the table's schema has since given it. */
typedef struct Promotion
{
	Oid type;
	Cast *cast; /* NULL when it is the same */
} Promotion;

struct NestedReader
{
	StoredType *leaves;
	Promotion *promotions; /* for each leaf */
	uint32 *cursors;
	Oid element_type; /* InvalidOid to build jsonb */
	int16 word_size;  /* of an element that is passed by value; otherwise 0 */
	Cast *cast;
	RecordReader *records; /* if set, it does all the work */
};

/* A container that is being built. */
typedef struct Level
{
	bool expects_key; /* only in a map */
	bool is_key;	  /* it is a map's key, so it is built apart and becomes text */
	JsonbParseState *outer_state;
} Level;

typedef struct Builder
{
	const NestedReader *reader;
	const LakeFile *file;
	int first_column;
	ArrayBuildState *array;
	JsonbParseState *state;
	JsonbValue *finished;
	int depth;
	int dropped_depth; /* how deep it is inside a field that the table no longer has */
	Level levels[PARQUET_MAX_NESTING + 2];
} Builder;

static Datum
leaf_datum(const NestedReader *reader, int leaf, const void *value)
{
	Datum datum = stored_to_datum(&reader->leaves[leaf], value);
	Cast *cast = reader->promotions[leaf].cast;
	bool is_null = false;

	return cast != NULL ? cast_apply(cast, datum, &is_null) : datum;
}

static void
begin_array(void *context, const ParquetField *field, const ParquetField *parent)
{
	Builder *builder = context;

	builder->array = initArrayResult(builder->reader->element_type, CurrentMemoryContext, false);
}

static void
end_array(void *context, const ParquetField *field, const ParquetField *parent)
{
}

static void
add_element(void *context, const ParquetField *field, const ParquetField *parent, const void *value)
{
	Builder *builder = context;
	const StoredType *leaf = &builder->reader->leaves[0];
	bool is_null = value == NULL || leaf->column.logical == LOGICAL_NULL;

	CHECK_FOR_INTERRUPTS();
	if (parent != NULL)
		accumArrayResult(builder->array,
						 is_null ? (Datum) 0 : leaf_datum(builder->reader, 0, value), is_null,
						 builder->reader->element_type, CurrentMemoryContext);
}

/* Writes the elements straight into the array. NULL unless the row has some, and none is NULL. */
static ArrayType *
array_of_words(const NestedReader *reader, const Vector *vector, size_t row)
{
	const ParquetColumn *column = &reader->leaves[0].column;
	uint32 first = vector->row_starts[row];
	uint32 end = vector->row_starts[row + 1];
	int count = (int) (end - first);

	for (uint32 entry = first; entry < end; entry++)
		if (vector->definitions[entry] != column->max_definition)
			return NULL;

	/* This raises the error for an array with too many elements. */
	Size size = ARR_OVERHEAD_NONULLS(1) + (Size) ArrayGetNItems(1, &count) * reader->word_size;
	ArrayType *array = palloc(size);

	memset(array, 0, ARR_OVERHEAD_NONULLS(1));
	SET_VARSIZE(array, size);
	array->ndim = 1;
	array->elemtype = reader->element_type;
	*ARR_DIMS(array) = count;
	*ARR_LBOUND(array) = 1;

	char *next = ARR_DATA_PTR(array);

	for (uint32 entry = first; entry < end; entry++, next += reader->word_size)
	{
		CHECK_FOR_INTERRUPTS();
		store_att_byval(next, leaf_datum(reader, 0, parquet_value(vector, column, entry)),
						reader->word_size);
	}
	return array;
}

static JsonbValue
json_string(const char *text, size_t length)
{
	if (length > JENTRY_OFFLENMASK)
		ereport(ERROR, (errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
						errmsg("string is too long to be part of a jsonb value")));
	return (JsonbValue){.type = jbvString, .val.string = {(int) length, (char *) text}};
}

static JsonbValue
json_cstring(const char *text)
{
	return json_string(text, strlen(text));
}

static JsonbValue
json_name(const char *utf8)
{
	return json_cstring(text_from_utf8(bytes_of(utf8)));
}

static JsonbValue
json_number(Datum numeric)
{
	return (JsonbValue){.type = jbvNumeric, .val.numeric = DatumGetNumeric(numeric)};
}

static JsonbValue
json_float(PGFunction output, Datum value, bool is_finite)
{
	Datum text = DirectFunctionCall1(output, value);

	if (!is_finite)
		return json_cstring(DatumGetCString(text));
	return json_number(
		DirectFunctionCall3(numeric_in, text, ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static JsonbValue
json_bytes(const bytea *bytes)
{
	size_t length = VARSIZE_ANY_EXHDR(bytes);
	char *hex = MemoryContextAllocHuge(CurrentMemoryContext, 2 + 2 * length);

	hex[0] = '\\';
	hex[1] = 'x';
	return json_string(hex, 2 + hex_encode(VARDATA_ANY(bytes), length, hex + 2));
}

static JsonbValue
json_document(Jsonb *document)
{
	JsonbValue value;

	if (!JsonbExtractScalar(&document->root, &value))
		JsonbToJsonbValue(document, &value);
	return value;
}

/* As to_jsonb() would give it, but in UTC and in hexadecimal whatever the session's settings. */
static JsonbValue
json_from_datum(Oid type, Datum value)
{
	const int utc = 0;

	switch (type)
	{
		case BOOLOID:
			return (JsonbValue){.type = jbvBool, .val.boolean = DatumGetBool(value)};
		case TEXTOID:
			return json_string(VARDATA(DatumGetPointer(value)),
							   VARSIZE(DatumGetPointer(value)) - VARHDRSZ);
		case BYTEAOID:
			return json_bytes(DatumGetByteaPP(value));
		case JSONBOID:
			return json_document(DatumGetJsonbP(value));
		case FLOAT4OID:
			return json_float(float4out, value, isfinite(DatumGetFloat4(value)));
		case FLOAT8OID:
			return json_float(float8out, value, isfinite(DatumGetFloat8(value)));
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
			return json_cstring(JsonEncodeDateTime(NULL, value, type, &utc));
		case UUIDOID:
			return json_cstring(DatumGetCString(DirectFunctionCall1(uuid_out, value)));
		case INTERVALOID:
			return json_cstring(DatumGetCString(DirectFunctionCall1(interval_out, value)));
		default:
			cast_exactly(type, NUMERICOID, &value);
			return json_number(value);
	}
}

static void
push_key(Builder *builder, JsonbValue key)
{
	if (key.type != jbvString)
	{
		Jsonb *document = JsonbValueToJsonb(&key);

		key = json_cstring(JsonbToCString(NULL, &document->root, (int) VARSIZE(document)));
	}
	pushJsonbValue(&builder->state, WJB_KEY, &key);
}

static bool
is_dropped(const Builder *builder, const ParquetField *field, const ParquetField *parent)
{
	if (builder->dropped_depth > 0 || parent == NULL || parent->shape != PARQUET_STRUCT)
		return builder->dropped_depth > 0;

	const LakeNestedField *evolved = lake_nested_field(builder->file, field);

	return evolved != NULL && evolved->name == NULL;
}

/* Names a struct's member, and returns the token that the field's value goes in by. */
static JsonbIteratorToken
enter_field(Builder *builder, const ParquetField *field, const ParquetField *parent)
{
	if (parent->shape == PARQUET_LIST)
		return WJB_ELEM;
	if (parent->shape == PARQUET_STRUCT)
	{
		const LakeNestedField *evolved = lake_nested_field(builder->file, field);

		push_key(builder, json_name(evolved != NULL ? evolved->name : field->name));
		return WJB_VALUE;
	}

	Level *map = &builder->levels[builder->depth - 1];

	map->expects_key = !map->expects_key;
	return map->expects_key ? WJB_VALUE : WJB_KEY;
}

static void
begin_container(void *context, const ParquetField *field, const ParquetField *parent)
{
	Builder *builder = context;
	Level level = {.expects_key = true, .outer_state = builder->state};

	if (is_dropped(builder, field, parent))
	{
		builder->dropped_depth++;
		return;
	}
	level.is_key = parent != NULL && enter_field(builder, field, parent) == WJB_KEY;
	if (level.is_key)
		builder->state = NULL;
	builder->levels[builder->depth++] = level;
	pushJsonbValue(&builder->state,
				   field->shape == PARQUET_LIST ? WJB_BEGIN_ARRAY : WJB_BEGIN_OBJECT, NULL);
}

static void
push_added_fields(Builder *builder, const LakeNestedField *evolved)
{
	for (int i = 0; evolved != NULL && i < evolved->added_count; i++)
	{
		char *json = text_from_utf8(bytes_of(evolved->added_json[i]));
		JsonbValue value =
			json_document(DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(json))));

		push_key(builder, json_name(evolved->added_names[i]));
		pushJsonbValue(&builder->state, WJB_VALUE, &value);
	}
}

static void
end_container(void *context, const ParquetField *field, const ParquetField *parent)
{
	Builder *builder = context;

	if (builder->dropped_depth > 0)
	{
		builder->dropped_depth--;
		return;
	}

	const Level *level = &builder->levels[--builder->depth];

	if (field->shape == PARQUET_STRUCT)
		push_added_fields(builder, lake_nested_field(builder->file, field));
	builder->finished = pushJsonbValue(
		&builder->state, field->shape == PARQUET_LIST ? WJB_END_ARRAY : WJB_END_OBJECT, NULL);
	if (level->is_key)
	{
		builder->state = level->outer_state;
		push_key(builder, *builder->finished);
	}
}

static void
add_scalar(void *context, const ParquetField *field, const ParquetField *parent, const void *value)
{
	Builder *builder = context;
	JsonbValue scalar = {.type = jbvNull};

	CHECK_FOR_INTERRUPTS();
	if (parent == NULL || is_dropped(builder, field, parent))
		return;
	if (value != NULL)
	{
		const NestedReader *reader = builder->reader;
		int leaf = field->first_column - builder->first_column;

		if (reader->leaves[leaf].column.logical != LOGICAL_NULL)
			scalar =
				json_from_datum(reader->promotions[leaf].type, leaf_datum(reader, leaf, value));
	}

	JsonbIteratorToken token = enter_field(builder, field, parent);

	if (token == WJB_KEY)
		push_key(builder, scalar);
	else
		pushJsonbValue(&builder->state, token, &scalar);
}

NestedReader *
nested_reader_create(const LakeFile *file, const ParquetField *field, SqlType declared)
{
	NestedReader *reader = palloc0(sizeof(NestedReader));
	FieldType type = parquet_field_type(file->footer, field);
	Oid declared_base = getBaseType(declared.oid);
	Oid wanted_element = type.is_array ? get_element_type(declared_base) : InvalidOid;
	SqlType built = {JSONBOID, -1};

	reader->cursors = palloc(field->column_count * sizeof(uint32));
	reader->records = record_reader_create(file, field, declared);
	if (reader->records != NULL)
		return reader;
	reader->leaves = palloc(field->column_count * sizeof(StoredType));
	reader->promotions = palloc(field->column_count * sizeof(Promotion));
	for (int i = 0; i < field->column_count; i++)
	{
		SqlType promoted;
		ParquetColumn column = lake_file_leaf(file, field->first_column + i, &promoted);

		reader->leaves[i] = stored_type_of(&column, wanted_element);
		reader->promotions[i] = (Promotion){reader->leaves[i].type.oid};
		if (OidIsValid(promoted.oid))
			reader->promotions[i] =
				(Promotion){promoted.oid, require_cast(reader->leaves[i].type, promoted)};
	}

	if (type.is_array && declared_base != JSONBOID && declared_base != JSONOID)
	{
		reader->element_type = reader->promotions[0].type;
		built.oid = get_array_type(reader->element_type);
		if (type.element.oid == UNKNOWNOID && OidIsValid(wanted_element))
		{
			reader->element_type = wanted_element;
			built.oid = declared_base;
		}
		if (get_typbyval(reader->element_type) && reader->leaves[0].column.logical != LOGICAL_NULL)
			reader->word_size = get_typlen(reader->element_type);
	}
	reader->cast = require_cast(built, declared);
	return reader;
}

Datum
nested_reader_datum(NestedReader *reader, const LakeFile *file, const ParquetField *field,
					const Vector *const *vectors, size_t row, bool *is_null)
{
	Builder builder;
	ParquetVisitor arrays = {begin_array, end_array, add_element, &builder};
	ParquetVisitor documents = {begin_container, end_container, add_scalar, &builder};
	Datum value = 0;
	Fault fault;

	if (reader->records != NULL)
		return record_reader_datum(reader->records, file, field, vectors, reader->cursors, row,
								   is_null);

	ArrayType *words = reader->word_size > 0 ? array_of_words(reader, vectors[0], row) : NULL;

	if (words != NULL)
	{
		*is_null = false;
		value = PointerGetDatum(words);
		return reader->cast != NULL ? cast_apply(reader->cast, value, is_null) : value;
	}
	memset(&builder, 0, offsetof(Builder, levels));
	builder.reader = reader;
	builder.file = file;
	builder.first_column = field->first_column;
	if (!parquet_assemble(file->footer, field, vectors, reader->cursors, row,
						  OidIsValid(reader->element_type) ? &arrays : &documents, &fault))
		raise_fault(&fault, file->handle.name);

	*is_null = builder.array == NULL && builder.finished == NULL;
	if (builder.array != NULL)
		value = makeArrayResult(builder.array, CurrentMemoryContext);
	else if (builder.finished != NULL)
		value = JsonbPGetDatum(JsonbValueToJsonb(builder.finished));
	return reader->cast != NULL ? cast_apply(reader->cast, value, is_null) : value;
}

/* Of members with one name, jsonb keeps the last. */
static const ParquetField *
find_child(const LakeFile *file, const ParquetField *parent, const char *key)
{
	for (int i = parent->child_count; parent->shape == PARQUET_STRUCT && i-- > 0;)
	{
		const LakeNestedField *evolved = lake_nested_field(file, &parent->children[i]);
		const char *name = evolved != NULL ? evolved->name : parent->children[i].name;

		if (name != NULL && strcmp(text_from_utf8(bytes_of(name)), key) == 0)
			return &parent->children[i];
	}
	return NULL;
}

int
nested_reader_find_member(const NestedReader *reader, const LakeFile *file,
						  const ParquetField *field, List *keys, bool *is_text)
{
	const ParquetField *member = field;

	for (int i = 0; member != NULL && i < list_length(keys); i++)
		member = find_child(file, member, list_nth(keys, i));
	if (member == NULL || member->shape != PARQUET_PRIMITIVE)
		return -1;

	int leaf = member->first_column - field->first_column;
	const ParquetColumn *column = &reader->leaves[leaf].column;

	if (column->max_repetition > 0 || column->logical == LOGICAL_NULL ||
		reader->promotions[leaf].type == JSONBOID)
		return -1;
	*is_text = reader->promotions[leaf].type == TEXTOID && reader->promotions[leaf].cast == NULL;
	return member->first_column;
}

Datum
nested_reader_member_text(const NestedReader *reader, int leaf, const void *value)
{
	Oid type = reader->promotions[leaf].type;
	Datum datum = leaf_datum(reader, leaf, value);
	char digits[MAXINT8LEN + 1];

	if (type_is_integer(type))
		return PointerGetDatum(
			cstring_to_text_with_len(digits, pg_lltoa(integer_from_datum(type, datum), digits)));

	JsonbValue scalar = json_from_datum(type, datum);

	if (scalar.type == jbvString)
		return PointerGetDatum(
			cstring_to_text_with_len(scalar.val.string.val, scalar.val.string.len));
	if (scalar.type == jbvBool)
		return CStringGetTextDatum(scalar.val.boolean ? "true" : "false");
	return CStringGetTextDatum(
		DatumGetCString(DirectFunctionCall1(numeric_out, NumericGetDatum(scalar.val.numeric))));
}
