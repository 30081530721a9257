#include "batch/join_table.h"

#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "executor/nodeHash.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "batch/expression.h"

/* Keeps every array of the copy within an ordinary allocation. */
#define MAX_ROWS (32 * 1024 * 1024)

typedef struct TupleWalk
{
	HashJoinTable stock;
	TupleTableSlot *slot;
	HashMemoryChunk chunk;
	size_t offset;
} TupleWalk;

/* Values passed by reference are numbered, so that grouping by them hashes each only once. */
typedef struct LoadedColumn
{
	VectorBuilder values;
	Coder *coder;
	uint32 *codes;
} LoadedColumn;

/* The rows in the order of the stock table. */
typedef struct Load
{
	MemoryContext table_memory;
	int capacity;
	int count;
	Bitmapset *payload;
	LoadedColumn *columns;

	int key_count;
	Expression **keys;
	ValueType *key_types;
	int64 *words; /* when the key is one word */
	uint32 *ids;
} Load;

bool
join_table_can_copy(HashJoinTable stock)
{
	Size bytes;

	if (stock->nbatch != 1 || stock->totalTuples > MAX_ROWS)
		return false;
	bytes = stock->parallel_state != NULL ? stock->batches[0].shared->size : stock->spaceUsed;
	return bytes <= get_hash_memory_limit();
}

static HashMemoryChunk
shared_chunk(HashJoinTable stock, dsa_pointer pointer)
{
	return DsaPointerIsValid(pointer) ? dsa_get_address(stock->area, pointer) : NULL;
}

static TupleTableSlot *
next_tuple(void *argument)
{
	TupleWalk *walk = argument;
	MinimalTuple tuple;

	while (walk->chunk != NULL && walk->offset >= walk->chunk->used)
	{
		CHECK_FOR_INTERRUPTS();
		walk->offset = 0;
		walk->chunk = walk->stock->parallel_state != NULL ?
						  shared_chunk(walk->stock, walk->chunk->next.shared) :
						  walk->chunk->next.unshared;
	}
	if (walk->chunk == NULL)
		return NULL;
	tuple = HJTUPLE_MINTUPLE(HASH_CHUNK_DATA(walk->chunk) + walk->offset);
	walk->offset += MAXALIGN(HJTUPLE_OVERHEAD + tuple->t_len);
	return ExecStoreMinimalTuple(tuple, walk->slot, false);
}

static Stream *
open_tuples(HashJoinState *join, Bitmapset *columns)
{
	TupleWalk *walk = palloc0(sizeof(TupleWalk));
	HashJoinTable stock = join->hj_HashTable;

	walk->stock = stock;
	walk->slot = join->hj_HashTupleSlot;
	walk->chunk = stock->parallel_state != NULL ?
					  shared_chunk(stock, stock->batches[0].shared->chunks) :
					  stock->chunks;
	return slot_stream_open(walk->slot->tts_tupleDescriptor, columns, false, next_tuple, walk);
}

static void
prepare_keys(Load *load, JoinTable *table, List *clauses, ExprContext *context)
{
	MemoryContext caller;

	load->key_count = list_length(clauses);
	load->keys = palloc(sizeof(Expression *) * load->key_count);
	load->key_types = palloc(sizeof(ValueType) * load->key_count);
	for (int i = 0; i < load->key_count; i++)
	{
		load->keys[i] =
			expression_compile(lsecond(list_nth_node(OpExpr, clauses, i)->args), context);
		load->key_types[i] = expression_type(load->keys[i]);
	}
	load->ids = palloc(sizeof(uint32) * load->capacity);
	if (load->key_count == 1 && load->key_types[0].by_value)
		load->words = palloc(sizeof(int64) * load->capacity);

	caller = MemoryContextSwitchTo(load->table_memory);
	table->coder = key_coder_create(load->key_types, load->key_count);
	MemoryContextSwitchTo(caller);
}

static void
prepare_columns(Load *load, TupleDesc description)
{
	load->columns = palloc0(sizeof(LoadedColumn) * description->natts);
	for (int index = -1; (index = bms_next_member(load->payload, index)) >= 0;)
	{
		LoadedColumn *column = &load->columns[index];
		ValueType type = value_type(TupleDescAttr(description, index)->atttypid);
		MemoryContext caller;

		if (value_type_is_flat(type))
		{
			vector_builder_start(&column->values, type, load->capacity, true);
			continue;
		}
		column->codes = palloc(sizeof(uint32) * load->capacity);
		caller = MemoryContextSwitchTo(load->table_memory);
		column->coder = coder_create(type);
		MemoryContextSwitchTo(caller);
	}
}

/* No key is NULL: these kinds of join leave such rows out of their table. */
static void
load_keys(Load *load, JoinTable *table, Rows *rows)
{
	MemoryContext caller = MemoryContextSwitchTo(rows->memory);
	Vector *keys = palloc(sizeof(Vector) * load->key_count);

	for (int i = 0; i < load->key_count; i++)
		keys[i] = expression_evaluate(load->keys[i], rows, rows);
	if (load->words != NULL)
		memcpy(load->words + load->count, keys[0].words, sizeof(int64) * rows->count);
	else
		key_coder_add(table->coder, keys, rows->count, load->ids + load->count);
	MemoryContextSwitchTo(caller);
}

static void
load_column(Load *load, LoadedColumn *column, const Vector *vector, int count)
{
	MemoryContext caller = MemoryContextSwitchTo(load->table_memory);

	if (column->coder != NULL)
		coder_add(column->coder, vector, count, column->codes + load->count);
	else
		vector_builder_add_vector(&column->values, vector, count);
	MemoryContextSwitchTo(caller);
}

