#include "postgres.h"

#include "access/genam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/indexing.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "parser/parse_utilcmd.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "copy/archive/parent_indexes.h"
#include "pg/compat.h"

/* InvalidOid if there is none. */
static Oid
find_equal_index(List *candidates, Relation wanted, AttrMap *columns)
{
	ListCell *cell;

	foreach (cell, candidates)
	{
		Relation index = index_open(lfirst_oid(cell), AccessShareLock);
		bool is_equal = CompareIndexInfo(BuildIndexInfo(index), BuildIndexInfo(wanted),
										 index->rd_indcollation, wanted->rd_indcollation,
										 index->rd_opfamily, wanted->rd_opfamily, columns);

		index_close(index, NoLock);
		if (is_equal)
			return lfirst_oid(cell);
	}
	return InvalidOid;
}

static bool
is_complete(Oid index)
{
	List *partitions = find_inheritance_children(IndexGetRelation(index, false), NoLock);
	ListCell *cell;

	foreach (cell, find_inheritance_children(index, NoLock))
		if (get_index_isvalid(lfirst_oid(cell)))
			partitions = list_delete_oid(partitions, IndexGetRelation(lfirst_oid(cell), false));
	foreach (cell, partitions)
		if (get_rel_relkind(lfirst_oid(cell)) != RELKIND_FOREIGN_TABLE)
			return false;
	return true;
}

/* A dump that is loaded leaves the index of a table with a foreign partition marked as invalid. */
static void
validate_if_complete(Oid index)
{
	LockRelationOid(index, ShareUpdateExclusiveLock);
	if (get_index_isvalid(index) || !is_complete(index))
		return;

	Relation catalog = table_open(IndexRelationId, RowExclusiveLock);
	HeapTuple row = SearchSysCacheCopy1(INDEXRELID, ObjectIdGetDatum(index));

	((Form_pg_index) GETSTRUCT(row))->indisvalid = true;
	CatalogTupleUpdate(catalog, &row->t_self, row);
	table_close(catalog, RowExclusiveLock);
	CacheInvalidateRelcacheByRelid(IndexGetRelation(index, false));
	CommandCounterIncrement();
	if (get_rel_relispartition(index))
		validate_if_complete(get_partition_parent(index, false));
}

/* Returns the partition's part of the index. */
static Oid
join_index(Relation partition, Relation whole, List *candidates, AttrMap *columns)
{
	Oid id = find_equal_index(candidates, whole, columns);

	if (!OidIsValid(id))
	{
		IndexStmt *statement = generateClonedIndexStmt(NULL, whole, columns, NULL);

		id = compat_define_index(RelationGetRelid(partition), statement).objectId;
		CommandCounterIncrement();
	}

	Relation part = index_open(id, AccessExclusiveLock);

	IndexSetParentIndex(part, RelationGetRelid(whole));
	index_close(part, NoLock);
	CommandCounterIncrement();
	validate_if_complete(RelationGetRelid(whole));
	return id;
}

void
join_parent_indexes(Relation partition, List *inherited)
{
	Relation parent =
		table_open(get_partition_parent(RelationGetRelid(partition), true), AccessShareLock);
	AttrMap *columns = compat_map_columns(RelationGetDescr(partition), RelationGetDescr(parent));
	ListCell *cell;

	foreach (cell, RelationGetIndexList(parent))
	{
		Relation whole = index_open(lfirst_oid(cell), AccessShareLock);

		/* Only CREATE UNIQUE INDEX ON ONLY can have made one, and that leaves attaching to its
		 * user. */
		if (!whole->rd_index->indisunique && !whole->rd_index->indisexclusion)
			inherited =
				list_delete_oid(inherited, join_index(partition, whole, inherited, columns));
		index_close(whole, NoLock);
	}
	table_close(parent, NoLock);
	foreach (cell, inherited)
		performDeletion(&(ObjectAddress){RelationRelationId, lfirst_oid(cell)}, DROP_RESTRICT,
						PERFORM_DELETION_INTERNAL);
}
