#include "parquet/select/group.h"
#include "parquet/select/bloom.h"
#include "parquet/select/value_test.h"

#define ARENA_BLOCK (8 << 10)

/* A window spans a whole row group as DuckDB writes them, unless its pages would take too much. */
#define WINDOW_ROWS (128 << 10)
#define WINDOW_BYTES (32 << 20)
#define PAGE_OVERHEAD (8 << 10) /* the buffers of even the smallest page */
#define BATCH_BYTES (4 << 20)

/* Chunks without an offset index are read in pieces, which all columns together keep small. */
#define ALL_PIECES (32 << 20)
#define LARGEST_PIECE (4 << 20)
#define SMALLEST_PIECE (16 << 10)

typedef bool (*LeafStep)(Condition *leaf, Arena *arena);

void
group_init(Group *group, Workspace *workspace, const ParquetTask *task)
{
	*group = (Group){
		.workspace = workspace,
		.task = *task,
		.row_count = task->request->metadata->row_groups[task->row_group].row_count,
		.arena = {.allocator = workspace->allocator, .block_size = ARENA_BLOCK},
	};
}

void
group_free(Group *group)
{
	for (GroupColumn *column = group->columns; column != NULL; column = column->next)
	{
		vector_builder_free(group->workspace, &column->builder);
		chunk_reader_free(&column->reader);
	}
	group->columns = NULL;
	arena_free(&group->arena);
}

static void *
take_array(Group *group, int count, size_t size)
{
	return arena_take(&group->arena, (size_t) count * size, group->workspace->fault);
}

static GroupColumn *
use_column(Group *group, int index)
{
	GroupColumn *column = group->by_column[index];

	if (column != NULL || (column = take_array(group, 1, sizeof(GroupColumn))) == NULL)
		return column;
	chunk_reader_init(&column->reader, group->workspace, group->task.request, group->task.row_group,
					  index);
	column->next = group->columns;
	if (column->next != NULL)
		column->reader.extents.next = &column->next->reader.extents;
	group->columns = group->by_column[index] = column;
	return column;
}

static bool
bind_leaf(Group *group, Condition *leaf)
{
	const ParquetPredicate *predicate = leaf->predicate;
	bool has_keys = predicate->kind == PREDICATE_FILTER;

	leaf->reader_count = has_keys ? predicate->key_count : 1;
	if ((leaf->readers = take_array(group, leaf->reader_count, sizeof(ChunkReader *))) == NULL)
		return false;
	for (int i = 0; i < leaf->reader_count; i++)
	{
		GroupColumn *column =
			use_column(group, has_keys ? predicate->keys[i].column : predicate->column);

		if (column == NULL)
			return false;
		leaf->readers[i] = &column->reader;
	}
	leaf->next_leaf = group->leaves;
	group->leaves = leaf;
	return true;
}

static bool
bind_condition(Group *group, const ParquetPredicate *predicate, Condition *condition)
{
	condition->predicate = predicate;
	condition->outcome =
		group_outcome(group->task.request->metadata, group->task.row_group, predicate);
	if (condition->outcome != PASSES_SOME)
		return true;
	if (!predicate_has_children(predicate))
		return bind_leaf(group, condition);

	if ((condition->children = take_array(group, predicate->child_count, sizeof(Condition))) ==
		NULL)
		return false;
	for (int i = 0; i < predicate->child_count; i++)
		if (!bind_condition(group, predicate->children[i], &condition->children[i]))
			return false;
	return true;
}

static bool
bind_predicates(Group *group)
{
	const ParquetRequest *request = group->task.request;

	group->leaves = NULL;
	group->condition_count = request->predicate_count;
	group->conditions = take_array(group, request->predicate_count, sizeof(Condition));
	group->order = take_array(group, request->predicate_count, sizeof(Condition *));
	if (group->conditions == NULL || group->order == NULL)
		return false;
	for (int i = 0; i < request->predicate_count; i++)
	{
		group->order[i] = &group->conditions[i];
		if (!bind_condition(group, request->predicates[i], &group->conditions[i]))
			return false;
	}
	return true;
}

static bool
bind_request(Group *group)
{
	const ParquetRequest *request = group->task.request;

	group->by_column = take_array(group, request->metadata->column_count, sizeof(GroupColumn *));
	if (group->by_column == NULL)
		return false;
	for (int i = 0; i < request->column_count; i++)
	{
		GroupColumn *column = use_column(group, request->columns[i]);

		if (column == NULL)
			return false;
		column->is_output = true;
	}
	return bind_predicates(group);
}

static void
credit(const ParquetPredicate *predicate, int64_t rows)
{
	if (predicate->skipped != NULL && rows > 0)
		predicate->skipped(predicate->context, rows);
}

static void
skip(Group *group, int64_t *counter)
{
	group->stage = GROUP_SKIPPED;
	++*counter;
}

