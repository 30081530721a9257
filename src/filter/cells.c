#include "filter/cells.h"

#include "filter/layout.h"

CellGrid
cells_plan(int64_t low, int64_t high, uint32_t words)
{
	uint64_t margin = key_distance(low, high);
	CellGrid grid = {.base = key_minus(low, margin), .words = words};

	while (!cells_span(grid, low, key_plus(high, margin)))
		grid.shift++;
	return grid;
}

bool
cells_span(CellGrid grid, int64_t low, int64_t high)
{
	return low >= grid.base &&
		   key_distance(grid.base, high) >> grid.shift < (uint64_t) grid.words * 64;
}

static void
mark(uint64_t *cells, size_t cell)
{
	cells[cell / 64] |= (uint64_t) 1 << (cell % 64);
}

void
cells_add_keys(CellGrid grid, uint64_t *cells, const int64_t *keys, size_t count)
{
	for (size_t i = 0; i < count; i++)
		mark(cells, cell_of(grid, keys[i]));
}

/* The key that lies offset past the start of a cell, or the greatest there is. */
static int64_t
key_in_cell(CellGrid grid, size_t cell, uint64_t offset)
{
	if (cell > UINT64_MAX >> grid.shift)
		return INT64_MAX;
	return key_plus(grid.base, ((uint64_t) cell << grid.shift) + offset);
}

void
cells_merge(CellGrid grid, uint64_t *cells, CellGrid other, const uint64_t *other_cells,
			int64_t min, int64_t max)
{
	size_t first = cell_of(other, min);
	size_t last = cell_of(other, max);
	uint64_t last_offset = ((uint64_t) 1 << other.shift) - 1;

	for (size_t cell = first; cell <= last; cell++)
	{
		if (!bits_any(other_cells, cell, cell))
			continue;

		size_t from = cell_of(grid, cell == first ? min : key_in_cell(other, cell, 0));
		size_t to = cell_of(grid, cell == last ? max : key_in_cell(other, cell, last_offset));

		for (; from <= to; from++)
			mark(cells, from);
	}
}

bool
bits_any(const uint64_t *words, size_t first, size_t last)
{
	uint64_t word = words[first / 64] & (UINT64_MAX << (first % 64));

	for (size_t i = first / 64; i < last / 64; word = words[++i])
		if (word != 0)
			return true;
	return (word & (UINT64_MAX >> (63 - last % 64))) != 0;
}
