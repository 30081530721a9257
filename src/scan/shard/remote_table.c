#include "scan/shard/remote_table.h"

#include "catalog/pg_collation.h"
#include "catalog/pg_type.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "mb/pg_wchar.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

#include "scan/shard/remote_scan.h"

/* Older servers have no infinite numerics, and would refuse one as a parameter. */
#define NUMERIC_INFINITY_VERSION 140000

/* Older servers cannot tell which columns of a view are a table's. */
#define UPDATABLE_COLUMN_VERSION 90400

#define UNKNOWN_TYPMOD (-2)

typedef struct ColumnFacts
{
	AttrNumber attribute;
	const char *name;
	Oid type; /* seen through domains */
	int32 typmod;
	bool has_plain_collation;
	bool is_stored; /* a table's column, maybe seen through views that only pick rows */
} ColumnFacts;

/*
 * A shard may keep its catalogs from the user, so the first query reads none. It returns these
 * facts, and then each column's type and collation. postgres_fdw's search_path is pg_catalog.
 */
typedef enum ServerFact
{
	FACT_VERSION,
	FACT_ENCODING,
	FACT_SHOWS_CATALOGS,
	FACT_SHOWS_RULES,
	FACT_TAKES_FILTERS,
	FACT_KIND,
	SERVER_FACTS
} ServerFact;

#define SERVER_FACTS_SQL                                                                           \
	"current_setting('server_version_num'), current_setting('server_encoding'),"                   \
	" has_table_privilege('pg_attribute', 'SELECT') AND has_table_privilege('pg_type', 'SELECT')," \
	" has_table_privilege('pg_rewrite', 'SELECT')"

#define KIND_SQL "(pg_identify_object('pg_class'::regclass, %s::regclass, 0)).type"

#define TAKES_FILTERS_SQL                                                                          \
	"CASE WHEN has_schema_privilege(to_regnamespace('sieve'), 'USAGE') THEN"                       \
	" CASE WHEN to_regtype('sieve.filter') IS NOT NULL THEN has_function_privilege("               \
	"to_regprocedure('sieve.might_contain(sieve.filter, anycompatible)'), 'EXECUTE') END END"

/* Beside a NULL, a domain gives way to its base type. */
#define COLUMN_FACTS_SQL                                                                           \
	"pg_typeof(COALESCE(t.%s, NULL))::oid, pg_collation_for(t.%s::text) IN ('\"default\"', '\"C\"')"

/* A view can be updated through a column that is stored, or else through rules of its own. */
#define IS_STORED_SQL                                                                              \
	"pg_column_is_updatable(a.attrelid, a.attnum, false) AND NOT EXISTS"                           \
	" (SELECT 1 FROM pg_rewrite r WHERE r.ev_class = a.attrelid AND r.ev_type <> '1')"

/* A row for each column, seen through one domain. Our encoding may lack the others' names. */
#define CATALOG_FACTS_SQL                                                                          \
	"SELECT a.attname, CASE t.typtype WHEN 'd' THEN t.typtypmod ELSE a.atttypmod END, %s"          \
	" FROM pg_attribute a JOIN pg_type t ON t.oid = a.atttypid"                                    \
	" WHERE a.attrelid = %s::regclass AND a.attnum > 0 AND a.attname IN (%s)"

/* Types that share a class hold their common values as the same text. 0 if we send none. */
static Oid
type_class(Oid type)
{
	switch (type)
	{
		case INT2OID:
		case INT4OID:
			return INT8OID;
		case VARCHAROID:
			return TEXTOID;
		case INT8OID:
		case TEXTOID:
		case BPCHAROID:
		case BYTEAOID:
		case UUIDOID:
		case DATEOID:
		case TIMEOID:
		case TIMESTAMPOID:
		case TIMESTAMPTZOID:
		case NUMERICOID:
		case FLOAT4OID:
		case FLOAT8OID:
		case BOOLOID:
		case OIDOID:
			return type;
		default:
			return InvalidOid;
	}
}

bool
remote_keys_are_possible(const KeyCodec *codec)
{
	return key_codec_is_portable(codec) && codec->has_order && OidIsValid(type_class(codec->type));
}

static const char *
option_or(List *options, const char *name, const char *fallback)
{
	ListCell *cell;

	foreach (cell, options)
		if (strcmp(lfirst_node(DefElem, cell)->defname, name) == 0)
			return defGetString(lfirst(cell));
	return fallback;
}

static bool
lists_extension(const ForeignServer *server)
{
	List *names = NIL;
	ListCell *cell;

	SplitIdentifierString(pstrdup(option_or(server->options, "extensions", "")), ',', &names);
	foreach (cell, names)
		if (strcmp(lfirst(cell), "pg_sieve") == 0)
			return true;
	return false;
}

static Oid
declared_type(Oid relation, AttrNumber attribute, int32 *typmod)
{
	Oid type;
	Oid collation;

	get_atttypetypmodcoll(relation, attribute, &type, typmod, &collation);
	return getBaseTypeAndTypmod(type, typmod);
}

static List *
list_columns(Oid relation, const Bitmapset *attributes)
{
	List *columns = NIL;

	for (int number = -1; (number = bms_next_member(attributes, number)) >= 0;)
	{
		ColumnFacts *column = palloc0(sizeof(ColumnFacts));

		column->attribute = (AttrNumber) number;
		column->name = option_or(GetForeignColumnOptions(relation, column->attribute),
								 "column_name", get_attname(relation, column->attribute, false));
		column->typmod = UNKNOWN_TYPMOD;
		columns = lappend(columns, column);
	}
	return columns;
}

