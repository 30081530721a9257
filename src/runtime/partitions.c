#include "runtime/partitions.h"

#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "partitioning/partbounds.h"
#include "partitioning/partdesc.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/partcache.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
#include "utils/typcache.h"

/* With more keys than this for each partition, hashing leaves none of them out. */
#define HASHED_KEYS_PER_PARTITION 16

typedef struct Question
{
	PartitionKey key;
	PartitionBoundInfo bounds;
	int index; /* of the partition */
	HeldSet *held;
	const KeyCodec *codec;
	Snapshot snapshot;
} Question;

/*
 * Where a set's keys go in a table that is partitioned by list or hash. That takes a pass over all
 * the keys, so the first partition to ask finds it out for the others.
 */
typedef struct Routing
{
	Oid parent;
	int unreached_count;
	Oid unreached[FLEXIBLE_ARRAY_MEMBER]; /* ascending */
} Routing;

/* Between two bounds; with more key columns, rows equal to the upper one's first belong too. */
static bool
interval_may_match(const Question *question, int upper)
{
	PartitionBoundInfo bounds = question->bounds;
	bool has_low = upper > 0 && bounds->kind[upper - 1][0] == PARTITION_RANGE_DATUM_VALUE;
	bool has_high =
		upper < bounds->ndatums && bounds->kind[upper][0] == PARTITION_RANGE_DATUM_VALUE;
	KeyBound low = {has_low ? bounds->datums[upper - 1][0] : (Datum) 0, true};
	KeyBound high = {has_high ? bounds->datums[upper][0] : (Datum) 0, question->key->partnatts > 1};

	if ((upper > 0 && bounds->kind[upper - 1][0] == PARTITION_RANGE_DATUM_MAXVALUE) ||
		(upper < bounds->ndatums && bounds->kind[upper][0] == PARTITION_RANGE_DATUM_MINVALUE))
		return false;
	return key_set_may_overlap(question->held->set, question->codec, has_low ? &low : NULL,
							   has_high ? &high : NULL);
}

static bool
range_may_match(const Question *question)
{
	PartitionBoundInfo bounds = question->bounds;
	bool is_default = question->index == bounds->default_index;
	int wanted = is_default ? -1 : question->index;

	/* The default partition also takes the rows with a NULL in a later key column. */
	if (is_default && question->key->partnatts > 1)
		return true;
	for (int upper = 0; upper <= bounds->ndatums; upper++)
		if (bounds->indexes[upper] == wanted && interval_may_match(question, upper))
			return true;
	return false;
}

/* The index of the partition that takes a value; -1 if none does. */
static int
route_value(const Question *question, Datum value)
{
	PartitionKey key = question->key;
	PartitionBoundInfo bounds = question->bounds;
	bool is_null = false;
	bool is_listed = false;

	if (key->strategy == PARTITION_STRATEGY_HASH)
	{
		uint64 hash =
			compute_partition_hash_value(1, key->partsupfunc, key->partcollation, &value, &is_null);

		return bounds->indexes[hash % bounds->nindexes];
	}

	int place =
		partition_list_bsearch(key->partsupfunc, key->partcollation, bounds, value, &is_listed);

	return place >= 0 && is_listed ? bounds->indexes[place] : bounds->default_index;
}

/* For a set whose values are unknown, or more than the table lists. */
static void
probe_listed_values(const Question *question, bool *is_reached)
{
	PartitionBoundInfo bounds = question->bounds;

	if (bounds->default_index >= 0)
		is_reached[bounds->default_index] = true;
	for (int i = 0; i < bounds->ndatums; i++)
		if (!is_reached[bounds->indexes[i]])
			is_reached[bounds->indexes[i]] =
				key_set_may_contain(question->held->set, question->codec, bounds->datums[i][0]);
}

/* A flag for each partition. */
static bool *
route_values(const Question *question, int partition_count)
{
	bool is_hashed = question->key->strategy == PARTITION_STRATEGY_HASH;
	int limit = question->bounds->ndatums * (is_hashed ? HASHED_KEYS_PER_PARTITION : 1);
	bool *is_reached = palloc0(partition_count * sizeof(bool));
	Datum *values;
	int count = key_set_values(question->held->set, question->codec, limit, &values);

	if (count < 0 && is_hashed)
		memset(is_reached, true, partition_count * sizeof(bool));
	else if (count < 0)
		probe_listed_values(question, is_reached);
	for (int i = 0; i < count; i++)
	{
		int index = route_value(question, values[i]);

		CHECK_FOR_INTERRUPTS();
		if (index >= 0)
			is_reached[index] = true;
	}
	return is_reached;
}

