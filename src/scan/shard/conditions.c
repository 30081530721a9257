#include "scan/shard/conditions.h"

#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "runtime/value/filter_value.h"

/* Older servers compare each row with every element of a list. */
#define HASHED_LIST_VERSION 140000
#define LONGEST_UNHASHED_LIST 100

static int list_limit = 10000;
static int filter_limit_kb = 16 * 1024;

void
conditions_init(void)
{
	DefineCustomIntVariable(
		"sieve.shard_list_limit", "Sets the most keys that are sent to a shard as a list.", NULL,
		&list_limit, 10000, 0, 1000000, PGC_USERSET, GUC_EXPLAIN, NULL, NULL, NULL);
	DefineCustomIntVariable("sieve.shard_filter_limit",
							"Sets the size of the largest filter that is sent to a shard whole.",
							NULL, &filter_limit_kb, 16 * 1024, 0, 512 * 1024, PGC_USERSET,
							GUC_UNIT_KB | GUC_EXPLAIN, NULL, NULL, NULL);
}

/* Returns the parameter's number. The value is copied: a rescan compares it with the next. */
static int
add_parameter(Conditions *conditions, Oid type, Datum value)
{
	int16 length;
	bool by_value;

	get_typlenbyval(type, &length, &by_value);
	conditions->parameters = lappend(
		conditions->parameters, makeConst(type, -1, InvalidOid, length,
										  datumCopy(value, by_value, length), false, by_value));
	return conditions->first_parameter + list_length(conditions->parameters) - 1;
}

/* Returns where to write it. */
static StringInfo
begin_condition(Conditions *conditions, const RemoteColumn *column, const char *description)
{
	StringInfo sql = column->is_fenced ? &conditions->fenced_sql : &conditions->sql;

	if (sql->len > 0)
		appendStringInfoString(sql, " AND ");
	conditions->descriptions =
		lappend(conditions->descriptions, psprintf("%s: %s", column->label, description));
	return sql;
}

/* Without its modifier "character" would mean one character, where "bpchar" means any number. */
static const char *
type_name(const RemoteColumn *column)
{
	return format_type_with_typemod(column->codec.type, -1);
}

/* An exact run of integers needs no list. */
static bool
is_unbroken_run(const Filter *filter)
{
	int64_t min;
	int64_t max;

	return filter_is_exact(filter) && filter_bounds(filter, &min, &max) &&
		   (uint64) max - (uint64) min == filter_key_count(filter) - 1;
}

static void
add_range(Conditions *conditions, const RemoteColumn *column, const KeySet *set)
{
	Datum min;
	Datum max;

	if (!key_set_bounds(set, &column->codec, &min, &max))
		return;

	int first = add_parameter(conditions, column->codec.type, min);
	int last = add_parameter(conditions, column->codec.type, max);
	StringInfo sql = begin_condition(conditions, column, "range");

	appendStringInfo(sql, "(%s%s BETWEEN $%d::%s AND $%d::%s)", column->name,
					 OidIsValid(column->codec.collation) ? " COLLATE \"C\"" : "", first,
					 type_name(column), last, type_name(column));
}

/* Equal bytes are equal under every collation, so the column keeps its own, and its indexes. */
static bool
add_list(Conditions *conditions, const RemoteColumn *column, const KeySet *set, int limit)
{
	Oid type = column->codec.type;
	Datum *values;
	int count = key_set_values(set, &column->codec, limit, &values);
	int16 length;
	bool by_value;
	char alignment;

	if (count < 0)
		return false;
	get_typlenbyvalalign(type, &length, &by_value, &alignment);

	int list = add_parameter(
		conditions, get_array_type(type),
		PointerGetDatum(construct_array(values, count, type, length, by_value, alignment)));
	StringInfo sql = begin_condition(conditions, column, psprintf("list of %d", count));

	appendStringInfo(sql, "(%s = ANY ($%d::%s[]))", column->name, list, type_name(column));
	return true;
}

static void
add_whole_filter(Conditions *conditions, const RemoteColumn *column, const KeySet *set)
{
	FilterKind kind = filter_kind(key_set_filter(set));
	char *text = kind == FILTER_RANGE ?
					 NULL :
					 filter_value_text(set, &column->codec, (Size) filter_limit_kb * 1024);

	if (text == NULL)
		return;

	int filter = add_parameter(conditions, CSTRINGOID, CStringGetDatum(text));
	StringInfo sql =
		begin_condition(conditions, column,
						psprintf("%s filter of %zu bytes", filter_kind_name(kind), strlen(text)));

	appendStringInfo(sql, "(sieve.might_contain($%d::sieve.filter, %s%s))", filter, column->name,
					 column->needs_collate ? " COLLATE \"C\"" : "");
	pfree(text);
}

void
conditions_add(Conditions *conditions, const RemoteTable *table, const RemoteColumn *column,
			   const KeySet *set)
{
	int limit =
		table->version >= HASHED_LIST_VERSION ? list_limit : Min(list_limit, LONGEST_UNHASHED_LIST);

	if (table->takes_filters)
		add_whole_filter(conditions, column, set);

	/* A list implies its range, which the shard would test first, and on every row. */
	if (is_unbroken_run(key_set_filter(set)) || !add_list(conditions, column, set, limit))
		add_range(conditions, column, set);
}
