#include "scan/heap/backward.h"

#include "access/tableam.h"
#include "executor/executor.h"

typedef struct BackwardScan
{
	ExecProcNodeMtd forward_next;
	ItemPointerData position; /* of the last row read; invalid beyond either end */
	TableScanDesc range;	  /* NULL until the first backward fetch */
	ScanDirection direction;  /* that the range is for; NoMovement once it is used up */
} BackwardScan;

/* The range is what lies beyond the position. */
static void
turn(SieveScanState *scan, ScanDirection direction)
{
	BackwardScan *backward = scan->backward;
	EState *estate = scan->node.ss.ps.state;
	MemoryContext caller = MemoryContextSwitchTo(estate->es_query_cxt);
	ItemPointerData low;
	ItemPointerData high;

	ItemPointerSet(&low, 0, FirstOffsetNumber);
	ItemPointerSet(&high, MaxBlockNumber, MaxOffsetNumber);
	if (ItemPointerIsValid(&backward->position) && ScanDirectionIsForward(direction))
	{
		low = backward->position;
		ItemPointerInc(&low);
	}
	else if (ItemPointerIsValid(&backward->position))
	{
		high = backward->position;
		ItemPointerDec(&high);
	}

	cursor_stop(scan);
	if (backward->range == NULL)
		backward->range = table_beginscan_tidrange(scan->node.ss.ss_currentRelation,
												   estate->es_snapshot, &low, &high);
	else
		table_rescan_tidrange(backward->range, &low, &high);
	backward->direction = direction;
	MemoryContextSwitchTo(caller);
}

static void
note_position(SieveScanState *scan, bool has_row)
{
	if (has_row)
		scan->backward->position = scan->node.ss.ss_ScanTupleSlot->tts_tid;
	else
	{
		ItemPointerSetInvalid(&scan->backward->position);
		scan->backward->direction = NoMovementScanDirection;
	}
}

static TupleTableSlot *
next_in_range(ScanState *state)
{
	SieveScanState *scan = (SieveScanState *) state;
	ScanDirection direction = state->ps.state->es_direction;
	TupleTableSlot *slot = state->ss_ScanTupleSlot;
	bool has_row;

	if (direction != scan->backward->direction)
		turn(scan, direction);
	has_row = table_scan_getnextslot_tidrange(scan->backward->range, direction, slot);
	note_position(scan, has_row);
	return has_row ? slot : ExecClearTuple(slot);
}

static bool
passes_recheck(ScanState *state, TupleTableSlot *slot)
{
	return true;
}

static TupleTableSlot *
next_row(PlanState *state)
{
	SieveScanState *scan = (SieveScanState *) state;
	TupleTableSlot *row;

	if (scan->backward->range != NULL || ScanDirectionIsBackward(state->state->es_direction) ||
		state->state->es_epq_active != NULL)
		return ExecScan(&scan->node.ss, next_in_range, passes_recheck);
	row = scan->backward->forward_next(state);
	note_position(scan, !TupIsNull(row));
	return row;
}

void
backward_scan_begin(SieveScanState *scan)
{
	scan->backward = palloc0(sizeof(BackwardScan));
	scan->backward->forward_next = scan->node.ss.ps.ExecProcNode;
	scan->node.ss.ps.ExecProcNode = next_row;
	scan->blocks.starts_at_first_block = true;
	backward_scan_reset(scan);
}

void
backward_scan_reset(SieveScanState *scan)
{
	if (scan->backward == NULL)
		return;
	ExecClearTuple(scan->node.ss.ss_ScanTupleSlot);
	if (scan->backward->range != NULL)
		table_endscan(scan->backward->range);
	scan->backward->range = NULL;
	note_position(scan, false);
}
