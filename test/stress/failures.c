/*
 * Linked into a test build of the extension with --wrap, to fail its calls for memory.
 *
 * With failure.place = N, the first call from the Nth distinct place fails, once: in the leader,
 * or with failure.in_workers in each worker. A place is a function and its nearest callers.
 */
#include "postgres.h"

#include <execinfo.h>

#include "access/parallel.h"
#include "storage/dsm.h"
#include "utils/dsa.h"
#include "utils/guc.h"

#define FRAMES 4
#define MAX_PLACES 10000

static int failing_place;
static bool fails_in_workers;
static uintptr_t places[MAX_PLACES];
static int place_count;

static bool
is_new_place(void)
{
	void *frames[FRAMES];
	int depth = backtrace(frames, FRAMES);
	uintptr_t place = 0;

	for (int i = 0; i < depth; i++)
		place = place * 1000003 + (uintptr_t) frames[i];
	for (int i = 0; i < place_count; i++)
	{
		if (places[i] == place)
			return false;
	}
	places[place_count++] = place;
	return true;
}

/* Raises the server's error, unless the caller asked to be told instead. */
static bool
fails(bool may_return)
{
	if (place_count >= failing_place || fails_in_workers != IsParallelWorker() || !is_new_place() ||
		place_count < failing_place)
		return false;
	ereport(may_return ? WARNING : ERROR,
			(errcode(ERRCODE_OUT_OF_MEMORY), errmsg("injected failure"), errbacktrace()));
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*) */
#define WRAP(type, name, parameters, arguments, may_return)                                        \
	extern type __real_##name parameters;                                                          \
	extern type __wrap_##name parameters;                                                          \
	type __wrap_##name parameters                                                                  \
	{                                                                                              \
		return fails(may_return) ? (type) 0 : __real_##name arguments;                             \
	}

WRAP(void *, palloc, (Size size), (size), false)
WRAP(void *, palloc0, (Size size), (size), false)
WRAP(void *, palloc_extended, (Size size, int flags), (size, flags),
	 (flags & MCXT_ALLOC_NO_OOM) != 0)
WRAP(void *, repalloc, (void *old, Size size), (old, size), false)
WRAP(void *, repalloc_huge, (void *old, Size size), (old, size), false)
WRAP(void *, MemoryContextAlloc, (MemoryContext in, Size size), (in, size), false)
WRAP(void *, MemoryContextAllocZero, (MemoryContext in, Size size), (in, size), false)
WRAP(void *, MemoryContextAllocHuge, (MemoryContext in, Size size), (in, size), false)
WRAP(void *, MemoryContextAllocExtended, (MemoryContext in, Size size, int flags),
	 (in, size, flags), (flags & MCXT_ALLOC_NO_OOM) != 0)
WRAP(MemoryContext, AllocSetContextCreateInternal,
	 (MemoryContext parent, const char *name, Size least, Size first, Size most),
	 (parent, name, least, first, most), false)
WRAP(dsm_segment *, dsm_create, (Size size, int flags), (size, flags),
	 (flags & DSM_CREATE_NULL_IF_MAXSEGMENTS) != 0)
WRAP(dsm_segment *, dsm_attach, (dsm_handle handle), (handle), false)
WRAP(dsa_pointer, dsa_allocate_extended, (dsa_area * area, size_t size, int flags),
	 (area, size, flags), (flags & DSA_ALLOC_NO_OOM) != 0)

static void
forget_places(int place, void *extra)
{
	place_count = 0;
}

extern void __real_settings_init(void);
extern void __wrap_settings_init(void);

void
__wrap_settings_init(void)
{
	__real_settings_init();
	DefineCustomIntVariable("failure.place", "Selects the call for memory that fails.", NULL,
							&failing_place, 0, 0, MAX_PLACES, PGC_SUSET, 0, NULL, forget_places,
							NULL);
	DefineCustomBoolVariable("failure.in_workers", "Fails workers instead of the leader.", NULL,
							 &fails_in_workers, false, PGC_SUSET, 0, NULL, NULL, NULL);
}
/* NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*) */
