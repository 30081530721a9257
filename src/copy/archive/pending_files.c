#include "postgres.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#include "copy/archive/pending_files.h"

typedef struct PendingFile
{
	Store *store;
	const char *path;
	SubTransactionId subtransaction;
} PendingFile;

static List *pending_files; /* in the transaction's memory, oldest first */

void
pending_file_remove(void)
{
	const PendingFile *file = llast(pending_files);

	store_remove_file(file->store, file->path);
	pending_files = list_delete_last(pending_files);
}

/* No error may leave a rollback. */
static void
remove_or_warn(void)
{
	const PendingFile *file = llast(pending_files);
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	uint32 holdoff = InterruptHoldoffCount; /* which an error sets to zero */

	PG_TRY();
	{
		pending_file_remove();
	}
	PG_CATCH();
	{
		InterruptHoldoffCount = holdoff;
		MemoryContextSwitchTo(TopTransactionContext);

		const ErrorData *error = CopyErrorData();

		FlushErrorState();
		pending_files = list_delete_last(pending_files);
		ereport(WARNING, (errcode(error->sqlerrcode),
						  errmsg("file \"%s\" is left behind by the rollback", file->path),
						  errdetail_internal("%s", error->message)));
	}
	PG_END_TRY();
	MemoryContextSwitchTo(outer);
}

static void
end_subtransaction(SubXactEvent event, SubTransactionId own, SubTransactionId parent,
				   void *argument)
{
	while (event == SUBXACT_EVENT_ABORT_SUB && pending_files != NIL &&
		   ((PendingFile *) llast(pending_files))->subtransaction >= own)
		remove_or_warn();
}

static void
end_transaction(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_PRE_PREPARE && pending_files != NIL)
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot PREPARE a transaction that has archived a table")));
	while (event == XACT_EVENT_ABORT && pending_files != NIL)
		remove_or_warn();
	if (event == XACT_EVENT_COMMIT)
		pending_files = NIL;
}

void
pending_file_add(Store *store, const char *path)
{
	static bool has_callbacks;
	MemoryContext outer = MemoryContextSwitchTo(TopTransactionContext);
	PendingFile *file = palloc(sizeof(PendingFile));

	if (!has_callbacks)
	{
		RegisterXactCallback(end_transaction, NULL);
		RegisterSubXactCallback(end_subtransaction, NULL);
		has_callbacks = true;
	}
	*file = (PendingFile){store, path, GetCurrentSubTransactionId()};
	pending_files = lappend(pending_files, file);
	MemoryContextSwitchTo(outer);
}
