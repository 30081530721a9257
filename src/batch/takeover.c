#include "batch/takeover.h"

#include "executor/executor.h"
#include "executor/hashjoin.h"
#include "executor/nodeHash.h"
#include "utils/memutils.h"

#include "batch/expression.h"
#include "batch/join_table.h"

typedef enum Outcome
{
	NOT_ASKED,	 /* the join has asked for no probe row */
	ASKED_EARLY, /* before its build, which it skips if there is none */
	TAKEN,
	DECLINED,
} Outcome;

typedef struct StockJoin
{
	Link *link;
	Outcome outcome;
	ExecProcNodeMtd probe_function;
	TupleTableSlot *hidden_null_row;

	Bitmapset *input_columns;
	Stream *input; /* once open, the only way to the probe side's rows */
	int input_row;
	bool input_ended;
	TupleTableSlot *input_slot;
	MemoryContext input_row_memory;

	bool holds_first_row;
	TupleTableSlot *first_row;
} StockJoin;

/* A node's function gets no argument but the node. */
static StockJoin *intercepting;

static void
forget_table(void *link)
{
	((Link *) link)->table_is_current = false;
}

/* A rescan may keep the stock table, and then the copy serves again. */
static void
copy_table(Link *link)
{
	MemoryContext stock_memory = link->join->hj_HashTable->hashCxt;
	MemoryContextCallback *callback;
	MemoryContext caller;

	if (link->table_is_current)
		return;
	if (link->table_memory != NULL)
		MemoryContextDelete(link->table_memory);
	link->table_memory = AllocSetContextCreate(link->node->state->es_query_cxt, "sieve join table",
											   ALLOCSET_DEFAULT_SIZES);
	caller = MemoryContextSwitchTo(link->table_memory);
	link->table = join_table_copy(link->join, link->context);
	MemoryContextSwitchTo(caller);

	link->table_is_current = link->was_batched = true;
	callback = MemoryContextAlloc(stock_memory, sizeof(MemoryContextCallback));
	*callback = (MemoryContextCallback){.func = forget_table, .arg = link};
	MemoryContextRegisterResetCallback(stock_memory, callback);
}

/* Turns the probe side's batches back into rows. */
static TupleTableSlot *
feed_row(StockJoin *stock)
{
	Rows *rows = &stock->input->rows;
	TupleTableSlot *slot = stock->input_slot;
	MemoryContext caller;

	if (stock->input_row == rows->count)
	{
		stock->input_ended = stock->input_ended || !stock->input->next(stock->input);
		if (stock->input_ended)
			return NULL;
		stock->input_row = 0;
	}

	MemoryContextReset(stock->input_row_memory);
	caller = MemoryContextSwitchTo(stock->input_row_memory);
	ExecStoreAllNullTuple(slot);
	for (int column = -1; (column = bms_next_member(stock->input_columns, column)) >= 0;)
	{
		const Vector *vector = rows_column(rows, column);

		slot->tts_isnull[column] = vector_is_null(vector, stock->input_row);
		if (!slot->tts_isnull[column])
			slot->tts_values[column] = vector_datum(vector, stock->input_row);
	}
	MemoryContextSwitchTo(caller);
	stock->input_row++;
	return slot;
}

static void
restore_null_row(StockJoin *stock)
{
	if (stock->hidden_null_row != NULL)
		stock->link->join->hj_NullInnerTupleSlot = stock->hidden_null_row;
	stock->hidden_null_row = NULL;
}

static TupleTableSlot *intercept_probe(PlanState *probe_side);

static void
intercept(StockJoin *stock)
{
	PlanState *probe_side = stock->link->below->node;

	stock->probe_function = probe_side->ExecProcNode;
	probe_side->ExecProcNode = intercept_probe;
}

