#include "postgres.h"

#include "catalog/catalog.h"
#include "executor/spi.h"
#include "utils/rel.h"

#include "copy/archive/access.h"
#include "copy/archive/obstacles.h"

typedef struct Obstacle
{
	const char *query; /* gives a sentence for each one */
	const char *remedy;
} Obstacle;

static const Obstacle obstacles[] = {
	{"SELECT format('Index %s on %s is unique or exclusive, which a Parquet partition cannot"
	 " enforce.', indexrelid::regclass, indrelid::regclass)"
	 " FROM pg_index JOIN pg_class ON oid = indexrelid"
	 " WHERE (indisunique OR indisexclusion) AND NOT relispartition AND indrelid <> $1"
	 " AND indrelid IN (SELECT relid FROM pg_partition_ancestors($1))",
	 "Drop the parent's index or constraint and make one on each partition, or detach the "
	 "partition first."},

	{"WITH RECURSIVE keys AS (SELECT * FROM pg_constraint"
	 "  WHERE contype = 'f' AND $1 IN (conrelid, confrelid)"
	 "  UNION ALL SELECT c.* FROM pg_constraint c JOIN keys ON c.oid = keys.conparentid)"
	 " SELECT DISTINCT format('Foreign key %I leads from %s to %s.',"
	 "  conname, conrelid::regclass, confrelid::regclass)"
	 " FROM keys WHERE conparentid = 0",
	 "Drop the foreign keys."},

	{"SELECT format('Row security policy %I is on the table.', polname)"
	 " FROM pg_policy WHERE polrelid = $1"
	 " UNION ALL SELECT 'Row security is on for the table.'"
	 " FROM pg_class WHERE oid = $1 AND (relrowsecurity OR relforcerowsecurity)",
	 "Drop the policies and turn row security off; a parent's policies may stay, and go on "
	 "applying to queries of the parent."},

	{"SELECT DISTINCT format('%s %s depends on the table.',"
	 "  CASE relkind WHEN 'v' THEN 'View' ELSE 'Materialized view' END, ev_class::regclass)"
	 " FROM pg_depend JOIN pg_rewrite r ON classid = r.tableoid AND objid = r.oid"
	 " JOIN pg_class c ON c.oid = ev_class"
	 " WHERE refclassid = c.tableoid AND refobjid = $1 AND ev_type = '1'",
	 "Drop the views and create them again afterwards; views of a parent may stay."},

	{"SELECT format('Rule %I is on the table.', rulename) FROM pg_rewrite WHERE ev_class = $1",
	 "Drop the rules."},

	{"SELECT format('Constraint trigger %I comes from the parent.', tgname) FROM pg_trigger"
	 " WHERE tgrelid = $1 AND tgconstraint <> 0 AND tgparentid <> 0 AND NOT tgisinternal",
	 "Drop the parent's constraint trigger, or detach the partition first."},

	{"SELECT format('The %s relies on constraint %I.',"
	 "  pg_describe_object(classid, objid, objsubid), conname)"
	 " FROM pg_depend JOIN pg_constraint c ON refclassid = c.tableoid AND refobjid = c.oid"
	 " WHERE conrelid = $1 AND contype IN ('p', 'u', 'x') AND deptype = 'n'"
	 " AND classid <> 'pg_rewrite'::regclass",
	 "Drop what relies on the constraint."},

	{"SELECT format('Table %s inherits from the table.', inhrelid::regclass)"
	 " FROM pg_inherits WHERE inhparent = $1",
	 "Archive the children instead, or part them from it with NO INHERIT."},

	{"SELECT format('Publication %I lists the table.', pubname)"
	 " FROM pg_publication_rel JOIN pg_publication p ON p.oid = prpubid WHERE prrelid = $1"
	 " UNION ALL SELECT format('Subscription %I writes to the table.', subname)"
	 " FROM pg_subscription_rel JOIN pg_subscription s ON s.oid = srsubid WHERE srrelid = $1",
	 "Take the table out of the publication."},

	{"SELECT format('The table belongs to the %s.', pg_describe_object(refclassid, refobjid, 0))"
	 " FROM pg_depend WHERE classid = 'pg_class'::regclass AND objid = $1 AND deptype = 'e'",
	 "Release it with ALTER EXTENSION ... DROP TABLE."},

	{"SELECT format('The table is of type %s.', reloftype::regtype)"
	 " FROM pg_class WHERE oid = $1 AND reloftype <> 0",
	 "Part it from the type with ALTER TABLE ... NOT OF."},

	{"SELECT 'The table has no columns.' WHERE NOT EXISTS"
	 " (SELECT FROM pg_attribute WHERE attrelid = $1 AND attnum > 0 AND NOT attisdropped)",
	 "Add a column."},
};

static void
require_plain_table(Relation table)
{
	const char *name = RelationGetRelationName(table);
	char kind = table->rd_rel->relkind;

	if (kind != RELKIND_RELATION)
		ereport(ERROR,
				(errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("cannot archive \"%s\"", name),
				 errdetail_relkind_not_supported(kind),
				 kind == RELKIND_PARTITIONED_TABLE ? errhint("Archive its partitions one by one.") :
													 0));
	if (table->rd_rel->relpersistence == RELPERSISTENCE_TEMP)
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot archive temporary table \"%s\"", name),
						errhint("Write its rows with COPY.")));
	if (IsSystemRelation(table) || RelationGetRelid(table) < FirstNormalObjectId ||
		RelationIsUsedAsCatalogTable(table))
		ereport(ERROR, (errcode(ERRCODE_WRONG_OBJECT_TYPE),
						errmsg("cannot archive catalog table \"%s\"", name)));
}

static void
append_line(StringInfo text, const char *line)
{
	appendStringInfo(text, "%s%s", text->len > 0 ? "\n" : "", line);
}

void
require_no_obstacles(Relation table)
{
	StringInfoData found;
	StringInfoData remedies;

	require_plain_table(table);
	SPI_connect();
	initStringInfo(&found);
	initStringInfo(&remedies);
	for (size_t i = 0; i < lengthof(obstacles); i++)
	{
		query_catalogs(psprintf("%s ORDER BY 1", obstacles[i].query), RelationGetRelid(table));
		for (uint64 row = 0; row < SPI_processed; row++)
			append_line(&found, SPI_getvalue(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1));
		if (SPI_processed > 0)
			append_line(&remedies, obstacles[i].remedy);
	}
	if (found.len > 0)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("cannot archive table \"%s\"", RelationGetRelationName(table)),
						errdetail("%s", found.data), errhint("%s", remedies.data)));
	SPI_finish();
}