static char *
facts_query(const char *name, List *columns, bool may_take_filters)
{
	StringInfoData sql;
	ListCell *cell;

	initStringInfo(&sql);
	appendStringInfo(&sql, "SELECT " SERVER_FACTS_SQL ", %s, " KIND_SQL,
					 may_take_filters ? TAKES_FILTERS_SQL : "false", quote_literal_cstr(name));
	foreach (cell, columns)
	{
		const char *column = quote_identifier(((ColumnFacts *) lfirst(cell))->name);

		appendStringInfo(&sql, ", " COLUMN_FACTS_SQL, column, column);
	}
	appendStringInfo(&sql, " FROM (SELECT 1) one LEFT JOIN %s t ON false", name);
	return sql.data;
}

static char *
catalog_query(const char *name, List *columns, bool asks_about_view)
{
	StringInfoData names;
	ListCell *cell;

	initStringInfo(&names);
	foreach (cell, columns)
		appendStringInfo(&names, "%s%s", names.len > 0 ? ", " : "",
						 quote_literal_cstr(((ColumnFacts *) lfirst(cell))->name));
	return psprintf(CATALOG_FACTS_SQL, asks_about_view ? IS_STORED_SQL : "false",
					quote_literal_cstr(name), names.data);
}

static void
take_catalog_facts(RemoteTable *table, List *rows)
{
	ListCell *row;
	ListCell *cell;

	foreach (row, rows)
		foreach (cell, table->columns)
		{
			char **values = lfirst(row);
			ColumnFacts *column = lfirst(cell);

			if (strcmp(column->name, values[0]) != 0)
				continue;
			column->typmod = pg_strtoint32(values[1]);
			column->is_stored |= strcmp(values[2], "t") == 0;
		}
}

RemoteTable *
remote_table_describe(const FdwRoutine *routine, const ForeignScanState *node, Oid relation,
					  const Bitmapset *attributes)
{
	ForeignTable *foreign = GetForeignTable(relation);
	const char *name = quote_qualified_identifier(
		option_or(foreign->options, "schema_name", get_namespace_name(get_rel_namespace(relation))),
		option_or(foreign->options, "table_name", get_rel_name(relation)));
	RemoteTable *table = palloc0(sizeof(RemoteTable));
	List *columns = list_columns(relation, attributes);
	char *sql = facts_query(name, columns, lists_extension(GetForeignServer(foreign->serverid)));
	char **facts =
		linitial(remote_scan_query(routine, node, sql, SERVER_FACTS + 2 * list_length(columns)));
	bool is_view = strcmp(facts[FACT_KIND], "view") == 0;
	bool needs_typmods = false;
	ListCell *cell;

	table->relation = relation;
	table->attributes = bms_copy(attributes);
	table->columns = columns;
	table->version = pg_strtoint32(facts[FACT_VERSION]);
	table->shares_encoding = strcmp(facts[FACT_ENCODING], GetDatabaseEncodingName()) == 0;
	table->takes_filters = strcmp(facts[FACT_TAKES_FILTERS], "t") == 0;
	foreach (cell, columns)
	{
		ColumnFacts *column = lfirst(cell);
		char **own = &facts[SERVER_FACTS + 2 * foreach_current_index(cell)];
		int32 typmod;

		column->type = atooid(own[0]);
		column->has_plain_collation = strcmp(own[1], "t") == 0;
		column->is_stored = !is_view;
		declared_type(relation, column->attribute, &typmod);
		needs_typmods |= typmod >= 0;
	}

	bool asks_about_view = is_view && table->version >= UPDATABLE_COLUMN_VERSION &&
						   strcmp(facts[FACT_SHOWS_RULES], "t") == 0;

	if ((needs_typmods || asks_about_view) && strcmp(facts[FACT_SHOWS_CATALOGS], "t") == 0)
	{
		sql = catalog_query(name, columns, asks_about_view);
		take_catalog_facts(table, remote_scan_query(routine, node, sql, 3));
	}
	return table;
}

/* A modifier of ours that the shard's column lacks would round or trim values as they arrive. */
static bool
arrives_unchanged(const RemoteTable *table, const ColumnFacts *facts)
{
	int32 typmod;
	Oid type = declared_type(table->relation, facts->attribute, &typmod);

	return type_class(facts->type) == type_class(type) && (typmod < 0 || typmod == facts->typmod) &&
		   (table->shares_encoding || !type_is_collatable(type)) &&
		   (type != NUMERICOID || table->version >= NUMERIC_INFINITY_VERSION);
}

bool
remote_table_column(const RemoteTable *table, AttrNumber attribute, const KeyCodec *codec,
					RemoteColumn *column)
{
	const ColumnFacts *facts =
		list_nth(table->columns, bms_member_index(table->attributes, attribute));
	Oid type = facts->type == VARCHAROID ? TEXTOID : facts->type;

	if (!arrives_unchanged(table, facts) || type_class(type) != type_class(codec->type))
		return false;
	column->name = column->label = quote_identifier(facts->name);
	column->is_fenced = !facts->is_stored;
	column->needs_collate = !facts->has_plain_collation;
	return key_codec_init(&column->codec, codec->hash_family, type,
						  type_is_collatable(type) ? C_COLLATION_OID : InvalidOid);
}
