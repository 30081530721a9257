#include "engine/sort/runs.h"

#include "lib/binaryheap.h"
#include "miscadmin.h"
#include "utils/memutils.h"

#define RUN_BLOCK_SIZE (32 * 1024)
#define FEWEST_MERGED 4

typedef struct RunReader
{
	SortedRun rest;
	RowBlock *block;
	uint8 *row;
} RunReader;

typedef struct RunMerge
{
	MemoryContext memory;
	MemoryContext scratch;
	binaryheap *heap;
	bool first_is_spent; /* its block is kept while the caller has rows of it */
} RunMerge;

static void
prepare(Runs *self)
{
	if (self->memory != NULL)
		return;
	self->memory =
		AllocSetContextCreate(self->team->region.owner, "pg_sieve runs", ALLOCSET_SMALL_SIZES);
	self->files = MemoryContextAllocZero(self->memory, self->team->size * sizeof(File));
	self->block = block_init(MemoryContextAlloc(self->memory, RUN_BLOCK_SIZE), RUN_BLOCK_SIZE);
}

static File
file_of(Runs *self, int member)
{
	SpillName name = {self->name.node, self->name.stream, member};

	if (self->files[member] == 0)
		self->files[member] = member == self->team->member ?
								  spill_file_create(self->team->files, name) :
								  spill_file_open(self->team->files, name);
	return self->files[member];
}

static void
write_bytes(Runs *self, SortedRun *run, void *bytes, Size size)
{
	spill_file_write(file_of(self, run->member), self->file_size, bytes, size);
	run->end = self->file_size += size;
	__atomic_fetch_add(&self->usage->bytes_spilled, size, __ATOMIC_RELAXED);
}

static void
flush_block(Runs *self, SortedRun *run)
{
	if (self->block->count > 0)
		write_bytes(self, run, self->block, self->block->used);
	block_init(self->block, RUN_BLOCK_SIZE);
}

static SortedRun
start_run(const Runs *self)
{
	return (SortedRun){self->file_size, self->file_size, RUN_BLOCK_SIZE, self->team->member};
}

static void
extend_run(Runs *self, SortedRun *run, uint8 *const *rows, int count)
{
	for (int i = 0; i < count; i++)
	{
		uint32 size = row_size(self->order->layout, rows[i]);
		RowBlock alone = {.used = sizeof(RowBlock) + size, .count = 1};

		if (self->block->size - self->block->used < size)
			flush_block(self, run);
		if (alone.used <= RUN_BLOCK_SIZE)
		{
			row_copy(block_reserve(self->block, size), rows[i], size);
			continue;
		}
		write_bytes(self, run, &alone, sizeof(alone));
		write_bytes(self, run, rows[i], size);
		run->largest_block = Max(run->largest_block, alone.used);
	}
}

void
runs_adopt(Runs *self, const SortedRun *run)
{
	prepare(self);

	MemoryContext caller = MemoryContextSwitchTo(self->memory);

	Assert(run->start < run->end);
	self->runs = lappend(self->runs, memcpy(palloc(sizeof(SortedRun)), run, sizeof(SortedRun)));
	MemoryContextSwitchTo(caller);
}

void
runs_write(Runs *self, uint8 *const *rows, int count)
{
	SortedRun run = start_run(self);

	if (count == 0)
		return;
	prepare(self);
	extend_run(self, &run, rows, count);
	flush_block(self, &run);
	runs_adopt(self, &run);
}

static void
read_block(Runs *self, RunReader *reader)
{
	SortedRun *rest = &reader->rest;
	File file = file_of(self, rest->member);
	Size size = Min(rest->end - rest->start, RUN_BLOCK_SIZE);

	spill_file_read(file, rest->start, reader->block, size, size);
	if (reader->block->used > size)
		spill_file_read(file, rest->start, reader->block, reader->block->used, reader->block->used);
	rest->start += reader->block->used;
	reader->row = (uint8 *) (reader->block + 1);
}