static void
check_statistics(Group *group)
{
	const ParquetRequest *request = group->task.request;
	bool may_match = group->row_count > 0;

	for (int i = 0; may_match && i < request->predicate_count; i++)
	{
		may_match = parquet_group_may_match(request->metadata, group->task.row_group,
											request->predicates[i]);
		if (!may_match)
			credit(request->predicates[i], group->row_count);
	}
	if (!may_match)
		skip(group, &group->workspace->options.counters->groups_skipped_by_statistics);
}

static void
check_conditions(Group *group, int64_t *counter)
{
	for (int i = 0; i < group->condition_count && group->stage != GROUP_SKIPPED; i++)
	{
		if (condition_refresh(&group->conditions[i]) != PASSES_NONE)
			continue;
		credit(group->conditions[i].predicate, group->row_count);
		skip(group, counter);
	}
}

/* Applies a step to each leaf of one column that is still undecided. */
static bool
for_open_leaves(Group *group, LeafStep step)
{
	for (Condition *leaf = group->leaves; leaf != NULL; leaf = leaf->next_leaf)
	{
		if (leaf->outcome != PASSES_SOME || leaf->reader_count > 1)
			continue;
		group->workspace->column = leaf->readers[0]->column;
		if (!step(leaf, &group->arena))
			return false;
	}
	return true;
}

static bool
dictionary_can_decide(const Condition *leaf)
{
	return leaf->readers[0]->chunk->dictionary_has_all && predicate_tests_values(leaf->predicate);
}

static bool
want_dictionary(Condition *leaf, Arena *arena)
{
	return !dictionary_can_decide(leaf) || chunk_want_dictionary(leaf->readers[0]);
}

static bool
check_dictionary(Condition *leaf, Arena *arena)
{
	const Dictionary *dictionary = &leaf->readers[0]->dictionary;

	if (!dictionary_can_decide(leaf))
		return true;
	if (!chunk_load_dictionary(leaf->readers[0]))
		return false;
	if (dictionary->values == NULL)
		return true;
	if (!condition_test_dictionary(leaf, arena))
		return false;
	if (leaf->entries_passing == 0 || leaf->entries_passing == dictionary->size)
		condition_learn(leaf, leaf->entries_passing == 0 ? PASSES_NONE : PASSES_ALL);
	return true;
}

/* A predicate that only skips has done its work once the page index is read. */
static bool
retire_if_it_only_skips(Condition *leaf, Arena *arena)
{
	if (leaf->predicate->kind == PREDICATE_HOST && leaf->predicate->test == NULL)
		leaf->outcome = PASSES_ALL;
	return true;
}

static bool
has_open_condition(const Group *group)
{
	for (int i = 0; i < group->condition_count; i++)
		if (group->conditions[i].outcome == PASSES_SOME)
			return true;
	return false;
}

/* When all rows are wanted, every page is read anyway. */
static bool
want_page_index(Group *group)
{
	if (!has_open_condition(group))
		return true;
	for (GroupColumn *column = group->columns; column != NULL; column = column->next)
		if (!offset_index_want(&column->reader))
			return false;
	return for_open_leaves(group, column_index_want);
}

static bool
check_page_index(Group *group)
{
	Workspace *workspace = group->workspace;
	RowRanges *ranges = &group->ranges;
	int64_t left = group->row_count;

	*ranges = (RowRanges){take_array(group, 1, sizeof(RowRange)), 1};
	if (ranges->items == NULL)
		return false;
	ranges->items[0].end = left;
	if (!has_open_condition(group))
		return true;

	for (GroupColumn *column = group->columns; column != NULL; column = column->next)
		if (!offset_index_load(&column->reader, &group->arena))
			return false;
	for (int i = 0; i < group->condition_count && left > 0; i++)
	{
		if (!column_index_narrow(&group->conditions[i], &group->arena, workspace->fault, ranges))
			return false;
		credit(group->conditions[i].predicate, left - row_ranges_total(ranges));
		left = row_ranges_total(ranges);
	}
	if (left == 0)
		skip(group, &workspace->options.counters->groups_skipped_by_page_index);
	return true;
}

static uint64_t
known_pages(const ChunkReader *reader)
{
	int32_t listed = reader->chunk->data_pages;

	return larger(larger(reader->location_count, reader->pages_found),
				  listed > 0 ? (uint64_t) listed : 1);
}

static int64_t
rows_within(double bytes, double bytes_per_row, int64_t most)
{
	return bytes_per_row * (double) most <= bytes ? most : (int64_t) (bytes / bytes_per_row) + 1;
}

