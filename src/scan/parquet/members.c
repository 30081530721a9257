#include "scan/parquet/members.h"

#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "nodes/nodeFuncs.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"

typedef struct Rewrite
{
	int table_width;
	List *members;
	List *sources; /* of each member */
	bool has_whole_row;
} Rewrite;

static bool
is_lookup(const Node *node, Oid function)
{
	const OpExpr *lookup = (const OpExpr *) node;

	return IsA(node, OpExpr) && lookup->opfuncid == function && IsA(lsecond(lookup->args), Const) &&
		   !lsecond_node(Const, lookup->args)->constisnull;
}

Var *
member_variable(Node *node)
{
	if (!is_lookup(node, F_JSONB_OBJECT_FIELD_TEXT))
		return NULL;
	do
		node = linitial(((OpExpr *) node)->args);
	while (is_lookup(node, F_JSONB_OBJECT_FIELD));
	return IsA(node, Var) ? (Var *) node : NULL;
}

/* NULL unless the node is a member. */
static Member *
parse_member(Node *node)
{
	const Var *whole = member_variable(node);

	if (whole == NULL)
		return NULL;

	Member *member = palloc(sizeof(Member));

	*member = (Member){whole->varattno};
	for (; !IsA(node, Var); node = linitial(((OpExpr *) node)->args))
		member->keys =
			lcons(TextDatumGetCString(lsecond_node(Const, ((OpExpr *) node)->args)->constvalue),
				  member->keys);
	return member;
}

static Node *
replace_members(Node *node, Rewrite *rewrite)
{
	if (node == NULL)
		return NULL;
	rewrite->has_whole_row |= IsA(node, Var) && ((Var *) node)->varattno == 0;

	Member *member = parse_member(node);
	int index = 0;

	if (member == NULL)
		return expression_tree_mutator(node, replace_members, rewrite);
	while (index < list_length(rewrite->sources) && !equal(list_nth(rewrite->sources, index), node))
		index++;
	if (rewrite->table_width + index >= MaxTupleAttributeNumber)
		return node;
	if (index == list_length(rewrite->sources))
	{
		rewrite->sources = lappend(rewrite->sources, node);
		rewrite->members = lappend(rewrite->members, member);
	}
	return (Node *) makeVar(1, (AttrNumber) (rewrite->table_width + index + 1), TEXTOID, -1,
							exprCollation(node), 0);
}

static void
widen_slot(ScanState *node, int extra)
{
	TupleDesc table = node->ss_ScanTupleSlot->tts_tupleDescriptor;
	TupleDesc wide = CreateTemplateTupleDesc(table->natts + extra);

	for (int number = 1; number <= wide->natts; number++)
		if (number <= table->natts)
			TupleDescCopyEntry(wide, number, table, number);
		else
			TupleDescInitEntry(wide, number, NULL, TEXTOID, -1, 0);
	ExecInitScanTupleSlot(node->ps.state, node, wide, &TTSOpsVirtual);
}

MemberPlan
members_take_over(ScanState *node)
{
	PlanState *state = &node->ps;
	Rewrite rewrite = {node->ss_ScanTupleSlot->tts_tupleDescriptor->natts};
	List *targets = (List *) replace_members((Node *) state->plan->targetlist, &rewrite);
	List *clauses = (List *) replace_members((Node *) state->plan->qual, &rewrite);

	/* A whole row is made from the slot, and a rechecked row is put in it. */
	if (rewrite.members == NIL || rewrite.has_whole_row || state->state->es_epq_active != NULL)
		return (MemberPlan){NIL, state->plan->targetlist, state->plan->qual};

	widen_slot(node, list_length(rewrite.members));
	if (state->ps_ResultTupleSlot == NULL)
		ExecInitResultSlot(state, &TTSOpsVirtual);
	state->subPlan = NIL;
	state->ps_ProjInfo =
		ExecBuildProjectionInfo(targets, state->ps_ExprContext, state->ps_ResultTupleSlot, state,
								node->ss_ScanTupleSlot->tts_tupleDescriptor);
	state->qual = ExecInitQual(clauses, state);
	return (MemberPlan){rewrite.members, targets, clauses};
}

Datum
member_of_document(const Member *member, Datum document, bool *is_null)
{
	LOCAL_FCINFO(call, 2);

	for (int i = 0; i < list_length(member->keys) && !*is_null; i++)
	{
		InitFunctionCallInfoData(*call, NULL, 2, InvalidOid, NULL, NULL);
		call->args[0] = (NullableDatum){document, false};
		call->args[1] = (NullableDatum){CStringGetTextDatum(list_nth(member->keys, i)), false};
		document = i + 1 < list_length(member->keys) ? jsonb_object_field(call) :
													   jsonb_object_field_text(call);
		*is_null = call->isnull;
	}
	return document;
}
