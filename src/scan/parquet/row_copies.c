#include "scan/parquet/row_copies.h"

#include "access/sysattr.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/prep.h"

/*
 * The planner adds a hidden column for the copy, and one for each variable of RETURNING or of an
 * action of MERGE. They look alike, so those clauses are searched themselves. So are the
 * expressions that are computed beneath an outer join, whose variables the planner does not note.
 */
static List *
output_expressions(const PlannerInfo *root)
{
	List *expressions = list_make2(root->parse->returningList, root->parse->mergeActionList);
	ListCell *cell;

	foreach (cell, root->processed_tlist)
	{
		TargetEntry *entry = lfirst(cell);

		if (!entry->resjunk || entry->ressortgroupref != 0 || !IsA(entry->expr, Var))
			expressions = lappend(expressions, entry->expr);
	}
	foreach (cell, root->placeholder_list)
		expressions = lappend(expressions, lfirst_node(PlaceHolderInfo, cell)->ph_var);
	return expressions;
}

bool
whole_row_is_only_copied(PlannerInfo *root, const RelOptInfo *relation)
{
	const PlanRowMark *mark = get_plan_rowmark(root->rowMarks, relation->relid);
	Bitmapset *used = NULL;

	if (mark == NULL || mark->markType != ROW_MARK_COPY)
		return false;

	/* The statement names a partition's topmost parent. Relation 0 stands for its output. */
	const RelOptInfo *named = find_base_rel(root, (int) mark->prti);

	if (bms_next_member(named->attr_needed[0 - named->min_attr], 0) >= 0)
		return false;
	pull_varattnos((Node *) output_expressions(root), named->relid, &used);
	return !bms_is_member(-FirstLowInvalidHeapAttributeNumber, used);
}
