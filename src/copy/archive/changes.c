#include "postgres.h"

#include "access/heapam.h"
#include "access/visibilitymap.h"
#include "miscadmin.h"
#include "storage/bufmgr.h"
#include "utils/guc.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"

#include "copy/archive/changes.h"

bool
changes_can_be_found(Relation table)
{
	/* Up to version 16, this setting lets rows be pruned that a snapshot still sees. */
	const char *threshold = GetConfigOption("old_snapshot_threshold", true, false);

	return table->rd_tableam == GetHeapamTableAmRoutine() &&
		   (threshold == NULL || strcmp(threshold, "-1") == 0);
}

static bool
page_differs(Relation table, Buffer buffer, Snapshot then, Snapshot now)
{
	Page page = BufferGetPage(buffer);
	OffsetNumber last = PageGetMaxOffsetNumber(page);

	for (OffsetNumber i = FirstOffsetNumber; i <= last; i++)
	{
		ItemId item = PageGetItemId(page, i);

		if (!ItemIdIsNormal(item))
			continue;

		HeapTupleData row = {.t_len = ItemIdGetLength(item),
							 .t_tableOid = RelationGetRelid(table),
							 .t_data = (HeapTupleHeader) PageGetItem(page, item)};

		ItemPointerSet(&row.t_self, BufferGetBlockNumber(buffer), i);
		if (HeapTupleSatisfiesVisibility(&row, then, buffer) !=
			HeapTupleSatisfiesVisibility(&row, now, buffer))
			return true;
	}
	return false;
}

/* Queries wait for this. It skips the pages that all snapshots agree on: most, in a cold table. */
bool
table_changed_since(Relation table, Snapshot snapshot)
{
	Snapshot now = RegisterSnapshot(GetLatestSnapshot());
	BufferAccessStrategy strategy = GetAccessStrategy(BAS_BULKREAD);
	BlockNumber block_count = RelationGetNumberOfBlocks(table);
	Buffer map = InvalidBuffer;
	bool differs = false;

	for (BlockNumber block = 0; block < block_count && !differs; block++)
	{
		CHECK_FOR_INTERRUPTS();
		if (VM_ALL_VISIBLE(table, block, &map))
			continue;

		Buffer buffer = ReadBufferExtended(table, MAIN_FORKNUM, block, RBM_NORMAL, strategy);

		LockBuffer(buffer, BUFFER_LOCK_SHARE);
		differs = page_differs(table, buffer, snapshot, now);
		UnlockReleaseBuffer(buffer);
	}
	if (BufferIsValid(map))
		ReleaseBuffer(map);
	FreeAccessStrategy(strategy);
	UnregisterSnapshot(now);
	return differs;
}
