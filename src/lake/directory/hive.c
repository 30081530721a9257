#include "postgres.h"

#include "catalog/pg_type.h"
#include "common/shortest_dec.h"
#include "mb/pg_wchar.h"
#include "parser/parse_coerce.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/lsyscache.h"

#include "lake/bytes_map.h"
#include "lake/directory/hive.h"
#include "lake/names.h"
#include "lake/table_paths.h"
#include "types/cast.h"
#include "types/time_unit.h"

typedef struct HiveKey
{
	Bytes folder;
	Bytes name;	 /* decoded */
	Bytes value; /* still encoded */
} HiveKey;

/* What the folders have shown of a key so far. */
typedef struct InferredKey
{
	Bytes name;
	Oid type; /* InvalidOid while every value may be NULL */
	bool is_in_files;
	bytes_map_hash *spellings; /* of each integer, by the length of its text */
} InferredKey;

/* DuckDB's spelling, and that of Trino and Iceberg. */
static bool
is_null_word(Bytes value)
{
	return bytes_are(value, "NULL") || bytes_are(value, "null");
}

Bytes
hive_folders(const char *file_path)
{
	const char *slash = strrchr(file_path, '/');

	return (Bytes){(const uint8 *) file_path, slash != NULL ? slash - file_path : 0};
}

/* Takes folders off the front, up to and including the next that is a key. */
static bool
next_key(Bytes *folders, HiveKey *key)
{
	while (folders->size > 0)
	{
		const uint8 *slash = memchr(folders->data, '/', folders->size);
		Bytes folder = {folders->data, slash != NULL ? slash - folders->data : folders->size};
		const uint8 *equals = memchr(folder.data, '=', folder.size);

		*folders = bytes_after(*folders, folder.size + (slash != NULL));
		if (equals != NULL && equals > folder.data)
		{
			key->folder = folder;
			key->name = percent_decode((Bytes){folder.data, equals - folder.data});
			key->value = bytes_after(folder, equals - folder.data + 1);
			return true;
		}
	}
	return false;
}

/* Case is ignored outright, so that a deeper folder never overrules one that was used to prune. */
static bool
find_key(const Request *request, int column, Bytes *folders, HiveKey *key)
{
	while (column != request->options.filename_column && next_key(folders, key))
		if (name_match(key->name, request->columns[column].name) != NAME_DIFFERS)
			return true;
	return false;
}

static void
prepare_input(Request *request, int index)
{
	const LakeColumn *declared = &request->options.columns[index];
	RequestColumn *column = &request->columns[index];
	Oid function;

	column->base_typmod = declared->typmod;
	column->base_type = getBaseTypeAndTypmod(declared->type, &column->base_typmod);
	column->is_string = TypeCategory(column->base_type) == TYPCATEGORY_STRING;
	getTypeInputInfo(column->base_type, &function, &column->input_parameter);
	fmgr_info_cxt(function, &column->input, request->context);
}

static void
describe_key(void *argument)
{
	const HiveKey *key = argument;

	if (pg_verifymbstr(bytes_chars(key->folder), (int) key->folder.size, true))
		errcontext("partition directory \"%.*s\"", (int) key->folder.size,
				   bytes_chars(key->folder));
}

static Datum
read_as(PGFunction input, const char *text)
{
	return DirectFunctionCall3(input, CStringGetDatum(text), ObjectIdGetDatum(InvalidOid),
							   Int32GetDatum(-1));
}

/* These types' input functions round silently, so the text is also read as a wider type. */
static void
refuse_if_rounded(const RequestColumn *column, const char *text, Datum value)
{
	SqlType wider = {InvalidOid, -1};
	bool is_null = false;
	Datum exact;
	Cast *cast;

	if (column->base_type == NUMERICOID)
	{
		wider.oid = NUMERICOID;
		exact = read_as(numeric_in, text);
	}
	else if (column->base_type == DATEOID && strchr(text, ':') != NULL)
	{
		wider.oid = TIMESTAMPOID;
		exact = read_as(timestamp_in, text);
	}
	else if (column->base_type == FLOAT4OID)
	{
		wider.oid = FLOAT8OID;
		exact = read_as(float8in, text);
		/* Writers print the fewest digits that tell a real from its neighbours. */
		if (DatumGetFloat8(exact) == strtod(float_to_shortest_decimal(DatumGetFloat4(value)), NULL))
			return;
	}
	else
		return;
	if (cast_prepare(wider, (SqlType){column->base_type, column->base_typmod, true}, &cast) &&
		cast != NULL)
		cast_apply(cast, exact, &is_null);
}

bool
hive_find_value(Request *request, int index, Bytes folders, LakeSource *source)
{
	RequestColumn *column = &request->columns[index];
	HiveKey key;

	if (!find_key(request, index, &folders, &key))
		return false;
	if (!OidIsValid(column->base_type))
		prepare_input(request, index);
	*source = (LakeSource){.field = -1, .type = column->base_type};

	/* Some writers spell NULL in other ways, which only a string could mean literally. */
	source->is_null = bytes_are(key.value, HIVE_NULL_VALUE) ||
					  (!column->is_string && (key.value.size == 0 || is_null_word(key.value)));
	if (source->is_null)
		return true;

	ErrorContextCallback context = {error_context_stack, describe_key, &key};

	error_context_stack = &context;

	char *text = text_from_utf8(percent_decode(key.value));

	if (source->type == TIMEOID || source->type == TIMESTAMPOID || source->type == TIMESTAMPTZOID)
		drop_nanoseconds(text);
	source->value =
		InputFunctionCall(&column->input, text, column->input_parameter, column->base_typmod);
	if (request->options.columns[index].is_inferred)
		refuse_if_rounded(column, text, source->value);
	error_context_stack = context.previous;
	return true;
}

