#include "postgres.h"

#include "access/reloptions.h"
#include "catalog/pg_attribute.h"
#include "catalog/pg_foreign_server.h"
#include "catalog/pg_foreign_table.h"
#include "catalog/pg_user_mapping.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "parser/parse_relation.h"
#include "utils/builtins.h"
#include "utils/rel.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include "lake/names.h"
#include "lake/store/credentials.h"
#include "lake/store/server.h"
#include "lake/table_paths.h"
#include "pg/compat.h"
#include "scan/parquet/archives.h"
#include "scan/parquet/options.h"
#include "scan/parquet/path_privilege.h"
#include "scan/parquet/stored_options.h"

typedef struct Option
{
	const char *name;
	Oid catalog;
	void (*parse)(DefElem *option, TableOptions *parsed); /* NULL if it is not parsed here */
} Option;

static char *
option_value(const char *name, JsonbValue *value)
{
	if (value->type == jbvString)
		return pnstrdup(value->val.string.val, value->val.string.len);
	if (value->type != jbvNumeric && value->type != jbvBool)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" must be a string, a number or a Boolean", name)));
	return JsonbToCString(NULL, &JsonbValueToJsonb(value)->root, 0);
}

List *
options_from_json(Jsonb *object)
{
	JsonbIterator *members = JsonbIteratorInit(&object->root);
	JsonbValue value;
	List *options = NIL;

	if (!JB_ROOT_IS_OBJECT(object))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("options must be a JSON object")));
	JsonbIteratorNext(&members, &value, true);
	while (JsonbIteratorNext(&members, &value, true) == WJB_KEY)
	{
		char *name = pnstrdup(value.val.string.val, value.val.string.len);

		JsonbIteratorNext(&members, &value, true);
		options = lappend(options,
						  makeDefElem(name, (Node *) makeString(option_value(name, &value)), -1));
	}
	return options;
}

static bool
boolean_value(DefElem *option)
{
	bool value;

	if (!parse_bool(defGetString(option), &value))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" requires a Boolean value", option->defname)));
	return value;
}

static void
parse_path(DefElem *option, TableOptions *parsed)
{
	parsed->lake.path = path_from_user(defGetString(option));
}

static void
parse_namespace(DefElem *option, TableOptions *parsed)
{
	parsed->lake.catalog_name.namespace = defGetString(option);
}

static void
parse_table_name(DefElem *option, TableOptions *parsed)
{
	parsed->lake.catalog_name.table = defGetString(option);
}

static void
parse_filename_column(DefElem *option, TableOptions *parsed)
{
	parsed->filename_column = defGetString(option);
}

static void
parse_snapshot_id(DefElem *option, TableOptions *parsed)
{
	parsed->lake.has_snapshot_id = true;
	parsed->lake.snapshot_id =
		DatumGetInt64(DirectFunctionCall1(int8in, CStringGetDatum(defGetString(option))));
}

static void
parse_snapshot_time(DefElem *option, TableOptions *parsed)
{
	parsed->lake.has_snapshot_time = true;
	parsed->lake.snapshot_time = DatumGetTimestampTz(
		DirectFunctionCall3(timestamptz_in, CStringGetDatum(defGetString(option)),
							ObjectIdGetDatum(InvalidOid), Int32GetDatum(-1)));
}

static void
parse_version(DefElem *option, TableOptions *parsed)
{
	int64_t version;

	if (!bytes_to_integer(bytes_of(defGetString(option)), &version) || version < 0)
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"version\" requires a whole number, from 0")));
	parsed->lake.has_version = true;
	parsed->lake.version = version;
}

static void
parse_allow_outside_paths(DefElem *option, TableOptions *parsed)
{
	parsed->lake.allow_outside_paths = boolean_value(option);
}

static void
parse_raw_files(DefElem *option, TableOptions *parsed)
{
	parsed->lake.raw_files = boolean_value(option);
}

static void
parse_heap_definition(DefElem *option, TableOptions *parsed)
{
	parsed->lake.is_archive = true;
}

static void
check_names(DefElem *option, TableOptions *parsed)
{
	List *names;

	if (!SplitGUCList(pstrdup(defGetString(option)), ',', &names))
		ereport(ERROR, (errcode(ERRCODE_INVALID_PARAMETER_VALUE),
						errmsg("option \"%s\" requires a list of names", option->defname)));
}

static void
check_boolean(DefElem *option, TableOptions *parsed)
{
	boolean_value(option);
}

