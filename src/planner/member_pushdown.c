#include "planner/member_pushdown.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"

#include "pg/plan_editor.h"
#include "planner/placement.h"
#include "scan/parquet/callbacks.h"

/* What a node does with one column of an input. */
typedef struct ColumnUses
{
	int varno;
	AttrNumber column;
	List *members;
	bool is_used_whole;
	int width; /* of the input, before members are added */
} ColumnUses;

static bool
is_column(const Node *node, const ColumnUses *uses)
{
	return node != NULL && IsA(node, Var) && ((const Var *) node)->varno == uses->varno &&
		   ((const Var *) node)->varattno == uses->column;
}

static bool
find_uses(Node *node, ColumnUses *uses)
{
	if (node != NULL && is_column((Node *) member_variable(node), uses))
	{
		uses->members = list_append_unique(uses->members, node);
		return false;
	}
	uses->is_used_whole |= is_column(node, uses);
	return expression_tree_walker(node, find_uses, uses);
}

static Node *
with_variable(Node *member, Var *variable)
{
	Node *copy = copyObject(member);

	*member_variable(copy) = *variable;
	return copy;
}

/* The first member takes the place of the whole value, and the others follow the last column. */
static Node *
refer_to_members(Node *node, ColumnUses *uses)
{
	ListCell *cell;

	if (node == NULL || !is_column((Node *) member_variable(node), uses))
		return expression_tree_mutator(node, refer_to_members, uses);
	foreach (cell, uses->members)
	{
		int index = foreach_current_index(cell);

		if (equal(node, with_variable(lfirst(cell), member_variable(node))))
			return (Node *) makeVar(uses->varno,
									(AttrNumber) (index == 0 ? uses->column : uses->width + index),
									TEXTOID, -1, exprCollation(node), 0);
	}
	elog(ERROR, "a member of a struct is missing from a node's input");
}

static bool
is_join(const Plan *plan)
{
	return IsA(plan, HashJoin) || IsA(plan, MergeJoin) || IsA(plan, NestLoop);
}

static bool
projects(const Plan *plan)
{
	return is_join(plan) || IsA(plan, Result) || IsA(plan, Gather);
}

static bool
is_among(AttrNumber column, const AttrNumber *columns, int count)
{
	for (int i = 0; i < count; i++)
		if (columns[i] == column)
			return true;
	return false;
}

static bool
is_key(const Plan *plan, const ColumnUses *uses)
{
	const Agg *agg = (const Agg *) plan;
	ListCell *cell;

	if (IsA(plan, NestLoop))
		foreach (cell, ((const NestLoop *) plan)->nestParams)
			if (is_column((Node *) lfirst_node(NestLoopParam, cell)->paramval, uses))
				return true;
	if (!IsA(plan, Agg))
		return false;
	foreach (cell, agg->chain)
		if (is_key(lfirst(cell), uses))
			return true;
	return is_among(uses->column, agg->grpColIdx, agg->numCols);
}

/* Where a node keeps its expressions, as List **. */
static List *
expression_slots(Plan *plan)
{
	List *slots = list_make2(&plan->targetlist, &plan->qual);

	if (is_join(plan))
		slots = lappend(slots, &((Join *) plan)->joinqual);
	if (IsA(plan, MergeJoin))
		slots = lappend(slots, &((MergeJoin *) plan)->mergeclauses);
	if (IsA(plan, HashJoin))
		slots = lappend(lappend(slots, &((HashJoin *) plan)->hashclauses),
						&((HashJoin *) plan)->hashkeys);
	return slots;
}