static const Routing *
find_routing(const Question *question, Oid parent, PartitionDesc partitions)
{
	HeldSet *held = question->held;
	ListCell *cell;

	foreach (cell, held->routings)
		if (((Routing *) lfirst(cell))->parent == parent)
			return lfirst(cell);

	const bool *is_reached = route_values(question, partitions->nparts);
	MemoryContext caller = MemoryContextSwitchTo(held->context);
	Routing *routing = palloc0(offsetof(Routing, unreached) + partitions->nparts * sizeof(Oid));

	routing->parent = parent;
	for (int i = 0; i < partitions->nparts; i++)
		if (!is_reached[i])
			routing->unreached[routing->unreached_count++] = partitions->oids[i];
	qsort(routing->unreached, routing->unreached_count, sizeof(Oid), oid_cmp);
	held->routings = lappend(held->routings, routing);
	MemoryContextSwitchTo(caller);
	return routing;
}

/* Are the rows divided by this column, under the equality and order that the filter has? */
static bool
is_partitioned_by(PartitionKey key, AttrNumber column, const KeyCodec *codec)
{
	TypeCacheEntry *type =
		lookup_type_cache(codec->type, TYPECACHE_BTREE_OPFAMILY | TYPECACHE_HASH_OPFAMILY);

	if (key->partattrs[0] != column || type->hash_opf != codec->hash_family ||
		key->partcollation[0] != codec->collation)
		return false;

	/* PostgreSQL 15 hashes the padding of a bpchar whose collation is nondeterministic. */
	if (key->strategy == PARTITION_STRATEGY_HASH)
		return key->partnatts == 1 && key->partopfamily[0] == type->hash_opf &&
			   (!OidIsValid(codec->collation) || get_collation_isdeterministic(codec->collation));
	return key->partopfamily[0] == type->btree_opf;
}

/*
 * Attaching a partition checks only the latest rows, of it and of the default partition. An older
 * snapshot, such as a cursor's, may see others that the bounds exclude. The bounds are in pg_class.
 */
static bool
has_older_bounds(Oid partition, Snapshot snapshot)
{
	HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));

	if (!HeapTupleIsValid(row))
		return false;

	TransactionId writer = HeapTupleHeaderGetXmin(row->t_data);
	bool is_older =
		TransactionIdIsCurrentTransactionId(writer) ?
			!IsolationUsesXactSnapshot() && HeapTupleHeaderGetCmin(row->t_data) < snapshot->curcid :
			!XidInMVCCSnapshot(writer, snapshot);

	ReleaseSysCache(row);
	return is_older;
}

/* The default partition's bounds are those of all the others. */
static bool
default_has_older_bounds(PartitionDesc partitions, Snapshot snapshot)
{
	for (int i = 0; i < partitions->nparts; i++)
		if (!has_older_bounds(partitions->oids[i], snapshot))
			return false;
	return true;
}

static bool
child_may_match(Relation parent, Oid child, Question *question)
{
	PartitionDesc partitions = RelationGetPartitionDesc(parent, false);

	question->bounds = partitions->boundinfo;
	for (question->index = 0; question->index < partitions->nparts; question->index++)
		if (partitions->oids[question->index] == child)
		{
			if (question->index == question->bounds->default_index &&
				!default_has_older_bounds(partitions, question->snapshot))
				return true;
			if (question->key->strategy == PARTITION_STRATEGY_RANGE)
				return range_may_match(question);

			const Routing *routing = find_routing(question, RelationGetRelid(parent), partitions);

			return bsearch(&child, routing->unreached, routing->unreached_count, sizeof(Oid),
						   oid_cmp) == NULL;
		}
	return true;
}

bool
partition_may_match(List *lineage, AttrNumber column, HeldSet *held, const KeyCodec *codec,
					Snapshot snapshot)
{
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_sieve partitions", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(scratch);
	char *name = get_attname(linitial_oid(lineage), column, false);
	bool may_match = true;

	for (int level = 1; may_match && level < list_length(lineage); level++)
	{
		Oid child = list_nth_oid(lineage, level - 1);

		/* Nor do the bounds further up then hold for its rows. */
		if (!has_older_bounds(child, snapshot))
			break;

		Relation parent = table_open(list_nth_oid(lineage, level), AccessShareLock);
		Question question = {.key = RelationGetPartitionKey(parent),
							 .held = held,
							 .codec = codec,
							 .snapshot = snapshot};

		if (is_partitioned_by(question.key, get_attnum(RelationGetRelid(parent), name), codec))
			may_match = child_may_match(parent, child, &question);
		table_close(parent, NoLock);
	}
	MemoryContextSwitchTo(caller);
	MemoryContextDelete(scratch);
	return may_match;
}