static const Option valid_options[] = {
	{"scope", ForeignServerRelationId},
	{"writable", ForeignServerRelationId},
	{"endpoint", ForeignServerRelationId},
	{"region", ForeignServerRelationId},
	{"addressing", ForeignServerRelationId},
	{"ca_file", ForeignServerRelationId},
	{"credentials", ForeignServerRelationId},
	{"catalog", ForeignServerRelationId},
	{"prefix", ForeignServerRelationId},
	{"warehouse", ForeignServerRelationId},
	{"signing_name", ForeignServerRelationId},
	{"token_url", ForeignServerRelationId},
	{"token_scope", ForeignServerRelationId},
	{"access_key_id", UserMappingRelationId},
	{"secret_access_key", UserMappingRelationId},
	{"session_token", UserMappingRelationId},
	{"token", UserMappingRelationId},
	{"client_id", UserMappingRelationId},
	{"client_secret", UserMappingRelationId},
	{"path", ForeignTableRelationId, parse_path},
	{"namespace", ForeignTableRelationId, parse_namespace},
	{"table_name", ForeignTableRelationId, parse_table_name},
	{"filename_column", ForeignTableRelationId, parse_filename_column},
	{"snapshot_id", ForeignTableRelationId, parse_snapshot_id},
	{"snapshot_time", ForeignTableRelationId, parse_snapshot_time},
	{"version", ForeignTableRelationId, parse_version},
	{"allow_outside_paths", ForeignTableRelationId, parse_allow_outside_paths},
	{"raw_files", ForeignTableRelationId, parse_raw_files},
	{"retired_names", ForeignTableRelationId, check_names},
	{HEAP_DEFINITION_OPTION, ForeignTableRelationId, parse_heap_definition},
	{"column_name", AttributeRelationId, NULL},
	{"inferred", AttributeRelationId, NULL},
	{"missing_value", AttributeRelationId, NULL},
	{"optional", AttributeRelationId, check_boolean},
};

static const Option *
find_option(const char *name, Oid catalog)
{
	StringInfoData names;

	for (size_t i = 0; i < lengthof(valid_options); i++)
		if (valid_options[i].catalog == catalog && strcmp(valid_options[i].name, name) == 0)
			return &valid_options[i];

	initStringInfo(&names);
	for (size_t i = 0; i < lengthof(valid_options); i++)
		if (valid_options[i].catalog == catalog)
			appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "", valid_options[i].name);
	ereport(ERROR, (errcode(ERRCODE_FDW_INVALID_OPTION_NAME), errmsg("invalid option \"%s\"", name),
					names.len > 0 ? errhint("Valid options in this context are: %s.", names.data) :
									errhint("There are no valid options in this context.")));
}

static void
check_catalog_name(LakeOptions *lake)
{
	CatalogName name = lake->catalog_name;

	if (lake->path != NULL || lake->raw_files)
		raise_invalid_option(lake->path != NULL ? "path" : "raw_files",
							 "a table that is not in a catalog");
	if (name.namespace == NULL || name.namespace[0] == '\0')
		raise_invalid_option("table_name", "the option \"namespace\"");
	if (name.table == NULL || name.table[0] == '\0')
		raise_invalid_option("namespace", "the option \"table_name\"");
	lake->path = psprintf("%s.%s", name.namespace, name.table);
}

static TableOptions
parse_table_options(List *options)
{
	TableOptions parsed = {0};
	ListCell *cell;

	foreach (cell, options)
	{
		DefElem *option = lfirst_node(DefElem, cell);

		find_option(option->defname, ForeignTableRelationId)->parse(option, &parsed);
	}
	if (parsed.lake.catalog_name.namespace != NULL || parsed.lake.catalog_name.table != NULL)
		check_catalog_name(&parsed.lake);
	if (parsed.lake.path == NULL || parsed.lake.path[0] == '\0')
		ereport(
			ERROR,
			(errcode(ERRCODE_FDW_OPTION_NAME_NOT_FOUND), errmsg("option \"path\" is required"),
			 errhint("Name a Parquet file, a directory, a glob, or an Iceberg or Delta table.")));
	if (parsed.lake.has_snapshot_id && parsed.lake.has_snapshot_time)
		ereport(ERROR,
				(errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				 errmsg("options \"snapshot_id\" and \"snapshot_time\" cannot both be set")));
	return parsed;
}

TableOptions
table_options_check(List *options, const char *server)
{
	Store *store = store_of_named_server(server);
	TableOptions parsed = parse_table_options(options);

	parsed.lake.store = store;
	return parsed;
}

