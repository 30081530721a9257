#include "postgres.h"

#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_trigger.h"
#include "executor/spi.h"
#include "utils/rel.h"

#include "copy/archive/access.h"
#include "copy/archive/definition.h"

/* Constraint triggers, those with transition tables, and those on TRUNCATE, whose bit is 32. */
#define HEAP_ONLY_TRIGGERS                                                                         \
	" FROM pg_trigger t WHERE tgrelid = $1 AND NOT tgisinternal AND (tgconstraint <> 0"            \
	" OR tgoldtable IS NOT NULL OR tgnewtable IS NOT NULL OR tgtype & 32 <> 0)"

/* An index that is not valid is left out, as pg_dump leaves it out. */
#define INDEXES                                                                                    \
	"SELECT jsonb_agg(jsonb_build_object("                                                         \
	"  'sql', coalesce('ALTER TABLE ' || indrelid::regclass || ' ADD CONSTRAINT '"                 \
	"    || quote_ident(conname) || ' ' || pg_get_constraintdef(k.oid), pg_get_indexdef(i.oid)),"  \
	"  'options', i.reloptions,"                                                                   \
	"  'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = i.reltablespace),"             \
	"  'statistics', (SELECT jsonb_agg(attnum || '=' || attstattarget) FROM pg_attribute"          \
	"    WHERE attrelid = i.oid AND attstattarget >= 0),"                                          \
	"  'inherited', nullif(i.relispartition, false),"                                              \
	"  'clustered', nullif(indisclustered, false),"                                                \
	"  'replica_identity', nullif(indisreplident, false),"                                         \
	"  'comment', obj_description(i.oid, 'pg_class'),"                                             \
	"  'constraint_comment', obj_description(k.oid, 'pg_constraint')) ORDER BY i.oid)"             \
	" FROM pg_index JOIN pg_class i ON i.oid = indexrelid"                                         \
	" LEFT JOIN pg_constraint k ON conindid = i.oid AND contype IN ('p', 'u', 'x')"                \
	" WHERE indrelid = $1 AND indisvalid"

#define TRIGGERS                                                                                   \
	"SELECT jsonb_agg(jsonb_build_object('sql', pg_get_triggerdef(t.oid), 'enabled', tgenabled,"   \
	"  'comment', obj_description(t.oid, 'pg_trigger')) ORDER BY tgname)" HEAP_ONLY_TRIGGERS

/* What each column holds, below any domains and arrays. Statements name it in their constants. */
#define TYPES                                                                                      \
	"WITH RECURSIVE held (attname, type) AS ("                                                     \
	"  SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1"                             \
	"  UNION SELECT attname, CASE typtype WHEN 'd' THEN typbasetype ELSE typelem END"              \
	"  FROM held JOIN pg_type ON oid = type)"                                                      \
	" SELECT jsonb_agg(jsonb_build_object('column', attname, 'schema', nspname, 'name', typname)"  \
	"  ORDER BY attname)"                                                                          \
	" FROM held JOIN pg_type t ON t.oid = type JOIN pg_namespace n ON n.oid = typnamespace"        \
	" WHERE typtype <> 'd' AND typelem = 0 AND nspname <> 'pg_catalog'"

static const char definition_query[] =
	"SELECT jsonb_strip_nulls(jsonb_build_object("
	"  'access_method', (SELECT amname FROM pg_am WHERE oid = c.relam),"
	"  'tablespace', (SELECT spcname FROM pg_tablespace WHERE oid = c.reltablespace),"
	"  'unlogged', nullif(c.relpersistence = 'u', false),"
	"  'replica_identity', nullif(c.relreplident, 'd'),"
	"  'options', c.reloptions,"
	"  'toast_options', (SELECT reloptions FROM pg_class WHERE oid = c.reltoastrelid),"
	"  'compression', (SELECT jsonb_agg(attname || '=' ||"
	"      CASE attcompression WHEN 'l' THEN 'lz4' ELSE 'pglz' END) FROM pg_attribute"
	"    WHERE attrelid = $1 AND attcompression <> '' AND NOT attisdropped),"
	"  'types', (" TYPES "),"
	"  'indexes', (" INDEXES "),"
	"  'triggers', (" TRIGGERS ")))"
	" FROM pg_class c WHERE c.oid = $1";

/* A partition's index cannot be dropped while it is part of its parent's. */
static void
add_index(ObjectAddresses *dropped, Oid index)
{
	ObjectAddress object = {ConstraintRelationId, get_index_constraint(index)};

	if (!OidIsValid(object.objectId))
		ObjectAddressSet(object, RelationRelationId, index);
	deleteDependencyRecordsForClass(object.classId, object.objectId, object.classId,
									DEPENDENCY_PARTITION_PRI);
	deleteDependencyRecordsForClass(object.classId, object.objectId, RelationRelationId,
									DEPENDENCY_PARTITION_SEC);
	add_exact_object_address(&object, dropped);
}

static void
add_triggers(ObjectAddresses *dropped, Oid table)
{
	query_catalogs("SELECT t.oid" HEAP_ONLY_TRIGGERS, table);
	for (uint64 row = 0; row < SPI_processed; row++)
	{
		bool is_null;
		Datum trigger = SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null);

		add_exact_object_address(&(ObjectAddress){TriggerRelationId, DatumGetObjectId(trigger)},
								 dropped);
	}
}

char *
definition_take(Relation table)
{
	MemoryContext outer = CurrentMemoryContext;
	ListCell *cell;

	SPI_connect();
	query_catalogs(definition_query, RelationGetRelid(table));

	char *document =
		MemoryContextStrdup(outer, SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1));
	ObjectAddresses *dropped = new_object_addresses();

	add_triggers(dropped, RelationGetRelid(table));
	foreach (cell, RelationGetIndexList(table))
		add_index(dropped, lfirst_oid(cell));
	CommandCounterIncrement();
	performMultipleDeletions(dropped, DROP_RESTRICT, PERFORM_DELETION_INTERNAL);
	CommandCounterIncrement();
	SPI_finish();
	return document;
}