/* Is the output column a Parquet struct, in whose place the node could give so many members? */
static bool
can_give_members(Plan *plan, AttrNumber column, int count)
{
	const Var *source = (Var *) list_nth_node(TargetEntry, plan->targetlist, column - 1)->expr;
	ListCell *cell;

	check_stack_depth();
	if (!IsA(source, Var) || list_length(plan->targetlist) + count > MaxTupleAttributeNumber)
		return false;
	if (is_parquet_scan(plan))
		return source->varattno > 0 &&
			   bms_is_member(source->varattno,
							 plan_columns((ForeignScan *) plan, PLAN_STRUCT_COLUMNS));
	if (projects(plan))
		return can_give_members(source->varno == INNER_VAR ? innerPlan(plan) : outerPlan(plan),
								source->varattno, count);
	if (IsA(plan, Sort) ? is_among(column, ((Sort *) plan)->sortColIdx, ((Sort *) plan)->numCols) :
						  !IsA(plan, Hash) && !IsA(plan, Material) && !IsA(plan, Append))
		return false;
	foreach (cell, plan_child_slots(plan))
		if (!can_give_members(*(Plan **) lfirst(cell), column, count))
			return false;
	return true;
}

static void
give_members(Plan *plan, ColumnUses uses)
{
	TargetEntry *whole = list_nth(plan->targetlist, uses.column - 1);
	ListCell *cell;

	if (is_parquet_scan(plan) || projects(plan))
	{
		/* Nodes may share a target list. */
		plan->targetlist = list_copy(plan->targetlist);
		foreach (cell, uses.members)
		{
			Expr *member = (Expr *) with_variable(lfirst(cell), (Var *) whole->expr);
			int index = foreach_current_index(cell);

			if (index == 0)
				lfirst(list_nth_cell(plan->targetlist, uses.column - 1)) =
					makeTargetEntry(member, uses.column, NULL, false);
			else
				plan->targetlist = lappend(
					plan->targetlist,
					makeTargetEntry(member, (AttrNumber) (uses.width + index), NULL, false));
		}
		return;
	}
	foreach (cell, plan_child_slots(plan))
	{
		Plan *input = *(Plan **) lfirst(cell);

		give_members(input, uses);
		plan->targetlist = columns_as_targets(input->targetlist, OUTER_VAR);
	}
	uses.varno = OUTER_VAR;
	if (IsA(plan, Hash))
		((Hash *) plan)->hashkeys =
			(List *) refer_to_members((Node *) ((Hash *) plan)->hashkeys, &uses);
}

static void
push_into(Plan *plan, Plan *input, int varno)
{
	for (int column = input != NULL ? list_length(input->targetlist) : 0; column > 0; column--)
	{
		ColumnUses uses = {varno, (AttrNumber) column, .width = list_length(input->targetlist)};
		TargetEntry *output = list_nth(input->targetlist, column - 1);
		ListCell *cell;

		if (exprType((Node *) output->expr) != JSONBOID || is_key(plan, &uses))
			continue;
		foreach (cell, expression_slots(plan))
			find_uses(*(Node **) lfirst(cell), &uses);
		if (uses.is_used_whole || uses.members == NIL ||
			!can_give_members(input, uses.column, list_length(uses.members)))
			continue;
		give_members(input, uses);
		foreach (cell, expression_slots(plan))
			*(Node **) lfirst(cell) = refer_to_members(*(Node **) lfirst(cell), &uses);
	}
}

static void
push_down(Plan *plan)
{
	ListCell *cell;

	check_stack_depth();
	if (projects(plan) || IsA(plan, Agg))
	{
		push_into(plan, outerPlan(plan), OUTER_VAR);
		push_into(plan, innerPlan(plan), INNER_VAR);
	}
	foreach (cell, plan_child_slots(plan))
		push_down(*(Plan **) lfirst(cell));
}

void
members_push_down(PlannedStmt *statement)
{
	bool reads_foreign_table = false;
	ListCell *cell;

	foreach (cell, statement->rtable)
		reads_foreign_table |= lfirst_node(RangeTblEntry, cell)->relkind == RELKIND_FOREIGN_TABLE;
	if (reads_foreign_table)
		foreach (cell, plan_root_slots(statement))
			push_down(*(Plan **) lfirst(cell));
}
