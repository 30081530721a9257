#include "batch/chain.h"

#include "executor/executor.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

#include "batch/expression.h"
#include "exec/nodes.h"

/* Does the operator hold exactly when the words, or the bytes, are the same? */
static bool
compares_images(const OpExpr *clause)
{
	switch (clause->opfuncid)
	{
		case F_INT2EQ:
		case F_INT4EQ:
		case F_INT8EQ:
		case F_INT24EQ:
		case F_INT42EQ:
		case F_INT28EQ:
		case F_INT82EQ:
		case F_INT48EQ:
		case F_INT84EQ:
		case F_BOOLEQ:
		case F_OIDEQ:
		case F_ENUM_EQ:
		case F_DATE_EQ:
		case F_TIME_EQ:
		case F_TIMESTAMP_EQ:
		case F_TIMESTAMPTZ_EQ:
		case F_UUID_EQ:
		case F_BYTEAEQ:
			return true;
		case F_TEXTEQ:
			return OidIsValid(clause->inputcollid) &&
				   get_collation_isdeterministic(clause->inputcollid);
		default:
			return false;
	}
}

static bool
is_column(const Node *key)
{
	return IsA(key, RelabelType) ? is_column((Node *) ((const RelabelType *) key)->arg) :
								   IsA(key, Var);
}

static bool
keys_are_supported(List *clauses)
{
	ListCell *cell;

	foreach (cell, clauses)
	{
		OpExpr *clause = lfirst_node(OpExpr, cell);

		if (!compares_images(clause))
			return false;
		/* The stock join does not evaluate the keys that follow a NULL. */
		if (cell != list_head(clauses) && !is_column(linitial(clause->args)))
			return false;
	}
	return expression_is_supported((Node *) clauses);
}

HashJoin *
chain_find_join(Plan *plan)
{
	Join *join;

	if (is_custom_node(plan, &sieve_join_methods))
		plan = outerPlan(plan);
	if (!IsA(plan, HashJoin))
		return NULL;

	join = (Join *) plan;
	if (join->jointype != JOIN_INNER)
	{
		bool probe_side_decides = join->jointype == JOIN_SEMI || join->jointype == JOIN_LEFT ||
								  join->jointype == JOIN_ANTI;

		if (!probe_side_decides || join->joinqual != NIL)
			return NULL;
	}
	if (!keys_are_supported(((HashJoin *) plan)->hashclauses) ||
		!expression_is_supported((Node *) list_make3(join->joinqual, plan->qual, plan->targetlist)))
		return NULL;
	return (HashJoin *) plan;
}

Link *
chain_create(PlanState *top, int join_count, ExprContext *context)
{
	Link *link = palloc0(sizeof(Link));

	link->node = top;
	link->context = context;
	if (join_count > 0)
	{
		link->join = castNode(HashJoinState, IsA(top, HashJoinState) ? top : outerPlanState(top));
		link->below = chain_create(outerPlanState(link->join), join_count - 1, context);
	}
	else if ((IsA(top, ForeignScanState) || IsA(top, CustomScanState)) &&
			 expression_is_supported((Node *) top->plan->targetlist))
		link->source = batch_source_open((ScanState *) top);
	return link;
}

static TupleTableSlot *
fetch_from_node(void *node)
{
	return ExecProcNode(node);
}

Stream *
chain_open(Link *link, Bitmapset *columns)
{
	if (link->join != NULL)
		return join_stream_open(link, columns);
	if (link->source != NULL)
		return scan_stream_open(link, columns);
	return slot_stream_open(ExecGetResultType(link->node), columns, true, fetch_from_node,
							link->node);
}

Expression **
compile_targets(List *targets, Bitmapset *columns, ExprContext *context)
{
	Expression **compiled = palloc0(sizeof(Expression *) * list_length(targets));

	for (int column = -1; (column = bms_next_member(columns, column)) >= 0;)
		compiled[column] =
			expression_compile(list_nth_node(TargetEntry, targets, column)->expr, context);
	return compiled;
}