static TupleTableSlot *
intercept_probe(PlanState *probe_side)
{
	StockJoin *stock = intercepting;
	HashJoinTable table = stock->link->join->hj_HashTable;
	TupleTableSlot *row;

	restore_null_row(stock);
	if (table == NULL)
	{
		stock->outcome = ASKED_EARLY;
		return NULL;
	}

	if (stock->outcome != DECLINED && join_table_can_copy(table))
	{
		copy_table(stock->link);
		stock->outcome = TAKEN;

		/*
		 * Make the join end without leaving a shared table. If it left, a worker that starts
		 * later would find the join finished, and do none of the scan.
		 */
		if (table->parallel_state != NULL)
		{
			table->batches[0].done = true;
			table->curbatch = -1;
		}
		return NULL;
	}

	stock->outcome = DECLINED;
	probe_side->ExecProcNode = stock->probe_function;
	if (stock->input == NULL)
		return ExecProcNode(probe_side);
	row = feed_row(stock);
	intercept(stock);
	return row;
}

static TupleTableSlot *
run_intercepted(StockJoin *stock)
{
	PlanState *probe_side = stock->link->below->node;
	StockJoin *enclosing = intercepting;
	MemoryContext caller = MemoryContextSwitchTo(probe_side->state->es_query_cxt);
	TupleTableSlot *row;

	intercept(stock);
	intercepting = stock;
	PG_TRY();
	{
		row = ExecProcNode(stock->link->node);
	}
	PG_FINALLY();
	{
		intercepting = enclosing;
		if (probe_side->ExecProcNode == intercept_probe)
			probe_side->ExecProcNode = stock->probe_function;
	}
	PG_END_TRY();
	MemoryContextSwitchTo(caller);
	return row;
}

/* The probe side has a row, so the join must build without asking for one again. */
static void
build_now(StockJoin *stock)
{
	HashJoinState *join = stock->link->join;

	stock->input_slot = MakeSingleTupleTableSlot(
		CreateTupleDescCopy(ExecGetResultType(stock->link->below->node)), &TTSOpsVirtual);
	stock->input_row_memory =
		AllocSetContextCreate(CurrentMemoryContext, "sieve probe row", ALLOCSET_SMALL_SIZES);

	/* A join that keeps unmatched rows always asks. It knows itself by its row of NULLs. */
	stock->hidden_null_row = join->hj_NullInnerTupleSlot;
	join->hj_NullInnerTupleSlot = NULL;
	join->hj_OuterNotEmpty = true;
	stock->outcome = NOT_ASKED;
	stock->first_row = run_intercepted(stock);
	restore_null_row(stock);

	if (stock->outcome == NOT_ASKED && join_keeps_unmatched(join))
	{
		Assert(join->hj_HashTable->totalTuples == 0);
		copy_table(stock->link);
		stock->outcome = TAKEN;
	}
}

static TupleTableSlot *
fetch_stock_row(void *argument)
{
	StockJoin *stock = argument;

	if (stock->holds_first_row)
	{
		stock->holds_first_row = false;
		return stock->first_row;
	}
	return stock->input != NULL ? run_intercepted(stock) : ExecProcNode(stock->link->node);
}

Stream *
takeover_start(Takeover *takeover, Link *link, Bitmapset *columns)
{
	HashJoin *plan = (HashJoin *) link->join->js.ps.plan;
	List *uses = list_make4(plan->join.plan.targetlist, plan->hashclauses, plan->join.joinqual,
							plan->join.plan.qual);
	StockJoin *stock = palloc0(sizeof(StockJoin));

	stock->link = link;
	stock->first_row = run_intercepted(stock);
	stock->input_columns = expression_columns((Node *) uses, false, NULL);
	if (stock->outcome == ASKED_EARLY || stock->outcome == TAKEN)
		stock->input = chain_open(link->below, stock->input_columns);

	*takeover = (Takeover){.link = link, .input = stock->input};
	if (stock->outcome == ASKED_EARLY)
	{
		MemoryContext caller = MemoryContextSwitchTo(link->node->state->es_query_cxt);

		takeover->input_has_batch = stock->input->next(stock->input);
		MemoryContextSwitchTo(caller);
		if (takeover->input_has_batch)
			build_now(stock);
	}

	if (stock->outcome != TAKEN)
	{
		stock->holds_first_row = true;
		return slot_stream_open(ExecGetResultType(link->node), columns, true, fetch_stock_row,
								stock);
	}
	if (link->join->hj_HashTable->parallel_state != NULL)
		link->join->hj_HashTable->curbatch = 0;
	return NULL;
}

void
takeover_finish(Takeover *takeover)
{
	ExecHashTableDetachBatch(takeover->link->join->hj_HashTable);
}
