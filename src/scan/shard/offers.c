#include "scan/shard/offers.h"

#include "executor/executor.h"

#include "pg/settings.h"
#include "scan/shard/remote_scan.h"
#include "scan/shard/remote_sql.h"
#include "scan/shard/selectivity.h"

/* A filter on one column of a foreign table. */
typedef struct Offer
{
	const ScanFilter *filter;
	Oid relation;
	AttrNumber attribute;
	double pass_rate;
} Offer;

/* A pushed-down join or aggregate numbers its columns by what it returns. */
static bool
find_source(const ForeignScanState *node, Offer *offer)
{
	const ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	Index entry = plan->scan.scanrelid;

	offer->attribute = offer->filter->columns[0];
	if (entry == 0)
	{
		const Var *source =
			(Var *) list_nth_node(TargetEntry, plan->fdw_scan_tlist, offer->attribute - 1)->expr;

		if (!IsA(source, Var) || source->varattno <= 0)
			return false;
		entry = source->varno;
		offer->attribute = source->varattno;
	}
	offer->relation = exec_rt_fetch(entry, node->ss.ps.state)->relid;
	return true;
}

static int
compare_pass_rates(const ListCell *a, const ListCell *b)
{
	double first = ((const Offer *) lfirst(a))->pass_rate;
	double second = ((const Offer *) lfirst(b))->pass_rate;

	return (first > second) - (first < second);
}

/* A shard tests conditions of equal cost in the order they are written. */
static List *
choose_offers(const ForeignScanState *node, const ScanFilters *filters)
{
	List *offers = NIL;

	for (int i = 0; i < filters->ready_count; i++)
	{
		const ScanFilter *filter = filters->ready[i];
		Offer *offer = palloc(sizeof(Offer));

		offer->filter = filter;
		if (!filter->may_skip || !remote_keys_are_possible(filter->codecs) ||
			!find_source(node, offer))
			continue;
		/* The statistics come from hidden rows too, and EXPLAIN shows what was sent. */
		offer->pass_rate =
			filters->hides_counts ?
				0 :
				estimate_pass_rate(offer->relation, offer->attribute, filter->set, filter->codecs);
		if (offer->pass_rate < 1 || sieve_force)
			offers = lappend(offers, offer);
	}
	list_sort(offers, compare_pass_rates);
	return offers;
}

/* Asks about all the table's offered columns at once, unless they are known from an earlier loop.
 */
static const RemoteTable *
known_table(const FdwRoutine *routine, const ForeignScanState *node, Oid relation, List *offers,
			List **tables)
{
	Bitmapset *attributes = NULL;
	ListCell *cell;

	foreach (cell, offers)
		if (((Offer *) lfirst(cell))->relation == relation)
			attributes = bms_add_member(attributes, ((Offer *) lfirst(cell))->attribute);
	foreach (cell, *tables)
	{
		const RemoteTable *table = lfirst(cell);

		if (table->relation == relation && bms_is_subset(attributes, table->attributes))
			return table;
	}

	MemoryContext caller = MemoryContextSwitchTo(node->ss.ps.state->es_query_cxt);

	*tables = lappend(*tables, remote_table_describe(routine, node, relation, attributes));
	MemoryContextSwitchTo(caller);
	return llast(*tables);
}

/*
 * A plain column among an aggregate's outputs is one that it groups by, so a condition on it drops
 * whole groups, unless the shard groups by a looser collation.
 */
static bool
name_as_output(const ForeignScan *plan, const Offer *offer, RemoteColumn *column)
{
	const char *sql = remote_scan_sql(plan);

	column->name = column->label = remote_sql_output(sql, offer->filter->columns[0]);
	return column->name != NULL && !(column->needs_collate && remote_sql_groups_rows(sql));
}

static bool
name_column(const ForeignScan *plan, const Offer *offer, RemoteColumn *column)
{
	if (!column->is_fenced)
		return plan->scan.scanrelid > 0 || name_as_output(plan, offer, column);

	ListCell *cell;

	foreach (cell, remote_scan_columns(plan))
		if (lfirst_int(cell) == offer->filter->columns[0])
		{
			column->name = remote_sql_fenced_output(foreach_current_index(cell) + 1);
			return true;
		}
	return false;
}

Conditions
offer_filters(const FdwRoutine *routine, const ForeignScanState *node, const ScanFilters *filters,
			  List **tables)
{
	const ForeignScan *plan = (ForeignScan *) node->ss.ps.plan;
	Conditions conditions = {.first_parameter = list_length(plan->fdw_exprs) + 1};
	List *offers = choose_offers(node, filters);
	ListCell *cell;

	initStringInfo(&conditions.sql);
	initStringInfo(&conditions.fenced_sql);
	foreach (cell, offers)
	{
		const Offer *offer = lfirst(cell);
		const RemoteTable *table = known_table(routine, node, offer->relation, offers, tables);
		RemoteColumn column;

		if (remote_table_column(table, offer->attribute, offer->filter->codecs, &column) &&
			name_column(plan, offer, &column))
			conditions_add(&conditions, table, &column, offer->filter->set);
	}
	return conditions;
}
