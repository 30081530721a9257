#include "postgres.h"

#include "nodes/makefuncs.h"
#include "utils/builtins.h"

#include "copy/archive/document.h"

void
document_raise_invalid(const char *key)
{
	ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
					errmsg("the table's saved definition has an invalid \"%s\"", key)));
	pg_unreachable();
}

JsonbContainer *
document_parse(const char *text)
{
	Jsonb *document = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));

	if (!JB_ROOT_IS_OBJECT(document))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("the table's saved definition is not a JSON object")));
	return &document->root;
}

static JsonbValue *
member(JsonbContainer *object, const char *key, enum jbvType type)
{
	JsonbValue *value = getKeyJsonValueFromContainer(object, key, (int) strlen(key), NULL);

	if (value != NULL && value->type != type)
		document_raise_invalid(key);
	return value;
}

static char *
string_of(const JsonbValue *value)
{
	return pnstrdup(value->val.string.val, value->val.string.len);
}

char *
document_text(JsonbContainer *object, const char *key)
{
	const JsonbValue *value = member(object, key, jbvString);

	return value != NULL ? string_of(value) : NULL;
}

bool
document_flag(JsonbContainer *object, const char *key)
{
	const JsonbValue *value = member(object, key, jbvBool);

	return value != NULL && value->val.boolean;
}

static List *
elements(JsonbContainer *object, const char *key, enum jbvType type)
{
	const JsonbValue *array = member(object, key, jbvBinary);
	List *values = NIL;

	if (array == NULL)
		return NIL;
	if (!JsonContainerIsArray(array->val.binary.data))
		document_raise_invalid(key);
	for (uint32 i = 0; i < JsonContainerSize(array->val.binary.data); i++)
	{
		JsonbValue *value = getIthJsonbValueFromContainer(array->val.binary.data, i);

		if (value->type != type)
			document_raise_invalid(key);
		values = lappend(values, value);
	}
	return values;
}

List *
document_objects(JsonbContainer *object, const char *key)
{
	List *objects = NIL;
	ListCell *cell;

	foreach (cell, elements(object, key, jbvBinary))
	{
		JsonbContainer *element = ((JsonbValue *) lfirst(cell))->val.binary.data;

		if (!JsonContainerIsObject(element))
			document_raise_invalid(key);
		objects = lappend(objects, element);
	}
	return objects;
}

List *
document_settings(JsonbContainer *object, const char *key, const char *namespace)
{
	List *settings = NIL;
	ListCell *cell;

	foreach (cell, elements(object, key, jbvString))
	{
		char *name = string_of(lfirst(cell));
		/* A column's name may have an equals sign, but no value that is saved with one has. */
		char *equals = strrchr(name, '=');

		if (equals == NULL)
			document_raise_invalid(key);
		*equals = '\0';
		settings = lappend(settings, makeDefElemExtended(unconstify(char *, namespace), name,
														 (Node *) makeString(equals + 1),
														 DEFELEM_UNSPEC, -1));
	}
	return settings;
}
