#include "heap/page.h"

#include "port/pg_bitutils.h"
#include "storage/bufmgr.h"

bool
page_rows_load(PageRows *page, TableScanDesc scan, bool prefetch)
{
	HeapScanDesc heap = (HeapScanDesc) scan;
	Page contents;

	page->count = page->visible_count = 0;
	if (!table_scan_getnextslot(scan, ForwardScanDirection, page->pin))
		return false;

	/* The heap has judged the whole page's visibility; its next fetch is to leave the page. */
	page->buffer = heap->rs_cbuf;
	page->block = heap->rs_cblock;
	page->count = page->visible_count = (int) heap->rs_ntuples;
	heap->rs_cindex = heap->rs_ntuples - 1;

	contents = BufferGetPage(page->buffer);
	for (int i = 0; i < page->count; i++)
	{
		OffsetNumber offset = heap->rs_vistuples[i];
		char *tuple = (char *) PageGetItem(contents, PageGetItemId(contents, offset));

		page->offsets[i] = offset;
		page->tuples[i] = (HeapTupleHeader) tuple;
		page->places[i] = (uint16) i;
		if (prefetch)
		{
			__builtin_prefetch(tuple + offsetof(HeapTupleHeaderData, t_infomask2));
			__builtin_prefetch(tuple + 64);
		}
	}
	return true;
}

void
page_rows_keep(PageRows *page, const uint64 *matches)
{
	int kept = 0;

	for (int first = 0; first < page->count; first += 64)
		for (uint64 word = matches[first / 64]; word != 0; word &= word - 1)
		{
			int row = first + pg_rightmost_one_pos64(word);

			page->tuples[kept] = page->tuples[row];
			page->places[kept++] = page->places[row];
		}
	page->count = kept;
}

static void
encode_keys(const KeyCodec *codec, const Datum *values, const bool *nulls, int count, int64 *keys)
{
	if (codec->encoding == KEY_INT32)
		for (int i = 0; i < count; i++)
			keys[i] = DatumGetInt32(values[i]);
	else
		for (int i = 0; i < count; i++)
			keys[i] = nulls[i] ? 0 : key_encode(codec, values[i]);
}

void
page_rows_filter(PageRows *page, const HeapLayout *layout, ScanFilter *filter)
{
	Datum values[MaxHeapTuplesPerPage];
	bool nulls[MaxHeapTuplesPerPage];
	int64 keys[MaxHeapTuplesPerPage];
	int64 more_keys[MaxHeapTuplesPerPage];
	uint64 matches[PAGE_MATCH_WORDS];
	int count = page->count;
	bool has_nulls = false;

	memset(nulls, 0, count);
	for (int key = 0; key < filter->key_count; key++)
	{
		has_nulls |=
			heap_fetch_column(layout, filter->columns[key], page->tuples, count, values, nulls);
		encode_keys(&filter->codecs[key], values, nulls, count, key == 0 ? keys : more_keys);
		for (int i = 0; key > 0 && i < count; i++)
			keys[i] = filter_combine_keys(keys[i], more_keys[i]);
	}

	filter_probe64(key_set_filter(filter->set), keys, count, (uint64_t *) matches);
	for (int i = 0; has_nulls && i < count; i++)
		matches[i / 64] &= ~((uint64) nulls[i] << (i % 64));
	page_rows_keep(page, matches);
	scan_filter_tested(filter, count, page->count);
}

void
page_rows_bound(PageRows *page, const HeapLayout *layout, const ScanBound *bound, FmgrInfo *compare)
{
	Datum values[MaxHeapTuplesPerPage];
	bool nulls[MaxHeapTuplesPerPage];
	uint64 matches[PAGE_MATCH_WORDS] = {0};

	memset(nulls, 0, page->count);
	heap_fetch_column(layout, bound->column, page->tuples, page->count, values, nulls);
	for (int i = 0; i < page->count; i++)
	{
		bool keep =
			nulls[i] ?
				bound->keeps_nulls :
				DatumGetBool(FunctionCall2Coll(compare, bound->collation, values[i], bound->value));

		matches[i / 64] |= (uint64) keep << (i % 64);
	}
	page_rows_keep(page, matches);
}