static int
compare_readers(Datum a, Datum b, void *order)
{
	return row_order_compare(order, ((RunReader *) DatumGetPointer(b))->row,
							 ((RunReader *) DatumGetPointer(a))->row);
}

/* As many of the oldest runs as fit in memory, but no more than it takes for the rest to fit. */
static int
count_runs_to_merge(const Runs *self)
{
	int total = list_length(self->runs);
	int count = 0;

	for (Size used = 0; count < total && (used < self->memory_limit || count < FEWEST_MERGED);)
		used += ((SortedRun *) list_nth(self->runs, count++))->largest_block;
	return count == total ? total : Min(count, total - count + 1);
}

static void
start_merge(Runs *self)
{
	MemoryContext memory =
		AllocSetContextCreate(self->memory, "pg_sieve merge", ALLOCSET_SMALL_SIZES);
	MemoryContext caller = MemoryContextSwitchTo(memory);
	int count = count_runs_to_merge(self);
	binaryheap *heap = binaryheap_allocate(count, compare_readers, (void *) self->order);

	for (int i = 0; i < count; i++)
	{
		RunReader *reader = palloc(sizeof(RunReader));

		reader->rest = *(SortedRun *) list_nth(self->runs, i);
		reader->block = palloc_extended(reader->rest.largest_block, MCXT_ALLOC_HUGE);
		read_block(self, reader);
		binaryheap_add_unordered(heap, PointerGetDatum(reader));
	}
	self->runs = list_delete_first_n(self->runs, count);
	binaryheap_build(heap);
	self->merge = palloc(sizeof(RunMerge));
	*self->merge = (RunMerge){
		memory, AllocSetContextCreate(memory, "pg_sieve comparisons", ALLOCSET_SMALL_SIZES), heap};
	MemoryContextSwitchTo(caller);
}

static void
end_merge(Runs *self)
{
	if (self->merge != NULL)
		MemoryContextDelete(self->merge->memory);
	self->merge = NULL;
}

static int
merge_rows(Runs *self, uint8 **rows, int limit)
{
	RunMerge *merge = self->merge;
	MemoryContext caller = MemoryContextSwitchTo(merge->scratch);
	int count = 0;

	while (count < limit && !binaryheap_empty(merge->heap) &&
		   (count == 0 || !merge->first_is_spent))
	{
		RunReader *first = (RunReader *) DatumGetPointer(binaryheap_first(merge->heap));

		if (!merge->first_is_spent)
		{
			rows[count++] = first->row;
			first->row += row_size(self->order->layout, first->row);
		}
		else if (first->rest.start < first->rest.end)
			read_block(self, first);
		else
		{
			binaryheap_remove_first(merge->heap);
			merge->first_is_spent = false;
			continue;
		}
		merge->first_is_spent = first->row == (uint8 *) first->block + first->block->used;
		if (!merge->first_is_spent)
			binaryheap_replace_first(merge->heap, PointerGetDatum(first));
	}
	MemoryContextSwitchTo(caller);
	MemoryContextReset(merge->scratch);
	CHECK_FOR_INTERRUPTS();
	return count;
}

int
runs_merge(Runs *self, uint8 **rows, int limit)
{
	while (self->merge == NULL)
	{
		SortedRun run = start_run(self);

		start_merge(self);
		if (self->runs == NIL)
			break;
		for (int count; (count = merge_rows(self, rows, limit)) > 0;)
			extend_run(self, &run, rows, count);
		flush_block(self, &run);
		end_merge(self);
		runs_adopt(self, &run);
	}
	return merge_rows(self, rows, limit);
}

void
runs_clear(Runs *self)
{
	end_merge(self);
	self->runs = NIL;
	self->file_size = 0;
}

void
runs_close(Runs *self)
{
	if (self->memory == NULL)
		return;
	runs_clear(self);
	for (int member = 0; member < self->team->size; member++)
		if (self->files[member] != 0)
			FileClose(self->files[member]);
	MemoryContextDelete(self->memory);
	self->memory = NULL;
}
