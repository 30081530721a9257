/*
 * A member of a jsonb column that a query takes as text, such as s->'device'->>'os', becomes a
 * column of the scan, numbered after the table's. From a Parquet struct it is read alone.
 */
#ifndef SIEVE_SCAN_PARQUET_MEMBERS_H
#define SIEVE_SCAN_PARQUET_MEMBERS_H

#include "postgres.h"

#include "nodes/execnodes.h"

typedef struct Member
{
	AttrNumber column;
	List *keys; /* C strings, outermost first */
} Member;

/* The plan's expressions, with a variable in place of each member. */
typedef struct MemberPlan
{
	List *members;
	List *targets;
	List *clauses;
} MemberPlan;

/* The column of which the node is a member; NULL if it is none. */
extern Var *member_variable(Node *node);

/* If there are members, it widens the node's slot, and compiles its filter and projection anew. */
extern MemberPlan members_take_over(ScanState *node);

/* Looks the member up in a whole value. */
extern Datum member_of_document(const Member *member, Datum document, bool *is_null);

#endif
