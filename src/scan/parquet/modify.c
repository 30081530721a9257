/*
 * Parquet tables are read-only. PostgreSQL refuses a statement as it starts if a table that it
 * might change is not updatable, which would let one Parquet partition stop every UPDATE and DELETE
 * on its parent. So a partition or a child claims to be updatable, and refuses each row instead. So
 * does an archived table, which stands in for a heap.
 */
#include "postgres.h"

#include "catalog/pg_inherits.h"
#include "parser/parsetree.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

#include "scan/parquet/archives.h"
#include "scan/parquet/callbacks.h"

__attribute__((noreturn)) static void
refuse(Oid table, CmdType command)
{
	const char *name = get_rel_name(table);
	const char *action = command == CMD_INSERT ? "insert into" :
						 command == CMD_UPDATE ? "update" :
												 "delete from";

	if (!table_is_archived(table))
		ereport(ERROR, (errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
						errmsg("cannot %s foreign table \"%s\"", action, name),
						errdetail("Parquet tables are read-only.")));
	ereport(ERROR,
			(errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
			 errmsg("cannot %s archived table \"%s\"", action, name),
			 command == CMD_INSERT ?
				 errdetail("The new row belongs among those in a read-only Parquet file.") :
				 errdetail("The statement matches a row that is in a read-only Parquet file."),
			 errhint_restore(table)));
}

static bool
refuses_by_row(Oid table)
{
	return has_superclass(table) || table_is_archived(table);
}

static int
updatable_commands(Relation table)
{
	return refuses_by_row(RelationGetRelid(table)) ?
			   1 << CMD_INSERT | 1 << CMD_UPDATE | 1 << CMD_DELETE :
			   0;
}

/* The executor would refuse the others too, but without saying why. */
static List *
plan_modification(PlannerInfo *root, ModifyTable *plan, Index target, int subplan)
{
	Oid table = planner_rt_fetch(target, root)->relid;

	if (!refuses_by_row(table))
		refuse(table, plan->operation);
	return NIL;
}

static TupleTableSlot *
insert_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row, TupleTableSlot *planned)
{
	refuse(RelationGetRelid(target->ri_RelationDesc), CMD_INSERT);
}

static TupleTableSlot *
update_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row, TupleTableSlot *planned)
{
	refuse(RelationGetRelid(target->ri_RelationDesc), CMD_UPDATE);
}

static TupleTableSlot *
delete_row(EState *estate, ResultRelInfo *target, TupleTableSlot *row, TupleTableSlot *planned)
{
	refuse(RelationGetRelid(target->ri_RelationDesc), CMD_DELETE);
}

void
set_modify_callbacks(FdwRoutine *routine)
{
	routine->IsForeignRelUpdatable = updatable_commands;
	routine->PlanForeignModify = plan_modification;
	routine->ExecForeignInsert = insert_row;
	routine->ExecForeignUpdate = update_row;
	routine->ExecForeignDelete = delete_row;
}
