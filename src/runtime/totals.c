#include "runtime/totals.h"

#include "access/htup_details.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "port/atomics.h"
#include "storage/ipc.h"
#include "storage/lwlock.h"
#include "storage/shmem.h"

#include "pg/compat.h"

#define TOTALS_SIZE (SERVER_TOTALS * sizeof(pg_atomic_uint64))

static shmem_request_hook_type next_request_hook;
static shmem_startup_hook_type next_startup_hook;
static pg_atomic_uint64 *counters;

PG_FUNCTION_INFO_V1(sieve_server_totals);

static void
request_memory(void)
{
	if (next_request_hook != NULL)
		next_request_hook();
	RequestAddinShmemSpace(TOTALS_SIZE);
}

static void
attach_memory(void)
{
	bool exists;

	if (next_startup_hook != NULL)
		next_startup_hook();
	LWLockAcquire(AddinShmemInitLock, LW_EXCLUSIVE);
	counters = ShmemInitStruct("pg_sieve totals", TOTALS_SIZE, &exists);
	for (int i = 0; i < SERVER_TOTALS && !exists; i++)
		pg_atomic_init_u64(&counters[i], 0);
	LWLockRelease(AddinShmemInitLock);
}

void
totals_init(void)
{
	if (!process_shared_preload_libraries_in_progress)
		return;
	next_request_hook = shmem_request_hook;
	shmem_request_hook = request_memory;
	next_startup_hook = shmem_startup_hook;
	shmem_startup_hook = attach_memory;
}

void
totals_add(ServerTotal total, int64 amount)
{
	if (counters != NULL && amount != 0)
		pg_atomic_fetch_add_u64(&counters[total], amount);
}

Datum
sieve_server_totals(PG_FUNCTION_ARGS)
{
	Datum values[SERVER_TOTALS];
	bool nulls[SERVER_TOTALS] = {0};
	TupleDesc row_type;

	if (counters == NULL)
		ereport(ERROR, (errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
						errmsg("pg_sieve keeps no totals for this server"),
						errhint("Add pg_sieve to shared_preload_libraries, and restart.")));
	if (get_call_result_type(fcinfo, NULL, &row_type) != TYPEFUNC_COMPOSITE ||
		row_type->natts > SERVER_TOTALS)
		elog(ERROR, "sieve.server_totals() has an unexpected return type");
	for (int i = 0; i < SERVER_TOTALS; i++)
		values[i] = Int64GetDatum((int64) pg_atomic_read_u64(&counters[i]));
	PG_RETURN_DATUM(HeapTupleGetDatum(heap_form_tuple(row_type, values, nulls)));
}