/* Keeps memory from growing with the number of columns or the length of their values. */
static void
choose_sizes(Group *group)
{
	double page_bytes = 0;
	double vector_bytes = 0;
	uint64_t count = 0;

	for (const GroupColumn *column = group->columns; column != NULL; column = column->next)
	{
		const ParquetChunk *chunk = column->reader.chunk;

		page_bytes += (double) chunk->pages.length + (double) chunk->uncompressed_size +
					  (double) known_pages(&column->reader) * PAGE_OVERHEAD;
		vector_bytes += (double) chunk->value_count * column->reader.column->width;
		count++;
	}
	page_bytes /= (double) group->row_count;
	vector_bytes /= (double) group->row_count;
	group->window_rows = rows_within(WINDOW_BYTES, page_bytes, WINDOW_ROWS);
	group->batch_rows = (size_t) rows_within(BATCH_BYTES, vector_bytes, PARQUET_BATCH_ROWS);
	for (GroupColumn *column = group->columns; column != NULL; column = column->next)
		column->reader.piece_size =
			larger(smaller(ALL_PIECES / count, LARGEST_PIECE), SMALLEST_PIECE);
}

static void
prepare_to_test_rows(Group *group)
{
	for_open_leaves(group, retire_if_it_only_skips);
	for (int i = 0; i < group->condition_count; i++)
		condition_refresh(&group->conditions[i]);
	choose_sizes(group);
}

/* What was read to decide on skipping is parsed, and would only keep the read-ahead window shut. */
static void
release_parsed_reads(Group *group)
{
	for (GroupColumn *column = group->columns; column != NULL; column = column->next)
	{
		ChunkReader *reader = &column->reader;
		const ParquetSpan *pages = &reader->chunk->pages;

		extents_release(&reader->extents, 0, reader->next_offset);
		extents_release(&reader->extents, pages->offset + pages->length, UINT64_MAX);
	}
}

/* Uses what the stage waited for. */
static bool
finish_stage(Group *group)
{
	ParquetCounters *counters = group->workspace->options.counters;

	switch (group->stage)
	{
		case GROUP_NEW:
			check_statistics(group);
			return group->stage == GROUP_SKIPPED || bind_request(group);
		case GROUP_AWAITS_BLOOM_BLOCKS:
			if (!for_open_leaves(group, bloom_check))
				return false;
			check_conditions(group, &counters->groups_skipped_by_bloom_filter);
			return true;
		case GROUP_AWAITS_DICTIONARIES:
			if (!for_open_leaves(group, check_dictionary))
				return false;
			check_conditions(group, &counters->groups_skipped_by_dictionary);
			return true;
		case GROUP_AWAITS_PAGE_INDEX:
			return check_page_index(group);
		default:
			return true;
	}
}

/* Wants what the stage will wait for. */
static bool
begin_stage(Group *group)
{
	switch (group->stage)
	{
		case GROUP_AWAITS_BLOOM_HEADERS:
			return for_open_leaves(group, bloom_want_header);
		case GROUP_AWAITS_BLOOM_BLOCKS:
			return for_open_leaves(group, bloom_want_blocks);
		case GROUP_AWAITS_DICTIONARIES:
			return for_open_leaves(group, want_dictionary);
		case GROUP_AWAITS_PAGE_INDEX:
			return want_page_index(group);
		default:
			release_parsed_reads(group);
			prepare_to_test_rows(group);
			return true;
	}
}

bool
group_step(Group *group)
{
	bool is_waiting = false;

	while (group->stage < GROUP_READY && !is_waiting)
	{
		if (!finish_stage(group))
			return false;
		if (group->stage == GROUP_SKIPPED)
			break;
		group->stage++;
		if (!begin_stage(group) || (group->columns != NULL &&
									!extents_start(&group->columns->reader.extents, &is_waiting)))
			return false;
	}
	return true;
}

static bool
has_condition(const Group *group, const ParquetPredicate *predicate)
{
	for (int i = 0; i < group->condition_count; i++)
		if (group->conditions[i].predicate == predicate)
			return true;
	return false;
}

static bool
has_new_predicate(const Group *group)
{
	const ParquetRequest *request = group->task.request;

	for (int i = 0; i < request->predicate_count; i++)
		if (!has_condition(group, request->predicates[i]))
			return true;
	return false;
}

void
group_recheck(Group *group)
{
	ParquetTask task = group->task;

	if (!has_new_predicate(group))
	{
		check_statistics(group);
		return;
	}
	group_free(group);
	group_init(group, group->workspace, &task);
}

bool
group_take_new_predicates(Group *group)
{
	if (!has_new_predicate(group))
		return true;
	if (!bind_predicates(group))
		return false;
	prepare_to_test_rows(group);
	return true;
}

bool
group_start_reads(Group *group)
{
	bool started;

	return group->columns == NULL || extents_start(&group->columns->reader.extents, &started);
}

void
group_count_skipped_pages(const Group *group)
{
	for (const GroupColumn *column = group->columns; column != NULL; column = column->next)
		group->workspace->options.counters->pages_skipped +=
			(int64_t) (known_pages(&column->reader) - column->reader.pages_opened);
}
