#include "scan/heap/scan.h"

#include "postgres.h"

#include "utils/lsyscache.h"

#include "runtime/nodes.h"
#include "scan/heap/backward.h"
#include "scan/heap/conditions.h"
#include "scan/heap/cursor.h"

/* The executor has compiled the node's expressions for a virtual slot. */
static void
use_buffer_slot(CustomScanState *node, EState *estate, List *clauses)
{
	ScanState *scan = &node->ss;

	ExecInitScanTupleSlot(estate, scan, RelationGetDescr(scan->ss_currentRelation),
						  &TTSOpsBufferHeapTuple);
	scan->ps.subPlan = NIL;
	ExecAssignScanProjectionInfo(scan);
	scan->ps.qual = ExecInitQual(clauses, &scan->ps);
}

static void
scan_begin(CustomScanState *node, EState *estate, int eflags)
{
	SieveScanState *scan = (SieveScanState *) node;
	CustomScan *plan = (CustomScan *) node->ss.ps.plan;
	Relation table = node->ss.ss_currentRelation;
	bool may_go_by_rows = (eflags & EXEC_FLAG_BACKWARD) != 0 || estate->es_epq_active != NULL;
	List *other_clauses;

	scan->tests = heap_tests_create(plan->scan.plan.qual, &other_clauses);
	/* Rows that are fetched backward, or rechecked, do not meet the tests. */
	if (may_go_by_rows)
		other_clauses = plan->scan.plan.qual;
	use_buffer_slot(node, estate, other_clauses);
	node->ss.ps.ExecProcNode = cursor_next_row;
	scan->consumer = (Consumer *) scan_filters_create(&node->ss, plan->custom_private);
	scan->vector_qual = vector_qual_create(&node->ss, other_clauses, cursor_qual_rows(scan),
										   &scan->consumer->filters);
	block_source_init(&scan->blocks, &node->ss, &scan->consumer->filters,
					  scan->consumer->spec->brin_index);
	if (scan->consumer->bound.column > 0)
		fmgr_info(get_opcode(scan->consumer->bound.operator), &scan->bound_comparison);
	scan->tuple.t_tableOid = RelationGetRelid(table);
	if (may_go_by_rows)
		backward_scan_begin(scan);
}

static void
scan_rescan(CustomScanState *node)
{
	SieveScanState *scan = (SieveScanState *) node;

	backward_scan_reset(scan);
	scan->is_repeated |= scan->pages_read > 0;
	cursor_stop(scan);
	scan->pages_read = 0;
	vector_qual_rescan(scan->vector_qual);
	block_source_rescan(&scan->blocks);
	scan_filters_rescan(&scan->consumer->filters);
	ExecScanReScan(&node->ss);
}

static void
scan_end(CustomScanState *node)
{
	SieveScanState *scan = (SieveScanState *) node;

	backward_scan_reset(scan);
	cursor_stop(scan);
	block_source_end(&scan->blocks);
	scan_filters_end(&scan->consumer->filters);
}

static Size
scan_estimate_dsm(CustomScanState *node, ParallelContext *context)
{
	return block_source_shared_size(&((SieveScanState *) node)->blocks);
}

static void
scan_initialize_dsm(CustomScanState *node, ParallelContext *context, void *shared)
{
	block_source_share(&((SieveScanState *) node)->blocks, shared);
}

static void
scan_reinitialize_dsm(CustomScanState *node, ParallelContext *context, void *shared)
{
	block_source_reset_shared(&((SieveScanState *) node)->blocks);
}

static void
scan_initialize_worker(CustomScanState *node, shm_toc *toc, void *shared)
{
	((SieveScanState *) node)->blocks.shared = shared;
}

static void
scan_explain(CustomScanState *node, List *ancestors, ExplainState *es)
{
	Consumer *consumer = ((SieveScanState *) node)->consumer;

	scan_filters_explain(&consumer->filters, ancestors, es);
	if (!OidIsValid(consumer->spec->brin_index))
		return;
	ExplainPropertyText("BRIN Index", get_rel_name(consumer->spec->brin_index), es);
	if (es->analyze)
		ExplainPropertyInteger("Blocks Skipped", NULL,
							   scan_filters_total(&consumer->filters, COUNT_BLOCKS_SKIPPED), es);
}

static const CustomExecMethods scan_exec_methods = {
	.CustomName = "SieveScan",
	.BeginCustomScan = scan_begin,
	.EndCustomScan = scan_end,
	.ReScanCustomScan = scan_rescan,
	.EstimateDSMCustomScan = scan_estimate_dsm,
	.InitializeDSMCustomScan = scan_initialize_dsm,
	.ReInitializeDSMCustomScan = scan_reinitialize_dsm,
	.InitializeWorkerCustomScan = scan_initialize_worker,
	.ExplainCustomScan = scan_explain,
};

static Node *
scan_create(CustomScan *plan)
{
	return custom_state_create(sizeof(SieveScanState), &scan_exec_methods);
}

const CustomScanMethods sieve_scan_methods = {"SieveScan", scan_create};

void
heap_init(void)
{
	RegisterCustomScanMethods(&sieve_scan_methods);
	batch_provider_register(heap_source_open);
}