static void
load_rows(Load *load, JoinTable *table, Stream *tuples)
{
	Rows *rows = &tuples->rows;

	while (tuples->next(tuples))
	{
		if (load->count + rows->count >= load->capacity)
			elog(ERROR, "hash table holds more rows than it counted");
		load_keys(load, table, rows);
		for (int index = -1; (index = bms_next_member(load->payload, index)) >= 0;)
			load_column(load, &load->columns[index], rows_column(rows, index), rows->count);
		load->count += rows->count;
	}
}

/* Returns the number of distinct keys. */
static uint32
finish_keys(Load *load, JoinTable *table)
{
	if (load->words != NULL)
		table->ranks = ranks_create(load->words, load->count, load->table_memory);
	if (table->ranks != NULL)
	{
		ranks_find(table->ranks, load->words, load->count, load->ids);
		return ranks_count(table->ranks);
	}
	for (int first = 0; load->words != NULL && first < load->count; first += BATCH_ROWS)
	{
		CHECK_FOR_INTERRUPTS();
		key_coder_add(table->coder, &(Vector){.words = load->words + first},
					  Min(BATCH_ROWS, load->count - first), load->ids + first);
	}
	return key_coder_count(table->coder);
}

/* Returns the loaded row for each row of the table. */
static uint32 *
order_by_key(Load *load, JoinTable *table, uint32 distinct, bool one_match_is_enough)
{
	uint32 *order = palloc(sizeof(uint32) * load->capacity);
	uint32 *starts;

	if (distinct == (uint32) load->count || one_match_is_enough)
	{
		for (int i = 0; i < load->count; i++)
			order[load->ids[i]] = i;
		table->rows.count = (int) distinct + 1;
		return order;
	}

	/* A counting sort: each entry first marks the end of its key's rows, then moves back. */
	starts = MemoryContextAllocZero(load->table_memory, sizeof(uint32) * (distinct + 2));
	for (int i = 0; i < load->count; i++)
		starts[load->ids[i]]++;
	for (uint32 id = 1, end = 1; id <= distinct + 1; id++)
		starts[id] = end += starts[id];
	for (int i = 0; i < load->count; i++)
		order[--starts[load->ids[i]]] = i;
	table->starts = starts;
	table->rows.count = load->count + 1;
	return order;
}

static Vector
loaded_vector(const LoadedColumn *column, int count)
{
	Vector vector = {.codes = column->codes};
	uint32 null_id;
	bool *nulls;

	if (column->coder == NULL)
		return vector_builder_finish(&column->values);
	vector.datums = coder_values(column->coder);
	vector.dictionary_size = coder_count(column->coder) + 1;
	vector.dictionary_id = vector_new_dictionary_id();
	null_id = coder_null_id(column->coder);
	if (null_id == 0)
		return vector;

	vector.nulls = nulls = palloc(count);
	for (int i = 0; i < count; i++)
		nulls[i] = column->codes[i] == null_id;
	return vector;
}

static void
finish_columns(Load *load, JoinTable *table, uint32 *order, bool needs_null_row)
{
	static const Datum no_datum;
	static const bool is_null = true;
	Vector null_vector = {.datums = &no_datum, .nulls = &is_null};

	order[0] = needs_null_row ? load->count : 0;
	for (int index = -1; (index = bms_next_member(load->payload, index)) >= 0;)
	{
		Vector vector;
		MemoryContext caller;

		CHECK_FOR_INTERRUPTS();
		if (needs_null_row)
			load_column(load, &load->columns[index], &null_vector, 1);
		vector = loaded_vector(&load->columns[index], load->count + needs_null_row);
		caller = MemoryContextSwitchTo(load->table_memory);
		table->rows.columns[index] = vector_gather(&vector, order, table->rows.count);
		table->rows.known[index] = true;
		MemoryContextSwitchTo(caller);
	}
}

JoinTable *
join_table_copy(HashJoinState *join, ExprContext *context)
{
	HashJoin *plan = (HashJoin *) join->js.ps.plan;
	TupleDesc description = join->hj_HashTupleSlot->tts_tupleDescriptor;
	JoinTable *table = palloc0(sizeof(JoinTable));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "sieve join load", ALLOCSET_DEFAULT_SIZES);
	Load load = {.capacity = (int) join->hj_HashTable->totalTuples + 1};
	JoinType kind = join->js.jointype;
	Node *uses;
	uint32 *order;

	rows_init(&table->rows, description->natts, NULL);
	load.table_memory = MemoryContextSwitchTo(scratch);
	uses =
		(Node *) list_make3(plan->join.plan.targetlist, plan->join.joinqual, plan->join.plan.qual);
	load.payload = expression_columns(uses, true, NULL);
	prepare_keys(&load, table, plan->hashclauses, context);
	prepare_columns(&load, description);

	load_rows(&load, table,
			  open_tuples(join, expression_columns((Node *) plan->hashclauses, true,
												   bms_copy(load.payload))));
	order = order_by_key(&load, table, finish_keys(&load, table),
						 kind == JOIN_SEMI || kind == JOIN_ANTI);
	if (load.count > 0 || join_keeps_unmatched(join))
		finish_columns(&load, table, order, join_keeps_unmatched(join));

	MemoryContextSwitchTo(load.table_memory);
	MemoryContextDelete(scratch);
	return table;
}

void
join_table_find(JoinTable *table, const Vector *keys, int count, uint32 *ids)
{
	if (table->ranks == NULL)
	{
		key_coder_find(table->coder, keys, count, ids);
		return;
	}
	ranks_find(table->ranks, keys->words, count, ids);
	for (int i = 0; keys->nulls != NULL && i < count; i++)
		ids[i] = keys->nulls[i] ? 0 : ids[i];
}
