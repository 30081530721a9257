#include "runtime/top.h"

#include "executor/executor.h"
#include "lib/binaryheap.h"
#include "nodes/nodeFuncs.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/sortsupport.h"

#include "pg/compat.h"
#include "runtime/nodes.h"

/* The Sort keeps and compares the same keys, so long ones would cost as much again. */
#define LONGEST_KEY 1024

struct TopKeys
{
	PlanState *node;
	ExprState *count;
	ExprState *offset;
	Oid sort_operator;
	SortSupportData order;
	TopBound bound;
	uint64 last_version;

	bool started;
	MemoryContext memory;
	binaryheap *best; /* the worst of them first; NULL if they are of no use */
	int64 rows_seen;
};

typedef struct SieveTopState
{
	CustomScanState node;
	AttrNumber column;
	TopKeys *keys;
} SieveTopState;

TopKeys *
top_keys_create(PlanState *node, const TopSpec *spec)
{
	TopKeys *top = palloc0(sizeof(TopKeys));
	TargetEntry *key = list_nth(node->plan->targetlist, spec->column - 1);

	if (spec->param >= 0)
		node->state->es_param_exec_vals[spec->param].value = PointerGetDatum(&top->bound);
	top->node = node;
	top->count = ExecInitExpr(spec->count, node);
	top->offset = ExecInitExpr(spec->offset, node);
	top->memory =
		AllocSetContextCreate(CurrentMemoryContext, "sieve top keys", ALLOCSET_DEFAULT_SIZES);
	get_typlenbyval(exprType((Node *) key->expr), &top->bound.length, &top->bound.by_value);
	top->order.ssup_cxt = CurrentMemoryContext;
	top->order.ssup_collation = spec->collation;
	top->order.ssup_nulls_first = spec->nulls_first;
	top->sort_operator = spec->sort_operator;
	return top;
}

static int
compare_keys(Datum a, Datum b, void *order)
{
	return ApplySortComparator(a, false, b, false, order);
}

static int64
evaluate_limit(TopKeys *top, ExprState *expression, int64 if_null)
{
	bool is_null = true;
	Datum value = 0;

	if (expression != NULL)
		value = ExecEvalExprSwitchContext(expression, top->node->ps_ExprContext, &is_null);
	return is_null ? if_null : DatumGetInt64(value);
}

bool
top_keys_are_useful(TopKeys *top)
{
	if (unlikely(!top->started))
	{
		MemoryContext caller = MemoryContextSwitchTo(top->memory);
		int64 count = evaluate_limit(top, top->count, PG_INT64_MAX);
		int64 offset = evaluate_limit(top, top->offset, 0);

		/* This fails if collations conflict, and a Sort that never runs does not. */
		if (top->order.comparator == NULL)
			PrepareSortSupportFromOrderingOp(top->sort_operator, &top->order);
		top->started = true;
		if (count > 0 && offset >= 0 && count <= TOP_MAX_ROWS - offset)
			top->best = binaryheap_allocate((int) (count + offset), compare_keys, &top->order);
		MemoryContextSwitchTo(caller);
	}
	return top->best != NULL;
}

static bool
is_long(const TopKeys *top, Datum key)
{
	const char *value = DatumGetPointer(key);

	return top->bound.length == -1 && (VARATT_IS_EXTERNAL(value) || VARATT_IS_COMPRESSED(value) ||
									   VARSIZE_ANY(value) > LONGEST_KEY);
}

/* Returns whether the key is among the best. */
static bool
keep_key(TopKeys *top, Datum key)
{
	bool is_full = top->best->bh_size == top->best->bh_space;
	Datum worst = is_full ? binaryheap_first(top->best) : 0;
	MemoryContext caller;

	if (is_full && compare_keys(key, worst, &top->order) >= 0)
		return false;
	caller = MemoryContextSwitchTo(top->memory);
	if (top->bound.length == -1)
		key = PointerGetDatum(PG_DETOAST_DATUM_COPY(key));
	else
		key = datumCopy(key, top->bound.by_value, top->bound.length);
	MemoryContextSwitchTo(caller);

	if (!is_full)
	{
		binaryheap_add(top->best, key);
		return true;
	}
	binaryheap_replace_first(top->best, key);
	if (!top->bound.by_value)
		pfree(DatumGetPointer(worst));
	return true;
}

/*
 * A NULL or a long key is not counted, which can only loosen the bound. The bound waits until the
 * Sort has turned to a heap, which ignores worse rows, so that it breaks ties as it would have
 * without us.
 */
void
top_keys_offer(TopKeys *top, Datum key, bool is_null)
{
	bool improved = !is_null && !is_long(top, key) && keep_key(top, key);

	if (++top->rows_seen > 2 * (int64) top->best->bh_space &&
		top->best->bh_size == top->best->bh_space && (improved || top->bound.version == 0))
	{
		top->bound.value = binaryheap_first(top->best);
		top->bound.version = ++top->last_version;
	}
}

bool
top_keys_admit(TopKeys *top, Datum key, bool is_null)
{
	return top->bound.version == 0 || (!is_null && is_long(top, key)) ||
		   ApplySortComparator(key, is_null, top->bound.value, false, &top->order) <= 0;
}

const TopBound *
top_keys_bound(const TopKeys *top)
{
	return &top->bound;
}

void
top_keys_reset(TopKeys *top)
{
	MemoryContextReset(top->memory);
	top->started = false;
	top->best = NULL;
	top->rows_seen = 0;
	top->bound.version = 0;
}

static TupleTableSlot *
top_next(CustomScanState *node)
{
	SieveTopState *top = (SieveTopState *) node;
	TupleTableSlot *slot = ExecProcNode(outerPlanState(node));

	if (!TupIsNull(slot) && top_keys_are_useful(top->keys))
	{
		bool is_null;
		Datum key = slot_getattr(slot, top->column, &is_null);

		top_keys_offer(top->keys, key, is_null);
	}
	return slot;
}

static void
top_begin(CustomScanState *node, EState *estate, int eflags)
{
	SieveTopState *top = (SieveTopState *) node;
	TopSpec *spec = top_spec_unpack(((CustomScan *) node->ss.ps.plan)->custom_private);

	top->column = spec->column;
	top->keys = top_keys_create(&node->ss.ps, spec);
	pass_through_begin(node, estate, eflags);
}

static void
top_rescan(CustomScanState *node)
{
	top_keys_reset(((SieveTopState *) node)->keys);
	pass_through_rescan(node);
}

static const CustomExecMethods top_exec_methods = {
	.CustomName = "SieveTop",
	.BeginCustomScan = top_begin,
	.ExecCustomScan = top_next,
	.EndCustomScan = pass_through_end,
	.ReScanCustomScan = top_rescan,
};

static Node *
top_create(CustomScan *plan)
{
	return custom_state_create(sizeof(SieveTopState), &top_exec_methods);
}

const CustomScanMethods sieve_top_methods = {"SieveTop", top_create};