bool
hive_ends_with_key(const Request *request, int column, Bytes folders)
{
	HiveKey key;

	return find_key(request, column, &folders, &key) && folders.size == 0;
}

void
hive_set_ranges(Request *request, Bytes folders)
{
	for (int i = 0; i < request->options.column_count; i++)
	{
		LakeSource source;

		if (request->columns[i].is_restricted && hive_find_value(request, i, folders, &source))
			request_set_constant(request, i, &source, request->columns[i].base_typmod);
	}
}

static bool
read_digits(Bytes text, size_t start, size_t count, int64_t *number)
{
	return bytes_to_integer((Bytes){text.data + start, count}, number) && *number > 0;
}

static bool
is_iso_date(Bytes text)
{
	int64_t year, month, day;

	return text.size == 10 && text.data[4] == '-' && text.data[7] == '-' &&
		   read_digits(text, 0, 4, &year) && read_digits(text, 5, 2, &month) &&
		   read_digits(text, 8, 2, &day) && month <= MONTHS_PER_YEAR &&
		   day <= day_tab[isleap(year)][month - 1];
}

/* False if another text, such as 01234 beside 1234, has been read as the same number. */
static bool
has_one_spelling(InferredKey *key, int64 integer, Bytes text)
{
	BytesMapEntry *entry =
		bytes_map_enter(key->spellings, (Bytes){(const uint8 *) &integer, sizeof(integer)});
	int64 spelling = text.data[0] == '-' ? -(int64) text.size : (int64) text.size;

	if (entry->number == 0)
		entry->number = spelling;
	return entry->number == spelling;
}

static void
widen_type(InferredKey *key, Bytes encoded)
{
	if (key->type == TEXTOID || bytes_are(encoded, HIVE_NULL_VALUE) || is_null_word(encoded))
		return;

	Bytes value = percent_decode(encoded);
	Oid own = is_iso_date(value) ? DATEOID : TEXTOID;
	int64_t integer;

	if (bytes_to_integer(value, &integer) && has_one_spelling(key, integer, value))
		own = INT8OID;
	key->type = !OidIsValid(key->type) || key->type == own ? own : TEXTOID;
}

static InferredKey *
find_inferred_key(List *keys, Bytes name)
{
	ListCell *cell;

	foreach (cell, keys)
		if (name_match(((InferredKey *) lfirst(cell))->name, name) != NAME_DIFFERS)
			return lfirst(cell);
	return NULL;
}

static bool
has_typed_column(const ParquetMetadata *footer, Bytes name)
{
	for (int i = 0; i < footer->root.child_count; i++)
	{
		const ParquetField *field = &footer->root.children[i];

		if (name_match(bytes_of(field->name), name) != NAME_DIFFERS)
			return field->shape == PARQUET_PRIMITIVE &&
				   footer->columns[field->first_column].logical != LOGICAL_NULL;
	}
	return false;
}

List *
hive_infer_keys(List *keys, Bytes folders, const ParquetMetadata *footer)
{
	HiveKey key;

	while (next_key(&folders, &key))
	{
		InferredKey *inferred = find_inferred_key(keys, key.name);

		if (inferred == NULL)
		{
			inferred = palloc0(sizeof(InferredKey));
			inferred->name =
				(Bytes){memcpy(palloc(key.name.size), key.name.data, key.name.size), key.name.size};
			inferred->spellings = bytes_map_create(CurrentMemoryContext, 16, NULL);
			keys = lappend(keys, inferred);
		}
		widen_type(inferred, key.value);
		if (footer != NULL && !inferred->is_in_files)
			inferred->is_in_files = has_typed_column(footer, key.name);
	}
	return keys;
}

List *
hive_key_columns(List *keys)
{
	List *columns = NIL;
	ListCell *cell;

	foreach (cell, keys)
	{
		const InferredKey *key = lfirst(cell);
		Oid type = OidIsValid(key->type) ? key->type : TEXTOID;
		LakeColumn *column = palloc(sizeof(LakeColumn));

		*column = (LakeColumn){text_from_utf8(key->name), key->is_in_files ? InvalidOid : type, -1};
		columns = lappend(columns, column);
	}
	return columns;
}

static void
append_escaped(StringInfo path, Bytes text, bool escapes_first)
{
	for (size_t i = 0; i < text.size; i++)
	{
		uint8 byte = text.data[i];
		bool is_plain = !IS_HIGHBIT_SET(byte) &&
						(isalnum(byte) || byte == '-' || byte == '.' || byte == '_' || byte == '~');

		if (is_plain && (i > 0 || !escapes_first))
			appendStringInfoCharMacro(path, (char) byte);
		else
			appendStringInfo(path, "%%%02X", byte);
	}
}

/* An escape at the start keeps a name from being hidden, and a text from being taken for NULL. */
void
hive_append_folder(StringInfo path, Bytes name, Bytes value)
{
	append_escaped(path, name, name.data[0] == '.' || name.data[0] == '_');
	appendStringInfoChar(path, '=');
	if (value.data == NULL)
		appendStringInfoString(path, HIVE_NULL_VALUE);
	else
		append_escaped(path, value,
					   bytes_are(value, HIVE_NULL_VALUE) ||
						   (value.size == 4 && pg_strncasecmp(bytes_chars(value), "null", 4) == 0));
	appendStringInfoChar(path, '/');
}