TableOptions
table_options_of(Oid table_id, Oid user)
{
	path_privilege_check();

	ForeignTable *table = GetForeignTable(table_id);
	TableOptions parsed = parse_table_options(table->options);

	parsed.lake.store = store_of_server(table->serverid, OidIsValid(user) ? user : GetUserId());
	return parsed;
}

static const char *
name_in_files(Relation table, AttrNumber column)
{
	const char *option = stored_option(RelationGetRelid(table), column, "column_name");

	return option != NULL ?
			   option :
			   pstrdup(NameStr(TupleDescAttr(RelationGetDescr(table), column - 1)->attname));
}

/* Inferred twins both have a column_name option; declared ones are twins by their own names. */
static bool
has_twin(Relation table, AttrNumber column, const char *name, bool is_option)
{
	Bytes own = name_to_utf8(name);

	for (AttrNumber other = 1; other <= RelationGetNumberOfAttributes(table); other++)
	{
		Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), other - 1);

		if (other != column && !attribute->attisdropped &&
			name_match(own, name_to_utf8(is_option ? name_in_files(table, other) :
													 NameStr(attribute->attname))) ==
				NAME_MATCHES_IGNORING_CASE)
			return true;
	}
	return false;
}

LakeColumn
table_column_of(Relation table, AttrNumber column)
{
	Form_pg_attribute attribute = TupleDescAttr(RelationGetDescr(table), column - 1);
	const char *own_name = pstrdup(NameStr(attribute->attname));
	LakeColumn described = {own_name, attribute->atttypid, attribute->atttypmod};
	ListCell *cell;

	foreach (cell, GetForeignColumnOptions(RelationGetRelid(table), column))
	{
		DefElem *option = lfirst_node(DefElem, cell);

		/* COPY FROM may load a table of postgres_fdw, which has an option of this name too. */
		if (strcmp(option->defname, "column_name") == 0 && is_sieve_table(RelationGetRelid(table)))
			described.name = defGetString(option);
		/* It lapses when the column is given another type. */
		if (strcmp(option->defname, "inferred") == 0)
			described.is_inferred =
				strcmp(defGetString(option),
					   format_type_with_typemod(described.type, described.typmod)) == 0;
	}

	bool is_option = described.name != own_name;

	described.needs_exact_name = has_twin(table, column, described.name, is_option);
	described.may_be_cut =
		!is_option && strlen(own_name) + pg_database_encoding_max_length() >= NAMEDATALEN;

	LakeSource missing = {.field = -1, .type = described.type};

	if (missing_value_get(RelationGetRelid(table), column,
						  (SqlType){described.type, described.typmod}, &missing.value,
						  &missing.is_null))
		described.if_missing = memcpy(palloc(sizeof(missing)), &missing, sizeof(missing));
	return described;
}

AttrNumber
table_filename_column(Relation table, const TableOptions *options)
{
	if (options->filename_column == NULL)
		return InvalidAttrNumber;

	AttrNumber column = (AttrNumber) attnameAttNum(table, options->filename_column, false);

	if (column == InvalidAttrNumber)
		ereport(ERROR, (errcode(ERRCODE_UNDEFINED_COLUMN),
						errmsg("foreign table \"%s\" has no column \"%s\"",
							   RelationGetRelationName(table), options->filename_column),
						errdetail("Option \"filename_column\" names it.")));
	return column;
}

PG_FUNCTION_INFO_V1(sieve_fdw_validator);

/* ALTER passes all of a table's options, changed or not, so each change needs the privilege. */
Datum
sieve_fdw_validator(PG_FUNCTION_ARGS)
{
	List *options = untransformRelOptions(PG_GETARG_DATUM(0));
	Oid catalog = PG_GETARG_OID(1);
	ListCell *cell;

	foreach (cell, options)
	{
		const Option *option = find_option(lfirst_node(DefElem, cell)->defname, catalog);

		if (catalog == AttributeRelationId && option->parse != NULL)
			option->parse(lfirst(cell), NULL);
	}
	if (catalog == ForeignTableRelationId)
	{
		require_some_path_privilege();
		parse_table_options(options);
		path_privilege_note_table(PG_GETARG_DATUM(0));
	}
	else if (catalog == UserMappingRelationId)
		user_mapping_validate(options);
	else if (catalog == ForeignServerRelationId)
	{
		ServerOptions server = server_options_parse(options);

		server_options_authorize(&server);
		if (server.scope == NULL)
			path_privilege_note_unscoped_server();
	}
	PG_RETURN_VOID();
}
