#include "engine/sort/sorter.h"

#include "miscadmin.h"
#include "utils/memutils.h"

void
sorter_init(Sorter *self, RowOrder order, RankLimit limit)
{
	*self = (Sorter){.order = order, .limit = limit};
	row_buffer_init(&self->buffer, order.layout);
	row_buffer_init(&self->last_row, order.layout);
	self->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "pg_sieve sort", ALLOCSET_DEFAULT_SIZES);
}

void
sorter_attach(Sorter *self, Team *team, Usage *usage, SpillName name)
{
	self->runs = (Runs){team, usage, &self->order, name, team_process_memory(team) / 2};
}

static Size
memory_for(const RowBuffer *rows)
{
	return rows->bytes + (Size) rows->count * SORT_BYTES_PER_ROW;
}

bool
sorter_is_full(const Sorter *self, const RowBuffer *rows)
{
	return memory_for(rows) >= self->runs.memory_limit ||
		   rows->count > MOST_SORTED_ROWS - BATCH_ROWS;
}

/* Moves the rows within the limit to the front, and returns their number. */
static int
keep_first_rows(const Sorter *self, RankCounter *counter, uint8 **rows, int count)
{
	RankLimit limit = self->limit;
	int kept = 0;
	int sign;

	for (int i = 0; i < count; i++)
	{
		int key = counter->previous == NULL ?
					  -1 :
					  row_order_difference(&self->order, counter->previous, rows[i], &sign);

		if (key < limit.partition_keys)
			counter->row_number = counter->rank = 1;
		else
		{
			counter->row_number++;
			if (key < self->order.key_count || limit.ranking == RANKING_ROW_NUMBER)
				counter->rank =
					limit.ranking == RANKING_DENSE_RANK ? counter->rank + 1 : counter->row_number;
		}
		counter->previous = rows[kept] = rows[i];
		kept += counter->rank <= limit.highest;
		CHECK_FOR_INTERRUPTS();
	}
	return kept;
}

void
sorter_sort(Sorter *self, RowBuffer *rows)
{
	usage_note_private(self->runs.usage, &self->peak, memory_for(rows));

	MemoryContext caller = MemoryContextSwitchTo(self->scratch);

	sort_rows(&self->order, rows->rows, rows->count);
	if (self->limit.highest > 0)
		rows->count = keep_first_rows(self, &(RankCounter){0}, rows->rows, rows->count);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(self->scratch);
}

void
sorter_spill(Sorter *self)
{
	sorter_sort(self, &self->buffer);
	runs_write(&self->runs, self->buffer.rows, self->buffer.count);
	row_buffer_clear(&self->buffer);
}

void
sorter_add(Sorter *self, uint8 *const *rows, int count)
{
	Assert(!self->is_sorted);
	if (sorter_is_full(self, &self->buffer))
		sorter_spill(self);
	row_buffer_copy(&self->buffer, rows, count);
}

static int
next_merged(Sorter *self, uint8 **rows, int limit)
{
	for (int count; (count = runs_merge(&self->runs, rows, limit)) > 0;)
	{
		if (self->limit.highest == 0)
			return count;

		uint8 *last = rows[count - 1];

		count = keep_first_rows(self, &self->counter, rows, count);
		row_buffer_clear(&self->last_row);
		row_buffer_copy(&self->last_row, &last, 1);
		self->counter.previous = self->last_row.rows[0];
		if (count > 0)
			return count;
	}
	return 0;
}

static void
clear(Sorter *self)
{
	row_buffer_clear(&self->buffer);
	runs_clear(&self->runs);
	self->is_sorted = false;
	self->position = 0;
	self->counter = (RankCounter){0};
}

int
sorter_next(Sorter *self, uint8 **rows, int limit)
{
	int count;

	if (!self->is_sorted && self->runs.runs != NIL)
	{
		sorter_spill(self);
		row_buffer_release(&self->buffer);
	}
	else if (!self->is_sorted)
		sorter_sort(self, &self->buffer);
	self->is_sorted = true;

	count = Min(self->buffer.count - self->position, limit);
	if (count > 0)
		memcpy(rows, self->buffer.rows + self->position, count * sizeof(uint8 *));
	self->position += count;
	if (self->runs.runs != NIL || self->runs.merge != NULL)
		count = next_merged(self, rows, limit);
	if (count == 0)
		clear(self);
	return count;
}

void
sorter_release(Sorter *self)
{
	clear(self);
	row_buffer_release(&self->buffer);
	runs_close(&self->runs);
}
